"""What ends a run before its time: a vehicle that has settled, or escaped."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.engine.model import SETTLES, Ending, Model, now
from rt_sim.engine.rows import ESCAPED, SETTLED, note_event
from rt_sim.environment.world import spin
from rt_sim.maths.linear import cross, norm

_FAR_RADII = 3.0
"""Nearer than this, the body is too unlike a point for its energy to show an escape."""


@job
def watch_endings(model: Model) -> None:
    t = now(model)
    for index in range(len(model.endings)):
        ending, calm = model.endings[index], model.calms[index]
        if ending.kind == SETTLES:
            state = model.vehicle_states[ending.vehicle]
            is_held = state.held_until >= t - 1e-12 * (1.0 + t)
            if not (is_held and _is_slow(model, ending, t)):
                calm.since = -1.0
                continue
            calm.since = t if calm.since < state.held_since else calm.since
            if t - calm.since < ending.lasting - 1e-9:
                continue
            note_event(model.rows, t, SETTLED, ending.vehicle, calm.since)
        elif _has_escaped(model, ending):
            position = model.forest.motions[model.vehicles[ending.vehicle].first].position
            note_event(model.rows, t, ESCAPED, ending.vehicle, norm(position))
        else:
            continue
        model.clock.ending, model.clock.ended_at = index, model.clock.tick
        return


@inline
def _is_slow(model: Model, ending: Ending, t: float) -> bool:
    motion, turning = (
        model.forest.motions[model.vehicles[ending.vehicle].first],
        spin(model.world, t),
    )
    speed = norm(motion.velocity - cross(turning, motion.position))
    return speed < ending.speed and norm(motion.angular_velocity - turning) < ending.rate


@inline
def _has_escaped(model: Model, ending: Ending) -> bool:
    motion, body = model.forest.motions[model.vehicles[ending.vehicle].first], model.world.body
    distance = norm(motion.position)
    if ending.range > 0.0:
        return distance > ending.range
    is_leaving = distance > _FAR_RADII * body.radius and motion.position @ motion.velocity > 0.0
    return is_leaving and 0.5 * (motion.velocity @ motion.velocity) >= body.gm / distance
