"""One signal, in the layouts of many instruments and programs. None is a copy of a real file."""

# ruff: noqa: E501

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

ROWS = 120
K = np.arange(ROWS)
SIGNAL = np.round(np.column_stack([2 * np.sin(0.3 * K) + 0.25, 20 + np.cos(0.11 * K)]), 4)
START = datetime(2024, 3, 13, 23, 59, 0)


class Export(NamedTuple):
    head: str
    row: str  # a format of k, t (seconds), ms, when (a datetime) and the signal's a and b
    dt: float
    names: tuple[str, ...]
    tail: str = ""
    comma: bool = False  # decimal commas in a, b and t
    encoding: str = "utf-8"

    def text(self) -> str:
        lines = []
        for k, (a, b) in enumerate(SIGNAL):
            t, when = k * self.dt, START + timedelta(seconds=k * self.dt)
            numbers = {"t": t, "a": a, "b": b}
            if self.comma:
                numbers = {name: f"{v:.9g}".replace(".", ",") for name, v in numbers.items()}
            fields = {"k": k, "n": k + 1, "ms": round(t * 1e3), "when": when, **numbers}
            fields |= {"milli": when.microsecond // 1000, "unix": 1710374340 + t}
            fields |= {
                "unix_ns": 1710374340 * 10**9 + round(t * 1e9),
                "serial": 45364.5 + t / 86400,
            }
            lines.append(self.row.format(**fields) + "\n")
        return self.head + "".join(lines) + self.tail


EXPORTS = {
    "keysight-scope": Export(
        "x-axis,1,2\nsecond,Volt,Volt\n", "{t:+.6E},{a:+.5E},{b:+.5E}", 2e-6, ("1", "2")
    ),
    "lecroy": Export(
        "LECROYWS3024,11520,Waveform\nSegments,1,SegmentSize,120\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,13-Mar-2024 10:12:01,0\nTime,Ampl\n",
        "{t:.6e},{a}",
        5e-10,
        ("Ampl",),
    ),
    "siglent": Export(
        "Record Length,Analog:120,\nSample Interval,CH1:0.000001 CH2:0.000001,\nVertical Units,CH1:V CH2:V,\n"
        "Vertical Scale,CH1:1.00 CH2:2.00,\nHorizontal Units,us,\nHorizontal Scale,0.0001,\n"
        "Model Number,SDS1104X-E,\nSource,CH1,CH2\nSecond,Volt,Volt\n",
        "{t:.11f},{a},{b}",
        1e-6,
        ("CH1", "CH2"),
    ),
    "tektronix-mso": Export(
        "Model,MSO54\nChannel,CH1\nWaveform Type,ANALOG\nHorizontal Units,s\nSample Interval,1.6e-08\n"
        "Record Length,120\nZero Index,60.5\nVertical Units,V\n,\nLabels,\nTIME,CH1\n",
        "{t:.8e},{a}",
        1.6e-8,
        ("CH1",),
    ),
    "rigol-sequence": Export(
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-6.0e-03,1.0e-05\n",
        "{k},{a:.4e},{b:.5e},",
        1e-5,
        ("CH1", "CH2"),
    ),
    "rigol-mso": Export(
        "CH1(V),CH2(V),t0 = -0.0006s, tInc = 1e-06,\n",
        "{a:+.5E},{b:+.5E},,",
        1e-6,
        ("CH1(V)", "CH2(V)"),
    ),
    "rohde-schwarz": Export(
        "in s,C1 in V,C2 in V\n", "{t:.5E},{a:.5E},{b:.5E}", 4e-7, ("C1 in V", "C2 in V")
    ),
    "picoscope": Export(
        "Time;Channel A;Channel B\n(ms);(V);(mV)\n\n",
        "{ms},00000;{a};{b}",
        0.002,
        ("Channel A", "Channel B"),
        comma=True,
    ),
    "yokogawa": Export(
        '"Header Size",15\n"Model Name","DLM2000"\n"Comment",""\n"BlockNumber",1,1\n"TraceName","CH1","CH2"\n'
        '"BlockSize",120,120\n"VUnit","V","V"\n"SampleRate",1250000.0,1250000.0\n"HResolution",8.0E-07,8.0E-07\n'
        '"HOffset",-5.0E-03,-5.0E-03\n"HUnit","s","s"\n"DisplayBlockSize",120,120\n"DisplayPointNo.",1,1\n'
        '"Date","2024/03/13","2024/03/13"\n"Time","10:11:12.5","10:11:12.5"\n\n',
        ",{a:.4E},{b:.5E}",
        8e-7,
        ("CH1", "CH2"),
    ),
    "gw-instek": Export(
        "Format,1.0B,\nMemory Length,120,\nTrigger Level,1.2,\nSource,CH1,\nProbe Ratio,1.000e+00,\nVertical Units,V,\n"
        "Vertical Scale,5.000e-01,\nHorizontal Units,S,\nSampling Period,4.000e-06,\nFirmware,V1.2,\nMode,Detail,\nWaveform Data,\n",
        "{a:.4e},",
        4e-6,
        ("Waveform Data",),
    ),
    "owon": Export(
        "Channel :,CH1,CH2\nFrequency :,F=1.000kHz,F=1.000kHz\nPeriod :,T=1.000mS,T=1.000mS\nProbe attenuation :,10X,10X\n"
        "Voltage per ADC value:,0.31250mV,0.31250mV\nTime interval :,2.00000uS,2.00000uS\n\nindex,CH1_Voltage(mV),CH2_Voltage(mV)\n",
        "{n},{a},{b}",
        2e-6,
        ("CH1_Voltage(mV)", "CH2_Voltage(mV)"),
    ),
    "hantek": Export("#CHANNEL:CH1\n#CLOCK=1.00mS\n#SIZE=120\n#UNITS:V\n\n", "{a}", 1.0, ("col1",)),
    "digilent": Export(
        "#Digilent WaveForms Oscilloscope Acquisition\n#Date Time: 2024-03-13 10:00:00.123\n#Sample rate: 8000Hz\n#Samples: 120\n"
        "#Channel 1: Range: 500 mV/div Offset: 0 V\n\nTime (s),Channel 1 (V),Channel 2 (V)\n",
        "{t:.9g},{a},{b}",
        1.25e-4,
        ("Channel 1 (V)", "Channel 2 (V)"),
    ),
    "moku": Export(
        "% Moku:Go Data Logger\n% Acquisition rate: 1.0000000000e+02 Hz, Precision mode\n% Time (s), Input 1 (V), Input 2 (V)\n",
        "{t:.10e}, {a:.6e}, {b:.6e}",
        0.01,
        ("Input 1 (V)", "Input 2 (V)"),
    ),
    "sigrok": Export(
        "; CSV generated by libsigrok 0.5.2\n; Channels (2/13): A0, A1\n; Samplerate: 200 kHz\nA0,A1\n",
        "{a},{b}",
        5e-6,
        ("A0", "A1"),
    ),
    "keysight-34970": Export(
        "Name:,Data Instr 3/13/2024\nOwner:,lab\nAcquisition Date:,3/13/2024 11:59:00 PM\nTotal Channels:,2\n"
        "Channel,Name,Function,Range,Resolution\n101,,Temp (Type K),None,C\n102,,Temp (Type K),None,C\n"
        "Scan  Control:,Start Action:,Immediately,Stop Action:,User Terminated\nScan,Time,101 (C),Alarm 101,102 (C),Alarm 102\n",
        "{n},{when:%m/%d/%Y %H:%M:%S}:{milli:03},{a},0,{b},0",
        2.5,
        ("101 (C)", "102 (C)"),
        encoding="utf-16",
    ),
    "keithley": Export(
        "Style,Standard\nAppend Mode,1\nFill Mode,1\nCapacity,100000\nCount,120\nBase Time Seconds,1710374340\nReading,Unit,Range Digits,Relative Time\n",
        "{a},Volt DC,10,{t:.6f}",
        0.02,
        ("Reading",),
    ),
    "graphtec": Export(
        "Vendor,GRAPHTEC Corporation\nModel,GL240\nSampling interval,200ms\nTotal data points,120\nAMP settings\nCH,Signal name,Input,Range,Filter,Span\n"
        'CH1,"CH 1",DC,5V,Off,2.5,-2.5\nCH2,"CH 2",TEMP,TC_K,Off,100,0\nData\nNumber,Date&Time,ms,CH1,CH2,Alarm1,AlarmOut\nNO.,Time,ms,V,degC,A1234567890,A1234\n',
        "{n},{when:%Y/%m/%d %H:%M:%S},{milli},{a:+},{b:+},LLLLLLLLLL,LLLL",
        0.2,
        ("CH1", "CH2"),
    ),
    "hioki": Export(
        '"File name","AUTO0001.CSV","V 1.10"\n"Title comment",""\n"Trigger Time","\'24-03-13 10:00:00"\n"Ch","CH-1","CH-2",\n"Mode","Voltage","Tc",\n'
        '"Range","10V","2000 C",\n"Scaling","Off","Off",\n"Ratio",1.00000E+00,1.00000E+00,\n"Offset",0.00000E+00,0.00000E+00,\n"Time","CH-1[V]","CH-2[C]","Event",\n',
        "{t:.9E}, {a:.5E}, {b:.5E},0,",
        0.1,
        ("CH-1[V]", "CH-2[C]"),
    ),
    "hobo": Export(
        '"Plot Title: 2031"\n"#","Date Time, GMT-05:00","Temp, °C (LGR S/N: 2031)","RH, % (LGR S/N: 2031)","Coupler Attached (LGR S/N: 2031)"\n',
        "{n},{when:%m/%d/%y %I:%M:%S %p},{a},{b},",
        900,
        ("Temp, °C (LGR S/N: 2031)", "RH, % (LGR S/N: 2031)"),
        tail="121,03/15/24 05:51:10 AM,,,Logged\n",
        encoding="utf-8-sig",
    ),
    "lascar": Export(
        "Logger 1,Time,Celsius(°C),Humidity(%rh),Serial Number\n",
        "{n},{when:%d/%m/%Y %H:%M:%S},{a},{b}",
        10,
        ("Celsius(°C)", "Humidity(%rh)"),
        encoding="cp1252",
    ),
    "picolog": Export(
        '"","Kanal 1 Ave. (C)","Kanal 2 Ave. (C)"\n',
        '"{when:%H:%M:%S}","{a}","{b}"',
        1,
        ("Kanal 1 Ave. (C)", "Kanal 2 Ave. (C)"),
        comma=True,
    ),
    "testo": Export(
        "Messung 1\n\nid;Datum/Uhrzeit;Druck [hPa];Temperatur [°C];\n",
        "{n};{when:%d.%m.%Y %H:%M:%S};{a};{b};",
        60,
        ("Druck [hPa]", "Temperatur [°C]"),
        tail=";Mittelwert;0,3;20,1;\n",
        comma=True,
        encoding="cp1252",
    ),
    "dataq": Export(
        '"C:\\data\\run.wdq"\n"Sample rate/channel = 240"\n"Relative Time","Date","Time Stamp UTC","Volt","Volt"\n',
        "{t:.6f},{when:%m/%d/%Y},{when:%I:%M:%S %p},{a},{b}",
        1 / 240,
        ("Volt", "Volt_2"),
    ),
    "daqami": Export(
        '"Device: USB-1608G"\n"Channel Count: 2"\n"Scan Rate: 100"\n"Sample","Date/Time","AI0 (V)","AI1 (V)"\n',
        '"{n}","{when:%m/%d/%Y %I:%M:%S}.{milli:03} {when:%p}","{a}","{b}"',
        0.01,
        ("AI0 (V)", "AI1 (V)"),
    ),
    "labview-x-columns": Export(
        "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\t\nChannels\t2\t\t\t\nSamples\t120\t\t120\t\nX0\t0.0E+0\t\t0.0E+0\t\n"
        "Delta_X\t0.001000\t\t0.001000\t\n***End_of_Header***\t\t\t\t\nX_Value\tVoltage\tX_Value\tVoltage_0\tComment\n",
        "{t:.6f}\t{a}\t{t:.6f}\t{b}",
        0.001,
        ("Voltage", "Voltage_0"),
    ),
    "labview-waveform": Export(
        "waveform\t[0]\t[1]\nt0\t13.03.2024  23:59:00,000000\t13.03.2024  23:59:00,000000\ndelta t\t0,001000\t0,001000\n\ntime\tY[0]\tY[1]\n",
        "{when:%d.%m.%Y  %H:%M:%S,%f}\t{a}\t{b}",
        0.001,
        ("Y[0]", "Y[1]"),
        comma=True,
    ),
    "labchart": Export(
        "Interval=\t0.001 s\nExcelDateTime=\t4.5364e+04\t13/03/2024 10:00:00\nTimeFormat=\tStartOfBlock\nChannelTitle=\tPressure\tFlow\nRange=\t10.000 V\t10.000 V\n",
        "{t:.3f}\t{a}\t{b}",
        0.001,
        ("Pressure", "Flow"),
    ),
    "biopac": Export(
        "run.acq\n5 msec/sample\n2 channels\nECG\nmV\nRSP\nVolts\nCH1\tCH2\t\n",
        "{a}\t{b}\t",
        0.005,
        ("CH1", "CH2"),
    ),
    "biologic": Export(
        "EC-Lab ASCII FILE\nNb header lines : 5\n\nAcquisition started on : 03/13/2024 10:00:00\nmode\ttime/s\tEwe/V\t<I>/mA\n",
        "1\t{t}\t{a}\t{b}",
        0.5,
        ("Ewe/V", "<I>/mA"),
        comma=True,
    ),
    "instron": Export(
        'Specimen label,"A1"\nWidth,"10.0",mm\n\nTime,Extension,Load\n(s),(mm),(N)\n',
        '"{t:.4f}","{a}","{b}"',
        0.1,
        ("Extension", "Load"),
    ),
    "dewesoft": Export(
        "Data info\nFile name: run.dxd\nSample rate: 2000\nNumber of channels: 2\n\nEvents\nEvent Type\tEvent\tTime\tComment\n1\tstoring started\t0\t\n2\tstoring stopped\t0.06\t\n\nData1\nTime (s)\tAI 1 (V)\tAI 2 (V)\n",
        "{t:.4f}\t{a}\t{b}",
        5e-4,
        ("AI 1 (V)", "AI 2 (V)"),
    ),
    "xsens": Export(
        "// Start Time: Unknown\n// Sample rate: 100.0Hz\nPacketCounter\tAcc_X\tAcc_Y\n",
        "{k:05}\t{a}\t{b}",
        0.01,
        ("Acc_X", "Acc_Y"),
    ),
    "opensignals": Export(
        '# OpenSignals Text File Format\n# {"00:07": {"sensor": ["ECG"], "sampling rate": 1000, "resolution": [4, 10]}}\n# EndOfHeader\n',
        "{k}\t0\t{a}\t{b}\t",
        0.001,
        ("col3", "col4"),
    ),
    "physionet": Export(
        "'Elapsed time','MLII','V5'\n'hh:mm:ss.mmm','mV','mV'\n",
        "'0:{t:06.3f}',{a},{b}",
        0.004,
        ("MLII", "V5"),
    ),
    "phyphox": Export(
        '"Time (s)","Acceleration x (m/s^2)","Acceleration y (m/s^2)"\n',
        "{t:.9E},{a:.9E},{b:.9E}",
        0.0025,
        ("Acceleration x (m/s^2)", "Acceleration y (m/s^2)"),
    ),
    "arduino-monitor": Export(
        "10:00:00.001 -> Sensor ready\n",
        "{when:%H:%M:%S}.{milli:03} -> {a} {b}",
        0.1,
        ("col2", "col3"),
    ),
    "arduino-monitor-csv": Export(
        "", "{when:%H:%M:%S}.{milli:03} -> {a},{b}", 0.1, ("col2", "col3")
    ),
    "arduino-plotter": Export("", "temp:{a},hum:{b}", 1, ("temp", "hum")),
    "arduino-sd": Export(
        "=~=~=~=~= PuTTY log 2024.03.13 10:00:00 =~=~=~=~=\nInitializing SD card...done.\nmillis,a0,a1\n",
        "{ms},{a},{b}",
        0.05,
        ("a0", "a1"),
    ),
    "rosbag": Export(
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.x,field.y\n",
        "{unix_ns},{k},{unix_ns},imu,{a},{b}",
        0.02,
        ("field.x", "field.y"),
    ),
    "influx": Export(
        "#group,false,false,false,false,false\n#datatype,string,long,dateTime:RFC3339,double,string\n#default,_result,,,,\n,result,table,_time,_value,_field\n",
        ",,0,{when:%Y-%m-%dT%H:%M:%S}Z,{a},temp",
        10,
        ("_value",),
    ),
    "ndbc": Export(
        "#YY  MM DD hh mm WSPD  ATMP\n#yr  mo dy hr mn m/s   degC\n",
        "{when:%Y %m %d %H %M} {a:8} {b:8}",
        600,
        ("WSPD", "ATMP"),
    ),
    "knmi": Export(
        "# STN,YYYYMMDD,   TG,   TX\n\n", "  260,{when:%Y%m%d}, {a}, {b}", 86400, ("TG", "TX")
    ),
    "ltspice": Export(
        "time\tV(out)\tI(R1)\n", "{t:.15e}\t{a:.6e}\t{b:.6e}", 1e-5, ("V(out)", "I(R1)")
    ),
    "gromacs": Export(
        '# gmx energy\n@    title "Energies"\n@    xaxis  label "Time (ps)"\n@TYPE xy\n',
        "  {t:10.6f}  {a:12.6f}  {b:12.6f}",
        0.2,
        ("col2", "col3"),
    ),
    "fortran": Export(
        "   TIME (S)      DEPTH (M)     WATER TEMP\n  ---------   ------------   ------------\n",
        "  {t:9.3f}   {a:12.5E}   {b:12.5E}",
        0.5,
        ("DEPTH (M)", "WATER TEMP"),
    ),
    "numpy": Export("# t x y\n", "{t:.18e} {a:.18e} {b:.18e}", 0.01, ("x", "y")),
    "numpy-bare": Export("", "{a:.18e},{b:.18e}", 1, ("col1", "col2")),
    "pandas-numbered": Export(",0,1\n", "{k},{a},{b}", 1, ("0", "1")),
    "pandas-zoned": Export(",a,b\n", "{when:%Y-%m-%d %H:%M:%S}+01:00,{a},{b}", 30, ("a", "b")),
    "pandas-timedelta": Export("elapsed,a,b\n", "0 days 00:00:{t:09.6f},{a},{b}", 0.25, ("a", "b")),
    "r-table": Export('"time" "a" "b"\n', '"{n}" {t:g} {a} {b}', 0.5, ("a", "b")),
    "markdown": Export("| t | a | b |\n|---|---|---|\n", "| {t:g} | {a} | {b} |", 0.5, ("a", "b")),
    "excel-serial": Export("Timestamp,a,b\n", "{serial:.8f},{a},{b}", 60, ("a", "b")),
    "excel-minutes": Export("Time,a,b\n", "{when:%M:%S}.{milli:03},{a},{b}", 0.7, ("a", "b")),
    "excel-wrapped-names": Export(
        '"Time\n(s)","Flow\n(l/min)","Level\n(m)"\n',
        "{t:g},{a},{b}",
        2,
        ("Flow (l/min)", "Level (m)"),
    ),
    "ctime": Export("when,a,b\n", "{when:%a %b %d %H:%M:%S %Y},{a},{b}", 5, ("a", "b")),
    "matlab-datestr": Export("Time,a,b\n", "{when:%d-%b-%Y %H:%M:%S},{a},{b}", 5, ("a", "b")),
    "long-dates": Export("Day,a,b\n", '"{when:%B %d, %Y}",{a},{b}', 86400, ("a", "b")),
    "compact-stamps": Export("stamp,a,b\n", "{when:%Y%m%dT%H%M%S},{a},{b}", 5, ("a", "b")),
    "digit-stamps": Export("TIMESTAMP_START,a,b\n", "{when:%Y%m%d%H%M},{a},{b}", 1800, ("a", "b")),
    "date-and-time-by-spaces": Export(
        "timestamp a b\n", "{when:%Y-%m-%d %H:%M:%S} {a} {b}", 5, ("a", "b")
    ),
    "coarse-stamps": Export("time,a,b\n", "{when:%Y-%m-%d %H:%M:%S},{a},{b}", 0.25, ("a", "b")),
    "unix-unnamed": Export("", "{unix:.3f};{a};{b}", 0.125, ("col2", "col3")),
    "units-in-cells": Export("t,a,b\n", "{ms} ms,{a} V,{b}°C", 0.02, ("a", "b")),
    "one-column-commas": Export("Spannung\n", "{a}", 1, ("Spannung",), comma=True),
    "russian": Export(
        "Время, с;Давление;Температура\n",
        "{t};{a};{b}",
        0.5,
        ("Давление", "Температура"),
        comma=True,
        encoding="cp1251",
    ),
    "japanese": Export(
        "時間,温度,圧力\n", "{t:g},{a},{b}", 0.5, ("温度", "圧力"), encoding="cp932"
    ),
    "titled-pairs": Export("Sensor ready\n", "{a},{b}", 1, ("col1", "col2")),
    "time-in-samples": Export(
        "Sample rate: 360 Hz\ntime,a,b\n", "{k},{a},{b}", 1 / 360, ("a", "b")
    ),
    "time-in-unstated-ms": Export(
        "Sampling interval;0,02 s\nTime;a;b\n", "{ms};{a};{b}", 0.02, ("a", "b"), comma=True
    ),
    "vernier": Export(
        "Vernier Format 2\nrun.cmbl 3/13/2024 10:00:00 .\nRun 1\nTime\tForce\tTemperature\nt\tF\tT\ns\tN\t°C\n\n",
        "{t:g}\t{a}\t{b}",
        0.02,
        ("Force", "Temperature"),
    ),
    "gamry": Export(
        "EXPLAIN\nTAG\tCHRONOA\nDATE\tLABEL\t3/13/2024\tDate\nSAMPLETIME\tQUANT\t1.00000E-001\tSample Period (s)\nCURVE\tTABLE\t120\n\tPt\tT\tVf\tIm\tOver\n\t#\ts\tV vs. Ref.\tA\tbits\n",
        "\t{k}\t{t:g}\t{a:.5E}\t{b:.5E}\t...........",
        0.1,
        ("Vf", "Im"),
    ),
    "quantum-design": Export(
        "[Header]\nTITLE,run\nFILEOPENTIME,3919312800.00,03/13/2024,10:00 am\n[Data]\nComment,Time Stamp (sec),Moment (emu),Temperature (K),Map 1\n",
        ",{unix:.2f},{a},{b},",
        2.5,
        ("Moment (emu)", "Temperature (K)"),
    ),
    "netzsch": Export(
        "#EXPORTTYPE: ;DATA ALL\n#SAMPLE MASS /mg: ;10,5\n\n##Time/min;DSC/(mW/mg);Mass/%\n",
        "{k},00000;{a};{b}",
        60,
        ("DSC/(mW/mg)", "Mass/%"),
        comma=True,
    ),
    "vicon": Export(
        "Devices\n1000\n,,Plate - Force,\nFrame,Sub Frame,Fx,Fy\n,,N,N\n",
        "{n},0,{a},{b}",
        1,
        ("Fx", "Fy"),
    ),
    "wincc-trend": Export(
        '"Flow Time";"Flow ValueY";"Level Time";"Level ValueY"\n',
        "{when:%d.%m.%Y %H:%M:%S};{a};{when:%d.%m.%Y %H:%M:%S};{b}",
        2,
        ("Flow ValueY", "Level ValueY"),
        comma=True,
        encoding="utf-16",
    ),
    "factorytalk": Export(
        ";Date,Time,Millitm,Flow,Sts_00,Level,Sts_01\n",
        "{when:%m/%d/%Y},{when:%H:%M:%S},{milli},{a},U,{b},U",
        0.6,
        ("Flow", "Level"),
    ),
    "fluke": Export(
        "Reading,Sample,Start Time,Max\n",
        "{n},{a} V DC,{when:%m/%d/%Y %I:%M:%S %p},{b} V DC",
        1,
        ("Sample", "Max"),
    ),
    "ibutton": Export(
        "1-Wire/iButton Part Number: DS1922L\nSample Rate:  Every 10 minute(s)\nNumber of Mission Samples:  120\n\nDate/Time,Unit,Value\n",
        "{when:%d/%m/%y %I:%M:%S %p},C,{a}",
        600,
        ("Value",),
    ),
    "usgs": Export(
        "# U.S. Geological Survey\n#\nagency_cd\tsite_no\tdatetime\ttz_cd\t69928_00060\t69928_00060_cd\n5s\t15s\t20d\t6s\t14n\t10s\n",
        "USGS\t01646500\t{when:%Y-%m-%d %H:%M}\tEDT\t{a}\tP",
        900,
        ("69928_00060",),
    ),
    "comsol": Export(
        "% Model:              tank.mph\n% Dimension:          1\n% Time (s)               Velocity (m/s)           Temperature (K)\n",
        "{t:<25g}{a:<25}{b}",
        0.5,
        ("Velocity (m/s)", "Temperature (K)"),
    ),
    "python-logging": Export(
        "", "{when:%Y-%m-%d %H:%M:%S},{milli:03} INFO temp={a} hum={b}", 0.5, ("temp", "hum")
    ),
    "year-and-day": Export("Year,DOY,Hour,a,b\n", "{when:%Y,%j,%H},{a},{b}", 3600, ("a", "b")),
    "german-months": Export(
        "Datum;a;b\n", "{when:%d}. Mär {when:%Y %H:%M};{a};{b}", 600, ("a", "b"), comma=True
    ),
    "chinese-excel": Export(
        "时间,温度,湿度\n",
        "{when.year}/{when.month}/{when.day} {when.hour}:{when:%M},{a},{b}",
        60,
        ("温度", "湿度"),
        encoding="gb18030",
    ),
    "ros2-stamp": Export(
        "header.stamp.sec,header.stamp.nanosec,x,y\n",
        "{when:%S},{when:%f}000,{a},{b}",
        0.04,
        ("x", "y"),
    ),
    "remark-column": Export("t,a,b,note\n", '{t:g},{a},{b},"ok, {k} of 120"', 0.5, ("a", "b")),
    "label-first": Export("site,t,a,b\n", "north roof,{t:g},{a},{b}", 0.5, ("a", "b")),
}
