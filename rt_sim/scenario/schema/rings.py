"""`ring`: a collider or a link, repeated evenly round an axis."""

import math
from typing import Annotated, Any, TypeVar

from rt_sim.scenario.schema.base import Direction, Integer, Section, within
from rt_sim.scenario.units import Refusal

Part = TypeVar("Part", bound=Section)


class Ring(Section):
    """One of the named `colliders`, or a link, with a `ring` is repeated evenly about its parent's
    origin, as `NAME_1`, `NAME_2` and so on.

    - count, axis
    """

    count: Annotated[Integer, within(1, 360)]
    axis: Direction = (0.0, 0.0, 1.0)


def with_rings_made(parts: dict[str, Part]) -> dict[str, Part]:
    """Each that has a ring gives way to NAME_1, NAME_2 and so on."""
    made: dict[str, Any] = {}
    for name, part in parts.items():
        given = dict(part)
        if (ring := given["ring"]) is None:
            made[name] = part
        for number in range(ring.count if ring else 0):
            if (copy := f"{name}_{number + 1}") in parts:
                raise Refusal(f"would make a second {copy}; rename one", f"{name}.ring")
            made[copy] = part.model_copy(update=_turned(given, ring, number) | {"ring": None})
    return made


def _turned(given: dict[str, Any], ring: Ring, number: int) -> dict[str, Any]:
    # Imported here, so that a scenario with no ring loads without the compiler.
    from rt_sim.core.vectors import Quat, Vec3
    from rt_sim.maths.rotations import about, compose, matrix

    turn = about(Vec3(*ring.axis), math.tau * number / ring.count)
    return {
        "position": tuple(matrix(turn) @ Vec3(*given["position"])),
        "attitude": tuple(compose(turn, Quat(*given["attitude"]))),
    }
