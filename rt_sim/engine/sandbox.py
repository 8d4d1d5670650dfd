"""Vehicles in the sandbox: handing them over and back, and stepping them with the grains.

A body that may touch grains is a guest in their problem, with the mobility that its joints give it.
The impulses that are found there then act on it, as forces that are held through the same step.
"""

import math

from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import X_AXIS, Y_AXIS, Z_AXIS, ZERO, Mat3, Vec3
from rt_sim.dynamics.articulated import clear_loads, factorise, respond
from rt_sim.dynamics.bodies import Group
from rt_sim.dynamics.inertia import add_load, add_point_mass
from rt_sim.dynamics.kinematics import place_bodies
from rt_sim.engine.loose_ground import frame_of, note_presses, over_ground
from rt_sim.engine.model import NANOSECONDS, Model, now, time_of_tick
from rt_sim.engine.motion import advance_groups
from rt_sim.engine.rows import HANDED_BACK, HANDED_OVER, UNCONVERGED, note_event
from rt_sim.environment.world import spin
from rt_sim.maths.linear import cross, norm, transpose
from rt_sim.surface.colliders import Collider
from rt_sim.surface.grains.records import Guest
from rt_sim.surface.presses import Foot

_LINGERING = 1.25
"""A vehicle is handed back at so many times the range, so that it does not flit to and fro."""


@inline
def _distance_of(model: Model, center: Vec3, top: float) -> float:
    """From the container, as if that reached up to `top`."""
    (x, y, z), plot = center, model.sandbox.venue.plot
    beside = max(math.sqrt(x * x + y * y) - plot.radius, 0.0)
    return math.sqrt(beside * beside + max(z - top, -plot.depth - z, 0.0) ** 2)


@inline
def _speed_of(foot: Foot, rotation: Mat3, velocity: Vec3, turning: Vec3) -> float:
    return norm(velocity + cross(turning, rotation @ foot.center)) + norm(turning) * foot.reach


@job
def watch_sandbox(model: Model) -> None:
    """At the end of a frame."""
    box, t, frame = model.sandbox, now(model), time_of_tick(model.settings, 1) / NANOSECONDS
    (R_GW, origin), turning = frame_of(model.world, box.venue.plot, t), spin(model.world, t)
    was_empty, box.occupancy.visitors = box.occupancy.visitors == 0, 0
    for index in range(len(model.vehicles)):
        vehicle, visit, nearest = model.vehicles[index], box.visits[index], math.inf
        for k in range(len(model.feet)):
            foot = model.feet[k]
            if vehicle.first <= foot.body < vehicle.last:
                motion = model.forest.motions[foot.body]
                center = R_GW @ (motion.position + motion.rotation @ foot.center - origin)
                velocity, rate = over_ground(motion, R_GW, turning)
                way = 2.0 * frame * _speed_of(foot, R_GW @ motion.rotation, velocity, rate)
                nearest = min(nearest, _distance_of(model, center, 0.0) - foot.reach - way)
        is_on = nearest < box.venue.range * (_LINGERING if visit.is_on else 1.0)
        if is_on != visit.is_on:
            note_event(model.rows, t, HANDED_OVER if is_on else HANDED_BACK, index, 0.0)
        visit.is_on = is_on
        box.occupancy.visitors += is_on
    for k in range(len(box.samplers)):
        mount = model.hardware.mounts[box.samplers[k]]
        model.hardware.sites[mount.index].is_in_sandbox = box.visits[mount.vehicle].is_on
    is_empty = box.occupancy.visitors == 0
    for k in range(len(box.presses) if is_empty and not was_empty else 0):
        box.presses[k].force, box.presses[k].torque, box.presses[k].load = ZERO, ZERO, 0.0
    for k in range(len(box.gaits) if is_empty and not was_empty else 0):
        box.gaits[k].acceleration = box.gaits[k].angular_acceleration = ZERO
    if not (is_empty and was_empty) or model.clock.tick == 0:
        call_address(box.venue.log, ())


@job
def advance_with_grains(model: Model, start: float, span: float) -> None:
    box, left = model.sandbox, span
    while left > 0.0:
        t = start + (span - left)
        R_GW, origin = frame_of(model.world, box.venue.plot, t)
        _invite_guests(model, R_GW, origin, spin(model.world, t))
        _find_mobilities(model, R_GW)
        _open_intakes(model, R_GW, origin)
        box.bed.party.t, box.bed.party.span, failures = t, left, box.bed.progress.unconverged
        call_address(box.venue.step, ())
        h = box.bed.progress.step
        if box.bed.progress.unconverged > failures and _is_power_of_ten(failures + 1):
            note_event(model.rows, t, UNCONVERGED, failures + 1, box.bed.progress.residual)
        _take_loads(model, transpose(R_GW), origin)
        for index in range(len(model.groups)):
            note_presses(model, model.groups[index], box.presses, t, h)
        _take_samples(model, transpose(R_GW), h)
        advance_groups(model, t, h)
        R_GW = frame_of(model.world, box.venue.plot, t + h)[0]
        for k in range(len(model.feet)):
            gait, motion = box.gaits[k], model.forest.motions[model.feet[k].body]
            velocity, rate = over_ground(motion, R_GW, spin(model.world, t + h))
            gait.acceleration = (velocity - gait.velocity) / h
            gait.angular_acceleration = (rate - gait.spin) / h
        left -= h


@inline
def _is_power_of_ten(count: int) -> bool:
    while count % 10 == 0:
        count //= 10
    return count == 1


@kernel
def _invite_guests(model: Model, R_GW: Mat3, origin: Vec3, turning: Vec3) -> None:
    bed = model.sandbox.bed
    bed.party.guests = 0
    for index in range(len(model.feet)):
        foot, gait = model.feet[index], model.sandbox.gaits[index]
        motion, guest = model.forest.motions[foot.body], bed.guests[bed.party.guests]
        gait.velocity, gait.spin = over_ground(motion, R_GW, turning)
        guest.body, guest.velocity, guest.spin = foot.body, gait.velocity, gait.spin
        guest.position, guest.rotation = R_GW @ (motion.position - origin), R_GW @ motion.rotation
        # The last step shows what motors, stops and tethers do, which no simple sum would.
        guest.acceleration = gait.acceleration
        guest.angular_acceleration = gait.angular_acceleration
        guest.speed, is_near = 0.0, False
        for k in range(foot.first_collider, foot.last_collider):
            probe, collider = bed.probes[k], model.collisions.colliders[k]
            probe.center = guest.position + guest.rotation @ collider.center
            gap = _distance_of(model, probe.center, bed.recipe.ceiling) - collider.reach
            probe.guest = bed.party.guests if gap < model.sandbox.venue.range else -1
            probe.friction, probe.adhesion = model.soles[k].friction, model.soles[k].adhesion
            if probe.guest >= 0:
                guest.speed, is_near = max(guest.speed, _fastest_of(model, collider, guest)), True
        bed.party.guests += is_near


@inline
def _fastest_of(model: Model, collider: Collider, guest: Guest) -> float:
    """Of its corners; or of a sphere's centre."""
    back = transpose(guest.rotation)
    velocity, turning = back @ guest.velocity, back @ guest.spin
    fastest = norm(velocity + cross(turning, collider.center))
    for k in range(collider.first_corner, collider.last_corner):
        fastest = max(fastest, norm(velocity + cross(turning, model.collisions.corners[k].at)))
    return fastest


@inline
def _group_of(model: Model, body: int) -> Group:
    index = 0
    while body >= model.groups[index].last:
        index += 1
    return model.groups[index]


@kernel
def _find_mobilities(model: Model, R_GW: Mat3) -> None:
    """And take the grains' own part out of each guest's last acceleration."""
    forest, bed, count = model.forest, model.sandbox.bed, model.sandbox.bed.party.guests
    for j in range(count):
        body = bed.guests[j].body
        group = _group_of(model, body)
        if j == 0 or bed.guests[j - 1].body < group.first:
            _ready(model, group, R_GW)
        for k in range(6):
            axis = (X_AXIS, Y_AXIS, Z_AXIS)[k % 3]
            push = transpose(R_GW) @ axis
            clear_loads(forest, group)
            add_load(forest.inertias[body], ZERO, push if k < 3 else ZERO, ZERO if k < 3 else push)
            respond(forest, group)
            for i in range(count):
                block = bed.mobilities[i * count + j]
                linear, angular = _answer(model, group, bed.guests[i], R_GW)
                if k < 3:
                    block.by_push = _with_column(block.by_push, linear)
                    block.spin_by_push = _with_column(block.spin_by_push, angular)
                else:
                    block.by_twist = _with_column(block.by_twist, linear)
                    block.spin_by_twist = _with_column(block.spin_by_twist, angular)


@inline
def _ready(model: Model, group: Group, R_GW: Mat3) -> None:
    forest, box = model.forest, model.sandbox
    factorise(forest, group)
    clear_loads(forest, group)
    for k in range(len(box.presses)):
        body = model.collisions.colliders[k].body
        if group.first <= body < group.last:
            add_load(forest.inertias[body], ZERO, box.presses[k].force, box.presses[k].torque)
    respond(forest, group)
    for i in range(box.bed.party.guests):
        guest = box.bed.guests[i]
        linear, angular = _answer(model, group, guest, R_GW)
        guest.acceleration -= linear
        guest.angular_acceleration -= angular


@inline
def _answer(model: Model, group: Group, guest: Guest, R_GW: Mat3) -> tuple[Vec3, Vec3]:
    if not group.first <= guest.body < group.last:
        return ZERO, ZERO
    own = model.forest.inertias[guest.body]
    return R_GW @ own.acceleration, R_GW @ own.angular_acceleration


@inline
def _with_column(m: Mat3, column: Vec3) -> Mat3:
    """The others move left, so three calls fill it."""
    return transpose(Mat3(transpose(m).y, transpose(m).z, column))


@inline
def _take_loads(model: Model, R_WG: Mat3, origin: Vec3) -> None:
    box = model.sandbox
    for k in range(len(box.presses)):
        press, probe = box.presses[k], box.bed.probes[k]
        press.force, press.torque = R_WG @ probe.force, R_WG @ probe.torque
        press.load, press.place = probe.load, origin + R_WG @ probe.place


@inline
def _open_intakes(model: Model, R_GW: Mat3, origin: Vec3) -> None:
    box = model.sandbox
    for k in range(len(box.samplers)):
        mount, site = model.hardware.mounts[box.samplers[k]], model.hardware.sites[box.samplers[k]]
        motion, intake = model.forest.motions[mount.body], box.bed.intakes[k]
        intake.radius, intake.half_length = site.intake.radius, 0.5 * site.intake.length
        intake.axis = R_GW @ (motion.rotation @ (mount.rotation @ Z_AXIS))
        mouth = R_GW @ (motion.position + motion.rotation @ mount.position - origin)
        intake.center = mouth - intake.axis * intake.half_length
        intake.room = site.intake.capacity - site.gathered


@inline
def _take_samples(model: Model, R_WG: Mat3, h: float) -> None:
    """Their mass joins the body, and the step brings it their momentum."""
    box = model.sandbox
    for k in range(len(box.samplers)):
        mount, intake = model.hardware.mounts[box.samplers[k]], box.bed.intakes[k]
        if intake.mass == 0.0:
            continue
        model.hardware.sites[box.samplers[k]].gathered += intake.mass
        point = mount.position - mount.rotation @ Z_AXIS * intake.half_length
        add_point_mass(model.forest.states[mount.body], point, intake.mass)
        for index in range(len(model.feet)):
            foot, gait = model.feet[index], box.gaits[index]
            if foot.body == mount.body:
                arm = model.forest.motions[foot.body].rotation @ point
                carried = R_WG @ gait.velocity + cross(R_WG @ gait.spin, arm)
                force = (R_WG @ intake.momentum - carried * intake.mass) / h
                box.presses[foot.first_collider].force += force
                box.presses[foot.first_collider].torque += cross(arm, force)
        place_bodies(model.forest, _group_of(model, mount.body))
