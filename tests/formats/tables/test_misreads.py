"""Files that could easily be read as other numbers than they hold."""

from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamer.errors import DataError
from streamer.formats.tables.text import read as reader
from tests.formats.tables.reading import read

N = 60
Y = (20 + 5 * np.sin(np.arange(N) / 3)).round(2)
Z = np.random.default_rng(0).normal(size=N).round(2)


def table(names, row, rows=N):
    return names + "\n" * bool(names) + "".join(row(k) + "\n" for k in range(rows))


def commas(line):
    return line.replace(".", ",")


def at(k, seconds, start=datetime(2024, 3, 14, 23, 55)):
    return start + timedelta(seconds=k * seconds)


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        (path := tmp_path / "a.csv").write_text(content)
        return read(path, **options)

    return save


def test_a_doubtful_column_follows_the_file_and_says_so(saved):
    content = table("y;z", lambda k: commas(f"{Y[k]};{1 + Y[k] / 100:.3f}"))
    found = saved(content)
    assert found.x[0, 1] == 1.2
    assert "could be 1.200 or 1200" in found.warning_text
    assert saved(content, decimal=".").x[0].tolist() == [20, 1200]
    assert not saved(table("y;z", lambda k: commas(f"{Z[k]:.3f};{Y[k]:.3f}"))).warnings


def test_the_flag_leaves_a_column_its_own_proof(saved):
    content = "a;b;c\n0,5;1,360;2,5\n1,250;1,400;2.125\n0,75;1,300;3,5\n"
    assert saved(content, decimal=".").x[1].tolist() == [1.25, 1400, 2.125]


def test_a_code_is_no_sign_of_thousands(saved):
    found = saved(table("y;z", lambda k: commas(f"{Y[k]};" + ("-999", f"{Y[k] / 13:.3f}")[k != 9])))
    assert np.nanmax(found.x[:, 1]) < 2


def test_marks_are_weighed_over_the_whole_column(saved, monkeypatch):
    def row(k):
        return f"{commas(str(Y[k % N]))};{987 if k == 1501 else f'1,{100 + k * k % 97}'}"

    content = table("y;z", row, 2_000)
    assert saved(content).x[0, 1] == 1100
    monkeypatch.setattr(reader, "_BATCH", 2_000)
    with pytest.raises(DataError, match="far below it"):
        saved(content)


OURS = table("t,y,z", lambda k: f"{k},{Y[k]},{Z[k]}")
REFUSED = {
    "in both ways": table("a;b;c", lambda k: commas(f"{Y[k]};{int(50 * Y[k]):,};1,{300 + k}")),
    "mixes points and commas": table("y", lambda k: commas(f"{Y[k]}") if k < 50 else f"{Y[k]:.3f}"),
    "inside them": table("t,y,z", lambda k: commas(f"{k},{Y[k]:.2f},{Z[k]:.2f}")),
    "line 62, under the names 't', 'z', 'y'": OURS + OURS.replace("y,z", "z,y"),
    "under the names 'f', 'gain'": OURS + "\n" + OURS.replace("t,y,z", "f,gain,phase"),
    "take turns": table("", lambda k: f"temp:{Y[k]}" if k % 2 else f"wet:{Z[k]}"),
    "--where 'k=0'": table("t,k,v", lambda k: f"{k // 2},{k % 2},{(Y, Z)[k % 2][k]}"),
    "--where 'of=A'": table("t,of,v", lambda k: f"{k},{'AB'[k % 2]},{(Y, Z)[k % 2][k]}"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_as_one_table_is_refused(cause, saved):
    with pytest.raises(DataError, match=cause):
        saved(REFUSED[cause])


@pytest.mark.parametrize("names", ["t,y,z", "Run 3\nt,y,z\ns,V,V", ""])
@pytest.mark.parametrize("word", ["start", "not set", "void"])
def test_first_rows_with_a_word_for_a_time_are_samples(names, word, saved):
    found = saved(table(names, lambda k: f"{k / 2 if k > 1 else word},{Y[k]},{Z[k]}"))
    assert_array_equal(np.column_stack([found.t, found.x]), np.c_[np.arange(N) / 2, Y, Z])
    assert repr(word) in found.warning_text


def test_other_odd_first_rows(saved):
    assert saved(table("y", lambda k: f"{Y[k] if k else 'OVER'}")).channels == ("y",)
    assert saved(table("t,y,z", lambda k: f"{k}," + (f"{Y[k]},{Z[k]}" if k else "a,b"))).rows == N
    assert saved(table("t,y", lambda k: f"{k / 7:.3g},{np.cos(k / 7):.3g}")).rows == N  # 0,1
    settings = saved(OURS.replace("z\n", "z\nGain,20,1\nOffset,20,0\n"))
    assert (settings.rows, settings.warnings) == (N, [])
    unlike = saved(OURS.replace("z\n", "z\nstart,500,1\n"))
    assert (unlike.rows, "line 2: 'start 500 1'" in unlike.warning_text) == (N, True)


SAME = {
    "row names": table("y,z", lambda k: f'"{k + 1}",{Y[k]},{Z[k]}'),
    "printed lists": table("y,z", lambda k: f"[{Y[k]}, {Z[k]}]"),
    "printed bytes": table("y,z", lambda k: f"b'{Y[k]},{Z[k]}\\r\\n'"),
    "printed numpy": table("y,z", lambda k: f"np.float64({Y[k]}),{Z[k]}"),
    "bare prefixes": table("y,z", lambda k: f"{Y[k]}," + (f"{Z[k]}", f"{1e3 * Z[k]:.0f}m")[k % 2]),
    "metres": table("y,z", lambda k: f"{Y[k]}{'m' * (k % 3 > 0)},{Z[k]}"),
    "a summary": OURS + "\nwhat,y,z\nStandard deviation,3.5,1\nslope,1,2\n",
    "a remark": OURS.replace("\n30,", "\n\npaused, by me\n30,"),
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_numbers(way, saved):
    found = saved(SAME[way])
    assert found.channels == ("y", "z")
    assert_allclose(found.x, np.c_[Y, Z])


def summer(k):
    return f"{at(k + 60 * (k > 30), 60)} {'CEST' if k > 30 else 'CET'}"


@pytest.mark.parametrize(
    ("names", "time", "step"),
    [
        ("time", lambda k: f"{at(k, 10):%H%M%S}".lstrip("0") or "0", 10),
        ("date,time", lambda k: f"{at(k, 600):%Y%m%d,%H%M}", 600),
        ("time", lambda k: f"{100 * k}", 100),
        ("time", lambda k: f"10:0:{k // 50}:{k * 20 % 1000}", 0.02),
        ("time", lambda k: f"10:00:{k / 8:g}", 0.125),
        ("time (mm:ss)", lambda k: f"00:{k:02}", 1),
        ("time", summer, 60),
    ],
)
def test_clocks(names, time, step, saved):
    assert_allclose(np.diff(saved(table(f"{names},y", lambda k: f"{time(k)},{Y[k]}")).t), step)


def test_several_codes_in_one_column(saved):
    codes = {5: -9999, 9: -999, 20: 9999}
    found = saved(table("t,y", lambda k: f"{k},{codes.get(k, Y[k])}"))
    assert np.flatnonzero(np.isnan(found.x)).tolist() == list(codes)


WARNED = {
    "'b:": table("", lambda k: f"a:{Y[k]},b:{Z[k]}" if k % 9 != 3 else f"b:{Z[k]},a:{Y[k]}"),
    "in no order": table("time,y", lambda k: f"{k * 37 % N},{Y[k]}"),
    "named as an input": table("y,u", lambda k: f"{Y[k]},{'up' if Z[k] > 0 else 'down'}"),
    "'Time_2' differs": table("Time,y,Time,z", lambda k: f"{k / 2},{Y[k]},{k / 8},{Z[k]}"),
    "2 names over rows of 3": table("y,z", lambda k: f"{Y[k]},{Z[k]},{Z[-k]}"),
}


@pytest.mark.parametrize("words", WARNED)
def test_what_is_not_used_as_written_is_named(words, saved):
    assert words in saved(WARNED[words]).warning_text


def test_a_workbooks_numbers_are_never_in_doubt(tmp_path):
    book = openpyxl.Workbook()
    for row in [("y", "z"), *((1.001 + k % 7 / 8, commas(str(Z[k]))) for k in range(N))]:
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read(path).x[0].tolist() == [1.001, Z[0]]


def test_a_data_frames_index_is_a_time_or_a_counter(tmp_path):
    path, frame = tmp_path / "a.parquet", pd.DataFrame({"y": Y})
    frame.set_index(pd.RangeIndex(0, 20 * N, 20, name="time_ms")).to_parquet(path)
    assert read(path).dt == 0.02
    frame[Z > -0.3].to_parquet(path)
    assert read(path).channels == ("y",)


def test_arrays_are_lined_up_with_their_time_and_inputs(tmp_path):
    t = np.arange(N - 1) / 2
    np.savez(path := tmp_path / "a.npz", t=t, u=Z[:-1], y=Y)
    found = read(path)
    assert_array_equal(np.c_[found.t, found.u, found.x], np.c_[t, Z[:-1], Y[:-1]])
    np.savez(path, t=t[:10], x=np.outer(Z[:10], Y))
    assert read(path).x.shape == (10, N)
