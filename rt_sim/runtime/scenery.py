"""Vehicles and tethers as triangles, and ejecta as puffs, for the renderer; and any loose ground.

The run takes a snapshot at each exposure, and the renderer's process poses the triangles.
"""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.tables import Table
from rt_sim.environment.appearance import Prop, Puff
from rt_sim.environment.world import Companion, World, hard_ground
from rt_sim.geometry import primitives
from rt_sim.geometry.mesh import Reals, area_vectors, unit_vectors
from rt_sim.runtime import loose_scenery
from rt_sim.surface.colliders import Collisions

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation

_MOST_SEGMENTS, _TETHER_SIDES, _BALL_SIDES = 48, 6, 28
_TETHER_ALBEDO, _PANEL_ALBEDO, _PANEL_THICKNESS = 0.6, 0.1, 0.01
_OF_A_BODY = ("position", "velocity", "angular_velocity", "rotation")


@dataclasses.dataclass(frozen=True)
class Scenery:
    corners: Reals
    """Of each rigid triangle, in its body's frame."""
    carriers: NDArray[np.intp]
    """Its place in `bodies`."""
    albedos: Reals
    solids: NDArray[np.intp]
    bodies: list[int]
    tethers: list[tuple[int, int, float]]
    """The index, the points that stand for it, and the radius of each."""
    puffs: int
    loose_bytes: int = 0
    """The most that a snapshot has of soil and grains."""
    sculptor: loose_scenery.Sculptor = dataclasses.field(default_factory=loose_scenery.Sculptor)

    @property
    def snapshot_bytes(self) -> int:
        """At most."""
        return self._fixed_bytes + self.loose_bytes

    @property
    def _fixed_bytes(self) -> int:
        vectors = 6 * len(self.bodies) + sum(2 * points for _, points, _ in self.tethers)
        return 24 * vectors + self.puffs * Puff.dtype.itemsize

    def __len__(self) -> int:
        return len(self.corners) + sum(2 * _TETHER_SIDES * (n - 1) for _, n, _ in self.tethers)

    def snapshot(self, sim: "Simulation") -> bytes:
        motions, tethers = sim.model.forest.motions.array, sim.model.tethers
        parts = [motions[key][self.bodies] for key in _OF_A_BODY]
        for index, points, _ in self.tethers:
            first, out = (
                tethers.tethers.array["first_node"][index],
                tethers.lines.array["segments"][index],
            )
            nodes = first + np.arange(points) * out // (points - 1)
            parts += [tethers.nodes.array[key][nodes] for key in ("position", "velocity")]
        parts += [sim.cloud.puffs()] if sim.cloud else []
        return b"".join([part.tobytes() for part in parts]) + loose_scenery.snapshot(sim)

    def pose(self, snapshot: bytes, world: World) -> None:
        """Fill in the props, the puffs and the loose ground of a world that `seen_of` has made."""
        self.sculptor.pose(snapshot[self._fixed_bytes :], world)
        snapshot = snapshot[: self._fixed_bytes]
        of_props = len(snapshot) - world.puffs.array.nbytes
        world.puffs.array[:] = np.frombuffer(snapshot[of_props:], Puff.dtype)
        props, vectors = world.props.array, np.frombuffer(snapshot[:of_props]).reshape(-1, 3)
        count, start = len(self.bodies), len(self.corners)
        position, velocity, turning = (
            vectors[: 3 * count].reshape(3, -1, 3)[:, self.carriers]
            if count
            else np.zeros((3, 0, 3))
        )
        rotation = vectors[3 * count : 6 * count].reshape(-1, 3, 3)[self.carriers]
        rigid, arms = props[:start], self.corners @ rotation.transpose(0, 2, 1)
        rigid["corners"], rigid["turning"] = position[:, None] + arms, turning
        rigid["velocity"] = velocity + np.cross(turning, arms[:, 0])
        rigid["albedo"], rigid["solid"], vectors = self.albedos, self.solids, vectors[6 * count :]
        for index, points, radius in self.tethers:
            tube = props[start : (start := start + 2 * _TETHER_SIDES * (points - 1))]
            (places, speeds), vectors = (
                vectors[: 2 * points].reshape(2, -1, 3),
                vectors[2 * points :],
            )
            tube["corners"], tube["velocity"] = (
                _tube(places, radius),
                speeds[:-1].repeat(2 * _TETHER_SIDES, 0),
            )
            tube["albedo"], tube["solid"] = (
                _TETHER_ALBEDO * area_vectors(tube["corners"]).any(axis=1),
                -1 - index,
            )


def seen_of(world: World, scenery: Scenery) -> World:
    """All of a world that can be seen, with room for the scenery."""
    other = Companion(shape=world.companion.shape, appearance=world.companion.appearance)
    kept = {name: getattr(world, name) for name in ("body", "sun", "appearance", "soils", "cover")}
    props, puffs = Table.blank(Prop, len(scenery)), Table.blank(Puff, scenery.puffs)
    return World(**kept, shape=hard_ground(world), companion=other, props=props, puffs=puffs)


def triangles_of(collisions: Collisions, index: int) -> Reals:
    """A collider's, in its body's frame."""
    collider = collisions.colliders[index]
    own = collisions.triangles.array[collider.first_triangle : collider.last_triangle]
    if len(own):
        return np.stack([own["a"], own["b"], own["c"]], axis=1)
    ball = primitives.sphere(collider.reach, _BALL_SIDES)
    return np.asarray(ball.vertices[ball.facets] + collider.center)


def scenery_of(sim: "Simulation") -> Scenery:
    """A body is drawn as its colliders, and a panel as a thin box."""
    model, solids = sim.model, list[tuple[int, Reals, float]]()
    for index, piece in enumerate(sim.layout.colliders):
        body = model.collisions.colliders[index].body
        solids.append((body, triangles_of(model.collisions, index), piece.spec.albedo))
    for mount in model.hardware.mounts:
        if mount.width:
            box = primitives.box((mount.width, mount.height, _PANEL_THICKNESS))
            corners = (box.vertices - (0, 0, _PANEL_THICKNESS / 2)) @ np.transpose(mount.rotation)
            solids.append((mount.body, corners[box.facets] + mount.position, _PANEL_ALBEDO))
    bodies, hulls = sorted({body for body, _, _ in solids}), [each for _, each, _ in solids]
    sizes = np.array([len(hull) for hull in hulls], int)
    specs = [sim.scenario.tethers[name] for name in sim.layout.tethers]
    return Scenery(
        np.concatenate([np.zeros((0, 3, 3)), *hulls]),
        np.array([bodies.index(body) for body, _, _ in solids], int).repeat(sizes),
        np.array([albedo for _, _, albedo in solids], float).repeat(sizes),
        np.arange(len(solids)).repeat(sizes),
        bodies,
        [
            (i, min(s.segments, _MOST_SEGMENTS) + 1, s.diameter / 2)
            for i, s in enumerate(specs)
            if s.diameter
        ],
        len(model.ejecta.particles),
        loose_scenery.most_bytes(sim),
    )


def _tube(places: Reals, radius: float) -> Reals:
    along = unit_vectors(np.diff(places, axis=0))
    side = unit_vectors(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    turns = np.arange(_TETHER_SIDES + 1)[:, None] * 2 * np.pi / _TETHER_SIDES
    ring = radius * (side[:, None] * np.cos(turns) + np.cross(along, side)[:, None] * np.sin(turns))
    start, end = places[:-1, None] + ring, places[1:, None] + ring
    halves = (start[:, :-1], start[:, 1:], end[:, 1:]), (start[:, :-1], end[:, 1:], end[:, :-1])
    return np.array(halves).transpose(2, 0, 3, 1, 4).reshape(-1, 3, 3)
