"""The gravity field at many points, for Python."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.kernel import kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.environment.gravity import GRAVITATIONAL_CONSTANT, field_at, link_gravity
from rt_sim.environment.gravity_setup import with_exact_sum
from rt_sim.environment.prepared import Prepared
from rt_sim.environment.world import CentralBody, World
from rt_sim.geometry.mesh import Reals

_POINTS_AT_ONCE = 256  # Python sees Ctrl-C between batches.


class FieldMap(NamedTuple):
    potential: Reals
    acceleration: Reals
    gradient: Reals


def uniform_body(prepared: Prepared, density: float, *, exact: bool) -> World:
    """A world that is just this closed shape, at rest."""
    measures = prepared.measures
    gm = GRAVITATIONAL_CONSTANT * density * measures.volume
    body = CentralBody(present=True, gm=gm, centroid=measures.centroid, radius=measures.radius)
    gravity = with_exact_sum(prepared.gravity) if exact else prepared.gravity
    return World(body=body, shape=prepared.shape, gravity=gravity)


def field_map(world: World, points_A: ArrayLike) -> FieldMap:
    """`field_at` for each row of x, y and z."""
    points = np.asarray(points_A, float).reshape(-1, 3)
    field = FieldMap(*(np.empty((len(points), *shape)) for shape in ((), (3,), (3, 3))))
    link_gravity(world)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        rows = slice(start, start + _POINTS_AT_ONCE)
        _fill(
            world,
            Table(Vec3, points[rows]),
            Table(float, field.potential[rows]),
            Table(Vec3, field.acceleration[rows]),
            Table(Mat3, field.gradient[rows]),
        )
    return field


@kernel
def _fill(
    world: World,
    points: Table[Vec3],
    potentials: Table[float],
    accelerations: Table[Vec3],
    gradients: Table[Mat3],
) -> None:
    for i in range(len(points)):
        potentials[i], accelerations[i], gradients[i] = field_at(world, points[i])
