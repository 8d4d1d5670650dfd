"""What the spike and the screw share: how soil holds them, and how their line draws them out.

An anchor's grip is a matrix G. It holds any force F for which |G⁻¹ F| is at most one.
"""

import math

from actuators.line import LineParameters, check_line, wound
from rt_sim.core.device import Device, Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.environment.regolith import Soil, bearing_at
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import ray
from rt_sim.maths.linear import cross, diagonal, inverse, norm, outer, transpose, unit

PHASES = ("stowed", "setting", "anchored", "ricocheted", "pulled_out", "missed", "retrieved")
STOWED, SETTING, ANCHORED, RICOCHETED, PULLED_OUT, MISSED, RETRIEVED = range(len(PHASES))
_PIVOTING = math.sqrt(2.0) - 1.0
"""Of the soil's whole resistance along a short pile, that it bears at its free head."""
_FEEBLEST = 1e-12
"""In newtons, so that a grip has an inverse."""


class AnchorParameters(LineParameters):
    damping: float = field("N*s/m", "Of the line, when taut", minimum=0.0)
    adhesion: float = field(
        "", "The share of the soil's strength that acts along its skin", 0.3, minimum=0, maximum=1
    )


class AnchorState(Record):
    phase: int = field("", "How it stands", choices=PHASES)
    place: Vec3 = field("m", "Where its line leaves the ground, in the central body's frame")
    depth: float = field("m", "Along its path through the soil")
    withdrawn: float = field("m", "How far it has since been drawn out")
    grip: Mat3 = field("N", "In the central body's frame")
    length: float = field("m", "Of the line that is out, unstretched")
    tension: float = field("N", "In the line")


class AnchorOutput(Record):
    phase: int = field("", "How it stands", choices=PHASES)
    depth: float = field("m", "That is still in the soil, along its path")
    length: float = field("m", "Of the line that is out, unstretched")
    tension: float = field("N", "In the line")


class Anchor(Device):
    jobs = (ray,)

    @staticmethod
    def prepare(parameters: AnchorParameters, state: AnchorState, site: Site) -> None:
        check_line(parameters, site)
        if parameters.damping > (most := 0.1 * site.mass / site.dt):
            raise InputError(f"must be at most {most:.3g} N*s/m, or raise its rate", key="damping")


@inline
def report(state: AnchorState, output: AnchorOutput) -> None:
    output.phase, output.length, output.tension = state.phase, state.length, state.tension
    is_in = state.phase == ANCHORED or state.phase == SETTING
    output.depth = state.depth - state.withdrawn if is_in else 0.0


@inline
def skin_stress(soil: Soil, adhesion: float, depth: float) -> float:
    """Mohr and Coulomb's, under Jaky's pressure at rest."""
    at_rest = 1.0 - soil.friction / math.sqrt(1.0 + soil.friction**2)
    pressure = at_rest * soil.density * abs(soil.plot.gravity.z) * depth
    return adhesion * (soil.cohesion + pressure * soil.friction)


@inline
def breakout(soil: Soil, radius: float, depth: float) -> float:
    """What lifts the cone of soil over a plate, which widens at the angle of friction."""
    wide = radius + depth * soil.friction
    volume = math.pi / 3.0 * depth * (radius * radius + radius * wide + wide * wide)
    sheared = soil.cohesion * math.pi * depth * (radius + wide)
    return sheared + soil.density * abs(soil.plot.gravity.z) * volume


@kernel
def grip_of(
    soil: Soil,
    adhesion: float,
    way: Vec3,
    depth: float,
    buried: float,
    radius: float,
    plate_area: float,
) -> Mat3:
    """Of a shaft whose tip is so deep, and of which so much is buried, with a plate at that tip."""
    middle = max(depth - 0.5 * buried * abs(way @ soil.plot.axes.z), 0.5 * depth)
    most = breakout(soil, math.sqrt(radius * radius + plate_area / math.pi), depth)
    along = math.tau * radius * buried * skin_stress(soil, adhesion, middle)
    along += min(plate_area * bearing_at(soil, depth), most)
    across = min(_PIVOTING * 2.0 * radius * buried * bearing_at(soil, middle), most)
    return diagonal(across + _FEEBLEST) + outer(way, way) * (along - across)


@kernel
def hold(
    p: AnchorParameters, state: AnchorState, grip: Mat3, tension: float, site: Site, world: World
) -> None:
    """Work the winch. A line that pulls too hard draws the anchor out, and its grip fades."""
    R_AW = transpose(body_rotation(world, site.t))
    chord = R_AW @ site.position - state.place
    span = norm(chord) + state.depth - state.withdrawn if state.phase == ANCHORED else 0.0
    way = unit(chord)
    state.length = wound(p, state.length, span, tension, site.dt)
    state.tension = max(p.stiffness * (span - state.length), 0.0)
    if state.phase != ANCHORED and state.length == 0.0:
        state.phase = RETRIEVED
    if state.tension == 0.0:
        return
    most = (1.0 - state.withdrawn / state.depth) / norm(inverse(grip) @ way)
    state.withdrawn += max(state.tension - most, 0.0) / p.stiffness
    parting = way @ (R_AW @ (site.velocity - cross(spin(world, site.t), site.position)))
    # Half a span's stretch is added, or a force that is held would feed a swing.
    state.tension += (p.damping + 0.5 * site.dt * p.stiffness) * parting
    state.tension = min(max(state.tension, 0.0), most)
    if state.withdrawn >= state.depth:
        state.phase, state.tension = PULLED_OUT, 0.0
    site.force -= transpose(R_AW @ site.rotation) @ way * state.tension
