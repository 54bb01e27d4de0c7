"""Packs at any place in a C-contiguous array, counted from its first number. No bounds checks."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from streamer.arrays import Floats
from streamer.kernels.packs import _PACK, _VECTOR, inner, splat
from streamer.kernels.simd import LANES


def _place(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, b, arguments[0])
    return b.bitcast(b.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _read(typing: Any, array: Any, start: Any) -> Any:
    def build(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        return b.load(_place(context, b, signature, arguments), align=8)

    return _PACK(array, types.intp), build


def _write(typing: Any, array: Any, start: Any, pack: Any) -> Any:
    def build(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        b.store(arguments[2], _place(context, b, signature, arguments), align=8)

    return types.void(array, types.intp, _PACK), build


def _total(typing: Any, pack: Any) -> Any:
    def build(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        add = cgutils.get_or_insert_function(b.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
        return b.call(add, [ir.DoubleType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(pack), build


read, write, total = map(intrinsic, (_read, _write, _total))


@inner
def dot(a: Floats, start: int, b: Floats, size: int) -> float:
    """a[start : start + size] · b[:size], for a size that is a multiple of 2 · LANES."""
    even = odd = splat(0.0)
    for j in range(0, size, 2 * LANES):
        even += read(a, start + j) * read(b, j)
        odd += read(a, start + j + LANES) * read(b, j + LANES)
    return total(even + odd)  # type: ignore[no-any-return]
