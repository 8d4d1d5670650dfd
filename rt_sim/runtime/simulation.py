"""A scenario that can be stepped, with no clock and no link."""

import hashlib
import inspect
import logging
import operator
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from rt_sim.core import jobs
from rt_sim.core.direct import compiled_for
from rt_sim.core.errors import InputError, RunError
from rt_sim.core.records import row_of
from rt_sim.engine import rows
from rt_sim.engine.frame import observe, run_frames
from rt_sim.engine.model import DEVICE, FORCE, NANOSECONDS
from rt_sim.environment.world import World
from rt_sim.runtime.agenda import Agenda, SimEvent
from rt_sim.runtime.checkpoints.engine import EngineState
from rt_sim.runtime.checkpoints.file import Checkpoint
from rt_sim.runtime.checkpoints.overrides import Changes
from rt_sim.runtime.cloud import Cloud
from rt_sim.runtime.journal import Journal
from rt_sim.runtime.sandbox import SandboxKeeper, unconverged_text
from rt_sim.runtime.soil import SoilKeeper
from rt_sim.runtime.streams import Stream
from rt_sim.runtime.views import DeviceView, VehicleView
from rt_sim.scenario import plugins
from rt_sim.scenario.assembly.linking import Progress
from rt_sim.scenario.assembly.rows import MAX_UNREAD_FRAMES
from rt_sim.scenario.build import build, first_tick_from, frame_period
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.colliders import GROUND

_EVENT_TEXTS = {
    rows.RELEASE: "released its payload at {value:.3g} m/s",
    rows.REST: "is at rest",
    rows.EMPTY: "has run out of propellant",
    rows.BURIED: "is inside the central body: with no collider it passes through the ground",
    rows.TETHER_BURIED: "has passed into the ground, with which a tether does not collide",
    rows.TOO_NEAR: "is within {value:.6g} m of the origin, where the harmonics may be far wrong",
    rows.IN_OTHER_BODY: "is inside another body; only the central body can be touched",
    rows.SEPARATION: "has separated at {value:.3g} m/s",
    rows.LATCH: "was latched at {value:.3g} m/s",
    rows.BROKEN: "has broken under {value:.4g} N",
    rows.CUT: "was cut under {value:.4g} N",
    rows.BROWN_OUT: "has a flat battery: its devices are off",
    rows.POWER_BACK: "has power again",
    rows.SETTLED: "has been settled since {value:.6g} s",
    rows.ESCAPED: "has escaped, and is {value:.6g} m away",
    rows.HANDED_OVER: "is handed to the sandbox",
    rows.HANDED_BACK: "is handed back from the sandbox",
    rows.ARRIVED: "has reached waypoint {value:.0f}",
}
_OF_A_TETHER = (rows.RELEASE, rows.TETHER_BURIED, rows.BROKEN, rows.CUT)
_WORTH_A_NOTICE = (rows.TOO_NEAR, rows.IN_OTHER_BODY)


class Simulation:
    """Building one compiles all that it will run, and samples its sensors at tick 0."""

    max_unread_frames = MAX_UNREAD_FRAMES

    def __init__(
        self,
        scenario: Scenario,
        progress: Progress | None = None,
        real: Collection[str] = (),
        world: World | None = None,
    ):
        """The `real` devices are never sampled: their readings come through `take_reading`.

        A `world` is that of an earlier simulation with equal `terms_of_world`, and saves time.
        """
        self.scenario = scenario
        # The model points at functions and parameters that only this keeps alive.
        self._built = built = build(scenario, progress, world)
        self.model, self.world, self.layout = built.model, built.model.world, built.layout
        self.state = built.state
        """The one buffer that holds all that outlives a frame."""
        self._last_tick = self.model.settings.last_tick
        self._ended_at = row_of(self.model.clock)["ended_at"].data
        self.streams = {
            path: Stream(path, plan, self.model.rows) for path, plan in built.rings.items()
        }
        self.stream_counts = self.model.rows.counts.array
        self.journal, self.real = Journal(), [*real]
        self.devices = {
            name: DeviceView(built, name, spec, self.streams, self.journal)
            for name, spec in scenario.devices.items()
        }
        self.vehicles = {
            name: VehicleView(
                self.model,
                index,
                name,
                {d.name: d for d in self.devices.values() if d.vehicle == name},
            )
            for index, name in enumerate(scenario.vehicles)
        }
        self._events, self._events_taken = self.streams.pop("events"), 0
        self._period = frame_period(scenario)
        self._numerator, self._denominator = self._period.as_integer_ratio()
        self._tick = row_of(self.model.clock)["tick"].data
        self._failure: RunError | None = None
        if progress and scenario.sandbox:
            progress("Compiling the grains")
        self.soil = SoilKeeper(self) if scenario.soils else None
        self.sandbox = SandboxKeeper(self) if scenario.sandbox else None
        self.cloud = Cloud(self) if scenario.all_ejecta else None
        self.agenda = Agenda(self)
        for name in real:
            self.devices[name].make_real()

        if progress:
            progress("Compiling the frame")
        self._run_frames = compiled_for(run_frames, self.model, 0)
        try:
            observe(self.model)
        except Exception as error:
            raise self._named(error) from error
        for vehicle in self.vehicles.values():
            vehicle.summary()
        self.saved_state = EngineState(self)

    @property
    def tick(self) -> int:
        return self._tick[0]

    @property
    def total_frames(self) -> int:
        """The scenario's; or, once an ending has come, those until then."""
        return self._ended_at[0] or self._last_tick

    @property
    def ending(self) -> str | None:
        """The name of the ending that has come."""
        return [*self.scenario.endings][self.model.clock.ending] if self._ended_at[0] else None

    @property
    def time_ns(self) -> int:
        return self._tick[0] * self._numerator // self._denominator

    @property
    def time(self) -> float:
        return self._tick[0] * self._numerator // self._denominator / NANOSECONDS

    def time_ns_at(self, tick: int) -> int:
        return tick * self._numerator // self._denominator

    def tick_at(self, time_ns: int) -> int:
        """The first tick at or after a time."""
        return first_tick_from(self._period, time_ns)

    def step(self, frames: int = 1) -> None:
        """Advance by some frames. The sensors that are due at the new tick are then sampled.

        It stops early at an ending, from which a further call goes on.
        """
        if operator.index(frames) < 0:
            raise ValueError(f"a simulation cannot step back, by {frames} frames")
        if self._failure is not None:
            raise self._failure
        agenda, ended_at = self.agenda, self._ended_at[0]
        while frames and agenda.busy:
            if self._tick[0] == 0:
                agenda.attend()
            leg = int(min(frames, agenda.frames_to_next()))
            self._run(leg)
            agenda.attend()
            frames = frames - leg if self._ended_at[0] == ended_at else 0
        self._run(frames)

    def _run(self, frames: int) -> None:
        try:
            if self.cloud and frames:
                self._run_with_cloud(self.cloud, frames)
            else:
                self._run_frames(self.model, frames)
        except Exception as error:
            self._failure = self._named(error)
            raise self._failure from error

    def _run_with_cloud(self, cloud: Cloud, frames: int) -> None:
        ended_at = self._ended_at[0]
        while frames and self._ended_at[0] == ended_at:
            leg = min(frames, cloud.frames_to_next_row())
            self._run_frames(self.model, leg)
            cloud.follow()
            frames -= leg

    def digest(self) -> str:
        """Equal for two simulations whose whole states are equal."""
        return hashlib.sha256(self.saved_state.live_bytes()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, from which `rt_sim.resume` goes on."""
        if self._failure is not None:
            raise self._failure
        tables = {name: stream.dtype for name, stream in self.streams.items()}
        draft = self.saved_state.draft(self.saved_state.chart("", tables), {})
        draft.first_rows = self.agenda.latest.first_rows()
        try:
            draft.finish().write(Path(path))
        except OSError as error:
            raise InputError(
                f"cannot write a checkpoint: {error.strerror}", file=str(path)
            ) from None

    def restore(self, checkpoint: Checkpoint) -> Changes:
        """Take its state. If it is refused, this simulation is of no use until another is taken."""
        self._failure = RunError("a checkpoint was refused, and left no state to go on from")
        changes = self.saved_state.restore(checkpoint)
        self._failure, self._events_taken = None, self._events.count
        if self.soil:
            self.soil.fit_prints()
        self._run(0)  # Places the bodies, for the views.
        for vehicle in self.vehicles.values():
            vehicle.forget()
        return changes

    def take_events(self) -> list[SimEvent]:
        """The events since the last call."""
        told = self.agenda.take_told()
        oldest = max(self._events_taken, self._events.count - len(self._events.ring))
        self._events_taken = self._events.count
        told += [self._event(*row) for row in self._events.read(oldest).tolist()]
        return sorted(told, key=operator.attrgetter("t"))

    def _event(self, t: float, kind: int, subject: int, value: float, *touch: Any) -> SimEvent:
        if kind in (rows.FAULT, rows.FAULT_CLEARED):
            return self.agenda.fault_event(t, kind, subject)
        if kind == rows.UNCONVERGED:
            text = unconverged_text(subject, value)
            logging.getLogger("neohil").warning("the sandbox %s", text, extra={"logged": True})
            return SimEvent(t, "sandbox", rows.EVENTS[kind], text)
        layout = self.layout
        names = layout.tethers if kind in _OF_A_TETHER else layout.vehicles
        who = names[subject]
        if kind == rows.TOUCH:
            return SimEvent(t, who, rows.EVENTS[kind], self._words_for_touch(value, *touch))
        text = _EVENT_TEXTS[kind].format(value=value)
        if kind in _WORTH_A_NOTICE:
            logging.getLogger("neohil").warning("%s %s", who, text, extra={"logged": True})
        return SimEvent(t, who, rows.EVENTS[kind], text)

    def _words_for_touch(
        self, speed: float, part: int, other: int, place: Any, impulse: float
    ) -> str:
        pieces, (x, y, z) = self.layout.colliders, place
        what = "the ground" if other == GROUND else pieces[other].whole_name
        return (
            f"touched {what} at {speed:.3g} m/s with its {pieces[part].name}, at "
            f"[{x:.3f}, {y:.3f}, {z:.3f}] m; the impulse was {impulse:.3g} N*s"
        )

    def _named(self, error: BaseException) -> RunError:
        """An error from inside a frame, with who was at work and when."""
        running, layout = self.model.running, self.layout
        if isinstance(error, jobs.PythonJobError):
            error = jobs.take_error()
        if not isinstance(error, Exception):
            raise error
        kind: type | None = None
        if running.kind == DEVICE:
            who = layout.devices[running.index]
            kind = self.devices[who].kind
        elif running.kind == FORCE:
            vehicle, name = layout.forces[running.index]
            who, kind = f"{vehicle}.{name}", self.scenario.vehicles[vehicle].forces[name].kind
        else:
            crowd = [name for name, v in self.scenario.vehicles.items() if v.has_collider]
            who = " with ".join([*layout.groups, crowd][running.index])
        what = str(error)
        if kind is not None and not isinstance(error, RunError):
            what = plugins.where_raised(error, inspect.getfile(kind))
        return RunError(f"{who}, at {self.model.clock.now_ns / NANOSECONDS:.6g} s: {what}")
