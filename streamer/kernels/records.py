"""State with named fields, which kernels and Python read and write alike.

class Clock(Record):
    pace: float
    count: int

clocks = Clock.zeros(3)      a numpy structured array
clocks[0].pace = 0.1         a record is a view into its array, in a kernel too
clocks["pace"]               one field of every record
"""

from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, get_args

import numpy as np

Records: TypeAlias = Any  # an array of them

# To a type checker a record is a plain object with the annotated fields.
_Scalar = object if TYPE_CHECKING else np.void


class Record(_Scalar):  # type: ignore[valid-type, misc]
    """Fields are `float`, `int`, or `Annotated[Floats, length]`."""

    layout: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        fields = [
            (name, float, get_args(kind)[1:]) if get_args(kind) else (name, kind)
            for name, kind in cls.__annotations__.items()
        ]
        cls.layout = np.dtype((cls, np.dtype(fields, align=True)))
        for name in cls.__annotations__:
            setattr(cls, name, _field(name))

    if TYPE_CHECKING:

        def copy(self) -> Self: ...

    @classmethod
    def zeros(cls, *shape: int, **values: Any) -> Records:
        """An array of records, whose fields are 0 unless given."""
        records = np.zeros(shape, cls.layout)
        for name, value in values.items():
            records[name] = value
        return records


def _field(name: str) -> property:
    return property(lambda self: self[name], lambda self, value: self.__setitem__(name, value))
