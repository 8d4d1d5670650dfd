"""Prescribed motion: a vehicle that stands or drives on the ground, through steps of any length."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import X_AXIS, Z_AXIS, ZERO, Quat, Vec3
from rt_sim.dynamics.bodies import Group
from rt_sim.dynamics.kinematics import place_bodies
from rt_sim.engine.field import weigh_bodies
from rt_sim.engine.model import GROUP, Model, now
from rt_sim.engine.operations import Course, Progress
from rt_sim.engine.rows import ARRIVED, next_row, note_event
from rt_sim.environment.world import World, body_attitude, body_rotation, spin
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, cross, norm, transpose, unit
from rt_sim.maths.rotations import (
    about,
    angle_between,
    compose,
    conjugate,
    matrix,
    rotation_vector,
    shortest_turn,
)

_STRIDE = 2.0
"""In metres: the longest between two looks at the ground."""
_NUDGE = 1e-3
"""In metres: over which a pose is differenced, to give its rates."""


@job
def follow_courses(model: Model, start: float, span: float) -> None:
    for index in range(len(model.courses.courses)):
        course, progress = model.courses.courses[index], model.courses.progress[index]
        place = model.vehicles[course.vehicle].group
        model.running.kind, model.running.index = GROUP, place
        group = model.groups[place]
        weigh_bodies(model, group, start)
        _feel(model, group, start, span, False)
        has_power = course.battery < 0 or not model.charges[course.battery].is_flat
        _drive(model, course, progress, start, span, has_power)
        _move_joints(model, group, span)
        take_pose(model, index, start + span, has_power)
        weigh_bodies(model, group, start + span)
        _feel(model, group, start + span, span, True)


@job
def ground_along(world: World, direction_A: Vec3) -> Vec3:
    """The outermost."""
    way, outside = unit(direction_A), 1.01 * world.body.radius
    distance = ray(world.shape, way * outside, -way, outside)[0]
    if distance == math.inf:
        raise RunError("its route passes where there is no ground; move its waypoints")
    return way * (outside - distance)


@inline
def _weight(model: Model, body: int, t: float) -> Vec3:
    """For a unit of mass at rest on the turning body, in A."""
    motion, turning = model.forest.motions[body], spin(model.world, t)
    felt = motion.gravity - cross(turning, cross(turning, motion.position))
    return transpose(body_rotation(model.world, t)) @ felt


@job
def _drive(
    model: Model, course: Course, progress: Progress, t: float, span: float, has_power: bool
) -> None:
    left, work = span, 0.0
    weight, first_up = (
        _weight(model, model.vehicles[course.vehicle].first, t),
        unit(progress.ground),
    )
    while left > 1e-12 * span:
        waited = min(progress.waiting, left)
        progress.waiting, left = progress.waiting - waited, left - waited
        if not (left > 0.0 and has_power and progress.next_stop < course.last_stop):
            break
        stop, here = model.courses.stops[progress.next_stop], progress.ground
        to_go = angle_between(here, stop.way) * norm(here)
        stride = min(_STRIDE, course.speed * left, to_go)
        if to_go > _NUDGE:
            progress.heading = unit(cross(cross(here, stop.way), here))
        move = _ground_ahead(model.world, progress, stride) - here
        # A stride of a few nanoseconds can be lost in the rounding of its place.
        taken = max(norm(move), 0.5 * stride) / course.speed
        if taken > left or stride == course.speed * left < to_go:
            stride, taken = stride * left / taken, left  # A slope makes the way longer.
            move = _ground_ahead(model.world, progress, stride) - here
        felt = matrix(shortest_turn(first_up, here)) @ weight
        lifting, rolling = -(felt @ move), course.rolling_resistance * norm(cross(felt, move))
        work += course.mass * max(lifting + rolling, 0.0)
        progress.ground, left = here + move, left - taken
        progress.heading = unit(cross(cross(progress.ground, progress.heading), progress.ground))
        progress.distance += norm(move)
        progress.climbed += max(lifting, 0.0) / norm(felt) if norm(felt) > 0.0 else 0.0
        if to_go - stride < 1e-6:
            progress.next_stop, progress.waiting = progress.next_stop + 1, stop.wait
            number = float(progress.next_stop - course.first_stop)
            note_event(model.rows, t + span - left, ARRIVED, course.vehicle, number)
    progress.power = work / course.efficiency / span
    progress.energy += work / course.efficiency


@inline
def _ground_ahead(world: World, progress: Progress, stride: float) -> Vec3:
    tangent = norm(progress.ground) * math.tan(stride / norm(progress.ground))
    return ground_along(world, progress.ground + progress.heading * tangent)


@job
def _pose(world: World, course: Course, ground: Vec3, heading: Vec3) -> tuple[Vec3, Quat]:
    """In A."""
    up = unit(ground)
    if course.footprint > 0.0:
        ahead, aside = heading * course.footprint, cross(up, heading) * course.footprint
        along = ground_along(world, ground + ahead) - ground_along(world, ground - ahead)
        across = ground_along(world, ground + aside) - ground_along(world, ground - aside)
        heading, up = unit(along), unit(cross(along, across))
    tilt = shortest_turn(Z_AXIS, up)
    forward = transpose(matrix(tilt)) @ heading
    level = compose(tilt, about(Z_AXIS, math.atan2(forward.y, forward.x)))
    return ground + up * course.height, compose(level, course.attitude)


@job
def take_pose(model: Model, index: int, t: float, has_power: bool) -> None:
    """Put a vehicle where its progress says, and place its bodies."""
    world, course, progress = (
        model.world,
        model.courses.courses[index],
        model.courses.progress[index],
    )
    vehicle = model.vehicles[course.vehicle]
    position, attitude = _pose(world, course, progress.ground, progress.heading)
    velocity = turning = ZERO
    if has_power and progress.waiting == 0.0 and progress.next_stop < course.last_stop:
        ahead = _ground_ahead(world, progress, _NUDGE)
        later, turned = _pose(world, course, ahead, progress.heading)
        rate = course.speed / norm(ahead - progress.ground)
        velocity = (later - position) * rate
        turning = rotation_vector(compose(conjugate(attitude), turned)) * rate
    q_WA, spin_W, at = (
        body_attitude(world, t),
        spin(world, t),
        model.forest.states[vehicle.first].at,
    )
    at.position, at.attitude = matrix(q_WA) @ position, compose(q_WA, attitude)
    at.velocity = matrix(q_WA) @ velocity + cross(spin_W, at.position)
    at.angular_velocity = turning + transpose(matrix(at.attitude)) @ spin_W
    place_bodies(model.forest, model.groups[vehicle.group])


@inline
def _move_joints(model: Model, group: Group, h: float) -> None:
    """Each goes where its drive wants it. One that has none, or is given only an effort, stays."""
    for i in range(group.first + 1, group.last):
        body, at = model.forest.bodies[i], model.forest.states[i].at
        drive, position, rate = model.forest.motions[i].drive.joint, at.position.x, 0.0
        if body.gear.prescribed:
            position += h * (at.velocity.x + h * (drive.acceleration / 2.0 + h * drive.jerk / 6.0))
            rate = at.velocity.x + h * (drive.acceleration + h * drive.jerk / 2.0)
        elif body.driven and drive.servo and drive.friction < drive.most_effort:
            position, rate = drive.target + drive.target_rate * h, drive.target_rate
        if body.limited and not body.low <= position <= body.high:
            position, rate = clamp(position, body.low, body.high), 0.0
        both = Vec3(1.0, 1.0, 0.0) if body.gear.mesh_stiffness > 0.0 else X_AXIS
        at.position, at.velocity, at.angular_velocity = both * position, both * rate, ZERO


@inline
def _feel(model: Model, group: Group, t: float, h: float, is_end: bool) -> None:
    """What an inertial sensor felt, from the two ends of a span.

    The sums are in A, where little changes however far the central body turns in the span.
    """
    for i in range(group.first, group.last):
        motion, sensed = model.forest.motions[i], model.forest.states[i].sensed
        if not model.forest.bodies[i].senses:
            continue
        q_AW, spin_W = conjugate(body_attitude(model.world, t)), spin(model.world, t)
        R_AW, q_AB, start = matrix(q_AW), compose(q_AW, motion.attitude), motion.start
        velocity, turning = R_AW @ motion.velocity, R_AW @ spin_W
        falling = R_AW @ (motion.gravity - cross(spin_W, motion.velocity))
        if not is_end:
            start.attitude, start.angular_velocity = q_AB, turning
            start.velocity = velocity + falling * (0.5 * h)
            continue
        turn = rotation_vector(compose(conjugate(start.attitude), q_AB))
        R_BA = transpose(matrix(compose(start.attitude, about(unit(turn), 0.5 * norm(turn)))))
        sensed.turn += turn + R_BA @ (start.angular_velocity + turning) * (0.5 * h)
        sensed.push += R_BA @ (velocity - falling * (0.5 * h) - start.velocity)


@job
def log_routes(model: Model) -> None:
    world, t = model.world, now(model)
    for index in range(len(model.courses.courses)):
        course, progress = model.courses.courses[index], model.courses.progress[index]
        if course.ring < 0:
            continue
        vehicle, ground = model.vehicles[course.vehicle], progress.ground
        weigh_bodies(model, model.groups[vehicle.group], t)
        level = compose(model.forest.motions[vehicle.first].attitude, conjugate(course.attitude))
        up = transpose(body_rotation(world, t)) @ (matrix(level) @ Z_AXIS)
        row = model.rows.routes[next_row(model.rows, course.ring)]
        row.t, row.latitude = t, math.atan2(ground.z, math.hypot(ground.x, ground.y))
        row.longitude = math.atan2(ground.y, ground.x) % math.tau
        row.altitude = norm(ground) - world.relief.grid.radius
        row.tilt = angle_between(up, -_weight(model, vehicle.first, t))
        row.distance, row.climbed = progress.distance, progress.climbed
        row.power, row.energy = progress.power, progress.energy
        row.waypoints = course.last_stop - progress.next_stop
