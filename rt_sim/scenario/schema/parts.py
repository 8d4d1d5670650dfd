"""A vehicle's flexible modes, its tanks and its battery."""

from __future__ import annotations

from typing import Annotated, Self

import pydantic

from rt_sim.scenario.schema.base import (
    ORIGIN,
    Direction,
    Frequency,
    Length,
    NonNegative,
    Number,
    Position,
    Positive,
    Section,
    Share,
    Triple,
    Unit,
)
from rt_sim.scenario.units import Refusal

Power = Annotated[float, Unit("W"), NonNegative]


class Mode(Section):
    """A [flexible mode](vehicles.md#flexible-bodies).

    - link [the vehicle]: The body that flexes.
    - frequency: In Hz, with that body clamped at its origin.
    - damping_ratio: The share of critical damping.
    - translation, rotation: Its participation factors, in kg^0.5 and kg^0.5·m. One is required.
    - initial, initial_rate: Of the modal coordinate, in kg^0.5·m.
    """

    link: str | None = None
    frequency: Frequency
    damping_ratio: Annotated[Number, NonNegative] = 0.0
    translation: Annotated[Triple, Unit("kg^0.5")] = ORIGIN
    rotation: Annotated[Triple, Unit("kg^0.5*m")] = ORIGIN
    initial: Annotated[float, Unit("kg^0.5*m")] = 0.0
    initial_rate: Annotated[float, Unit("kg^0.5*m/s")] = 0.0

    @pydantic.model_validator(mode="after")
    def _require_coupling(self) -> Self:
        if not any(self.translation + self.rotation):
            raise Refusal("is required, or rotation: else nothing could feel it", "translation")
        return self


class Slosh(Section):
    """The part of its propellant that [moves](vehicles.md).

    - share: Of the propellant, that sloshes.
    - frequency, length []: One or both: that of its spring, in Hz; that of a pendulum.
    - axis: Along which it cannot move. For a pendulum it is required, and points to the pivot.
    - damping_ratio: The share of critical damping.
    - initial: Its displacement at the start, across the axis.
    """

    share: Annotated[Share, Positive]
    frequency: Frequency | None = None
    length: Annotated[Length, Positive] | None = None
    axis: Direction | None = None
    damping_ratio: Annotated[Number, NonNegative] = 0.0
    initial: Position = ORIGIN

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.frequency is None and self.length is None:
            raise Refusal('is required, as "0.5 Hz"; or the length of a pendulum', "frequency")
        if self.length and self.axis is None:
            raise Refusal("is required for a pendulum: from its mass toward its pivot", "axis")
        size = sum(part * part for part in self.initial) ** 0.5
        along = sum(a * b for a, b in zip(self.axis or ORIGIN, self.initial, strict=True))
        if abs(along) > 1e-6 * size:
            raise Refusal("must lie across the axis", "initial")
        if self.length and size > self.length:
            raise Refusal(f"is beyond the pendulum's reach of {self.length:g} m", "initial")
        return self


class Tank(Section):
    """A [tank](vehicles.md#tanks-and-slosh), in place of `propellant`.

    - link [the vehicle]: The body that carries it.
    - propellant: At the start. It is added to that body's mass.
    - position: Of the propellant at rest.
    - radius: Of a ball over which it is spread, and with which it turns.
    """

    link: str | None = None
    position: Position = ORIGIN
    propellant: Annotated[float, Unit("kg"), NonNegative]
    radius: Annotated[Length, NonNegative] = 0.0
    slosh: Slosh | None = None


class Battery(Section):
    """With none, [power](vehicles.md#power) is not counted.

    - capacity: As `"2 kWh"`.
    - charge: The share of that at the start.
    - base_load: Drawn by all that is not a device.
    - efficiency: The share of a surplus that is stored.
    - max_charging [no limit]: The most surplus power that it takes.
    - restart: The charge at which the loads come back after a brown-out.
    - node [the first]: The thermal node that takes the base load's heat, and its own.
    """

    capacity: Annotated[float, Unit("J"), Positive]
    charge: Share = 1.0
    base_load: Power = 0.0
    efficiency: Annotated[Share, Positive] = 1.0
    max_charging: Annotated[Power, Positive] | None = None
    restart: Annotated[Share, Positive] = 0.1
    node: str | None = None
