"""A harpoon: a projectile that lodges in the ground, on a massless line that a motor rewinds."""

import math
from types import MappingProxyType

from actuators.line import LineParameters, check_line, recoil, wound
from rt_sim.core.device import Device, Site
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS, Vec3
from rt_sim.environment.world import World, body_rotation
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import norm, transpose

PHASES = ("stowed", "flying", "anchored", "loose")
STOWED, FLYING, ANCHORED, LOOSE = range(len(PHASES))


class HarpoonParameters(LineParameters):
    projectile_mass: float = field("kg", "For the recoil", required=True, positive=True)
    speed: float = field("m/s", "At which it is fired, along +z", required=True, positive=True)
    holding_force: float = field("N", "It pulls out above this; 0 for never", minimum=0.0)


class HarpoonCommand(Record):
    fire: bool = field("", "Fire it, if it is stowed")
    tension: float = field("N", "Rewind until the line pulls with this", minimum=0.0)


class HarpoonState(Record):
    phase: int = field("", "Where the projectile is", choices=PHASES)
    fired_ns: int = field("ns", "When it was fired")
    lands_at: float = field("s", "When its flight ends")
    will_hold: bool = field("", "Whether that ends in the ground")
    anchor: Vec3 = field("m", "Where, in the central body's frame")
    length: float = field("m", "Of the line that is out, unstretched")
    tension: float = field("N", "In the line")
    misfire: float = field("", "Above zero, it does not fire", minimum=0.0)


class HarpoonOutput(Record):
    fired: bool = field("", "Whether it has left")
    length: float = field("m", "Of the line that is out, unstretched")
    tension: float = field("N", "In the line")


class Harpoon(Device):
    Parameters = HarpoonParameters
    State = HarpoonState
    Command = HarpoonCommand
    Output = HarpoonOutput
    jobs = (ray,)
    faults = MappingProxyType({"misfire": 1.0})

    @staticmethod
    def prepare(parameters: HarpoonParameters, state: HarpoonState, site: Site) -> None:
        check_line(parameters, site)

    @staticmethod
    def act(
        parameters: HarpoonParameters,
        state: HarpoonState,
        command: HarpoonCommand,
        site: Site,
        world: World,
    ) -> None:
        p, R_AW = parameters, transpose(body_rotation(world, site.t))
        p_A = R_AW @ site.position
        if state.phase == STOWED:
            if not (command.fire and state.misfire == 0.0):
                return
            way = R_AW @ (site.rotation @ Z_AXIS)
            distance = ray(world.shape, p_A, way, p.length)[0]
            state.will_hold, distance = distance < math.inf, min(distance, p.length)
            state.anchor, state.lands_at = p_A + way * distance, site.t + distance / p.speed
            state.phase, state.fired_ns, state.length = FLYING, site.t_ns, p.length
        recoil(site, state.fired_ns, p.projectile_mass * p.speed)
        if state.phase == FLYING:
            if site.t < state.lands_at:
                return
            state.phase = ANCHORED if state.will_hold else LOOSE

        chord = state.anchor - p_A
        span = norm(chord) if state.phase == ANCHORED else 0.0
        state.length = wound(p, state.length, span, command.tension, site.dt)
        state.tension = max(p.stiffness * (span - state.length), 0.0)
        if 0.0 < p.holding_force < state.tension:
            state.phase, state.tension = LOOSE, 0.0
        if state.tension > 0.0:
            site.force += transpose(R_AW @ site.rotation) @ chord * (state.tension / span)

    @staticmethod
    def sample(
        parameters: HarpoonParameters,
        state: HarpoonState,
        output: HarpoonOutput,
        site: Site,
        world: World,
    ) -> None:
        output.fired, output.length = state.phase != STOWED, state.length
        output.tension = state.tension
