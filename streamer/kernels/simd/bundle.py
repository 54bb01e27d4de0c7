"""Many arrays as one argument.

numba checks and unpacks each array on every call, which for a whole stream's arrays costs more than
a forecast. A bundle is packed once and shares its arrays with Python. It is only a cache: a
snapshot or a copy of one is None.
"""

from operator import is_
from typing import Any

from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from streamer.kernels.jit import kernel


@structref.register
class _BundleType(types.StructRef):  # type: ignore[misc]
    pass


class Bundle(structref.StructRefProxy):  # type: ignore[misc]
    is_cache = True
    content: Any  # only kernels can read it
    source: Any  # what it was packed from, if Python has noted that

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


structref.define_proxy(Bundle, _BundleType, ["content", "owner"])


@intrinsic  # type: ignore[untyped-decorator]
def _borrowed(typing: Any, kind: Any) -> Any:
    """The same value, but kernels count no references to its arrays. That took 3 µs a push."""

    def strip(context: Any, b: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, b, value)
            array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            parts = (
                strip(context, b, part, b.extract_value(value, i)) for i, part in enumerate(kind)
            )
            return context.make_tuple(b, kind, list(parts))
        context.nrt.incref(b, kind, value)
        return value

    return kind(kind), lambda context, b, _, values: strip(context, b, kind, values[0])


@kernel
def bundle(content: Any) -> Bundle:
    """A kernel must not return or keep an array that it takes from a bundle."""
    return Bundle(_borrowed(content), content)


@kernel
def _new_list(first: Bundle) -> Bundle:
    return bundle([first])


@kernel
def _append(listed: Bundle, item: Bundle) -> None:
    listed.content.append(item)


def bundle_list(items: list[Bundle]) -> Bundle:
    """One or more bundles of the same type, which a kernel reads as a list."""
    listed = _new_list(items[0])
    for item in items[1:]:
        _append(listed, item)
    return listed


def repack(old: Bundle | None, parts: tuple[Any, ...]) -> Bundle:
    """A bundle of the parts: the old one, if it holds the very same objects."""
    if old is None or not all(map(is_, old.source, parts)):
        old = bundle(parts)
        old.source = parts
    return old
