"""The constraint stage: a step's length, and the forces of tethers, limits and contacts in it."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.bodies import Group
from rt_sim.dynamics.constraints import solve_stops
from rt_sim.dynamics.joint_stops import add_joint_stops
from rt_sim.dynamics.loads import accelerate, let_go
from rt_sim.dynamics.tether import follow_bodies, shape_line, solve_tension, tether_step
from rt_sim.engine.field import weigh_beads
from rt_sim.engine.lines import follow_ground
from rt_sim.engine.model import Model
from rt_sim.engine.touches import note_touches
from rt_sim.environment.world import spin
from rt_sim.surface.colliders import RIGID
from rt_sim.surface.collision import find_pairs
from rt_sim.surface.compliant import add_soft_contacts, soft_step
from rt_sim.surface.contacts import read_forces, recall_contacts, remember_contacts
from rt_sim.surface.impact import strike
from rt_sim.surface.rigid import add_lasting_contacts, push_out, rigid_step

_MOST_TRIALS, _MOST_ROUNDS = 30, 30
_ROUND_TOLERANCE = 1e-8


@inline
def even_step(left: float, h: float) -> float:
    """The longest step, up to h, that divides what is left."""
    if not h < left:
        return left
    return left / math.ceil(left / h) if h > 1e-9 * left else h


@job
def constrain(model: Model, group: Group, t: float, h: float, left: float) -> tuple[float, bool]:
    """Choose a step of at most h, and whether forces are held through it. An impact takes none.

    The forces depend on the step and the step on the forces, so a step that proves too long for
    its own forces is shortened and solved again.
    """
    forest, collisions, tally = model.forest, model.collisions, model.collisions.tally
    tally.pairs = 0
    if group.last_meeting > group.first_meeting:
        h = find_pairs(model.world, forest, collisions, group, t, h)
    is_rigid = tally.pairs > 0 and collisions.rules.law == RIGID
    if is_rigid and meet_rigidly(model, group, t):
        return 0.0, False
    if tally.pairs > 0 and not is_rigid:
        recall_contacts(forest, collisions, spin(model.world, t))
    holding = group.limited or group.last_tether > group.first_tether
    holding |= tally.pairs > 0 and (tally.lasting > 0 or not is_rigid)

    h = _fitted(left, h, _allowed_step(model, group, t, h, not holding), is_rigid)
    for trial in range(_MOST_TRIALS if holding else 0):
        _solve_constraints(model, group, t, h)
        allowed = _allowed_step(model, group, t, h, True)
        if not allowed < h or trial == _MOST_TRIALS - 1:
            break
        h = _fitted(left, h, (0.99 if is_rigid and trial == 0 else 0.9) * allowed, is_rigid)
        accelerate(forest, group, False, ZERO)
    if group.last_meeting > group.first_meeting:
        remember_contacts(collisions, group, True)
        note_touches(model, group, t, h)
    return h, holding


@inline
def _fitted(left: float, h: float, allowed: float, is_rigid: bool) -> float:
    """A step that ends on a rigid touch is not evened out."""
    even = even_step(left, h)
    return min(even, allowed) if is_rigid else even_step(left, allowed)


@job
def meet_rigidly(model: Model, group: Group, t: float) -> bool:
    """True if there was an impact."""
    forest, collisions, turning = model.forest, model.collisions, spin(model.world, t)
    has_moved = push_out(forest, group, collisions, model.stops)
    is_struck = recall_contacts(forest, collisions, turning)
    if is_struck:
        strike(forest, group, collisions, model.stops, turning)
        remember_contacts(collisions, group, False)
        note_touches(model, group, t, 0.0)
    for index in range(group.first_tether, group.last_tether if is_struck or has_moved else 0):
        follow_bodies(forest, model.tethers, index)
    return is_struck


@kernel
def _allowed_step(model: Model, group: Group, t: float, h: float, solved: bool) -> float:
    forest, collisions = model.forest, model.collisions
    for index in range(group.first_tether, group.last_tether):
        h = min(h, tether_step(forest, model.tethers, index, solved))
    if collisions.tally.pairs == 0:
        return h
    if collisions.rules.law == RIGID:
        return rigid_step(forest, collisions, spin(model.world, t), h, solved)
    return soft_step(forest, collisions, spin(model.world, t), h, solved)


@kernel
def _solve_constraints(model: Model, group: Group, t: float, h: float) -> None:
    """Solve the tethers and the stops in turn until they agree. Leaves the accelerations."""
    forest, tethers = model.forest, model.tethers
    for i in range(group.first, group.last):
        let_go(forest.motions[i].by_tethers)
        let_go(forest.motions[i].by_stops)
    for index in range(group.first_tether, group.last_tether):
        weigh_beads(model, index, t, 0.5 * h)
        if group.anchored:
            follow_ground(model, index, t, h)
        shape_line(forest, group, tethers, index, h)
        accelerate(forest, group, True, ZERO)

    for turn in range(_MOST_ROUNDS):
        change = 0.0
        for index in range(group.first_tether, group.last_tether):
            change = max(change, solve_tension(forest, tethers, index, h, turn == 0))
            accelerate(forest, group, True, ZERO)
        if turn > 0 and change < _ROUND_TOLERANCE:
            return
        if group.limited or model.collisions.tally.pairs > 0:
            if turn > 0:
                for i in range(group.first, group.last):
                    let_go(forest.motions[i].by_stops)
                accelerate(forest, group, True, ZERO)
            _solve_stops(model, group, t, h)
            accelerate(forest, group, True, ZERO)
        if group.last_tether == group.first_tether:
            return


@inline
def _solve_stops(model: Model, group: Group, t: float, h: float) -> None:
    forest, collisions, stops = model.forest, model.collisions, model.stops
    count = add_joint_stops(forest, group, stops, 0, h) if group.limited else 0
    if collisions.tally.pairs > 0:
        turning = spin(model.world, t + h)  # Friction matches the ground at the step's end.
        if collisions.rules.law == RIGID:
            count = add_lasting_contacts(forest, collisions, stops, turning, count, h)
        else:
            count = add_soft_contacts(forest, collisions, stops, turning, count, h)
    solve_stops(forest, group, stops, count, h)
    if collisions.tally.pairs > 0:
        read_forces(collisions, stops)
