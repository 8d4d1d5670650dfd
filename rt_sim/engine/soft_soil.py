"""Soft soil in the frame: the forces for a group's coming step, and how long that may be."""

import math

from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.bodies import Group
from rt_sim.dynamics.kinematics import acceleration_at
from rt_sim.dynamics.loads import accelerate
from rt_sim.engine.loose_ground import add_presses, frame_of, over_ground
from rt_sim.engine.model import NANOSECONDS, Model, now, time_of_tick
from rt_sim.environment.regolith import Soil
from rt_sim.environment.world import spin
from rt_sim.geometry.queries import nearest
from rt_sim.maths.linear import cross, norm, transpose
from rt_sim.surface.collision import time_to_cover
from rt_sim.surface.presses import Foot
from rt_sim.surface.soil.bearing import REBOUND, bear, plough
from rt_sim.surface.soil.earthworks import heap, slump
from rt_sim.surface.soil.prints import NEAR, find_prints
from rt_sim.surface.soil.records import NONE, Footing, Soils
from rt_sim.surface.soil.rolling import follow_rolling

_PHASE, _DECAY, _TRAVEL = 0.6, 0.8, 0.25
"""The most of a step: in radians of the soil's spring, in its damping's times, and in cells."""


@job
def press_soil(model: Model, group: Group, t: float, h: float) -> float:
    """Put new forces in place of the last step's, and give a step of at most h for them."""
    soils = model.soils
    add_presses(model, group, soils.presses, -1.0)
    for index in range(len(model.feet)):
        foot, footing, is_near = model.feet[index], soils.footings[index], False
        if not group.first <= foot.body < group.last:
            continue
        for k in range(foot.first_collider, foot.last_collider):
            press = soils.presses[k]
            press.force, press.torque, press.place, press.load = ZERO, ZERO, ZERO, 0.0
        for which in range(len(model.world.soils)):
            soils.stance.soil, soils.stance.t = which, t
            soils.stance.since = footing.pressed_at if footing.pressed_at > -1e9 else t
            clearance, speed, rising = _take_stance(model, foot, t)
            if clearance > 0.0 or is_near:  # Two soils are too far apart for one foot.
                near = NEAR * model.world.soils[which].cell
                h = min(h, time_to_cover(max(clearance, 0.0) + near, speed, rising))
            else:
                h, is_near = _tread(model, foot, footing, h, speed, rising), True
        footing.pressed_at = t if is_near else -1e9
    add_presses(model, group, soils.presses, 1.0)
    accelerate(model.forest, group, False, ZERO)
    return h


@inline
def _take_stance(model: Model, foot: Foot, t: float) -> tuple[float, float, float]:
    """How far the foot is from having prints, at least; and bounds on its speed and that rate."""
    world, stance, motion = model.world, model.soils.stance, model.forest.motions[foot.body]
    soil, turning = world.soils[stance.soil], spin(world, t)
    R_GW, origin = frame_of(world, soil.plot, t)
    stance.position, stance.rotation = R_GW @ (motion.position - origin), R_GW @ motion.rotation
    stance.velocity, stance.spin = over_ground(motion, R_GW, turning)
    arm = stance.rotation @ foot.center
    speed = norm(stance.velocity + cross(stance.spin, arm)) + norm(stance.spin) * foot.reach
    rising = norm(acceleration_at(motion, motion.rotation @ foot.center)) + norm(soil.plot.gravity)
    rising += norm(motion.angular_acceleration) * foot.reach
    (x, y, z), radius = stance.position + arm, soil.plot.radius
    room = foot.reach + NEAR * soil.cell + model.soils.ledgers[stance.soil].highest
    clearance = max(math.sqrt(x * x + y * y), abs(z)) - radius - room
    if clearance <= 0.0:
        p_A = soil.plot.origin + transpose(soil.plot.axes) @ (stance.position + arm)
        ground, facet = nearest(world.shape, p_A)
        is_above = world.shape.facets[facet].normal @ (p_A - ground) > 0.0
        clearance = (norm(p_A - ground) if is_above else 0.0) - room
    return clearance, speed, rising


@kernel
def _tread(
    model: Model, foot: Foot, footing: Footing, h: float, speed: float, rising: float
) -> float:
    world, soils, stance = model.world, model.soils, model.soils.stance
    soil = world.soils[stance.soil]
    h = min(h, time_to_cover(find_prints(world, model.collisions, soils, foot), speed, rising))
    follow_rolling(soils, soil, foot, footing)
    if stance.prints > 0:
        h = stance.step = min(h, _stable_step(soils, soil, foot, speed, rising))
        bear(world, soils, model.soles)
    plough(world, model.collisions, soils, foot)
    heap(world, soils, foot)
    for k in range(stance.prints):
        soils.patchwork.cells[soils.patchwork.prints[k].cell].mark = NONE
    R_GW, origin = frame_of(world, soil.plot, stance.t)
    for k in range(foot.first_collider, foot.last_collider):
        press, R_WG = soils.presses[k], transpose(R_GW)
        if press.load > 0.0:
            press.place = origin + R_WG @ press.place / press.load
        press.force, press.torque = R_WG @ press.force, R_WG @ press.torque
    return h


@inline
def _stable_step(soils: Soils, soil: Soil, foot: Foot, speed: float, rising: float) -> float:
    """Short enough for the cells that may bear within it; or else it ends as they begin to."""
    patchwork, gap, cells, pressure = soils.patchwork, math.inf, 0, 0.0
    for k in range(soils.stance.prints):
        mark = patchwork.prints[k]
        above = mark.height - patchwork.cells[mark.cell].height
        gap, cells = min(gap, above), cells + (above < _TRAVEL * soil.cell)
        pressure = max(pressure, patchwork.cells[mark.cell].pressure)
    shearing = (soil.cohesion + pressure * soil.friction) * REBOUND / soil.shear_modulus
    mass = foot.least_mass / (max(cells, 1) * soil.cell**2)
    h = min(_PHASE * math.sqrt(mass / max(soil.stiffness, shearing)), _DECAY * mass / soil.damping)
    h = min(h, time_to_cover(_TRAVEL * soil.cell, speed, rising))
    return max(h, time_to_cover(gap, speed, rising)) if gap > 0.0 else h


@job
def watch_soil(model: Model) -> None:
    """At the end of a frame."""
    tick, calls = model.clock.tick, model.soils.calls
    slump(model.world, model.soils, now(model), time_of_tick(model.settings, 1) / NANOSECONDS)
    if tick % calls.log_period == 0 or tick in (model.settings.last_tick, model.clock.ended_at):
        call_address(calls.log, ())
