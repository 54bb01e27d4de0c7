"""Forecast a recording or a journal, and score it beside persistence."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from streamer.cli.flags import with_settings
from streamer.cli.reading import FileFlags, Switch, print_json

_CHECKS = Group("Checks (exit status 1 if one fails)", sort_key=0.5)
Limit = Annotated[float, Parameter(validator=validators.Number(gte=0), group=_CHECKS)]


@with_settings
def command(
    file: Path,
    *,
    out: Path | None = None,
    report: Path | None = None,
    json: Switch = False,
    topic: str | None = None,
    skip: Annotated[int, Parameter(validator=validators.Number(gte=0))] | None = None,
    max_nrmse: Limit | None = None,
    max_ratio: Limit | None = None,
    expect: Annotated[Path | None, Parameter(group=_CHECKS)] = None,
    tolerance: Limit = 1e-6,
    reading: FileFlags = None,
    settings: dict[str, Any],
) -> int:
    """Forecast a recording or a journal, and score it beside persistence.

    Parameters
    ----------
    file
        Text, a workbook, .npy, .npz, .mat, .wav or Parquet; a capture; or a daemon's journal.
    out
        Write every forecast to this .csv, .tsv or .parquet file.
    report
        Write one self-contained .html file with the charts, the scores and the settings.
    json
        Print JSON.
    topic
        The stream to replay, of a capture that holds several.
    skip
        Rows at the start that are learnt but not scored. Default: a quarter, at most 2,000.
    max_nrmse
        The largest NRMSE allowed at any horizon.
    max_ratio
        The largest error allowed at any horizon, as a multiple of that of persistence.
    expect
        A file from --out, which the results must equal.
    tolerance
        How far a number may be from the expected one, as a share of its column's largest.
    """
    from streamer.cli.replay_summary import failed_limits, print_summary
    from streamer.cli.replaying import Job, replay

    job = Job(file, reading, settings, topic, skip, out, expect, tolerance, report)
    summary = replay(job, quiet=json)
    summary["failures"] += failed_limits(summary, max_nrmse, max_ratio)
    if json:
        print_json(summary)
    else:
        print_summary(summary)
    for failure in summary["failures"]:
        print(f"Failed: {failure}", file=sys.stderr)
    return int(bool(summary["failures"]))
