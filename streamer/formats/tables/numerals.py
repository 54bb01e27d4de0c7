"""One cell as a number, however a locale or an instrument spells it."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_NUMERAL = re.compile(
    r"""(?:(?P<label>[^\W\d][\w ]{0,30}?)\s*[:=]\s*)?   # temp:21.5, as serial plotters print
        (?P<sign>[+-]?)\s?
        (?P<digits>\d{1,3}(?:[.,' ]\d{3})+(?:[.,]\d*)?|\d+(?:[.,]\d*)?|[.,]\d+)
        (?:[eEdD](?P<exponent>[+-]?\d{1,4}))?
        (?:\s?(?P<unit>(?:[^\W\d_]|[°%‰])(?:[^\W\d_]|[°%/·*]|\^\d|(?<=[ms])[23]){0,11})
            (?:\ (?:DC|AC|rms))?)?""",
    re.VERBOSE,
)
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand and more, or one and a bit
_BOOKKEEPERS_MINUS = re.compile(r"\(([\d.,' ]+(?:[eE][+-]?\d+)?)\)|([\d.,]+(?:[eE][+-]?\d+)?)-")
_MISSING = re.compile(
    r"[+-]?(nan|nat|inf(inity)?|∞|1[.,]#\w+|nan\(\w*\))|n[/.]?a\.?|<na>|null|none|nil|missing"
    r"|#[^\W\d][\w/]*[!?]|#n/?[av]|#+|[-–—_?*.]*",
    re.IGNORECASE,
)
_SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "wahr": 1.0, "falsch": 0.0}
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9}
_PREFIXED = re.compile(r"([pnuμmkMG])(V|A|W|Ω|[Oo]hms?|Hz|s|F|H|Pa|N|g|m|bar|VDC|VAC|ADC|AAC)")


class Numeral(NamedTuple):
    label: str
    sign: str
    digits: str  # with its marks
    exponent: str
    unit: str

    @property
    def mark(self) -> str | None:
        """The decimal mark that the digits prove, if they do."""
        marks = [c for c in self.digits if c in ".,"]
        if not marks or (not self.exponent and _EITHER_WAY.fullmatch(self.digits)):
            return None
        if marks.count(marks[-1]) > 1:  # 1.234.567
            return "," if marks[-1] == "." else "."
        return marks[-1]

    def value(self, decimal: str) -> float:
        whole, _, fraction = self.digits.partition(self.mark or decimal)
        whole = re.sub(r"\D", "", whole)
        return float(f"{self.sign}{whole}.{fraction or 0}e{self.exponent or 0}")


def read_numeral(cell: str) -> Numeral | None:
    if len(cell) > 80:
        return None
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    if cell.lower() in _SWITCHES:
        return Numeral("", "", str(int(_SWITCHES[cell.lower()])), "", "")
    if negative := _BOOKKEEPERS_MINUS.fullmatch(cell):
        cell = f"-{negative[1] or negative[2]}"
    found = _NUMERAL.fullmatch(cell.removeprefix("=").strip("'\"").rstrip(",;"))
    if found is None:
        return None
    numeral = Numeral._make(found.groups(""))
    mark, digits = numeral.mark, numeral.digits
    if mark and mark in digits and not re.fullmatch(r"\d*", digits.partition(mark)[2]):
        return None
    return numeral


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or one of the usual ways to say that there is no value."""
    return _MISSING.fullmatch(cell) is not None


def decimal_mark(numerals: Iterable[Numeral | None]) -> str | None:
    """The mark that most of the numerals prove."""
    marks = [numeral.mark for numeral in numerals if numeral and numeral.mark]
    return max(".,", key=marks.count) if marks else None


def thousands_mark(numerals: Iterable[Numeral | None]) -> str | None:
    """The mark of a column of whole numbers that cross a thousand, such as 987 and 1,024."""
    digits = [numeral.digits for numeral in numerals if numeral]
    marks = {text[1] for text in digits if re.fullmatch(r"1[.,]\d{3}", text)}
    return marks.pop() if marks and any(re.fullmatch(r"\d{3}", text) for text in digits) else None


def unit_factor(unit: str, wanted: str) -> float:
    """What turns a number in `unit` into one in `wanted`: 0.001 from mV to V. NaN if nothing."""
    (scale, base), (wanted_scale, wanted_base) = _without_prefix(unit), _without_prefix(wanted)
    return scale / wanted_scale if base == wanted_base else math.nan


def _without_prefix(unit: str) -> tuple[float, str]:
    found = _PREFIXED.fullmatch(unit)
    return (_PREFIXES[found[1]], found[2]) if found else (1.0, unit)
