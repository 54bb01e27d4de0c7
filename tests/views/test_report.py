"""`streamer replay --report`, opened from a file in Chromium."""

import numpy as np
import pandas as pd
import pytest

from sims import simulate
from streamer.cli import main
from streamer.views.web import report
from tests.daemon.rig import until, wave
from tests.views.browser import pixels

SIGNAL = "panels.charts.earlier.spec.lines[0]"


def open_report(page, file, *options):
    html, asked = file.with_name("report.html"), []
    assert main(["replay", str(file), "--report", str(html), *options]) == 0
    page.on("request", lambda request: asked.append(request.url))
    page.goto(html.as_uri())
    page.wait_for_selector("#earlier canvas")
    assert [url for url in asked if not url.startswith("data:")] == [html.as_uri()]
    return html


def test_the_report_shows_a_whole_recording_with_its_peak_and_settings(page, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_BYTES", 200_000)
    data, file = simulate("duffing", 12_000, noise=0.01), tmp_path / "<b>.csv"
    data.x[7_001, 0] = 40
    columns = {"t": data.t, "</script><script>": data.x[:, 0], "v (m/s)": data.x[:, 1]}
    pd.DataFrame(columns | {"u": data.u[:, 0]}).to_csv(file, index=False)
    html = open_report(page, file, "--horizon", "10", "--seed", "7")

    assert html.stat().st_size < 300_000
    signal = page.evaluate(SIGNAL)
    assert len(signal["x"]) < 12_000 and max(signal["y"]) == 40
    assert [signal["x"][0], signal["x"][-1]] == pytest.approx(data.t[[0, -1]])
    for chart, colour in (("earlier", "forecast"), ("terms", "f"), ("phase", "measured")):
        until(lambda chart=chart, colour=colour: pixels(page, chart, colour) > 20)
    assert "seed7" in page.text_content("#settings") and "<b>.csv" in page.text_content("#source")
    assert "spike" in page.text_content("#events") and "' = " in page.text_content("#equations")
    assert page.text_content("#channel option") == "</script><script>"

    page.select_option("#stretch", index=2)
    assert np.mean(page.evaluate("panels.range")) == pytest.approx(data.t[7_001], abs=0.2)
    page.select_option("#channel", index=1)
    page.fill("#ahead", "0")
    assert "1 step before" in page.text_content("#earlier-title")
    assert "m/s" in page.evaluate("panels.charts.earlier.spec.y")
    assert page.errors == []


def test_dates_stay_as_the_file_has_them(page, tmp_path):
    when = pd.date_range("2024-03-01 23:00+05:30", periods=300, freq="min")
    pd.DataFrame({"when": when, "level": wave(300, 1)[:, 0]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    open_report(page, tmp_path / "a.csv")
    assert page.text_content("#outlook-title").endswith("2024-03-02 03:59")
    assert page.errors == []


@pytest.mark.parametrize("values", ["1\n2\n", "5\n" * 900, "1\n\n3\nnan\n5\n6\n"])
def test_short_and_flat_recordings_give_a_report(page, tmp_path, values):
    (tmp_path / "a.csv").write_text(f"x\n{values}")
    open_report(page, tmp_path / "a.csv")
    assert pixels(page, "earlier", "measured") > 0 and page.errors == []


def test_a_journal_is_reported_across_a_restart(page, rig, tmp_path):
    daemon = rig(state_dir=tmp_path / "state")
    for level in (0, 10):
        for start in range(0, 1_000, 20):
            daemon.learn("a", level + wave(1_000)[start : start + 20], dt=0.1)
        daemon.publisher.restart()
    daemon.stop()
    open_report(page, next(tmp_path.rglob("*.journal")))
    drawn = np.array(page.evaluate(SIGNAL)["y"], float)
    assert [(drawn < 5).sum(), np.isnan(drawn).sum(), (drawn > 5).sum()] == [1_000, 1, 1_000]
    assert page.errors == []


def test_the_report_never_overwrites_the_recording(tmp_path, capsys):
    (file := tmp_path / "a.csv").write_text("x\n1\n2\n3\n")
    assert main(["replay", str(file), "--report", str(file)]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert file.read_text() == "x\n1\n2\n3\n"
