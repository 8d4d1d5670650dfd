"""A thruster, pulsed or throttled. It pushes the vehicle along its own +z."""

import math
from types import MappingProxyType

from rt_sim.core.constants import STANDARD_GRAVITY
from rt_sim.core.device import Device, Site
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Vec3
from rt_sim.environment.world import World

_NEVER = 2**63 - 1
_LONGEST_PULSE = 1e9
_SETTLED = 1e-14


class ThrusterParameters(Record):
    thrust: float = field("N", "With the valve fully open", required=True, positive=True)
    specific_impulse: float = field("s", "0 burns no propellant", minimum=0.0)
    min_on_time: float = field(
        "s", "A shorter pulse does not open the valve", minimum=0.0, maximum=_LONGEST_PULSE
    )
    min_throttle: float = field(
        "", "A lower throttle is raised to this; 1 for an on-off valve", minimum=0.0, maximum=1.0
    )
    valve_lag: float = field("s", "Time constant of the rise and the fall", minimum=0.0)
    valve_power: float = field("W", "Drawn while the valve is held open", minimum=0.0)


class ThrusterCommand(Record):
    on_time: float = field(
        "s", "Fire for this long; 0 with a throttle fires on", minimum=0.0, maximum=_LONGEST_PULSE
    )
    throttle: float = field(
        "", "Share of full thrust; 0 with an on_time is full thrust", minimum=0.0, maximum=1.0
    )
    isolate: bool = field("", "Shut the latch valve upstream, for good")


class ThrusterState(Record):
    valve: float = field("", "The share of full thrust that is asked for")
    level: float = field("", "The share that is reached")
    opened_ns: int = field("ns", "When the valve last opened")
    closes_ns: int = field("ns", "When it will close")
    impulse: float = field("N*s", "Given so far")
    isolated: bool = field("", "Whether the latch valve is shut")
    stuck_open: float = field("", "The share at which the valve sticks", positive=True, maximum=1.0)
    weak: float = field("", "The share of thrust and flow that is lost", positive=True, maximum=1.0)


class ThrusterOutput(Record):
    thrust: float = field("N", "Now")
    impulse: float = field("N*s", "Given since the start")


@inline
def _obey(p: ThrusterParameters, state: ThrusterState, command: ThrusterCommand, now: int) -> None:
    on_time = min(command.on_time, _LONGEST_PULSE)
    pulse, least = round(on_time * 1e9), round(p.min_on_time * 1e9)
    if state.valve == 0.0:
        if 0 < pulse < least:
            return
        state.opened_ns = now
    earliest = state.opened_ns + least
    if pulse > 0 or command.throttle > 0.0:
        asked = command.throttle if command.throttle > 0.0 else 1.0
        state.valve = min(max(asked, p.min_throttle), 1.0)
        state.closes_ns = max(now + pulse, earliest) if on_time > 0.0 else _NEVER
    else:
        state.closes_ns = max(now, earliest)


@inline
def _opening(state: ThrusterState) -> float:
    """The share of full thrust towards which it tends."""
    if state.isolated:
        return 0.0
    return min(max(state.valve, state.stuck_open), 1.0) * max(1.0 - state.weak, 0.0)


@inline
def _mean_level(state: ThrusterState, opening: float, lag: float, dt: float) -> float:
    """Advance the first-order lag in closed form, so that no step size changes the impulse."""
    gap = state.level - opening
    if lag == 0.0 or abs(gap) < _SETTLED:
        state.level = opening
        return opening
    closed = -math.expm1(-dt / lag)
    state.level -= gap * closed
    return opening + gap * closed * lag / dt


class Thruster(Device):
    Parameters = ThrusterParameters
    State = ThrusterState
    Command = ThrusterCommand
    Output = ThrusterOutput
    faults = MappingProxyType({"stuck_open": 1.0, "weak": 0.5})
    propels = True

    @staticmethod
    def burns_propellant(parameters: ThrusterParameters) -> bool:
        return parameters.specific_impulse > 0.0

    @staticmethod
    def act(
        parameters: ThrusterParameters,
        state: ThrusterState,
        command: ThrusterCommand,
        site: Site,
        world: World,
    ) -> None:
        if site.t_ns >= state.closes_ns:
            state.valve = 0.0
        if site.fresh:
            _obey(parameters, state, command, site.t_ns)
            state.isolated |= command.isolate
        opening = _opening(state)
        site.power = parameters.valve_power if state.valve > 0.0 else 0.0
        if state.valve > 0.0 and state.closes_ns != _NEVER:
            site.wake_ns = state.closes_ns
        if site.dt == 0.0 or (opening == 0.0 and state.level == 0.0):
            return
        thrust = parameters.thrust * _mean_level(state, opening, parameters.valve_lag, site.dt)
        if parameters.specific_impulse > 0.0:
            exhaust_speed = parameters.specific_impulse * STANDARD_GRAVITY
            most = max(site.propellant, 0.0) * exhaust_speed / site.dt
            if thrust >= most:
                thrust, state.level = most, 0.0
            site.mass_flow = thrust / exhaust_speed
        site.force = Vec3(0.0, 0.0, thrust)
        state.impulse += thrust * site.dt

    @staticmethod
    def sample(
        parameters: ThrusterParameters,
        state: ThrusterState,
        output: ThrusterOutput,
        site: Site,
        world: World,
    ) -> None:
        output.thrust = parameters.thrust * state.level
        output.impulse = state.impulse
