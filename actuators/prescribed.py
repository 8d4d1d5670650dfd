"""A joint that moves as it is told, whatever effort that takes. The vehicle feels the reaction."""

from typing import ClassVar

from rt_sim.core.device import Device, Gear, Site
from rt_sim.core.kernel import inline
from rt_sim.core.records import Empty, Record, field
from rt_sim.environment.world import World

_LONGEST_MOVE = 1e9


class TurnCommand(Record):
    position: float = field("rad", "At the end of the move")
    rate: float = field("rad/s", "Then, and from then on")
    duration: float = field(
        "s", "Of the move; 0 changes nothing", required=True, minimum=0.0, maximum=_LONGEST_MOVE
    )


class MoveState(Record):
    """A quintic in the share of the move that has passed, and then a straight line."""

    start_ns: int = field("ns", "When the move began")
    duration: float = field("s", "Of the move")
    start: float = field("", "The position then")
    start_rate: float = field("", "The rate then")
    end: float = field("", "The position at its end")
    end_rate: float = field("", "The rate from then on")


class TurnOutput(Record):
    position: float = field("rad", "Of the joint")
    rate: float = field("rad/s", "Of the joint")
    effort: float = field("N*m", "The mean that it took since the last sample")


@inline
def _wanted(move: MoveState, elapsed: float) -> tuple[float, float]:
    """The position and the rate, along the path of least jerk."""
    if elapsed >= move.duration:
        return move.end + move.end_rate * (elapsed - move.duration), move.end_rate
    s, way = elapsed / move.duration, move.end - move.start
    first, last = move.start_rate * move.duration, move.end_rate * move.duration
    cubic = 10.0 * way - 6.0 * first - 4.0 * last
    quartic = -15.0 * way + 8.0 * first + 7.0 * last
    quintic = 6.0 * way - 3.0 * (first + last)
    return (
        move.start + s * (first + s * s * (cubic + s * (quartic + s * quintic))),
        (first + s * s * (3.0 * cubic + s * (4.0 * quartic + 5.0 * s * quintic))) / move.duration,
    )


@inline
def begin_move(move: MoveState, site: Site, end: float, end_rate: float, duration: float) -> None:
    move.start_ns, move.duration = site.t_ns, duration
    move.start, move.start_rate = site.joint.position, site.joint.rate
    move.end, move.end_rate = end, end_rate


@inline
def follow_move(move: MoveState, site: Site) -> None:
    position, rate = _wanted(move, (site.t_ns - move.start_ns) * 1e-9 + site.dt)
    steer(site, position, rate)


@inline
def steer(site: Site, position: float, rate: float) -> None:
    """By the cubic that ends the span just there, which the integrator follows exactly."""
    joint, dt = site.joint, site.dt
    if not joint.low <= position <= joint.high:
        position, rate = min(max(position, joint.low), joint.high), 0.0
    mean = (position - joint.position) / dt
    site.drive.acceleration = (6.0 * mean - 4.0 * joint.rate - 2.0 * rate) / dt
    site.drive.jerk = 6.0 * (joint.rate + rate - 2.0 * mean) / (dt * dt)


class PrescribedTurn(Device):
    State = MoveState
    Command: ClassVar[type[Record]] = TurnCommand
    Output: ClassVar[type[Record]] = TurnOutput
    joints = ("revolute",)
    integrates = True
    needs_power = False

    @staticmethod
    def gear(parameters: Empty, load: float) -> Gear:
        return Gear(prescribed=True)

    @staticmethod
    def prepare(parameters: Empty, state: MoveState, site: Site) -> None:
        state.end, state.end_rate = site.joint.position, site.joint.rate

    @staticmethod
    def act(
        parameters: Empty, state: MoveState, command: TurnCommand, site: Site, world: World
    ) -> None:
        if site.fresh and command.duration > 0.0:
            begin_move(state, site, command.position, command.rate, command.duration)
        if site.dt > 0.0:
            follow_move(state, site)

    @staticmethod
    def sample(
        parameters: Empty, state: MoveState, output: TurnOutput, site: Site, world: World
    ) -> None:
        output.position, output.rate = site.joint.position, site.joint.rate
        output.effort = site.joint.carried / site.dt


class SlideCommand(TurnCommand):
    position: float = field("m", "At the end of the move")
    rate: float = field("m/s", "Then, and from then on")


class SlideOutput(TurnOutput):
    position: float = field("m", "Of the joint")
    rate: float = field("m/s", "Of the joint")
    effort: float = field("N", "The mean that it took since the last sample")


class PrescribedSlide(PrescribedTurn):
    Command = SlideCommand
    Output = SlideOutput
    joints = ("prismatic",)
