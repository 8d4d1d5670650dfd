"""A thermometer on one of its vehicle's thermal nodes."""

import numpy as np

from rt_sim.core.device import Device, Site
from rt_sim.core.records import Empty, Record, field
from rt_sim.environment.world import World
from rt_sim.maths.random import normal


class ThermometerParameters(Record):
    noise: float = field("K", "Deviation of a reading", minimum=0.0)
    bias: float = field("K", "This unit's")
    resolution: float = field("K", "One count; 0 for none", minimum=0.0)


class ThermometerOutput(Record):
    temperature: float = field("K", "Of its node")


class Thermometer(Device):
    Parameters = ThermometerParameters
    Output = ThermometerOutput
    default_rate = 1.0
    feels_heat = True
    unpublished = ("bias",)

    @staticmethod
    def sample(
        parameters: ThermometerParameters,
        state: Empty,
        output: ThermometerOutput,
        site: Site,
        world: World,
    ) -> None:
        p = parameters
        reading = site.temperature + p.bias + p.noise * normal(site.random)
        if p.resolution > 0.0:
            reading = np.rint(reading / p.resolution) * p.resolution
        output.temperature = reading
