"""See it work: a simulator, the daemon, and live forecasts scored against what then happened."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from streamer import sockets
from streamer.cli.dashboard import Port, dashboard
from streamer.client import Publisher
from streamer.console.files import Switch, console
from streamer.console.flags import with_settings
from streamer.daemon.config import Config, load_config
from streamer.errors import StreamerError
from streamer.views.data.subscriber import LiveData
from streamer.views.terminal.app import Terminal

if TYPE_CHECKING:
    from sims import Simulator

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
        out = stack.enter_context(Publisher(sockets.FREE_PORT))
        options = {"source": out.endpoint, "publish": sockets.FREE_PORT}
        config = load_config(None, options, settings)
        with _busy("Starting the simulator"):
            from sims import Simulator

            simulator = Simulator(system, noise=noise)
            simulator.take(0)
        endpoints = stack.enter_context(_daemon(config))
        board = stack.enter_context(LiveData(endpoints["publish"], endpoints["control"]))
        footer = f"Learning {system} from nothing. Results are on {endpoints['publish']}."
        print(footer, flush=True)
        if web:
            footer = f"The dashboard is at {stack.enter_context(dashboard(board, port, browser))}"
        out.wait(system)
        stopped, end = threading.Event(), time.monotonic() + (seconds or math.inf)
        player = stack.enter_context(
            _thread(lambda: _play(simulator, out, rate, stopped), stopped.set)
        )

        def is_done() -> bool:
            if failure := board.failure:
                raise StreamerError(failure)
            return time.monotonic() >= end or not player.is_alive()

        Terminal(board, footer).run(is_done)


@contextmanager
def _busy(doing: str) -> Iterator[None]:
    screen = console()
    screen.print(f"{doing}...")
    with screen.status("", spinner="line"):
        yield


@contextmanager
def _thread(run: Callable[[], None], stop: Callable[[], None]) -> Iterator[threading.Thread]:
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop()
        thread.join()


@contextmanager
def _daemon(config: Config) -> Iterator[dict[str, str]]:
    """A daemon on a thread, so that it cannot outlive the demo. Yields its endpoints."""
    doing = "Compiling the models for this machine: up to a minute the first time, then seconds"
    with _busy(doing):
        from streamer.daemon.daemon import Daemon, check_config

        check_config(config)
        daemon = Daemon(config)
        daemon.compile()
    with daemon, _thread(daemon.run, daemon.stop):
        yield daemon.endpoints


def _play(simulator: "Simulator", out: Publisher, rate: float, stopped: threading.Event) -> None:
    start, sent, run = time.monotonic(), 0, 0
    for block in simulator.blocks(max(1, round(rate / 400))):
        if block.run != run:
            run = block.run
            out.restart()
        out.send(
            simulator.name,
            block.x,
            block.u if block.inputs else None,
            block.t,
            block.f if simulator.system.kind == "solved" else None,  # as the examples assume
            dt=block.dt,
            names=block.names,
            input_names=block.inputs or None,
        )
        sent += len(block)
        if stopped.wait(start + sent / rate - time.monotonic()):
            return
