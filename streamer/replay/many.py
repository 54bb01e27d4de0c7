"""Many replays, here or on a cluster, and their summaries in the order that they were named."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from streamer.cluster.connection import Tls
from streamer.console.files import progress_bar
from streamer.errors import SettingsError
from streamer.extra_members import load_members
from streamer.replay.dask import replay_on_cluster
from streamer.replay.find_files import FoundFiles, ReplayTask, Summary, failed, jobs_for, size_of
from streamer.replay.pool import replay_here, usable_cores


def replay_many(
    found: FoundFiles, like: ReplayTask, workers: int | None, scheduler: str | None, tls: Tls | None
) -> list[Summary]:
    load_members(like.settings)
    refused = {file: why for file in found.files if (why := _why_not(file))} | found.refused
    jobs = jobs_for([file for file in found.files if file not in refused], like)
    for folder in {path.parent for job in jobs for path in (job.out, job.report) if path}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SettingsError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    sizes = {job.file: size_of(job.file) + 1 for job in jobs}
    jobs.sort(key=lambda job: -sizes[job.file])  # so that no long one is left to run alone
    placed = [_from_anywhere(job) for job in jobs]
    with progress_bar(f"Replaying {len(jobs):,} file(s)") as bar:
        shares, total, done, lock = [0.0] * len(jobs), sum(sizes.values()), 0.0, threading.Lock()

        def progress(index: int, share: float) -> None:
            nonlocal done
            with lock:
                done += (share - shares[index]) * sizes[jobs[index].file] / total
                shares[index] = share
                bar(done)

        if scheduler is None:
            replies = replay_here(placed, workers or usable_cores(), progress)
        else:
            replies = replay_on_cluster(placed, scheduler, tls, progress)
    summaries = {file: failed(file, why) for file, why in refused.items()}
    for job, place, reply in zip(jobs, placed, replies, strict=True):
        summaries[job.file] = _as_named(reply, job, place)
    return [summaries[file] for file in found.files]


def _why_not(file: Path) -> str:
    try:
        file.stat()
        is_usable = file.is_file() or file.is_dir()
    except OSError as error:
        return f"Cannot read {file}. {error.strerror}."
    return "" if is_usable else f"{file} is a pipe or a device, which can only be replayed alone."


def _from_anywhere(job: ReplayTask) -> ReplayTask:
    """A worker has its own working folder, and its own /dev/stdin."""
    out, expect, report = (path and path.absolute() for path in (job.out, job.expect, job.report))
    file = job.file.absolute()
    file = Path(os.path.realpath(file)) if file.is_relative_to("/dev") else file
    return replace(job, file=file, out=out, expect=expect, report=report)


def _as_named(summary: Summary, job: ReplayTask, placed: ReplayTask) -> Summary:
    def named(text: str) -> str:
        for path in ("file", "out", "expect", "report"):
            text = text.replace(str(getattr(placed, path)), str(getattr(job, path)))
        return text

    error = summary.get("error")
    return summary | {
        "file": str(job.file),
        "error": error and named(error),
        "failures": list(map(named, summary["failures"])),
    }
