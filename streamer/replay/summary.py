"""The scores of a replay: as plain data, as a table, and against limits."""

import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.table import Column, Table

from streamer.console.files import console, print_warnings, say
from streamer.replay.find_files import Summary
from streamer.text import printable

if TYPE_CHECKING:
    from streamer.core.scoring import HorizonScores

_WIDTHS = (10, 8, 8, 7, 8, 8, 8)  # characters, of each column in the table of many files
_SHOWN_HORIZONS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def score_rows(scores: "HorizonScores", channels: Sequence[str], dt: float) -> list[dict[str, Any]]:
    """One entry for each horizon: means over the channels, and each channel in its own units."""
    overall = {
        "forecasts": scores.count.max(axis=1, initial=0).astype(int),
        "nrmse": scores.nrmse,
        "persistence": scores.persistence_nrmse,
        "ratio": scores.ratio,
        "coverage": scores.mean_coverage,
    }
    own = {
        "rmse": scores.rmse,
        "persistence_rmse": scores.persistence_rmse,
        "coverage": scores.coverage,
    }
    return [
        {"horizon": h + 1, "seconds": (h + 1) * dt}
        | {name: values[h].item() for name, values in overall.items()}
        | {
            "channels": {
                name: {k: v[h, c] for k, v in own.items()} for c, name in enumerate(channels)
            }
        }
        for h in range(len(scores.count))
    ]


def failed_limits(
    summary: dict[str, Any], max_nrmse: float | None, max_ratio: float | None
) -> list[str]:
    failures = []
    for key, limit in (("nrmse", max_nrmse), ("ratio", max_ratio)):
        if limit is None:
            continue
        scored = [row for row in summary["scores"] if not math.isnan(row[key])]
        if not scored:
            failures.append(f"Nothing could be scored, so --max-{key} cannot be checked.")
        elif (worst := max(scored, key=lambda row: row[key]))[key] > limit:
            failures.append(
                f"At horizon {worst['horizon']} the {'NRMSE' if key == 'nrmse' else key} is "
                f"{worst[key]:.4g}, over --max-{key} {limit:g}."
            )
    return failures


def print_summary(summary: dict[str, Any]) -> None:
    screen = console()
    rows = [row for row in summary["scores"] if not math.isnan(row["nrmse"])]
    if rows:
        inside = f"in {summary['settings']['coverage']:.0%} interval"
        titles = ("horizon", "ahead, s", "NRMSE", "persistence", "ratio", inside)
        table = Table(*(Column(title, justify="right") for title in titles), box=box.SIMPLE_HEAD)
        for row in rows:
            if row["horizon"] in _SHOWN_HORIZONS or row is rows[-1]:
                numbers = (_shown(row[key], "#.3g") for key in ("nrmse", "persistence", "ratio"))
                ahead = f"{row['seconds']:.6g}"
                table.add_row(str(row["horizon"]), ahead, *numbers, _shown(row["coverage"], ".1%"))
        screen.print(table)
        screen.print(
            f"{rows[0]['forecasts']:,} forecasts scored, after the first {summary['skip']:,} rows. "
            "NRMSE is the error over the signal's spread.\n"
            "Persistence repeats the newest sample, and a ratio under 1 beats it."
        )
    else:
        screen.print("\nNothing could be scored: too few rows, or no channel varies.")
    if summary["event_counts"]:
        screen.print("\nEvents, with one of each kind:")
    for kind, count in summary["event_counts"].items():
        event = [event for event in summary["events"] if event["kind"] == kind][-1]
        text = printable("; ".join(event["message"].splitlines()))
        screen.print(f"  {kind} ({count:,}), at row {event['seq']}: {text}")
    screen.print("", *map(printable, summary["equations"].splitlines()), sep="\n")


def print_table(summaries: Sequence[Summary], left_out: Sequence[str]) -> None:
    """A line for each file, with its first horizon and its last, or what went wrong."""
    names = [printable(summary["file"]) for summary in summaries]
    width = max(map(cell_len, ["file", *names]))

    def line(name: str, cells: Sequence[str], note: str = "") -> None:
        columns = [f"{cell:>{size}}" for cell, size in zip(cells, _WIDTHS, strict=False)]
        print(set_cell_size(name, width), *columns, *filter(None, [f"{note and ' '}{note}"]))

    line("", ["", "NRMSE", "ratio", "last", "NRMSE", "ratio", "in the"])
    line("file", ["rows", "at 1", "at 1", "horizon", "at last", "at last", "interval"])
    for name, summary in zip(names, summaries, strict=True):
        cells = [] if summary["error"] else [f"{summary['rows']:,}"]
        if rows := [row for row in summary["scores"] if not math.isnan(row["nrmse"])]:
            first, last = (
                [_shown(row[key], "#.3g") for key in ("nrmse", "ratio")]
                for row in (summary["scores"][0], rows[-1])
            )
            cells += [*first, str(rows[-1]["horizon"]), *last, _shown(rows[-1]["coverage"], ".1%")]
        line(name, cells, _note(summary))
    print("\nNRMSE is the error over the signal's spread. A ratio under 1 beats persistence.")
    if left_out:
        more = f", and {len(left_out) - 5:,} more" * (len(left_out) > 5)
        print(printable(f"Left out, as no recordings: {', '.join(left_out[:5])}{more}"))


def _note(summary: Summary) -> str:
    if summary["error"]:
        cause = summary["error"].removeprefix(f"Cannot read {summary['file']}. ")
        return printable(cause.partition("\n")[0])
    if summary["failures"]:
        return "Failed a check."
    if all(math.isnan(row["nrmse"]) for row in summary["scores"]):
        return "Too few rows to score, or no channel varies."
    return "See the warning." if summary["warnings"] else ""


def print_problems(summaries: Sequence[Summary], is_alone: bool) -> None:
    sys.stdout.flush()
    for summary in summaries:
        name = "" if is_alone else f"{summary['file']}: "
        if not is_alone:
            print_warnings(summary)
        for failure in summary["failures"]:
            say(f"Failed: {name}{failure}")
        if error := summary.get("error"):
            for line in f"Error: {'' if summary['file'] in error else name}{error}".split("\n"):
                say(line)
    if bad := sum(bool(summary.get("error")) for summary in summaries):
        say(f"{bad:,} of {len(summaries):,} could not be replayed.")


def _shown(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
