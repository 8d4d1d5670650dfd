"""Colliders: spheres, and the corners, faces and edges of boxes and convex meshes."""

import itertools
import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.environment.world import World
from rt_sim.maths.linear import as_vec3, unit
from rt_sim.maths.rotations import matrix
from rt_sim.scenario.assembly.layout import Layout, Part
from rt_sim.scenario.schema import bodies
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.colliders import Collider, Collisions, Edge, Face, Memory, Pair, Patch, Watch
from rt_sim.surface.compliant import MOST_CONTACTS, stiffness_for

_MOST_PATCHES, _MOST_CORNERS = 8192, 5000


class Polytope(NamedTuple):
    corners: NDArray[np.float64]
    faces: list[Face]
    edges: list[Edge]


def build_collisions(scenario: Scenario, layout: Layout, world: World) -> Collisions:
    colliders: list[Collider] = []
    corners: list[Vec3] = []
    faces: list[Face] = []
    edges: list[Edge] = []
    for part in layout.colliders:
        spec = part.spec.collider
        assert spec is not None
        collider = Collider(body=layout.body[part.name], center=spec.position)
        collider.first_corner, collider.first_face = len(corners), len(faces)
        collider.first_edge, collider.first_memory = len(edges), len(colliders) * MOST_CONTACTS
        if spec.sphere:
            collider.reach = collider.thickness = spec.sphere
        else:
            polytope = _polytope_of(scenario, part, spec)
            corners += map(as_vec3, polytope.corners)
            faces += polytope.faces
            edges += polytope.edges
            center = (polytope.corners.min(axis=0) + polytope.corners.max(axis=0)) / 2
            collider.center = as_vec3((center + 2 * polytope.corners.mean(axis=0)) / 3)
            collider.reach = np.linalg.norm(polytope.corners - collider.center, axis=1).max()
            collider.thickness = min(f.offset - f.normal @ collider.center for f in polytope.faces)
        collider.last_corner, collider.last_face = len(corners), len(faces)
        collider.last_edge = len(edges)
        collider.restitution = spec.restitution * world.body.restitution
        collider.friction = spec.friction * world.body.friction
        whole = sum(other.spec.mass for other in layout.parts if other.vehicle == part.vehicle)
        collider.stiffness = spec.stiffness or stiffness_for(whole, collider.thickness)
        arm = np.linalg.norm(np.subtract(collider.center, part.spec.center_of_mass))
        arm += 0.0 if spec.sphere else collider.reach
        turning = arm**2 / np.linalg.eigvalsh(part.spec.inertia)[0]
        collider.least_mass = float(1 / (1 / part.spec.mass + turning))
        colliders.append(collider)
    patches = _MOST_PATCHES if colliders else 0
    return Collisions(
        colliders=Table.of(Collider, colliders),
        corners=Table.of(Vec3, corners),
        faces=Table.of(Face, faces),
        edges=Table.of(Edge, edges),
        watches=Table.blank(Watch, len(colliders)),
        memories=Table.blank(Memory, len(colliders) * MOST_CONTACTS),
        nearby=Table.blank(int, patches),
        patches=Table.blank(Patch, patches),
        pairs=Table.blank(Pair, patches + 16 * len(corners)),
    )


def _polytope_of(scenario: Scenario, part: Part, spec: bodies.Collider) -> Polytope:
    if spec.box:
        points = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * spec.box
        normals = np.vstack([np.eye(3), -np.eye(3)])
    else:
        points, normals = _hull_of(scenario, f"{part.key}.collider.mesh", spec)
    rotation = np.array(matrix(Quat(*spec.attitude)))
    points, normals = points @ rotation.T + spec.position, normals @ rotation.T
    heights = points @ normals.T
    offsets = heights.max(axis=0)
    on_face = offsets - heights < 1e-7 * np.ptp(points, axis=0).max()
    # Two faces that share two corners share an edge.
    edges = []
    shared = on_face.T.astype(np.float32) @ on_face.astype(np.float32)
    for one, other in np.argwhere(np.triu(shared, 1) >= 2):
        along = np.cross(normals[one], normals[other])
        ends = points[on_face[:, one] & on_face[:, other]]
        start, end = ends[np.argsort(ends @ along)[[0, -1]]]
        left, right = np.cross(normals[one], along), np.cross(along, normals[other])
        edges.append(
            Edge(start=start, end=end, left=unit(as_vec3(left)), right=unit(as_vec3(right)))
        )
    faces = [Face(normal=n, offset=d) for n, d in zip(normals, offsets, strict=True)]
    return Polytope(points, faces, edges)


def _hull_of(
    scenario: Scenario, key: str, spec: bodies.Collider
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The corners and the distinct face normals of a mesh's convex hull."""
    from scipy.spatial import ConvexHull, QhullError

    from rt_sim.geometry.formats import read_mesh

    assert spec.mesh is not None
    mesh = read_mesh(spec.mesh, spec.mesh_units or 1.0)
    try:
        hull = ConvexHull(mesh.vertices)
    except QhullError:
        raise scenario.error(key, f"{spec.mesh.name} is flat; a collider needs a volume") from None
    if len(hull.vertices) > _MOST_CORNERS:
        raise scenario.error(
            key, f"has {len(hull.vertices)} corners; simplify it to at most {_MOST_CORNERS}"
        )
    a, b, c = mesh.vertices[mesh.facets].transpose(1, 0, 2)
    if np.vdot(a, np.cross(b, c)) / 6 < 0.999 * hull.volume:
        logging.getLogger("neohil").warning(
            f"{spec.mesh.name} is not convex, so it collides as its convex hull"
        )
    normals = hull.equations[:, :3]
    _, distinct = np.unique(normals.round(7) + 0.0, axis=0, return_index=True)
    return mesh.vertices[hull.vertices], normals[distinct]
