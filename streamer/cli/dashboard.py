"""Show a running daemon's streams in a browser, on a page served from this machine."""

import signal
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from streamer import sockets

if TYPE_CHECKING:
    from streamer.views.data.subscriber import LiveData

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65_535))]
Topics = Annotated[list[str] | None, Parameter(negative=())]


def command(
    endpoint: str = sockets.PUBLISH,
    /,
    *,
    port: Port | None = None,
    topic: Topics = None,
    control: str | None = None,
    keys: Path | None = None,
    browser: bool = True,
) -> None:
    """Show a running daemon's streams in a browser, on a page served from this machine.

    Parameters
    ----------
    endpoint
        Where the daemon publishes.
    port
        The page's port, on loopback. Default: 5580, or a free one if that is taken.
    topic
        Follow only this stream. May be repeated.
    control
        The daemon's control endpoint, for the members' weights, the equations and what-if.
        The default one is used with the default ENDPOINT.
    keys
        A client's folder from `streamer keys`.
    browser
        Open the page, when run from a terminal.
    """
    from streamer.views.data.subscriber import LiveData

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        LiveData(endpoint, control, topic, keys) as data,
        dashboard(data, port, browser),
    ):
        while True:
            time.sleep(3_600)


@contextmanager
def dashboard(data: "LiveData", port: int | None, browser: bool) -> Iterator[str]:
    """Serves the page, says where, and opens it."""
    from streamer.views.web.server import serve

    with serve(data, port) as address:
        print(f"The dashboard is at {address} (Ctrl-C stops it).", flush=True)
        if browser and sys.stdout.isatty():
            with suppress(webbrowser.Error):
                # A text browser, all that there is over SSH, would take over the terminal.
                if type(opener := webbrowser.get()) is not webbrowser.GenericBrowser:
                    opener.open(address)
        yield address
