"""What the frame asks of Python for its soft soil: more room, and the log's rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.jobs import python_address
from rt_sim.engine.regolith_rows import CellRow, SoilRow
from rt_sim.scenario.assembly.rows import sweeps_unread
from rt_sim.surface.soil.grid import CELLS_A_TILE, grow
from rt_sim.surface.soil.records import SIDE

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation


class SoilKeeper:
    def __init__(self, sim: Simulation):
        self._sim, self._soils = sim, sim.model.soils
        self._patchwork, calls = self._soils.patchwork, self._soils.calls
        self._calls = (
            python_address(functools.partial(grow, self._patchwork)),
            python_address(self._log),
        )
        calls.grow, calls.log = (address for address, _ in self._calls)

    def fit_prints(self) -> None:
        """After a checkpoint has replaced the cells."""
        self._patchwork.resize(prints=len(self._patchwork.cells))

    def cells(self, name: str) -> NDArray[Any]:
        """Those of one soil whose height has changed, as rows of the log."""
        cells = self._patchwork.cells.array
        return self._rows(self._of(name, cells["height"] != cells["ground"]))

    def _of(self, name: str, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        indexes, soil = np.flatnonzero(chosen), [*self._sim.scenario.soils].index(name)
        return np.extract(
            self._patchwork.tiles.array["soil"][indexes // CELLS_A_TILE] == soil, indexes
        )

    def _rows(self, indexes: NDArray[np.intp]) -> NDArray[Any]:
        cells, tiles = self._patchwork.cells.array, self._patchwork.tiles.array
        rows, (tile, within) = CellRow.rows(len(indexes)), np.divmod(indexes, CELLS_A_TILE)
        rows["t"], rows["ground"] = self._sim.time, cells["ground"][indexes]
        rows["column"] = tiles["column"][tile] * SIDE + within // SIDE
        rows["row"] = tiles["row"][tile] * SIDE + within % SIDE
        rows["rise"] = cells["height"][indexes] - rows["ground"]
        return rows

    def _log(self) -> None:
        sim, cells, spoils = self._sim, self._patchwork.cells.array, self._soils.spoils.array
        rises = (cells["height"] - cells["ground"]).reshape(-1, CELLS_A_TILE)
        for index, name in enumerate(sim.scenario.soils):
            stream, area = sim.streams[f"soils/{name}/cells"], sim.world.soils[index].cell ** 2
            # Any that the ring has no room for wait for the next sweep.
            room = len(stream.ring) // sweeps_unread(self._soils.calls.log_period)
            changed = self._of(name, cells["is_changed"])[:room]
            stream.append(self._rows(changed))
            cells["is_changed"][changed] = False
            own = rises[self._patchwork.tiles.array["soil"] == index]
            carried = spoils["volume"][spoils["soil"] == index].sum()
            totals = (
                *(sim.time, own.size, abs(own.min(initial=0.0)), area * abs(own.clip(max=0).sum())),
                *(area * own.clip(min=0).sum() + carried, self._soils.ledgers[index].compacted),
            )
            sim.streams[f"soils/{name}/totals"].append(np.array([totals], SoilRow.dtype))
