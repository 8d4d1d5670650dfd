"""Colliders: spheres, and the corners, faces, edges and triangles of polyhedra."""

import logging
import math
from typing import Any

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.geometry import primitives
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, side_ends, unit_vectors
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import prepare_shape
from rt_sim.maths.linear import as_vec3
from rt_sim.maths.rotations import matrix
from rt_sim.scenario.assembly.layout import Layout, Piece
from rt_sim.scenario.bodies import blaming
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.colliders import Collider, Corner, Edge, Face, Triangle

_MOST_CORNERS = 20_000
_LEAST_FOLD = 1e-6
_ATLAS_SPACING = 32.0
"""In sizes of the largest collider; no search about one then reaches another."""
_CELLS_A_REACH = 2.0
_THIN_SHARE = 0.1
"""Of a concave collider's area, that may be thinner than its thickness: lips and wedges."""


def collider_tables(scenario: Scenario, layout: Layout) -> dict[str, Any]:
    colliders = Table.blank(Collider, len(layout.colliders))
    kinds = {"corners": Corner, "faces": Face, "edges": Edge, "triangles": Triangle}
    rows: dict[str, list[Any]] = {name: [kind.rows(0)] for name, kind in kinds.items()}
    ways, meshes = [np.zeros((0, 3))], {}
    for index, (piece, collider) in enumerate(zip(layout.colliders, colliders, strict=True)):
        collider.body = layout.body[piece.part.name]
        collider.vehicle = layout.vehicles.index(piece.part.vehicle)
        if piece.spec.sphere and scenario.contact.law != "foundation":
            collider.center = collider.inner = as_vec3(piece.spec.position)
            collider.reach = collider.thickness = piece.spec.sphere
            continue
        mesh, is_convex = meshes[index], _ = _mesh_of(scenario, piece)
        faces = _faces_of(mesh) if is_convex else Face.rows(0)
        _measure(collider, mesh, faces)
        corners, edges, own_ways = _features_of(mesh, sum(map(len, ways)))
        ways.append(own_ways)
        cell = collider.reach / _CELLS_A_REACH if scenario.contact.law == "foundation" else math.inf
        triangles = _triangles_of(mesh, np.array(collider.center), cell)
        for name, own in zip(kinds, (corners, faces, edges, triangles), strict=True):
            first = sum(map(len, rows[name]))
            setattr(collider, f"first_{name[:-1]}", first)
            setattr(collider, f"last_{name[:-1]}", first + len(own))
            rows[name].append(own)

    size = max((math.hypot(*c.center) + c.reach for c in colliders), default=0.0)
    vertices, facets = [np.zeros((0, 3))], [np.zeros((0, 3), int)]
    for place, (index, mesh) in enumerate(meshes.items()):
        colliders[index].shift = Vec3(place * _ATLAS_SPACING * size, 0.0, 0.0)
        facets.append(mesh.facets + sum(map(len, vertices)))
        vertices.append(mesh.vertices + colliders[index].shift)
    return {
        "colliders": colliders,
        "ways": Table(Vec3, np.vstack(ways)),
        "atlas": prepare_shape(Mesh(np.vstack(vertices), np.vstack(facets))),
        **{
            name: Table(kind, np.concatenate(rows[name], dtype=kind.dtype))
            for name, kind in kinds.items()
        },
    }


def _mesh_of(scenario: Scenario, piece: Piece) -> tuple[Mesh, bool]:
    """In its body's frame; and whether it is convex."""
    spec, is_convex = piece.spec, True
    if spec.box:
        mesh = primitives.box(spec.box)
    elif spec.sphere:
        mesh = primitives.sphere(spec.sphere, spec.sides)
    elif spec.cylinder:
        mesh = primitives.cylinder(*spec.cylinder, spec.sides)
    elif spec.profile:
        mesh = primitives.revolved(spec.profile, spec.sides)
        is_convex = _fills(mesh, primitives.hull(mesh.vertices))
    elif spec.helix:
        mesh, is_convex = primitives.helix(**dict(spec.helix), sides=spec.sides), False
    else:
        mesh, is_convex = _read(scenario, piece)
    if len(mesh.vertices) > _MOST_CORNERS:
        key, cure = (
            ("mesh", "simplify it, or set hull = true") if spec.mesh else ("sides", "give fewer")
        )
        message = f"makes {len(mesh.vertices)} corners, and {_MOST_CORNERS} is the most; {cure}"
        raise scenario.error(f"{piece.key}.{key}", message)
    rotation = np.array(matrix(Quat(*spec.attitude)))
    return Mesh(mesh.vertices @ rotation.T + spec.position, mesh.facets), is_convex


def _fills(mesh: Mesh, hull: Mesh) -> bool:
    return mesh.solid.volume > (1 - 1e-6) * hull.solid.volume


def _read(scenario: Scenario, piece: Piece) -> tuple[Mesh, bool]:
    from rt_sim.geometry.formats import read_mesh

    spec = piece.spec
    assert spec.mesh is not None
    mesh = read_mesh(spec.mesh, spec.mesh_units or 1.0)
    with blaming(scenario, f"{piece.key}.mesh"):
        hull = primitives.hull(mesh.vertices)
    if not (spec.hull or (mesh.twins >= 0).all()):
        logging.getLogger("neohil").warning(
            f"{spec.mesh.name} is not one closed surface, so it collides as its convex hull"
        )
        return hull, True
    return (hull, True) if spec.hull or _fills(mesh, hull) else (mesh, False)


def _normals(mesh: Mesh) -> Reals:
    return unit_vectors(area_vectors(mesh.vertices[mesh.facets]))


def _faces_of(mesh: Mesh) -> Any:
    normals = _normals(mesh)
    distinct = np.unique(normals.round(7) + 0.0, axis=0, return_index=True)[1]
    distinct = distinct[normals[distinct].any(axis=1)]
    faces = Face.rows(len(distinct))
    faces["normal"] = normals[distinct]
    faces["offset"] = (normals[distinct] * mesh.vertices[mesh.facets[distinct, 0]]).sum(axis=1)
    return faces


def _measure(collider: Collider, mesh: Mesh, faces: Any) -> None:
    center = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    if len(faces):
        center = (center + 2 * mesh.solid.centroid) / 3
        collider.inner = as_vec3(center)
        collider.thickness = (faces["offset"] - faces["normal"] @ center).min()
    else:
        collider.inner, collider.thickness = _within_walls(mesh)
    collider.center = as_vec3(center)
    collider.reach = np.linalg.norm(mesh.vertices - center, axis=1).max()


def _within_walls(mesh: Mesh) -> tuple[Vec3, float]:
    """A point inside, and half of the walls' thickness."""
    shape, corners = prepare_shape(mesh), mesh.vertices[mesh.facets]
    areas, inward = np.linalg.norm(area_vectors(corners), axis=1), -_normals(mesh)
    starts = corners.mean(axis=1) + inward * (1e-9 * mesh.extents.max())
    depths = np.array(
        [
            ray(shape, as_vec3(p), as_vec3(way), math.inf)[0]
            for p, way in zip(starts, inward, strict=True)
        ]
    )
    order = np.argsort(depths)
    typical = order[np.searchsorted(areas[order].cumsum(), _THIN_SHARE * areas.sum())]
    return as_vec3(starts[typical] + inward[typical] * depths[typical] / 2), depths[typical] / 2


def _features_of(mesh: Mesh, first_way: int) -> tuple[Any, Any, Reals]:
    """Its convex edges' ends, those edges, and the directions of all edges from those ends."""
    (starts, ends), normals = side_ends(mesh.facets), _normals(mesh).repeat(3, axis=0)
    along = unit_vectors(mesh.vertices[ends] - mesh.vertices[starts])
    left, right = np.cross(normals, along), np.cross(along, normals[mesh.twins])
    is_convex = (right * normals).sum(axis=1) < -_LEAST_FOLD
    once = is_convex & (starts < ends)
    edges = Edge.rows(once.sum())
    edges["start"], edges["end"] = mesh.vertices[starts[once]], mesh.vertices[ends[once]]
    edges["left"], edges["right"] = left[once], right[once]

    vertices, order = np.unique(starts[is_convex]), np.argsort(starts, kind="stable")
    corners = Corner.rows(len(vertices))
    corners["at"] = mesh.vertices[vertices]
    corners["first_way"] = first_way + np.searchsorted(starts[order], vertices, "left")
    corners["last_way"] = first_way + np.searchsorted(starts[order], vertices, "right")
    return corners, edges, along[order]


def _triangles_of(mesh: Mesh, center: Reals, cell: float) -> Any:
    """Halved across their longest sides until each is no larger than a cell."""
    corners, done = mesh.vertices[mesh.facets], []
    while len(corners):
        lengths = np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2)
        is_long = lengths.max(axis=1) > cell
        done.append(corners[~is_long])
        turned = (lengths.argmax(axis=1)[is_long, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[is_long], turned[..., None], 1).swapaxes(0, 1)
        corners = np.stack([a, (a + b) / 2, c, (a + b) / 2, b, c], axis=1).reshape(-1, 3, 3)
    corners = np.vstack(done)
    triangles = Triangle.rows(len(corners))
    triangles["a"], triangles["b"], triangles["c"] = corners.swapaxes(0, 1)
    triangles["normal"] = unit_vectors(area_vectors(corners))
    cells = np.floor((corners.mean(axis=1) - center) / cell)
    triangles["cell"] = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    return triangles
