"""Bodies, their joints, and the groups that they step in."""

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Z_AXIS, Quat, Vec3
from rt_sim.dynamics.bodies import (
    FIXED,
    JOINTS,
    PRISMATIC,
    Articulated,
    Body,
    BodyState,
    Coupling,
    Forest,
    Group,
    Motion,
)
from rt_sim.dynamics.tanks import fill
from rt_sim.engine.model import Crowd
from rt_sim.maths.linear import as_vec3, cross, outer, transpose
from rt_sim.maths.rotations import from_rotation_vector, matrix
from rt_sim.scenario.assembly.layout import Layout, Part, body_name, span_of
from rt_sim.scenario.assembly.parts import mode_tables, tank_tables
from rt_sim.scenario.schema.bodies import Link
from rt_sim.scenario.schema.scenario import Scenario


def build_forest(scenario: Scenario, layout: Layout) -> Forest:
    """Free vehicles are left at the origin, and free links fixed, until they are placed."""
    count = len(layout.parts)
    forest = Forest(
        bodies=Table.blank(Body, count),
        states=Table.blank(BodyState, count),
        motions=Table.blank(Motion, count),
        inertias=Table.blank(Articulated, count),
        **mode_tables(scenario, layout),
        **tank_tables(scenario, layout),
    )
    for part, body, state in zip(layout.parts, forest.bodies, forest.states, strict=True):
        spec, vehicle = part.spec, scenario.vehicles[part.vehicle]
        state.mass, state.center = spec.mass, as_vec3(spec.center_of_mass)
        state.inertia = spec.inertia  # type: ignore[assignment]
        if isinstance(spec, Link):
            _join(body, state, spec)
            state.parent = layout.body[body_name(part.vehicle, spec.parent)]
            _couple(forest, layout, part, spec)
        elif vehicle.stowed_on:
            state.joint, state.parent = FIXED, layout.body[vehicle.stowed_on]
            body.mount_position = as_vec3(vehicle.position)
            body.mount_attitude = Quat(*vehicle.attitude)
        _mount_devices(scenario, part, body)
        body.least_inertia = np.linalg.eigvalsh(np.array(state.inertia - body.rotor_inertia))[0]
    for index, (name, key) in enumerate(layout.tanks):
        fill(forest, index, scenario.vehicles[name].tanks[key].propellant)
    return forest


def _join(body: Body, state: BodyState, link: Link) -> None:
    state.joint = FIXED if link.joint == "free" else JOINTS.index(link.joint)
    body.mount_position, body.mount_attitude = as_vec3(link.position), Quat(*link.attitude)
    body.axis = as_vec3(link.axis)
    body.stiffness, body.damping, body.rest = link.stiffness, link.damping, link.rest
    body.friction, body.friction_back = np.broadcast_to(link.friction, 2)
    if link.limits:
        body.limited, (body.low, body.high) = True, link.limits
    if link.joint == "ball":
        state.at.attitude = from_rotation_vector(as_vec3(link.initial))
        state.at.angular_velocity = as_vec3(link.initial_rate)
    else:
        state.at.position = as_vec3(np.r_[link.initial, 0, 0])
        state.at.velocity = as_vec3(np.r_[link.initial_rate, 0, 0])


def _couple(forest: Forest, layout: Layout, part: Part, link: Link) -> None:
    if given := link.coupling:
        own, other = layout.body[part.name], layout.body[body_name(part.vehicle, given.link)]
        for one, two, ratio, scale in (
            (own, other, given.ratio, 1.0),
            (other, own, 1 / given.ratio, given.ratio**2),
        ):
            forest.bodies[one].coupling = Coupling(
                body=two,
                ratio=ratio,
                stiffness=scale * given.stiffness,
                damping=scale * given.damping,
            )


def _mount_devices(scenario: Scenario, part: Part, body: Body) -> None:
    for device in scenario.vehicles[part.vehicle].devices.values():
        if device.link == part.link:
            axis = matrix(Quat(*device.attitude)) @ Z_AXIS
            body.rotor_inertia += outer(axis, axis) * device.kind.rotor_inertia(device.parameters)
            body.senses |= device.kind.integrates
            body.driven |= device.kind.gear is not None


def build_groups(scenario: Scenario, layout: Layout, forest: Forest) -> Table[Group]:
    places = range(len(layout.groups))
    return Table.of(Group, (_group(scenario, layout, forest, places[i : i + 1]) for i in places))


def build_crowd(scenario: Scenario, layout: Layout, forest: Forest) -> Crowd:
    first, last = span_of(group == len(layout.groups) for group, _, _ in layout.meetings)
    if first == last:
        return Crowd()
    moving = [p.part.group for p in layout.colliders if p.part.vehicle not in layout.prescribed]
    members = range(moving[0], moving[-1] + 1)
    whole = _group(scenario, layout, forest, members)
    whole.first_meeting, whole.last_meeting = 0, last
    return Crowd(
        whole=whole, first_group=members.start, last_group=members.stop, first_meeting=first
    )


def _group(scenario: Scenario, layout: Layout, forest: Forest, members: range) -> Group:
    """Of one of the layout's groups, or of several in a row."""
    group = Group()
    group.first, group.last = span_of(part.group in members for part in layout.parts)
    group.first_tether, group.last_tether = span_of(
        layout.group_of(scenario.tethers[name].host) in members for name in layout.tethers
    )
    group.first_meeting, group.last_meeting = span_of(m[0] in members for m in layout.meetings)
    forces, modes, tanks = (
        span_of(layout.group_of(vehicle) in members for vehicle, _ in entries)
        for entries in (layout.forces, layout.modes, layout.tanks)
    )
    group.first_force, group.last_force = forces
    group.first_mode, group.last_mode = modes
    group.first_tank, group.last_tank = tanks
    bodies = forest.bodies.array[group.first : group.last]
    stopping = ("limited", "friction", "friction_back", "driven")
    group.limited = any(bodies[key].any() for key in stopping)
    group.sprung = any(bodies[key].any() for key in ("stiffness", "damping", "driven"))
    group.sprung |= group.last_mode > group.first_mode or any(bodies["coupling"]["stiffness"])
    group.driven = bool(bodies["driven"].any())
    lines = layout.tethers[group.first_tether : group.last_tether]
    group.anchored = any(scenario.tethers[name].anchor for name in lines)
    group.prescribed = layout.parts[group.first].vehicle in layout.prescribed
    if group.prescribed:
        group.limited = group.sprung = group.driven = False
    return group


def fit_gears(scenario: Scenario, layout: Layout, forest: Forest) -> None:
    """Once the bodies are placed, since a servo is tuned to the inertia that it then moves."""
    for name, device in scenario.devices.items():
        if device.kind.gear is not None:
            index = layout.body[body_name(name.split(".")[0], device.link)]
            with scenario.blaming(name):
                gear = device.kind.gear(device.parameters, _load_on(forest, index))
            forest.bodies[index].gear, at = gear, forest.states[index].at
            if gear.mesh_stiffness > 0:
                at.position = Vec3(at.position.x, at.position.x, 0.0)
                at.velocity = Vec3(at.velocity.x, at.velocity.x, 0.0)


def _load_on(forest: Forest, index: int) -> float:
    """The inertia of all that lies beyond a joint, with the further joints locked."""
    joint, beyond, load = forest.motions[index], {index}, 0.0
    for i in range(index, len(forest.bodies)):
        state, motion = forest.states[i], forest.motions[i]
        if i == index or state.parent in beyond:
            beyond.add(i)
            if forest.states[index].joint == PRISMATIC:
                load += state.mass
            else:
                swing = cross(
                    joint.axis, motion.position + motion.rotation @ state.center - joint.position
                )
                axis = transpose(motion.rotation) @ joint.axis
                load += state.mass * (swing @ swing) + axis @ (state.inertia @ axis)
    return load
