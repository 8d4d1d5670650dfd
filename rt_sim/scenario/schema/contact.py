"""`[contact]`, colliders, the ground's regions, and `[endings.NAME]`."""

from __future__ import annotations

import itertools
import math
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator

from rt_sim.scenario.schema.base import (
    ORIGIN,
    UNTURNED,
    Attitude,
    File,
    Flag,
    Integer,
    Length,
    LengthUnit,
    NonNegative,
    Number,
    Place,
    Position,
    Positive,
    Section,
    Share,
    Time,
    Unit,
    within,
)
from rt_sim.scenario.schema.rings import Ring
from rt_sim.scenario.units import Refusal, array_to_si, shape_of, shown

Coefficient = Annotated[Number, NonNegative]
Point = tuple[float, float]
_MOST_POINTS = 200


class Surface(Section):
    """Each is multiplied by the collider's; between vehicles, by both colliders'.

    - restitution: From 0 to 1.
    - friction: Coulomb's coefficient.
    - rolling_resistance, spinning_resistance: A [torque](contact.md#the-three-laws), over the
      normal force and the collider's radius.
    """

    restitution: Share = 0.5
    friction: Coefficient = 0.5
    rolling_resistance: Coefficient = 0.0
    spinning_resistance: Coefficient = 0.0


class Region(Place):
    """Ground with a surface of its own. A later one lies on top.

    - latitude, longitude []: Of its centre, on the outermost ground.
    - position []: In place of those: a point in the body's frame.
    - radius: Of a ball about that.
    - restitution, friction, rolling_resistance, spinning_resistance [the surface's]
    """

    radius: Annotated[Length, Positive]
    restitution: Share | None = None
    friction: Coefficient | None = None
    rolling_resistance: Coefficient | None = None
    spinning_resistance: Coefficient | None = None


class Foundation(Section):
    """Required by that law. A collider may have a `foundation` of its own, with the same keys.

    - stiffness, damping: The pressure for a unit of depth, in N/m³; and of speed, in N·s/m³.
    """

    stiffness: Annotated[float, Unit("N/m^3"), Positive]
    damping: Annotated[float, Unit("N*s/m^3"), NonNegative]


class Contact(Section):
    """How colliders meet the ground and one another.

    - law: Or `"rigid"` or `"foundation"`: see [contact](contact.md).
    - vehicles_collide: With one another.
    - least_speed: A slower touch is not logged, and if rigid does not bounce.
    - tolerance: The skin within which two bodies touch, as a share of a collider's reach.
    """

    law: Literal["compliant", "rigid", "foundation"] = "compliant"
    foundation: Foundation | None = None
    vehicles_collide: Flag = True
    between_vehicles: Surface = Surface()
    least_speed: Annotated[float, Unit("m/s"), Positive] = 1e-5
    tolerance: Annotated[Number, within(1e-8, 1e-2)] = 1e-4

    @pydantic.model_validator(mode="after")
    def _require_a_foundation(self) -> Self:
        if self.law == "foundation" and self.foundation is None:
            example = '{ stiffness = "1e8 N/m^3", damping = "1e5 N*s/m^3" }'
            raise Refusal(f"is required by this law, as {example}", "foundation")
        return self


def _crosses(one: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    def straddles(line: tuple[Point, Point], ends: tuple[Point, Point]) -> bool:
        (x, y), (u, v) = line
        return math.prod((u - x) * (q - y) - (v - y) * (p - x) for p, q in ends) < 0

    return straddles(one, other) and straddles(other, one)


def _read_profile(value: Any) -> tuple[Point, ...]:
    rows = array_to_si(value, "m")
    size = shape_of(rows)
    if not (size and len(size) == 2 and size[1] == 2 and 3 <= size[0] <= _MOST_POINTS):
        raise ValueError(f"expected 3 to {_MOST_POINTS} points [radius, z], not {shown(value)}")
    given: list[Point] = [(row[0], row[1]) for row in rows]
    points = [p for p, after in itertools.pairwise([*given, given[0]]) if p != after]
    sides = [*itertools.pairwise([*points, *points[:1]])]
    if any(radius < 0 for radius, _ in points):
        raise ValueError("a radius cannot be below zero; give one half of the outline")
    if any(itertools.starmap(_crosses, itertools.combinations(sides, 2))):
        raise ValueError("the outline crosses itself; give its points in order, all the way round")
    if len(set(points)) < len(points) or not sum(a[0] * b[1] - a[1] * b[0] for a, b in sides):
        raise ValueError("the outline must go once round an area, so give a wall both its sides")
    return tuple(points)


class Helix(Section):
    """In place of those shapes: a screw's flight, right-handed about z. `sides` counts for each
    turn.

    - radii: `[inner, outer]`
    - pitch, thickness
    - turns
    """

    radii: Annotated[tuple[float, float], Unit("m"), Positive]
    pitch: Annotated[Length, Positive]
    turns: Annotated[Number, within(0.1, 20)] = 1.0
    thickness: Annotated[Length, Positive]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.radii[0] >= self.radii[1]:
            raise Refusal("expected [inner, outer]", "radii")
        if self.thickness >= self.pitch:
            raise Refusal("must be less than the pitch", "thickness")
        return self


class Collider(Section):
    """What [touches](contact.md#colliders) the ground and other vehicles. A link may have one too.
    Either may have more, as `[vehicles.NAME.colliders.NAME]`, with the same keys.

    - box, sphere, cylinder, profile, mesh []: One of them: three edge lengths; a radius; `[radius,
      length]` along z; points `[radius, z]` once round an outline, which is turned about z; or a
      shape file.
    - sides: Of a cylinder or a profile.
    - mesh_units [`"m"`]: The mesh file's unit of length.
    - hull: The mesh collides as its convex hull.
    - position, attitude: On its body.
    - albedo: Cameras see a body as its colliders, by Lambert's law.
    - restitution, friction, rolling_resistance, spinning_resistance: Multiply the surface's.
    - adhesion: The pull that each point of contact can bear.
    - stiffness [chosen]: Of the Hertz contact, in N/m^1.5.
    """

    alternatives = (("box", "sphere", "cylinder", "profile", "helix", "mesh mesh_units hull"),)

    box: Annotated[Position, Positive] | None = None
    sphere: Annotated[Length, Positive] | None = None
    cylinder: Annotated[tuple[float, float], Unit("m"), Positive] | None = None
    profile: Annotated[tuple[Point, ...], BeforeValidator(_read_profile)] | None = None
    helix: Helix | None = None
    mesh: File | None = None
    mesh_units: LengthUnit | None = None
    hull: Flag = False
    sides: Annotated[Integer, within(3, 360)] = 24
    position: Position = ORIGIN
    attitude: Attitude = UNTURNED
    ring: Ring | None = None
    albedo: Annotated[Share, Positive] = 0.5
    restitution: Share = 1.0
    friction: Coefficient = 1.0
    rolling_resistance: Coefficient = 1.0
    spinning_resistance: Coefficient = 1.0
    adhesion: Annotated[float, Unit("N"), NonNegative] = 0.0
    stiffness: Annotated[float, Unit("N/m^1.5"), Positive] | None = None
    foundation: Foundation | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _mesh_in_metres(cls, table: Any) -> Any:
        return (
            {"mesh_units": 1.0, **table} if isinstance(table, dict) and "mesh" in table else table
        )

    @pydantic.model_validator(mode="after")
    def _require_a_shape(self) -> Self:
        if not (
            self.box or self.sphere or self.cylinder or self.profile or self.helix or self.mesh
        ):
            raise ValueError(
                "give one of box = [X, Y, Z], sphere = RADIUS, cylinder = [RADIUS, LENGTH], "
                "profile = [[RADIUS, Z], ...], helix = { ... } and mesh = FILE"
            )
        return self


class Ending(Section):
    """What [ends a run](contact.md#endings) before its time.

    - vehicle
    - when: `"settled"` or `"escaped"`.
    - speed, rate, lasting [1 mm/s, 0.001 deg/s, 10 s]: For the first.
    - range [by its energy]: For the second.
    """

    vehicle: str
    when: Literal["settled", "escaped"]
    speed: Annotated[float, Unit("m/s"), Positive] | None = None
    rate: Annotated[float, Unit("rad/s"), Positive] | None = None
    lasting: Annotated[Time, NonNegative] | None = None
    range: Annotated[Length, Positive] | None = None

    @pydantic.model_validator(mode="after")
    def _refuse_idle_keys(self) -> Self:
        for key in ("range",) if self.when == "settled" else ("speed", "rate", "lasting"):
            if getattr(self, key) is not None:
                raise Refusal(f'does nothing, with when = "{self.when}"', key)
        return self
