"""The two ends of a step: its length and the free motion, and what follows from the impulses."""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.maths.linear import cross, inverse, norm, transpose
from rt_sim.maths.rotations import compose, from_rotation_vector, matrix, normalised
from rt_sim.surface.grains.contacts import STICKING, probe_of
from rt_sim.surface.grains.records import BEDDED, FLOOR, GATHERED, LEAVING, WALL, Bed, Grain
from rt_sim.surface.grains.solver import allowed_residual

_TRAVEL, _FALL = 0.25, 0.01
"""Of the smallest radius: the most that anything moves in a step, and that gravity adds to it."""
_RECOVERY_BY_WEIGHT, _RECOVERY_BY_GUESTS = 0.05, 0.02
"""An overlap is undone far more slowly than it was made, or a bed in microgravity would boil."""


@inline
def _inertia_of(bed: Bed, grain: Grain) -> Mat3:
    (x, y, z), rotation = bed.forms[grain.form].inertia, matrix(grain.attitude)
    back = transpose(rotation)
    return rotation @ Mat3(back.x * x, back.y * y, back.z * z) * (grain.mass * grain.size**2)


@inline
def _is_clump(bed: Bed, grain: Grain) -> bool:
    return bed.forms[grain.form].last_lobe - bed.forms[grain.form].first_lobe > 1


@kernel
def begin_step(bed: Bed) -> None:
    """Choose a step that divides the span, place the balls, and give the movers free velocities."""
    recipe, grid, pull = bed.recipe, bed.grid, norm(bed.recipe.gravity)
    fastest = stirring = norm(recipe.shake) * recipe.shake_rate
    for k in range(bed.party.guests):
        fastest = stirring = max(stirring, bed.guests[k].speed)
    for i in range(len(bed.grains)):
        grain = bed.grains[i]
        if grain.whereabouts == BEDDED:
            swing = norm(grain.angular_velocity) * grain.size if _is_clump(bed, grain) else 0.0
            fastest = max(fastest, norm(grain.velocity) + 0.6 * swing)
    pull_at_most = pull + norm(recipe.shake) * recipe.shake_rate**2
    h = min(recipe.longest_step, _TRAVEL * recipe.smallest / fastest)
    h = min(h, math.sqrt(_FALL * recipe.smallest / pull_at_most))
    h = grid.step = bed.party.span / max(math.ceil(bed.party.span / h - 1e-9), 1)
    grid.margin = 2.0 * (fastest + pull * h) * h + 2.0 * STICKING * recipe.smallest
    grid.recovery = _RECOVERY_BY_WEIGHT * math.sqrt(pull * recipe.smallest)
    grid.recovery += _RECOVERY_BY_GUESTS * stirring
    grid.offset = recipe.shake * math.sin(recipe.shake_rate * bed.progress.t)
    ahead = recipe.shake * math.sin(recipe.shake_rate * (bed.progress.t + h))
    grid.shaking = (ahead - grid.offset) / h

    for i in range(len(bed.grains)):
        grain, mover = bed.grains[i], bed.movers[i]
        mover.velocity = (
            grain.velocity + (recipe.gravity - cross(recipe.spin, grain.velocity) * 2.0) * h
        )
        mover.spin, mover.lightness = grain.angular_velocity, 1.0 / grain.mass
        mover.agility = 0.0 if _is_clump(bed, grain) else 2.5 / (grain.mass * grain.size**2)
        if mover.agility == 0.0:
            bed.agilities[i] = inverse(_inertia_of(bed, grain))
    for k in range(bed.party.guests):
        guest, mover = bed.guests[k], bed.movers[len(bed.grains) + k]
        mover.velocity = guest.velocity + guest.acceleration * h
        mover.spin, mover.agility = guest.spin + guest.angular_acceleration * h, 0.0
    place_balls(bed)


@kernel
def place_balls(bed: Bed) -> None:
    for i in range(len(bed.grains)):
        grain = bed.grains[i]
        form = bed.forms[grain.form]
        for k in range(form.first_lobe, form.last_lobe):
            number, lobe = grain.first_ball + k - form.first_lobe, bed.lobes[k]
            ball = bed.balls[number]
            ball.position, ball.grain, ball.number = grain.position, i, number
            ball.radius = lobe.radius * grain.size if grain.whereabouts == BEDDED else 0.0
            if _is_clump(bed, grain):
                ball.position += matrix(grain.attitude) @ lobe.offset * grain.size


@kernel
def finish_step(bed: Bed) -> None:
    """`memories` must be as long as `meetings`."""
    progress = bed.progress
    progress.t, progress.step = progress.t + bed.grid.step, bed.grid.step
    progress.unconverged += not progress.residual <= allowed_residual(bed)
    _take_forces(bed)
    for k in range(len(bed.intakes)):
        bed.intakes[k].mass, bed.intakes[k].momentum = 0.0, ZERO
    for i in range(len(bed.grains)):
        grain = bed.grains[i]
        if grain.whereabouts == BEDDED:
            _move(bed, grain, i)
            _see_off(bed, grain, bed.marks[i] == 0)


@inline
def _take_forces(bed: Bed) -> None:
    """Remember them, and sum those on the container and the probes, in an order that is fixed."""
    progress, h = bed.progress, bed.grid.step
    progress.contacts, progress.overlap = 0, 0.0
    for i in range(len(bed.marks)):
        bed.marks[i] = 0
    for i in range(len(bed.shelves)):
        bed.shelves[i].first = bed.firsts[i]
    for k in range(len(bed.probes)):
        probe = bed.probes[k]
        probe.force, probe.torque, probe.place, probe.load = ZERO, ZERO, ZERO, 0.0
    for k in range(len(bed.meetings)):
        meeting, memory = bed.meetings[k], bed.memories[k]
        contact = bed.contacts[meeting.place]
        force, couple = contact.impulse * (1.0 / h), contact.couple * (1.0 / h)
        memory.other, memory.force, memory.couple = meeting.other, force, couple
        progress.overlap = max(progress.overlap, -meeting.gap)
        if force @ force == 0.0:
            continue
        progress.contacts, bed.marks[meeting.first] = progress.contacts + 1, 1
        if meeting.other >= 0:
            bed.marks[meeting.second] = 1
        elif meeting.other == FLOOR:
            progress.floor_impulse -= contact.impulse
        elif meeting.other == WALL:
            progress.wall_impulse -= contact.impulse
        else:
            probe, load = bed.probes[probe_of(meeting.other)], abs(force @ contact.normal)
            probe.force -= force
            probe.torque -= cross(contact.other_arm, force) + couple
            probe.load += load
            if load > 0.0:
                point = bed.guests[probe.guest].position + contact.other_arm
                probe.place += (point - probe.place) * (load / probe.load)


@inline
def _move(bed: Bed, grain: Grain, index: int) -> None:
    mover, h = bed.movers[index], bed.grid.step
    grain.velocity, grain.angular_velocity = mover.velocity, mover.spin
    grain.position += mover.velocity * h
    if mover.agility == 0.0:  # As a clump turns, it keeps its angular momentum.
        momentum = _inertia_of(bed, grain) @ mover.spin
        grain.attitude = normalised(compose(from_rotation_vector(mover.spin * h), grain.attitude))
        grain.angular_velocity = inverse(_inertia_of(bed, grain)) @ momentum


@inline
def _see_off(bed: Bed, grain: Grain, is_free: bool) -> None:
    recipe, (x, y, z) = bed.recipe, grain.position - bed.grid.offset
    if (x * x + y * y > recipe.radius**2 and z > recipe.rim) or (is_free and z > recipe.ceiling):
        grain.whereabouts = LEAVING
    for k in range(len(bed.intakes)):
        intake = bed.intakes[k]
        offset: Vec3 = grain.position - intake.center
        along = offset @ intake.axis
        is_in = abs(along) < intake.half_length and offset @ offset - along**2 < intake.radius**2
        if is_in and grain.whereabouts == BEDDED and intake.mass + grain.mass <= intake.room:
            grain.whereabouts = GATHERED
            intake.mass += grain.mass
            intake.momentum += grain.velocity * grain.mass
