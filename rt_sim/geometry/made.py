"""A made rubble pile of Itokawa's size. It is drawn from a seed, and is no measured shape.

Every vertex lies along its own ray from the long axis, so the surface cannot cross itself.
"""

import numpy as np

from rt_sim.geometry.mesh import Indices, Mesh, Reals, unit_vectors
from rt_sim.geometry.relief import CRATER_DEPTHS, boulder, crater, sizes, waves

EXTENTS = np.array([535.0, 294.0, 209.0])
"""Itokawa's, in metres (Fujiwara et al., Science 312, 2006)."""
VOLUME = 1.78e7
"""That of the Hayabusa shape model, in cubic metres."""
MOST_FACETS = 16_000_000

# The centre, the semi-axes and the tilt about y of the large lobe and of the small one.
_LOBES = (
    ((-68.0, 4.0, 2.0), (198.0, 143.0, 101.0), 0.04),
    ((172.0, -10.0, -4.0), (92.0, 116.0, 97.0), -0.25),
)
_SQUARENESS = 2.25  # The lobes are superellipsoids; 2 would be plain ellipsoids.
_FILLET = 11.0  # The depth over which the lobes blend into a neck.
_SPINE = (-135.0, 165.0)  # The stretch of the x axis from which the rays start.
_CAPSULE = 1.25  # The rays are spread evenly over a capsule whose barrel is this many diameters.
# A point near each plain, and the plain's radius. The first two join over the north pole.
_PLAINS = (
    ((-25.0, 0.0, 100.0), 80.0),
    ((70.0, -25.0, 80.0), 62.0),
    ((80.0, -40.0, -80.0), 65.0),
)


def rubble_pile(seed: int = 0, *, facets: int = 81_920) -> Mesh:
    """Two lobes with craters, boulders and smooth plains, in an even number of facets.

    The long axis is x, the short axis is z, and the centroid is at the origin. The lobes, the
    places of the plains, the length and the volume are the same for every seed.
    """
    lattice, hills, craters, boulders = np.random.default_rng(seed).spawn(4)
    feet, rays, triangles = _rays(lattice, facets // 2 + 2)
    points = _lobes(feet, rays)
    normals, rough = _vertex_normals(Mesh(points, triangles)), _roughness(hills, points)
    relief = waves(hills, points, 260.0, 4.0) * (0.4 + 0.6 * rough)
    for wavelength, height in ((130.0, 2.6), (60.0, 1.1), (28.0, 0.45), (13.0, 0.22)):
        relief += waves(hills, points, wavelength, height) * (0.08 + rough)
    relief += _craters(craters, points, rough) + _boulders(boulders, points, normals, rough)
    vertices = points + rays * (relief / np.einsum("vi,vi->v", rays, normals))[:, None]
    solid = Mesh(vertices, triangles).solid
    length = EXTENTS[0] / np.ptp(vertices[:, 0])
    girth = (VOLUME / (solid.volume * length)) ** 0.5
    return Mesh((vertices - solid.centroid) * (length, girth, girth), triangles)


def ellipsoid(extents: tuple[float, float, float], *, facets: int = 20_480) -> Mesh:
    """With these whole lengths along x, y and z, and with the true ellipsoid's volume."""
    from scipy.spatial import ConvexHull

    # Half of a Fibonacci lattice and its opposite, so that the centroid is at the origin.
    count = facets // 4 + 1
    z, turn = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    half = np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )
    sphere = np.vstack([half, -half])
    hull = ConvexHull(sphere)
    scale = (4 * np.pi / 3 / hull.volume) ** (1 / 3)
    return Mesh(sphere * scale * np.array(extents) / 2, _wound_outward(sphere, hull.simplices))


def roughened(mesh: Mesh, times: int, roughness: float, seed: int) -> Mesh:
    """Each time, every facet is cut into four, and hills of that slope are added."""
    if (count := len(mesh.facets) * 4**times) > MOST_FACETS:
        raise ValueError(f"would make {count:,} facets, and {MOST_FACETS:,} is the most")
    rng, edge = np.random.default_rng(seed), (2.3 * mesh.area / len(mesh.facets)) ** 0.5
    for _ in range(times):
        mesh, edge = mesh.subdivided(), edge / 2
        if roughness:
            heights = waves(rng, mesh.vertices, 4 * edge, roughness * 4 * edge / (2 * np.pi))
            mesh = Mesh(mesh.vertices + _vertex_normals(mesh) * heights[:, None], mesh.facets)
    return mesh


def _wound_outward(sphere: Reals, simplices: Indices) -> Indices:
    """And in an order that does not depend on the hull's library."""
    triangles = np.sort(simplices, axis=1)
    triangles = triangles[np.lexsort(triangles.T)]
    inward = np.linalg.det(sphere[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return np.asarray(triangles)


def _rays(rng: np.random.Generator, count: int) -> tuple[Reals, Reals, Indices]:
    """Each ray's start and direction, from a shaken Fibonacci lattice, and the facets."""
    from scipy.spatial import ConvexHull

    half_length = 1 + _CAPSULE
    x = half_length * ((2 * np.arange(count) + 1) / count - 1)
    barrel = np.clip(x, -_CAPSULE, _CAPSULE)
    turn = np.arange(count) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - (x - barrel) ** 2)
    rays = np.column_stack([x - barrel, ring * np.cos(turn), ring * np.sin(turn)])
    shake = rng.uniform(-0.2, 0.2, (count, 3)) * (4 * np.pi * half_length / count) ** 0.5
    shaken = rays + shake + np.outer(barrel, (1, 0, 0))
    barrel = np.clip(shaken[:, 0], -_CAPSULE, _CAPSULE)
    rays = unit_vectors(shaken - np.outer(barrel, (1, 0, 0)))
    # Mercator's map to a sphere keeps angles, so the hull there has well-shaped facets here.
    mercator = barrel + np.arctanh(rays[:, 0])
    sphere = unit_vectors(np.column_stack([np.sinh(mercator), unit_vectors(rays[:, 1:])]))
    triangles = _wound_outward(sphere, ConvexHull(sphere).simplices)
    feet = np.outer(np.interp(barrel, (-_CAPSULE, _CAPSULE), _SPINE), (1, 0, 0))
    return feet, unit_vectors(rays * (1.0, 1.1, 0.9)), triangles


def _lobes(feet: Reals, rays: Reals) -> Reals:
    """Where each ray leaves the blend of the two lobes, by bisection."""
    inner, outer = np.zeros(len(rays)), np.full(len(rays), EXTENTS[1])
    for _ in range(22):
        middle = (inner + outer) / 2
        x, y, z = feet.T + rays.T * middle
        weight = np.zeros(len(rays))
        for (cx, cy, cz), (a, b, c), tilt in _LOBES:
            along = (x - cx) * np.cos(tilt) - (z - cz) * np.sin(tilt)
            up = (x - cx) * np.sin(tilt) + (z - cz) * np.cos(tilt)
            scaled = np.abs([along / a, (y - cy) / b, up / c]) ** _SQUARENESS
            weight += np.exp(c * (1 - scaled.sum(axis=0) ** (1 / _SQUARENESS)) / _FILLET)
        inner, outer = np.where(weight > 1, middle, inner), np.where(weight > 1, outer, middle)
    return np.asarray(feet + rays * inner[:, None])


def _vertex_normals(mesh: Mesh) -> Reals:
    a, b, c = mesh.vertices[mesh.facets.T]
    normals = np.zeros_like(mesh.vertices)
    np.add.at(normals, mesh.facets, np.cross(b - a, c - a)[:, None])
    return unit_vectors(normals)


def _roughness(rng: np.random.Generator, points: Reals) -> Reals:
    """Zero on the plains, rising to one in the highlands beyond their ragged shores."""
    beyond = np.min([np.linalg.norm(points - at, axis=1) / size for at, size in _PLAINS], axis=0)
    beyond *= 1 + waves(rng, points, 90.0, 0.14)
    rise = np.clip((beyond - 0.7) / 0.6, 0.0, 1.0)
    return np.asarray(rise**2 * (3 - 2 * rise))


def _craters(rng: np.random.Generator, points: Reals, rough: Reals) -> Reals:
    relief = np.zeros(len(points))
    for radius in sizes(rng, 40, 10.0, 60.0, 1.0):
        centre = points[rng.choice(np.flatnonzero(rough == 1.0))]
        r = np.linalg.norm(points - centre, axis=1) / radius
        relief += crater(r) * radius * rng.uniform(*CRATER_DEPTHS)
    return relief * rough


def _boulders(rng: np.random.Generator, points: Reals, normals: Reals, rough: Reals) -> Reals:
    relief = np.zeros(len(points))
    by_x = np.argsort(points[:, 0], kind="stable")
    sorted_x = points[by_x, 0]
    radii = sizes(rng, 1000, 2.6, 22.0, 2.0)
    places = rng.choice(len(points), len(radii), p=rough**3 / np.sum(rough**3))
    for radius, place in zip(radii, places, strict=True):
        start, stop = np.searchsorted(sorted_x, points[place, 0] + np.array([-2, 2]) * radius)
        near = by_x[start:stop]
        offsets = (points[near] - points[place]) / radius
        close = np.einsum("vi,vi->v", offsets, offsets) < 4.0
        first = unit_vectors(np.cross(normals[place], rng.normal(size=3)))
        u, v = np.array([first, np.cross(normals[place], first)]) @ offsets[close].T
        relief[near[close]] = np.maximum(relief[near[close]], boulder(rng, u, v) * radius)
    return relief
