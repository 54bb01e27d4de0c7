"""Reaching a Dask scheduler, and what is said when that fails."""

import sys
from importlib.util import find_spec

import pytest

from streamer.cluster.connection import Tls, connect
from streamer.errors import SettingsError
from tests.integrations.recipes import require
from tests.namespace import Namespace

TRY = """
import sys
from streamer.cluster.connection import connect
from streamer.errors import SettingsError
for address in sys.argv[1:]:
    try:
        connect(address, timeout=0.3)
    except SettingsError as error:
        print(repr(str(error)))
"""


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SettingsError, match=r"streamer-forecast\[cluster\]"):
        connect("tcp://127.0.0.1:8786", Tls())


def test_an_address_that_leads_nowhere_is_explained():
    require(find_spec("distributed"), "distributed")
    addresses = ["tcp://127.0.0.1:8786", "tls://127.0.0.1:8786", "127.0.0.1", "ftp://127.0.0.1:1"]
    with Namespace() as namespace:
        ran = namespace.run(sys.executable, "-c", TRY, *addresses, "", timeout=60)
    *unreached, unnamed = ran.stdout.splitlines()
    assert (ran.returncode, ran.stderr) == (0, "")
    for address, line in zip(addresses, unreached, strict=True):
        assert f"Cannot reach a Dask scheduler at {address}" in line
    assert "--tls-ca-file" in unreached[1]
    assert "Name the scheduler" in unnamed
