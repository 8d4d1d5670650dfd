"""The loop: one frame after another, or, unpaced, a batch of them up to the next exchange."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol

from rt_sim.runtime.log_format import table_of
from rt_sim.runtime.native_rows import native_struct

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.bench import Avionics
    from rt_sim.runtime.clock import Clock
    from rt_sim.runtime.imaging import Imaging
    from rt_sim.runtime.recorder import Recorder
    from rt_sim.runtime.simulation import Simulation

TIMING_TABLE = table_of(
    ("t", "f8", "s", "The time at which the frame ends"),
    ("frames", "i4", "", "How many frames the row stands for: one, unless the run is unpaced"),
    ("lateness", "f4", "s", "How long after its deadline it began"),
    ("frame", "f4", "s", "The wall time that a frame took"),
    ("overrun", "?", "", "It ended after the next should have begun"),
)
_TIMING_ROW = native_struct(TIMING_TABLE.dtype)
_LONGEST_BATCH = 0.05
"""Wall seconds, so that a heavy scenario still hears Ctrl-C and keeps its log current."""


@contextlib.contextmanager
def _collector_frozen() -> Iterator[None]:
    gc.freeze()  # A collection then looks only at the few objects that frames make.
    try:
        yield
    finally:
        gc.unfreeze()


class Attendant(Protocol):
    """Has work between frames, at ticks of its own choosing."""

    @property
    def next_tick(self) -> float:
        """A batch of frames ends there."""

    def attend(self) -> None:
        """Before every frame or batch, once the answers that are due have been taken."""


class Executive:
    def __init__(
        self,
        sim: Simulation,
        clock: Clock,
        avionics: Avionics | None,
        imaging: Imaging,
        recorder: Recorder,
        lockstep: bool,
        attend: Callable[[], None],
    ):
        """`attend` sees to the user in every frame, and may raise to end the run."""
        self._sim, self._clock, self._avionics = sim, clock, avionics
        self._imaging, self._recorder = imaging, recorder
        self._lockstep, self._attend = lockstep, attend
        self._longest_batch = 1
        self.attendants: list[Attendant] = []
        self._last_tick = 0
        recorder.declare("timing", TIMING_TABLE.dtype, TIMING_TABLE.units, TIMING_TABLE.meanings)

    def start(self) -> None:
        self.send_what_is_due()
        self._clock.start(self._sim.tick)

    def stop(self) -> None:
        self._clock.stop()

    def advance(self, last_tick: int) -> None:
        """Fly on to that tick. However a run is cut into such legs, its frames are the same."""
        sim, clock, self._last_tick = self._sim, self._clock, last_tick
        with _collector_frozen():
            while sim.tick < self._last_tick:
                clock.begin(sim.tick)
                self._attend()
                self._take_answers()
                for attendant in self.attendants:
                    attendant.attend()
                frames = self._frames_to_next_exchange(self._last_tick)
                began = sim.tick
                sim.step(frames)
                if sim.tick == sim.total_frames:  # An ending may have come.
                    frames, self._last_tick = sim.tick - began, sim.tick
                self.send_what_is_due()
                self._recorder.pump()
                self._judge_timing(frames)
            if sim.tick >= sim.total_frames:
                clock.finish(sim.tick)

    def halt(self) -> None:
        """For an attendant: the frame that is beginning is the last of this leg."""
        self._last_tick = self._sim.tick + 1

    def _take_answers(self) -> None:
        if self._avionics:
            self._avionics.receive()

    def _frames_to_next_exchange(self, last_tick: int) -> int:
        if self._clock.period:
            return 1
        sim = self._sim
        end = min(sim.tick + self._longest_batch, last_tick, self._imaging.next_tick())
        for attendant in self.attendants:
            end = int(min(end, attendant.next_tick))
        return max(1, (min(end, self._avionics.next_tick) if self._avionics else end) - sim.tick)

    def send_what_is_due(self) -> None:
        images = self._imaging.poll(wait=self._lockstep)
        if self._avionics:
            self._avionics.send(images)
        for image in images:
            self._recorder.image(image)

    def _judge_timing(self, frames: int) -> None:
        timing = self._clock.end(frames, self._sim.tick)
        self._recorder.append("timing", _TIMING_ROW.pack(self._sim.time, frames, *timing))
        if timing.overrun:
            self._clock.apply_policy(self._sim.tick)
        elif not self._clock.period:
            affordable = int(_LONGEST_BATCH / max(timing.cost, 1e-9)) + 1
            self._longest_batch = min(affordable, self._recorder.max_batch)
