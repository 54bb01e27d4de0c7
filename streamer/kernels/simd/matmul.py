"""Matrix products, in tiles whose sums stay in vector registers.

At these sizes BLAS spends its time on packing, and in a virtual machine it may not find the widest
instructions: this takes about half of its time. Each sum runs in the order of its terms,
so a row's result does not depend on the rows that are multiplied with it.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamer.arrays import Floats
from streamer.kernels.jit import for_any_layout, inner, kernel
from streamer.kernels.simd.matvec import HAS_AVX512, LANES, spread
from streamer.kernels.simd.vector import VECTOR, first_lanes, masked_load, masked_store

ROWS, VECTORS = (8, 3) if HAS_AVX512 else (6, 1)  # of a tile: as many as there are registers for
DEPTH = 128  # terms summed at a time, so that a tile's columns of B stay in the nearest cache


def _tile(height: int, vectors: int, is_whole: bool = False) -> Any:
    """C ← keep·C + sign·A·B, on up to `height` rows from i and `vectors` vectors from column j.

    Unless the tile `is_whole`, its last vector is cut off at the last column.
    """

    @intrinsic  # type: ignore[untyped-decorator]
    def tile(typing: Any, A: Any, B: Any, C: Any, i: Any, j: Any, keep: Any, sign: Any) -> Any:
        def build(context: Any, b: Any, signature: Any, arguments: Any) -> None:
            A, B, C = (
                context.make_array(kind)(context, b, value)
                for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
            )
            i, j, keep, sign = arguments[3:]
            rows, columns = cgutils.unpack_tuple(b, C.shape)
            last = b.sub(rows, i.type(1))
            band = [b.add(i, i.type(r)) for r in range(height)]
            read_rows = [b.select(b.icmp_signed("<", row, last), row, last) for row in band]
            starts = [b.add(j, j.type(k * LANES)) for k in range(vectors)]
            masks = [first_lanes(b, j.type(LANES))] * (vectors - 1)
            masks.append(first_lanes(b, j.type(LANES) if is_whole else b.sub(columns, starts[-1])))

            def at(array: Any, row: Any, column: Any) -> Any:
                down, along = cgutils.unpack_tuple(b, array.strides)
                offset = b.add(b.mul(row, down), b.mul(column, along))
                place = b.gep(b.bitcast(array.data, cgutils.voidptr_t), [offset])
                return b.bitcast(place, array.data.type)

            sums = [[cgutils.alloca_once_value(b, VECTOR(None)) for _ in starts] for _ in band]
            with cgutils.for_range(b, cgutils.unpack_tuple(b, B.shape)[0]) as loop:
                places = (at(B, loop.index, start) for start in starts)
                terms = [masked_load(b, *pair) for pair in zip(places, masks, strict=True)]
                for row, totals in zip(read_rows, sums, strict=True):
                    factor = spread(b, b.load(at(A, row, loop.index)), LANES)
                    for term, total in zip(terms, totals, strict=True):
                        b.store(_add_product(b, b.load(total), term, factor), total)
            for row, totals in zip(band, sums, strict=True):
                with b.if_then(b.icmp_signed("<", row, rows), likely=True):
                    for start, mask, total in zip(starts, masks, totals, strict=True):
                        place = at(C, row, start)
                        old = masked_load(b, place, b.select(keep, mask, mask.type(None)))
                        new = _add_product(b, old, b.load(total), spread(b, sign, LANES))
                        masked_store(b, place, mask, new)

        return types.void(A, B, C, types.intp, types.intp, types.boolean, types.float64), build

    return tile


def _add_product(b: Any, total: Any, x: Any, y: Any) -> Any:
    return b.fadd(total, b.fmul(x, y, flags=["contract"]), flags=["contract"])


_one, _two, _three = (_tile(ROWS, vectors) for vectors in (1, 2, 3))
_full = _tile(ROWS, VECTORS, True)
_WIDE = 8 if HAS_AVX512 else 4  # vectors of a lone row: enough sums in flight to hide their latency
_short_row, _long_row = _tile(1, 2, True), _tile(1, _WIDE, True)


@inner
def multiply(A: Floats, B: Floats, C: Floats, keep: bool, sign: float, upper: bool) -> None:
    """C ← keep·C + sign·A·B. The rows of B and C must be contiguous.

    If `upper`, entries below the diagonal may be left out.
    """
    rows, columns = C.shape
    for first in range(0, max(len(B), 1), DEPTH):
        a, b, adds = A[:, first : first + DEPTH], B[first : first + DEPTH], keep or first > 0
        whole = columns - columns % (2 * LANES) if rows == 1 else 0
        long = whole - whole % (_WIDE * LANES)
        for j in range(0, long, _WIDE * LANES):
            _long_row(a, b, C, 0, j, adds, sign)
        for j in range(long, whole, 2 * LANES):
            _short_row(a, b, C, 0, j, adds, sign)
        for j in range(whole, columns, VECTORS * LANES):
            width = min(VECTORS * LANES, columns - j)
            for i in range(0, min(rows, j + width) if upper else rows, ROWS):
                if width == VECTORS * LANES:
                    _full(a, b, C, i, j, adds, sign)
                elif width > 2 * LANES:
                    _three(a, b, C, i, j, adds, sign)
                elif width > LANES:
                    _two(a, b, C, i, j, adds, sign)
                else:
                    _one(a, b, C, i, j, adds, sign)


@kernel
def _product(A: Floats, B: Floats, C: Floats, keep: bool, symmetric: bool) -> None:
    multiply(A, B, C, keep, 1.0, symmetric)
    for i in range(len(C) if symmetric else 0):
        for j in range(i):
            C[i, j] = C[j, i]


_any_layout = for_any_layout(_product, 3, 2)


def product(
    A: Floats, B: Floats, out: Floats | None = None, *, add: bool = False, symmetric: bool = False
) -> Floats:
    """A·B, written or added to `out`, whose rows must be contiguous.

    `symmetric` says that the result's leading square is, which halves the work on it.
    """
    shape = (len(A), B.shape[1])
    out = np.empty(shape) if out is None else out
    if A.shape[1] != len(B) or out.shape != shape or not A.dtype == B.dtype == out.dtype == float:
        raise ValueError(f"Cannot multiply {A.shape} by {B.shape} into {out.shape} as floats.")
    _any_layout()(A, B if B.strides[1] == 8 else np.array(B, order="C"), out, add, symmetric)
    return out


@kernel
def add_scaled(total: Floats, factor: float, terms: Floats) -> None:
    for j in range(len(total)):
        total[j] += factor * terms[j]
