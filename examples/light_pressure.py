"""A user's own force model, in one file: type = "light_pressure.py:LightPressure"."""

import math

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.device import ForceModel, Load
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Vec3
from rt_sim.environment.world import World, cast_ray
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import cross

PRESSURE_AT_1_AU = 1361.0 / 299_792_458.0
"""In Pa: the solar constant over the speed of light."""


class LightPressureParameters(Record):
    area: float = field("m^2", "Facing the Sun, at any attitude", required=True, positive=True)
    coefficient: float = field("", "1 absorbs all and 2 mirrors all", 1.3, minimum=0, maximum=2)
    arm: Vec3 = field("m", "From the centre of mass to the centre of pressure, in the body")


class LightPressure(ForceModel):
    Parameters = LightPressureParameters
    jobs = (ray,)

    @staticmethod
    def apply(parameters: LightPressureParameters, load: Load, world: World) -> None:
        sun = world.sun
        to_ground, _ = cast_ray(world, load.t, load.position, sun.direction, math.inf)
        if sun.present and to_ground == math.inf:
            pressure = PRESSURE_AT_1_AU * (ASTRONOMICAL_UNIT / sun.distance) ** 2
            load.force = sun.direction * (-pressure * parameters.coefficient * parameters.area)
            load.torque = cross(load.rotation @ parameters.arm, load.force)
