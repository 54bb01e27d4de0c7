"""Show a running daemon's forecasts in the terminal, scored against what then happened."""

import math
import signal
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from streamer import sockets
from streamer.cli.dashboard import Topics


def command(
    endpoint: str = sockets.PUBLISH,
    /,
    *,
    topic: Topics = None,
    control: str | None = None,
    keys: Path | None = None,
    seconds: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
) -> None:
    """Show a running daemon's forecasts in the terminal, scored against what then happened.

    Parameters
    ----------
    endpoint
        Where the daemon publishes.
    topic
        Follow only this stream. May be repeated.
    control
        The daemon's control endpoint, for equations learnt before the view began.
        The default one is used with the default ENDPOINT.
    keys
        A client's folder from `streamer keys`.
    seconds
        How long to watch. Until q or Ctrl-C if unset.
    """
    from streamer.views.data.subscriber import LiveData
    from streamer.views.terminal.app import Terminal

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with LiveData(endpoint, control, topic, keys) as data:
        end = time.monotonic() + (seconds or math.inf)
        Terminal(data).run(lambda: time.monotonic() >= end)
