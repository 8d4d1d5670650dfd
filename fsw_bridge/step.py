"""One step of the flight software: what has arrived, and what it answers."""

import dataclasses
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from fsw_bridge.dictionary import Dictionary, Layout
from fsw_bridge.images import Image
from fsw_bridge.protocol import ACKNOWLEDGEMENT
from fsw_bridge.tasks import Task

Payloads = list[tuple[Layout, bytes]]
work_ns = time.perf_counter_ns if sys.platform == "win32" else time.thread_time_ns
"""The clock of measured cycles. Windows counts a thread's own time only in ticks of 15.6 ms."""


@dataclasses.dataclass(frozen=True)
class GroundCommand:
    name: str
    t: float
    arguments: dict[str, Any]
    apid: int = 0


@dataclasses.dataclass(slots=True)
class Job:
    """One release of a declared task."""

    name: str
    cycles: int = 0
    """Set this to the processor cycles that it used."""
    number: int = 0
    cpu_ns: int = 0
    payloads: Payloads = dataclasses.field(default_factory=list)


@dataclasses.dataclass(slots=True)
class Step:
    """Devices are named "vehicle.device". Times are seconds since the start of the run."""

    tick: int
    t: float
    dt: float
    """Since the last step: one period, unless steps were missed."""
    samples: dict[str, list[Any]]
    """For every sensor, all of its samples since the last step, oldest first; perhaps none.

    A sample is a named tuple of `t` and the device's output fields. A vector is a tuple.
    """
    latest: dict[str, Any]
    """The newest sample of each sensor that has ever sent one, however old."""
    images: list[Image]
    ground: list[GroundCommand]
    _dictionary: Dictionary
    _due: Mapping[int, Task] = dataclasses.field(default_factory=dict)
    jumped: bool = False
    """The run has just gone on from a checkpoint, so time may have gone back or leapt ahead."""
    cycles: int = 0
    """Set this to the processor cycles that the step used. Its commands act that much later."""
    finished: list[Job] = dataclasses.field(default_factory=list)
    _commands: Payloads = dataclasses.field(default_factory=list)
    _telemetry: Payloads = dataclasses.field(default_factory=list)

    def jobs(self) -> Iterator[Job]:
        """The declared tasks that are due, the most urgent first.

        What is sent in the body of the loop is that job's, and leaves when it finishes.
        """
        due, self._due = self._due, {}
        for number, task in due.items():
            job, outside = Job(task.name, number=number), (self._commands, self._telemetry)
            self._commands, self._telemetry = [], []
            began = work_ns()
            try:
                yield job
            finally:
                job.cpu_ns, job.payloads = work_ns() - began, self.answer()
                self._commands, self._telemetry = outside
                self.finished.append(job)

    def command(self, device: str, /, **fields: Any) -> None:
        """Command an actuator. It holds the command until its next one."""
        layout = self._dictionary.find("command", device)
        self._commands.append((layout, layout.pack(fields)))

    def telemetry(self, name: str, /, **fields: Any) -> None:
        """Send a packet that was declared with `declare_telemetry`, to be logged."""
        layout = self._dictionary.find("telemetry", name)
        self._telemetry.append((layout, layout.pack(fields)))

    def acknowledge(self, command: GroundCommand, status: str) -> None:
        """Tell the ground that a command is "accepted" or "refused"; later "done" or "dropped"."""
        self.telemetry(ACKNOWLEDGEMENT, command=command.apid, received=command.t, status=status)

    def answer(self) -> Payloads:
        """Commands go first, so that telemetry does not delay them."""
        return self._commands + self._telemetry
