"""A geared motor on a revolute or a prismatic joint, with its own servo and a brake."""

import math
from types import MappingProxyType
from typing import ClassVar

from rt_sim.core.device import Device, Gear, Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.environment.world import World
from rt_sim.maths.linear import clamp

MODES = ("torque", "rate", "position")
TORQUE, RATE, POSITION = range(len(MODES))


class MotorParameters(Record):
    """The first three are at the motor's own shaft, and the others at the joint."""

    max_torque: float = field("N*m", "The motor's limit; 0 for none", minimum=0.0)
    max_speed: float = field("rad/s", "The motor drives no faster; 0 for no limit", minimum=0.0)
    rotor_inertia: float = field("kg*m^2", "The motor's", minimum=0.0)
    gear_ratio: float = field("", "Turns of the motor for one of the joint", 1.0, positive=True)
    efficiency: float = field("", "Work done, over power drawn", 1.0, positive=True, maximum=1.0)
    bandwidth: float = field("Hz", "Of the servo, critically damped", 1.0, positive=True)
    max_acceleration: float = field("rad/s^2", "Of the servo's target; 0 for no limit", minimum=0.0)
    coulomb_friction: float = field("N*m", "At any rate", minimum=0.0)
    viscous_friction: float = field("N*m*s/rad", "For a unit of rate", minimum=0.0)
    brake: float = field("N*m", "Held while it is asked for nothing; 0 for none", minimum=0.0)
    backlash: float = field("rad", "The whole play", minimum=0.0)
    gear_stiffness: float = field("N*m/rad", "0 for a rigid gear", minimum=0.0)
    gear_damping: float = field("N*m*s/rad", "With that stiffness", minimum=0.0)


class MotorCommand(Record):
    mode: int = field("", "What it holds", required=True, choices=MODES)
    effort: float = field("N*m", "At the joint; under the servo, a feed-forward")
    rate: float = field("rad/s", "In position mode, the most on the way; 0 for the motor's")
    position: float = field("rad", "Of the joint")


class MotorState(Record):
    target: float = field("", "Where the servo pulls, in the joint's unit")
    target_rate: float = field("", "Its rate")
    is_servoing: bool = field("", "Whether the target is in use")
    seized: float = field("", "Added friction, in the joint's unit", positive=True)


class MotorOutput(Record):
    position: float = field("rad", "The motor's, over the gear ratio")
    rate: float = field("rad/s", "Likewise")
    effort: float = field("N*m", "The motor's torque, times the gear ratio")


@inline
def _limit(value: float) -> float:
    return value if value > 0.0 else math.inf


@inline
def _move_target(
    p: MotorParameters, state: MotorState, command: MotorCommand, site: Site, fastest: float
) -> None:
    joint, dt, quickest = site.joint, site.dt, _limit(p.max_acceleration)
    if not state.is_servoing:
        state.target, state.target_rate = joint.shaft_position, joint.shaft_rate
    wanted = clamp(command.rate, -fastest, fastest)
    if command.mode == POSITION:
        way, fastest = command.position - state.target, min(fastest, _limit(abs(command.rate)))
        if fastest == math.inf and quickest == math.inf:
            state.target, way = command.position, 0.0
        if quickest < math.inf:  # The speed from which whole spans of braking just stop there.
            braking = math.sqrt((0.5 * quickest * dt) ** 2 + 2.0 * quickest * abs(way))
            fastest = min(fastest, braking - 0.5 * quickest * dt)
        wanted = clamp(way / dt, -fastest, fastest)
    elif abs(joint.effort) >= site.drive.most_effort and joint.effort * wanted > 0.0:
        state.target -= state.target_rate * dt  # Else a stalled joint would later rush to catch up.
    state.target_rate += clamp(wanted - state.target_rate, -quickest * dt, quickest * dt)
    site.drive.target, site.drive.target_rate = state.target, state.target_rate
    state.target += state.target_rate * dt


class JointMotor(Device):
    Parameters: ClassVar[type[Record]] = MotorParameters
    State = MotorState
    Command: ClassVar[type[Record]] = MotorCommand
    Output: ClassVar[type[Record]] = MotorOutput
    joints = ("revolute",)
    faults = MappingProxyType({"seized": 1e6})

    @staticmethod
    def prepare(parameters: MotorParameters, state: MotorState, site: Site) -> None:
        p = parameters
        if (p.backlash or p.gear_damping) and not p.gear_stiffness:
            raise InputError("is required with backlash or gear_damping", key="gear_stiffness")
        if p.gear_stiffness and not p.rotor_inertia:
            raise InputError("is required with gear_stiffness", key="rotor_inertia")

    @staticmethod
    def gear(parameters: MotorParameters, load: float) -> Gear:
        p, frequency = parameters, math.tau * parameters.bandwidth
        shaft = p.rotor_inertia * p.gear_ratio**2
        return Gear(
            inertia=shaft,
            drag=p.viscous_friction,
            position_gain=(shaft + load) * frequency**2,
            rate_gain=2.0 * (shaft + load) * frequency,
            mesh_stiffness=p.gear_stiffness,
            mesh_damping=p.gear_damping,
            play=p.backlash / 2,
        )

    @staticmethod
    def act(
        parameters: MotorParameters,
        state: MotorState,
        command: MotorCommand,
        site: Site,
        world: World,
    ) -> None:
        if site.dt == 0.0:
            return
        p, drive, rate = parameters, site.drive, site.joint.shaft_rate
        fastest = _limit(p.max_speed) / p.gear_ratio
        drive.most_effort = _limit(p.max_torque) * p.gear_ratio
        drive.servo = command.mode == RATE or command.mode == POSITION
        if drive.servo:
            _move_target(p, state, command, site, fastest)
        state.is_servoing = drive.servo
        is_too_fast = abs(rate) >= fastest and rate * command.effort > 0.0
        drive.effort = 0.0 if is_too_fast else command.effort
        is_idle = not drive.servo and command.effort == 0.0
        drive.friction = p.coulomb_friction + state.seized + (p.brake if is_idle else 0.0)
        site.work = max(site.joint.effort * rate, 0.0)
        site.power = site.work / p.efficiency

    @staticmethod
    def sample(
        parameters: MotorParameters,
        state: MotorState,
        output: MotorOutput,
        site: Site,
        world: World,
    ) -> None:
        joint = site.joint
        output.position, output.rate = joint.shaft_position, joint.shaft_rate
        output.effort = joint.effort


class LinearMotorParameters(MotorParameters):
    gear_ratio: float = field("rad/m", "2π over a screw's lead", required=True, positive=True)
    max_acceleration: float = field("m/s^2", "Of the servo's target; 0 for no limit", minimum=0.0)
    coulomb_friction: float = field("N", "At any rate", minimum=0.0)
    viscous_friction: float = field("N*s/m", "For a unit of rate", minimum=0.0)
    brake: float = field("N", "Held while it is asked for nothing; 0 for none", minimum=0.0)
    backlash: float = field("m", "The whole play", minimum=0.0)
    gear_stiffness: float = field("N/m", "0 for a rigid screw", minimum=0.0)
    gear_damping: float = field("N*s/m", "With that stiffness", minimum=0.0)


class LinearMotorCommand(MotorCommand):
    effort: float = field("N", "At the joint; under the servo, a feed-forward")
    rate: float = field("m/s", "In position mode, the most on the way; 0 for the motor's")
    position: float = field("m", "Of the joint")


class LinearMotorOutput(MotorOutput):
    position: float = field("m", "The motor's, over the gear ratio")
    rate: float = field("m/s", "Likewise")
    effort: float = field("N", "The motor's torque, times the gear ratio")


class LinearMotor(JointMotor):
    Parameters = LinearMotorParameters
    Command = LinearMotorCommand
    Output = LinearMotorOutput
    joints = ("prismatic",)
