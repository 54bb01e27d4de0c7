"""Learnt state as plain data, so that it can be stored without pickle.

A class marked `@stateful` may hold None, booleans, numbers, strings, numeric arrays, settings,
lists, tuples, dicts with string keys, the named tuples and records of kernels, and other
stateful objects. Only such classes can be rebuilt, and rebuilding runs none of their code. An
object or array that is held in two places is still one after a round trip. A view of an array
becomes a copy, and a kernel's bundle becomes None.
"""

import sys
from typing import Any, TypeVar

import numpy as np

from streamer.errors import DataError
from streamer.kernels.records import Record
from streamer.settings import Settings

Class = TypeVar("Class", bound=type)
_CLASSES: dict[str, Any] = {}
_KERNELS = "streamer.kernels."


def stateful(cls: Class) -> Class:
    """Let instances of a class, dataclass or named tuple be part of a snapshot."""
    _CLASSES[_name(cls)] = cls
    return cls


def _name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _find(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if module.startswith(_KERNELS):  # kernels sit below this module, so cannot mark themselves
        cls = getattr(sys.modules.get(module), attribute, None)
        if isinstance(cls, type) and issubclass(cls, tuple | Record):
            return cls
    if name not in _CLASSES:
        raise DataError(f"{name} is not a known class. Import it first, marked @stateful.")
    return _CLASSES[name]


def flatten(root: object) -> tuple[Any, list[np.ndarray]]:
    """A tree that JSON can hold, and copies of the arrays that it points to."""
    arrays: list[np.ndarray] = []
    return _flatten(root, arrays, {}), arrays


def _flatten(value: Any, arrays: list[np.ndarray], seen: dict[int, int]) -> Any:
    if isinstance(value, Record):
        return {"record": _flatten(np.array([value], value.layout), arrays, {})}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if getattr(value, "is_cache", False):
        return None
    if type(value) in (list, tuple):
        items = [_flatten(item, arrays, seen) for item in value]
        return items if type(value) is list else {"tuple": items}
    if type(value) is dict:
        return {"dict": {key: _flatten(item, arrays, seen) for key, item in value.items()}}
    if isinstance(value, Settings):
        return {"settings": value.model_dump(mode="json", exclude_unset=True)}
    if id(value) in seen:
        return {"same": seen[id(value)]}
    number = seen[id(value)] = len(seen)
    if isinstance(value, np.ndarray):
        arrays.append(value.copy(order="K"))
        records = {"of": _name(value.dtype.type)} if issubclass(value.dtype.type, Record) else {}
        return {"id": number, "array": len(arrays) - 1, **records}
    name = _name(_find(_name(type(value))))
    fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
    return {"id": number, "class": name, "fields": _flatten(fields, arrays, seen)["dict"]}


def rebuild(tree: Any, arrays: list[np.ndarray], built: dict[int, Any] | None = None) -> Any:
    """The inverse of `flatten`. It keeps the arrays that it is given, and lists what it `built`."""
    return _rebuild(tree, arrays, {} if built is None else built)


def _rebuild(node: Any, arrays: list[np.ndarray], built: dict[int, Any]) -> Any:
    match node:
        case [*items]:
            return [_rebuild(item, arrays, built) for item in items]
        case {"tuple": items}:
            return tuple(_rebuild(item, arrays, built) for item in items)
        case {"dict": items}:
            return {key: _rebuild(item, arrays, built) for key, item in items.items()}
        case {"settings": values}:
            return Settings(**values)
        case {"same": number}:
            return built[number]
        case {"record": {"array": index, "of": name}}:
            return arrays[index].view(_find(name).layout)[0]
        case {"id": number, "array": index, "of": name}:
            return built.setdefault(number, arrays[index].view(_find(name).layout))
        case {"id": number, "array": index}:
            return built.setdefault(number, arrays[index])
        case {"id": number, "class": name, "fields": fields}:
            cls = _find(name)
            if issubclass(cls, tuple):
                return built.setdefault(number, cls(**_rebuild({"dict": fields}, arrays, built)))
            built[number] = cls.__new__(cls)
            vars(built[number]).update(_rebuild({"dict": fields}, arrays, built))
            return built[number]
    return node
