"""Loads the models, and leaves any compiling to a child process.

The compiler never gives back its memory, which is half as much again as a replay needs.
"""

import json
import subprocess
import sys
from typing import Any

from numba.core import event

from streamer.cli.reading import console, say
from streamer.core.warm_up import warm_up

_CHILD = "import json, sys, streamer; streamer.warm_up(**json.loads(sys.argv[1]))"


class _NotCached(BaseException):
    """Passes through the stream, which would take an Exception for a member's failure."""


class _Watch(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        raise _NotCached

    def on_end(self, _: object) -> None:
        pass


def load_models(settings: dict[str, Any]) -> None:
    try:
        with event.install_listener("numba:compile", _Watch()):
            warm_up(**settings)
    except _NotCached:
        say("Compiling the models for this machine. It takes up to a minute, once.")
        with console(stderr=True).status("Compiling"):
            subprocess.run([sys.executable, "-P", "-c", _CHILD, json.dumps(settings)], check=False)
            warm_up(**settings)
