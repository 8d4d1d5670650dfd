"""A user's own force model, in one file: type = "light_pressure.py:LightPressure"."""

from rt_sim.plugin import (
    SPEED_OF_LIGHT,
    SUNLIGHT_JOBS,
    ForceModel,
    Load,
    Record,
    Vec3,
    World,
    cross,
    field,
    sunlight,
)


class LightPressureParameters(Record):
    area: float = field("m^2", "Facing the Sun, at any attitude", required=True, positive=True)
    coefficient: float = field("", "1 absorbs all and 2 mirrors all", 1.3, minimum=0, maximum=2)
    arm: Vec3 = field("m", "From the centre of mass to the centre of pressure, in the body")


class LightPressure(ForceModel):
    Parameters = LightPressureParameters
    jobs = SUNLIGHT_JOBS

    @staticmethod
    def apply(parameters: LightPressureParameters, load: Load, world: World) -> None:
        to_sun, flux = sunlight(world, load.t, load.position)
        load.force = to_sun * (-flux / SPEED_OF_LIGHT * parameters.coefficient * parameters.area)
        load.torque = cross(load.rotation @ parameters.arm, load.force)
