"""Records: annotated classes whose fields carry a unit and a meaning.

A record is declared once. Its memory layout, its scenario keys, its packet, its log columns and
its reference page all derive from that declaration. An instance is a view of one row of memory,
and reads the same in Python as in a kernel.
"""

from __future__ import annotations

import dataclasses
import functools
import typing
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from rt_sim.core import native
from rt_sim.core.vectors import MAT3, QUAT, VEC3, Mat3, Quat, Vec3

Int32 = Annotated[int, np.int32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]

_TUPLES = {Vec3: ((3,), VEC3), Quat: ((4,), QUAT), Mat3: ((3, 3), MAT3)}


@dataclasses.dataclass(frozen=True)
class Field:
    unit: str
    meaning: str
    default: Any = None
    required: bool = False
    positive: bool = False
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    kind: Any = None
    """The annotation: float, int, bool, Vec3, Quat, Mat3, a sized number or a Record."""


def field(
    unit: str,
    meaning: str,
    default: Any = None,
    *,
    required: bool = False,
    positive: bool = False,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """Declare a field. The unit is SI, or "" for none; with no default the field starts at zero.

    The limits hold for each part of a value given in a scenario or a command. An integer field
    with `choices` is written as one of those words, and holds the word's index.
    """
    return Field(unit, meaning, default, required, positive, minimum, maximum, choices)


def dtype_of(kind: Any) -> np.dtype[Any]:
    """The memory layout of an annotation."""
    if kind in _TUPLES:
        return np.dtype((np.float64, _TUPLES[kind][0]))
    if typing.get_origin(kind) is Annotated:
        return np.dtype(typing.cast(type[np.generic], kind.__metadata__[0]))
    if kind in (float, int, bool):
        return np.dtype({float: np.float64, int: np.int64, bool: np.bool_}[kind])
    if isinstance(kind, type) and issubclass(kind, Record):
        return kind.dtype
    raise TypeError(f"a field is a float, int, bool, Vec3, Quat, Mat3 or Record, not {kind!r}")


@functools.cache
def native_type(kind: Any) -> Any:
    """The type that an annotation has in a kernel."""
    if kind in _TUPLES:
        return _TUPLES[kind][1]
    if typing.get_origin(kind) is tuple:
        return native.tuple_type([native_type(part) for part in typing.get_args(kind)])
    if typing.get_origin(kind) not in (None, Annotated):  # Table[row]
        return table_type(typing.get_args(kind)[0])
    return getattr(kind, "_numba_type_class", None) or native.number_type(dtype_of(kind))


@functools.cache
def table_type(row: Any) -> Any:
    return native.TableType(native_type(row), dtype_of(row).itemsize)


def read(kind: Any, column: NDArray[Any], row: int) -> Any:
    """One entry of a column, as the value that a kernel would see."""
    if isinstance(kind, type) and issubclass(kind, Record):
        return kind.view(column[row : row + 1 or None])
    value = column[row].tolist()
    if kind is Mat3:
        return Mat3(*map(Vec3._make, value))
    return kind._make(value) if kind in _TUPLES else value


def write(column: NDArray[Any], row: int, value: Any) -> None:
    column[row] = value._row[0] if isinstance(value, Record) else value


class Record:
    """The base of all records. `Body(mass=2.0)` makes one; `Body.dtype` is its layout."""

    __slots__ = ("_row",)
    fields: ClassVar[dict[str, Field]] = {}
    dtype: ClassVar[np.dtype[Any]]
    _defaults: ClassVar[NDArray[Any]]
    _not_zero: ClassVar[list[str]]
    _numba_type_class: ClassVar[Any]
    _row: NDArray[Any]

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.fields)
        annotations = typing.get_type_hints(cls, include_extras=True)
        for name, declared in list(vars(cls).items()):
            if isinstance(declared, Field):
                if hasattr(Record, name) or name == "dtype":
                    raise TypeError(f"{cls.__name__}: a field cannot be named {name!r}")
                cls.fields[name] = dataclasses.replace(declared, kind=annotations[name])
                setattr(cls, name, _accessor(name, annotations[name]))
        for name, kind in annotations.items():
            if (
                name not in cls.fields
                and name != "_row"
                and typing.get_origin(kind) is not ClassVar
            ):
                raise TypeError(f'{cls.__name__}.{name} needs `= field("unit", "meaning")`')
        cls.dtype = np.dtype([(n, dtype_of(f.kind)) for n, f in cls.fields.items()], align=True)
        cls._defaults = np.zeros(1, cls.dtype)
        for name, declared in cls.fields.items():
            default = getattr(declared.kind, "_defaults", declared.default)
            if default is not None:
                cls._defaults[name] = default
        cls._not_zero = [name for name in cls.fields if any(cls._defaults[name].tobytes())]
        offsets = typing.cast(dict[str, Any], cls.dtype.fields)
        members = [(n, native_type(f.kind), offsets[n][1]) for n, f in cls.fields.items()]
        cls._numba_type_class = native.RecordType(cls.__name__, members, cls.dtype.itemsize)

    def __init__(self, **values: Any):
        self._row = self.rows(1)
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.fields and name != "_row":
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.fields)
        return f"{type(self).__name__}({values})"

    @classmethod
    def rows(cls, count: int) -> NDArray[Any]:
        """A structured array of default rows, whose padding is zero."""
        rows = np.zeros(count, cls.dtype)
        for name in cls._not_zero:
            rows[name] = cls._defaults[name]
        return rows

    @classmethod
    def view(cls, row: NDArray[Any]) -> Self:
        """The record that lies in a structured array of one row."""
        record = cls.__new__(cls)
        record._row = row
        return record

    @property
    def _numba_type_(self) -> Any:
        return self._numba_type_class

    @property
    def _address(self) -> int:
        return self._row.ctypes.data


def row_of(record: Record) -> NDArray[Any]:
    """The memory of a record, as a structured array of one row."""
    return record._row


def _accessor(name: str, kind: Any) -> property:
    return property(
        lambda self: read(kind, self._row[name], 0),
        lambda self, value: write(self._row[name], 0, value),
    )


class State(Record):
    """A record that outlives a frame. Its rows lie in the one state buffer."""


class Pooled(Record):
    """A record that outlives a frame, in a table of `Pools` whose length can change."""


class Scratch(Record):
    """A record that each frame writes before it reads."""


class Empty(Record):
    """A record with nothing in it."""
