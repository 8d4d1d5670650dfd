"""Finding the pairs of features that matter in the coming step, at no cost while they are far."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.dynamics.bodies import NO_BODY, Forest, Group, Motion
from rt_sim.dynamics.kinematics import acceleration_at, velocity_at
from rt_sim.environment.world import World, body_rotation, hard_ground, spin
from rt_sim.geometry.queries import facets_near, nearest
from rt_sim.geometry.shape import Shape
from rt_sim.maths.linear import cross, norm, transpose, unit
from rt_sim.surface.colliders import FOUNDATION, GROUND, Collider, Collisions, Meeting, Pair
from rt_sim.surface.features import CORNER, add_pair, key_of, pair_corners, pair_sphere
from rt_sim.surface.overlap import are_parted
from rt_sim.surface.polygons import press_polygons
from rt_sim.surface.ridges import is_beyond_a_face, pair_ridges

_NEAR = 0.5
"""Within this share of its reach from a surface a collider is paired, and moves no more a step."""


@inline
def time_to_cover(distance: float, speed: float, acceleration: float) -> float:
    """When speed × t + acceleration × t²/2 first rises to the distance; infinity if never."""
    square = speed * speed + 2.0 * acceleration * distance
    if square < 0.0:
        return math.inf
    if speed > 0.0:
        return 2.0 * distance / (speed + math.sqrt(square))
    return (math.sqrt(square) - speed) / acceleration if acceleration > 0.0 else math.inf


@inline
def _approach(
    motion: Motion, collider: Collider, center: Vec3, velocity: Vec3, rate: Vec3, turning: Vec3
) -> tuple[float, float]:
    """Bounds on the speed of a collider's points in a turning frame, and on that speed's rate.

    The motion of its centre is given from the frame's origin.
    """
    speed = norm(velocity - cross(turning, center))
    rising = 2.0 * (norm(rate) + norm(turning) * (norm(velocity) + speed))
    if collider.last_corner > collider.first_corner:
        speed += norm(motion.angular_velocity - turning) * collider.reach
        rising += 2.0 * norm(motion.angular_acceleration) * collider.reach
    return speed, rising


@job
def find_pairs(
    world: World, forest: Forest, collisions: Collisions, group: Group, t: float, h: float
) -> float:
    """List the group's pairs for a step of at most h. Gives the step that the list covers."""
    collisions.tally.pairs = 0
    R_AW, ground_turning = transpose(body_rotation(world, t)), spin(world, t)
    for index in range(group.first_meeting, group.last_meeting):
        meeting, watch = collisions.meetings[index], collisions.watches[index]
        collider = collisions.colliders[meeting.collider]
        motion, reach = forest.motions[collider.body], collider.reach
        arm = motion.rotation @ collider.center
        center, velocity = motion.position + arm, velocity_at(motion, arm)
        rate, turning, back = acceleration_at(motion, arm), ground_turning, R_AW
        if meeting.other != GROUND:
            other = forest.motions[collisions.colliders[meeting.other].body]
            center, velocity = center - other.position, velocity - other.velocity
            rate -= other.acceleration + cross(other.angular_acceleration, center)
            turning, back = other.angular_velocity, transpose(other.rotation)
        speed, rising = _approach(motion, collider, center, velocity, rate, turning)

        center, travel = back @ center, (speed + 0.5 * rising * h) * h
        moved = norm(center - watch.measured_at)
        if watch.distance - moved - reach > travel + _NEAR * reach:
            continue
        if watch.distance < 0.0 or moved > 0.25 * _NEAR * reach:
            watch.measured_at, moved = center, 0.0
            watch.distance = _distance_from(world, collisions, meeting, center)
        if meeting.other != GROUND and not are_parted(forest, collisions, index):
            continue
        clearance = watch.distance - moved - reach
        if clearance > _NEAR * reach:
            h = min(h, time_to_cover(clearance, speed, rising))
        else:
            h = min(h, time_to_cover(_NEAR * reach, speed, rising))
            travel = (speed + 0.5 * rising * h) * h
            pair_meeting(world, forest, collisions, index, R_AW, 1.5 * travel + 0.02 * reach)
    return h


@inline
def _distance_from(world: World, collisions: Collisions, meeting: Meeting, point: Vec3) -> float:
    """To the second of a meeting, at least, from a point in its frame."""
    if meeting.other == GROUND:
        return norm(nearest(hard_ground(world), point)[0] - point)
    other = collisions.colliders[meeting.other]
    outside = norm(point - other.center) - other.reach
    is_far = outside > other.reach + 2.0 * collisions.colliders[meeting.collider].reach
    if is_far or other.last_corner == other.first_corner:
        return max(outside, 0.0)
    return norm(nearest(collisions.atlas, point + other.shift)[0] - point - other.shift)


@job
def pair_meeting(
    world: World, forest: Forest, collisions: Collisions, index: int, R_AW: Mat3, margin: float
) -> None:
    """Add one meeting's pairs whose gap is within the margin."""
    meeting, tally, first = collisions.meetings[index], collisions.tally, collisions.tally.pairs
    collider, other_body = collisions.colliders[meeting.collider], NO_BODY
    motion = forest.motions[collider.body]
    tally.meeting, tally.margin, tally.swing = index, margin, margin / collider.reach
    if meeting.other == GROUND:
        _pair_with_mesh(
            collisions, hard_ground(world), R_AW @ motion.rotation, R_AW @ motion.position
        )
    else:
        other = collisions.colliders[meeting.other]
        other_body, frame = other.body, forest.motions[other.body]
        back = transpose(frame.rotation)
        rotation, origin = back @ motion.rotation, back @ (motion.position - frame.position)
        if other.last_corner > other.first_corner:
            _pair_with_mesh(collisions, collisions.atlas, rotation, origin + other.shift)
        else:
            _pair_spheres(
                collisions, collider, transpose(rotation) @ (other.center - origin), other.reach
            )
    for i in range(first, tally.pairs):
        pair, R_WB = collisions.pairs[i], motion.rotation
        pair.arm, pair.lever, pair.normal = R_WB @ pair.arm, R_WB @ pair.lever, R_WB @ pair.normal
        pair.body, pair.other = collider.body, other_body
        _find_grip(collisions, pair, R_AW @ (motion.position + pair.arm + pair.lever))


@inline
def _pair_spheres(collisions: Collisions, collider: Collider, center: Vec3, radius: float) -> None:
    apart, both = collider.center - center, collider.reach + radius
    pair = add_pair(
        collisions, key_of(CORNER, 0, 0), collider.center, unit(apart), norm(apart) - both
    )
    pair.lever, pair.bears, pair.share = pair.normal * -collider.reach, True, 1.0
    pair.bend = 1.0 / both


@inline
def _find_grip(collisions: Collisions, pair: Pair, p_A: Vec3) -> None:
    own, surface = collisions.meetings[pair.meeting].grip, collisions.rules.between_vehicles
    if pair.other == NO_BODY:
        surface = collisions.rules.ground
        for k in range(len(collisions.regions)):
            if norm(p_A - collisions.regions[k].center) <= collisions.regions[k].radius:
                surface = collisions.regions[k].grip
    pair.grip.restitution = own.restitution * surface.restitution
    pair.grip.friction = own.friction * surface.friction
    pair.grip.rolling_resistance = own.rolling_resistance * surface.rolling_resistance
    pair.grip.spinning_resistance = own.spinning_resistance * surface.spinning_resistance


@kernel
def _pair_with_mesh(collisions: Collisions, shape: Shape, R_AB: Mat3, origin: Vec3) -> None:
    """A is the shape's frame, and the origin is the body's in it."""
    tally, R_BA = collisions.tally, transpose(R_AB)
    meeting = collisions.meetings[tally.meeting]
    collider = collisions.colliders[meeting.collider]
    is_sphere = collider.first_corner == collider.last_corner
    search = tally.margin if is_sphere else max(tally.margin, meeting.thickness)
    found = facets_near(
        shape, origin + R_AB @ collider.center, collider.reach + search, collisions.nearby
    )
    if found > len(collisions.nearby):
        raise RunError("its collider spans too many facets; use a coarser shape")
    tally.patches, is_close = 0, is_sphere
    for i in range(found):
        facet, patch = shape.facets[collisions.nearby[i]], collisions.patches[tally.patches]
        patch.facet, patch.normal = collisions.nearby[i], R_BA @ facet.normal
        patch.a = R_BA @ (shape.vertices[facet.a] - origin)
        lowest = -math.inf if is_sphere else math.inf
        for k in range(collider.first_corner, collider.last_corner):
            lowest = min(lowest, patch.normal @ (collisions.corners[k].at - patch.a))
        if lowest > search or facet.normal @ facet.normal == 0.0:
            continue
        patch.b = R_BA @ (shape.vertices[facet.b] - origin)
        patch.c = R_BA @ (shape.vertices[facet.c] - origin)
        if not is_beyond_a_face(collisions, collider, patch.a, patch.b, patch.c, search):
            patch.is_close = lowest <= tally.margin
            is_close |= patch.is_close
            tally.patches += 1

    if is_sphere:
        pair_sphere(collisions)
    elif is_close:
        pair_corners(collisions)
        pair_ridges(collisions, shape, R_BA)
        if collisions.rules.law == FOUNDATION:
            press_polygons(collisions, shape, R_BA)


@job
def may_meet(
    world: World,
    forest: Forest,
    collisions: Collisions,
    crowd: Group,
    first: int,
    t: float,
    span: float,
) -> bool:
    """Whether the two of any meeting from the `first` on could touch within the span."""
    turning = spin(world, t)
    for index in range(first, crowd.last_meeting):
        meeting = collisions.meetings[index]
        apart, closing, room = ZERO, ZERO, 0.0
        for sign in (1.0, -1.0):
            collider = collisions.colliders[meeting.collider if sign > 0.0 else meeting.other]
            motion = forest.motions[collider.body]
            arm = motion.rotation @ collider.center
            center, velocity = motion.position + arm, velocity_at(motion, arm)
            apart, closing = apart + center * sign, closing + velocity * sign
            speed = norm(motion.angular_velocity) * (norm(arm) + collider.reach)
            speed += norm(acceleration_at(motion, arm)) * span
            if norm(center) - collider.reach - 2.0 * norm(velocity) * span < world.body.radius:
                speed += norm(velocity - cross(turning, center))  # It may bounce.
            room += 2.0 * (collider.reach + speed * span)
        if norm(apart) < room + 2.0 * norm(closing) * span:
            return True
    return False
