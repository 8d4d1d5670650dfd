"""Where each vehicle starts: in the world, in the body's frame, or over or on the ground."""

import math

import numpy as np

from rt_sim.core.vectors import Z_AXIS, ZERO, Quat, Vec3
from rt_sim.dynamics.bodies import Coordinates
from rt_sim.dynamics.kinematics import make_free, place_bodies
from rt_sim.engine.model import Model
from rt_sim.environment.regolith import in_plot
from rt_sim.environment.sky import Sky, place_of, turn_of
from rt_sim.environment.world import (
    World,
    body_attitude,
    body_rotation,
    hard_ground,
    hardened,
    spin,
)
from rt_sim.geometry.queries import nearest, ray
from rt_sim.maths.linear import as_vec3, cross, norm, transpose, unit
from rt_sim.maths.rotations import compose, from_rotation_vector, matrix, shortest_turn
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.schema.base import Place
from rt_sim.scenario.schema.bodies import Link
from rt_sim.scenario.schema.operations import Waypoint
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.schema.vehicles import Vehicle
from rt_sim.surface.collision import pair_meeting
from rt_sim.surface.overlap import overlap


def place_vehicles(scenario: Scenario, layout: Layout, model: Model) -> None:
    """Set every free joint. A vehicle `on_surface` is left just touching, not yet settled."""
    world, forest = model.world, model.forest
    for name, vehicle in scenario.vehicles.items():
        if vehicle.stowed_on or name in layout.prescribed:
            continue
        at = forest.states[layout.body[name]].at
        at.position, at.velocity = as_vec3(vehicle.position), as_vec3(vehicle.velocity)
        at.attitude, at.angular_velocity = (
            Quat(*vehicle.attitude),
            as_vec3(vehicle.angular_velocity),
        )
        if vehicle.on_surface:
            _lower_onto_ground(scenario, layout, model, name)
            continue
        if vehicle.height is not None:
            ground, up, _ = ground_at(scenario, world, vehicle, f"vehicles.{name}")
            to_frame = matrix(body_attitude(world, 0.0)) if vehicle.frame == "world" else None
            above = ground + up * vehicle.height
            at.position = to_frame @ above if to_frame else above
        if vehicle.relative_to is not None:
            index = model.vehicles[layout.vehicles.index(name)].relative_to
            _from_other(world.sky, index, at, vehicle.frame == "body_fixed")
        elif vehicle.frame == "body_fixed":
            from_body_fixed(world, at)
    place_all(model)
    for part, state, motion in zip(layout.parts, forest.states, forest.motions, strict=True):
        if isinstance(part.spec, Link) and part.spec.joint == "free":
            make_free(state, motion)
    place_all(model)
    _refuse_overlaps(scenario, layout, model)


def place_all(model: Model) -> None:
    for group in model.groups:
        place_bodies(model.forest, group)


def from_body_fixed(world: World, at: Coordinates) -> None:
    """Turn a free joint's coordinates from the central body's frame at t = 0 into the world's."""
    _from_turning_frame(at, body_attitude(world, 0.0), spin(world, 0.0))


def _from_other(sky: Sky, index: int, at: Coordinates, is_body_fixed: bool) -> None:
    if is_body_fixed:
        _from_turning_frame(at, *turn_of(sky, index, 0.0))
    position, velocity = place_of(sky, index, 0.0)
    at.position, at.velocity = at.position + position, at.velocity + velocity


def _from_turning_frame(at: Coordinates, attitude: Quat, spin_W: Vec3) -> None:
    at.position, at.attitude = matrix(attitude) @ at.position, compose(attitude, at.attitude)
    at.velocity = matrix(attitude) @ at.velocity + cross(spin_W, at.position)
    at.angular_velocity += transpose(matrix(at.attitude)) @ spin_W


def ground_at(
    scenario: Scenario, world: World, place: Vehicle | Place | Waypoint, key: str
) -> tuple[Vec3, Vec3, Vec3]:
    """In A: the outermost ground at a latitude and longitude, the radial, and the normal."""
    latitude, longitude = place.latitude, place.longitude
    assert latitude is not None and longitude is not None
    across = math.cos(latitude)
    up = Vec3(across * math.cos(longitude), across * math.sin(longitude), math.sin(latitude))
    outside = 2 * world.body.radius
    distance, facet = ray(world.shape, up * outside, -up, 2 * outside)
    if facet < 0 or (distance > outside * (1 + 1e-12) and world.body.gm > 0):
        raise scenario.error(
            f"{key}.latitude",
            "the shape has no ground at this latitude and longitude; choose others, or set "
            "central_body.recentre = true",
        )
    return up * (outside - distance), up, world.shape.facets[facet].normal


def _lower_onto_ground(scenario: Scenario, layout: Layout, model: Model, name: str) -> None:
    """With +z along the ground's normal and +x to the east, then turned by its own attitude."""
    vehicle, world = scenario.vehicles[name], model.world
    ground, up, normal = ground_at(scenario, world, vehicle, f"vehicles.{name}")
    meridian = from_rotation_vector(Z_AXIS * ((vehicle.longitude or 0.0) + math.pi / 2))
    tilt = from_rotation_vector(Vec3(math.pi / 2 - (vehicle.latitude or 0.0), 0.0, 0.0))
    level = compose(shortest_turn(up, normal), compose(meridian, tilt))
    at = model.forest.states[layout.body[name]].at
    colliders = [i for i, piece in enumerate(layout.colliders) if piece.part.vehicle == name]
    meetings = [
        k for k, (_, i, other) in enumerate(layout.meetings) if i in colliders and other is None
    ]

    def put(height: float) -> None:
        at.position, at.attitude = ground + normal * height, compose(level, Quat(*vehicle.attitude))
        at.velocity = at.angular_velocity = ZERO
        from_body_fixed(world, at)
        place_all(model)

    put(0.0)
    size = 0.0
    for index in colliders:
        collider = model.collisions.colliders[index]
        size = max(size, norm(_center_of(model, index) - at.position) + collider.reach)
    least = min(model.collisions.colliders[index].thickness for index in colliders)

    rigid = hardened(world)

    def clear_at(height: float) -> bool:
        put(height)
        return not any(_overlap(model, rigid, index) > 0 for index in meetings)

    # Come down in steps too short to pass through anything, then close in on the first touch.
    high = 3 * size
    while high > -size and clear_at(high - least / 2):
        high -= least / 2
    low = high - least / 2
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (low, middle) if clear_at(middle) else (middle, high)
    put(high)


def _center_of(model: Model, index: int) -> Vec3:
    collider = model.collisions.colliders[index]
    motion = model.forest.motions[collider.body]
    return motion.position + motion.rotation @ collider.center


def _overlap(model: Model, world: World, index: int) -> float:
    """How deep a meeting's collider is in the ground at t = 0."""
    collisions, R_AW = model.collisions, transpose(body_rotation(model.world, 0.0))
    collisions.tally.pairs = 0
    pair_meeting(world, model.forest, collisions, index, R_AW, 0.0)
    pairs = collisions.pairs.array[: collisions.tally.pairs]
    return float(np.max(-pairs["gap"], initial=0.0, where=pairs["share"] > 0))


def _refuse_overlaps(scenario: Scenario, layout: Layout, model: Model) -> None:
    rigid, R_AW = hardened(model.world), transpose(body_rotation(model.world, 0.0))
    for index, (_, own, other) in enumerate(layout.meetings):
        if other is not None:
            _refuse_overlap_of_two(scenario, layout, model, index)
            continue
        part, collider = layout.colliders[own].part, model.collisions.colliders[own]
        motion = model.forest.motions[collider.body]
        center = R_AW @ (motion.position + motion.rotation @ collider.inner)
        # It may start among the grains of the sandbox, which then make room for it.
        world = model.world if _is_over_the_sandbox(model, center) else rigid
        shape = hard_ground(world)
        ground, _ = nearest(shape, center)
        # From inside a closed shape, the first facet in any direction is seen from behind.
        outward = unit(center) if norm(center) > 0 else Z_AXIS
        _, facet = ray(shape, center, outward, math.inf)
        inside = model.world.body.gm > 0 and facet >= 0 and shape.facets[facet].normal @ outward > 0
        near = norm(ground - center)
        if inside or (
            near < collider.reach + norm(collider.inner - collider.center)
            and max(_overlap(model, world, index), collider.thickness - near)
            > 1e-4 * collider.thickness
        ):
            key = "height" if scenario.vehicles[part.vehicle].height is not None else "position"
            raise scenario.error(
                f"vehicles.{part.vehicle}.{key}",
                f"{part.name} would start in the ground; raise it, or give latitude, longitude "
                "and on_surface = true",
            )


def _is_over_the_sandbox(model: Model, p_A: Vec3) -> bool:
    plot = model.sandbox.venue.plot
    return math.hypot(*in_plot(plot, p_A)[:2]) < plot.radius


def _refuse_overlap_of_two(scenario: Scenario, layout: Layout, model: Model, index: int) -> None:
    """A stowed payload may lie in its host, and links in one another."""
    _, *both = layout.meetings[index]
    one, other = (layout.colliders[i or 0] for i in both)
    carriers = set()
    for name in (one.part.vehicle, other.part.vehicle):
        while host := scenario.vehicles[name].stowed_on:
            name = host
        carriers.add(name)
    if len(carriers) == 2 and overlap(model.forest, model.collisions, index):
        raise scenario.error(
            f"vehicles.{other.part.vehicle}.position",
            f"{other.whole_name} would start inside {one.whole_name}; move them apart, or set "
            "contact.vehicles_collide = false",
        )
