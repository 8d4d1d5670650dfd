"""A lesson that a program flies, with a trainee's eyes and hands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rt_sim.runtime.testbed import Testbed
from rt_sim.training.archive import Archive
from rt_sim.training.exercise import Exercise
from rt_sim.training.ground_view import ground_view
from rt_sim.training.lesson import load_lesson
from rt_sim.training.score import result_of

if TYPE_CHECKING:
    from rt_sim.runtime.run import Run
    from rt_sim.scenario.schema.scenario import Scenario


class Rehearsal(Testbed):
    """What it has as a Testbed is the instructor's. docs/training.md describes the rest."""

    _archive: Archive | None = None

    def look(self) -> dict[str, Any]:
        """What a trainee would see now."""
        archive = self._read()
        return ground_view(archive, archive.now)

    def command(self, name: str, /, *, confirmed: bool = False, **arguments: Any) -> int:
        """Send one up. Gives its number in the history."""
        self._refuse_if_over()
        return self._exercise.uplink.send(name, arguments, confirmed)

    def acknowledge(self, alarm: int | None = None) -> None:
        """One alarm by its number, or all."""
        self._refuse_if_over()
        self._exercise.alarms.acknowledge(alarm)

    def stick(
        self, move: Sequence[float] = (0, 0, 0), turn: Sequence[float] = (0, 0, 0), winch: float = 0
    ) -> None:
        """Hold the stick there, until the next call."""
        self._refuse_if_over()
        self._exercise.stick.set({"move": [*move], "turn": [*turn], "winch": winch})

    def result(self) -> dict[str, Any]:
        """The score so far."""
        return result_of(self._read()).summary()

    def rewind(self, checkpoint: str | Path) -> None:
        super().rewind(checkpoint)
        if not self._read().log.rewinds:  # It is another run's, whose story these logs lack.
            self._exercise.begin()

    def _load(self, scenario: str | Path, overrides: Mapping[str, Any]) -> Scenario:
        self.lesson, loaded = load_lesson(scenario, overrides)
        return loaded

    def _open_log(self, run: Run) -> None:
        self._exercise = Exercise(run, self.lesson)
        run.open_log()
        self._exercise.begin()
        self._folder = run.recorder.path.parent

    def _read(self) -> Archive:
        if self._summary is None:
            self._run.recorder.sync()
        if self._archive is None:
            self._archive = Archive(self._folder)
        self._archive.refresh()
        return self._archive

    def _end(self, outcome: str, reason: str) -> dict[str, Any]:
        self._stop_reading()
        return super()._end(outcome, reason)

    def close(self) -> None:
        self._stop_reading()
        super().close()

    def _stop_reading(self) -> None:
        if self._archive:
            self._archive.close()
            self._archive = None
