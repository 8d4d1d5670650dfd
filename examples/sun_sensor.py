"""A user's own sensor, in one file. A scenario names it as type = "sun_sensor.py:SunSensor".

The testbed gives it a mounting, a rate, a latency, a random stream, packets, logging and faults.
"""

import math

from rt_sim.core.device import Device, Site
from rt_sim.core.records import Empty, Record, field
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment.world import World, cast_ray
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import transpose, unit
from rt_sim.maths.random import normal3


class SunSensorParameters(Record):
    """Each field is a key in the scenario, where its unit and limits are checked."""

    half_angle: float = field("rad", "Of the field of view", math.radians(60), positive=True)
    noise: float = field("rad", "Deviation about each axis", minimum=0.0)


class SunSensorOutput(Record):
    """Each field is a column in the log, and a field of the packet to flight software."""

    direction: Vec3 = field("", "Toward the Sun, in the sensor's frame; zero while not valid")
    valid: bool = field("", "Whether the Sun is in view")


class SunSensor(Device):
    Parameters = SunSensorParameters
    Output = SunSensorOutput
    compiled = True  # Make this False to use print() or a debugger in `sample`.
    jobs = (ray,)  # What `cast_ray` calls, to be compiled before the clock starts.

    @staticmethod
    def sample(
        parameters: SunSensorParameters,
        state: Empty,
        output: SunSensorOutput,
        site: Site,
        world: World,
    ) -> None:
        toward = transpose(site.rotation) @ world.sun.direction
        to_ground, _ = cast_ray(world, site.t, site.position, world.sun.direction, math.inf)
        in_view = toward.z > math.cos(parameters.half_angle)
        output.valid = world.sun.present and in_view and to_ground == math.inf
        output.direction = ZERO
        if output.valid:
            output.direction = unit(toward + normal3(site.random) * parameters.noise)
