"""Turns the outcome of a command line into an exit status, for `streamer` and `streamer-sim`."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from streamer.errors import StreamerError


def run_app(app: App, arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can show ρ
    try:
        status = app(arguments, exit_on_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError:  # which has printed it
        return 2
    except StreamerError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `streamer ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return int(status or 0)
