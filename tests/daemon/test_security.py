import os
import shutil

import pytest

from streamer import SettingsError
from streamer.cli import main
from streamer.client import Controller, Publisher, Subscriber
from streamer.daemon.net.security import check_exposure
from streamer.daemon.options import Options
from streamer.keys import add_client
from streamer.sockets import FREE_PORT
from tests.daemon.rig import PATIENCE


# The check opens no socket, so nothing here listens on these addresses.
@pytest.mark.parametrize(
    "endpoint", ["tcp://*:1", "tcp://0.0.0.0:1", "tcp://[::]:1", "tcp://eth0:1"]
)
def test_listening_beyond_loopback_needs_keys_or_an_opt_out(endpoint):
    for chosen in (
        {"publish": endpoint},
        {"control": endpoint},
        {"source": endpoint, "bind_source": True},
    ):
        with pytest.raises(SettingsError, match="streamer keys"):
            check_exposure(Options(**chosen))
        check_exposure(Options(**chosen, keys="keys"))
        check_exposure(Options(**chosen, insecure=True))
    check_exposure(Options(source=endpoint, publish=endpoint, connect_publish=True))


def test_keys_do_not_excuse_exposed_metrics():
    check_exposure(Options(metrics=9100))
    with pytest.raises(SettingsError, match="--insecure"):
        check_exposure(Options(metrics="0.0.0.0:9100", keys="keys"))


def test_a_client_with_an_unlisted_key_or_none_gets_nothing(rig, tmp_path):
    assert main(["keys", str(tmp_path), "--client", "friend"]) == 0
    friend, stranger = tmp_path / "clients" / "friend", add_client(tmp_path, "stranger")
    (tmp_path / "allowed" / "stranger.key").unlink()
    daemon = rig(keys=tmp_path, client_keys=friend, source=FREE_PORT, bind_source=True)
    (source,), publish, control = daemon.endpoints.values()
    with Publisher(source, bind=False, keys=friend) as daemon.publisher:
        assert daemon.publisher.wait("a", PATIENCE)
        for keys in (stranger, None):
            with (
                Subscriber(publish, keys=keys) as subscriber,
                Publisher(source, bind=False, keys=keys) as publisher,
                Controller(control, keys=keys, timeout=0.4) as controller,
            ):
                for _ in range(2):
                    with pytest.raises(TimeoutError):
                        controller.request("reset", "a")
                    publisher.send("intruder", 1.0)
                    daemon.learn("a", 1.0)
                assert subscriber.receive(0.1) is None
    assert daemon.status()["streams"].keys() == {"a"}
    assert daemon.status("a")["learnt"] == 4


def test_keys_are_private_and_never_replaced(tmp_path):
    client = add_client(tmp_path / "keys", "a")
    server = (tmp_path / "keys" / "server.key_secret").read_text()
    add_client(tmp_path / "keys", "b")
    assert (tmp_path / "keys" / "server.key_secret").read_text() == server
    for name in ("a", "../a"):
        with pytest.raises(SettingsError):
            add_client(tmp_path / "keys", name)
    if os.name == "posix":
        assert not (client / "client.key_secret").stat().st_mode & 0o077


def test_a_key_folder_that_admits_nobody_is_a_mistake(rig, tmp_path):
    add_client(tmp_path, "a")
    shutil.rmtree(tmp_path / "allowed")
    with pytest.raises(SettingsError, match="nobody could connect"):
        rig(keys=tmp_path)


def test_topics_never_become_paths(rig, tmp_path):
    topics = ["../../escape", "/etc/x", "a\\b", "CON", "a", "A", "", ".", "\0", "é" * 120]
    daemon = rig(state_dir=tmp_path / "deep" / "state", effort="fast")
    for topic in topics:
        daemon.learn(topic, 1.0)
    daemon.stop()
    folders = {path.parent for path in tmp_path.rglob("checkpoint.npz")}
    assert {folder.parent for folder in folders} == {tmp_path / "deep" / "state" / "streams"}
    assert len({folder.name.lower() for folder in folders}) == len(topics)
    assert rig(state_dir=tmp_path / "deep" / "state").status()["saved"] == sorted(topics)
