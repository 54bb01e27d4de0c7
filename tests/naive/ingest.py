"""Slow, obvious versions of the ingest's kernels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def rows(seqs, values):
    """Samples in the order of arrival, as one row for each seq up to the highest.

    A sample that comes after a newer one is dropped. A row with no sample holds the last values.
    Returns the rows, whether each was measured, and how many samples were repeated and late.
    """
    kept, repeated, late = {}, 0, 0
    for seq, sample in zip(seqs, values, strict=True):
        if seq in kept:
            repeated += 1
        elif kept and seq < max(kept):
            late += 1
        else:
            kept[seq] = sample
    span = range(min(kept), max(kept) + 1)
    table = [kept[max(earlier for earlier in kept if earlier <= seq)] for seq in span]
    return np.array(table), np.array([seq in kept for seq in span]), repeated, late


def ordinary(x):
    """The range of a signal's running median of three, and that median's sharpest bend."""
    median = np.median(sliding_window_view(x, 3), axis=1)
    return np.ptp(median), np.abs(np.diff(median, 2, prepend=median[0])).max()


def surprise(x):
    """The newest value's distance from the last, or from the line through the last two."""
    return min(abs(x[-1] - x[-2]), abs(x[-1] - np.polyval(np.polyfit([0, 1], x[-3:-1], 1), 2)))


def pace(times, grid):
    """The mean interval between neighbours on a grid, leaving out the holes."""
    return np.diff(times)[np.diff(grid) == 1].mean()
