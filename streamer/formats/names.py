"""The names of columns and fields, in files and in messages alike."""

import re
from collections.abc import Sequence

INPUT_NAME = re.compile(r"u(_?\d*|\.\d+)")


def listed(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "") or "nothing"
