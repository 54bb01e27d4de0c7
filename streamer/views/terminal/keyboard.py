"""Single key presses, without waiting for Enter."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Read = Callable[[float], str]  # what is typed within so many seconds


def no_keys(seconds: float) -> str:
    time.sleep(seconds)
    return ""


@contextmanager
def keyboard() -> Iterator[Read | None]:
    """Yields None if there is no keyboard to read. The terminal is restored afterwards."""
    if sys.stdin is None or not sys.stdin.isatty():
        yield None
    elif sys.platform == "win32":
        import msvcrt

        yield lambda seconds: msvcrt.getwch() if msvcrt.kbhit() else no_keys(seconds)
    else:
        import select
        import termios
        import tty

        def read(seconds: float) -> str:
            if not select.select([descriptor], [], [], seconds)[0]:
                return ""
            return os.read(descriptor, 64).decode("ascii", "ignore") or no_keys(seconds)

        descriptor = sys.stdin.fileno()
        before = termios.tcgetattr(descriptor)
        tty.setcbreak(descriptor)
        try:
            yield read
        finally:
            termios.tcsetattr(descriptor, termios.TCSADRAIN, before)
