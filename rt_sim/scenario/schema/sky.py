"""`[sun]`, `[sky]`, and a body's `orbit`."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

import pydantic

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.scenario.schema.base import (
    Angle,
    Direction,
    Flag,
    Length,
    Number,
    Positive,
    Section,
    within,
)
from rt_sim.scenario.schema.flight_software import Files
from rt_sim.scenario.schema.time import Epoch
from rt_sim.scenario.units import Refusal

CENTRAL, SUN = "central_body", "sun"
"""Their names, where a key names a body."""


class Orbit(Section):
    """An ellipse, by its elements.

    - around: Or `"central_body"`, or one of the `[bodies]`.
    - semi_major_axis
    - eccentricity, inclination, node, periapsis: The last two are the longitude of the ascending
      node, and the argument of periapsis.
    - mean_anomaly, epoch [0; t = 0]: Where it is at that [date](sky.md#dates).
    - plane [`"ecliptic"` around the Sun, else `"world"`]: From which the angles count: the ecliptic
      of J2000, or the world's x and y.
    """

    around: str = SUN
    semi_major_axis: Annotated[Length, Positive]
    eccentricity: Annotated[Number, within(0, 0.9999)] = 0.0
    inclination: Angle = 0.0
    node: Angle = 0.0
    periapsis: Angle = 0.0
    mean_anomaly: Angle = 0.0
    epoch: Epoch | None = None
    plane: Literal["ecliptic", "world"]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _choose_plane(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {"plane": "ecliptic" if table.get("around", SUN) == SUN else "world", **table}


class Sun(Section):
    """Leave it out for darkness.

    - direction [from the central body's orbit]: Toward the Sun, in the world, for one that stands
      still.
    - distance: With a direction.
    - pulls [if it has no direction]: Whether its gravity acts.
    """

    direction: Direction | None = None
    distance: Annotated[Length, Positive] = ASTRONOMICAL_UNIT
    pulls: Flag | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.direction is None and self.distance != ASTRONOMICAL_UNIT:
            raise Refusal("goes with a direction; an orbit gives its own", "distance")
        return self


class Sky(Section):
    """Where the [ephemerides](sky.md) come from.

    - kernels: [SPICE kernels](sky.md#kernels) and meta-kernels. A later one overrides an earlier.
    """

    kernels: Files = ()
