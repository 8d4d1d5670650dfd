"""Laying a scenario's soils and its sandbox on the central body."""

import itertools
import math
from pathlib import Path

import numpy as np

from rt_sim.core.cache import source_digest
from rt_sim.core.tables import Bundle, Table
from rt_sim.environment.gravity import field_at, link_gravity
from rt_sim.environment.regolith import Plot, Soil
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry import pits
from rt_sim.geometry.mesh import Mesh, Reals, unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.patches import tangents
from rt_sim.geometry.queries import nearest
from rt_sim.geometry.shape import Shape, digest_of, mesh_of, prepare_shape
from rt_sim.geometry.store import stored
from rt_sim.maths.linear import as_mat3, as_vec3, cross, transpose
from rt_sim.scenario.assembly.placement import ground_at
from rt_sim.scenario.bodies import blaming
from rt_sim.scenario.schema import regolith
from rt_sim.scenario.schema.scenario import Scenario

_REBOUND = 20.0
"""The default stiffness, over the slope of the curve of pressure and sinkage."""
_STIRRED_DEPTH = 0.05
"""In metres. The default damping is that of waves in a layer this thick."""
_RING = np.exp(1j * math.tau * np.arange(12) / 12)


class _Grounds(Bundle):
    shape: Shape
    bedrock: Shape
    cover: Shape


def with_regolith(scenario: Scenario, world: World) -> World:
    soils = {f"soils.{name}": given for name, given in scenario.soils.items()}
    places = soils | ({"sandbox": scenario.sandbox} if scenario.sandbox else {})
    plots = {key: plot_of(scenario, world, given, key) for key, given in places.items()}
    holes = {key: _pit_of(plots[key], given) for key, given in places.items()}
    for (one, a), (other, b) in itertools.combinations(holes.items(), 2):
        if math.dist(a.origin, b.origin) < a.outer + b.outer:
            raise scenario.error(f"{other}.radius", f"it overlaps {one}; move it, or make it less")
    rocks = [
        _rock(world.shape, plots[key], rock) for key in soils for rock in soils[key].rocks.values()
    ]

    def make() -> dict[str, Reals]:
        bedrock, covers = mesh_of(world.shape), [Mesh(np.zeros((0, 3)), [])]
        for key, pit in holes.items():
            with blaming(scenario, f"{key}.radius"):
                bedrock, cover = pits.dug(bedrock, pit)
            covers += [cover] if key in soils else []
        return _Grounds(
            shape=prepare_shape(pits.joined(mesh_of(world.shape), *rocks)) if rocks else Shape(),
            bedrock=prepare_shape(pits.joined(bedrock, *rocks)),
            cover=prepare_shape(pits.joined(*covers)),
        ).arrays()

    terms = [[np.asarray(each).tolist() for each in vars(pit).values()] for pit in holes.values()]
    terms += [rock.vertices.tolist() for rock in rocks]
    recipe = f"{terms} {digest_of(world.shape)} {source_digest(Path(__file__))}"
    grounds = _Grounds.from_arrays(stored(recipe, make))
    return World(
        **{name: getattr(world, name) for name in World.members}
        | {
            "shape": grounds.shape if rocks else world.shape,
            "gravity_shape": world.gravity_shape if world.gravity_shape.facets else world.shape,
            "bedrock": grounds.bedrock,
            "cover": grounds.cover,
            "soils": Table.of(Soil, (_soil(plots[key], given) for key, given in soils.items())),
        }
    )


def plot_of(
    scenario: Scenario, world: World, given: regolith.Soil | regolith.Sandbox, key: str
) -> Plot:
    """In the plane that best fits the ground within half of its radius."""
    if given.position is None:
        origin, _, normal = ground_at(scenario, world, given, key)
    else:
        origin, facet = nearest(world.shape, as_vec3(given.position))
        normal = world.shape.facets[facet].normal
    up = np.array(normal)
    for _ in range(3):
        flat = np.outer([0.25, 0.5], _RING).ravel() * given.radius
        starts = np.column_stack([flat.real, flat.imag]) @ tangents(up) + up * given.radius
        drops = cast(world.shape, starts + origin, -up)[0]
        if not (drops < 2 * given.radius).all():
            raise scenario.error(f"{key}.radius", "reaches past the ground; give a smaller one")
        slope = np.array([flat.real, flat.imag]) @ (given.radius - drops) / (flat.real @ flat.real)
        up = unit_vectors(up - slope @ tangents(up))
    axes, pull = as_mat3([*tangents(up), up]), as_vec3(np.zeros(3))
    if world.body.gm:
        link_gravity(world)
        pull = field_at(world, origin + axes.z * 0.01)[1]
    turning = transpose(body_rotation(world, 0.0)) @ spin(world, 0.0)
    gravity = axes @ (pull - cross(turning, cross(turning, origin)))
    return Plot(origin=origin, axes=axes, radius=given.radius, depth=given.depth, gravity=gravity)


def _pit_of(plot: Plot, given: regolith.Soil | regolith.Sandbox) -> pits.Pit:
    """Soil thins out within its radius. The sandbox's pit lies just outside its container."""
    origin, axes, radius, depth = (
        np.array(plot.origin),
        np.array(plot.axes),
        plot.radius,
        plot.depth,
    )
    if isinstance(given, regolith.Soil):
        return pits.Pit(origin, axes, max(radius - 2 * depth, 0.75 * radius), radius, depth, False)
    x, y, z = given.shake.amplitude if given.shake else (0.0, 0.0, 0.0)
    inner = 1.02 * radius + math.hypot(x, y)
    return pits.Pit(origin, axes, inner, inner + 0.06 * radius, depth + abs(z), True)


def _rock(shape: Shape, plot: Plot, given: regolith.Rock) -> Mesh:
    axes, block = np.array(plot.axes), pits.rock(np.array(given.extents), given.seed)
    above = np.array([*given.position, plot.radius]) @ axes + plot.origin
    drop = min(cast(shape, above, -axes[2])[0][0], 2 * plot.radius)
    middle = above - axes[2] * (drop + (given.buried - 0.5) * given.extents[2])
    return Mesh(block.vertices @ axes + middle, block.facets)


def _soil(plot: Plot, given: regolith.Soil) -> Soil:
    friction, stiffness = math.tan(given.friction_angle), given.stiffness
    stiffness = stiffness or _REBOUND * given.secant_modulus
    # Prandtl's factor for the bearing of a cohesive soil, which is 2 + π with no friction.
    surcharge = math.exp(math.pi * friction) * math.tan(math.pi / 4 + given.friction_angle / 2) ** 2
    bearing = (surcharge - 1) / friction if friction > 1e-6 else 2 + math.pi
    repose = given.friction_angle if given.angle_of_repose is None else given.angle_of_repose
    derived = {
        "friction": friction,
        "stiffness": stiffness,
        "damping": given.damping or math.sqrt(given.density * stiffness * _STIRRED_DEPTH),
        "repose": math.tan(repose),
        "strength": given.strength or bearing * given.cohesion,
    }
    return Soil(plot=plot, **given.model_dump(include={*Soil.fields}) | derived)
