"""Starts a module of ours as a child process, which ends when its stdin closes."""

import os
import subprocess
import sys
from collections.abc import Mapping


def start_child(module: str, environment: Mapping[str, str] = {}) -> "subprocess.Popen[bytes]":
    paths = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **environment, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": paths},
        # Ctrl-C is for the parent, which then ends the child. In a session of its own, Linux
        # would give the child an equal share of a core, however nice it made itself.
        process_group=0,
    )
