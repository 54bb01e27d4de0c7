"""The recipes of docs/sources.md, run against a daemon on loopback."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pytest

from streamer.testing import RunningDaemon

DOCS = Path(__file__).parents[2] / "docs"
PATIENCE = 120


def signal(rows, channels=1, step=0.2, first=0):
    phase = (first + np.arange(rows))[:, None] * step * (1 + 0.3 * np.arange(channels))
    return np.sin(phase) + 0.3 * np.sin(1.7 * phase)


def follow(title, folder, address=None, **chosen):
    """A daemon configured by the recipe under that title, with its host and port replaced."""
    section = (DOCS / "sources.md").read_text("utf-8").split(f"### {title}\n")[1]
    recipe = re.search(r"```toml\n(.*?)```", section, re.DOTALL)[1]
    if address:
        recipe = re.sub(r"127\.0\.0\.1:\d+", address.rpartition("/")[2], recipe)
    (path := Path(folder) / "lab.toml").write_text(recipe, "utf-8")
    return RunningDaemon(path, horizon=5, effort="fast", **chosen)


def error_ratio(rows):
    """The error five steps ahead over that of persistence, in the second half of the results."""
    x = np.array([row["x"] for row in rows], float)[len(rows) // 2 :]
    made = np.array([row["forecast"][4] for row in rows], float)[len(rows) // 2 :]
    return np.linalg.norm(made[:-5] - x[5:]) / np.linalg.norm(x[:-5] - x[5:])


def wait_for_connection(daemon, times=1):
    deadline = time.monotonic() + PATIENCE
    while daemon.control.request("status")["events"].get("connected", 0) < times:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def require(found, what):
    """CI sets STREAMER_TEST_INTEGRATIONS, and then nothing may be skipped."""
    if not found:
        (pytest.fail if os.environ.get("STREAMER_TEST_INTEGRATIONS") else pytest.skip)(f"no {what}")
    return found
