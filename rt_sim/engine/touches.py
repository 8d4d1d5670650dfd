"""What contacts leave in the log and for devices: each touch, and how long contact has lasted."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.dynamics.bodies import Group
from rt_sim.engine.model import Model
from rt_sim.engine.rows import TOUCH, TouchRow, next_row, note_event
from rt_sim.environment.world import body_rotation
from rt_sim.maths.linear import norm, transpose
from rt_sim.surface.colliders import GROUND, Meeting, Touch
from rt_sim.surface.ejecta import Ejecta, throw

NEW_TOUCH = 1.0
"""After so many seconds out of contact, a touch is among the run's events, and not only a row."""
TURNED = 1e-3
"""The share of its first speed below which a soft touch has stopped closing."""


@job
def note_touches(model: Model, group: Group, t: float, h: float) -> None:
    """For the step that begins at t. With h = 0 the pairs hold the impulses of a rigid impact."""
    collisions, i = model.collisions, 0
    for index in range(group.first_meeting, group.last_meeting):
        meeting, touch = collisions.meetings[index], collisions.watches[index].touch
        impulse, pressure, closing, struck = ZERO, 0.0, -math.inf, 0
        place, speed, sliding = ZERO, 0.0, 0.0
        while i < collisions.tally.pairs and collisions.pairs[i].meeting == index:
            pair = collisions.pairs[i]
            i += 1
            if pair.row >= 0:
                push = pair.force * (h if h > 0.0 else 1.0)
                impulse, pressure = impulse + push, pressure + max(pair.normal @ push, 0.0)
                closing = max(closing, pair.closing)
                if pair.is_sudden:
                    struck += 1
                    place += model.forest.motions[pair.body].position + pair.arm + pair.lever
                    speed, sliding = max(speed, pair.closing), max(sliding, pair.sliding)
        # A soft touch is over when the two have parted, or are no longer being driven apart.
        has_turned = touch.closing < TURNED * touch.speed
        if touch.is_on and (
            closing == -math.inf
            or (has_turned and closing > touch.closing - TURNED**2 * touch.speed)
        ):
            finish_touch(model, meeting, touch, t)
        if struck > 0 and not touch.is_on:
            begin_touch(model, meeting, touch, t, place / struck, speed, sliding)
        if touch.is_on:
            touch.impulse, touch.closing = touch.impulse + impulse, closing
            if h == 0.0:
                finish_touch(model, meeting, touch, t)
        if closing > -math.inf:
            note_contact(model, meeting, pressure, t, h)


@inline
def begin_touch(
    model: Model,
    meeting: Meeting,
    touch: Touch,
    t: float,
    place: Vec3,
    speed: float,
    sliding: float,
) -> None:
    touch.is_on, touch.began, touch.place = True, t, place
    touch.speed, touch.sliding_speed, touch.impulse = speed, sliding, ZERO
    state = model.vehicle_states[model.collisions.colliders[meeting.collider].vehicle]
    touch.is_event = t - (state.held_until if meeting.other == GROUND else state.met_at) > NEW_TOUCH


@inline
def note_contact(model: Model, meeting: Meeting, pressure: float, t: float, h: float) -> None:
    collisions = model.collisions
    state = model.vehicle_states[collisions.colliders[meeting.collider].vehicle]
    collisions.pressed[meeting.collider].impulse += pressure
    if meeting.other != GROUND:
        collisions.pressed[meeting.other].impulse += pressure
        state.met_at = model.vehicle_states[collisions.colliders[meeting.other].vehicle].met_at = t
        return
    if t > state.held_until + 1e-12 * (1.0 + t):
        state.held_since = t
    state.held_until, state.touched = max(state.held_until, t + h), True


@kernel
def finish_touch(model: Model, meeting: Meeting, touch: Touch, t: float) -> None:
    touch.is_on = False
    row = _log(model, meeting.collider, meeting.other, touch, t)
    if touch.is_event:
        vehicle = model.collisions.colliders[meeting.collider].vehicle
        event = note_event(model.rows, t, TOUCH, vehicle, touch.speed)
        event.part, event.other = meeting.collider, meeting.other
        event.place, event.impulse = row.position, norm(touch.impulse)
    if meeting.other != GROUND:
        row = _log(model, meeting.other, meeting.collider, touch, t)
        row.impulse = -row.impulse
    elif _raises_ejecta(model.ejecta, touch):
        throw(model.world, model.ejecta, t, row.position)


@inline
def _raises_ejecta(ejecta: Ejecta, touch: Touch) -> bool:
    return ejecta.account.throws < len(ejecta.throws) and touch.speed >= ejecta.spray.least_speed


@kernel
def _log(model: Model, own: int, other: int, touch: Touch, t: float) -> TouchRow:
    index = model.collisions.colliders[own].vehicle
    vehicle, state = model.vehicles[index], model.vehicle_states[index]
    row = model.rows.touches[next_row(model.rows, vehicle.touch_ring)]
    R_AW = transpose(body_rotation(model.world, touch.began))
    state.touches += 1
    row.t, row.duration, row.number = t, t - touch.began, state.touches
    row.part, row.other = own - vehicle.first_collider, other - GROUND
    row.position, row.impulse = R_AW @ touch.place, R_AW @ touch.impulse
    row.speed, row.sliding_speed = touch.speed, touch.sliding_speed
    return row
