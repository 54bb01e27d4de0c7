"""See it work: a simulator, the daemon, and live forecasts scored against what then happened."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from streamer import sockets
from streamer.cli.demo_display import Display
from streamer.cli.flags import with_settings
from streamer.client import Publisher, Subscriber
from streamer.daemon.config import Config, load_config
from streamer.errors import StreamerError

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
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Display(system) as display,
        suppress(KeyboardInterrupt),
        Publisher(sockets.FREE_PORT) as out,
    ):
        options = {"source": out.endpoint, "publish": sockets.FREE_PORT}
        config = load_config(None, options, settings)
        with display.busy("Starting the simulator"):
            from sims import Simulator

            simulator = Simulator(system, noise=noise)
            simulator.take(0)
        with _daemon(config, display) as endpoint, Subscriber(endpoint) as results:
            out.wait(system)
            display.begin(simulator.names, simulator.inputs, endpoint)
            _play(simulator, out, results, display, rate, seconds or math.inf)


@contextmanager
def _daemon(config: Config, display: Display) -> Iterator[str]:
    """A daemon on a thread, so that it cannot outlive the demo. Yields where it publishes."""
    doing = "Compiling the models for this machine: up to a minute the first time, then seconds"
    with display.busy(doing):
        from streamer.daemon.loop import Daemon, check_config

        check_config(config)
        daemon = Daemon(config)
        daemon.compile()
    with daemon:
        thread = threading.Thread(target=daemon.run, name="daemon", daemon=True)
        thread.start()
        try:
            yield daemon.endpoints["publish"]
        finally:
            daemon.stop()
            thread.join()


def _play(
    simulator: "Simulator",
    publisher: Publisher,
    subscriber: Subscriber,
    display: Display,
    rate: float,
    seconds: float,
) -> None:
    start, sent, run = time.monotonic(), 0, 0
    for block in simulator.blocks(max(1, round(rate / 400))):
        if block.run != run:
            run = block.run
            publisher.restart()
            display.restart()
        publisher.send(
            simulator.name,
            block.x,
            block.u if block.inputs else None,
            block.t,
            dt=block.dt,
            names=block.names,
            input_names=block.inputs or None,
        )
        display.add_samples(block)
        sent += len(block)
        due = start + min(sent / rate, seconds)
        while message := subscriber.receive(max(0.0, due - time.monotonic())):
            if message.kind == "event" and message.data["kind"] in ("malformed", "failed"):
                raise StreamerError(message.data["message"])
            display.add_message(message)
        if time.monotonic() >= start + seconds:
            return
