"""One run of a scenario on a bench: set everything up, fly it, and take everything down."""

from __future__ import annotations

import contextlib
import logging
from typing import TYPE_CHECKING, Any

from rt_sim.core.errors import RunError
from rt_sim.runtime import checks
from rt_sim.runtime.avionics.bench import Avionics
from rt_sim.runtime.avionics.capacity import check_capacity
from rt_sim.runtime.avionics.context import Context
from rt_sim.runtime.avionics.plan import Plan
from rt_sim.runtime.avionics.wiring import Wiring
from rt_sim.runtime.checkpoints.keeper import Keeper
from rt_sim.runtime.checkpoints.overrides import changes_from
from rt_sim.runtime.clock import Clock
from rt_sim.runtime.executive import Executive
from rt_sim.runtime.imaging import Imaging
from rt_sim.runtime.interrupts import Interrupts
from rt_sim.runtime.priority import check_core
from rt_sim.runtime.recorder import Recorder
from rt_sim.runtime.renderer_process import RendererProcess
from rt_sim.runtime.run_events import RunEvents
from rt_sim.runtime.sandbox import refuse_a_clock
from rt_sim.runtime.simulation import Simulation

if TYPE_CHECKING:
    from pathlib import Path

    from rt_sim.runtime.checkpoints.file import Checkpoint
    from rt_sim.runtime.run_folder import RunFolder
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario

COMPLETED, INTERRUPTED, CUT_SHORT = "completed", "interrupted", "cut short"
REWOUND = "rewound"


class Watcher:
    """Is told how a run is getting on. This one does nothing about it."""

    def preparing(self, what: str) -> None:
        """Before the clock starts."""

    def starting(self) -> None:
        """The clock is about to start, so any thread of the watcher's must end."""

    def flying(self, sim: Simulation, clock: Clock) -> None:
        """Inside every frame, so this must be quick and never wait."""


def fly(
    scenario: Scenario,
    bench: Bench,
    folder: RunFolder,
    watcher: Watcher | None = None,
    origin: Checkpoint | None = None,
) -> dict[str, Any]:
    """The run's summary, which is `neohil run --json` less the checks.

    Trouble before the clock starts is raised. After that there is a log, and the summary's
    `outcome` and `reason` tell how it ended. With an `origin` it goes on from that checkpoint.
    """
    with Interrupts() as interrupts, contextlib.ExitStack() as stack:
        run = Run(scenario, bench, folder, watcher or Watcher(), interrupts, stack, origin)
        with interrupts.deferred(), stack.pop_all():
            return run.fly()


class Run:
    """`fly` does it all; or `open_log`, `start`, drive the `executive`, and always `finish`."""

    def __init__(
        self,
        scenario: Scenario,
        bench: Bench,
        folder: RunFolder,
        watcher: Watcher,
        interrupts: Interrupts,
        stack: contextlib.ExitStack,
        origin: Checkpoint | None = None,
    ):
        """Each child is started as early as it can be, and waited for as late."""
        self._bench, self._folder, self._watcher = bench, folder, watcher
        self._interrupts, self._logging = interrupts, False
        self._farewell, self._origin = "the run could not start", origin
        if origin:
            _check_origin(origin, scenario)
        self.events = events = RunEvents()
        logging.getLogger("neohil").addHandler(events)
        stack.callback(logging.getLogger("neohil").removeHandler, events)
        check_core(bench)
        refuse_a_clock(scenario, bench)
        plan = Plan(scenario, bench)
        check_capacity(plan)
        if not plan.links and any(event.is_for_avionics for event in scenario.events.values()):
            text = "with no flight software, ground commands and faults on links do nothing"
            logging.getLogger("neohil").warning(text)
        self.avionics: Avionics | None = None
        wiring = Wiring(plan, folder.path, stack) if plan.links else None
        renderer = None
        if any(device.kind.imager is not None for device in scenario.devices.values()):
            renderer = stack.enter_context(contextlib.closing(RendererProcess()))

        self.sim = sim = Simulation(scenario, self._prepare, plan.read_from_hardware)
        checks.validate(sim)
        imaging = Imaging(sim)
        stack.callback(imaging.close)
        imaging.start(renderer)
        self.recorder = recorder = Recorder(folder.log, sim, bench)
        stack.callback(recorder.close)
        if wiring:
            avionics = Avionics(Context(sim, plan, recorder, events, self._idle), wiring)
            self.avionics = avionics
            stack.callback(lambda: avionics.close(self._farewell))
            self._prepare("Waiting for the flight software")
            avionics.join()
        self._prepare("Starting the renderer")
        imaging.wait_ready()

        if self.avionics:
            self.clock = self.avionics.clock(self._note_overrun)
        else:
            self.clock = Clock(scenario.sim.rate, bench, self._idle, self._note_overrun)
        self.executive = Executive(
            sim, self.clock, self.avionics, imaging, recorder, bench.lockstep, self._attend
        )
        sim.agenda.latest.include(recorder.tables, recorder.appended)
        sim.agenda.connect(self.avionics)
        self.keeper = Keeper(sim, recorder, imaging, self.avionics, events)
        self.executive.attendants.append(self.keeper)
        self._prepare("Opening the log")

    def fly(self) -> dict[str, Any]:
        self.open_log()
        outcome, reason = CUT_SHORT, "the testbed failed"
        try:
            self._watcher.starting()
            self.start()
            self.executive.advance(self.sim.total_frames)
            outcome, reason = COMPLETED, ""
        except KeyboardInterrupt:
            outcome, reason = INTERRUPTED, f"interrupted at {self.sim.time:g} s"
        except RunError as error:
            reason = str(error)
        finally:
            summary = self.finish(outcome, reason)
        return summary

    def open_log(self) -> None:
        self.keeper.prepare(self._bench.resolved_toml())
        if self._origin:
            self.keeper.restore(self._origin)
            self._hand_back_software(self._origin)
        with self._folder.replacing_log():
            self.recorder.start(self._origin)
        self._logging, self._start_time = True, self.sim.time
        self.events.attach(self.sim, self.recorder)

    def start(self) -> None:
        if self.avionics:
            self.avionics.go_on()
        self.executive.start()

    def freeze(self) -> None:
        """Between frames: simulated time stands still, and real hardware is safe, until `thaw`."""
        self.clock.freeze()
        if self.avionics:
            self.avionics.stand_still("the run is frozen")

    def thaw(self) -> None:
        if self.avionics:
            self.avionics.go_on()
        self.clock.thaw()

    def checkpoint(self, name: str = "") -> Path:
        """While frozen: save a checkpoint, and give its path once it is written."""
        path = self.keeper.path_of(name)
        self.keeper.ask(name)
        self.keeper.settle()
        self.recorder.sync()
        if not path.exists():
            raise RunError("the checkpoint was not saved: the flight software's state never came")
        return path

    def rewind(self, checkpoint: Checkpoint) -> None:
        """While frozen: go to a checkpoint, in a new log. One that is refused changes nothing."""
        _check_origin(checkpoint, self.sim.scenario)
        self.keeper.settle()
        if self.avionics:
            self.avionics.await_answers()
        left_at = self.sim.time
        summary = self._summary(REWOUND, f"rewound to {checkpoint.time:g} s")
        self.keeper.restore_or_stay(checkpoint)
        self.recorder.move_to(self._folder.next_segment(), summary)
        self.recorder.start(checkpoint)
        self._start_time = self.sim.time
        self.events.write("testbed", REWOUND, f"from {left_at:g} s to {self.sim.time:g} s")
        self._hand_back_software(checkpoint)
        self.executive.send_what_is_due()
        self.clock.count_from(self.sim.tick)

    def finish(self, outcome: str, reason: str) -> dict[str, Any]:
        """Stop the clock and close the log. Gives the summary."""
        if self.avionics:
            self.avionics.stand_still(reason or "the run is over")
        self.executive.stop()
        if outcome == COMPLETED:
            with contextlib.suppress(KeyboardInterrupt, RunError):
                self.keeper.settle()
        self._logging = False
        self._farewell = reason if outcome == CUT_SHORT else ""
        if reason:
            self.events.note("testbed", outcome, reason)
        if self.avionics:
            self.avionics.finish()
        summary = self._summary(outcome, reason)
        try:
            self.recorder.close(summary)
        except RunError as error:
            if outcome != CUT_SHORT:
                summary.update(outcome=CUT_SHORT, reason=str(error))
        return summary

    def _summary(self, outcome: str, reason: str) -> dict[str, Any]:
        sim = self.sim
        return {
            "scenario": sim.scenario.name,
            "bench": self._bench.name,
            "seed": sim.scenario.sim.seed,
            "outcome": outcome,
            "reason": reason,
            "ending": sim.ending,
            "start_time": self._start_time,
            "time": sim.time,
            "frames": sim.tick,
            "log": str(self.recorder.path),
            "state_digest": sim.digest(),
            "timing": self.clock.summary(),
            **(self.avionics.summary() if self.avionics else {}),
            "vehicles": {name: vehicle.summary() for name, vehicle in sim.vehicles.items()},
        }

    def _hand_back_software(self, checkpoint: Checkpoint) -> None:
        if self.avionics:
            self.avionics.jump(checkpoint.software)

    def _prepare(self, what: str) -> None:
        self._interrupts.check()
        self._watcher.preparing(what)

    def _attend(self) -> None:
        self._interrupts.check()
        self._watcher.flying(self.sim, self.clock)

    def _idle(self) -> None:
        self._interrupts.check()
        if self.avionics:
            self.avionics.hardware.mind_a_stall()
        if self._logging:
            self.recorder.pump()

    def _note_overrun(self, kind: str, text: str) -> None:
        self.events.note("clock", kind, text, notice=True)


def _check_origin(origin: Checkpoint, scenario: Scenario) -> None:
    changes_from(origin, scenario)
    if origin.time > scenario.sim.duration:
        message = f"is when the run ends, and must come after the checkpoint at {origin.time:g} s"
        raise scenario.error("sim.duration", message)
