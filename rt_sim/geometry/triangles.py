"""Points and triangles."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.maths.linear import clamp, cross


@inline
def closest_on_segment(p: Vec3, a: Vec3, b: Vec3) -> Vec3:
    edge = b - a
    squared = edge @ edge
    return a + edge * clamp(((p - a) @ edge) / squared, 0.0, 1.0) if squared > 0.0 else a


@job
def closest_on_triangle(p: Vec3, a: Vec3, b: Vec3, c: Vec3) -> Vec3:
    """The point of a triangle that is nearest to p. The triangle may have no area."""
    normal = cross(b - a, c - a)
    closest, least = a, (p - a) @ (p - a)
    over_face = True
    for _ in range(3):
        if not cross(b - a, p - a) @ normal > 0.0:
            over_face = False
            point = closest_on_segment(p, a, b)
            squared = (p - point) @ (p - point)
            if squared < least:
                closest, least = point, squared
        a, b, c = b, c, a
    return p - normal * (((p - a) @ normal) / (normal @ normal)) if over_face else closest
