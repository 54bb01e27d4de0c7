"""Fixtures for tests that need a daemon. All traffic stays on loopback."""

from contextlib import ExitStack

import pytest

from tests.daemon.rig import Rig


@pytest.fixture
def rig():
    """`rig(**options_and_settings)`: a daemon on a thread, with clients attached."""
    with ExitStack() as stack:
        yield lambda **chosen: stack.enter_context(Rig(**chosen))
