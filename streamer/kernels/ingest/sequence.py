"""Tell a sample that was sent twice, or came late, from the start of a new run.

The evidence is a ring of the newest accepted samples: `numbers` holds the seq of each, and
`marks` its time and a fingerprint of its values. It is searched only for a sample out of order.
"""

import math

from streamer.arrays import Floats, Ints
from streamer.kernels.jit import kernel

REMEMBERED = 2048
FRESH, IS_REPEATED, IS_LATE, IS_STRANGE = range(4)
LATEST = 64  # intervals by which a sample that has only a time can be late


@kernel
def fingerprint(sample: Floats, columns: int) -> float:
    total = 0.0
    for c in range(columns):
        total += (sample[c] if abs(sample[c]) < math.inf else 0.739) * (1 + 0.618 * c)
    return total


@kernel
def place_by_number(numbers: Ints, marks: Floats, kept: int, seq: int, mark: float) -> int:
    """What a sample is whose seq has been passed. It is late if it falls into a recent gap."""
    is_inside = False
    for i in range(min(kept, REMEMBERED)):
        if numbers[i] == seq:
            return IS_REPEATED if marks[i, 1] == mark else IS_STRANGE
        is_inside |= numbers[i] < seq
    is_recent = numbers[(kept - 1) % REMEMBERED] - seq <= REMEMBERED
    return IS_LATE if is_inside and is_recent else IS_STRANGE


@kernel
def place_by_time(marks: Floats, kept: int, t: float, mark: float, pace: float) -> int:
    """What a sample is whose time has been passed. It is fresh if the clock was set back."""
    is_inside, nearest = False, math.inf
    for i in range(min(kept, REMEMBERED)):
        if marks[i, 0] == t and marks[i, 1] == mark:
            return IS_REPEATED
        is_inside |= marks[i, 0] < t
        nearest = min(nearest, abs(marks[i, 0] - t))
    is_recent = marks[(kept - 1) % REMEMBERED, 0] - t <= LATEST * pace
    return IS_LATE if is_inside and is_recent and nearest > 0.75 * pace else FRESH
