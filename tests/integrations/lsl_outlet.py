"""Drives a daemon from a real LSL outlet, then from its successor, and prints the results."""

import json
import socket
import sys

from tests.integrations.recipes import PATIENCE, follow, signal

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this in a network namespace"
import pylsl  # noqa: E402

rows = []
with follow("Lab Streaming Layer", sys.argv[1]) as daemon:
    for first in (0, 700):
        info = pylsl.StreamInfo("amplifier", "EEG", 3, 250, "float32", "serial-1")
        info.set_channel_labels(["C3", "Cz", "C4"])
        outlet = pylsl.StreamOutlet(info)
        assert outlet.wait_for_consumers(PATIENCE)
        start = pylsl.local_clock()
        for k in range(0, 700, 20):
            outlet.push_chunk(signal(20, 3, first=first + k).astype("f4"), start + (k + 19) / 250)
        rows += daemon.results("amplifier", 700)
        del outlet
json.dump(rows, sys.stdout)
