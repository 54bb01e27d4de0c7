"""Lines drawn in characters: braille dots, or plain ASCII where the terminal has no Unicode."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.text import Text

from streamer.arrays import Floats

_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])  # braille bits
_MARGIN = 11  # characters left of the plot, for the labels


class ChartLine(NamedTuple):
    t: Floats
    values: Floats
    style: str
    symbol: str  # in ASCII
    joined: bool = True


def text_chart(lines: Sequence[ChartLine], width: int, height: int, ascii_only: bool) -> Text:
    """Draw `height` rows, the last two for the time axis. Later lines cover earlier ones."""
    columns, rows = max(width - _MARGIN, 2), max(height - 2, 2)
    t, values = (np.concatenate([line[k] for line in lines]) for k in (0, 1))
    if not np.isfinite(values).any():
        return Text("\n" * (height - 1))
    first, last, low, high = t.min(), t.max(), np.nanmin(values), np.nanmax(values)
    dots, owner = np.zeros((rows, columns), int), np.full((rows, columns), -1)
    for k, line in enumerate(lines):
        x = (line.t - first) / (last - first or 1) * (2 * columns - 1)
        y = (high - line.values) / (high - low or 1) * (4 * rows - 1)
        x, y = _dots(x, y, line.joined)
        owner[y // 4, x // 2] = k
        np.bitwise_or.at(dots, (y // 4, x // 2), _DOTS[y % 4, x % 2])
    side, corner, floor = "|+-" if ascii_only else "│└─"
    labels = dict(zip((0, rows - 1), _labels(high, low), strict=True))
    chart = Text(no_wrap=True, overflow="crop")
    for row in range(rows):
        chart.append(f"{labels.get(row, ''):>{_MARGIN - 2}} {side}", "dim")
        for cell, k in zip(dots[row].tolist(), owner[row].tolist(), strict=True):
            symbol = " " if k < 0 else lines[k].symbol if ascii_only else chr(0x2800 + cell)
            chart.append(symbol, None if k < 0 else lines[k].style)
        chart.append("\n")
    left, right = (f"{label} s" for label in _labels(first, last))
    chart.append(f"{corner:>{_MARGIN}}{floor * columns}\n", "dim")
    chart.append(f"{'':{_MARGIN}}{left}{right:>{max(columns - len(left), 0)}}", "dim")
    return chart


def _dots(x: Floats, y: Floats, joined: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the dots of the points, and of the straight lines between them."""
    if joined and len(x) > 1:
        lengths = np.nan_to_num(np.maximum(np.abs(np.diff(x)), np.abs(np.diff(y)))).astype(int) + 1
        ends = np.append(0, np.cumsum(lengths))
        along = np.arange(ends[-1] + 1)
        x, y = np.interp(along, ends, x), np.interp(along, ends, y)
    known = np.isfinite(y)
    return np.rint(x[known]).astype(int), np.rint(y[known]).astype(int)


def _labels(a: float, b: float) -> list[str]:
    """Format two numbers with enough digits to tell them apart."""
    size = max(abs(a), abs(b), 1e-300)
    digits = 3 + max(0, int(np.log10(size / (abs(a - b) or size))))
    return [f"{value:.{max(digits, 6 * (1e3 <= size < 1e6))}g}" for value in (a, b)]
