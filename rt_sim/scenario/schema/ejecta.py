"""`[ejecta]`."""

import math
from typing import Annotated, Self

import pydantic

from rt_sim.scenario.schema.base import (
    Integer,
    Length,
    Mass,
    NonNegative,
    Number,
    Positive,
    Section,
    Share,
    Time,
    Unit,
    within,
)
from rt_sim.scenario.units import Refusal

MOST_PARTICLES = 200_000
Span = tuple[float, float]


class Ejecta(Section):
    """Leave it out for none. See [ejecta](ejecta.md).

    - particles: That one touch throws.
    - touches: How many throw. There may be 200,000 particles in all.
    - least_speed: Of a touch that throws.
    - mass: That one touch throws.
    - duration: Through which they leave.
    - speeds: `[least, most]`, over the ground.
    - speed_power: The share that is faster than v falls as v to minus this.
    - angles: `[least, most]`, from the ground's normal.
    - radii: `[least, most]`, of the grains.
    - density, albedo: Of a grain.
    - pressure_coefficient: Times the push of the sunlight on its cross-section.
    - width, spreading: Of a particle's puff; and the speed at which that grows, as a share of its
      own.
    - range [ten radii]: Beyond which it has escaped.
    - step: The share of its distance from the origin that it may cover in a step.
    - log_period: To the nearest frame.
    """

    particles: Annotated[Integer, within(1, MOST_PARTICLES)] = 5000
    touches: Annotated[Integer, within(1, 1000)] = 1
    least_speed: Annotated[float, Unit("m/s"), Positive] = 0.01
    mass: Mass
    duration: Annotated[Time, NonNegative] = 1.0
    speeds: Annotated[Span, Unit("m/s"), Positive]
    speed_power: Annotated[Number, within(-10, 10)] = 1.23
    angles: Annotated[Span, Unit("rad"), within(0, math.radians(89), "rad")] = (
        math.radians(30),
        math.radians(60),
    )
    radii: Annotated[Span, Unit("m"), Positive] = (1e-4, 1e-2)
    density: Annotated[float, Unit("kg/m^3"), Positive] = 3200.0
    pressure_coefficient: Annotated[Number, NonNegative] = 1.0
    albedo: Share = 0.25
    width: Annotated[Length, Positive] = 0.05
    spreading: Annotated[Number, within(0, 1)] = 0.05
    range: Annotated[Length, Positive] | None = None
    step: Annotated[Number, within(1e-5, 0.1)] = 0.01
    log_period: Annotated[Time, Positive] = 10.0

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("speeds", "angles", "radii"):
            if getattr(self, key)[0] > getattr(self, key)[1]:
                raise Refusal("expected [least, most]", key)
        if self.particles * self.touches > MOST_PARTICLES:
            raise Refusal(f"times the particles cannot exceed {MOST_PARTICLES:,}", "touches")
        return self

    def frames_a_row(self, rate: float) -> int:
        return max(1, round(self.log_period * rate))
