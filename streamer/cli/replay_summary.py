"""The scores of a replay: as plain data, as a table, and against limits."""

import math
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Column, Table

from streamer.cli.reading import console
from streamer.core.scoring import Scores
from streamer.text import printable

_SHOWN_HORIZONS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def score_rows(scores: Scores, channels: Sequence[str], dt: float) -> list[dict[str, Any]]:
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
        said = printable(event["message"].splitlines()[0])
        screen.print(f"  {kind} ({count:,}), at row {event['seq']}: {said}")
    screen.print("", *map(printable, summary["equations"].splitlines()), sep="\n")


def _shown(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
