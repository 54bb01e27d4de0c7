"""Make the keys that let the daemon listen beyond this machine."""

from pathlib import Path

from streamer.keys import ALLOWED, add_client


def command(folder: Path, *, client: str = "client") -> None:
    """Make the keys that let the daemon listen beyond this machine.

    Parameters
    ----------
    folder
        Where the keys go. Run the command again with another --client to admit another.
    client
        A name for the client.
    """
    own = add_client(folder, client)
    print(f"Start the daemon with --keys {folder}")
    print(f"Move {own} to the client's machine, and pass it there as --keys or keys=.")
    print(f"To shut the client out, delete {folder / ALLOWED / client}.key and restart the daemon.")
