"""The leaves of a tree of maps and lists, each under a path such as `imu.acc.0`."""

from typing import Any

import numpy as np

from streamer.errors import DataError
from streamer.formats.decoders.options import MAX_FIELDS
from streamer.formats.decoders.payloads import packed_array
from streamer.formats.wire import samples as wire

MAX_DEPTH = 16  # levels of nesting; bounds the recursion
Leaves = dict[str, Any]  # by path: a number, a text, or the values of several rows


def leaves_of_records(records: list[Any]) -> Leaves:
    """Collect the leaves of a list that has one map for each row."""
    rows = [Walk(False).leaves(record) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > MAX_FIELDS or len(names) * len(rows) > wire.MAX_LISTED:
        raise DataError("The records of the message hold too many different fields.")
    return {name: [row.get(name) for row in rows] for name in names}


def has_rows(value: Any) -> bool:
    return isinstance(value, list | np.ndarray)


class Walk:
    """Collects the leaves of a tree. With `over_time`, a flat list is rows, not channels."""

    def __init__(self, planar: bool, over_time: bool = False) -> None:
        self._planar, self._over_time = planar, over_time
        self._found: Leaves = {}

    def leaves(self, tree: Any) -> Leaves:
        self._visit(tree, "", 0)
        return self._found

    def _visit(self, node: Any, path: str, depth: int) -> None:
        if depth > MAX_DEPTH or len(path) > wire.MAX_NAME - 8:
            raise DataError(f"Fields are nested at most {MAX_DEPTH} deep, under short names.")
        if type(node) is dict and (array := packed_array(node)) is not None:
            self._add_array(array, path)
        elif type(node) is dict:
            for key, item in node.items():
                name = key.decode(errors="replace") if type(key) is bytes else key
                self._visit(item, f"{path}.{name}" if path else str(name), depth + 1)
        elif type(node) is not list:
            self._add(path or "x1", node)
        elif not node:
            return
        elif type(node[0]) is list and _is_flat(node[0]):
            self._add_array(wire.read_numbers(path or "x", node), path)
        elif self._over_time and {dict, list}.isdisjoint(map(type, node)):
            self._add(path or "x1", node)
        else:
            self._check_room(len(node))
            for k, item in enumerate(node):
                self._visit(item, _numbered(path, k), depth + 1)

    def _add_array(self, array: np.ndarray, path: str) -> None:
        if array.ndim > 2:
            return  # a picture, say
        if array.ndim == 0 or (array.ndim == 1 and self._over_time):
            columns = {path or "x1": array[()]}
        else:
            vectors = array if self._planar else array.T
            self._check_room(len(vectors))
            columns = {_numbered(path, k): vector for k, vector in enumerate(vectors)}
        for name, values in columns.items():
            if array.dtype.kind == "c":
                self._found |= {f"{name}_re": values.real, f"{name}_im": values.imag}
            else:
                self._add(name, values)

    def _add(self, path: str, value: Any) -> None:
        self._check_room(1)
        self._found[path] = value

    def _check_room(self, more: int) -> None:
        if len(self._found) + more > MAX_FIELDS:
            raise DataError(
                f"A message has at most {MAX_FIELDS:,} fields. If a list is one channel over "
                'time, set layout = "planar".'
            )


def _numbered(path: str, k: int) -> str:
    return f"{path}.{k}" if path else f"x{k + 1}"


def _is_flat(items: list[Any]) -> bool:
    return {dict, list, str}.isdisjoint(map(type, items))
