"""What soil and grains share in the frame: their loads on bodies, and their touches."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.tables import Table
from rt_sim.core.vectors import ZERO, Mat3, Vec3
from rt_sim.dynamics.bodies import Group, Motion
from rt_sim.dynamics.kinematics import velocity_at
from rt_sim.engine.model import Model
from rt_sim.engine.touches import NEW_TOUCH, TURNED, begin_touch, finish_touch, note_contact
from rt_sim.environment.regolith import Plot
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.maths.linear import cross, norm, transpose, unit
from rt_sim.surface.colliders import GROUND
from rt_sim.surface.presses import Press


@inline
def frame_of(world: World, plot: Plot, t: float) -> tuple[Mat3, Vec3]:
    """R_GW, and G's origin in W."""
    R_WA = body_rotation(world, t)
    return plot.axes @ transpose(R_WA), R_WA @ plot.origin


@inline
def over_ground(motion: Motion, R_GW: Mat3, turning: Vec3) -> tuple[Vec3, Vec3]:
    """The velocity of a body's origin and its angular velocity, as G sees them."""
    velocity = motion.velocity - cross(turning, motion.position)
    return R_GW @ velocity, R_GW @ (motion.angular_velocity - turning)


@job
def add_presses(model: Model, group: Group, presses: Table[Press], sign: float) -> None:
    for index in range(len(presses)):
        body = model.collisions.colliders[index].body
        if group.first <= body < group.last:
            motion = model.forest.motions[body]
            motion.force += presses[index].force * sign
            motion.torque += presses[index].torque * sign


@job
def note_presses(model: Model, group: Group, presses: Table[Press], t: float, h: float) -> None:
    """For the step that begins at t. A touch lasts from the first load until it stops sinking."""
    collisions, turning = model.collisions, spin(model.world, t)
    for index in range(group.first_meeting, group.last_meeting):
        meeting = collisions.meetings[index]
        press = presses[meeting.collider]
        touch = press.touch
        if meeting.other != GROUND or (press.load == 0.0 and not touch.is_on):
            continue
        motion = model.forest.motions[collisions.colliders[meeting.collider].body]
        velocity = velocity_at(motion, press.place - motion.position) - cross(turning, press.place)
        closing = -(unit(press.force) @ velocity)
        if touch.is_on and closing < TURNED * touch.speed:
            finish_touch(model, meeting, touch, t)
        if t - press.until > NEW_TOUCH and closing > collisions.rules.least_speed:
            sliding = norm(cross(unit(press.force), velocity))
            begin_touch(model, meeting, touch, t, press.place, closing, sliding)
        touch.impulse += press.force * h if touch.is_on else ZERO
        if press.load > 0.0:
            press.until = t + h
            note_contact(model, meeting, press.load * h, t, h)
