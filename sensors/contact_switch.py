"""A switch that closes while a collider is pressed, by the ground or by another vehicle."""

from types import MappingProxyType

from rt_sim.core.device import Device, Site
from rt_sim.core.records import Record, field
from rt_sim.environment.world import World


class SwitchParameters(Record):
    threshold: float = field(
        "N", "It closes if the mean force since its last sample is above this", minimum=0.0
    )
    hold: float = field("s", "It then stays closed for at least so long", minimum=0.0)


class SwitchState(Record):
    pressed: float = field("N*s", "The impulse that it had felt by its last sample")
    opens_at: float = field("s", "When its hold ends")
    is_closed: bool = field("", "Whether it was closed at that sample")
    closings: int = field("", "How often it has closed")
    shorted: float = field("", "Above zero, it is closed whatever presses it", minimum=0.0)


class SwitchOutput(Record):
    closed: bool = field("", "Whether it is closed")
    closings: int = field("", "How often it has closed")


class ContactSwitch(Device):
    Parameters = SwitchParameters
    State = SwitchState
    Output = SwitchOutput
    feels = True
    faults = MappingProxyType({"shorted": 1.0})

    @staticmethod
    def sample(
        parameters: SwitchParameters,
        state: SwitchState,
        output: SwitchOutput,
        site: Site,
        world: World,
    ) -> None:
        is_pressed = site.pressed - state.pressed > parameters.threshold * site.dt
        if is_pressed:
            state.opens_at = site.t + parameters.hold
        output.closed = is_pressed or site.t < state.opens_at or state.shorted > 0.0
        state.closings += output.closed and not state.is_closed
        state.pressed, state.is_closed = site.pressed, output.closed
        output.closings = state.closings
