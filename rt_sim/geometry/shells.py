"""The connected pieces of a mesh: which way each faces, and which lies in which."""

import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Indices, Mesh, Reals, area_vectors, unit_vectors

# Axes that no facet of a real shape lines up with. Rays go along the third.
_SKEW = np.linalg.qr(np.sqrt([[2.0, 3.0, 5.0], [23.0, 7.0, 11.0], [13.0, 59.0, 17.0]]))[0]
_SKEW *= np.linalg.det(_SKEW)


def components(count: int, one: Indices, other: Indices) -> Indices:
    """Label things so that each pair given shares a label. The labels count from 0."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return np.asarray(connected_components(graph.tocsr(), directed=False)[1])


def winding_numbers(mesh: Mesh, points: Reals) -> Indices:
    """How often a closed mesh encloses each point: a ray's exits less its entries."""
    counts = np.zeros(len(points), np.int64)
    for corners in Mesh(mesh.vertices @ _SKEW, mesh.facets).corners():
        (left, front, _), (right, back, _) = corners.min(axis=1).T, corners.max(axis=1).T
        for index, point in enumerate(points @ _SKEW):
            x, y, _ = point
            near = corners[(left <= x) & (x <= right) & (front <= y) & (y <= back)] - point
            b, c = np.roll(near, -1, axis=1), np.roll(near, -2, axis=1)
            shares = b[..., 0] * c[..., 1] - b[..., 1] * c[..., 0]
            ahead = np.einsum("fk,fk->f", shares, near[..., 2])
            counts[index] += np.sum((shares > 0).all(axis=1) & (ahead > 0))
            counts[index] -= np.sum((shares < 0).all(axis=1) & (ahead < 0))
    return counts


def crosses_itself(mesh: Mesh) -> bool:
    """Whether a small closed mesh fails to have its inside on one side of every facet."""
    corners = mesh.vertices[mesh.facets]
    step = 1e-7 * np.ptp(corners, axis=(0, 1)).max() * unit_vectors(area_vectors(corners))
    points = (0.7 * np.eye(3) + 0.1) @ corners
    front, back = (
        winding_numbers(mesh, (points + side * step[:, None]).reshape(-1, 3)) for side in (1, -1)
    )
    return not (np.all(front - back == -1) and (np.all(front == 0) or np.all(back == 0)))


def volumes(mesh: Mesh, shell_of: Indices) -> Reals:
    """Each closed shell's volume, negative if it faces inward."""
    apex = mesh.vertices.mean(axis=0)
    cones = [np.einsum("fi,fi->f", c[:, 0] - apex, area_vectors(c)) / 3 for c in mesh.corners()]
    return np.asarray(np.bincount(shell_of, np.concatenate(cones)), float)


def nesting(mesh: Mesh, shell_of: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """For each closed shell, the least shell that holds it, or -1; and whether it cuts another.

    Judged by its outermost vertices and a few more, so a slight overlap can go unseen.
    """
    sizes = np.abs(volumes(mesh, shell_of))
    hosts, cutting = np.full(len(sizes), -1), np.zeros(len(sizes), bool)
    if len(sizes) == 1:
        return hosts, cutting
    ends = np.cumsum(np.bincount(shell_of))[:-1]
    shells = np.split(mesh.facets[np.argsort(shell_of, kind="stable")], ends)
    samples = np.array([_samples(mesh.vertices[np.unique(facets)]) for facets in shells])
    low, high = samples.min(axis=1), samples.max(axis=1)
    larger_first = np.argsort(-sizes, kind="stable")
    for rank, host in enumerate(larger_first):
        guests = larger_first[rank + 1 :]
        guests = guests[np.all((low[guests] < high[host]) & (high[guests] > low[host]), axis=1)]
        if len(guests) > 0:
            points = samples[guests].reshape(-1, 3)
            inside = winding_numbers(Mesh(mesh.vertices, shells[host]), points) != 0
            inside = inside.reshape(len(guests), -1)
            hosts[guests[inside.all(axis=1)]] = host
            cutting[guests] |= inside.any(axis=1) & ~inside.all(axis=1)
    return hosts, cutting


def _samples(points: Reals) -> Reals:
    """Drawn in a little, so that shells which only touch do not seem to overlap."""
    spread = np.linspace(0, len(points) - 1, 10).astype(int)
    chosen = points[[*points.argmin(axis=0), *points.argmax(axis=0), *spread]]
    return np.asarray(chosen + 1e-6 * (points.mean(axis=0) - chosen))
