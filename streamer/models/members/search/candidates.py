"""Hidden layers to start from: one for each point of the chaos search's unit cube."""

import numpy as np

from streamer.arrays import Floats, Ints
from streamer.models.members.design import Hidden
from streamer.models.members.efforts import Recipe
from streamer.models.members.search.chaos import log_between
from streamer.models.members.search.trial import Sample, Trial

# Points in the unit cube that are tried first. Their coordinates set the boxes that v reads, its
# axes, their whitening, its size, and the boxes in the bank; see `Candidates.trial`.
NEAR_STARTS = [
    (0.45, 0.9, 0.3, 0.45, 1),
    (0, 1, 0.3, 0.5, 0),
    (0.2, 1, 0.3, 0.3, 0.3),
    (0.8, 0.8, 0.3, 0.6, 1),
]
FAR_STARTS = [
    (0.45, 0.9, 0.3, 0.45, 1),
    (0.8, 0.9, 0.3, 0.6, 1),
    (1, 1, 0.3, 0.5, 1),
    (1, 1, 0, 0.75, 1),
]


class Candidates:
    """Layers that share one draw of random weights, so that only their scales are compared."""

    def __init__(
        self, recipe: Recipe, sample: Sample, units: int, rng: np.random.Generator
    ) -> None:
        self.recipe, self.units = recipe, units
        self.boxes = len(sample.bank.edges) - 1
        self.axes = min(recipe.axes, len(sample.mean))
        self.random = np.vstack([rng.normal(size=(self.axes, units)), rng.uniform(-1, 1, units)])
        self.starts = FAR_STARTS if recipe.far else NEAR_STARTS
        self.trials: dict[int, Trial] = {}

    def trial(self, sample: Sample, point: Floats) -> Trial:
        """A trial with the point's layer loaded."""
        share = 1 if self.recipe.far else min(1, 1.5 * point[4])
        boxes = round(log_between(share, 1, self.boxes))
        if boxes not in self.trials:
            self.trials[boxes] = Trial(sample, boxes, self.units)
        trial = self.trials[boxes]
        read = min(boxes, round(log_between(point[0], 1, self.boxes)))
        widths = np.repeat(np.diff(trial.bank.edges)[:read], len(trial.bank.centre))
        axes = min(self.axes, len(widths), round(log_between(point[1], 2, self.axes)))
        size = log_between(point[3], 0.1, 4)
        project = size * principal_axes(trial, np.sqrt(widths), axes, point[2], self.axes)
        weights = self.weights(trial, project)
        if self.recipe.radial:  # unused axes need some spread of centres to have a gradient
            weights[axes:-1] = 0.1 * size * self.random[axes:-1]
        trial.load(Hidden(project, weights, self.recipe.radial))
        return trial

    def weights(self, trial: Trial, project: Floats) -> Floats:
        """The random weights, or centres at states evenly spaced in time."""
        if not self.recipe.radial:
            return self.random.copy()
        rows = np.linspace(0, trial.sample.trained - 1, self.units).astype(int)
        return np.vstack([(trial.boxes[rows] @ project).T, np.zeros(self.units)])


def principal_axes(
    trial: Trial, scales: Floats | Ints, axes: int, whitening: float, width: int
) -> Floats:
    """A projection `width` wide on the top axes of the first boxes, each multiplied by its scale.

    An axis of variance d is scaled by d^(−whitening / 2), and their total variance is 1.
    """
    size = len(scales)
    d, Q = np.linalg.eigh(trial.sample.covariance[:size, :size] * np.outer(scales, scales))
    d, Q = np.maximum(d[::-1][:axes], 1e-8 * d[-1] + 1e-12), Q[:, ::-1][:, :axes]
    project = np.zeros((len(trial.linear.whiten), width))
    project[:size, :axes] = scales[:, None] * Q * d ** (-whitening / 2)
    project /= np.sqrt((d ** (1 - whitening)).sum())
    project[-1] = -trial.linear.mean @ project[:-1]
    return project
