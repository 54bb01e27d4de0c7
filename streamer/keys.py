"""CURVE keys, as standard ZeroMQ certificates in one folder.

server.key, server.key_secret     the daemon's
allowed/NAME.key                  the clients that it admits
clients/NAME/                     what one client needs: hand it over, then delete it here
"""

import os
import re
import shutil
from pathlib import Path

from zmq.auth.certs import create_certificates, load_certificate
from zmq.utils import z85

from streamer.errors import SettingsError
from streamer.sockets import Socket

ALLOWED = "allowed"


def add_client(folder: Path, name: str) -> Path:
    """Make and allow a client's keys, and the server's if it has none. Returns the client's."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise SettingsError(f"A client's name is letters, digits, _ and -. Found {name!r}.")
    client, allowed = folder / "clients" / name, folder / ALLOWED / f"{name}.key"
    if client.exists() or allowed.exists():
        raise SettingsError(f"{folder} already has keys for {name!r}. Choose another --client.")
    mask = os.umask(0o077)
    try:
        allowed.parent.mkdir(parents=True, exist_ok=True)
        client.mkdir(parents=True)
        if not (folder / "server.key_secret").exists():
            create_certificates(folder, "server")
        public, _ = create_certificates(client, "client")
        shutil.copyfile(folder / "server.key", client / "server.key")
        shutil.copyfile(public, allowed)
    except OSError as error:
        raise SettingsError(f"Cannot write {error.filename}: {error.strerror}.") from None
    finally:
        os.umask(mask)
    return client


def server_keys(folder: Path) -> tuple[bytes, bytes]:
    """The server's public and secret key, once it is clear that someone could connect."""
    pair = _read(folder / "server.key_secret")
    if not [_read(path) for path in (folder / ALLOWED).glob("*.key")]:
        raise SettingsError(
            f"{folder / ALLOWED} holds no client's key, so nobody could connect.\n"
            f"Add one with: streamer keys {folder} --client NAME"
        )
    return pair


def use_client_keys(socket: Socket, folder: str | os.PathLike[str]) -> None:
    socket.curve_publickey, socket.curve_secretkey = _read(Path(folder, "client.key_secret"))
    socket.curve_serverkey = _read(Path(folder, "server.key"))[0]


def _read(path: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = load_certificate(path)
        needed = [public, secret or b""] if path.suffix == ".key_secret" else [public]
        if any(len(key) != 40 or not set(key) <= set(z85.Z85CHARS) for key in needed):
            raise ValueError("it does not hold a whole key")
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"Cannot use {path}: {error}.\n"
            "`streamer keys DIR` makes DIR for the daemon, and DIR/clients/NAME for a client."
        ) from None
    return public, secret or b""
