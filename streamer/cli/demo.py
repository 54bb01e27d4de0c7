"""See it work: a simulator, the daemon, and live forecasts scored against what then happened."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from streamer import sockets
from streamer.child_process import ChildError, ChildProcess
from streamer.cli.dashboard import Port, dashboard
from streamer.console.files import Switch, console
from streamer.console.flags import with_settings
from streamer.daemon.config import Config, load_config
from streamer.errors import StreamerError
from streamer.views.data.subscriber import LiveData
from streamer.views.terminal.app import Terminal

if TYPE_CHECKING:
    from streamer.daemon.daemon import Daemon

Positive = Parameter(validator=validators.Number(gt=0))


@with_settings
def command(
    system: str = "duffing",
    *,
    seconds: Annotated[float | None, Positive] = None,
    rate: Annotated[float, Positive] = 400.0,
    noise: float = 0.01,
    web: Switch = False,
    port: Port | None = None,
    browser: bool = True,
    settings: dict[str, Any],
) -> None:
    """See it work: a simulator, the daemon, and live forecasts scored against what then happened.

    Parameters
    ----------
    system
        One of those that `streamer-sim --help` lists.
    seconds
        How long to run, once the models are compiled. Until Ctrl-C if unset.
    rate
        Samples a second.
    noise
        Measurement noise, as a share of each channel's standard deviation.
    web
        Show it in a browser too.
    port
        With --web: the page's port. Default: 5580, or a free one if that is taken.
    browser
        With --web: open the page, when run from a terminal.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        load_config(None, {}, settings)  # finds mistakes before the slow steps
        simulator = ChildProcess("sims.demo:publish")
        stack.callback(simulator.end)
        with _busy("Starting the simulator"):
            simulator.send(system, rate, noise)
            try:
                _, source = simulator.receive()
            except ChildError as error:
                raise StreamerError(str(error)) from None
        config = load_config(None, {"source": source, "publish": sockets.FREE_PORT}, settings)
        endpoints = stack.enter_context(_start_daemon(config)).endpoints
        data = stack.enter_context(LiveData(endpoints["publish"], endpoints["control"]))
        footer = f"Learning {system} from nothing. Results are on {endpoints['publish']}."
        print(footer, flush=True)
        if web:
            footer = f"The dashboard is at {stack.enter_context(dashboard(data, port, browser))}"
        end = time.monotonic() + (seconds or math.inf)

        def is_done() -> bool:
            if failure := data.failure:
                raise StreamerError(failure)
            if not simulator.is_running:
                raise StreamerError(f"The simulator stopped. {simulator.end()}")
            return time.monotonic() >= end

        Terminal(data, footer).run(is_done)


@contextmanager
def _busy(doing: str) -> Iterator[None]:
    screen = console()
    screen.print(f"{doing}...")
    with screen.status("", spinner="line"):
        yield


def _start_daemon(config: Config) -> "Daemon":
    """Run a daemon on a thread, so that it cannot outlive the demo. Closing it stops it."""
    doing = "Compiling the models for this machine: up to a minute the first time, then seconds"
    with _busy(doing):
        from streamer.daemon.daemon import Daemon, check_config

        check_config(config)
        daemon = Daemon(config)
        daemon.compile()
    thread = threading.Thread(target=daemon.run, daemon=True)
    thread.start()
    daemon.callback(thread.join)
    daemon.callback(daemon.stop)
    return daemon
