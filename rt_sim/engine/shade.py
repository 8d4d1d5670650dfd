"""The sunlight on a device's face, past the bodies, the vehicles' colliders and other faces."""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import Vec3
from rt_sim.engine.model import Model, now
from rt_sim.engine.rows import next_row
from rt_sim.environment.sunlight import SOLAR_CONSTANT, sunlight
from rt_sim.environment.world import toward_sun
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, transpose
from rt_sim.surface.colliders import Collider, Collisions

_POINTS, _STRIDE = 144, 89
"""A Fibonacci lattice, in which no two points share a row or a column."""
_CLEAR = 1e-6
"""Nothing shades a point that lies inside it, or within so many metres of it."""


@job
def light_face(model: Model, index: int) -> None:
    mount, site, t = model.hardware.mounts[index], model.hardware.sites[index], now(model)
    motion = model.forest.motions[mount.body]
    centre = motion.position + motion.rotation @ mount.position
    rotation, total = motion.rotation @ mount.rotation, 0.0
    count = _POINTS if mount.width > 0.0 else 1
    for k in range(count):
        x, y = (k + 0.5) / count - 0.5, (k * _STRIDE % count + 0.5) / count - 0.5
        point = centre + rotation @ Vec3(x * mount.width, y * mount.height, 0.0)
        way, flux = sunlight(model.world, t, point)
        if flux > 0.0 and not _is_behind_vehicle(model, point, way):
            total += flux
    site.sunlight = total / count
    way, distance = toward_sun(model.world, t, centre)
    site.to_sun = transpose(rotation) @ way
    if mount.light_ring >= 0:
        row = model.rows.lights[next_row(model.rows, mount.light_ring)]
        row.t, row.incidence = t, math.acos(clamp(site.to_sun.z, -1.0, 1.0))
        row.lit_share = min(
            site.sunlight * (distance / ASTRONOMICAL_UNIT) ** 2 / SOLAR_CONSTANT, 1.0
        )


@kernel
def _is_behind_vehicle(model: Model, point: Vec3, way: Vec3) -> bool:
    for index in range(len(model.collisions.colliders)):
        collider = model.collisions.colliders[index]
        motion = model.forest.motions[collider.body]
        back = transpose(motion.rotation)
        if _enters(model.collisions, collider, back @ (point - motion.position), back @ way):
            return True
    for index in range(len(model.hardware.mounts)):
        mount = model.hardware.mounts[index]
        if mount.width > 0.0:
            motion = model.forest.motions[mount.body]
            back, R_SB = transpose(motion.rotation), transpose(mount.rotation)
            p, d = R_SB @ (back @ (point - motion.position) - mount.position), R_SB @ (back @ way)
            hit = p - d * (p.z / d.z)
            is_ahead = p.z * d.z < 0.0 and abs(p.z) > _CLEAR
            if is_ahead and 2.0 * abs(hit.x) < mount.width and 2.0 * abs(hit.y) < mount.height:
                return True
    return False


@inline
def _enters(collisions: Collisions, collider: Collider, p: Vec3, way: Vec3) -> bool:
    """In the body's frame. A convex one is entered at the last plane that is crossed inward."""
    ahead = (collider.center - p) @ way
    aside = collider.center - p - way * ahead
    if aside @ aside >= collider.reach**2:
        return False
    half = math.sqrt(collider.reach**2 - aside @ aside)
    if collider.last_corner == collider.first_corner:
        return ahead - half > _CLEAR
    if collider.last_face == collider.first_face:
        start = p + way * max(ahead - half - _CLEAR, _CLEAR) + collider.shift
        facet = ray(collisions.atlas, start, way, 2.0 * half)[1] if ahead + half > 0.0 else -1
        return facet >= 0 and collisions.atlas.facets[facet].normal @ way < 0.0
    enters, leaves = -math.inf, math.inf
    for k in range(collider.first_face, collider.last_face):
        face = collisions.faces[k]
        closing, height = face.normal @ way, face.normal @ p - face.offset
        if closing < 0.0:
            enters = max(enters, -height / closing)
        elif closing > 0.0:
            leaves = min(leaves, -height / closing)
        elif height > 0.0:
            return False
    return _CLEAR < enters < leaves
