"""Moving a group of coupled bodies through a span of time, in steps chosen from its state."""

import math

from rt_sim.core.errors import RunError
from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.articulated import factorise
from rt_sim.dynamics.bodies import Group
from rt_sim.dynamics.integrator import finish_stage
from rt_sim.dynamics.kinematics import place_bodies, velocity_at
from rt_sim.dynamics.loads import accelerate, gather_loads
from rt_sim.dynamics.stages import STAGE_TIMES
from rt_sim.dynamics.step_limits import orbital_step, spring_step, turning_step
from rt_sim.dynamics.tanks import slosh_step
from rt_sim.engine.constraining import constrain, even_step
from rt_sim.engine.field import weigh_bodies
from rt_sim.engine.lines import move_tethers
from rt_sim.engine.loose_ground import add_presses, note_presses
from rt_sim.engine.model import FORCE, GROUP, Model
from rt_sim.engine.soft_soil import press_soil
from rt_sim.environment.world import spin
from rt_sim.maths.linear import cross
from rt_sim.surface.collision import may_meet

_SPRING_REVIEW = 16
"""The steps for which a group's limit from its springs is kept."""


@inline
def advance_groups(model: Model, start: float, span: float) -> None:
    """The bodies must have been placed and given their drives; they are left placed."""
    crowd, count = model.crowd, len(model.groups)
    is_crowded = crowd.last_group > 0 and must_crowd(model, start, span)
    if is_crowded:
        advance_group(model, crowd.whole, count, start, span)
    for index in range(count):
        is_moved = is_crowded and crowd.first_group <= index < crowd.last_group
        if not (is_moved or model.groups[index].prescribed):
            advance_group(model, model.groups[index], index, start, span)


@job
def must_crowd(model: Model, t: float, span: float) -> bool:
    forest, crowd = model.forest, model.crowd
    model.running.kind, model.running.index = GROUP, len(model.groups)
    place_bodies(forest, crowd.whole)
    _load_bodies(model, crowd.whole, t)
    accelerate(forest, crowd.whole, False, ZERO)
    return may_meet(
        model.world, forest, model.collisions, crowd.whole, crowd.first_meeting, t, span
    )


@job
def advance_group(model: Model, group: Group, index: int, start: float, span: float) -> None:
    forest, pace = model.forest, model.paces[index]
    model.running.kind, model.running.index = GROUP, index
    constrained = (
        group.limited
        or group.last_tether > group.first_tether
        or group.last_meeting > group.first_meeting
    )
    left, on_soil = span, 0.0
    if group.driven:  # A prescribed joint's acceleration is a part of its motion.
        place_bodies(forest, group)
    for _ in range(model.settings.max_substeps):
        t = start + (span - left)
        _load_bodies(model, group, t)
        h = min(left, turning_step(forest, group))
        if h > 1.0:  # No body's gravity bends a path more quickly than that.
            h = min(h, max(orbital_step(forest, group), 1.0))
        if group.sprung:
            if pace.steps_left == 0:
                pace.spring_step, pace.steps_left = spring_step(forest, group)[0], _SPRING_REVIEW
            pace.steps_left -= 1
            h = min(h, pace.spring_step)
        accelerate(forest, group, False, ZERO)
        if group.last_tank > group.first_tank:
            h = min(h, slosh_step(forest, group))
        if len(model.world.soils) > 0:
            if on_soil <= 1e-9 * span:  # Its forces are held through any shorter steps.
                on_soil = even_step(left, press_soil(model, group, t, h))
            h = min(h, on_soil * (1.0 + 1e-9))
        h, holding = (
            constrain(model, group, t, h, left) if constrained else (even_step(left, h), False)
        )
        if h == 0.0:  # An impact has changed the velocities.
            on_soil = 0.0
            continue
        if len(model.world.soils) > 0:
            note_presses(model, group, model.soils.presses, t, h)

        for stage in range(4):
            if stage > 0:
                elapsed = STAGE_TIMES[stage] * h
                _load_bodies(model, group, t + elapsed)
                accelerate(forest, group, holding, spin(model.world, t) * elapsed)
            finish_stage(forest, group, stage, h)
            place_bodies(forest, group)
        if group.last_tether > group.first_tether:
            move_tethers(model, group, t, h)
        left, on_soil = left - h, on_soil - h
        if not left > 0.0:
            return
    raise RunError("it needs more steps in one frame than sim.max_substeps; raise that or sim.rate")


@kernel
def _load_bodies(model: Model, group: Group, t: float) -> None:
    weigh_bodies(model, group, t)
    gather_loads(model.forest, group)
    if group.last_force > group.first_force:
        apply_force_models(model, group, t)
    if len(model.feet) > 0:
        add_presses(model, group, model.soils.presses, 1.0)
        add_presses(model, group, model.sandbox.presses, 1.0)
    factorise(model.forest, group)


@job
def apply_force_models(model: Model, group: Group, t: float) -> None:
    load, running, moving = model.load, model.running, model.running.index
    for index in range(group.first_force, group.last_force):
        force = model.forces[index]
        state, motion = model.forest.states[force.body], model.forest.motions[force.body]
        arm = motion.rotation @ state.center
        load.t, load.mass, load.force, load.torque = t, state.mass, ZERO, ZERO
        load.position, load.velocity = motion.position + arm, velocity_at(motion, arm)
        load.center = state.center
        load.rotation, load.angular_velocity = motion.rotation, motion.angular_velocity
        running.kind, running.index = FORCE, index
        call_address(force.apply, (force.parameters, load, model.world))
        if not math.isfinite(load.force @ load.force + load.torque @ load.torque):
            raise RunError("it gave a force or a torque that is not finite")
        motion.force += load.force
        motion.torque += load.torque + cross(arm, load.force)
    running.kind, running.index = GROUP, moving
