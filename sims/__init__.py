"""Simulated systems x' = f(x) + g(x)u, with the truth beside each sample.

Names are imported on first use, so that `streamer-sim --help` never loads numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sims.simulator import Samples, Simulator, simulate
    from sims.systems import SYSTEMS

__all__ = ["SYSTEMS", "Samples", "Simulator", "simulate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sims' has no attribute {name!r}")
    return getattr(import_module("sims.systems" if name == "SYSTEMS" else "sims.simulator"), name)
