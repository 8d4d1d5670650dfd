"""Particles that a touch throws up, under gravity and the pressure of sunlight.

Each takes steps of its own by Hermite's fourth-order method, which needs the field once a step
(Makino and Aarseth, 1992), and lies on a cubic in between. Its path therefore depends on nothing
but its launch: not on the frames, the other particles or the threads.
"""

import math

from rt_sim.core.constants import SPEED_OF_LIGHT
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment.appearance import Puff
from rt_sim.environment.gravity import field_at, pull_of_others
from rt_sim.environment.sunlight import full_sunlight, sunlight
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import nearest, ray
from rt_sim.maths.curves import hermite
from rt_sim.maths.linear import cross, norm, perpendicular, transpose

FATES = ("waiting", "flying", "landed", "escaped")
WAITING, FLYING, LANDED, ESCAPED = range(len(FATES))
LIFT = 1e-4
"""In metres: a particle starts so far above the ground, and its landing is found more finely."""
LONGEST_STEP = 60.0
"""In seconds. The sky is sampled so far past a run's end."""
_SHADOW_HALVINGS = 12
_RUN = 32
"""The particles that one thread takes in a row, so that threads share few cache lines."""


class Spray(Record):
    count: int = field("", "The particles of one throw")
    least_speed: float = field("m/s", "A slower touch throws none")
    step: float = field("", "The share of the body's size, or of its time to fall, in a step")
    range: float = field("m", "Beyond this a particle has escaped")
    width: float = field("m", "Of a puff, as it leaves")
    spreading: float = field("", "At which that grows, as a share of its first speed")
    albedo: float = field("", "Of a grain")


class Launch(Record):
    """A particle stands for a puff of like grains."""

    delay: float = field("s", "After the touch")
    velocity: Vec3 = field("m/s", "Over the ground, with z along its normal")
    radius: float = field("m", "Of a grain")
    lightness: float = field(
        "m^2/kg", "A grain's cross-section, times its coefficient, by its mass"
    )
    area: float = field("m^2", "The cross-section of all its grains")


class Throw(State):
    t: float = field("s", "When it was made", math.inf)
    place: Vec3 = field("m", "In A")
    normal: Vec3 = field("", "The ground's, in A")


class Account(State):
    throws: int = field("", "Those that have been made")
    logged_until: float = field("s", "The fates before this are in the log", -1.0)


class Particle(State):
    """The step that it is in. Vectors are in W."""

    fate: int = field("", "How it stands when it is next `due`", choices=FATES)
    due: float = field("s", "When its flight begins or ends, or else its step ends", math.inf)
    since: float = field("s", "When the step began")
    step: float = field("s", "Its length")
    from_position: Vec3 = field("m", "At its start")
    from_velocity: Vec3 = field("m/s", "Likewise")
    position: Vec3 = field("m", "At its end")
    velocity: Vec3 = field("m/s", "Likewise")
    gravity: Vec3 = field("m/s^2", "Likewise")
    jerk: Vec3 = field("m/s^3", "The rate of that")
    is_lit: bool = field("", "Whether the Sun shines on it through the step")


class Ejecta(Bundle):
    spray: Spray
    account: Account
    throws: Table[Throw]
    launches: Table[Launch]
    particles: Table[Particle]
    """Those of the throws, and then one for each grain of the sandbox."""


@job
def throw(world: World, ejecta: Ejecta, t: float, p_A: Vec3) -> None:
    """There must be one left to make."""
    index, (ground, facet) = ejecta.account.throws, nearest(world.shape, p_A)
    made = ejecta.throws[index]
    made.t, made.normal = t, world.shape.facets[facet].normal
    made.place = ground + made.normal * LIFT
    for i in range(index * ejecta.spray.count, (index + 1) * ejecta.spray.count):
        ejecta.particles[i].due = t + ejecta.launches[i].delay
    ejecta.account.throws += 1


@kernel
def adopt(world: World, ejecta: Ejecta, index: int, t: float, p_A: Vec3, v_A: Vec3) -> None:
    """Take over a grain in flight. One that has only spilt onto higher ground has landed."""
    particle, (ground, facet) = ejecta.particles[index], nearest(world.shape, p_A)
    _launch(world, particle, t, p_A, v_A)
    particle.from_position, particle.from_velocity = particle.position, particle.velocity
    particle.since, particle.step, particle.due = t, LONGEST_STEP, t
    if world.shape.facets[facet].normal @ (p_A - ground) <= 0.0:
        particle.fate = LANDED


@inline
def _is_due(particle: Particle, t: float) -> bool:
    return particle.fate <= FLYING and particle.due <= t


@kernel
def count_due(ejecta: Ejecta, t: float) -> int:
    count = 0
    for i in range(len(ejecta.particles)):
        count += _is_due(ejecta.particles[i], t)
    return count


@threaded
def catch_up(world: World, ejecta: Ejecta, t: float, own: int, threads: int) -> None:
    """Step this thread's particles until each is in the step that holds t, or has met its fate."""
    for i in range(len(ejecta.particles)):
        particle, launch = ejecta.particles[i], ejecta.launches[i]
        while i // _RUN % threads == own and _is_due(particle, t):
            if particle.fate == WAITING:
                _leave(world, ejecta.throws[i // ejecta.spray.count], launch, particle)
            _step(world, ejecta.spray, launch, particle)
            _look_for_ground(world, particle)
            if particle.fate == FLYING and norm(particle.position) > ejecta.spray.range:
                particle.fate = ESCAPED


@inline
def _leave(world: World, made: Throw, launch: Launch, particle: Particle) -> None:
    v, across = launch.velocity, perpendicular(made.normal)
    over_ground = across * v.x + cross(made.normal, across) * v.y + made.normal * v.z
    _launch(world, particle, particle.due, made.place, over_ground)


@inline
def _launch(world: World, particle: Particle, t: float, p_A: Vec3, v_A: Vec3) -> None:
    R_WA = body_rotation(world, t)
    particle.fate, particle.position = FLYING, R_WA @ p_A
    particle.velocity = R_WA @ v_A + cross(spin(world, t), particle.position)
    particle.gravity, particle.jerk = _gravity(world, t, particle.position, particle.velocity)


@kernel
def _gravity(world: World, t: float, p_W: Vec3, v_W: Vec3) -> tuple[Vec3, Vec3]:
    """And its rate along the path. That of other bodies' own motion is left out."""
    R_WA, turning = body_rotation(world, t), spin(world, t)
    _, field_A, gradient = field_at(world, transpose(R_WA) @ p_W)
    gravity, v_A = R_WA @ field_A, transpose(R_WA) @ (v_W - cross(turning, p_W))
    jerk = R_WA @ (gradient @ v_A) + cross(turning, gravity)
    if world.sky.parts.pulls:
        pull, gradient = pull_of_others(world, t, p_W)
        gravity, jerk = gravity + pull, jerk + gradient @ v_W
    return gravity, jerk


@inline
def _is_lit(world: World, t: float, p_W: Vec3) -> bool:
    return world.sun.present and sunlight(world, t, p_W)[1] > 0.0


@inline
def _ahead(p: Vec3, v: Vec3, a: Vec3, jerk: Vec3, h: float) -> Vec3:
    return p + (v + (a * 0.5 + jerk * (h / 6.0)) * h) * h


@kernel
def _step(world: World, spray: Spray, launch: Launch, particle: Particle) -> None:
    t, p, v, jerk = particle.due, particle.position, particle.velocity, particle.jerk
    is_lit, push = _is_lit(world, t, p), ZERO
    if is_lit:
        to_sun, flux = full_sunlight(world, t, p)
        push = to_sun * (-flux / SPEED_OF_LIGHT * launch.lightness)
    a, size = particle.gravity + push, max(norm(p), 0.5 * world.body.radius)
    speed = max(norm(v), norm(v - cross(spin(world, t), p)))
    h = min(spray.step * size / max(speed, math.sqrt(size * norm(a))), LONGEST_STEP)
    if norm(p) < 2.0 * world.body.radius:  # It would soon lose the ground, if that turned faster.
        h = min(h, spray.step / norm(spin(world, t)))

    # The step ends just past a shadow's edge, for its push is held.
    if _is_lit(world, t + h, _ahead(p, v, a, jerk, h)) != is_lit:
        early = 0.0
        for _ in range(_SHADOW_HALVINGS):
            middle = 0.5 * (early + h)
            if _is_lit(world, t + middle, _ahead(p, v, a, jerk, middle)) == is_lit:
                early = middle
            else:
                h = middle

    guess = v + (a + jerk * (0.5 * h)) * h
    particle.gravity, particle.jerk = _gravity(world, t + h, _ahead(p, v, a, jerk, h), guess)
    last = particle.gravity + push
    particle.velocity = v + (a + last) * (0.5 * h) + (jerk - particle.jerk) * (h * h / 12.0)
    particle.position = p + (v + particle.velocity) * (0.5 * h) + (a - last) * (h * h / 12.0)
    particle.from_position, particle.from_velocity, particle.is_lit = p, v, is_lit
    particle.since, particle.step, particle.due = t, h, t + h


@inline
def motion_at(particle: Particle, t: float) -> tuple[Vec3, Vec3]:
    p, s = particle, (t - particle.since) / particle.step
    return hermite(p.from_position, p.from_velocity, p.position, p.velocity, p.step, s)


@inline
def _over_ground(world: World, particle: Particle, t: float) -> Vec3:
    return transpose(body_rotation(world, t)) @ motion_at(particle, t)[0]


@kernel
def _look_for_ground(world: World, particle: Particle) -> None:
    """Along chords of its path in the body's frame, which are shortened where one meets it."""
    t, h, end = particle.since, particle.step, particle.due
    start = _over_ground(world, particle, t)
    while t < end:
        until = min(t + h, end)
        chord = _over_ground(world, particle, until) - start
        distance = ray(world.shape, start, chord, norm(chord))[0]
        if distance == math.inf:
            t, h, start = until, 2.0 * h, start + chord
            continue
        bow = _over_ground(world, particle, 0.5 * (t + until)) - start - chord * 0.5
        if norm(bow) < 0.01 * LIFT:
            particle.fate, particle.due = LANDED, t + (until - t) * distance / norm(chord)
            return
        h *= 0.25


@inline
def is_flying(particle: Particle, t: float) -> bool:
    """Once it has caught up with t."""
    return particle.fate != WAITING and t < particle.due


@kernel
def fill_puffs(ejecta: Ejecta, t: float, puffs: Table[Puff]) -> None:
    """One for each particle; those that are not flying have no area."""
    spray = ejecta.spray
    for i in range(len(puffs)):
        particle, launch, puff = ejecta.particles[i], ejecta.launches[i], puffs[i]
        if is_flying(particle, t):
            puff.position, puff.area = motion_at(particle, t)[0], launch.area
            puff.width = launch.radius
            if i < len(ejecta.throws) * spray.count:
                age = t - ejecta.throws[i // spray.count].t - launch.delay
                puff.width = spray.width + spray.spreading * norm(launch.velocity) * age
            puff.albedo = spray.albedo if particle.is_lit else 0.0
        else:
            puff.position, puff.area, puff.width, puff.albedo = ZERO, 0.0, 0.0, 0.0
