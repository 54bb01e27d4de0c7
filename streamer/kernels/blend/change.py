"""Has the signal changed? A CUSUM tests whether errors have grown to CHANGED times the normal.

Some signals are hard at times by nature, so the alarm level rises with the excesses that have
passed by themselves. Those that ended in a true alarm, or came while relearning, teach it nothing.
"""

import math

import numpy as np

from streamer.arrays import Floats
from streamer.kernels.jit import inner

(
    NORMAL, NORMAL_COUNT,  # the mean absolute error
    NORMAL_MOVE, RECENT_MOVE,  # that of persistence, and the same over the last few outcomes
    EXCESS, CREST, ONSET,  # the CUSUM; its highest since it was last 0; and the row at which it was
    NATURAL,  # the highest crest that was no change
    ALARM,  # the onset of a change that has yet to be announced
    QUIET_UNTIL,  # the first row at which an alarm may come
    CHANGE_FIELDS,
) = range(11)  # fmt: skip
# A channel is tested at one step and at this many, where a slightly wrong model shows far more.
LATER_STEP = 8
CHANGED = 2.5  # so errors from 1.5 times the normal add up
STEEPEST = 5.0  # times the normal error: no one outcome counts for more
EXCUSED = 3.0  # errors may grow as the signal's own moves do, up to this many times
SLIGHT = 3e-3  # errors below this share of persistence's are no change, however they have grown
NORMAL_MEMORY, NATURAL_MEMORY = 0.5 ** (1 / 256), 0.5 ** (1 / 8192)  # for each outcome
# The excess is a log-likelihood ratio, to which an outcome adds 2.1 at most.
RISING = 4.0  # from here errors no longer count towards the normal ones
UNEASY = 12.0  # from here the channel is wary
LOWEST_ALARM, MARGIN = 32.0, 2.0  # the second is over NATURAL
YOUNG = 1024  # rows before any alarm: until then much is new, and searches come often anyway
RELEARNING = 512  # rows after an alarm, in which new models come and go
WARY_IF_UNEASY, WARY_IF_ALARMED = 64, 384  # rows


@inner
def watch_for_change(own: Floats, size: float, move: float, row: int) -> int:
    """Take the absolute errors of the models and of persistence. Returns the rows to be wary."""
    normal, count = own[NORMAL], NORMAL_MEMORY * own[NORMAL_COUNT] + 1
    is_learning = count < 32 or row < own[QUIET_UNTIL]
    if is_learning or own[EXCESS] < RISING:
        own[NORMAL_COUNT] = count = min(count, 64) if is_learning else count
        own[NORMAL] += ((size if count < 32 else min(size, 8 * normal)) - normal) / count
        own[NORMAL_MOVE] += (move - own[NORMAL_MOVE]) / count
    own[RECENT_MOVE] += 0.15 * (move - own[RECENT_MOVE])
    if is_learning:
        return 0
    if own[EXCESS] == 0:
        own[NATURAL] = max(own[NATURAL], own[CREST])
        own[ONSET], own[CREST] = row, 0.0
    excuse = min(max(own[RECENT_MOVE] / (own[NORMAL_MOVE] + 1e-300), 1.0), EXCUSED)
    ratio = min(size / (excuse * normal + SLIGHT * own[NORMAL_MOVE] + 1e-300), STEEPEST)
    own[EXCESS] = max(own[EXCESS] + ratio * (1 - 1 / CHANGED) - math.log(CHANGED), 0.0)
    own[CREST], own[NATURAL] = max(own[CREST], own[EXCESS]), NATURAL_MEMORY * own[NATURAL]
    if own[EXCESS] > max(LOWEST_ALARM, MARGIN * own[NATURAL]):
        if row >= YOUNG:
            own[ALARM] = own[ALARM] or own[ONSET]
            return WARY_IF_ALARMED
        if row > own[ONSET] + WARY_IF_UNEASY:  # too early for an alarm, and too long to be natural
            own[EXCESS] = own[CREST] = own[NORMAL_COUNT] = 0.0
    return WARY_IF_UNEASY * bool(own[EXCESS] > max(UNEASY, own[NATURAL]))


def await_relearning(change: Floats, row: int, was_false: bool) -> None:
    """A change has been announced. If the last one was false, alarms like it are natural."""
    if was_false:
        crests = change[..., CREST] * (change[..., ALARM] > 0)
        change[..., NATURAL] = np.maximum(change[..., NATURAL], crests)
    change[..., [NORMAL_COUNT, EXCESS, CREST, ALARM]] = 0
    change[..., QUIET_UNTIL] = row + RELEARNING
