"""The states of the plant's supervisor, and the one table of transitions between them.

The supervisor has a `tracker` in every state but the first two, a `surprise` in the states of
SURPRISED_STATES, and the `former` tracker in those of RELEARNING_STATES. A search may be running in
any state but TOO_LARGE; that is the search schedule's business.
"""

from enum import Enum, StrEnum, auto


class State(StrEnum):
    TOO_LARGE = auto()  # the stream has too many columns, so nothing is learnt
    NO_MODEL = auto()  # no search has found a model that fits
    TRACKING = auto()  # the Kalman filter follows the plant, and the weights are refitted
    SURPRISED = auto()  # its innovations are far too large, so these rows are not learnt
    RELEARNING = auto()  # the plant has changed, and the former model is kept in case it returns
    RELEARNING_SURPRISED = auto()  # the new model's innovations are far too large in their turn


class Trigger(Enum):
    MODEL_FOUND = auto()  # a search gave a model, which replaces any in use
    MODEL_LOST = auto()  # a search showed that no model fits the window
    ALARM = auto()  # the filter raised its alarm since the last tick
    ALARM_ENDED = auto()  # it did not
    CHANGED = auto()  # the surprise lasted, and other weights explain it
    RESTORED = auto()  # the former model fits the newest rows again
    RELEARNT = auto()  # the new model has seen enough rows to be judged alone


TRANSITIONS: dict[State, dict[Trigger, State]] = {
    State.TOO_LARGE: {},
    State.NO_MODEL: {
        Trigger.MODEL_FOUND: State.TRACKING,
        Trigger.MODEL_LOST: State.NO_MODEL,
    },
    State.TRACKING: {
        Trigger.MODEL_FOUND: State.TRACKING,
        Trigger.MODEL_LOST: State.NO_MODEL,
        Trigger.ALARM: State.SURPRISED,
    },
    State.SURPRISED: {
        Trigger.MODEL_FOUND: State.TRACKING,
        Trigger.MODEL_LOST: State.NO_MODEL,
        Trigger.ALARM: State.SURPRISED,
        Trigger.ALARM_ENDED: State.TRACKING,
        Trigger.CHANGED: State.RELEARNING,
    },
    State.RELEARNING: {
        Trigger.MODEL_FOUND: State.RELEARNING,
        Trigger.MODEL_LOST: State.NO_MODEL,
        Trigger.ALARM: State.RELEARNING_SURPRISED,
        Trigger.RESTORED: State.TRACKING,
        Trigger.RELEARNT: State.TRACKING,
    },
    State.RELEARNING_SURPRISED: {
        Trigger.MODEL_FOUND: State.RELEARNING,
        Trigger.MODEL_LOST: State.NO_MODEL,
        Trigger.ALARM: State.RELEARNING_SURPRISED,
        Trigger.ALARM_ENDED: State.RELEARNING,
        Trigger.CHANGED: State.RELEARNING,
        Trigger.RESTORED: State.TRACKING,
        Trigger.RELEARNT: State.SURPRISED,
    },
}
SURPRISED_STATES = (State.SURPRISED, State.RELEARNING_SURPRISED)
RELEARNING_STATES = (State.RELEARNING, State.RELEARNING_SURPRISED)
