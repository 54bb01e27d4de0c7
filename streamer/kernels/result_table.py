"""The fields of a result, and where each lies in the sheet: a matrix with a row for each result.

`Results`, the wire messages, the result files and `to_frame` all follow from FIELDS. To add a
field, add its line here, declare its type in core/results.py, and write it in a kernel.

This module must not import numba, because the client and the views import it.
"""

from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple


class ResultField(NamedTuple):
    """The sheet holds only floats, so `kind` says how a field is stored in them.

    An "index" is a whole float, an "int64" is an integer's bits, and a "word" is a position in a
    list of words. Files have a row for each step ahead, and `in_files` says which of them show it.
    """

    name: str
    shape: tuple[Literal["members", "horizon", "channels", "inputs"], ...]  # in one result
    kind: Literal["float", "index", "int64", "word"] = "float"
    on_wire: bool = True
    in_files: Literal["every row", "first row"] | None = None


# In the order of the sheet's columns. The kernels rely on these groups staying as they are.
FIELDS = (
    # Single values. Whatever is not a float goes here, before `t`.
    ResultField("origins", (), "index", on_wire=False),
    ResultField("seq", (), "int64", in_files="every row"),
    ResultField("dts", ()),
    ResultField("status", (), "word", in_files="every row"),
    ResultField("assumed", (), "word"),
    ResultField("split", (), "word", in_files="first row"),
    ResultField("reason", (), "word"),
    # The newest sample.
    ResultField("t", (), in_files="every row"),
    ResultField("x", ("channels",)),
    ResultField("u", ("inputs",)),
    # BANDS, which all have this shape.
    ResultField("forecast", ("horizon", "channels"), in_files="every row"),
    ResultField("lower", ("horizon", "channels"), in_files="every row"),
    ResultField("upper", ("horizon", "channels"), in_files="every row"),
    # TERMS, which all have this shape. From here on, a field is NaN unless a kernel writes it.
    ResultField("f", ("channels",), in_files="first row"),
    ResultField("gu", ("channels",), in_files="first row"),
    ResultField("gu_settled", ("channels",), in_files="first row"),
    ResultField("f_sd", ("channels",)),
    ResultField("gu_sd", ("channels",)),
    # Floats of any other shape go after `g`.
    ResultField("g", ("channels", "inputs"), in_files="first row"),
    # Each member's own forecast. It is last, so that it can be cut off when it is not wanted.
    ResultField("paths", ("members", "horizon", "channels"), in_files="every row"),
)

_NAMES = tuple(field.name for field in FIELDS)
_column = _NAMES.index  # true up to `x`, since each field before it takes one column
ROW, SEQ, DT, TIME, VALUES = map(_column, ("origins", "seq", "dts", "t", "x"))
STATUS, PLANNED, SPLIT, REASON = map(_column, ("status", "assumed", "split", "reason"))
BANDS = _NAMES[_NAMES.index("forecast") : _NAMES.index("f")]
TERMS = _NAMES[_NAMES.index("f") : _NAMES.index("g")]
F, GU, F_SD = map(TERMS.index, ("f", "gu", "f_sd"))


@lru_cache(maxsize=1_024)
def locate_fields(
    members: int, horizon: int, channels: int, inputs: int
) -> dict[str, tuple[slice, tuple[int, ...]]]:
    """Return each field's columns in the sheet and its shape, by name."""
    sizes = {"members": members, "horizon": horizon, "channels": channels, "inputs": inputs}
    located, start = {}, 0
    for field in FIELDS:
        shape = tuple(sizes[axis] for axis in field.shape)
        located[field.name] = slice(start, start := start + prod(shape)), shape
    return located


class Columns(NamedTuple):
    """The column at which each group of fields begins, in a form that kernels can take."""

    bands: int  # (BANDS, horizon, channels)
    terms: int  # (TERMS, channels)
    g: int  # (channels, inputs)
    members: int  # (members, horizon, channels), to the end

    @classmethod
    def of(cls, horizon: int, channels: int, inputs: int) -> "Columns":
        located = locate_fields(0, horizon, channels, inputs)
        return cls._make(located[name][0].start for name in ("forecast", "f", "g", "paths"))
