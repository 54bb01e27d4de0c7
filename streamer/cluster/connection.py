"""Connects to a Dask scheduler that is already running. It starts none, and opens no port."""

import asyncio
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from streamer.errors import SettingsError

if TYPE_CHECKING:
    from distributed import Client, Security

CONNECT_SECONDS = 10.0  # before a scheduler that does not answer is reported


@dataclass(frozen=True)
class Tls:
    """Dask's own flags. What they leave unset comes from Dask's configuration."""

    tls_ca_file: Path | None = None
    """The authority that signed the Dask cluster's certificates, as PEM."""
    tls_cert: Path | None = None
    """This client's certificate for Dask, as PEM."""
    tls_key: Path | None = None
    """Its private key, if that is not in the certificate's file."""


TlsFlags = Annotated[Tls | None, Parameter(name="*", group="Dask")]
"""For a command: `tls: TlsFlags = None` gives it the three flags."""


def connect(address: str, tls: Tls | None = None, timeout: float = CONNECT_SECONDS) -> "Client":
    """A client of the scheduler at `tcp://host:port` or `tls://host:port`. Close it after use."""
    try:
        from distributed import Client, Security
        from distributed.comm import get_address_host_port
    except ImportError:
        raise SettingsError(
            "A Dask cluster needs the cluster extra: pip install 'streamer-forecast[cluster]'"
        ) from None
    tls = tls or Tls()
    named = {
        "tls_ca_file": tls.tls_ca_file,
        "tls_client_cert": tls.tls_cert,
        "tls_client_key": tls.tls_key,
    }
    files = {name: str(path) for name, path in named.items() if path is not None}
    for path in files.values():
        if not Path(path).is_file():
            raise SettingsError(f"There is no file {path}, which was given for TLS.")
    if not address.strip():  # Dask would start a cluster of its own, on every interface
        raise SettingsError("Name the scheduler, as in --scheduler tcp://127.0.0.1:8786.")
    try:
        get_address_host_port(address)  # which names what is wrong with a malformed one
        security = Security(**files)
        asyncio.run(_probe(address, security, timeout))
        return Client(address, security=security, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = error.__cause__ or error
        text = str(cause).rpartition(">: ")[2].rstrip(".")  # without the connector's repr
        raise SettingsError(
            f"Cannot reach a Dask scheduler at {address}: {text}.\n{_advice(address, cause)}"
        ) from None


async def _probe(address: str, security: "Security", timeout: float) -> None:
    """Try a bare connection first, since a Client that failed to connect can hang when freed."""
    from distributed.comm import connect as open_comm

    comm = await open_comm(address, timeout, **security.get_connection_args("client"))
    await comm.close()


def _advice(address: str, cause: BaseException) -> str:
    if isinstance(cause, ssl.SSLError) or address.startswith("tls://"):
        return "Is it running, and do --tls-ca-file, --tls-cert and --tls-key fit it?"
    return "Is it running? An address looks like tcp://127.0.0.1:8786, or tls://… if it uses TLS."
