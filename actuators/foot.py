"""A hopper's foot: a massless leg that pushes off the ground in any direction."""

import math

from rt_sim.core.device import Device, Site
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment.world import World, body_rotation, cast_ray
from rt_sim.geometry.queries import nearest, ray
from rt_sim.maths.linear import clamp, norm, transpose, unit
from rt_sim.maths.random import normal, normal3
from rt_sim.maths.rotations import from_rotation_vector, matrix

_LONGEST_STROKE = 1e9


class FootParameters(Record):
    max_force: float = field("N", "The force of a stroke", required=True, positive=True)
    reach: float = field("m", "How far from its site it can touch", required=True, positive=True)
    friction: float = field("", "Between the sole and the ground", 1.0, minimum=0.0)
    max_impulse: float = field("N*s", "Of a stroke, along each axis; 0 for any", minimum=0.0)
    scale_noise: float = field("", "The deviation of a stroke's size, as a share", minimum=0.0)
    aim_noise: float = field("rad", "That of its direction, about each axis", minimum=0.0)


class FootCommand(Record):
    impulse: Vec3 = field("N*s", "Make one stroke that gives the vehicle this, in the foot's frame")


class FootState(Record):
    push: Vec3 = field("N", "The force of the stroke in hand")
    ends_ns: int = field("ns", "When that stroke ends")
    given: Vec3 = field("N*s", "What it has given so far")


class FootOutput(Record):
    touching: bool = field("", "Whether there is ground within reach")
    up: Vec3 = field("", "The way from the nearest ground to the site; zero unless touching")
    given: Vec3 = field("N*s", "The impulse that the last stroke has given, in the foot's frame")


@inline
def _within_cone(push: Vec3, up: Vec3, friction: float) -> Vec3:
    """What the ground returns of a push: past the friction cone the sole skids."""
    pressure = push @ up
    if pressure <= 0.0:
        return ZERO
    shear = push - up * pressure
    if norm(shear) <= friction * pressure:
        return push
    return (up + unit(shear) * friction) * pressure


@inline
def _delivered(p: FootParameters, wanted: Vec3, site: Site) -> Vec3:
    if p.max_impulse > 0.0:
        most = p.max_impulse
        x, y, z = wanted
        wanted = Vec3(clamp(x, -most, most), clamp(y, -most, most), clamp(z, -most, most))
    if p.scale_noise == 0.0 and p.aim_noise == 0.0:
        return wanted
    turn = matrix(from_rotation_vector(normal3(site.random) * p.aim_noise))
    return turn @ wanted * max(1.0 + p.scale_noise * normal(site.random), 0.0)


class Foot(Device):
    Parameters = FootParameters
    State = FootState
    Command = FootCommand
    Output = FootOutput
    jobs = (ray, nearest)

    @staticmethod
    def act(
        parameters: FootParameters, state: FootState, command: FootCommand, site: Site, world: World
    ) -> None:
        if site.fresh:
            impulse = _delivered(parameters, command.impulse, site)
            duration = min(norm(impulse) / parameters.max_force, _LONGEST_STROKE)
            stroke_ns = math.ceil(duration * 1e9)
            state.ends_ns = site.t_ns + stroke_ns
            if stroke_ns > 0:
                state.push = impulse / (stroke_ns * 1e-9)
                state.given = ZERO
        if site.t_ns >= state.ends_ns:
            return
        site.wake_ns = state.ends_ns
        leg = site.rotation @ -unit(state.push)
        distance, ground = cast_ray(world, site.t, site.position, leg, parameters.reach)
        if distance < math.inf:
            up = transpose(site.rotation) @ ground
            site.force = _within_cone(state.push, up, parameters.friction)
            state.given += site.force * site.dt

    @staticmethod
    def sample(
        parameters: FootParameters, state: FootState, output: FootOutput, site: Site, world: World
    ) -> None:
        output.given = state.given
        output.touching, output.up = False, ZERO
        near = norm(site.position) <= world.body.radius + parameters.reach
        if near and len(world.shape.facets) > 0:
            R_WA = body_rotation(world, site.t)
            p_A = transpose(R_WA) @ site.position
            above = p_A - nearest(world.shape, p_A)[0]
            if norm(above) <= parameters.reach:
                output.touching = True
                output.up = transpose(site.rotation) @ (R_WA @ unit(above))
