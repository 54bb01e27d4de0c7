"""Matrix-vector products with their sums held in vector registers.

The loop vectoriser does poorly at the sizes of one forecast step: it stores after every row and
finishes in scalar code. These products are written with LLVM's portable vector type instead, which
becomes AVX-512, AVX2 or NEON as the machine allows. They check no bounds.
"""

import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamer.arrays import Floats
from streamer.kernels.jit import kernel

LANES = 8  # of float64; a vector holds twice as many float32
PAGE = 16 * LANES
# Eight sums in flight fill the multipliers, but only AVX-512 has the registers for them.
HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))
_WAYS = 2 if HAS_AVX512 else 1


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line. A vector that straddles two takes twice as long to load."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    first = -room.__array_interface__["data"][0] % 64
    return room[first : first + size].view(dtype).reshape(shape)


def pad_columns(matrix: Floats, multiple: int = LANES) -> Floats:
    """A copy that `matvec` can take: zeros are added to the last axis."""
    out = aligned_zeros((*matrix.shape[:-1], padded(matrix.shape[-1], multiple)))
    out[..., : matrix.shape[-1]] = matrix
    return out


def spread(b: Any, number: Any, lanes: int) -> Any:
    """Emit a vector with the number in every lane."""
    one = b.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return b.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))


def _panel(vectors: int, ways: int) -> Any:
    """out[j : j + vectors · lanes] = x · W[:, the same], summed `ways` rows at a time."""

    @intrinsic  # type: ignore[untyped-decorator]
    def panel(typing: Any, W: Any, x: Any, out: Any, j: Any) -> Any:
        def build(context: Any, b: Any, signature: Any, arguments: Any) -> None:
            W, x, out = (
                context.make_array(kind)(context, b, value)
                for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
            )
            j = arguments[3]
            rows, stride = cgutils.unpack_tuple(b, W.shape)
            lanes = LANES * 64 // signature.args[0].dtype.bitwidth
            vector = ir.VectorType(W.data.type.pointee, lanes)
            sums = [
                [cgutils.alloca_once_value(b, vector(None)) for _ in range(vectors)]
                for _ in range(ways)
            ]

            def place(array: Any, start: Any, k: int) -> Any:
                first = b.gep(array.data, [b.add(start, j.type(k * lanes))])
                return b.bitcast(first, vector.as_pointer())

            def add_row(i: Any, totals: list[Any]) -> None:
                factor = spread(b, b.load(b.gep(x.data, [i])), lanes)
                for k, total in enumerate(totals):
                    weights = b.load(place(W, b.add(b.mul(i, stride), j), k), align=4)
                    term = b.fmul(weights, factor, flags=["contract"])
                    b.store(b.fadd(b.load(total), term, flags=["contract"]), total)

            whole = b.sub(rows, b.urem(rows, j.type(ways)))
            with cgutils.for_range_slice(b, j.type(0), whole, j.type(ways)) as (i, _):
                for way in range(ways):
                    add_row(b.add(i, j.type(way)), sums[way])
            with cgutils.for_range_slice(b, whole, rows, j.type(1)) as (i, _):
                add_row(i, sums[0])
            for k in range(vectors):
                total = b.load(sums[0][k])
                for way in range(1, ways):
                    total = b.fadd(total, b.load(sums[way][k]))
                b.store(total, place(out, j, k), align=4)

        return types.void(W, x, out, types.intp), build

    return panel


_four, _two, _one = _panel(4, _WAYS), _panel(2, 2 * _WAYS), _panel(1, 4)
page_matvec = _panel(8, 1)  # (W, x, out, 0) for a float32 W that is PAGE columns wide


@kernel
def matvec(W: Floats, x: Floats, out: Floats) -> None:
    """out[:m] = x[:n] · W, for a C-contiguous W of shape (n, m) from `pad_columns`."""
    j, m = 0, W.shape[1]
    while j + 4 * LANES <= m:
        _four(W, x, out, j)
        j += 4 * LANES
    if j + 2 * LANES <= m:
        _two(W, x, out, j)
        j += 2 * LANES
    if j < m:
        _one(W, x, out, j)
