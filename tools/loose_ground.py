"""A run's soil and grains at some time, from its log alone."""

import dataclasses
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.runtime.log_format import SAME_TIME
from rt_sim.runtime.log_reader import Log, Table

Rows = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Plot:
    origin: list[float]
    axes: list[list[float]]
    radius: float
    depth: float
    cell: float = 0.0


def plots_of(log: Log) -> dict[str, Plot]:
    """By the folder of their tables: "soils/NAME", or "sandbox"."""
    return {path: Plot(**p) for path, p in json.loads(log.attributes.get("plots", "{}")).items()}


def sweep_at(table: Table, t: float) -> Rows:
    """The rows of the last time at which all were logged."""
    end = table.rows_until(t)
    return table.read(end and table.rows_until(table.time_of(end - 1) - 4 * SAME_TIME), end)


class Tracks:
    """The latest row of each cell of one soil. Going on in time reads only what is new."""

    def __init__(self, table: Table):
        self._table, self._read, self._cells = table, 0, table.read(0, 0)

    def at(self, t: float) -> Rows:
        end = self._table.rows_until(t)
        if end < self._read:
            self._read, self._cells = 0, self._cells[:0]
        if end > self._read:
            rows = np.concatenate([self._cells, self._table.read(self._read, end)])[::-1]
            keys = (rows["column"].astype(np.int64) << 32) + rows["row"]
            self._read, self._cells = end, rows[np.unique(keys, return_index=True)[1]]
        return self._cells
