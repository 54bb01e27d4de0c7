"""How fast a network should forget: its readout is challenged by one with another memory.

Both are fitted to the same sums, and judged on the rows that come afterwards. So a signal that
drifts is followed without waiting for an alarm, and a steady one keeps its whole window.
"""

import numpy as np

from streamer.arrays import EMPTY_2D, Floats
from streamer.kernels.simd.matmul import product
from streamer.models.gram import GramRing, solve_ridge
from streamer.models.snapshot import stateful

FADINGS = (1.0, 0.3, 0.03)  # the weight of each eighth of the window, beside the next
MARGIN = 0.1  # in log error, by which a shorter memory must win: luck alone gives half of that
LEEWAY = 0.02  # and by which a longer one may lose, as it knows more states
FEWEST = 512  # rows: a shorter record has none to spare
SETTLED, SPARSE = 3, 6  # after so many rounds won by the whole window, it meets one in so many


@stateful
class MemoryContest:
    def __init__(self, ring: GramRing, horizon: int, channels: int) -> None:
        last = np.arange(-channels, 0)
        self.ring, self.judged = ring, np.append(last - (horizon - 1) * channels, last)  # targets
        self.rounds = 0  # since the whole window last lost or was in doubt
        self.level = self.rival = 0  # places in FADINGS
        self.readouts = EMPTY_2D  # the holder's and then the rival's
        self.squares = np.zeros(2 * len(self.judged))

    @property
    def haste(self) -> int:
        """The shorter the memory, the sooner a readout is stale. Refits come this much oftener."""
        return 1 << self.level

    def begin(self, readout: Floats, ridge: Floats) -> None:
        """Challenge a readout that was just solved. Shorter and longer memories take turns."""
        self.rounds = 0 if self.level else self.rounds + 1
        if self.ring.weight < FEWEST or (self.rounds > SETTLED and self.rounds % SPARSE):
            return
        is_shorter = self.level == 0 or (self.level + 1 < len(FADINGS) and self.rival <= self.level)
        self.rival = self.level + (1 if is_shorter else -1)
        total = self.ring.total_with(FADINGS[self.rival])
        rival = solve_ridge(total[:, : len(total)], total[:, self.judged], ridge)
        self.readouts = np.hstack([readout[:, self.judged], rival])

    def score(self, features: Floats, targets: Floats) -> None:
        if len(self.readouts):
            misses = product(features, self.readouts) - np.tile(targets[:, self.judged], 2)
            self.squares += np.einsum("ij,ij->j", misses, misses)

    def decide(self) -> None:
        holder, rival = np.log(self.squares + 1e-300).reshape(2, -1).mean(axis=1) / 2
        if rival < holder - (MARGIN if self.rival > self.level else -LEEWAY):
            self.level = self.rival
            self.ring.fade(FADINGS[self.level])
        self.rounds *= bool(rival >= holder - LEEWAY)
        self.readouts, self.squares[:] = EMPTY_2D, 0
