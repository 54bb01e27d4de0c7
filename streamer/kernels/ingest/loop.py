"""The one loop that takes samples through the order, the clock and the guard into the history.

It runs until a sample needs the stream's attention, writes that sample's rows too, and returns
what it found. Values that are to be filled in hold the last accepted value for now.
"""

import math

import numpy as np

from streamer.arrays import Codes, Floats, Ints
from streamer.kernels.ingest.clock import (
    CHANGE,
    COUNT,
    JITTER,
    JUDGED,
    LONGEST_FILL,
    PACE,
    PRECISE,
    REVIEWED,
    SINGLE,
    SPANS,
    STAMP,
    STEPS,
    excess_of,
    is_on_grid,
    take_stamp,
)
from streamer.kernels.ingest.levels import is_beyond, restate, value_of
from streamer.kernels.ingest.resample import KNOTS, ROW, TIME, interpolate, vote
from streamer.kernels.ingest.screening import (
    ABSENCE,
    BROKEN,
    CROSSED,
    DEAD_AFTER,
    FILL,
    HELD,
    LARGEST,
    LAST,
    MISSING,
    SEEN,
    SINCE,
    SLOPE,
    UNBROKEN,
    UNKNOWN,
    continuity,
    is_idle,
    judge,
    miss,
)
from streamer.kernels.ingest.sequence import (
    FRESH,
    IS_LATE,
    IS_REPEATED,
    IS_STRANGE,
    REMEMBERED,
    fingerprint,
    place_by_number,
    place_by_time,
)
from streamer.kernels.jit import kernel
from streamer.kernels.provenance import FILLED, MEASURED, STANDING
from streamer.kernels.simd.bundle import Bundle

# What was found of a sample, as bits.
(
    REPEATED, LATE, RESTARTED, LOST, STEPPED,
    BREAK,  # nothing may be learnt across this sample
    TORN,  # and its values do not follow on from the last
    NEW_DT, NEW_RATE, MISMATCH, LOOSE, NEW_GRID, NEW_IDLE, VALUES, WATCHED,
) = (1 << bit for bit in range(15))  # fmt: skip
STRAYS_FOR_RESTART = 4
CALM = 32  # intact rows before a flat stream may idle, so that its status has cleared
MOST_ROWS = LONGEST_FILL + 2  # that one sample can add

# The fields of `tally`.
(
    NEXT_SEQ,
    TAKEN,  # samples accepted, ever
    KEPT,  # the same, in this run
    JOINED,  # the first of TAKEN after the last break
    STRAYS,  # samples in a row that fit nowhere in this run
    RUN,  # the `run` of the newest row; below 0 while the models settle after a break
    SKIPPED,  # samples lost before the newest
    IS_UNEVEN,
    IS_IDLE,  # samples add no rows, so that the window keeps what is worth learning
    HAS_F,
    IS_RAW,  # one row a sample, whatever its time
    LOOSE_AT,  # the value of TAKEN when the stamps were last seen to be loose
    IS_SPOILT,  # a value of the newest sample is to be filled in
    IS_WATCHED,  # the stream wants to see each sample
    MUST_BREAK,
    TALLY_FIELDS,
) = range(16)

# The fields of `timing`.
(
    DT,
    GIVEN,  # dt over the pace, if dt is a setting: NaN until they are compared. Else 0
    NEWEST,  # the time of the newest sample
    GRID,  # the time of the newest row
    JUMP,  # of the clock, in seconds
    SPIKE_LIMIT,
    TIMING_FIELDS,
) = range(7)


@kernel
def ingest_samples(
    x: Floats, u: Floats, f: Floats, t: Floats, seq: int, start: int,
    state: Bundle, base: int, row: int, room: int,
) -> tuple[int, int, int, int, int]:  # fmt: skip
    """Write samples from `start` on as rows from `row` on, at most `room` of them.

    `f` and `t` may be short or empty, and `seq` is -1 if not given. Returns the next sample, the
    end of the plain rows, the end of all rows, what was found, and the number of missing values.
    """
    values, readings, sources, drifts, times, seqs, runs, intact = state.content[0]
    tally, timing, numbers, marks, clock, spans, knots, votes, sample = state.content[1]
    guard, levels, verdicts, source, knot_readings = state.content[2]
    channels, columns = x.shape[1], len(guard)
    stop = min(len(x), start + KNOTS - 1) if tally[IS_UNEVEN] or tally[IS_IDLE] else len(x)
    full, missing = row + room - MOST_ROWS, 0
    for k in range(start, stop):
        if row > full:
            return k, row, row, 0, missing
        for c in range(channels):
            sample[c], sample[columns + c] = x[k, c], f[k, c] if len(f) else math.nan
        for c in range(channels, columns):
            sample[c] = u[k, c - channels]
        stamp = t[k] if k < len(t) and abs(t[k]) < LARGEST else math.nan
        number, mark = seq + k if seq >= 0 else tally[NEXT_SEQ], fingerprint(sample, columns)
        found = _place(tally, numbers, marks, clock, number, stamp, mark, len(t) == len(x))
        if found & (REPEATED | LATE):
            return k + 1, row, row, found, missing
        newest = tally[TAKEN] % KNOTS
        for c in range(columns):
            knot_readings[newest, c] = sample[c]
            sample[c] = value_of(levels, c, sample[c], guard[c, LAST] + guard[c, SLOPE] / 2)
        found |= _time(tally, timing, clock, spans, guard, sample, channels, stamp, seq >= 0)
        slot = tally[KEPT] % REMEMBERED
        numbers[slot], marks[slot, 0], marks[slot, 1] = number, timing[NEWEST], mark
        tally[KEPT] += 1
        if found & BREAK:
            tally[JOINED] = tally[TAKEN]
            found |= TORN if continuity(guard, sample, channels, 0.0) == BROKEN else 0
        plain = row
        skipped = LONGEST_FILL if found & BREAK else tally[SKIPPED]
        ahead = 0 if found & BREAK or tally[IS_RAW] or tally[IS_UNEVEN] else skipped
        absent = _inspect(
            tally, timing, guard, verdicts, source, sample, channels, row + ahead, skipped
        )
        missing += absent >> 1
        found |= VALUES if absent & 1 else 0
        for c in range(channels):
            if not source[c] and is_beyond(levels, c, knot_readings[newest, c]):
                found, verdicts[c] = found | VALUES, verdicts[c] | CROSSED

        for c in range(columns + channels):
            knots[newest, c] = sample[c]
        knots[newest, TIME], numbers[REMEMBERED + newest] = timing[NEWEST], number
        was_uneven = tally[IS_UNEVEN] and not found & BREAK
        if clock[JITTER] > 0.01 or tally[IS_UNEVEN]:
            found |= _choose_grid(tally, timing, clock, knots, votes, k < len(t) and not found)
        found |= WATCHED if tally[IS_WATCHED] else 0
        may_be_flat = tally[RUN] >= CALM and not (tally[HAS_F] or tally[IS_WATCHED])
        idle = is_idle(guard, channels, may_be_flat) and not tally[IS_RAW]
        found |= NEW_IDLE if idle != tally[IS_IDLE] else 0
        tally[IS_IDLE] = idle
        if idle and not found & NEW_IDLE:
            timing[GRID] = timing[NEWEST]
        elif was_uneven and tally[IS_UNEVEN] and not found & NEW_IDLE:
            row += _resample(tally, timing, guard, knots, values, drifts, times, row - base, found)
        else:
            for at in range(row - base, row - base + ahead + 1):
                behind = row - base + ahead - at
                for c in range(columns):
                    values[at, c] = values[at - 1, c] if behind else guard[c, LAST]
                for c in range(channels):
                    drifts[at, c] = math.nan if behind else sample[columns + c]
                times[at] = timing[NEWEST] - behind * timing[DT]
            row, timing[GRID] = row + ahead + 1, timing[NEWEST]
        for at in range(plain - base, row - base):
            is_own = at == row - base - 1
            seqs[at] = number if is_own else -1
            for c in range(columns):
                sources[at, c] = source[c] if is_own or not found & LOST else FILLED
                readings[at, c] = knot_readings[newest, c]
                if was_uneven:
                    readings[at, c] += values[at, c] - sample[c]
            if not found:  # else the stream decides
                tally[RUN] = min(tally[RUN], 0) if tally[IS_SPOILT] else tally[RUN] + 1
                runs[at] = intact[at] = max(tally[RUN], 0)
        restate(levels, values, sources, readings, plain - base, row - base)
        knots[newest, ROW] = row - 1
        tally[TAKEN] += 1
        if found:
            return k + 1, plain, row, found, missing
    return stop, row, row, 0, missing


@kernel
def begin_run(tally: Ints, clock: Floats) -> None:
    tally[NEXT_SEQ], tally[KEPT], tally[STRAYS], tally[MUST_BREAK] = 0, 0, 0, tally[TAKEN] > 0
    clock[STAMP], clock[STEPS] = math.nan, 0


@kernel
def _place(
    tally: Ints, numbers: Ints, marks: Floats, clock: Floats,
    number: int, stamp: float, mark: float, has_own_stamp: bool,
) -> int:  # fmt: skip
    """Drop a sample that is out of order, or count those that were lost before it."""
    found, place = 0, FRESH
    if number < tally[NEXT_SEQ]:
        place = place_by_number(numbers, marks, tally[KEPT], number, mark)
        is_stray = place == IS_STRANGE or stamp > clock[STAMP]
        tally[STRAYS] = tally[STRAYS] + 1 if is_stray else 0
        is_start = number == 0 and (place == IS_STRANGE or tally[NEXT_SEQ] > LONGEST_FILL)
        if not is_start and tally[STRAYS] < STRAYS_FOR_RESTART:
            return REPEATED if place == IS_REPEATED else LATE
        begin_run(tally, clock)
        found, place = RESTARTED, FRESH
    elif stamp <= clock[STAMP] and number == tally[NEXT_SEQ]:
        is_telling = has_own_stamp and clock[COUNT] >= JUDGED and clock[PRECISE] and clock[SINGLE]
        if is_telling:
            place = place_by_time(marks, tally[KEPT], stamp, mark, clock[PACE])
    tally[SKIPPED] = number - tally[NEXT_SEQ] if tally[KEPT] else 0
    tally[NEXT_SEQ], tally[STRAYS] = number + 1, 0
    return REPEATED if place == IS_REPEATED else LATE if place == IS_LATE else found


@kernel
def _time(
    tally: Ints, timing: Floats, clock: Floats, spans: Floats, guard: Floats, sample: Floats,
    channels: int, stamp: float, is_numbered: bool,
) -> int:  # fmt: skip
    """Give a sample its time, and decide what a jump in its seq or its stamp means."""
    lost = tally[SKIPPED]
    found = (LOST if lost else 0) | (BREAK if tally[MUST_BREAK] or lost > LONGEST_FILL else 0)
    tally[MUST_BREAK] = 0
    clock[STEPS] += 1 + lost
    if math.isnan(stamp):
        if math.isnan(clock[STAMP]):
            timing[NEWEST] = (tally[NEXT_SEQ] - 1) * timing[DT]
        else:
            timing[NEWEST] = clock[STAMP] + clock[STEPS] * timing[DT]
        return found
    timing[NEWEST], flow = stamp, UNKNOWN
    if clock[COUNT] >= 32 and (stamp == clock[STAMP] or not clock[PRECISE]):
        is_news = tally[LOOSE_AT] == 0 or tally[TAKEN] - tally[LOOSE_AT] > REMEMBERED
        found |= LOOSE if is_news else 0
        tally[LOOSE_AT] = tally[TAKEN]
    if lost > LONGEST_FILL:
        clock[STAMP] = math.nan
    excess, pace = excess_of(clock, stamp), clock[PACE]
    if abs(excess) > 0.5:
        flow = continuity(guard, sample, channels, excess)
    jump = take_stamp(clock, spans, stamp, flow != BROKEN)
    timing[JUMP] = jump * pace
    if jump < 0 or (jump > 0 and lost and jump > LONGEST_FILL):
        found |= STEPPED | (BREAK if flow != UNBROKEN or tally[IS_RAW] or tally[IS_UNEVEN] else 0)
    elif jump > 0 and not lost and not tally[IS_RAW]:
        is_whole = clock[PRECISE] and is_on_grid(clock, jump)
        if tally[IS_UNEVEN]:
            is_filled = stamp - timing[GRID] < LONGEST_FILL * timing[DT]
        else:
            is_filled = is_whole and flow != UNBROKEN
        is_gap = is_whole or flow == BROKEN or (flow == UNKNOWN and clock[COUNT] >= 64)
        if is_filled or (is_gap and not is_numbered):
            tally[SKIPPED] = int(min(np.rint(jump), 2.0**62))
            found |= LOST if is_filled else LOST | BREAK
        else:
            found |= STEPPED | (BREAK if flow != UNBROKEN or is_whole or jump > 8 else 0)
    if clock[REVIEWED]:
        found |= _follow_pace(tally, timing, clock)
    return found


@kernel
def _follow_pace(tally: Ints, timing: Floats, clock: Floats) -> int:
    """Bring dt into line with the pace, when they differ by more than the pace's own error."""
    pace, n, change = clock[PACE], clock[COUNT], clock[CHANGE]
    clock[REVIEWED], clock[CHANGE] = 0, 0
    if change:
        timing[DT] = pace * (timing[GIVEN] if timing[GIVEN] > 0 else 1.0)
        return NEW_DT | NEW_RATE | BREAK
    if math.isnan(timing[GIVEN]) and n >= (16 if clock[PRECISE] else SPANS):
        is_near = 0.7 < timing[DT] / pace < 1.4
        timing[GIVEN] = 1.0 if is_near else timing[DT] / pace
        return 0 if is_near else MISMATCH
    if timing[GIVEN] != 0 or tally[IS_UNEVEN]:
        return 0
    error = 1e-9 if n <= SPANS else 1e-9 + min(clock[JITTER] / 4, 0.02)
    if abs(pace / timing[DT] - 1) <= error:
        return 0
    timing[DT] = pace
    return NEW_DT


@kernel
def _inspect(
    tally: Ints, timing: Floats, guard: Floats, verdicts: Ints, source: Codes, sample: Floats,
    channels: int, row: int, lost: int,
) -> int:  # fmt: skip
    """Judge each value, leaving NaN for those not accepted.

    Returns twice the number missing, plus 1 if any verdict needs attention.
    """
    columns, missing, present, attention = len(guard), 0, 0, 0
    for c in range(columns):
        is_there = abs(sample[c]) < LARGEST
        missing, present = missing + (not is_there), present + (is_there and c < channels)
    tally[IS_SPOILT] = 0
    rate = 1 / min(tally[TAKEN] + 16, 256)
    for c in range(columns):
        is_there = abs(sample[c]) < LARGEST
        if present:
            guard[c, ABSENCE] += rate * ((not is_there) - guard[c, ABSENCE])
        if is_there:
            guard[c, SINCE] += lost if guard[c, SINCE] == 0 else 0
            verdict = judge(guard, c, sample[c], row, channels, timing[SPIKE_LIMIT])
            verdict |= FILL if verdict & HELD else 0
            source[c] = FILLED if verdict & HELD else MEASURED
        else:
            verdict = miss(guard, c)
            if guard[c, ABSENCE] > 0.5:  # a dead or slow sensor must not stop the others
                verdict &= ~MISSING
                source[c] = STANDING if present else FILLED
            else:
                source[c] = FILLED
                verdict |= FILL if guard[c, SEEN] and guard[c, SINCE] < DEAD_AFTER else 0
        if verdict & HELD or not is_there:
            sample[c] = math.nan
        tally[IS_SPOILT] |= source[c] == FILLED
        verdicts[c] = verdict
        attention |= verdict != 0
    for c in range(columns, len(sample)):
        sample[c] = sample[c] if abs(sample[c]) < LARGEST else math.nan
    return 2 * missing + attention


@kernel
def _choose_grid(
    tally: Ints, timing: Floats, clock: Floats, knots: Floats, votes: Floats, is_plain: bool
) -> int:
    """Start or stop resampling, as the values show the stamps to be true or only jittery."""
    newest, is_uneven = tally[TAKEN], tally[IS_UNEVEN] > 0
    is_usable = not tally[IS_RAW] and 0.25 < timing[DT] / clock[PACE] < 4 and clock[STEPS] < 8
    if not is_usable:
        is_uneven = False
    elif newest - tally[JOINED] >= 2 and (is_plain or newest < KNOTS) and clock[SINGLE]:
        best = vote(knots, newest, votes)
        needed = 0.0 if is_uneven else 0.05 + 1.5 / math.sqrt(votes[-1])
        is_uneven = best > needed and votes[-1] >= 12 and clock[JITTER] > 0.005
    if is_uneven == tally[IS_UNEVEN]:
        return 0
    tally[IS_UNEVEN] = is_uneven
    return NEW_GRID | BREAK


@kernel
def _resample(
    tally: Ints, timing: Floats, guard: Floats, knots: Floats,
    values: Floats, drifts: Floats, times: Floats, at: int, found: int,
) -> int:  # fmt: skip
    """Write the rows of the grid up to the newest sample, and return how many."""
    newest, oldest, channels, columns = tally[TAKEN], tally[JOINED], drifts.shape[1], len(guard)
    rows = int(max(0.0, min((timing[NEWEST] - timing[GRID]) / timing[DT] + 1e-9, MOST_ROWS)))
    nodes = np.empty((2, 4))
    for i in range(at, at + rows):
        times[i] = timing[GRID] = timing[GRID] + timing[DT]
        for c in range(columns + channels):
            value = guard[c, LAST] if c < columns else math.nan
            if not math.isnan(knots[newest % KNOTS, c]):
                most = 2 if channels <= c < columns or found & LOST else 4
                value = interpolate(knots, newest, oldest, c, times[i], most, nodes)
            if c < columns:
                values[i, c] = value
            else:
                drifts[i, c - columns] = value
    return rows
