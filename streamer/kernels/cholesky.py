"""A small positive definite solve that needs no BLAS, so it is the same on any thread count.

At these sizes LAPACK spends its time on calls and copies. Here the sums stay in vector registers,
as in `simd`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamer.arrays import Floats
from streamer.kernels.jit import kernel
from streamer.kernels.simd import LANES, matvec

BAND = 4  # rows eliminated together


def _tile(rows: int) -> Any:
    """A[j + r, I] ← scale · (A[j + r, I] − Σ A[k, j + r] A[k, I]) for r < rows, first ≤ k < j.

    I is the LANES columns from i on.
    """

    @intrinsic  # type: ignore[untyped-decorator]
    def tile(typing: Any, A: Any, first: Any, j: Any, i: Any, scale: Any) -> Any:
        def build(context: Any, b: Any, signature: Any, arguments: Any) -> None:
            A = context.make_array(signature.args[0])(context, b, arguments[0])
            first, j, i, scale = arguments[1:]
            stride = cgutils.unpack_tuple(b, A.shape)[1]
            vector = ir.VectorType(ir.DoubleType(), LANES)
            everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

            def at(row: Any, column: Any) -> Any:
                return b.gep(A.data, [b.add(b.mul(row, stride), column)])

            def lanes(row: Any) -> Any:
                return b.bitcast(at(row, i), vector.as_pointer())

            def spread(number: Any) -> Any:
                one = b.insert_element(vector(None), number, j.type(0))
                return b.shuffle_vector(one, one, everywhere)

            band = [b.add(j, j.type(r)) for r in range(rows)]
            sums = [cgutils.alloca_once_value(b, b.load(lanes(row), align=8)) for row in band]
            with cgutils.for_range_slice(b, first, j, j.type(1)) as (k, _):
                above = b.load(lanes(k), align=8)
                for row, total in zip(band, sums, strict=True):
                    term = b.fmul(above, spread(b.load(at(k, row))), flags=["contract"])
                    b.store(b.fsub(b.load(total), term, flags=["contract"]), total)
            for row, total in zip(band, sums, strict=True):
                b.store(b.fmul(b.load(total), spread(scale)), lanes(row), align=8)

        return types.void(A, types.intp, types.intp, types.intp, types.float64), build

    return tile


_band, _row = _tile(BAND), _tile(1)


@kernel
def solve_augmented(A: Floats, Z: Floats) -> bool:
    """Z[l, :n] = M⁻¹b_l for A = [M | b_0 b_1 …] from `pad_columns`, which is overwritten.

    The rows of M = UᵀU are found in turn, and the right-hand sides ride along as further columns.
    Only M's upper triangle counts. False if M is not positive definite.
    """
    n, width = A.shape
    for top in range(0, n, BAND):
        left, first = top - top % LANES, 0
        if top + BAND <= n:
            for i in range(left, width, LANES):
                _band(A, 0, top, i, 1.0)
            first = top
        for j in range(top, min(top + BAND, n)):
            pivot = A[j, j]
            for k in range(first, j):
                pivot -= A[k, j] * A[k, j]
            if not pivot > 0:
                return False
            scale = 1 / math.sqrt(pivot)
            for i in range(left, width, LANES):
                _row(A, first, j, i, scale)
            A[j, j] = scale
    sides = len(Z)
    solved = np.zeros((n + 1, -(-sides // LANES) * LANES))
    sums = solved[n]
    for j in range(n - 1, -1, -1):
        matvec(solved[j + 1 : n], A[j, j + 1 :], sums)
        for side in range(sides):
            Z[side, j] = solved[j, side] = (A[j, n + side] - sums[side]) * A[j, j]
    return True
