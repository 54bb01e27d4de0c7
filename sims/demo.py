"""The simulated plant of `streamer demo`, which runs this in a child process."""

import sys

from sims import outputs
from sims.simulator import Simulator
from streamer.child_process import report_progress
from streamer.client import Publisher
from streamer.sockets import FREE_PORT

_MESSAGES_A_SECOND = 400  # the demo's default rate; above it, rows share a message


def publish(system: str, rate: float, noise: float) -> None:
    """Report a free endpoint, and publish there without end once someone has subscribed."""
    simulator = Simulator(system, noise=noise)
    simulator.take(0)  # compiles it
    rows = max(1, round(rate / _MESSAGES_A_SECOND))
    messages = outputs.messages(simulator.blocks(rows), rows, simulator.system.kind == "solved")
    named = (message | {"input_names": simulator.inputs or None} for message in messages)
    with Publisher(FREE_PORT) as publisher:
        report_progress(publisher.endpoint)
        publisher.wait(system)
        try:
            outputs.play(publisher, system, named, rate)
        except Exception as error:  # the demo no longer reads replies, and watches for an exit
            sys.exit(str(error))
