"""`[soils.NAME]` and `[sandbox]`."""

import math
from typing import Annotated, Any, Self

import pydantic

from rt_sim.scenario.schema.base import (
    Angle,
    Frequency,
    Integer,
    Length,
    Name,
    NonNegative,
    Number,
    Place,
    Position,
    Positive,
    Section,
    Seed,
    Share,
    Time,
    Unit,
    within,
)
from rt_sim.scenario.schema.contact import Coefficient
from rt_sim.scenario.units import Refusal, to_si

Size = Annotated[Length, Positive]
Density = Annotated[float, Unit("kg/m^3"), Positive]
Stress = Annotated[float, Unit("Pa"), NonNegative]
_MOST_SIZE_RATIO = 5.0
_MOST_CELLS_ACROSS = 1e8


def _check_slope(angle: float | None) -> float | None:
    if angle is not None and not 0 <= angle <= math.radians(70) + 1e-12:
        raise ValueError(
            f"must lie between 0 and 70 deg, not at {math.degrees(angle):.6g} deg (a bare number "
            'is in radians; write degrees as "30 deg")'
        )
    return angle


Slope = Annotated[Angle, pydantic.AfterValidator(_check_slope)]


class Rock(Section):
    position: Annotated[tuple[float, float], Unit("m")]
    extents: Annotated[Position, Positive]
    buried: Annotated[Number, within(0, 0.95)] = 0.5
    seed: Seed = 0


class Soil(Place):
    radius: Size
    depth: Size = 0.5
    cell: Size = 0.02
    density: Density
    cohesion: Stress
    friction_angle: Slope
    exponent: Annotated[Number, within(0.1, 3)] = 1.0
    cohesive_modulus: float = 0.0
    frictional_modulus: Annotated[float, NonNegative]
    shear_modulus: Size
    peak: Annotated[Number, within(0.01, 0.5)] = 0.4
    peak_by_slip: Annotated[Number, within(0, 0.4)] = 0.15
    stiffness: Annotated[float, Unit("N/m^3"), Positive] | None = None
    damping: Annotated[float, Unit("N*s/m^3"), Positive] | None = None
    compaction: Share = 0.3
    angle_of_repose: Slope | None = None
    strength: Annotated[Stress, Positive] | None = None
    rocks: dict[Name, Rock] = pydantic.Field(default_factory=dict)
    log_period: Annotated[Time, Positive] = 1.0

    @pydantic.field_validator("cohesive_modulus", "frictional_modulus", mode="before")
    @classmethod
    def _in_the_exponents_units(cls, value: Any, info: pydantic.ValidationInfo) -> float:
        if "exponent" not in info.data:  # Its own error is the one to report.
            return 1.0
        power = info.data["exponent"] + (1 if info.field_name == "cohesive_modulus" else 2)
        return to_si(value, f"N/m^{power:.10g}")

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if not 8 * self.cell <= self.radius <= _MOST_CELLS_ACROSS * self.cell:
            raise Refusal("must be at most an eighth of the radius, and not a mere speck", "cell")
        if not self.secant_modulus:
            raise Refusal("must be above zero, unless cohesive_modulus is", "frictional_modulus")
        if self.stiffness and self.stiffness < 2 * self.secant_modulus:
            least = f"{2 * self.secant_modulus:.3g} N/m^3"
            raise Refusal(f"must be at least {least}, or the soil would not yield", "stiffness")
        for name, rock in self.rocks.items():
            if math.hypot(*rock.position) > self.radius:
                raise Refusal("lies outside the soil's radius", f"rocks.{name}.position")
        return self

    @property
    def secant_modulus(self) -> float:
        """Pressure over sinkage, for a plate of 5 cm radius that has sunk by 1 cm."""
        modulus = self.frictional_modulus + max(self.cohesive_modulus, 0.0) / 0.05
        return modulus * math.pow(0.01, self.exponent - 1)


class Forms(Section):
    sphere: Coefficient = 0.0
    pair: Coefficient = 0.0
    triple: Coefficient = 0.0
    quad: Coefficient = 0.0

    @pydantic.model_validator(mode="after")
    def _require_one(self) -> Self:
        if not any(share for _, share in self):
            raise ValueError("give a share above zero, as { sphere = 0.7, pair = 0.3 }")
        return self


class Grains(Section):
    radii: Annotated[tuple[float, float], Unit("m"), Positive]
    density: Density = 3200.0
    forms: Forms = pydantic.Field(default_factory=lambda: Forms(sphere=1.0))
    friction: Coefficient = 0.5
    rolling_resistance: Coefficient = 0.0
    cohesion: Annotated[float, Unit("N"), NonNegative] = 0.0
    poured_friction: Coefficient | None = None
    seed: Seed = 0

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.radii[0] <= self.radii[1] <= _MOST_SIZE_RATIO * self.radii[0]:
            raise Refusal(
                f"expected [least, most], within a factor of {_MOST_SIZE_RATIO:g}; make a larger "
                "stone a vehicle",
                "radii",
            )
        if (self.poured_friction or 0.0) > self.friction:
            raise Refusal("cannot exceed the friction, or the bed would fall", "poured_friction")
        return self


class Shake(Section):
    amplitude: Position
    frequency: Frequency


class Sandbox(Place):
    radius: Size
    depth: Size
    fill: Size | None = None
    grains: Grains
    wall_friction: Coefficient | None = None
    shake: Shake | None = None
    range: Size | None = None
    ceiling: Size | None = None
    step: Annotated[Time, Positive] | None = None
    iterations: Annotated[Integer, within(1, 100_000)] = 30
    max_iterations: Annotated[Integer, within(1, 100_000)] = 500
    tolerance: Annotated[Number, within(1e-12, 0.1)] = 5e-3
    log_period: Annotated[Time, Positive] = 1.0

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        largest = self.grains.radii[1]
        if self.radius < 4 * largest:
            raise Refusal(f"must be at least {4 * largest:.3g} m, for grains so large", "radius")
        if not 3 * largest <= (self.fill or self.depth) <= self.depth:
            key = "fill" if self.fill else "depth"
            raise Refusal(f"must be at least {3 * largest:.3g} m, and within the depth", key)
        if self.max_iterations < self.iterations:
            raise Refusal(f"cannot be under iterations, {self.iterations}", "max_iterations")
        return self
