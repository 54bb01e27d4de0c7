"""The daemon's sockets, and who may reach them.

Listening beyond loopback needs keys or an explicit opt-out. That is checked before anything binds.
"""

import ipaddress
from pathlib import Path

import zmq

from streamer import keys, sockets
from streamer.daemon.options import Options
from streamer.errors import SettingsError

_DOMAIN = "streamer"


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a socket that listens here."""
    transport, found, address = endpoint.partition("://")
    if transport in ("ipc", "inproc") or not found:  # binding will explain a malformed one
        return True
    host = (address.rpartition(":")[0] or address).strip("[]")
    try:
        return transport == "tcp" and (
            host == "localhost" or ipaddress.ip_address(host).is_loopback
        )
    except ValueError:
        return False


def metrics_address(metrics: str) -> tuple[str, int]:
    host, _, port = metrics.rpartition(":")
    return host or "127.0.0.1", int(port)


def check_exposure(options: Options) -> None:
    if options.insecure:
        return
    listening = [source.endpoint for source in options.sources if source.bind]
    listening += [] if options.connect_publish else [options.publish]
    listening += [options.control] if options.control else []
    if options.keys is None and (exposed := [e for e in listening if not is_local(e)]):
        raise SettingsError(
            f"Anyone who can reach {', '.join(exposed)} could use it.\n"
            "Make keys with `streamer keys DIR` and pass --keys DIR, listen on 127.0.0.1, "
            "or accept the risk with --insecure."
        )
    if options.metrics and not is_local(f"tcp://{metrics_address(options.metrics)[0]}:0"):
        raise SettingsError(
            f"Anyone who can reach {options.metrics} could read the metrics, which keys do not "
            "cover.\nListen on 127.0.0.1, or accept the risk with --insecure."
        )


class SocketFactory:
    """One ZeroMQ context. With keys, every socket that listens admits only the allowed clients."""

    def __init__(self, options: Options) -> None:
        check_exposure(options)
        self.lossless = options.lossless
        self._keys = None if options.keys is None else keys.server_keys(options.keys)
        self._context: sockets.Context = zmq.Context()
        self._authenticator = None
        if options.keys is not None:
            from zmq.auth.thread import ThreadAuthenticator

            # It must run before any socket listens: without it CURVE accepts every key.
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve(_DOMAIN, options.keys / keys.ALLOWED)

    def socket(self, kind: int) -> sockets.Socket:
        return sockets.new_socket(self._context, kind, lossless=self.lossless)

    def attach(
        self, socket: sockets.Socket, endpoint: str, bind: bool, client_keys: Path | None = None
    ) -> str:
        if bind and self._keys is not None:
            socket.curve_publickey, socket.curve_secretkey = self._keys
            socket.curve_server = True
            socket.zap_domain = _DOMAIN.encode()
            socket.zap_enforce_domain = 1  # refuse everyone, should the authenticator ever stop
        elif not bind and client_keys is not None:
            keys.use_client_keys(socket, client_keys)
        return sockets.attach(socket, endpoint, bind=bind)

    def close(self) -> None:
        if self._authenticator is not None:
            self._authenticator.stop()
        self._context.destroy()
