"""The exact sum against Basilisk's, and the tree against the exact sum and against size.

Our costs are for the potential, the acceleration and the gradient together; Basilisk's is for the
acceleration alone. Each point is far from the last, so nothing is helped by a warm cache.
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.rows import Row, best_times, cost_row
from benchmarks.shapes import itokawa
from rt_sim.core.errors import RunError
from rt_sim.environment.field_map import field_map, uniform_body
from rt_sim.environment.prepared import prepare
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh, Reals, area_vectors, unit_vectors

_DENSITY = 1950.0
_HEIGHTS = (0.0, 0.1, 1.0, 10.0, 100.0, 1000.0)


def run() -> list[Row]:
    # A process of its own, so that its peak memory is that of the large shape alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        large = pool.submit(_large_tree).result()
    return [_exact_sum(), _tree(), *large]


def _exact_sum() -> Row:
    from Basilisk.simulation.polyhedralGravityModel import PolyhedralGravityModel

    mesh = rubble_pile(facets=20_480)
    world = uniform_body(prepare(mesh), _DENSITY, exact=True)
    points = _points(mesh, 8, _HEIGHTS[1:])
    peer = PolyhedralGravityModel()
    peer.xyzVertex, peer.orderFacet = mesh.vertices.tolist(), (mesh.facets + 1).tolist()
    # Basilisk adds up the volumes under the facets without their signs, which is too much where
    # there are overhangs. This gives it the same density all the same.
    unsigned_volume = np.abs(np.linalg.det(mesh.vertices[mesh.facets])).sum() / 6
    peer.muBody = world.body.gm * unsigned_volume / mesh.solid.volume
    peer.initializeParameters()
    theirs = np.reshape([peer.computeField(point) for point in points], (-1, 3))
    _require_agreement(field_map(world, points).acceleration, theirs, 1e-9)
    times = best_times(
        lambda: field_map(world, points), lambda: list(map(peer.computeField, points)), passes=9
    )
    ours, basilisk = (1e9 * time / (len(points) * len(mesh.facets)) for time in times)
    return cost_row("Exact sum, 20,480 facets", ours, basilisk, "Basilisk", "ns a facet", 10.0)


def _tree() -> Row:
    name, mesh = itokawa(stand_in_facets=49_152)
    prepared, points = prepare(mesh), _points(mesh, 200)
    tree, exact = (uniform_body(prepared, _DENSITY, exact=flag) for flag in (False, True))
    found, wanted = (field_map(world, points).acceleration for world in (tree, exact))
    error = _require_agreement(found, wanted, 1e-6)
    times = best_times(lambda: field_map(tree, points), lambda: field_map(exact, points))
    ours, peer = (1e6 * time / len(points) for time in times)
    case = f"Tree, {name}, from the surface to 1 km up (worst error {error:.1e})"
    return cost_row(case, ours, peer, "our exact sum", "µs a point", 10.0)


def _large_tree() -> list[Row]:
    name, mesh = itokawa(stand_in_facets=49_152)
    large = uniform_body(
        prepare(mesh.subdivided().subdivided().subdivided()), _DENSITY, exact=False
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    prepared, points = prepare(mesh), _points(mesh, 200)
    small, exact = (uniform_body(prepared, _DENSITY, exact=flag) for flag in (False, True))
    # Subdividing leaves the body as it is, so the small mesh's exact sum is the large one's too.
    found, wanted = (field_map(world, points).acceleration for world in (large, exact))
    error = _require_agreement(found, wanted, 1e-6)
    times = best_times(
        lambda: field_map(large, points), lambda: field_map(small, points), passes=15
    )
    ours, peer = (1e6 * time / len(points) for time in times)
    case = f"{name} subdivided to {len(large.shape.facets):,} facets"
    baseline = f"our tree at {len(mesh.facets):,} facets"
    return [
        cost_row(
            f"Tree, {case} (worst error {error:.1e})", ours, peer, baseline, "µs a point", 0.5
        ),
        cost_row(f"Peak memory to prepare {case}", gigabytes, 2.0, "the limit", "GB", 1.0),
    ]


def _points(mesh: Mesh, count: int, heights: tuple[float, ...] = _HEIGHTS) -> Reals:
    """This many at each height in metres, over random places, in random order."""
    rng = np.random.default_rng(1)
    lifts = rng.permutation(np.repeat(heights, count))
    corners = mesh.vertices[rng.choice(mesh.facets, len(lifts))]
    ground = np.einsum("fk,fki->fi", rng.dirichlet([1, 1, 1], len(lifts)), corners)
    return np.asarray(ground + unit_vectors(area_vectors(corners)) * lifts[:, None])


def _require_agreement(found: Reals, wanted: Reals, tolerance: float) -> float:
    error = float(np.max(np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)))
    if not error < tolerance:
        raise RunError(f"the accelerations differ by {error:.1e}, so their costs do not compare")
    return error
