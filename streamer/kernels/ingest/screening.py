"""Judge each value as it comes: measured, missing, suspect, or from a sensor that is stuck.

A value's surprise is its distance from the line through the last two, or from the last one if
that is nearer. One that is far more surprising than anything recent is held back, and `core.jumps`
decides what it was. "Anything recent" is measured after a median of three, which keeps steps and
beats and drops lone values, so spikes never come to excuse each other. Only differences are
compared, so scale and offset do not matter.

`guard` has a row of the fields below for each channel and input.
"""

import math

from streamer.arrays import Floats
from streamer.kernels.jit import kernel

LARGEST = 1e36  # instruments send 9.9e37, and files 9.97e36 or 3.4e38, for "no reading"
OPENING = 16  # a column's first values are judged again, together, when this many have come
MEMORY = 1024  # values; the envelope and the range cover one to two times this
DEAD_AFTER = 128  # missing values in a row; until then they are filled with forecasts
STUCK_AFTER = 256
FROZEN_AFTER = 3  # repeats beyond twice the usual number, which noise all but rules out

# What was found of a value, as bits.
(
    MISSING, FILL, HELD, EARLY, FIRST, DEAD, BACK, STUCK, WOKE,
    FROZEN,  # it has repeated for longer than this channel does
    CROSSED,  # it went from one end of the range to the other, as at a wrap
) = (1 << bit for bit in range(11))  # fmt: skip
BROKEN, UNKNOWN, UNBROKEN = range(3)

(
    SEEN, LAST, SLOPE, PRIOR, SINCE,  # accepted values, and samples since the last of them
    MEDIAN, MEDIAN_SLOPE, ENVELOPE, LOW, HIGH, OLD_ENVELOPE, OLD_LOW, OLD_HIGH,
    MEAN, RECENT,  # the mean surprise, and the newest
    QUANTUM,  # the smallest move ever
    IS_HOLDING,  # every value is held back, until a jump has been explained
    REPEATS,  # the recent share of values that equal the last
    ACROSS_HOLE,  # values still to come whose median is bent by a hole before them
    NEXT_CROSSING,  # the first row at which CROSSED is told again
    SAME, LONGEST_SAME, IS_STUCK, IS_DEAD,
    ABSENCE,  # the recent share of missing values
    KICK,  # the row at which an input last moved as it never had before
    ODD,  # which of the opening values was a spike
    VALUES,  # where the opening values start; their row numbers follow
) = range(28)  # fmt: skip
GUARD_FIELDS = VALUES + 2 * OPENING


@kernel
def surprise_of(guard: Floats, c: int, x: float) -> float:
    move = x - guard[c, LAST]
    return float(min(abs(move), abs(move - guard[c, SLOPE] * (guard[c, SINCE] + 1))))


@kernel
def usual_surprise(guard: Floats, c: int, is_input: bool, since: float) -> float:
    """The most that is ordinary, `since` samples after the last accepted value."""
    seen, reach = guard[c, SEEN], reach_of(guard, c)
    if is_input:  # they switch at will
        usual = max(reach, guard[c, QUANTUM], guard[c, RECENT]) if reach > 0 else math.inf
    elif guard[c, QUANTUM] == 0:  # never moved: all that is known is its size
        usual = 0.05 * abs(guard[c, LAST])
    else:
        envelope = min(max(guard[c, ENVELOPE], guard[c, OLD_ENVELOPE]), reach)
        envelope = max(envelope, guard[c, RECENT])
        usual = max(envelope, 2.5 * guard[c, MEAN], guard[c, QUANTUM], 0.005 * reach)
        usual = min(usual * since * since, max(usual, reach))
    return float(usual * (1 + 1000 / (seen * seen * seen))) if seen >= 3 else math.inf


@kernel
def judge(guard: Floats, c: int, x: float, row: int, channels: int, limit: float) -> int:
    """Take a measured value of column c. Unless the result has HELD, it was accepted."""
    seen, is_input = guard[c, SEEN], c >= channels
    found = FIRST if seen == 0 else BACK if guard[c, IS_DEAD] else 0
    guard[c, IS_DEAD] = 0
    surprise = surprise_of(guard, c, x)
    usual = usual_surprise(guard, c, is_input, guard[c, SINCE] + 1)
    is_suspect = surprise > limit * usual and not found
    if is_suspect and not is_input and not 0 < 1e4 * usual < surprise:
        for i in range(channels, len(guard)):  # a new kind of input may bring a new kind of answer
            is_suspect &= not 0 < guard[i, KICK] < row <= guard[i, KICK] + 8
    is_crossing = abs(x - guard[c, LAST]) > max(0.7 * reach_of(guard, c), 4 * abs(guard[c, SLOPE]))
    if is_crossing and not is_input and seen >= 8 and row >= guard[c, NEXT_CROSSING]:
        found |= CROSSED
    if is_suspect or guard[c, IS_HOLDING]:
        guard[c, IS_HOLDING], guard[c, SINCE] = 1, guard[c, SINCE] + 1
        return found | HELD
    found |= accept(guard, c, x, row, is_input)
    if seen == OPENING - 1 and _review_opening(guard, c, is_input, limit):
        found |= EARLY
    return found


@kernel
def accept(guard: Floats, c: int, x: float, row: int, is_input: bool) -> int:
    """Take a value as part of the signal. Returns what that shows of a sensor that sticks."""
    seen, found = guard[c, SEEN], 0
    is_repeat = x == guard[c, LAST] and seen > 0
    familiar = 2 * max(reach_of(guard, c), guard[c, QUANTUM])
    if is_input and seen and surprise_of(guard, c, x) > familiar:
        guard[c, KICK] = row
    if is_repeat:
        guard[c, SAME] += 1
        beyond = guard[c, SAME] - 2 * guard[c, LONGEST_SAME]
        if not is_input and not guard[c, IS_STUCK]:
            if guard[c, SAME] >= STUCK_AFTER and beyond >= 0:
                guard[c, IS_STUCK], found = 1, STUCK
            elif 0 <= beyond - FROZEN_AFTER < 1 and guard[c, REPEATS] < 0.5 and seen > 64:
                found = FROZEN
    elif guard[c, SAME]:
        found = WOKE if guard[c, IS_STUCK] else 0
        guard[c, LONGEST_SAME] = max(guard[c, LONGEST_SAME], min(guard[c, SAME], 8 * STUCK_AFTER))
        guard[c, SAME], guard[c, IS_STUCK] = 0, 0
    guard[c, REPEATS] += (is_repeat - guard[c, REPEATS]) / min(max(seen, 1), 256)
    _measure(guard, c, x, guard[c, SINCE] + 1, is_input)
    if seen < OPENING:
        guard[c, VALUES + int(seen)], guard[c, VALUES + OPENING + int(seen)] = x, row
    return found


@kernel
def miss(guard: Floats, c: int) -> int:
    """Take a missing value of column c."""
    guard[c, SINCE] += 1
    found = MISSING if guard[c, SINCE] == 1 or guard[c, IS_HOLDING] else 0
    if guard[c, SINCE] >= DEAD_AFTER and not guard[c, IS_DEAD]:
        guard[c, IS_DEAD], found = 1, found | DEAD
    return found


@kernel
def continuity(guard: Floats, sample: Floats, channels: int, excess: float) -> int:
    """Whether the signal ran on unbroken over a jump in time, as far as its values can tell."""
    verdict = UNKNOWN
    for c in range(channels):
        if guard[c, SEEN] >= 3 and guard[c, SINCE] == 0 and abs(sample[c]) < LARGEST:
            usual = max(4 * guard[c, MEAN], 2 * guard[c, RECENT], 2 * guard[c, QUANTUM])
            surprise = abs(sample[c] - guard[c, LAST] - guard[c, SLOPE])
            if surprise > usual:
                return BROKEN
            drift = (abs(guard[c, SLOPE]) - usual / 2) * abs(excess)
            if reach_of(guard, c) > 8 * usual if abs(excess) > 8 else drift > 2 * usual:
                verdict = UNBROKEN
    return verdict


@kernel
def is_idle(guard: Floats, channels: int, may_be_flat: bool) -> bool:
    """Whether every channel is dead, or nothing at all has moved for a long time."""
    is_dead, is_flat = True, may_be_flat
    for c in range(len(guard)):
        is_dead &= c >= channels or guard[c, IS_DEAD] > 0
        is_flat &= guard[c, IS_DEAD] > 0 or (guard[c, SAME] >= STUCK_AFTER and not guard[c, SINCE])
    return is_dead or is_flat


@kernel
def rein_in(guard: Floats, path: Floats) -> None:
    """Keep forecasts (steps, channels) that are to fill rows within twice the recent range."""
    for c in range(path.shape[1]):
        last, reach = guard[c, LAST], 2 * reach_of(guard, c) + 8 * abs(guard[c, SLOPE])
        for h in range(len(path)):
            is_number = abs(path[h, c]) < LARGEST
            path[h, c] = min(max(path[h, c], last - reach), last + reach) if is_number else last


@kernel
def reach_of(guard: Floats, c: int) -> float:
    """The recent range of the values."""
    return float(max(guard[c, HIGH], guard[c, OLD_HIGH]) - min(guard[c, LOW], guard[c, OLD_LOW]))


@kernel
def _measure(guard: Floats, c: int, x: float, since: float, is_input: bool) -> None:
    seen, last = guard[c, SEEN], guard[c, LAST]
    prior, move = guard[c, PRIOR], x - last
    median = max(min(x, last), min(max(x, last), prior))
    if seen == 2:
        guard[c, MEDIAN], guard[c, MEDIAN_SLOPE], guard[c, ENVELOPE] = median, 0, 0
        guard[c, LOW], guard[c, HIGH] = median, median
        guard[c, OLD_LOW], guard[c, OLD_HIGH] = median, median
    if seen >= 2:
        if int(seen) % MEMORY == 0 and not is_input:
            guard[c, OLD_ENVELOPE], guard[c, ENVELOPE] = guard[c, ENVELOPE], 0
            guard[c, OLD_LOW], guard[c, OLD_HIGH] = guard[c, LOW], guard[c, HIGH]
            guard[c, LOW], guard[c, HIGH] = median, median
            guard[c, LONGEST_SAME] *= 0.75
        slope = median - guard[c, MEDIAN]
        bend = abs(slope - guard[c, MEDIAN_SLOPE]) / since
        guard[c, MEDIAN], guard[c, MEDIAN_SLOPE] = median, slope
        guard[c, ACROSS_HOLE] = (
            3 if since > 2 and guard[c, ABSENCE] < 0.5 else guard[c, ACROSS_HOLE] - 1
        )
        if guard[c, ACROSS_HOLE] <= 0:
            guard[c, ENVELOPE] = max(guard[c, ENVELOPE], bend)
        guard[c, LOW], guard[c, HIGH] = min(guard[c, LOW], median), max(guard[c, HIGH], median)
        guard[c, RECENT] = abs(move / since - guard[c, SLOPE])
        guard[c, MEAN] += (guard[c, RECENT] - guard[c, MEAN]) / min(seen - 1, 256)
    if seen >= 1:
        guard[c, SLOPE] = move / since
        if move != 0 and not 0 < guard[c, QUANTUM] <= abs(move):
            guard[c, QUANTUM] = abs(move)
    guard[c, SEEN], guard[c, PRIOR], guard[c, LAST], guard[c, SINCE] = seen + 1, last, x, 0


@kernel
def _review_opening(guard: Floats, c: int, is_input: bool, limit: float) -> bool:
    """Look for one value far outside the range of the others, and learn them again without it."""
    lowest = highest = VALUES
    for i in range(VALUES, VALUES + OPENING):
        lowest = i if guard[c, i] < guard[c, lowest] else lowest
        highest = i if guard[c, i] > guard[c, highest] else highest
    for odd in (lowest, highest):
        low, high = math.inf, -math.inf
        for i in range(VALUES, VALUES + OPENING):
            if i != odd:
                low, high = min(low, guard[c, i]), max(high, guard[c, i])
        usual = 1.5 * (high - low) if high > low else math.inf if is_input else abs(high) / 20
        is_last = odd == VALUES + OPENING - 1  # it may be a step, and has been judged as it came
        is_count = low == high == 0 < guard[c, odd]
        if (
            not (is_last or is_count)
            and max(low - guard[c, odd], guard[c, odd] - high) > limit * usual
        ):
            guard[c, ODD], guard[c, SEEN], guard[c, QUANTUM] = odd, 0, 0
            for i in range(VALUES, VALUES + OPENING):
                _measure(guard, c, guard[c, i + (i == odd)], 1.0, is_input)
            return True
    return False
