"""How the simulators are compiled. They share none of the product's maths."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from streamer.jit_cache import ForgivingCache

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, *signature: Any) -> Function:
    """Compile with strict arithmetic. The cache is beside the source, or else the user's.

    numba notices changes to the function's own file alone, so it must call no other file's.
    """
    dispatcher = numba.njit(error_model="numpy")(function)
    with suppress(RuntimeError):  # there is no folder to write to
        dispatcher._cache = ForgivingCache(function)
    if signature:
        dispatcher.compile(*signature)
        dispatcher.disable_compile()
    return cast(Function, dispatcher)
