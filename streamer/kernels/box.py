"""Many arrays as one argument.

numba checks and unpacks each array on every call, which for a whole stream's arrays costs more than
a forecast. A box is packed once and shares its arrays with Python. It is only a cache: a snapshot
or a copy of one is None.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from streamer.kernels.jit import kernel


@structref.register
class _BoxType(types.StructRef):  # type: ignore[misc]
    pass


class Box(structref.StructRefProxy):  # type: ignore[misc]
    content: Any  # only kernels can read it

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()


structref.define_proxy(Box, _BoxType, ["content"])


@kernel
def box(content: Any) -> Box:
    return Box(content)
