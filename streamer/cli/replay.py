"""Forecast recordings or journals, and score them beside persistence."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from streamer.cluster.connection import TlsFlags
from streamer.console import files as read
from streamer.console.files import FileFlags, Switch, Texts
from streamer.console.flags import with_settings
from streamer.errors import DataError, SettingsError
from streamer.importing import without_collecting
from streamer.replay.find_files import NAME, ReplayTask, Summary, find_files

_CHECKS = Group("Checks (exit status 1 if one fails)", sort_key=0.5)
Limit = Annotated[float, Parameter(validator=validators.Number(gte=0), group=_CHECKS)]


@with_settings
def command(
    files: Annotated[list[Path], Parameter(name="FILE", negative=())],
    /,
    *,
    out: Path | None = None,
    report: Path | None = None,
    json: Switch = False,
    workers: Annotated[int, Parameter(validator=validators.Number(gt=0, lte=1024))] | None = None,
    scheduler: str | None = None,
    topic: str | None = None,
    join: Texts = None,
    skip: Annotated[int, Parameter(validator=validators.Number(gte=0))] | None = None,
    max_nrmse: Limit | None = None,
    max_ratio: Limit | None = None,
    expect: Annotated[Path | None, Parameter(group=_CHECKS)] = None,
    tolerance: Limit = 1e-6,
    tls: TlsFlags = None,
    reading: FileFlags = None,
    settings: dict[str, Any],
) -> int:
    """Forecast recordings or journals, and score them beside persistence.

    With several files, --out, --report and --expect are folders, or paths in which {name} stands
    for each file's name.

    Parameters
    ----------
    files
        Text, workbooks, .npy, .npz, .mat, .wav or Parquet; captures; a daemon's journals; or
        folders and patterns of them.
    out
        Write every forecast to this .csv, .tsv or .parquet file.
    report
        Write one self-contained .html file with the charts, the scores and the settings.
    json
        Print JSON.
    workers
        Files to replay at once. Default: one for each core.
    scheduler
        Replay on the Dask cluster at this address, whose workers must see the same files.
    topic
        The stream to replay, of a capture that holds several.
    join
        STREAM=TOPIC: in a capture, the topic's samples are inputs of the stream.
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
    if workers and scheduler is not None:
        raise SettingsError("--workers is for this machine. A cluster has its own: drop it.")
    found, pairs = find_files(files), tuple(join or ())
    task = ReplayTask(
        files[0], reading, settings, topic, skip, out, expect, tolerance, report, pairs
    )
    is_alone = found.is_one and scheduler is None and NAME not in f"{out}{report}{expect}"
    if is_alone and found.refused:
        raise DataError(found.refused[found.files[0]])
    if is_alone:
        summaries = [_replay_alone(task, quiet=json)]
    else:
        from streamer.replay.many import replay_many

        summaries = replay_many(found, task, workers, scheduler, tls)

    from streamer.replay import summary as show

    for summary in summaries:
        if not summary.get("error"):
            summary["failures"] += show.failed_limits(summary, max_nrmse, max_ratio)
    left_out = list(map(str, found.left_out))
    if json:
        read.print_json(summaries[0] if is_alone else {"files": summaries, "left_out": left_out})
    elif is_alone:
        show.print_summary(summaries[0])
    else:
        show.print_table(summaries, left_out)
    show.print_problems(summaries, is_alone)
    return max(2 if each.get("error") else int(bool(each["failures"])) for each in summaries)


def _replay_alone(task: ReplayTask, quiet: bool) -> Summary:
    with without_collecting():
        from streamer.replay.one import replay

    told = 0

    def announce(about: dict[str, Any]) -> None:
        nonlocal told
        told = len(about["warnings"])
        if quiet:
            read.print_warnings(about)
        else:
            read.print_choices(about, read.console())

    summary = replay(task, announce, read.progress_bar)
    read.print_warnings(summary | {"warnings": summary["warnings"][told:]})
    return summary
