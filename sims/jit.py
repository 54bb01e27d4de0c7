"""How the simulators are compiled. They share nothing with the product, not even this."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, *signature: Any) -> Function:
    """Compile with strict arithmetic, and cache on disk where there is a folder to write to."""
    try:
        return cast(Function, numba.njit(*signature, cache=True, error_model="numpy")(function))
    except RuntimeError:
        return cast(Function, numba.njit(*signature, error_model="numpy")(function))
