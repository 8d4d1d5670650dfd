"""The log's rows as Python reads them, out of the rings that the frame writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.errors import RunError
from rt_sim.core.records import Field, Record
from rt_sim.engine.rows import Rows
from rt_sim.scenario.assembly.rows import RingPlan


class Stream:
    """The latest rows of one table. Row i lies at i modulo the ring's length."""

    def __init__(self, path: str, plan: RingPlan, rows: Rows):
        self.path, self.index = path, plan.index
        ring, table = rows.rings[plan.index], getattr(rows, plan.table).array
        columns = flat_columns(plan.record)
        if plan.table == "words":
            columns = [
                ("t", np.dtype(float), 0, Field("s", "Time")),
                *flat_columns(plan.record, "", 8),
            ]
        names, formats, offsets, fields = zip(*columns, strict=True)
        size = ring.stride * table.itemsize
        self.dtype = np.dtype(
            {"names": names, "formats": formats, "offsets": offsets, "itemsize": size}
        )
        self.units = {name: f.unit for name, f in zip(names, fields, strict=True)} | plan.units
        self.meanings = {name: f.meaning for name, f in zip(names, fields, strict=True)}
        self.choices = {name: f.choices for name, f in zip(names, fields, strict=True) if f.choices}
        self.choices |= plan.choices
        self.ring: NDArray[Any] = np.ndarray(
            ring.capacity, self.dtype, table, ring.start * table.itemsize
        )
        self._raw = self.ring.view(np.dtype((np.void, size)))
        self._memory = self.ring.view(np.uint8).data
        self._counts = rows.counts.array.data

    @property
    def count(self) -> int:
        """The rows that have ever been written."""
        return self._counts[self.index]

    def last_bytes(self, most: int) -> bytes:
        """Of the newest rows. In plain bytes, for with cold caches numpy would take far longer."""
        count, size, capacity = self.count, self.dtype.itemsize, len(self.ring)
        starts = (row % capacity * size for row in range(max(0, count - most), count))
        return b"".join([self._memory[start : start + size] for start in starts])

    def begin_with(self, rows: NDArray[Any]) -> None:
        """Forget all rows but these."""
        self.ring[: len(rows)] = rows
        self._counts[self.index] = len(rows)

    def append(self, rows: NDArray[Any]) -> None:
        """For a table that is written between frames."""
        self._raw[(self.count + np.arange(len(rows))) % len(self.ring)] = rows.view(self._raw.dtype)
        self._counts[self.index] += len(rows)

    def read(self, start: int = 0) -> NDArray[Any]:
        """A copy of the rows from `start` on."""
        count, capacity = self.count - start, len(self.ring)
        if count > capacity:
            raise RunError(f"{self.path} keeps its last {capacity} rows, and {count} went unread")
        first = start % capacity
        rows = self._raw[first : first + count]
        if first + count > capacity:
            return np.concatenate([rows, self._raw[: first + count - capacity]]).view(self.dtype)
        return rows.copy().view(self.dtype)


def flat_columns(
    record: type[Record], prefix: str = "", start: int = 0
) -> list[tuple[str, Any, int, Field]]:
    """A record's fields, with those of a record inside it under dotted names."""
    columns = []
    for name, declared in record.fields.items():
        dtype, offset = dict(record.dtype.fields or ())[name][:2]
        if dtype.names is None:
            columns.append((prefix + name, dtype, start + offset, declared))
        else:
            columns += flat_columns(declared.kind, f"{prefix}{name}.", start + offset)
    return columns
