"""The central body's gravity, in the body-fixed frame."""

import math

from rt_sim.core.jobs import job, link
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Mat3, Vec3
from rt_sim.environment.multipole import sum_group
from rt_sim.environment.polyhedron import STRIP_ROWS, sum_strips
from rt_sim.environment.world import World
from rt_sim.maths.lanes import WIDTH
from rt_sim.maths.linear import diagonal, outer

GRAVITATIONAL_CONSTANT = 6.6743e-11  # CODATA 2018


@job
def field_at(world: World, p_A: Vec3) -> tuple[float, Vec3, Mat3]:
    """The potential (positive), the acceleration and its gradient. All are always finite.

    The true gradient jumps across a facet and diverges on an edge, so take it off the surface.
    """
    gravity = world.gravity
    if len(gravity.strips) == 0:
        return _point_mass(world.body.gm, p_A - world.body.centroid)
    offset = p_A - gravity.polyhedron.centre
    if offset @ offset < gravity.polyhedron.exact_within**2:
        strips = len(gravity.strips) // (STRIP_ROWS * WIDTH)
        potential, acceleration, gradient = sum_strips(gravity.strips, 0, strips, p_A)
    else:
        potential, acceleration, gradient = sum_group(gravity, 0, p_A)
    scale = world.body.gm / gravity.polyhedron.volume
    return potential * scale, acceleration * scale, gradient * scale


def link_gravity(world: World) -> None:
    """Compile or load all that `field_at` can call in this world."""
    link(field_at)
    if len(world.gravity.strips) > 0:
        link(sum_strips, sum_group)


@inline
def _point_mass(gm: float, r: Vec3) -> tuple[float, Vec3, Mat3]:
    squared = r @ r
    if gm == 0.0 or squared < 1e-100:
        return 0.0, ZERO, ZERO_MATRIX
    inverse = 1.0 / squared
    potential = gm * math.sqrt(inverse)
    k = potential * inverse
    return potential, r * -k, outer(r, r) * (3.0 * k * inverse) - diagonal(k)
