"""What is true at the end of a frame: its soundness, its events and its log rows."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import IDENTITY
from rt_sim.dynamics.bodies import BALL
from rt_sim.engine.courses import log_routes
from rt_sim.engine.field import is_buried
from rt_sim.engine.heating import log_heat
from rt_sim.engine.model import GROUP, Model, now
from rt_sim.engine.other_bodies import describe_from_other, log_sky
from rt_sim.engine.power import log_power
from rt_sim.engine.rows import BURIED, REST, TETHER_BURIED, TruthRow, next_row, note_event
from rt_sim.engine.sight import log_sightlines
from rt_sim.environment.sky import NOBODY
from rt_sim.environment.world import body_rotation, spin
from rt_sim.maths.linear import cross, norm, transpose
from rt_sim.maths.rotations import rotation_vector

_AT_REST, _MOVING = 1e-8, 1e-5
"""Speeds, in m/s and rad/s, below which a vehicle is at rest, and above which it moves again."""


@inline
def check_finite(model: Model) -> None:
    for index in range(len(model.groups)):
        group, total = model.groups[index], 0.0
        for i in range(group.first, group.last):
            motion = model.forest.motions[i]
            total += motion.position @ motion.velocity + motion.attitude.w
            total += motion.angular_velocity @ motion.angular_velocity
        for i in range(group.first_tether, group.last_tether):
            first = model.tethers.tethers[i].first_node
            for k in range(first, first + model.tethers.lines[i].segments):
                total += model.tethers.nodes[k].position @ model.tethers.nodes[k].velocity
        if not math.isfinite(total):
            model.running.kind, model.running.index = GROUP, index
            raise RunError("its state is no longer finite")


@job
def watch_ground(model: Model) -> None:
    """Note rest, and whatever has gone into the ground for want of a collider."""
    t, turning, tethers = now(model), spin(model.world, now(model)), model.tethers
    for index in range(len(model.vehicles)):
        vehicle, state = model.vehicles[index], model.vehicle_states[index]
        motion = model.forest.motions[vehicle.first]
        state.touching, state.touched = state.touched, False
        speed = norm(motion.velocity - cross(turning, motion.position))
        fastest = max(speed, norm(motion.angular_velocity - turning))
        state.resting &= fastest < _MOVING
        if state.touching and fastest < _AT_REST and not state.resting:
            note_event(model.rows, t, REST, index, 0.0)
            state.resting = True
        buried = not model.groups[vehicle.group].prescribed and is_buried(model, vehicle.first)
        if buried and not state.buried:
            note_event(model.rows, t, BURIED, index, speed)
        state.buried = buried
    for index in range(len(tethers.lines)):
        line, first = (
            tethers.lines[index],
            len(model.forest.bodies) + tethers.tethers[index].first_node,
        )
        for slot in range(first + 1, first + line.segments):
            if is_buried(model, slot) and not line.grounded:
                note_event(model.rows, t, TETHER_BURIED, index, 0.0)
                line.grounded = True


@job
def describe_vehicle(model: Model, index: int, row: TruthRow) -> None:
    vehicle, t = model.vehicles[index], now(model)
    motion, R_AW = model.forest.motions[vehicle.first], transpose(body_rotation(model.world, t))
    row.t, row.position, row.velocity = t, motion.position, motion.velocity
    row.attitude = motion.attitude
    row.angular_velocity = transpose(motion.rotation) @ motion.angular_velocity
    row.body_fixed.position = R_AW @ motion.position
    row.body_fixed.velocity = R_AW @ (
        motion.velocity - cross(spin(model.world, t), motion.position)
    )
    if vehicle.relative_to != NOBODY:
        describe_from_other(model, index, row)
    state = model.vehicle_states[index]
    row.touching, row.propellant, row.mass = state.touching, state.propellant, 0.0
    for i in range(vehicle.first, vehicle.last):
        row.mass += model.forest.states[i].mass
    for k in range(vehicle.first_tank, vehicle.last_tank):
        row.propellant += model.forest.tank_states[k].unspent
    row.delta_v = state.delta_v


@job
def log_modes_and_tanks(model: Model) -> None:
    rows, forest, t = model.rows, model.forest, now(model)
    for k in range(len(forest.modes)):
        mode, flexed = rows.modes[next_row(rows, model.mode_rings[k])], forest.mode_states[k]
        mode.t, mode.displacement, mode.rate = t, flexed.displacement, flexed.rate
    for k in range(len(forest.tanks)):
        tank, state = rows.tanks[next_row(rows, model.tank_rings[k])], forest.tank_states[k]
        tank.t, tank.propellant = t, state.propellant
        tank.slosh, tank.slosh_velocity = state.slosh, state.slosh_velocity
        body = forest.states[forest.tanks[k].body]
        tank.center_of_mass, tank.inertia = body.center, body.inertia


@job
def log_truth(model: Model) -> None:
    rows, forest, tethers, t = model.rows, model.forest, model.tethers, now(model)
    R_AW = transpose(body_rotation(model.world, t)) if len(rows.links) > 0 else IDENTITY
    for index in range(len(model.vehicles)):
        vehicle = model.vehicles[index]
        describe_vehicle(model, index, rows.truth[next_row(rows, vehicle.ring)])
        for i in range(vehicle.first + 1, vehicle.last):
            link = rows.links[next_row(rows, vehicle.ring + i - vehicle.first)]
            motion, at = forest.motions[i], forest.states[i].at
            link.t, link.position, link.velocity = t, motion.position, motion.velocity
            link.attitude = motion.attitude
            link.body_fixed.position = R_AW @ motion.position
            link.angular_velocity = transpose(motion.rotation) @ motion.angular_velocity
            link.joint = link.joint_rate = 0.0
            if forest.states[i].joint == BALL:
                link.joint = norm(rotation_vector(at.attitude))
                link.joint_rate = norm(at.angular_velocity)
            elif forest.states[i].parent >= 0:
                link.joint, link.joint_rate = at.position.x, at.velocity.x
    if len(model.sky_rings) > 0:
        log_sky(model)
    if len(model.mode_rings) + len(model.tank_rings) > 0:
        log_modes_and_tanks(model)
    if len(model.batteries) > 0:
        log_power(model)
    if len(rows.routes) > 0:
        log_routes(model)
    if len(rows.heat) > 0:
        log_heat(model)
    if len(model.sightlines) > 0:
        log_sightlines(model)
    for index in range(len(tethers.lines)):
        line, first = tethers.lines[index], tethers.tethers[index].first_node
        row, last = rows.tethers[next_row(rows, model.tether_rings[index])], first + line.segments
        row.t, row.length, row.segments = t, line.length, line.segments
        row.span = norm(tethers.nodes[last].position - tethers.nodes[first].position)
        row.path.host, row.path.payload = (
            tethers.nodes[last].position,
            tethers.nodes[first].position,
        )
        row.path.quarter = tethers.nodes[last - line.segments // 4].position
        row.path.middle = tethers.nodes[last - line.segments // 2].position
        row.path.three_quarters = tethers.nodes[last - 3 * line.segments // 4].position
        row.tension, row.payload_tension = (
            tethers.nodes[last - 1].tension,
            tethers.nodes[first].tension,
        )
