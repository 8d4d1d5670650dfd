"""Gravity on bodies and beads, from an expansion that is renewed when its error would show."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Vec3
from rt_sim.dynamics.bodies import NO_BODY, Group
from rt_sim.engine.model import Expansion, Model
from rt_sim.environment.gravity import field_at
from rt_sim.environment.world import World, body_rotation
from rt_sim.geometry.queries import nearest
from rt_sim.maths.linear import norm, trace, transpose


@inline
def _covers(expansion: Expansion, p_A: Vec3) -> bool:
    return (p_A - expansion.point) @ (p_A - expansion.point) <= expansion.reach_squared


@inline
def _field_near(model: Model, slot: int, lender: int, p_A: Vec3) -> Vec3:
    expansion = model.expansions[slot]
    if not _covers(expansion, p_A):
        if lender != NO_BODY and _covers(model.expansions[lender], p_A):
            model.expansions[slot] = model.expansions[lender]
        else:
            renew(model.world, expansion, p_A, model.settings.gravity_tolerance)
    return expansion.acceleration + expansion.gradient @ (p_A - expansion.point)


@job
def renew(world: World, expansion: Expansion, p_A: Vec3, tolerance: float) -> None:
    """After a distance d the relative error is at most about 3 d² / (range × clearance)."""
    _, expansion.acceleration, expansion.gradient = field_at(world, p_A)
    expansion.point, expansion.reach_squared = p_A, 0.0
    if tolerance > 0.0 and len(world.shape.facets) > 0:
        radius, distance = world.body.radius, norm(p_A)
        clearance = distance - radius
        if clearance < radius:
            clearance = norm(nearest(world.shape, p_A)[0] - p_A)
        allowed = tolerance / 3.0 * max(distance, radius)
        expansion.reach_squared = clearance * min(allowed, 0.25 * clearance)


@job
def weigh_bodies(model: Model, group: Group, t: float) -> None:
    forest = model.forest
    if model.world.body.gm == 0.0:
        for i in range(group.first, group.last):
            forest.motions[i].gravity, forest.motions[i].gradient = ZERO, ZERO_MATRIX
        return
    R_WA = body_rotation(model.world, t)
    R_AW = transpose(R_WA)
    for i in range(group.first, group.last):
        state, motion = forest.states[i], forest.motions[i]
        p_A = R_AW @ (motion.position + motion.rotation @ state.center)
        motion.gravity = R_WA @ _field_near(model, i, state.parent, p_A)
        R_AB = R_AW @ motion.rotation
        motion.gradient = transpose(R_AB) @ model.expansions[i].gradient @ R_AB


@job
def weigh_beads(model: Model, index: int, t: float, ahead: float) -> None:
    """Find gravity where a tether's beads will be, a time `ahead` of t."""
    tethers, R_WA = model.tethers, body_rotation(model.world, t + ahead)
    first, slots = tethers.tethers[index].first_node, len(model.forest.bodies)
    for k in range(first + 1, first + tethers.lines[index].segments):
        tethers.strands[k].gravity = ZERO
        if model.world.body.gm != 0.0:
            p_A = transpose(R_WA) @ (tethers.nodes[k].position + tethers.nodes[k].velocity * ahead)
            tethers.strands[k].gravity = R_WA @ _field_near(model, slots + k, slots + k - 1, p_A)


@inline
def is_buried(model: Model, slot: int) -> bool:
    """By Poisson's equation the gradient's trace is zero outside, and below -3 GM/R³ inside."""
    body = model.world.body
    return trace(model.expansions[slot].gradient) * body.radius**3 < -body.gm
