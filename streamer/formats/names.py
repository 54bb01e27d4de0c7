"""The names of columns and fields, in files and in messages alike, and of unfinished files."""

import re
from collections.abc import Sequence
from pathlib import Path

INPUT_NAME = re.compile(r"u(_?\d*|\.\d+)")


def partial_name(path: Path, pid: int) -> Path:
    """Where a process writes a file until it is whole."""
    return path.with_name(f".{path.name}.{pid}.part")


def listed(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "") or "nothing"
