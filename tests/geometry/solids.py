"""Small solids whose measures are known, and writers for them."""

import numpy as np
from scipy.spatial.transform import Rotation

from rt_sim.geometry.mesh import Mesh

TURN = Rotation.from_rotvec([0.3, -0.5, 0.8]).as_matrix()
SHIFT = np.array([0.25, -0.5, 0.125])
EDGES = np.array([1.0, 2.0, 3.5])
QUADS = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)


def box(edges=EDGES, turn=TURN, shift=SHIFT):
    corners = (np.indices((2, 2, 2)).reshape(3, 8).T - 0.5) * edges
    return Mesh(corners @ np.transpose(turn) + shift, QUADS[:, [0, 1, 2, 0, 2, 3]])


def joined(*meshes):
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    facets = [mesh.facets + offset for mesh, offset in zip(meshes, offsets, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(facets))


def rows(table, prefix="", separator=" ", first=None):
    """Lines of text, numbered from `first` if that is given."""
    listed = [list(row) for row in (table.tolist() if hasattr(table, "tolist") else table)]
    if first is not None:
        listed = [[first + i, *row] for i, row in enumerate(listed)]
    return "".join(prefix + separator.join(map(repr, row)) + "\n" for row in listed)


def obj(vertices, facets, base=1):
    return rows(vertices, "v ") + rows([[int(i) + base for i in f] for f in facets], "f ")


def assert_same_body(found, wanted, tolerance=1e-12):
    assert found.closed
    assert abs(found.area / wanted.area - 1) < tolerance
    assert abs(found.solid.volume / wanted.solid.volume - 1) < tolerance
    assert (
        np.abs(found.solid.centroid - wanted.solid.centroid).max() < tolerance * wanted.extents[0]
    )
    scale = np.abs(wanted.solid.inertia).max()
    assert np.abs(found.solid.inertia - wanted.solid.inertia).max() < tolerance * scale


def points_above(mesh, heights, rng):
    """Over random places of the surface, along the normal."""
    corners = mesh.vertices[rng.choice(mesh.facets, len(heights))]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    ground = np.einsum("fk,fki->fi", rng.dirichlet([1, 1, 1], len(heights)), corners)
    return ground + normals * (heights / np.linalg.norm(normals, axis=1))[:, None]


def relative_errors(found, wanted):
    found, wanted = (np.reshape(each, (len(wanted), -1)) for each in (found, wanted))
    return np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
