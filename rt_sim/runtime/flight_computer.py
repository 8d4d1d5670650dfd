"""What an answer does: when its commands act, and what the log keeps of it."""

from __future__ import annotations

import struct
from collections import Counter, deque
from typing import TYPE_CHECKING, Any

import numpy as np

from fsw_bridge.dictionary import Dictionary, Layout
from fsw_bridge.host import Answer
from fsw_bridge.packets import OVERHEAD
from fsw_bridge.processor import Processor
from fsw_bridge.protocol import DONE
from rt_sim.runtime.link_packets import native_struct, serial_line
from rt_sim.runtime.log_format import table_of

if TYPE_CHECKING:
    from rt_sim.runtime.recorder import Recorder
    from rt_sim.runtime.run_events import RunEvents
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.bench import Bench

PROCESSOR_TABLE = table_of(
    ("t", "f8", "s", "The time of the step"),
    ("cycles", "u8", "", "What the flight software says that the step used"),
    ("load", "f8", "", "Those cycles as a share of the budget"),
    ("response", "f8", "s", "From the step's arrival to its finish, with any wait for the last"),
    ("delay", "f8", "s", "From t until its last command took effect, line time included"),
    ("missed", "?", "", "It finished past its budget"),
    ("skipped", "?", "", "No step ran: the processor was busy, or no answer came"),
)
_PROCESSOR_ROW = native_struct(PROCESSOR_TABLE.dtype)


class FlightComputer:
    def __init__(
        self,
        sim: Simulation,
        bench: Bench,
        dictionary: Dictionary,
        recorder: Recorder,
        events: RunEvents,
        counts: Counter[str],
    ):
        assert sim.scenario.flight_software
        self._sim, self._bench, self._recorder = sim, bench, recorder
        self._events, self._counts = events, counts
        period_ns = round(1e9 / sim.scenario.flight_software.rate)
        budget_ns = max(1, round(period_ns * bench.processor.budget))
        self.processor = Processor(bench.processor.clock, period_ns, budget_ns)
        self._line = serial_line(bench)
        self._rows: dict[Layout, struct.Struct] = {
            layout: native_struct(sim.devices[name].kind.Command.dtype)
            for name, layout in dictionary.by_role["command"].items()
        }
        self._pending: deque[tuple[int, Layout, bytes]] = deque()
        self._commanded: dict[Layout, int] = {}
        """Each device that holds a command of ours, and when the last took effect."""
        self._unlogged: deque[int] = deque()
        self._steps = self._misses = self._skipped = 0
        self._total_load = self._peak_load = 0.0

    def declare_tables(self, declared: Dictionary) -> None:
        table = PROCESSOR_TABLE
        self._recorder.declare("processor", table.dtype, table.units, table.meanings)
        for layout in declared:
            columns = [
                (name, np.dtype((f.type, (f.count,) if f.count > 1 else ())), f.unit, f.meaning)
                for name, f in layout.fields.items()
            ]
            table = table_of(("t", "f8", "s", "The time of the step"), *columns)
            path = f"{layout.role}/{layout.name}"
            choices = {name: f.choices for name, f in layout.fields.items() if f.choices}
            self._recorder.declare(path, table.dtype, table.units, table.meanings, choices)
            self._rows[layout] = native_struct(table.dtype)

    def log_packet(self, layout: Layout, t_ns: int, payload: bytes) -> None:
        row = self._rows[layout].pack(t_ns / 1e9, *layout.struct.unpack(payload))
        self._recorder.append(f"{layout.role}/{layout.name}", row)

    def step_is_due(self, t_ns: int) -> None:
        self._unlogged.append(t_ns)

    def skip_steps_before(self, t_ns: float) -> None:
        """Log that these will never be answered. Rows go in order, so this has had to wait."""
        while self._unlogged and self._unlogged[0] < t_ns:
            row = _PROCESSOR_ROW.pack(self._unlogged.popleft() / 1e9, 0, 0, 0, 0, False, True)
            self._recorder.append("processor", row)
            self._skipped += 1

    def accept(self, answer: Answer, arrival_ns: int) -> None:
        """Run the step that reached the processor at `arrival_ns`, and queue its commands."""
        line, now = self._line, self._sim.time_ns
        finish = last_effect = at = self.processor.run(arrival_ns, answer.cycles)
        if line:  # The processor cannot go on until the line will take its answer.
            self.processor.busy_until = max(finish, line.busy_until)
        commands: dict[Layout, tuple[int, Layout, bytes]] = {}
        for layout, payload in answer.packets:
            if line:
                at = line.carry(finish, len(payload) + OVERHEAD)
            if layout.role == "telemetry":
                self.log_packet(layout, answer.t_ns, payload)
                continue
            values = layout.struct.unpack(payload)
            if fault := layout.fault_in(values):
                self._counts["refused"] += 1
                text = f"a command to {layout.name} was refused: {fault}"
                self._events.note("link", "refused", text, notice=True)
            else:
                commands.pop(layout, None)  # Of two to one device, the later stands.
                commands[layout] = (at, layout, self._rows[layout].pack(*values))
                last_effect = at
        if line:
            line.carry(finish, DONE.struct.size + OVERHEAD)
        if min((at for at, _, _ in commands.values()), default=finish) < now:
            self._counts["late"] += 1
        self._pending += commands.values()
        self._log_step(answer, finish - arrival_ns, max(last_effect, now) - answer.t_ns)

    def hand_over(self, before_ns: int) -> None:
        """Give the devices the commands that act before that time. Later ones can be taken back."""
        pending, devices = self._pending, self._sim.devices
        while pending and pending[0][0] < before_ns:
            at, layout, row = pending.popleft()
            devices[layout.name].command_bytes(row, at)
            self._commanded[layout] = at

    def make_safe(self) -> None:
        """Forget what was in progress, and give all zeros to each device that was commanded."""
        self._pending.clear()
        self.processor.busy_until = 0
        if self._line:
            self._line.busy_until = 0
        for layout, at in self._commanded.items():
            zeros = bytes(self._rows[layout].size)
            self._sim.devices[layout.name].command_bytes(zeros, max(at, self._sim.time_ns))
        self._commanded.clear()

    def summary(self) -> dict[str, Any]:
        return {
            **self._bench.processor.model_dump(),
            "steps": self._steps,
            "misses": self._misses,
            "skipped": self._skipped,
            "mean_load": self._total_load / max(self._steps, 1),
            "peak_load": self._peak_load,
        }

    def _log_step(self, answer: Answer, response_ns: int, delay_ns: int) -> None:
        self.skip_steps_before(answer.t_ns)
        self._unlogged.popleft()
        budget_ns = self.processor.budget_ns
        load, missed = self.processor.time_for(answer.cycles) / budget_ns, response_ns > budget_ns
        t, response = answer.t_ns / 1e9, response_ns / 1e9
        row = _PROCESSOR_ROW.pack(t, answer.cycles, load, response, delay_ns / 1e9, missed, False)
        self._recorder.append("processor", row)
        self._steps += 1
        self._total_load += load
        self._peak_load = max(self._peak_load, load)
        if missed:
            self._misses += 1
            text = f"the step of {t:g} s took {response:.4g} s of a budget of {budget_ns / 1e9:g} s"
            self._events.note("processor", "deadline miss", text, notice=True)
