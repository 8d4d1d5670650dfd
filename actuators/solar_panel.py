"""A flat solar panel in its own x-y plane, with its cells toward +z."""

from rt_sim.core.device import Device, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Empty, Record, field
from rt_sim.environment.sunlight import full_sunlight
from rt_sim.environment.world import World


class PanelParameters(Record):
    width: float = field("m", "Along its x", required=True, positive=True)
    height: float = field("m", "Along its y", required=True, positive=True)
    efficiency: float = field("", "The power on the bus, over the light", minimum=0.0, maximum=1.0)
    rating: float = field(
        "W/m^2", "Or else that power, square to the Sun at any range", minimum=0.0
    )
    two_sided: bool = field("", "Whether its back has like cells")


class PanelOutput(Record):
    power: float = field("W", "What it makes")


class SolarPanel(Device):
    Parameters = PanelParameters
    Output = PanelOutput
    default_rate = 10.0
    needs_power = False

    @staticmethod
    def prepare(parameters: PanelParameters, state: Empty, site: Site) -> None:
        if bool(parameters.efficiency) == bool(parameters.rating):
            raise InputError("is required, or else a rating; and not both", key="efficiency")

    @staticmethod
    def face(parameters: PanelParameters) -> tuple[float, float]:
        return parameters.width, parameters.height

    @staticmethod
    def sample(
        parameters: PanelParameters, state: Empty, output: PanelOutput, site: Site, world: World
    ) -> None:
        p = parameters
        cosine = abs(site.to_sun.z) if p.two_sided else max(site.to_sun.z, 0.0)
        efficiency = p.efficiency + p.rating / full_sunlight(world, site.t, site.position)[1]
        output.power = site.sunlight * cosine * p.width * p.height * efficiency
        site.power = -output.power
