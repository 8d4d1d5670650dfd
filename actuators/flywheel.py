"""A rotor about its own +z that a weak motor spins up and a strong brake stops."""

from rt_sim.core.device import Device, Site
from rt_sim.core.records import Record, field
from rt_sim.environment.world import World
from rt_sim.maths.linear import clamp


class FlywheelParameters(Record):
    inertia: float = field("kg*m^2", "The rotor's, about its axis", required=True, positive=True)
    motor_torque: float = field("N*m", "The most that the motor gives", minimum=0.0)
    brake_torque: float = field("N*m", "The brake's dry friction", minimum=0.0)
    initial_speed: float = field("rad/s", "Relative to the vehicle")


class FlywheelCommand(Record):
    speed: float = field("rad/s", "Drive it to this, and hold it there; 0 lets it coast")
    brake: bool = field("", "Close the brake, and stop the motor")


class FlywheelOutput(Record):
    speed: float = field("rad/s", "The rotor's, relative to the vehicle")


class Flywheel(Device):
    Parameters = FlywheelParameters
    Command = FlywheelCommand
    Output = FlywheelOutput
    unpublished = ("initial_speed",)

    @staticmethod
    def rotor_inertia(parameters: FlywheelParameters) -> float:
        return parameters.inertia

    @staticmethod
    def prepare(parameters: FlywheelParameters, state: Record, site: Site) -> None:
        site.rotor_momentum = parameters.inertia * parameters.initial_speed

    @staticmethod
    def act(
        parameters: FlywheelParameters,
        state: Record,
        command: FlywheelCommand,
        site: Site,
        world: World,
    ) -> None:
        p = parameters
        if site.dt > 0.0 and (command.brake or command.speed != 0.0):
            wanted, most = (
                (0.0, p.brake_torque) if command.brake else (command.speed, p.motor_torque)
            )
            lacking = p.inertia * (wanted + site.angular_velocity.z) - site.rotor_momentum
            site.rotor_torque = clamp(lacking / site.dt, -most, most)
            speed = site.rotor_momentum / p.inertia - site.angular_velocity.z
            mean_speed = speed + 0.5 * site.rotor_torque * site.dt / p.inertia
            site.power = site.work = max(site.rotor_torque * mean_speed, 0.0)

    @staticmethod
    def sample(
        parameters: FlywheelParameters,
        state: Record,
        output: FlywheelOutput,
        site: Site,
        world: World,
    ) -> None:
        output.speed = site.rotor_momentum / parameters.inertia - site.angular_velocity.z
