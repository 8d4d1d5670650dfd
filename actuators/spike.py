"""A fired anchor on a winch: one spike, or several legs that splay from a hub.

The soil resists by Poncelet's law: its strength, and the inertia of what the nose throws aside.
Near the surface it yields more on the upper side, which turns a shallow shot back out.
"""

import math
from types import MappingProxyType

from actuators.anchoring import (
    ANCHORED,
    MISSED,
    RICOCHETED,
    SETTING,
    STOWED,
    Anchor,
    AnchorOutput,
    AnchorParameters,
    AnchorState,
    grip_of,
    hold,
    report,
)
from actuators.line import recoil
from rt_sim.core.device import Site
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS, Mat3, Vec3
from rt_sim.environment.regolith import NO_SOIL, Soil, bearing_at, soil_at
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, cross, norm, transpose, unit

FREE_SURFACE = 4.0
"""In diameters: the depth by which the surface's pull on the nose has faded away."""
_STEPS_A_DIAMETER = 20


class SpikeParameters(AnchorParameters):
    spike_mass: float = field("kg", "Of each leg", required=True, positive=True)
    speed: float = field("m/s", "At which it is fired, along +z", required=True, positive=True)
    diameter: float = field("m", "Of its shaft", required=True, positive=True)
    spike_length: float = field("m", "Of its shaft", required=True, positive=True)
    nose_angle: float = field(
        "rad", "Half of its cone's", math.radians(15), minimum=0.05, maximum=0.5 * math.pi
    )
    drag: float = field(
        "", "The soil's inertial pressure, over density times speed squared", 0.5, minimum=0.0
    )
    barb_area: float = field("m^2", "That opens behind each nose", minimum=0.0)
    legs: int = field("", "How many are fired at once", 1, minimum=1, maximum=12)
    splay: float = field("rad", "Of each of several legs, from +z", minimum=0.0, maximum=1.4)


class SpikeCommand(Record):
    fire: bool = field("", "Fire it, if it is stowed")
    tension: float = field("N", "Rewind until the line pulls with this", minimum=0.0)
    fold: bool = field("", "Fold its barbs, so that it can be drawn out")


class SpikeState(AnchorState):
    fired_ns: int = field("ns", "When it was fired")
    lands_at: float = field("s", "When its flight ends")
    outcome: int = field("", "Its phase from then on")
    bare_grip: Mat3 = field("N", "With its barbs folded")
    misfire: float = field("", "Above zero, it does not fire", minimum=0.0)


@inline
def _slopes(p: SpikeParameters, soil: Soil, square: float, dive: float, depth: float) -> Vec3:
    """Along the path: those of the speed's square, of the angle below the surface, and of depth."""
    pressure = bearing_at(soil, depth) + p.drag * soil.density * square
    braking = 0.25 * math.pi * p.diameter**2 * pressure / p.spike_mass
    # A cone that is pressed on one half only is pushed aside by this share of its whole drag.
    lift = (
        clamp(1.0 - depth / (FREE_SURFACE * p.diameter), 0.0, 1.0)
        / math.tan(p.nose_angle)
        / math.pi
    )
    return Vec3(-2.0 * braking, -braking * lift * math.cos(dive) / square, math.sin(dive))


@kernel
def _penetrate(p: SpikeParameters, soil: Soil, speed: float, dive: float, room: float) -> Vec3:
    """The length of its path, its last dive and its depth; that is below zero for a ricochet."""
    now, path, step = Vec3(speed * speed, dive, 0.0), 0.0, p.diameter / _STEPS_A_DIAMETER
    while path < room and now.z >= 0.0:
        slopes = _slopes(p, soil, now.x, now.y, now.z)
        if now.x + slopes.x * step <= 0.0:
            rest = now.x / -slopes.x
            return Vec3(path + rest, now.y, now.z + slopes.z * rest)
        middle = now + slopes * (0.5 * step)
        now, path = now + _slopes(p, soil, middle.x, middle.y, middle.z) * step, path + step
        if now.x <= 0.0:
            break
    return Vec3(min(path, room), now.y, now.z)


@kernel
def _fire(p: SpikeParameters, state: SpikeState, site: Site, world: World) -> None:
    R_AW = transpose(body_rotation(world, site.t))
    axis, start = R_AW @ (site.rotation @ Z_AXIS), R_AW @ site.position
    carried = R_AW @ (site.velocity - cross(spin(world, site.t), site.position))
    way = unit(axis * p.speed + carried)
    distance, facet = ray(world.shape, start, way, p.length)
    state.phase, state.fired_ns, state.length = SETTING, site.t_ns, p.length
    state.lands_at, state.outcome = site.t + min(distance, p.length) / p.speed, MISSED
    if facet < 0:
        return
    state.place, state.outcome, held = start + way * distance, RICOCHETED, 0
    index = soil_at(world.soils, state.place)
    if index == NO_SOIL:
        return
    soil, up = world.soils[index], world.shape.facets[facet].normal
    for leg in range(p.legs):
        turn, lean = math.tau * leg / p.legs, p.splay if p.legs > 1 else 0.0
        aside = R_AW @ (site.rotation @ Vec3(math.cos(turn), math.sin(turn), 0.0))
        velocity = (axis * math.cos(lean) + aside * math.sin(lean)) * p.speed + carried
        way, room = unit(velocity), p.length - distance
        room = min(room, ray(world.bedrock, state.place + up * 1e-6, way, room)[0])
        dive = math.asin(clamp(-(way @ up), -1.0, 1.0))
        path, dive, depth = _penetrate(p, soil, norm(velocity), dive, room)
        if depth > p.diameter:
            way = unit(way - up * (way @ up)) * math.cos(dive) - up * math.sin(dive)
            buried, radius = min(path, p.spike_length), 0.5 * p.diameter
            state.grip += grip_of(soil, p.adhesion, way, depth, buried, radius, p.barb_area)
            state.bare_grip += grip_of(soil, p.adhesion, way, depth, buried, radius, 0.0)
            held += 1
            state.depth, state.outcome = state.depth + (path - state.depth) / held, ANCHORED


class Spike(Anchor):
    Parameters = SpikeParameters
    State = SpikeState
    Command = SpikeCommand
    Output = AnchorOutput
    faults = MappingProxyType({"misfire": 1.0})

    @staticmethod
    def act(
        parameters: SpikeParameters,
        state: SpikeState,
        command: SpikeCommand,
        site: Site,
        world: World,
    ) -> None:
        p = parameters
        if state.phase == STOWED:
            if not (command.fire and state.misfire == 0.0):
                return
            _fire(p, state, site, world)
        along = math.cos(p.splay) if p.legs > 1 else 1.0
        recoil(site, state.fired_ns, p.legs * p.spike_mass * p.speed * along)
        if state.phase == SETTING:
            if site.t < state.lands_at:
                return
            state.phase = state.outcome
        hold(
            p, state, state.bare_grip if command.fold else state.grip, command.tension, site, world
        )

    @staticmethod
    def sample(
        parameters: SpikeParameters,
        state: SpikeState,
        output: AnchorOutput,
        site: Site,
        world: World,
    ) -> None:
        report(state, output)
