"""Bodies whose motion was sampled at load, and its value between the samples.

Cubic Hermite interpolation is smooth in both the value and its rate, as the integrator needs.
"""

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import NO_ROTATION, ZERO, ZERO_MATRIX, Mat3, Quat, Vec3
from rt_sim.maths.curves import hermite
from rt_sim.maths.linear import diagonal, norm, outer
from rt_sim.maths.rotations import compose, conjugate, normalised

NOBODY = -1


class Place(Record):
    position: Vec3 = field("m", "In W")
    velocity: Vec3 = field("m/s", "In W")


class Turn(Record):
    attitude: Quat = field("", "Body to world, with the sign that is nearest to the last")
    rate: Quat = field("1/s", "Its derivative")


class Track(Record):
    """Evenly spaced samples, of which the first is at t = 0."""

    first: int = field("", "Its first row")
    steps: int = field("", "One less than its rows; zero if it has none")
    step: float = field("s", "The time between rows")


class SkyBody(Record):
    gm: float = field("m^3/s^2", "Zero if it does not pull")
    radius: float = field("m", "Of the sphere that holds it; zero if it has no size")
    path: Track = field("", "In `places`; none for the central body")
    turning: Track = field("", "In `turns`; none if it does not turn")


class Parts(Record):
    """Which of the sky's bodies plays each part, if any does."""

    central: int = field("", "The central body, if its spin is not uniform", NOBODY)
    sun: int = field("", "The Sun, if it moves or pulls", NOBODY)
    companion: int = field("", "The second body that has a shape", NOBODY)
    pulls: bool = field("", "Whether any has gravity")


class Sky(Bundle):
    parts: Parts
    bodies: Table[SkyBody]
    places: Table[Place]
    turns: Table[Turn]


@inline
def _locate(track: Track, t: float) -> tuple[int, float]:
    """The row before a time, and the share of the step since."""
    steps = t / track.step
    if not -0.5 <= steps <= track.steps * (1.0 + 1e-9):
        raise RunError("the sky was sampled only as far as sim.duration; lengthen that")
    whole = min(max(int(steps), 0), track.steps - 1)
    return track.first + whole, steps - whole


@job
def place_of(sky: Sky, index: int, t: float) -> tuple[Vec3, Vec3]:
    """The position and the velocity, in W."""
    track = sky.bodies[index].path
    if track.steps == 0:
        return ZERO, ZERO
    row, s = _locate(track, t)
    start, end = sky.places[row], sky.places[row + 1]
    return hermite(start.position, start.velocity, end.position, end.velocity, track.step, s)


@job
def turn_of(sky: Sky, index: int, t: float) -> tuple[Quat, Vec3]:
    """The attitude, and the angular velocity in W."""
    track = sky.bodies[index].turning
    if track.steps == 0:
        return NO_ROTATION, ZERO
    row, s = _locate(track, t)
    start, end, h = sky.turns[row], sky.turns[row + 1], track.step
    mean = (end.attitude + start.attitude * -1.0) * (1.0 / h)
    square = mean * 3.0 + start.rate * -2.0 + end.rate * -1.0
    cube = start.rate + end.rate + mean * -2.0
    attitude = normalised(start.attitude + (start.rate + (square + cube * s) * s) * (s * h))
    half = compose(start.rate + (square * 2.0 + cube * (3.0 * s)) * s, conjugate(attitude))
    return attitude, Vec3(half.x, half.y, half.z) * 2.0


@inline
def tide(gm: float, body_W: Vec3, p_W: Vec3) -> tuple[Vec3, Mat3]:
    """A point mass's pull at p, less its pull at the origin; and the gradient.

    Battin's form, in which the two do not cancel (Astrodynamics, 1999, section 8.4).
    """
    apart = p_W - body_W
    squared = apart @ apart
    if squared < 1e-100:
        return ZERO, ZERO_MATRIX
    q = p_W @ (p_W - body_W * 2.0) / (body_W @ body_W)
    growth = q * (3.0 + q * (3.0 + q)) / (1.0 + (norm(apart) / norm(body_W)) ** 3)
    k = gm / (squared * norm(apart))
    return (p_W + body_W * growth) * -k, outer(apart, apart) * (3.0 * k / squared) - diagonal(k)
