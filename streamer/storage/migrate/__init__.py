"""Bring the learnt state of a released version's checkpoint up to today's, whole.

Networks, plant, window, weights, counters and users' members are kept as they are. What the release
did not have starts from what it did: the size of each interval, and each channel's usual errors.
"""

from typing import Any

import numpy as np

from streamer.core.stream import Stream
from streamer.models.snapshot import rebuild
from streamer.storage.migrate.models import migrate_models
from streamer.storage.migrate.names import renamed
from streamer.storage.migrate.stages import migrate_stages

RELEASED_CODE = "54fe8a50ed25f95d"  # the `code_digest` of 0.1.0


def migrate(tree: Any, arrays: list[np.ndarray], *, defer_jobs: bool) -> Stream:
    built: dict[int, Any] = {}
    stream: Stream = rebuild(renamed(tree), arrays, built)
    migrate_models(list(built.values()))
    migrate_stages(stream)
    stream.rehost(defer_jobs)
    return stream
