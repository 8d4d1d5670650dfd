"""East, north and up at a place on a body, in that body's frame."""

import math

from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Y_AXIS, Z_AXIS, Mat3, Vec3
from rt_sim.maths.linear import cross, unit


@inline
def compass(place: Vec3) -> Mat3:
    """As rows. Up is away from the origin, and a pole is taken to be at longitude zero."""
    up = unit(place) if place @ place > 0.0 else Z_AXIS
    east = unit(cross(Z_AXIS, up)) if up.x * up.x + up.y * up.y > 1e-24 else Y_AXIS
    return Mat3(east, cross(up, east), up)


@inline
def sky_angles(place: Vec3, direction: Vec3) -> tuple[float, float]:
    """The azimuth, from north toward east, and the elevation."""
    east, north, up = compass(place) @ direction
    return math.atan2(east, north) % math.tau, math.atan2(up, math.hypot(east, north))
