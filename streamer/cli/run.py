"""Run the daemon: samples in over ZeroMQ, forecasts out."""

from pathlib import Path
from typing import Any

from cyclopts import Group

from streamer.console.flags import flags_from, with_settings
from streamer.console.service import Service
from streamer.daemon.config import load_config
from streamer.daemon.net.security import check_exposure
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
    service = Service(chosen.options.log_json)

    from streamer.daemon.daemon import Daemon, check_config
    from streamer.daemon.workers.front import Front
    from streamer.daemon.workers.launcher import LocalLauncher

    check_config(chosen)
    if check:
        print("The configuration is sound.")
        return
    service.open_log()
    workers = chosen.options.workers or 1
    service.run(Daemon(chosen) if workers == 1 else Front(chosen, LocalLauncher(), workers))
