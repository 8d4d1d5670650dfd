"""A simulation flown with no recorder, and those of its tables that will be asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.runtime.log_header import planned_end
from rt_sim.runtime.log_reader import Event, Log, Table
from rt_sim.runtime.simulation import Simulation
from rt_sim.runtime.streams import Stream


class _Held(Table):
    def __init__(self, stream: Stream, blocks: list[NDArray[Any]]):
        self.path, self.dtype, self.units = stream.path, stream.dtype, stream.units
        self._array = np.frombuffer(b"".join([block.tobytes() for block in blocks]), stream.dtype)
        self._rows = len(self._array)

    def read(self, start: int = 0, stop: int | None = None, step: int = 1) -> NDArray[Any]:
        return self._array[start:stop:step]


class MemoryLog(Log):
    """As much of a log as checks and metrics read."""

    def __init__(self, sim: Simulation, paths: Collection[str]):
        blocks: dict[str, list[NDArray[Any]]] = {path: [] for path in paths}
        read, self._events = dict.fromkeys(paths, 0), list[Event]()
        while True:
            for path in paths:
                blocks[path].append(sim.streams[path].read(read[path]))
                read[path] = sim.streams[path].count
            self._events += [Event(*event) for event in sim.take_events()]
            if sim.tick >= sim.total_frames:
                break
            sim.step(min(sim.max_unread_frames // 2, sim.total_frames - sim.tick))
        self.tables = {path: _Held(sim.streams[path], each) for path, each in blocks.items()}
        self.attributes = {"rate": sim.scenario.sim.rate, "planned_end": planned_end(sim.scenario)}
        self.start_time, self.end_time = 0.0, sim.time
        self.summary = {"ending": sim.ending, "state_digest": sim.digest()}

    def events(self) -> Iterator[Event]:  # type: ignore[override]
        return iter(self._events)

    def initial_row(self, path: str) -> None:
        return None
