"""What some messages hold, and the options that read them: what `streamer inspect` says."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from streamer.errors import DataError, SettingsError
from streamer.formats.capture import Message
from streamer.formats.decoders.guess import as_flags, guess_options
from streamer.formats.decoders.options import Decoding
from streamer.formats.decoders.pipeline import Pipeline, check_options
from streamer.formats.tables.steps import interval_of
from streamer.formats.wire import Block
from streamer.settings import describe_mistakes

_ENOUGH_BYTES = 8 << 20


def first_messages(messages: Iterable[Message]) -> list[Message]:
    """As many as it takes to judge a source, and no more than memory allows."""
    kept, size = [], 0
    for message in messages:
        kept.append(message)
        size += sum(map(len, message.frames)) + 400
        if size > _ENOUGH_BYTES:
            break
    return kept


def _complete(messages: Sequence[Message], given: dict[str, Any]) -> dict[str, Any]:
    """The given options, and under them those guessed from the commonest topic."""
    topics = [frames[0] if len(frames) > 1 else b"" for _, frames in messages]
    commonest = Counter(topics).most_common(1)[0][0]
    guess = guess_options(
        [m.frames for m, t in zip(messages, topics, strict=True) if t == commonest]
    )
    kind = given.get("format", guess["format"])
    families = ({"raw", "gnuradio"}, {"msgpack", "msgpack-numpy"}, {kind})
    fits = any({kind, guess["format"]} <= family for family in families)
    return (guess if fits and "dtype" not in given else {"format": kind}) | given


def survey(messages: Sequence[Message], given: dict[str, Any]) -> tuple[dict[str, Any], Decoding]:
    """`rows`, `dt` and `columns` are those of the busiest of the `streams`."""
    values = _complete(messages, given)
    try:
        check_options(options := Decoding(**values))
    except ValidationError as error:
        raise SettingsError("\n".join(describe_mistakes(error, Decoding))) from None
    decode = Pipeline(options)
    blocks: dict[str, list[Block]] = {}
    mistakes: list[str] = []
    for _, frames in messages:
        try:
            for topic, block in decode(frames):
                if block.x is not None:
                    blocks.setdefault(topic, []).append(block)
        except DataError as error:
            mistakes.append(str(error))
    seconds = messages[-1].elapsed - messages[0].elapsed
    streams = [_describe(topic, parts, seconds) for topic, parts in blocks.items()]
    streams.sort(key=lambda stream: -stream["rows"])
    first = streams[0] if streams else {"rows": 0, "dt": None, "columns": []}
    said = [f"read as {as_flags(values)}"]
    if values["format"] in ("raw", "gnuradio") and "dtype" not in given:
        said.append("bare numbers carry no type or width, so these are the likeliest: check them")
    about = {key: first[key] for key in ("rows", "dt", "columns")} | {
        "messages": len(messages),
        "seconds": seconds,
        "options": values,
        "decisions": [{"what": what, "flag": None} for what in said],
        "streams": streams,
        "warnings": [f"{len(mistakes):,} message(s) cannot be read. {why}" for why in mistakes[:1]],
    }
    return about, options


def _describe(topic: str, blocks: list[Block], seconds: float) -> dict[str, Any]:
    def form(block: Block) -> list[int]:
        return [0 if part is None else part.shape[1] for part in block[:2]]

    last = blocks[-1]
    blocks = [block for block in blocks if form(block) == form(last)]
    rows, columns = sum(block.rows for block in blocks), []
    for k, (role, letter, names) in enumerate(
        (("channel", "x", last.names), ("input", "u", last.input_names))
    ):
        if last[k] is not None:
            for j, values in enumerate(np.concatenate([block[k] for block in blocks]).T):
                known = values[np.isfinite(values)]
                name = names[j] if names else f"{letter}{j + 1}"
                mean = float(np.sum(known / len(known))) if len(known) else None
                columns.append(
                    {"name": name, "role": role, "mean": mean, "missing": rows - len(known)}
                )
    dt = last.dt
    if last.t is not None:
        columns.insert(0, {"name": "t", "role": "time", "mean": None, "missing": 0})
        times = np.full(rows, np.nan)
        for block, end in zip(blocks, np.cumsum([block.rows for block in blocks]), strict=True):
            times[end - block.rows : end][: np.size(np.asarray(block.t))] = block.t
        dt = dt or interval_of(np.where(np.abs(times) < 1e18, times, np.nan))[0]
    columns = [column | {"unit": None, "why": None} for column in columns]
    arriving = (rows - blocks[0].rows) / seconds if seconds > 0.2 else None
    return {"topic": topic, "rows": rows, "dt": dt, "rows_per_second": arriving, "columns": columns}
