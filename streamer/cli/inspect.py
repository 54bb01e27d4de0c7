"""Say how a file or a socket would be read."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators
from rich import box
from rich.table import Table

from streamer.cli.reading import (
    FileFlags,
    Switch,
    console,
    print_json,
    print_warnings,
    read_recording,
)

Seconds = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1e12))]


def command(
    file_or_endpoint: str,
    *,
    json: Switch = False,
    dt: Seconds | None = None,
    reading: FileFlags = None,
) -> None:
    """Say how a file or a socket would be read.

    Parameters
    ----------
    file_or_endpoint
        A recording, or an endpoint such as tcp://127.0.0.1:5570.
    json
        Print JSON.
    dt
        Seconds between samples.
    """
    with read_recording(Path(file_or_endpoint), reading, dt) as recording:
        about = recording.describe()
    if json:
        print_json(about)
    else:
        _print_file(about)
    print_warnings(about)


def _print_file(about: dict[str, Any]) -> None:
    screen = console()
    screen.print(f"{about['file']}: {about['rows']:,} rows")
    for decision in about["decisions"]:
        flag = f"  ({decision['flag']})" if decision["flag"] else ""
        screen.print(f"  {decision['what']}{flag}")
    table = Table("column", "role", "unit", "mean", "missing", box=box.SIMPLE_HEAD)
    for column in about["columns"]:
        is_used = column["role"] in ("channel", "input")
        table.add_row(
            column["name"],
            column["role"] + (f": {column['why']}" if column["why"] else ""),
            column["unit"],
            f"{column['mean']:.6g}" if is_used else "",
            f"{column['missing']:,}" if column["missing"] else "",
        )
    screen.print(table)
    screen.print("Change the roles with --time, --channels and --inputs.")
