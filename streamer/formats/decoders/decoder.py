"""One source's decoder: the format's reader, a check that the format fits, and the later stages."""

import numpy as np

from streamer.errors import DataError, SettingsError
from streamer.formats.decoders.columns import Chooser
from streamer.formats.decoders.decimate import Decimator
from streamer.formats.decoders.fields import Fields
from streamer.formats.decoders.guess import as_flags, guess_options, is_plausible, roughness
from streamer.formats.decoders.options import ByTopic, Decoded, Decoder, Decoding
from streamer.formats.decoders.payloads import parse_json, parse_text
from streamer.formats.decoders.presets import OpenEphys, Pupil
from streamer.formats.decoders.raw import Raw
from streamer.formats.wire import samples as wire

_PARSERS = {
    "json": parse_json,
    "msgpack": wire.unpack_any,
    "msgpack-numpy": wire.unpack_any,
    "text": parse_text,
}
_RAW = ("raw", "gnuradio")
_ONLY_FOR: dict[str, tuple[str, ...]] = dict.fromkeys(("dtype", "width", "header_bytes"), _RAW)
_ONLY_FOR |= dict.fromkeys(
    ("records", "counter", "valid", "time", "time_unit"), (*_PARSERS, "pupil")
)
_ADVICE_EVERY = 64  # after this many bad messages, only one in this many is guessed at


def check_options(options: Decoding) -> None:
    """Refuse an option that the format would silently ignore."""
    for name, formats in _ONLY_FOR.items():
        if getattr(options, name) is not None and options.format not in formats:
            raise SettingsError(
                f"{name} has no meaning in the format {options.format or 'native'}. "
                f"It is for {', '.join(formats)}."
            )


def _reader(options: Decoding) -> Decoder:
    if options.format in _PARSERS:
        return Fields(options, _PARSERS[options.format])
    if options.format in _RAW:
        return Raw(options)
    if options.format == "open-ephys":
        return OpenEphys()
    if options.format == "pupil":
        return Pupil(options)
    return lambda frames: (wire.decode_message(frames),)


class SourceDecoder:
    def __init__(self, options: Decoding) -> None:
        if options.format == "pupil" and options.channels is None:
            options = options.model_copy(update={"channels": ("norm_pos",)})
        self._options, self._format = options, options.format or "native"
        self._read, self._choose = _reader(options), Chooser(options)
        self._decimate = Decimator(q) if (q := options.decimate or 1) > 1 else None
        self._is_plain = self._format == "native" and not any(
            getattr(options, name) for name in Decoding.model_fields if name != "format"
        )
        self._checked = ByTopic()
        self._mistakes, self._advice, self._advised_on = 0, "", (0, b"")

    def __call__(self, frames: list[bytes]) -> Decoded:
        try:
            blocks = self._read(frames)
            if self._is_plain:
                return blocks
            if self._format in _RAW and blocks[0][0] not in self._checked:
                self._check_raw_format(frames, *blocks[0])
        except DataError as error:
            raise DataError(f"{error}{self._advise(frames)}") from None
        options, done = self._options, []
        for topic, block in blocks:
            topic = options.topic or topic or self._format
            if options.rate:
                block = block._replace(dt=1 / options.rate)
            chosen = self._choose(block)
            if kept := (self._decimate(topic, chosen) if self._decimate else chosen):
                done.append((topic, kept))
        return done

    def _check_raw_format(self, frames: list[bytes], topic: str, block: wire.Block) -> None:
        """Any bytes can be read as numbers, so a wrong format would be forecast as noise."""
        options, x = self._options, block.x
        assert x is not None
        if not np.any(x):  # zeros look the same in every format
            return
        guess = guess_options([frames])
        is_bare = guess["format"] in ("raw", self._format) or (options.header_bytes or 0) > 0
        # A few bare numbers can be text or msgpack by chance.
        if not is_bare and (len(frames[-1]) > 16 or frames[-1][:1] in b"{" or not is_plausible(x)):
            raise DataError("The message is not bare numbers.")
        if np.dtype(options.dtype or "f4").kind in "fc" and not is_plausible(x):
            raise DataError(f"As {options.dtype or 'f4'}, the numbers are wild: {x.ravel()[:4]}.")
        if options.dtype is None and options.width is None and len(x) >= 64:
            width = guess.get("width", 1)
            if (
                1 < width <= 4
                and not len(x) % width
                and roughness(x.reshape(-1, width)) < 0.1 * roughness(x)
            ):
                raise DataError(
                    f"The numbers seem to be {width} channels in turn, or complex ones "
                    "(--dtype c8). If they are one channel, say --width 1."
                )
        self._checked[topic] = True

    def _advise(self, frames: list[bytes]) -> str:
        """Guessing costs more than reading, so a flood of bad messages reuses the advice."""
        signature = (len(frames), frames[0][:64] if len(frames) > 1 else b"")
        self._mistakes += 1
        if self._mistakes < _ADVICE_EVERY or self._mistakes % _ADVICE_EVERY == 0:
            self._advised_on = signature
            guess = guess_options([frames]) if sum(map(len, frames)) < 1 << 20 else {}
            kind = guess.get("format", self._format).removesuffix("-numpy")
            if kind == "raw" and self._format == "gnuradio":
                guess["format"] = kind = "gnuradio"
            is_different = kind != self._format.removesuffix("-numpy") or any(
                getattr(self._options, name) != value
                for name, value in guess.items()
                if name != "format"
            )
            is_sure = kind != "raw" or "f" in guess.get("dtype", "")
            self._advice = f" It looks like {as_flags(guess)}." if is_different and is_sure else ""
            if self._advice or self._format != "native":
                self._advice += " `streamer inspect ENDPOINT` finds the options that read a source."
        return self._advice if signature == self._advised_on else ""
