"""Run the daemon: samples in over ZeroMQ, forecasts out."""

import gc
import logging
import os
import signal
from pathlib import Path
from typing import Any

from cyclopts import Group

from streamer.cli.flags import flags_from, with_settings
from streamer.daemon.config import load_config
from streamer.daemon.logs import LogWriter, log
from streamer.daemon.network import check_exposure
from streamer.daemon.options import Options


@with_settings
@flags_from(Options, "options", Group("Daemon", sort_key=1))
def command(
    config: Path | None = None,
    *,
    check: bool = False,
    options: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    """Run the daemon: samples in over ZeroMQ, forecasts out.

    Parameters
    ----------
    config
        A TOML file of the options and settings below, with settings by topic. Flags override it.
    check
        Only check the file and the flags.
    """
    chosen = load_config(config, options, settings)
    check_exposure(chosen.options)
    daemon: Any = None

    def stop(*_: object) -> None:
        if daemon is None or not daemon.is_ready:
            os._exit(0)  # there is nothing to save yet, and a compile cannot be interrupted
        daemon.stop()

    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):
            signal.signal(number, stop)

    from streamer.daemon.loop import Daemon, check_config

    check_config(chosen)
    if check:
        print("The configuration is sound.")
        return
    log.setLevel(logging.INFO)
    log.addHandler(LogWriter(chosen.options.log_json))
    with Daemon(chosen) as running:
        daemon = running
        daemon.compile()
        gc.freeze()  # or each full collection walks all of numba, while a sample waits
        daemon.run()
