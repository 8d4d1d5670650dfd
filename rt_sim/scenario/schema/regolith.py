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
    """A rigid rock that lies in it.

    - position: East and north of the soil's centre.
    - extents: Its whole lengths: east, north and up.
    - buried: The share of its height.
    - seed: Of its made shape.
    """

    position: Annotated[tuple[float, float], Unit("m")]
    extents: Annotated[Position, Positive]
    buried: Annotated[Number, within(0, 0.95)] = 0.5
    seed: Seed = 0


class Soil(Place):
    """A bed of [soft soil](soil.md). Two may not overlap.

    - latitude, longitude []: Of its centre, on the outermost ground.
    - position []: In place of those: a point in the body's frame, near the ground.
    - radius, depth
    - cell: The grid's spacing.
    - density, cohesion, friction_angle
    - exponent, cohesive_modulus, frictional_modulus: Bekker's n, k_c in N/m^(n+1), and k_φ in
      N/m^(n+2).
    - shear_modulus: Janosi's K, a length.
    - peak, peak_by_slip: Wong and Reece's c₁ and c₂.
    - stiffness, damping [chosen]: Below its yield, in N/m³ and N·s/m³. The first is 20 times the
      pressure over the sinkage of a 5 cm plate at 1 cm.
    - compaction: The share of a rut's volume that is lost by packing.
    - angle_of_repose [the friction angle]
    - strength [Prandtl's, from its cohesion]: The pressure against an [anchor](anchors.md).
    - log_period
    """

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
    """Leave it out for spheres.

    - sphere, pair, triple, quad: The shares of spheres, and of clumps of two, three and four.
    """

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
    """What it is filled with.

    - radii: `[least, most]`, of a sphere of a grain's volume. They are drawn evenly, and may differ
      five-fold.
    - density: Of a grain.
    - friction, rolling_resistance: Against a collider, the first is multiplied by the collider's.
    - cohesion: The pull that a contact between grains can bear, in N.
    - poured_friction [the friction]: While the bed is made.
    - seed: Of the bed.
    """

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
    """Leave it out for a still one.

    - amplitude, frequency: Of the container's sine: east, north and up.
    """

    amplitude: Position
    frequency: Frequency


class Sandbox(Place):
    """A container of [grains](sandbox.md).

    - latitude, longitude, position []: As for a soil.
    - radius, depth
    - fill [the depth]: The height of the bed.
    - wall_friction [the grains']
    - range [half of the radius]: A vehicle that comes so near is handed over.
    - ceiling [the radius]: Above this, a grain that touches nothing has left.
    - step [chosen]: The longest.
    - iterations, max_iterations, tolerance: Of [the solver](sandbox.md#the-solver).
    - log_period: Of every grain's place, and of the chains.
    """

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
