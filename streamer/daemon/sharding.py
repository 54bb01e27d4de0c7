"""Assigns streams to shards and workers by their names alone, the same on every machine."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

MAX_SHARDS = 4_096  # a guard against a mistyped number


class Part(NamedTuple):
    """Shard or worker `number`, counted from 0, out of `of`."""

    number: int = 0
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Part":
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not int(found[1]) < int(found[2]) <= MAX_SHARDS:
            raise ValueError(
                f"a shard is I/N, such as 0/4, with I from 0 to N - 1 and N at most {MAX_SHARDS:,}"
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class Share(NamedTuple):
    """The streams of one process: a worker's part of a shard's part of all."""

    shard: Part = Part()
    worker: Part = Part()

    @property
    def is_whole(self) -> bool:
        return self.shard.of == self.worker.of == 1

    def holds(self, stream: str) -> bool:
        shard, worker = self
        return (
            shard_of(stream, shard.of) == shard.number
            and worker_of(stream, worker.of) == worker.number
        )


@lru_cache(maxsize=1 << 17)
def shard_of(stream: str, shards: int) -> int:
    """Jump consistent hashing (Lamping and Veach, 2014) of the name's CRC-32.

    One more shard takes an equal part from each of the others, and nothing else moves.
    """
    key, shard, jump = zlib.crc32(stream.encode()), 0, 0
    while jump < shards:
        shard = jump
        key = (key * 2862933555777941757 + 1) % 2**64
        jump = int((shard + 1) * (2**31 / ((key >> 33) + 1)))
    return shard


def worker_of(stream: str, workers: int) -> int:
    """This hashes an altered name, or a shard's streams would all go to the same few workers."""
    return shard_of(stream[::-1] + "/", workers) if workers > 1 else 0
