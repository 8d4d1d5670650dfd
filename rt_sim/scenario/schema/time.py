"""`[sim]` and `[log]`: the frame rate, and the rates that must divide it."""

from __future__ import annotations

import math
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator

from rt_sim.scenario.epochs import read_moment
from rt_sim.scenario.schema.base import (
    Frequency,
    Integer,
    NonNegative,
    Number,
    Positive,
    Section,
    Seed,
    Time,
    check_limits,
    under,
    within,
)
from rt_sim.scenario.units import to_si

LONGEST_TIME = 4e9
"""In seconds. Time is int64 nanoseconds, and the sum of two times must still fit."""

Moment = Annotated[Time, within(0, LONGEST_TIME, "s")]


Epoch = Annotated[str, BeforeValidator(read_moment)]


class Sim(Section):
    """The frame rate, the length and the date of a run.

    - rate, step [100 Hz]: Frames a second; or else the length of one. Every other rate must divide
      it, to one part in a million.
    - duration: Simulated time.
    - planned_duration: Filled in with the file's duration when `--duration` or `--set` shortens the
      run, so that later checks count as not reached.
    - epoch: The date and time of t = 0, as `"2005-10-01T00:00:00Z"`; or in [another
      scale](sky.md#dates).
    - seed: Of all noise.
    - max_substeps: The most that one frame may take.
    - gravity_tolerance: The relative error at which gravity is evaluated afresh; 0 evaluates it at
      every stage.
    """

    alternatives = (("rate", "step"),)

    rate: Annotated[Frequency, within(1e-6, 1e6, "Hz")] = 100.0
    duration: Annotated[Moment, Positive]
    planned_duration: Annotated[Moment, Positive] | None = None
    """The file's duration, where the command line shortened it: checks are judged against it."""
    epoch: Epoch | None = None
    seed: Seed = 0
    max_substeps: Annotated[Integer, within(1, 10**9)] = 10_000
    gravity_tolerance: Annotated[Number, within(0, 1)] = 1e-7

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), "step"]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_step(cls, table: Any) -> Any:
        if not isinstance(table, dict) or "step" not in table or "rate" in table:
            return table
        table = dict(table)
        with under("step"):
            step = check_limits(to_si(table.pop("step"), "s"), 1e-6, 1e6, unit="s")
        return {**table, "rate": 1 / step}

    def dividing(self, rate: float) -> float:
        """The rate, made exact, if one period of it is a whole number of frames."""
        frames = self.rate / rate
        if frames > LONGEST_TIME * self.rate:
            raise ValueError(f"must be at least {1 / LONGEST_TIME:g} Hz")
        if math.isclose(frames, round(frames), rel_tol=1e-6):
            return self.rate / round(frames)
        if frames < 1:
            raise ValueError(
                f"{rate:.7g} Hz is faster than the frame rate; give at most {self.rate:.7g} Hz, "
                "or raise sim.rate"
            )
        slower, faster = self.rate / math.ceil(frames), self.rate / math.floor(frames)
        raise ValueError(
            f"{rate:.7g} Hz does not divide the frame rate, sim.rate = {self.rate:.7g} Hz; "
            f"the nearest rates that do are {slower:.7g} Hz and {faster:.7g} Hz"
        )

    def nearest_dividing(self, rate: float) -> float:
        return self.rate / max(1, round(self.rate / rate))


class Checkpoints(Section):
    """Beside those that events ask for.

    - every [never]: The period at which [checkpoints](checkpoints.md) are saved.
    """

    every: Annotated[Moment, Positive] | None = None


class Log(Section):
    """How much the [log](log.md) keeps.

    - rate [every frame]: Of the rows of truth.
    - images_every: Keep one image in so many; 0 keeps none.
    """

    rate: Frequency | None = None
    images_every: Annotated[Integer, NonNegative] = 1
