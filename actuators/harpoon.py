"""A harpoon: a projectile that lodges in the ground, on a massless line that a motor rewinds."""

import math
from types import MappingProxyType

from rt_sim.core.device import Device, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS, Vec3
from rt_sim.environment.world import World, body_rotation
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import clamp, norm, transpose

PHASES = ("stowed", "flying", "anchored", "loose")
STOWED, FLYING, ANCHORED, LOOSE = range(len(PHASES))
_SHOT_NS = 1_000_000
"""The recoil is spread over this."""


class HarpoonParameters(Record):
    projectile_mass: float = field("kg", "For the recoil", required=True, positive=True)
    speed: float = field("m/s", "At which it is fired, along +z", required=True, positive=True)
    length: float = field("m", "Of the line, which all runs out", required=True, positive=True)
    stiffness: float = field("N/m", "Of the line, when taut", required=True, positive=True)
    rewind_speed: float = field("m/s", "Of the motor", required=True, positive=True)
    max_tension: float = field("N", "The drum slips above this", required=True, positive=True)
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
        # The line's force is held through each frame, which must be short beside its period.
        if parameters.stiffness * site.dt**2 > 0.01 * site.mass:
            most = 0.01 * site.mass / site.dt**2
            raise InputError(f"must be at most {most:.3g} N/m, or raise its rate", key="stiffness")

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
        if site.t_ns < state.fired_ns + _SHOT_NS:
            site.wake_ns = state.fired_ns + _SHOT_NS
            site.force = Z_AXIS * (-p.projectile_mass * p.speed / (_SHOT_NS * 1e-9))
        if state.phase == FLYING:
            if site.t < state.lands_at:
                return
            state.phase = ANCHORED if state.will_hold else LOOSE

        chord = state.anchor - p_A
        span = norm(chord) if state.phase == ANCHORED else 0.0
        if command.tension > 0.0:
            wanted = span - min(command.tension, p.max_tension) / p.stiffness
            state.length = clamp(wanted, state.length - p.rewind_speed * site.dt, state.length)
        state.length = clamp(max(state.length, span - p.max_tension / p.stiffness), 0.0, p.length)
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
