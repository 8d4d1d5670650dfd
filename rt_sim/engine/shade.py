"""The sunlight on a device's face, past the bodies, the vehicles' colliders and other faces."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Vec3
from rt_sim.dynamics.bodies import Motion
from rt_sim.engine.hardware import Mount
from rt_sim.engine.model import Model, now
from rt_sim.engine.rows import next_row
from rt_sim.environment.penumbra import BEAMS, Beams, lit_share, shade_by_bodies
from rt_sim.environment.sunlight import full_sunlight, meets_sphere
from rt_sim.environment.world import toward_sun
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, norm, transpose
from rt_sim.surface.colliders import Collider, Collisions

_CLEAR = 1e-6
"""Nothing shades a point that lies inside it, or within so many metres of it."""


@job
def light_face(model: Model, index: int) -> None:
    mount, site, t = model.hardware.mounts[index], model.hardware.sites[index], now(model)
    motion = model.forest.motions[mount.body]
    centre = motion.position + motion.rotation @ mount.position
    R_SW = transpose(motion.rotation @ mount.rotation)
    share = share_of_sun(model, centre, R_SW.x * mount.width, R_SW.y * mount.height)
    way, flux = full_sunlight(model.world, t, centre)
    site.to_sun, site.sunlight = R_SW @ way, flux * share
    if mount.light_ring >= 0:
        row = model.rows.lights[next_row(model.rows, mount.light_ring)]
        row.t, row.lit_share, row.incidence = t, share, math.acos(clamp(site.to_sun.z, -1.0, 1.0))


@job
def share_of_sun(model: Model, centre: Vec3, x_side: Vec3, y_side: Vec3) -> float:
    """For a face with these sides, in W. The shadows of vehicles are sharp."""
    light, motions, t = model.light, model.forest.motions, now(model)
    shade_by_bodies(model.world, light, t, centre, x_side, y_side)
    share, way = lit_share(light), toward_sun(model.world, t, centre)[0]
    if share == 0.0:
        return 0.0
    reach = 0.5 * norm(x_side + y_side)
    count = BEAMS if reach > 0.0 else 1
    if count == 1:
        light.beams[0].is_lit = True
    for index in range(len(model.collisions.colliders)):
        collider = model.collisions.colliders[index]
        motion = motions[collider.body]
        offset = motion.position + motion.rotation @ collider.center - centre
        if meets_sphere(offset, way, collider.reach + reach, math.inf):
            back = transpose(motion.rotation)
            toward = back @ way
            for k in range(count):
                beam = light.beams[k]
                if beam.is_lit:
                    p = back @ (beam.point - motion.position)
                    beam.is_lit = not _enters(model.collisions, collider, p, toward)
    for index in range(len(model.hardware.mounts)):
        mount = model.hardware.mounts[index]
        if mount.width > 0.0:
            _shade_by_face(light, count, mount, motions[mount.body], centre, way, reach)
    return lit_share(light) if count > 1 else share * light.beams[0].is_lit


@inline
def _shade_by_face(
    light: Beams, count: int, mount: Mount, motion: Motion, centre: Vec3, way: Vec3, reach: float
) -> None:
    middle = motion.position + motion.rotation @ mount.position
    reach += 0.5 * math.hypot(mount.width, mount.height)
    if meets_sphere(middle - centre, way, reach, math.inf):
        R_SW = transpose(motion.rotation @ mount.rotation)
        d = R_SW @ way
        for k in range(count):
            p = R_SW @ (light.beams[k].point - middle)
            if p.z * d.z < 0.0 and abs(p.z) > _CLEAR:
                hit = p - d * (p.z / d.z)
                if 2.0 * abs(hit.x) < mount.width and 2.0 * abs(hit.y) < mount.height:
                    light.beams[k].is_lit = False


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
