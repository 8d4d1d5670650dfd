"""Bodies, their joints, and the groups that they step in."""

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Z_AXIS, Quat
from rt_sim.dynamics.bodies import (
    FIXED,
    JOINTS,
    Articulated,
    Body,
    BodyState,
    Forest,
    Group,
    Motion,
)
from rt_sim.maths.linear import as_vec3, outer
from rt_sim.maths.rotations import from_rotation_vector, matrix
from rt_sim.scenario.assembly.layout import Layout, Part, body_name, span_of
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
    )
    for part, body, state in zip(layout.parts, forest.bodies, forest.states, strict=True):
        spec, vehicle = part.spec, scenario.vehicles[part.vehicle]
        state.mass, state.center = spec.mass, as_vec3(spec.center_of_mass)
        state.inertia = spec.inertia  # type: ignore[assignment]
        if isinstance(spec, Link):
            _join(body, state, spec)
            state.parent = layout.body[body_name(part.vehicle, spec.parent)]
        elif vehicle.stowed_on:
            state.joint, state.parent = FIXED, layout.body[vehicle.stowed_on]
            body.mount_position = as_vec3(vehicle.position)
            body.mount_attitude = Quat(*vehicle.attitude)
        _mount_devices(scenario, part, body)
        body.least_inertia = np.linalg.eigvalsh(np.array(state.inertia - body.rotor_inertia))[0]
    return forest


def _join(body: Body, state: BodyState, link: Link) -> None:
    state.joint = FIXED if link.joint == "free" else JOINTS.index(link.joint)
    body.mount_position, body.mount_attitude = as_vec3(link.position), Quat(*link.attitude)
    body.axis = as_vec3(link.axis)
    body.stiffness, body.damping, body.rest = link.stiffness, link.damping, link.rest
    if link.limits:
        body.limited, (body.low, body.high) = True, link.limits
    if link.joint == "ball":
        state.at.attitude = from_rotation_vector(as_vec3(link.initial))
        state.at.angular_velocity = as_vec3(link.initial_rate)
    else:
        state.at.position = as_vec3(np.r_[link.initial, 0, 0])
        state.at.velocity = as_vec3(np.r_[link.initial_rate, 0, 0])


def _mount_devices(scenario: Scenario, part: Part, body: Body) -> None:
    for device in scenario.vehicles[part.vehicle].devices.values():
        if device.link == part.link:
            axis = matrix(Quat(*device.attitude)) @ Z_AXIS
            body.rotor_inertia += outer(axis, axis) * device.kind.rotor_inertia(device.parameters)
            body.senses |= device.kind.integrates


def build_groups(
    scenario: Scenario, layout: Layout, forest: Forest, grounded: bool
) -> Table[Group]:
    groups = Table.blank(Group, len(layout.groups))
    for index, group in enumerate(groups):
        group.first, group.last = span_of(part.group == index for part in layout.parts)
        group.first_tether, group.last_tether = span_of(
            layout.group_of(scenario.tethers[name].host) == index for name in layout.tethers
        )
        group.first_collider, group.last_collider = span_of(
            grounded and part.group == index for part in layout.colliders
        )
        group.first_force, group.last_force = span_of(
            layout.group_of(vehicle) == index for vehicle, _ in layout.forces
        )
        bodies = forest.bodies.array[group.first : group.last]
        group.limited = bool(bodies["limited"].any())
        group.sprung = bool(bodies["stiffness"].any() or bodies["damping"].any())
    return groups
