"""A sampling head, which gathers regolith while its face lies near the ground.

In the sandbox, it keeps the grains that enter its chamber.
"""

import math
from types import MappingProxyType

from rt_sim.core.device import Device, Site
from rt_sim.core.records import Record, field
from rt_sim.environment.world import World, cast_ray
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import transpose
from rt_sim.maths.random import normal


class SamplerParameters(Record):
    flow: float = field("kg/s", "When it lies flat on the ground", required=True, positive=True)
    capacity: float = field("kg", "The most that it holds; 0 for no limit", minimum=0.0)
    reach: float = field(
        "m", "The gap along +z at which the flow has fallen to nothing", 0.1, positive=True
    )
    chamber_radius: float = field("m", "In the sandbox: of the space behind its face", minimum=0.0)
    chamber_length: float = field("m", "Likewise", minimum=0.0)
    noise: float = field("kg", "Deviation of the mass that it reports", minimum=0.0)


class SamplerCommand(Record):
    collect: bool = field("", "Whether to gather")


class SamplerState(Record):
    mass: float = field("kg", "What it holds, besides any grains")
    clogged: float = field("", "The share of the flow that is lost", positive=True, maximum=1.0)


class SamplerOutput(Record):
    mass: float = field("kg", "What it holds")


class Sampler(Device):
    Parameters = SamplerParameters
    State = SamplerState
    Command = SamplerCommand
    Output = SamplerOutput
    gathers = True
    jobs = (ray,)
    faults = MappingProxyType({"clogged": 1.0})

    @staticmethod
    def act(
        parameters: SamplerParameters,
        state: SamplerState,
        command: SamplerCommand,
        site: Site,
        world: World,
    ) -> None:
        if not command.collect:
            return
        p, axis = parameters, transpose(site.rotation).z
        room = p.capacity if p.capacity > 0.0 else math.inf
        if site.is_in_sandbox:
            site.intake.radius = p.chamber_radius * math.sqrt(max(1.0 - state.clogged, 0.0))
            site.intake.length, site.intake.capacity = p.chamber_length, room - state.mass
            return
        # From behind the face, which may have sunk in.
        distance, up = cast_ray(world, site.t, site.position - axis * p.reach, axis, 2.0 * p.reach)
        if distance < math.inf:
            share = min(2.0 - distance / p.reach, 1.0) * max(-(up @ axis), 0.0)
            state.mass += p.flow * share * max(1.0 - state.clogged, 0.0) * site.dt
            state.mass = min(state.mass, room - site.gathered)

    @staticmethod
    def sample(
        parameters: SamplerParameters,
        state: SamplerState,
        output: SamplerOutput,
        site: Site,
        world: World,
    ) -> None:
        output.mass = state.mass + site.gathered + parameters.noise * normal(site.random)
