"""Shows on standard error how a run is getting on."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import sys
import time
from typing import TYPE_CHECKING, Self

from rt_sim.runtime.run import Watcher
from rt_sim.runtime.system import system
from tools.cli import output

if TYPE_CHECKING:
    from rich.progress import Progress as Spinner

    from rt_sim.runtime.clock import Clock
    from rt_sim.runtime.simulation import Simulation

_CLEAR_LINE = "\r\x1b[K"
_BAR = 20


class Progress(Watcher):
    """On a terminal, a spinner and then a bar; elsewhere, a plain line now and then.

    rich takes a millisecond to draw and has a thread, so it is gone before the clock starts.
    """

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._interval = 0.2 if self._on_terminal else 10.0
        self._spinner: Spinner | None = None
        self._began = time.monotonic()
        self._due = self._began + 3.0
        self._drawn = False
        self._first_time: float | None = None

    def __enter__(self) -> Self:
        logging.getLogger("neohil").addFilter(self._make_room)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("neohil").removeFilter(self._make_room)
        self._stop_spinner()
        self._make_room()

    def preparing(self, what: str) -> None:
        what = output.printable(what[:1].upper() + what[1:])
        if self._on_terminal:
            spinner = self._spinner or self._start_spinner()
            spinner.update(spinner.task_ids[0], description=what)
        elif time.monotonic() > self._due:
            self._due = time.monotonic() + 3.0
            output.tell(what)

    def starting(self) -> None:
        self._stop_spinner()
        self._began = time.monotonic()
        self._due = self._began + self._interval

    def flying(self, sim: Simulation, clock: Clock) -> None:
        if self._first_time is None:
            self._first_time = sim.time
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + self._interval
        share = sim.tick / sim.total_frames
        speed = (sim.time - self._first_time) / (now - self._began)
        line = f"{share:4.0%}  {sim.time:.1f} s  {output.speed_text(speed)}"
        if clock.period:
            line += f"  {clock.overruns} overruns"
        if self._on_terminal:
            bar = ("#" * int(share * _BAR)).ljust(_BAR, "-")
            line = f"[{bar}] {line}"[: shutil.get_terminal_size().columns - 1]
            self._drawn = True
        self._write(_CLEAR_LINE + line if self._on_terminal else line + "\n")

    def _start_spinner(self) -> Spinner:
        from rich import progress
        from rich.console import Console

        self._make_room()
        self._spinner = progress.Progress(
            progress.SpinnerColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
        self._spinner.add_task("", total=None)
        self._spinner.start()
        return self._spinner

    def _stop_spinner(self) -> None:
        if self._spinner:
            with contextlib.suppress(OSError):
                self._spinner.stop()
            self._spinner = None

    def _make_room(self, _: object = None) -> bool:
        if self._drawn:
            self._drawn = False
            self._write(_CLEAR_LINE)
        return True

    @staticmethod
    def _write(text: str) -> None:
        """A terminal that is stopped, or a pipe that is full, must not stop a frame."""
        with contextlib.suppress(OSError, ValueError):
            if system.takes_at_once(2):
                os.write(2, text.encode())
