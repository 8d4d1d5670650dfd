"""Whether two colliders lie in one another, as a stowed payload may in its host."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import kernel
from rt_sim.core.vectors import Vec3
from rt_sim.dynamics.bodies import Forest, root_of
from rt_sim.geometry.queries import nearest, ray
from rt_sim.maths.linear import norm, transpose, unit
from rt_sim.surface.colliders import Collider, Collisions

_SKINS = 4.0
"""An overlap of fewer skins than this is a touch."""
_ACROSS_THE_ATLAS = Vec3(0.0, 0.6, 0.8)


@job
def are_parted(forest: Forest, collisions: Collisions, index: int) -> bool:
    """Two vehicles that are joined do not collide, nor afterwards until they have come clear."""
    meeting, watch = collisions.meetings[index], collisions.watches[index]
    one, other = collisions.colliders[meeting.collider], collisions.colliders[meeting.other]
    if one.vehicle != other.vehicle and root_of(forest, one.body) == root_of(forest, other.body):
        watch.is_apart = False
    elif not watch.is_apart:
        watch.is_apart = not overlap(forest, collisions, index)
    return watch.is_apart


@job
def overlap(forest: Forest, collisions: Collisions, index: int) -> bool:
    meeting = collisions.meetings[index]
    one, other = collisions.colliders[meeting.collider], collisions.colliders[meeting.other]
    depth = _SKINS * meeting.skin
    return _enters(forest, collisions, one, other, depth) or _enters(
        forest, collisions, other, one, depth
    )


@kernel
def _enters(
    forest: Forest, collisions: Collisions, one: Collider, other: Collider, depth: float
) -> bool:
    motion, frame = forest.motions[one.body], forest.motions[other.body]
    back, atlas = transpose(frame.rotation), collisions.atlas
    rotation, origin = back @ motion.rotation, back @ (motion.position - frame.position)
    if norm(origin + rotation @ one.center - other.center) > one.reach + other.reach - depth:
        return False
    is_sphere = one.first_corner == one.last_corner
    if other.first_corner == other.last_corner:
        return is_sphere  # A polyhedron is tried the other way round.
    origin += other.shift
    inner = origin + rotation @ one.inner
    facet = ray(atlas, inner, _ACROSS_THE_ATLAS, math.inf)[1]
    if facet >= 0 and atlas.facets[facet].normal @ _ACROSS_THE_ATLAS > 0.0:
        return True
    if is_sphere:
        return norm(nearest(atlas, inner)[0] - inner) < one.reach - depth
    for k in range(one.first_edge, one.last_edge):
        edge = collisions.edges[k]
        span = edge.end - edge.start
        start = edge.start + (edge.left + edge.right + unit(span)) * depth
        distance, facet = ray(atlas, origin + rotation @ start, rotation @ span, math.inf)
        is_within = facet >= 0 and atlas.facets[facet].normal @ (rotation @ span) > 0.0
        if is_within or distance < norm(span) - 2.0 * depth:
            return True
    return False
