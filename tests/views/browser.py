"""Headless Chromium on a page, and a real simulator, daemon and dashboard behind it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.daemon.rig import PATIENCE, STREAMER

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"]
# How many pixels of a chart are nearer to a line's colour than antialiasing would bring another.
PIXELS = """([id, name]) => {
  const canvas = document.querySelector(`#${id} canvas`);
  if (!canvas) return 0;
  const rgb = colour(name).match(/\\w\\w/g).map((hex) => parseInt(hex, 16));
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let found = 0;
  for (let k = 0; k < data.length; k += 4)
    found += data[k + 3] > 100 && rgb.every((value, j) => Math.abs(data[k + j] - value) < 20);
  return found;
}"""


def program(*names):
    """The first of these on the PATH. Without one the test is skipped, except in CI."""
    path = next(filter(None, map(shutil.which, names)), None)
    return path or missing(names[0])


def missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


@contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def tab(browser, **options):
    """A page with `errors`: its console's complaints and uncaught exceptions."""
    with browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options) as context:
        page = context.new_page()
        page.set_default_timeout(1e3 * PATIENCE)
        page.errors = []
        page.on("console", lambda m: m.type == "error" and page.errors.append(m.text))
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.on("dialog", lambda dialog: page.errors.append(f"A script ran: {dialog.message}"))
        yield page


def pixels(page, chart, colour):
    return page.evaluate(PIXELS, [chart, colour])


@contextmanager
def running(*command, **popen):
    with subprocess.Popen(list(map(str, command)), text=True, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def simulator(system, endpoint, *options):
    command = [sys.executable, "-m", "sims", system, "--bind", endpoint, "--noise", 0.01, *options]
    return running(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextmanager
def serving(*arguments):
    """A command that serves the dashboard, with the page's `address`."""
    with running(*STREAMER, *arguments, stdout=subprocess.PIPE) as process:
        found = (re.search(r"http://\S+", line) for line in process.stdout)
        process.address = next(filter(None, found))[0]
        yield process


def free_endpoints(count):
    """Ports that were free a moment ago, for programs that must come back on the same ones."""
    import socket

    held = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    endpoints = [f"tcp://127.0.0.1:{one.getsockname()[1]}" for one in held]
    for one in held:
        one.close()
    return endpoints
