"""A low-thrust electric engine. It pushes the vehicle along its own +z."""

from rt_sim.core.constants import STANDARD_GRAVITY
from rt_sim.core.device import Device, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Vec3
from rt_sim.environment.world import World


class IonParameters(Record):
    thrust: float = field("N", "At full throttle", required=True, positive=True)
    specific_impulse: float = field("s", "At full throttle", required=True, positive=True)
    min_throttle: float = field("", "A lower one is raised to this", minimum=0.0, maximum=1.0)
    min_specific_impulse: float = field("s", "At that throttle; 0 for the same", minimum=0.0)
    efficiency: float = field(
        "", "The jet's power, over that drawn", 0.6, positive=True, maximum=1.0
    )
    start_time: float = field("s", "From a command to thrust", minimum=0.0, maximum=1e9)


class IonCommand(Record):
    throttle: float = field("", "Share of full thrust; 0 is off", minimum=0.0, maximum=1.0)


class IonState(Record):
    is_lit: bool = field("", "Whether it is starting or running")
    ready_ns: int = field("ns", "When it gives thrust")
    thrust: float = field("N", "In the last span")
    impulse: float = field("N*s", "Given so far")
    power: float = field("W", "In the last span")


class IonOutput(Record):
    thrust: float = field("N", "Now")
    impulse: float = field("N*s", "Given since the start")
    power: float = field("W", "Drawn for that thrust")


class IonEngine(Device):
    Parameters = IonParameters
    State = IonState
    Command = IonCommand
    Output = IonOutput
    propels = True

    @staticmethod
    def burns_propellant(parameters: IonParameters) -> bool:
        return True

    @staticmethod
    def prepare(parameters: IonParameters, state: IonState, site: Site) -> None:
        if parameters.min_specific_impulse and parameters.min_throttle == 1.0:
            raise InputError("needs a min_throttle under 1", key="min_specific_impulse")

    @staticmethod
    def act(
        parameters: IonParameters, state: IonState, command: IonCommand, site: Site, world: World
    ) -> None:
        p = parameters
        if command.throttle > 0.0 and not state.is_lit:
            state.ready_ns = site.t_ns + round(p.start_time * 1e9)
        state.is_lit = command.throttle > 0.0
        if site.dt > 0.0 or not state.is_lit:
            state.thrust = state.power = 0.0
        if state.is_lit and site.t_ns < state.ready_ns:
            site.wake_ns = state.ready_ns
        elif state.is_lit:
            throttle, exhaust = min(max(command.throttle, p.min_throttle), 1.0), p.specific_impulse
            if p.min_specific_impulse > 0.0:
                lowered = (1.0 - throttle) / (1.0 - p.min_throttle)
                exhaust += (p.min_specific_impulse - p.specific_impulse) * lowered
            exhaust *= STANDARD_GRAVITY
            if site.dt == 0.0:  # So that the coming span is cut where this load drains the battery.
                site.power = 0.5 * throttle * p.thrust * exhaust / p.efficiency
                return
            state.thrust = min(throttle * p.thrust, site.propellant * exhaust / site.dt)
            state.power = 0.5 * state.thrust * exhaust / p.efficiency
            state.impulse += state.thrust * site.dt
            site.force, site.mass_flow = Vec3(0.0, 0.0, state.thrust), state.thrust / exhaust
            site.power, site.work = state.power, state.power * p.efficiency

    @staticmethod
    def sample(
        parameters: IonParameters, state: IonState, output: IonOutput, site: Site, world: World
    ) -> None:
        output.thrust, output.impulse, output.power = state.thrust, state.impulse, state.power
