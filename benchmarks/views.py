"""The dashboard on a 10 kHz stream, and the report of a million rows. Linux, Chromium, playwright.

python -m benchmarks.views dashboard [--seconds 300]
python -m benchmarks.views report [--rows 1000000]
"""

import argparse
import os
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from sims import simulate
from tests.daemon.rig import STREAMER, Process
from tests.views.browser import QUIET, chromium, free_endpoints, program, running, serving, tab

RATE, BLOCK, PEAK, PEAK_EVERY, LOOP = 10_000, 20, 25.0, 5_000, 200_000
# Counts the pictures drawn, and in each the peaks that are there and those that should be:
# all but those in a hole, where the daemon shed the rows.
PROBE = """([peak, every]) => {
  window.probe = { pictures: 0, found: 0, planted: 0, longest: 0 };
  new PerformanceObserver((list) => {
    for (const task of list.getEntries()) probe.longest = Math.max(probe.longest, task.duration);
  }).observe({ type: "longtask" });
  const draw = panels.draw.bind(panels);
  panels.draw = (view) => {
    draw(view);
    const { t, x: [x] } = view.stretch.signal;
    const seq = t.map((time) => Math.round(time / view.picture.dt));
    probe.pictures += 1;
    probe.found += x.filter((value) => value === peak).length;
    for (let planted = every * Math.ceil(seq[0] / every); planted <= seq.at(-1); planted += every) {
      const k = seq.findIndex((later) => later >= planted);
      probe.planted += x[k] != null && (seq[k] === planted || x[k - 1] != null);
    }
  };
}"""
PICK = """async (ahead) => {
  const began = performance.now();
  document.getElementById("ahead").value = ahead;
  document.getElementById("ahead").dispatchEvent(new Event("input"));
  while (view.ahead !== ahead) await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def play(publisher, stopped):
    """A driven oscillator with a peak of one sample, twice a second."""
    data = simulate("duffing", LOOP, noise=0.01)
    data.x[::PEAK_EVERY, 0] = PEAK
    start, seq = time.monotonic(), 0
    while not stopped.wait(start + seq / RATE - time.monotonic()):
        rows = slice(seq % LOOP, seq % LOOP + BLOCK)
        publisher.send("fast", data.x[rows], data.u[rows], seq * data.dt, dt=data.dt)
        seq += BLOCK


def dashboard(seconds):
    stopped = threading.Event()
    with ExitStack() as stack:
        daemon = stack.enter_context(Process("--effort", "fast", listen=False))
        ends = daemon.endpoints["publish"], "--control", daemon.endpoints["control"]
        server = stack.enter_context(serving("dashboard", *ends, "--port", 0))
        visit = stack.enter_context(unwatched(server.address))
        player = threading.Thread(target=play, args=(daemon.publisher, stopped))
        player.start()
        stack.callback(player.join)
        stack.callback(stopped.set)
        with visit() as (_, page):
            page.wait_for_selector("#earlier canvas")
            page.evaluate(PROBE, [PEAK, PEAK_EVERY])
            page.evaluate("change({ samples: 100000 })")
        print("seconds  heap MB  nodes  renderer MB  server MB  pick to picture, ms")
        start = time.monotonic()
        for k in range(1, 11):
            time.sleep(max(0, start + k * seconds / 10 - time.monotonic()))
            with visit() as (browser, page):
                print(
                    f"{time.monotonic() - start:7.0f}", measure(browser, page, server), flush=True
                )
                probe = page.evaluate("probe")
        status = daemon.status("fast")
    print(f"{probe['pictures'] / seconds:.1f} pictures a second, each of 100,000 samples")
    print(f"longest task in the page: {max(probe['longest'], 50):.0f} ms or less")
    print(f"peaks drawn at full height: {probe['found']:,} of {probe['planted']:,}")
    print(f"the daemon learnt {status['samples']:,} samples and shed {status['shed']:,}")


@contextmanager
def unwatched(address):
    """A page that is only visited, since attached developer tools keep every response.

    Each visit leaves playwright's own scripts behind in the heap.
    """
    port = free_endpoints(1)[0].rpartition(":")[2]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--window-size=1360,900", f"--remote-debugging-port={port}", *QUIET]
        flags += [f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        chrome = running(program("chromium"), *flags, address, stderr=subprocess.PIPE)
        with chrome as process, sync_playwright() as playwright:
            next(line for line in process.stderr if "DevTools listening" in line)
            process.stderr.close()

            @contextmanager
            def visit():
                with playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}") as browser:
                    yield browser, browser.contexts[0].pages[0]

            yield visit


def measure(browser, page, server):
    tools, system = page.context.new_cdp_session(page), browser.new_browser_cdp_session()
    pick = np.median([page.evaluate(PICK, ahead) for ahead in (5, 10, 20)])
    tools.send("Performance.enable")
    tools.send("HeapProfiler.collectGarbage")
    metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
    processes = system.send("SystemInfo.getProcessInfo")["processInfo"]
    renderers = [p for p in processes if p["type"] == "renderer"]
    renderer = megabytes(max(renderers, key=lambda p: p["cpuTime"])["id"])
    heap = f"{metrics['JSHeapUsedSize'] / 1e6:8.1f} {metrics['Nodes']:6.0f}"
    return f"{heap} {renderer:12.0f} {megabytes(server.pid):10.0f} {pick:6.0f}"


def report(rows):
    data = simulate("duffing", rows, noise=0.01)
    data.x[rows // 3, 0] = PEAK
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, tab(browser) as page:
        file, html = Path(folder, "long.parquet"), Path(folder, "long.html")
        columns = {"t": data.t, "x": data.x[:, 0], "v": data.x[:, 1], "u": data.u[:, 0]}
        pd.DataFrame(columns).to_parquet(file)
        subprocess.run([*STREAMER, "replay", file, "--report", html], check=True)
        page.goto(html.as_uri())
        page.wait_for_selector("#earlier canvas")
        top = page.evaluate("Math.max(...panels.charts.earlier.spec.lines[0].y)")
        print(f"{rows:,} rows: {html.stat().st_size / 1e6:.2f} MB")
        print(f"a peak of {PEAK:g} in one sample is drawn as {top:g}; errors: {page.errors}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("view", choices=["dashboard", "report"])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--rows", type=int, default=1_000_000)
    chosen = parser.parse_args()
    dashboard(chosen.seconds) if chosen.view == "dashboard" else report(chosen.rows)
