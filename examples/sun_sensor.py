"""A user's own sensor, in one file. A scenario names it as type = "sun_sensor.py:SunSensor".

The testbed gives it a mounting, a rate, a latency, a random stream, packets, logging and faults.
"""

import math

from rt_sim.plugin import (
    SUNLIGHT_JOBS,
    ZERO,
    Device,
    Empty,
    Record,
    Site,
    Vec3,
    World,
    field,
    normal3,
    sunlight,
    transpose,
    unit,
)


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
    jobs = SUNLIGHT_JOBS  # To be compiled before the clock starts.

    @staticmethod
    def sample(
        parameters: SunSensorParameters,
        state: Empty,
        output: SunSensorOutput,
        site: Site,
        world: World,
    ) -> None:
        to_sun, flux = sunlight(world, site.t, site.position)
        toward = transpose(site.rotation) @ to_sun
        output.valid = flux > 0.0 and toward.z > math.cos(parameters.half_angle)
        output.direction = ZERO
        if output.valid:
            output.direction = unit(toward + normal3(site.random) * parameters.noise)
