"""Joints that follow the Sun by themselves. Each knows where it is, even while it is hidden."""

import math
from types import MappingProxyType

from actuators.prescribed import MoveState, begin_move, follow_move, steer
from rt_sim.core.device import Device, Gear, Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS
from rt_sim.environment.world import World, toward_sun
from rt_sim.maths.linear import clamp, cross, transpose

MODES = ("hold", "follow", "park")
HOLD, FOLLOW, PARK = range(len(MODES))


class JointOutput(Record):
    position: float = field("rad", "Of the joint")
    rate: float = field("rad/s", "Of the joint")


class _Follower(Device):
    Output = JointOutput
    joints = ("revolute",)
    needs_power = False
    default_rate = 1.0

    @staticmethod
    def gear(parameters: Record, load: float) -> Gear:
        return Gear(prescribed=True)


class FollowerParameters(Record):
    held: bool = field("", "Whether it starts held, and waits for a command")


class TrackerParameters(FollowerParameters):
    max_rate: float = field("rad/s", "Of the joint", math.radians(1.0), positive=True)


class TrackerCommand(Record):
    mode: int = field("", "What it does", required=True, choices=MODES)
    position: float = field("rad", "Of the joint, to park at")


class TrackerState(Record):
    mode: int = field("", "What it does", choices=MODES)
    jammed: float = field("", "Above zero, the joint does not move", positive=True)


@inline
def _facing_the_sun(site: Site, world: World) -> float:
    """The joint's angle that brings +z nearest to the Sun, by the shorter way that it may go."""
    joint, to_sun = site.joint, toward_sun(world, site.t, site.position)[0]
    ours, theirs = cross(joint.axis, Z_AXIS), cross(joint.axis, transpose(site.rotation) @ to_sun)
    wanted = joint.position + math.atan2(joint.axis @ cross(ours, theirs), ours @ theirs)
    other = wanted - math.tau if wanted > joint.high else wanted + math.tau
    near, far = clamp(wanted, joint.low, joint.high), clamp(other, joint.low, joint.high)
    return far if abs(far - other) < abs(near - wanted) else near


class SunTracker(_Follower):
    """It turns its joint so that its own +z faces the Sun as nearly as it can."""

    Parameters = TrackerParameters
    State = TrackerState
    Command = TrackerCommand
    faults = MappingProxyType({"jammed": 1.0})

    @staticmethod
    def prepare(parameters: TrackerParameters, state: TrackerState, site: Site) -> None:
        if abs(site.joint.axis.z) > 1 - 1e-9:
            cure = "give the direction in which the panel faces"
            raise InputError(f"lies along its joint's axis; {cure}", key="direction")
        state.mode = HOLD if parameters.held else FOLLOW

    @staticmethod
    def posture(parameters: TrackerParameters, site: Site, world: World) -> float:
        return site.joint.position if parameters.held else _facing_the_sun(site, world)

    @staticmethod
    def act(
        parameters: TrackerParameters,
        state: TrackerState,
        command: TrackerCommand,
        site: Site,
        world: World,
    ) -> None:
        if site.fresh:
            state.mode = command.mode
        if site.dt > 0.0:
            is_still = state.jammed > 0.0 or state.mode == HOLD
            joint, most = site.joint, 0.0 if is_still else parameters.max_rate
            wanted = command.position if state.mode == PARK else _facing_the_sun(site, world)
            rate = clamp((wanted - joint.position) / site.dt, -most, most)
            steer(site, joint.position + rate * site.dt, rate)

    @staticmethod
    def sample(
        parameters: Record, state: Record, output: JointOutput, site: Site, world: World
    ) -> None:
        output.position, output.rate = site.joint.position, site.joint.rate


class PoserParameters(FollowerParameters):
    """The joint's angle while the Sun is in each quarter, about its vehicle's z."""

    ahead: float = field("rad", "With the Sun toward +x", required=True)
    left: float = field("rad", "Toward +y", required=True)
    behind: float = field("rad", "Toward -x", required=True)
    right: float = field("rad", "Toward -y", required=True)
    duration: float = field("s", "Of a move from one to the next", 600.0, positive=True)


class PoserCommand(Record):
    follow: bool = field("", "If not, it ends the move that it has begun, and holds")


class PoserState(MoveState):
    follows: bool = field("", "Whether it takes new poses")


@inline
def _pose_for(p: PoserParameters, site: Site, world: World) -> float:
    x, y, _ = transpose(site.joint.root) @ toward_sun(world, site.t, site.position)[0]
    if abs(x) >= abs(y):
        return p.ahead if x >= 0.0 else p.behind
    return p.left if y > 0.0 else p.right


class SunPoser(_Follower):
    """It takes one of four angles. Those of one vehicle move together."""

    Parameters = PoserParameters
    State = PoserState
    Command = PoserCommand

    @staticmethod
    def prepare(parameters: PoserParameters, state: PoserState, site: Site) -> None:
        for key in ("ahead", "left", "behind", "right"):
            if not site.joint.low <= getattr(parameters, key) <= site.joint.high:
                raise InputError("lies beyond its joint's limits", key=key)
        state.end, state.follows = site.joint.position, not parameters.held

    @staticmethod
    def posture(parameters: PoserParameters, site: Site, world: World) -> float:
        return site.joint.position if parameters.held else _pose_for(parameters, site, world)

    @staticmethod
    def act(
        parameters: PoserParameters,
        state: PoserState,
        command: PoserCommand,
        site: Site,
        world: World,
    ) -> None:
        if site.fresh:
            state.follows = command.follow
        wanted = _pose_for(parameters, site, world)
        if state.follows and wanted != state.end:
            begin_move(state, site, wanted, 0.0, parameters.duration)
        if site.dt > 0.0:
            follow_move(state, site)

    @staticmethod
    def sample(
        parameters: PoserParameters, state: Record, output: JointOutput, site: Site, world: World
    ) -> None:
        output.position, output.rate = site.joint.position, site.joint.rate
        # A long step is cut where a move will end, so that trackers beyond it can catch up.
        if abs(_pose_for(parameters, site, world) - output.position) > 1e-9:
            site.wake_ns = site.t_ns + round(parameters.duration * 1e9)
