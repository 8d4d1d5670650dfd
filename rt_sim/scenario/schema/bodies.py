"""What a vehicle is built from: mass properties, colliders, and links on joints."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator

from rt_sim.scenario.schema.base import (
    ORIGIN,
    UNTURNED,
    Attitude,
    Direction,
    Mass,
    Name,
    NonNegative,
    Number,
    Position,
    Positive,
    Section,
    Triple,
    Unit,
    check_limits,
)
from rt_sim.scenario.schema.contact import Collider
from rt_sim.scenario.schema.rings import Ring, with_rings_made
from rt_sim.scenario.units import Refusal, array_to_si, shape_of, shown, to_si, vector_to_si

# A flat plate lies on the edge of the triangle inequality, and rounding may put it just outside.
_ROUNDING = 2e-3


def _read_inertia(value: Any) -> Any:
    parts = array_to_si(value, "kg*m^2")
    if shape_of(parts) not in ((3,), (3, 3)):
        raise ValueError(f"expected three principal moments, or 3 rows of 3, not {shown(value)}")
    inertia = np.diag(parts) if shape_of(parts) == (3,) else np.array(parts)
    if np.abs(inertia / 2 - inertia.T / 2).max() > 1e-6 * np.abs(inertia).max():
        raise ValueError("an inertia matrix is symmetric, and this is not")
    inertia = inertia / 2 + inertia.T / 2
    least, middle, greatest = np.linalg.eigvalsh(inertia).tolist()
    moments = f"{least:.4g}, {middle:.4g} and {greatest:.4g} kg*m^2"
    if least <= max(1e-14 * greatest, 0):
        raise ValueError(f"impossible: the principal moments, {moments}, must all be above zero")
    if greatest > (least + middle) * (1 + _ROUNDING):
        raise ValueError(
            f"impossible: of the principal moments, {moments}, none can exceed the sum of the "
            "other two"
        )
    return tuple(map(tuple, inertia.tolist()))


Inertia = Annotated[tuple[Triple, Triple, Triple], BeforeValidator(_read_inertia)]


class Body(Section):
    """One rigid body: a vehicle's own, or a link."""

    mass: Mass
    inertia: Inertia
    center_of_mass: Position = ORIGIN
    collider: Collider | None = None
    colliders: dict[Name, Collider] = pydantic.Field(default_factory=dict)

    @pydantic.field_validator("colliders")
    @classmethod
    def _make_rings(cls, colliders: dict[str, Collider]) -> dict[str, Collider]:
        return with_rings_made(colliders)

    @pydantic.field_validator("collider")
    @classmethod
    def _refuse_a_ring(cls, collider: Collider | None) -> Collider | None:
        if collider and collider.ring:
            raise Refusal("its copies need names; put it under [colliders.NAME]", "ring")
        return collider

    @property
    def all_colliders(self) -> dict[str | None, Collider]:
        """Its one `collider` has no name."""
        named: list[tuple[str | None, Collider]] = [*self.colliders.items()]
        return dict([(None, self.collider), *named] if self.collider else named)


_TURNING = {
    "stiffness": "N*m/rad",
    "damping": "N*m*s/rad",
    "limits": "rad",
    "initial": "rad",
    "initial_rate": "rad/s",
}
_JOINT_UNITS = {
    "revolute": {**_TURNING, "rest": "rad", "friction": "N*m"},
    "prismatic": {
        "stiffness": "N/m",
        "damping": "N*s/m",
        "rest": "m",
        "friction": "N",
        "limits": "m",
        "initial": "m",
        "initial_rate": "m/s",
    },
    "ball": _TURNING,
    "fixed": {},
    "free": {},
}
"""The keys that each kind of joint has, with their units."""


class Coupling(Section):
    """A sprung gear between two revolute joints, as a differential is.

    - link: The other.
    - ratio: The spring is relaxed when this joint's angle is so many times the other's.
    - stiffness, damping: In N·m/rad and N·m·s/rad.
    """

    link: str
    ratio: Number = -1.0
    stiffness: Annotated[float, Unit("N*m/rad"), Positive]
    damping: Annotated[float, Unit("N*m*s/rad"), NonNegative] = 0.0


class Link(Body):
    """A further rigid body, on a joint. See [dynamics](dynamics.md). A fixed or a free joint has
    none of the last five rows.

    - joint: `"revolute"`, `"prismatic"`, `"ball"`, `"fixed"` or `"free"`.
    - parent [the vehicle]: Another link.
    - position, attitude: Of the joint's frame, on the parent.
    - axis: Of a revolute or prismatic joint, in that frame.
    - mass, inertia
    - center_of_mass: In the link's frame.
    - stiffness, damping: In N·m/rad and N·m·s/rad; for a prismatic joint, N/m and N·s/m.
    - rest: Where the spring of a revolute or prismatic joint is relaxed.
    - friction: Dry friction of a revolute or prismatic joint, in N·m or N; or `[forward, back]`, if
      it differs each way.
    - limits: `[low, high]`; for a ball joint, the angle of its cone.
    - initial, initial_rate: For a ball joint, a rotation vector and an angular velocity.
    """

    parent: str | None = None
    joint: Literal["revolute", "prismatic", "ball", "fixed", "free"]
    position: Position = ORIGIN
    attitude: Attitude = UNTURNED
    axis: Direction = (0.0, 0.0, 1.0)
    stiffness: Annotated[float, NonNegative] = 0.0
    damping: Annotated[float, NonNegative] = 0.0
    rest: float = 0.0
    friction: Annotated[float | tuple[float, float], NonNegative] = 0.0
    limits: tuple[float, float] | None = None
    initial: float | Triple = pydantic.Field(0.0, validate_default=True)
    initial_rate: float | Triple = pydantic.Field(0.0, validate_default=True)
    coupling: Coupling | None = None
    ring: Ring | None = None

    @pydantic.field_validator(*_JOINT_UNITS["revolute"], mode="before")
    @classmethod
    def _in_the_joints_units(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        key, joint = str(info.field_name), info.data.get("joint")
        if joint is None:  # The joint's own error is the one to report.
            return None if key == "limits" else 0.0
        unit = _JOINT_UNITS[joint].get(key)
        if unit is None:
            if value not in (0, None):
                raise ValueError(f"a {joint} joint has no {key}")
            return value
        if key == "limits":
            return _read_cone(value) if joint == "ball" else _read_limits(value, unit)
        if joint == "ball" and key.startswith("initial"):
            return ORIGIN if isinstance(value, float) and not value else vector_to_si(value, unit)
        if key == "friction" and shape_of(array_to_si(value, unit)) != ():
            return vector_to_si(value, unit, 2)
        return to_si(value, unit)

    @pydantic.model_validator(mode="after")
    def _start_within_limits(self) -> Self:
        start = math.hypot(*self.initial) if isinstance(self.initial, tuple) else self.initial
        if self.limits and not self.limits[0] - 1e-12 <= start <= self.limits[1] + 1e-12:
            unit = _JOINT_UNITS[self.joint]["limits"]
            raise Refusal(
                f"the joint would start at {start:.6g} {unit}, outside its limits of "
                f"{self.limits[0]:.6g} to {self.limits[1]:.6g} {unit}",
                "initial",
            )
        return self


def _read_limits(value: Any, unit: str) -> tuple[float, ...]:
    low, high = vector_to_si(value, unit, 2)
    if low >= high:
        raise ValueError("expected [low, high], with low less than high")
    return low, high


def _read_cone(value: Any) -> tuple[float, float]:
    parts = array_to_si(value, "rad")
    if shape_of(parts) == (2,) and parts[0] == 0:
        parts = parts[1]
    if shape_of(parts) != ():
        raise ValueError('a ball joint has one limit, the angle of its cone, as "30 deg"')
    return 0.0, check_limits(parts, maximum=math.pi, positive=True, unit="rad")
