"""The one JIT policy, and where compiled code is kept.

numba's own cache keeps running old code after a callee in another file changes. So each module's
cache folder is named by a digest of its source and of every kernel module that it imports.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.extending import register_jitable

from streamer.jit_cache import ForgivingCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No `nnan` or `ninf`: kernels test for missing and failed values.
FASTMATH = {"contract", "reassoc", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first call, and cache on disk where there is a folder to write to."""
    compiled = numba.njit(fastmath=FASTMATH, error_model="numpy", nogil=True)(function)
    if folder := _cache_folder(function.__module__.removeprefix("streamer.kernels.")):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            compiled._cache = ForgivingCache(function)
        except RuntimeError:  # numba finds that it cannot write there after all
            pass
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A piece of a kernel that allocates nothing, so need not count references to its arrays.

    That counting took a third of the time of an RK4 step.
    """
    jit = register_jitable(_nrt=False, fastmath=FASTMATH, error_model="numpy")
    return cast(Function, jit(function))


def for_any_layout(compiled: Function, matrices: int, flags: int = 0) -> Callable[[], Function]:
    """Compile one form of a kernel for float matrices of every layout, when first asked for it.

    That form takes the matrices and then the flags, and does not check their types.
    """
    signature = (numba.float64[:, :],) * matrices + (numba.boolean,) * flags
    return cache(lambda: cast(Any, compiled).compile(signature))


@cache
def _cache_folder(module: str) -> str:
    """The module's cache folder, or nothing if it cannot be written."""
    try:
        root = os.environ.get("STREAMER_CACHE_DIR") or platformdirs.user_cache_dir("streamer")
        folder = Path(root, "kernels", f"{module}-{_digest(module)}").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # the second: a user with no home
        return ""
    return str(folder) if os.access(folder, os.W_OK) else ""


@cache
def _digest(module: str) -> str:
    path = Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    imported = re.findall(r"^from streamer\.kernels\.([\w.]+) import", source, re.MULTILINE)
    # numba's cache does not tell code with bounds checks from code without.
    text = "".join([source, *map(_digest, imported), "checked" * bool(numba.config.BOUNDSCHECK)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]
