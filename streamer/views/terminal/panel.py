"""A picture as text: a panel for a terminal, or a line for a log. Names are made printable."""

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from streamer.core.display.drawing import Picture, round_steps
from streamer.text import printable
from streamer.views.terminal.chart import ChartLine, text_chart

MEASURED, EARLIER, FAN = "bright_blue", "dark_orange", "magenta"
_COLOURS = (
    dict.fromkeys(("ok", "known-f", "no-input"), "green")
    | dict.fromkeys(("warming", "gap", "adapting", "weak", "idle", "unidentifiable"), "yellow")
    | dict.fromkeys(("degraded", "untrusted", "disconnected", "refused"), "red")
)
_HEADINGS = ("steps ahead", "error", "persistence", "times better", "in interval")
_TALLEST_CHART, _LOWEST_CHART = 24, 5  # rows of text


def panel(
    overview: Picture, picture: Picture | None, size: tuple[int, int], ascii_only: bool
) -> RenderableType:
    """Fit a panel into `size`, as (columns, rows). The chart takes the rows left by the text."""
    width, height = size
    notice = Text(overview["notice"], _COLOURS.get(overview["link"], "yellow"))
    if picture is None:
        return notice
    top = [_heading(overview, picture), *[notice] * bool(notice)]
    if len(streams := overview["streams"]) > 1:
        top.insert(0, _tabs([stream["topic"] for stream in streams], picture["topic"]))
    rows: list[Text] = [*top, Text("Waiting for this stream's first result.", "yellow")]
    if "stretch" in picture:
        below = [*_table(picture["skill"], picture["coverage"]), *_dynamics(picture)]
        below += [_event(event) for event in _events_to_show(picture)[-(3 if height > 30 else 1) :]]
        room = min(height - len(top) - len(below) - 1, _TALLEST_CHART)
        chart = _chart(picture, width, room, ascii_only) if room >= _LOWEST_CHART else []
        rows = [*top, *chart, *below]
    for row in rows:
        row.no_wrap, row.overflow = True, "crop" if ascii_only else "ellipsis"
    return Group(*rows)


def line(picture: Picture) -> str:
    errors = "; ".join(
        f"{h} ahead {ours:.2g} against {persistence:.2g}"
        + f" ({inside:.0%} in interval)" * (inside >= 0)
        for h, ours, persistence, inside in _scores(picture.get("skill"), 3)
    )
    facts = ", ".join([picture["state"], *_facts(picture)])
    scores = f"error against that of persistence: {errors or 'not known yet'}"
    return printable(f"{picture['topic']}: {facts}; {scores}; f and g*u: {picture['split']}")


def _facts(picture: Picture) -> list[str]:
    seq, rate, lag = picture["seq"], picture["rate"], picture["lag"]
    facts = [] if seq is None else [f"sample {seq:,}"]
    if picture["state"] == "idle":
        return [*facts, f"nothing for {picture['silence']:,.0f} s"]
    facts += [] if rate is None else [f"{rate:,.0f}/s" if rate >= 100 else f"{rate:.2g}/s"]
    return facts + ([] if lag is None else [f"lag {1e3 * lag:,.1f} ms"])


def _heading(overview: Picture, picture: Picture) -> Text:
    is_linked = overview["link"] == "connected"
    state = printable(picture["state"] if is_linked else overview["link"])
    facts = "   ".join(_facts(picture)[: None if is_linked else 1])
    name = (_short(picture["topic"]), "bold")
    return Text.assemble(name, "   ", (state, f"bold {_COLOURS.get(state, '')}"), f"   {facts}")


def _tabs(topics: list[str], chosen: str) -> Text:
    here = topics.index(chosen) if chosen in topics else 0
    tabs = Text(f"{here + 1} of {len(topics)} streams: ", "dim")
    for topic in topics[max(0, here - 1) :][:16]:
        tabs.append(f" {_short(topic)} ", "not dim reverse" if topic == chosen else "")
    return tabs


def _short(name: str) -> str:
    return text if len(text := printable(name)) <= 40 else text[:37] + "..."


def _chart(picture: Picture, width: int, height: int, ascii_only: bool) -> list[Text]:
    stretch, ahead = picture["stretch"], picture["ahead"]
    signal, earlier, fan = stretch["signal"], stretch["earlier"][ahead], stretch["fan"]
    lines = {
        f"forecast {ahead} before": ChartLine(
            earlier["t"], earlier["forecast"][0], EARLIER, "+", not stretch["dotted"]
        ),
        "measured": ChartLine(signal["t"], signal["x"][0], MEASURED, "o"),
        "forecast now": ChartLine(fan["t"], fan["forecast"][0], FAN, "*"),
    }
    bounds = [ChartLine(fan["t"], fan[bound][0], "dim", ".", False) for bound in ("lower", "upper")]
    legend = Text.assemble((_short(picture["names"][picture["channels"][0]]), "bold"))
    for label, drawn in lines.items():
        legend.append(f"   {drawn.symbol if ascii_only else '━'} {label}", drawn.style)
    return [legend, text_chart([*bounds, *lines.values()], width, height, ascii_only)]


def _scores(skill: Picture | None, most: int) -> list[tuple[int, float, float, float]]:
    if skill is None:
        return []
    columns = [skill[key] for key in ("nrmse", "persistence_nrmse", "mean_coverage")]
    rows = [(h, *(float(c[h - 1]) for c in columns)) for h in round_steps(len(columns[0]), most)]
    return [(int(h), a, b, c) for h, a, b, c in rows if np.isfinite(a)]


def _table(skill: Picture | None, coverage: float | None) -> list[Text]:
    def cells(*texts: str, style: str = "") -> Text:
        return Text(
            "".join(f"{a:>{len(b) + 3}}" for a, b in zip(texts, _HEADINGS, strict=True)), style
        )

    if not (scores := _scores(skill, 4)):
        return [Text("Nothing has been scored yet.", "dim")]
    rows = [cells(*_HEADINGS, style="bold")]
    for h, ours, persistence, inside in scores:
        gain = f"{persistence / ours:,.1f}" if ours > 1e-6 * persistence else "exact"
        share = f"{inside:.0%}" if np.isfinite(inside) else "-"
        rows.append(cells(str(h), f"{ours:.2g}", f"{persistence:.2g}", gain, share))
    aim = f" Intervals aim at {coverage:.0%}." if coverage else ""
    return [*rows, Text(f"Error is recent RMSE over the signal's spread.{aim}", "dim")]


def _dynamics(picture: Picture) -> list[Text]:
    split = printable(picture["split"])
    verdict = Text.assemble(
        "f and g*u: ",
        (split, f"bold {_COLOURS.get(split, '')}"),
        f"  {printable(picture['reason'])}",
    )
    lines = [line for line in (picture["equations"] or "").split("\n") if "' = " in line]
    return [verdict, *(Text(f"  {printable(line)}") for line in lines[:4] if split != "warming")]


def _events_to_show(picture: Picture) -> list[Picture]:
    return [event for event in picture["events"] if event["kind"] != "equations"]


def _event(event: Picture) -> Text:
    when = "" if event["t"] is None else f" at {event['t']:.12g} s"
    return Text(printable(f"{event['kind']}{when}: {event['message']}"), "dim")
