"""What `streamer demo` shows: a live panel on a terminal, and plain lines elsewhere."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamer.client import Message
from streamer.core.scoring import Scorer, Scores

if TYPE_CHECKING:
    from sims.simulator import Samples

HALF_LIFE = 400  # samples; the scores are of the recent past, not of the cold start
CHART_ROWS, CHART_COLUMNS = 11, 120


class Display:
    def __init__(self, system: str) -> None:
        self._system = system
        self._console = Console(highlight=False, markup=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._names: tuple[str, ...] = ()
        self._equations = self._event = ""
        self._newest: dict[str, Any] | None = None
        self._shown_at = 0.0
        self._finished: Scores | None = None
        self._scorer = Scorer()
        self.restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._live.stop()
        if error_type is None and self._newest is not None:
            self._console.print(self._panel())

    @contextmanager
    def busy(self, doing: str) -> Iterator[None]:
        self._console.print(f"{doing}...", soft_wrap=True)
        with self._console.status("", spinner="line"):
            yield

    def begin(self, names: tuple[str, ...], inputs: tuple[str, ...], endpoint: str) -> None:
        self._names = names
        driven = f", driven by {', '.join(inputs)}" if inputs else ""
        self._console.print(
            f"Learning {self._system} ({', '.join(names)}{driven}) from nothing. "
            f"Results are on {endpoint}. Ctrl-C stops.",
            soft_wrap=True,
        )
        self._shown_at = time.monotonic()
        if self._console.is_terminal:
            self._live.start()

    def restart(self) -> None:
        """The simulator has begun a new run, and numbers its samples from 0 again."""
        if self._newest is not None:
            self._finished = self._scorer.scores()
        self._scorer = Scorer(half_life=HALF_LIFE, reach=1_024)
        self._samples: deque[float] = deque(maxlen=CHART_COLUMNS)  # of the first channel
        self._count = 0
        self._said: dict[int, float] = {}  # the furthest forecast of that channel, by target
        self._unscored: list[dict[str, Any]] = []

    def add_samples(self, block: "Samples") -> None:
        self._scorer.add_samples(block.seq, block.x)
        self._samples.extend(block.x[:, 0])
        self._count = block.seq + len(block)

    def add_message(self, message: Message) -> None:
        if message.kind == "event" and message.data["kind"] == "equations":
            lines = message.data["message"].splitlines()
            self._equations = "\n".join(f"  {line}" for line in lines if " = " in line)
        elif message.kind == "event":
            self._event = f"Last event: {message.data['message']}"
        elif message.data["seq"] < self._count:  # or it is of the run before
            row = self._newest = message.data
            self._unscored.append(row)
            self._said[row["seq"] + len(row["forecast"])] = row["forecast"][-1][0]
        is_live = self._console.is_terminal
        if self._newest and time.monotonic() > self._shown_at + (0.1 if is_live else 1.0):
            if is_live:
                self._live.update(self._panel(), refresh=True)
            else:
                self._console.print(self._line(), soft_wrap=True)
            self._shown_at = time.monotonic()

    def _scores(self) -> Scores:
        if self._unscored:
            keys = ("seq", "forecast", "lower", "upper")
            columns = {k: np.array([row[k] for row in self._unscored], float) for k in keys}
            self._scorer.add_results(SimpleNamespace(**columns))
            self._unscored.clear()
        self._said = {k: v for k, v in self._said.items() if k >= self._count - CHART_COLUMNS}
        return self._finished or self._scorer.scores()

    def _steps(self, scores: Scores) -> list[int]:
        horizon = len(scores.count)
        steps = sorted({1, min(5, horizon), horizon}) if horizon else []
        return [h for h in steps if np.isfinite(scores.ratio[h - 1])]

    def _line(self) -> str:
        assert self._newest is not None
        scores = self._scores()
        errors = "; ".join(
            f"{h} ahead {scores.nrmse[h - 1]:.2g} against {scores.persistence_nrmse[h - 1]:.2g}"
            for h in self._steps(scores)
        )
        state = f"sample {self._count:,}, {self._newest['status']}"
        return f"{state}: error against that of persistence: {errors or 'not known yet'}"

    def _panel(self) -> Group:
        assert self._newest is not None
        row, scores = self._newest, self._scores()
        table = Table(box=None, padding=(0, 2), header_style="bold")
        for head in ("steps ahead", "error", "persistence", "times better", "in interval"):
            table.add_column(head, justify="right")
        for h in self._steps(scores):
            ours, held = scores.nrmse[h - 1], scores.persistence_nrmse[h - 1]
            covered = scores.mean_coverage[h - 1]
            gain = f"{held / ours:,.1f}" if ours else "exact"
            share = f"{covered:.0%}" if np.isfinite(covered) else "-"
            table.add_row(str(h), f"{ours:.3g}", f"{held:.3g}", gain, share)
        return Group(
            Text.assemble(
                (f"\n{self._names[0]}", "bold"),
                f" at sample {self._count:,}, {row['status']}:  ",
                ("o measured", "cyan"),
                (f"  + forecast {len(row['forecast'])} steps earlier", "yellow"),
                ("  * both\n", "green"),
            ),
            self._chart(),
            Text(""),
            table,
            Text("Error is recent RMSE over the spread. Persistence repeats the last sample."),
            Text(f"f and g*u: {row['split']}. {row['reason']}"),
            Text(self._equations, style="bold"),
            Text(self._event, style="dim", no_wrap=True, overflow="crop"),
        )

    def _chart(self) -> Text:
        """The first channel, and what was said of each sample a horizon before it came."""
        width = min(CHART_COLUMNS, self._console.width - 11)
        ahead = min(width // 4, max(self._said, default=0) + 1 - self._count)
        samples = list(self._samples)[-max(1, width - max(ahead, 0)) :]
        if not samples:
            return Text("\n" * CHART_ROWS)
        first = self._count - len(samples)
        said = {k - first: v for k, v in self._said.items() if 0 <= k - first < width}
        low, high = min([*samples, *said.values()]), max([*samples, *said.values()])
        grid = [[" "] * width for _ in range(CHART_ROWS)]
        for mark, points in (("o", enumerate(samples)), ("+", said.items())):
            for column, value in points:
                line = grid[round((high - value) / (high - low or 1) * (CHART_ROWS - 1))]
                line[column] = mark if line[column] == " " else "*"
        labels = [f"{high:.3g}", *[""] * (CHART_ROWS - 2), f"{low:.3g}"]
        lines = (f"{label:>9} |{''.join(line)}" for label, line in zip(labels, grid, strict=True))
        chart = Text("\n".join(lines), no_wrap=True, overflow="crop")
        for mark, style in (("o", "cyan"), (r"(?<!e)\+", "yellow"), (r"\*", "green")):
            chart.highlight_regex(mark, style)
        return chart
