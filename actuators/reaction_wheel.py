"""A reaction wheel that spins about its own +z, with a tachometer."""

import math
from types import MappingProxyType

import numpy as np

from rt_sim.core.device import Device, Site
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Vec3
from rt_sim.environment.world import World
from rt_sim.maths.linear import clamp
from rt_sim.maths.random import normal


class WheelParameters(Record):
    inertia: float = field("kg*m^2", "The rotor's, about its axis", required=True, positive=True)
    max_torque: float = field("N*m", "The motor's limit; 0 for none", minimum=0.0)
    max_speed: float = field("rad/s", "The motor drives no faster; 0 for no limit", minimum=0.0)
    coulomb_friction: float = field("N*m", "Bearing friction at any speed", minimum=0.0)
    viscous_friction: float = field("N*m*s/rad", "Bearing friction per unit of speed", minimum=0.0)
    initial_speed: float = field("rad/s", "Relative to the vehicle")
    speed_noise: float = field("rad/s", "The tachometer's deviation", minimum=0.0)
    speed_resolution: float = field("rad/s", "One count of it; 0 for none", minimum=0.0)
    static_imbalance: float = field("kg*m", "Mass times its offset from the axis", minimum=0.0)
    dynamic_imbalance: float = field("kg*m^2", "The product of inertia", minimum=0.0)
    imbalance_phase: float = field("rad", "From the static imbalance to the dynamic, about +z")
    efficiency: float = field("", "Of the motor, while it drives", 1.0, positive=True, maximum=1.0)


class WheelState(Record):
    angle: float = field("rad", "Of the static imbalance, from +x")
    seized: float = field("N*m", "Added friction; the motor stalls", positive=True)
    followed_ns: int = field("ns", "When a real wheel last gave its speed; -1 if never", -1)
    followed_speed: float = field("rad/s", "That speed")
    reach_ns: int = field("ns", "When the rotor is to have it")


class WheelCommand(Record):
    torque: float = field("N*m", "On the rotor; the vehicle turns the other way")


class WheelOutput(Record):
    speed: float = field("rad/s", "The rotor's, relative to the vehicle")


@inline
def _speed(parameters: WheelParameters, site: Site) -> float:
    return site.rotor_momentum / parameters.inertia - site.angular_velocity.z


@inline
def _shake(p: WheelParameters, state: WheelState, site: Site, speed: float) -> None:
    """The means over the span, exactly: each is the change in the imbalance's momentum."""
    end_speed = speed + site.rotor_torque / p.inertia * site.dt
    end_angle = state.angle + 0.5 * (speed + end_speed) * site.dt
    for angle, rate in ((state.angle, speed / site.dt), (end_angle, -end_speed / site.dt)):
        site.force += Vec3(-math.sin(angle), math.cos(angle), 0.0) * (p.static_imbalance * rate)
        leaning = angle + p.imbalance_phase
        site.torque -= Vec3(math.cos(leaning), math.sin(leaning), 0.0) * (
            p.dynamic_imbalance * rate
        )
    state.angle = end_angle % (2.0 * math.pi)


@inline
def _motor(p: WheelParameters, state: WheelState, torque: float, site: Site, speed: float) -> None:
    # The torque that changes the speed by 1 rad/s over the span, with drag at its midpoint.
    inertial = p.inertia / site.dt
    stiffness = inertial + 0.5 * p.viscous_friction
    drag = p.viscous_friction * speed
    motor = 0.0 if state.seized > 0.0 else torque
    if p.max_torque > 0.0:
        motor = clamp(motor, -p.max_torque, p.max_torque)
    if p.max_speed > 0.0:
        most = (p.max_speed - speed) * stiffness + drag + p.coulomb_friction
        least = (-p.max_speed - speed) * stiffness + drag - p.coulomb_friction
        motor = clamp(motor, min(least, 0.0), max(most, 0.0))
    # Dry friction is the torque that would stop the rotor, within its limit: it cannot
    # overshoot zero, so it holds a rotor still without chatter.
    to_stop = -speed * stiffness - (motor - drag)
    friction = p.coulomb_friction + state.seized
    dry = clamp(to_stop, -friction, friction)
    site.rotor_torque = (motor - drag + dry) * (inertial / stiffness)
    mean_speed = speed + 0.5 * site.rotor_torque / inertial
    site.power = max(motor * mean_speed, 0.0) / p.efficiency
    site.work = max(site.rotor_torque * mean_speed, 0.0)


class ReactionWheel(Device):
    Parameters = WheelParameters
    State = WheelState
    Command = WheelCommand
    Output = WheelOutput
    unpublished = ("initial_speed", "imbalance_phase")
    faults = MappingProxyType({"seized": 1.0})

    @staticmethod
    def rotor_inertia(parameters: WheelParameters) -> float:
        return parameters.inertia

    @staticmethod
    def prepare(parameters: WheelParameters, state: WheelState, site: Site) -> None:
        site.rotor_momentum = parameters.inertia * parameters.initial_speed

    @staticmethod
    def follow(
        parameters: WheelParameters, state: WheelState, reading: WheelOutput, site: Site
    ) -> None:
        """The rotor takes as long to reach each speed as the real one took, so its torque is even.

        The first is the speed that it had all along, and so gives the vehicle no kick.
        """
        if state.followed_ns < 0:
            site.rotor_momentum = parameters.inertia * (reading.speed + site.angular_velocity.z)
            state.followed_ns = site.t_ns
        state.reach_ns = max(state.reach_ns, 2 * site.t_ns - state.followed_ns)
        state.followed_ns, state.followed_speed = site.t_ns, reading.speed

    @staticmethod
    def act(
        parameters: WheelParameters,
        state: WheelState,
        command: WheelCommand,
        site: Site,
        world: World,
    ) -> None:
        if site.dt == 0.0:
            return
        p = parameters
        speed = _speed(p, site)
        if state.followed_ns >= 0:
            time_left = max((state.reach_ns - site.t_ns) * 1e-9, site.dt)
            site.rotor_torque = p.inertia * (state.followed_speed - speed) / time_left
        else:
            _motor(p, state, command.torque, site, speed)
        if p.static_imbalance > 0.0 or p.dynamic_imbalance > 0.0:
            _shake(p, state, site, speed)

    @staticmethod
    def sample(
        parameters: WheelParameters,
        state: WheelState,
        output: WheelOutput,
        site: Site,
        world: World,
    ) -> None:
        speed = _speed(parameters, site)
        if parameters.speed_noise > 0.0:
            speed += parameters.speed_noise * normal(site.random)
        if parameters.speed_resolution > 0.0:
            speed = np.rint(speed / parameters.speed_resolution) * parameters.speed_resolution
        output.speed = speed
