"""What a daemon and a front of workers share in answering `streamer ctl`."""

import difflib
import os
import time
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from streamer.daemon.options import Options
from streamer.daemon.sharding import Part, shard_of
from streamer.errors import DataError
from streamer.formats.wire import samples as wire

MAX_LISTED_SAVED = 10_000  # names of unloaded streams in a status, which bounds the reply's size


class ProcessInfo:
    """The fields of a status that describe the process that was asked."""

    def __init__(self, options: Options, endpoints: dict[str, Any]) -> None:
        self._started_at = time.monotonic()
        self._fixed = {"version": version("streamer-forecast"), "pid": os.getpid()}
        self._fixed |= {"endpoints": endpoints, "lossless": options.lossless}
        self._fixed["shard"] = None if options.shard is None else str(options.part)

    def __call__(self) -> dict[str, Any]:
        return self._fixed | {"uptime": time.monotonic() - self._started_at}


def choose_stream(topic: object, known: Collection[str], shard: Part) -> str:
    """Return the named stream, or the only one. The error suggests similar names."""
    if topic is None and len(known) == 1:
        (topic,) = known
    if isinstance(topic, str) and topic in known:
        return topic
    name = topic[: wire.MAX_NAME] if isinstance(topic, str) else ""
    near = difflib.get_close_matches(name, sorted(known)[:1_000], n=10, cutoff=0)
    problem = "Name a stream." if topic is None else f"There is no stream {name!r}."
    if name and (owner := shard_of(name, shard.of)) != shard.number:
        problem = f"{name!r} belongs to shard {Part(owner, shard.of)}, and this is {shard}."
    raise DataError(f"{problem} The daemon has {', '.join(map(repr, near)) or 'none'}.")
