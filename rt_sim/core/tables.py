"""Tables of records, and bundles of tables that reach a kernel as a single pointer."""

from __future__ import annotations

import typing
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rt_sim.core import native, records
from rt_sim.core.records import Pooled, Record

T = TypeVar("T")


class Table(Generic[T]):
    """Rows of one record, or of vectors. In a kernel an index is neither checked nor wrapped."""

    def __init__(self, kind: type[T], array: NDArray[Any]):
        self.kind = kind
        self.array = np.require(array, records.dtype_of(kind).base, ("C", "A"))

    @classmethod
    def of(cls, kind: type[T], rows: Iterable[T]) -> Table[T]:
        listed = list(rows)
        table = cls.blank(kind, len(listed))
        for index, row in enumerate(listed):
            table[index] = row
        return table

    @classmethod
    def blank(cls, kind: type[T], count: int) -> Table[T]:
        if isinstance(kind, type) and issubclass(kind, Record):
            return cls(kind, kind.rows(count))
        return cls(kind, np.zeros(count, records.dtype_of(kind)))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: int) -> T:
        return typing.cast(T, records.read(self.kind, self.array, range(len(self))[index]))

    def __setitem__(self, index: int, value: T) -> None:
        records.write(self.array, index, value)

    def __iter__(self) -> Iterator[T]:
        return (self[index] for index in range(len(self)))

    @property
    def _numba_type_(self) -> Any:
        return records.table_type(typing.cast(Any, self.kind))

    @property
    def _address(self) -> int:
        return self.array.ctypes.data


class Bundle:
    """Named tables, records and other bundles, declared as annotations.

    No member's type depends on the scenario, so a kernel compiles once for all of them. A member
    that is left out is empty. What is in a member can change; the member cannot be replaced.
    """

    members: ClassVar[dict[str, Any]]
    _numba_type_class: ClassVar[Any]
    _is_fixed: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        hints = typing.get_type_hints(cls, include_extras=True)
        cls.members = {n: k for n, k in hints.items() if typing.get_origin(k) is not ClassVar}
        kinds = [(name, records.native_type(kind)) for name, kind in cls.members.items()]
        cls._numba_type_class = native.BundleType(cls.__name__, kinds, cls._is_fixed)

    def __init__(self, **given: Any):
        if unknown := given.keys() - self.members.keys():
            raise TypeError(f"{type(self).__name__} has no member {min(unknown)!r}")
        header = np.zeros((len(self.members), native.HEADER_WORDS), np.int64)
        vars(self).update(
            _header=header, _address=header.ctypes.data, _numba_type_=self._numba_type_class
        )
        for name, kind in self.members.items():
            self._put(name, _checked(kind, given.get(name), name))

    def _put(self, name: str, value: Any) -> None:
        vars(self)[name], length = value, len(value) if isinstance(value, Table) else 0
        vars(self)["_header"][[*self.members].index(name)] = value._address, length

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a member of {type(self).__name__} cannot be replaced")

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The memory of every member, by dotted name."""
        found: dict[str, NDArray[Any]] = {}
        for name in self.members:
            value = getattr(self, name)
            if isinstance(value, Bundle):
                found |= {f"{name}.{inner}": array for inner, array in value.arrays().items()}
            else:
                found[name] = value.array if isinstance(value, Table) else records.row_of(value)
        return found

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], prefix: str = "") -> Self:
        """The inverse of `arrays`. The bundle is a view of them."""
        given: dict[str, Any] = {}
        for name, kind in cls.members.items():
            if typing.get_origin(kind) is Table:
                given[name] = Table(typing.get_args(kind)[0], arrays[prefix + name])
            elif issubclass(kind, Record):
                given[name] = kind.view(arrays[prefix + name])
            else:
                given[name] = kind.from_arrays(arrays, f"{prefix}{name}.")
        return cls(**given)

    @classmethod
    def names_of(cls, base: type[Record]) -> list[str]:
        """The dotted names of the members whose rows are records of this base."""
        names = []
        for name, kind in cls.members.items():
            row = typing.get_args(kind)[0] if typing.get_origin(kind) is Table else kind
            if isinstance(row, type) and issubclass(row, Bundle):
                names += [f"{name}.{inner}" for inner in row.names_of(base)]
            elif isinstance(row, type) and issubclass(row, base):
                names.append(name)
        return names

    def packed(self, base: type[Record] = Record) -> tuple[Self, NDArray[np.uint8]]:
        """A bundle whose records of this base are copies in one buffer, and that buffer."""
        arrays, names = self.arrays(), self.names_of(base)
        starts = np.cumsum([0, *(-(-arrays[name].nbytes // 8) * 8 for name in names)])
        buffer = np.zeros(starts[-1] // 8, np.int64).view(np.uint8)
        for start, name in zip(starts[:-1], names, strict=True):
            rows = arrays[name]
            arrays[name] = np.ndarray(rows.shape, rows.dtype, buffer, start)
            for column in rows.dtype.names or ():  # Column by column leaves the padding zero.
                arrays[name][column] = rows[column]
        return self.from_arrays(arrays), buffer


class Pools(Bundle):
    """A bundle whose members can be replaced, from Python, even in the midst of a kernel."""

    _is_fixed = False

    def replace(self, **given: Any) -> None:
        for name, value in given.items():
            self._put(name, _checked(self.members[name], value, name))
            vars(self).pop(f"_room_for_{name}", None)

    def resize(self, **counts: int) -> None:
        """Rows keep their values, but may move. New `Pooled` ones have their defaults."""
        for name, count in counts.items():
            table = getattr(self, name)
            room, old = vars(self).get(f"_room_for_{name}", table.array), len(table)
            if count > len(room):
                room = np.zeros((count + count // 2, *room.shape[1:]), room.dtype)
                room[:old] = table.array
            if count > old and issubclass(table.kind, Pooled):
                room[old:count] = table.kind.rows(1)
            vars(self)[f"_room_for_{name}"] = room
            self._put(name, Table(table.kind, room[:count]))


def _checked(kind: Any, value: Any, name: str) -> Any:
    if value is None:
        is_table = typing.get_origin(kind) is Table
        return Table.blank(typing.get_args(kind)[0], 0) if is_table else kind()
    if getattr(value, "_numba_type_", None) != records.native_type(kind):
        raise TypeError(f"{name} must be a {kind}")
    return value
