"""Many replays, here or on a cluster, and their summaries in the order that they were named."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from streamer.cluster.connection import Tls
from streamer.console.files import progress_bar
from streamer.errors import SettingsError
from streamer.extra_members import load_members, without_members
from streamer.replay.dask import replay_on_cluster
from streamer.replay.find_files import FoundFiles, ReplayTask, Summary, failed, size_of, tasks_for
from streamer.replay.pool import replay_here, usable_cores
from streamer.settings import check_settings


def replay_many(
    found: FoundFiles, like: ReplayTask, workers: int | None, scheduler: str | None, tls: Tls | None
) -> list[Summary]:
    check_settings(without_members(load_members(like.settings)))
    refused = {file: why for file in found.files if (why := _why_not(file))} | found.refused
    tasks = tasks_for([file for file in found.files if file not in refused], like)
    for folder in {path.parent for task in tasks for path in (task.out, task.report) if path}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    sizes = {task.file: size_of(task.file) + 1 for task in tasks}
    tasks.sort(key=lambda task: -sizes[task.file])  # so that no long one is left to run alone
    placed = [_from_anywhere(task) for task in tasks]
    with progress_bar(f"Replaying {len(tasks):,} file(s)") as bar:
        shares, total, done, lock = [0.0] * len(tasks), sum(sizes.values()), 0.0, threading.Lock()

        def progress(index: int, share: float) -> None:
            nonlocal done
            with lock:
                done += (share - shares[index]) * sizes[tasks[index].file] / total
                shares[index] = share
                bar(done)

        if scheduler is None:
            replies = replay_here(placed, workers or usable_cores(), progress)
        else:
            replies = replay_on_cluster(placed, scheduler, tls, progress)
    summaries = {file: failed(file, why) for file, why in refused.items()}
    for task, place, reply in zip(tasks, placed, replies, strict=True):
        summaries[task.file] = _as_named(reply, task, place)
    return [summaries[file] for file in found.files]


def _why_not(file: Path) -> str:
    try:
        file.stat()
        is_usable = file.is_file() or file.is_dir()
    except OSError as error:
        return f"Cannot read {file}. {error.strerror}."
    return "" if is_usable else f"{file} is a pipe or a device, which can only be replayed alone."


def _from_anywhere(task: ReplayTask) -> ReplayTask:
    """Make the paths absolute, since a worker has its own working folder and /dev/stdin."""
    out, expect, report = (p and p.absolute() for p in (task.out, task.expect, task.report))
    file = task.file.absolute()
    file = Path(os.path.realpath(file)) if file.is_relative_to("/dev") else file
    return replace(task, file=file, out=out, expect=expect, report=report)


def _as_named(summary: Summary, task: ReplayTask, placed: ReplayTask) -> Summary:
    """Put the paths back as the user wrote them."""

    def named(text: str) -> str:
        for path in ("file", "out", "expect", "report"):
            text = text.replace(str(getattr(placed, path)), str(getattr(task, path)))
        return text

    error = summary.get("error")
    return summary | {
        "file": str(task.file),
        "error": error and named(error),
        "failures": list(map(named, summary["failures"])),
    }
