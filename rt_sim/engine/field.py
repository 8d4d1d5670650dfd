"""Gravity on bodies and beads, from an expansion that is renewed when its error would show."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, ZERO_MATRIX, Vec3
from rt_sim.dynamics.bodies import NO_BODY, Group
from rt_sim.engine.model import Expansion, Model
from rt_sim.environment.gravity import field_at, pull_of_others
from rt_sim.environment.world import World, body_rotation, hard_ground
from rt_sim.geometry.queries import is_inside, nearest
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
    is_point = len(world.gravity.strips) == 0 and len(world.harmonics.terms) == 0
    if tolerance > 0.0 and not is_point:
        radius, distance = world.body.radius, norm(p_A)
        clearance = distance - radius
        if clearance < radius:
            shape = world.gravity_shape if len(world.gravity_shape.facets) > 0 else world.shape
            clearance = norm(nearest(shape, p_A)[0] - p_A)
        if len(world.harmonics.terms) > 0:  # Its roughness is that of a surface on its sphere.
            clearance = max(distance - world.harmonics.series.valid_beyond, 0.0)
        allowed = tolerance / 3.0 * max(distance, radius)
        expansion.reach_squared = clearance * min(allowed, 0.25 * clearance)


@job
def weigh_bodies(model: Model, group: Group, t: float) -> None:
    if model.world.body.gm == 0.0:
        for i in range(group.first, group.last):
            model.forest.motions[i].gravity, model.forest.motions[i].gradient = ZERO, ZERO_MATRIX
    else:
        _weigh_by_centre(model, group, t)
    if model.world.sky.parts.pulls:
        weigh_by_others(model, group, t)


@job
def weigh_by_others(model: Model, group: Group, t: float) -> None:
    for i in range(group.first, group.last):
        motion = model.forest.motions[i]
        p_W = motion.position + motion.rotation @ model.forest.states[i].center
        pull, gradient = pull_of_others(model.world, t, p_W)
        motion.gravity += pull
        motion.gradient += transpose(motion.rotation) @ gradient @ motion.rotation


@inline
def _weigh_by_centre(model: Model, group: Group, t: float) -> None:
    forest = model.forest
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
        p_W, gravity = tethers.nodes[k].position + tethers.nodes[k].velocity * ahead, ZERO
        if model.world.body.gm != 0.0:
            gravity = R_WA @ _field_near(model, slots + k, slots + k - 1, transpose(R_WA) @ p_W)
        if model.world.sky.parts.pulls:
            gravity += pull_of_others(model.world, t + ahead, p_W)[0]
        tethers.strands[k].gravity = gravity


@inline
def is_buried(model: Model, slot: int) -> bool:
    """By Poisson's equation the gradient's trace is zero outside, and below -3 GM/R³ inside."""
    world, expansion = model.world, model.expansions[slot]
    if world.body.gm == 0.0:
        return False
    if len(world.gravity_shape.facets) > 0 or len(world.gravity.strips) == 0:
        return is_inside(hard_ground(world), expansion.point, world.body.radius)
    return trace(expansion.gradient) * world.body.radius**3 < -world.body.gm
