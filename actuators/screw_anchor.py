"""A helical anchor on a winch. A motor screws it in and out, and the vehicle takes the torque."""

import math

from actuators.anchoring import (
    ANCHORED,
    SETTING,
    STOWED,
    Anchor,
    AnchorOutput,
    AnchorParameters,
    AnchorState,
    grip_of,
    hold,
    report,
    skin_stress,
)
from rt_sim.core.device import Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS
from rt_sim.environment.regolith import NO_SOIL, Soil, bearing_at, soil_at
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, norm, transpose

_CREEP = 0.1
"""Of the motor's speed. As the screw turns more slowly than this in the soil, its torque fades."""


class ScrewParameters(AnchorParameters):
    radius: float = field("m", "Of its helix, which has one turn", required=True, positive=True)
    shaft_radius: float = field("m", "Of its shaft", required=True, positive=True)
    shaft_length: float = field("m", "The deepest that it goes", required=True, positive=True)
    pitch: float = field("m", "Its advance in one turn", required=True, positive=True)
    edge: float = field("m", "The thickness of the helix", 0.002, positive=True)
    max_torque: float = field("N*m", "The motor stalls at this", required=True, positive=True)
    reach: float = field("m", "The motor drives it only from so near, along +z", 0.5, positive=True)


class ScrewCommand(Record):
    speed: float = field("rad/s", "Of the motor; below zero, it unscrews")
    tension: float = field("N", "Rewind until the line pulls with this", minimum=0.0)


class ScrewState(AnchorState):
    room: float = field("m", "The deepest that it can go here")
    torque: float = field("N*m", "That the motor gives")


class ScrewOutput(AnchorOutput):
    torque: float = field("N*m", "That the motor gives")


@inline
def _torque_at(p: ScrewParameters, soil: Soil, depth: float) -> float:
    """Of the shaft's skin, of the helix's two faces, and of its leading edge."""
    outer, inner = p.radius, p.shaft_radius
    shaft = math.tau * inner * inner * depth * skin_stress(soil, p.adhesion, 0.5 * depth)
    faces = 2.0 * math.tau / 3.0 * (outer**3 - inner**3) * skin_stress(soil, p.adhesion, depth)
    edge = 0.5 * (outer * outer - inner * inner) * p.edge * bearing_at(soil, depth)
    return shaft + faces * min(depth / p.pitch, 1.0) + edge


@kernel
def _turn(p: ScrewParameters, state: ScrewState, speed: float, site: Site, world: World) -> None:
    R_AW = transpose(body_rotation(world, site.t))
    way, start = R_AW @ (site.rotation @ Z_AXIS), R_AW @ site.position
    if state.phase == STOWED:
        distance = ray(world.shape, start, way, p.reach)[0]
        if speed < 0.0 or distance == math.inf:
            return
        state.place, state.depth, state.withdrawn = start + way * distance, 0.0, 0.0
        is_soft = soil_at(world.soils, state.place) != NO_SOIL
        below = ray(world.bedrock, start, way, math.inf)[0] - distance if is_soft else 0.0
        state.room = clamp(min(below, p.length - distance), 0.0, p.shaft_length)
    if state.room == 0.0 or norm(state.place - start) > p.reach:
        return
    soil = world.soils[soil_at(world.soils, state.place)]
    state.depth, state.withdrawn = state.depth - state.withdrawn, 0.0
    if speed > 0.0 and state.depth >= state.room:
        return
    # It turns in the soil only by as much as the vehicle does not turn the other way.
    rate = speed + site.angular_velocity.z - way @ (R_AW @ spin(world, site.t))
    need, biting = _torque_at(p, soil, state.depth), clamp(rate / (_CREEP * speed), 0.0, 1.0)
    state.torque = math.copysign(min(need, p.max_torque) * biting, speed)
    site.torque = Z_AXIS * -state.torque
    if speed > 0.0 and state.depth < p.pitch:  # Until the helix bites, its tip must be pushed in.
        tip = math.pi * p.shaft_radius**2 * bearing_at(soil, state.depth)
        site.force = Z_AXIS * (-tip * biting * (1.0 - state.depth / p.pitch))
    if need <= p.max_torque and biting > 0.0:
        state.depth = clamp(state.depth + rate * site.dt * p.pitch / math.tau, 0.0, state.room)
    if state.depth == 0.0:
        state.phase, state.length = STOWED, 0.0
        return
    if state.phase == STOWED:
        state.length = p.length
    state.phase = ANCHORED if state.depth >= min(p.pitch, state.room) else SETTING
    plate, depth = math.pi * (p.radius**2 - p.shaft_radius**2), state.depth
    upright = depth * abs(way @ soil.plot.axes.z)
    state.grip = grip_of(soil, p.adhesion, way, upright, depth, p.shaft_radius, plate)


class ScrewAnchor(Anchor):
    Parameters = ScrewParameters
    State = ScrewState
    Command = ScrewCommand
    Output = ScrewOutput

    @staticmethod
    def prepare(parameters: ScrewParameters, state: ScrewState, site: Site) -> None:  # type: ignore[override]
        if parameters.shaft_radius >= parameters.radius:
            raise InputError("must be less than the helix's radius", key="shaft_radius")
        Anchor.prepare(parameters, state, site)

    @staticmethod
    def act(
        parameters: ScrewParameters,
        state: ScrewState,
        command: ScrewCommand,
        site: Site,
        world: World,
    ) -> None:
        state.torque = state.tension = 0.0
        if command.speed != 0.0 and state.phase <= ANCHORED:
            _turn(parameters, state, command.speed, site, world)
        if state.phase >= ANCHORED:
            hold(parameters, state, state.grip, command.tension, site, world)

    @staticmethod
    def sample(
        parameters: ScrewParameters,
        state: ScrewState,
        output: ScrewOutput,
        site: Site,
        world: World,
    ) -> None:
        report(state, output)
        output.torque = state.torque
