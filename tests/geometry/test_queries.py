import math

import numpy as np
import pytest
import trimesh

from rt_sim.core.kernel import kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import X_AXIS, ZERO, Vec3
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh
from rt_sim.geometry.queries import facets_near, nearest, ray
from rt_sim.geometry.shape import Shape, mesh_of, prepare_shape
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.maths.linear import as_vec3
from tests.geometry.solids import box

PILE = rubble_pile(1, facets=1030)


@pytest.fixture(params=[1, 4, 5, 513, 1030])
def shape(request):
    """Trees of one leaf, of one facet more than fills a level, and of a closed body."""
    return prepare_shape(Mesh(PILE.vertices, PILE.facets[: request.param]))


def corners_of(shape):
    mesh = mesh_of(shape)
    return mesh.vertices[mesh.facets]


def test_rays_equal_a_linear_solve_over_every_facet(shape):
    rng, (a, b, c) = np.random.default_rng(0), corners_of(shape).swapaxes(0, 1)
    hits = 0
    for origin in rng.normal(0.0, 200.0, (60, 3)):
        direction = rng.choice((a + b + c) / 3) + rng.normal(0.0, 10.0, 3) - origin
        back = np.broadcast_to(-direction / np.linalg.norm(direction), a.shape)
        u, v, t = np.linalg.solve(np.stack([b - a, c - a, back], axis=2), (origin - a)[..., None])[
            ..., 0
        ].T
        t[(u < 0) | (v < 0) | (u + v > 1) | (t < 0)] = math.inf
        distance, facet = ray(shape, as_vec3(origin), as_vec3(direction), math.inf)
        assert distance == pytest.approx(t.min(), rel=1e-11)
        assert facet == (t.argmin() if t.min() < math.inf else -1)
        if facet >= 0:
            hits += 1
            assert ray(shape, as_vec3(origin), as_vec3(direction), 0.999 * distance) == (
                math.inf,
                -1,
            )
    assert hits > 5


def test_nearest_points_and_near_facets_equal_trimeshs_over_every_facet(shape):
    corners, found = corners_of(shape), Table.blank(int, 1030)
    for point in np.random.default_rng(1).normal(0.0, 150.0, (30, 3)):
        points = trimesh.triangles.closest_point(corners, np.tile(point, (len(corners), 1)))
        gaps = np.linalg.norm(points - point, axis=1)
        closest, facet = nearest(shape, as_vec3(point))
        assert closest == pytest.approx(points[gaps.argmin()], abs=1e-9)
        assert gaps[facet] == pytest.approx(gaps.min())
        radius = gaps.min() + 25.0
        count = facets_near(shape, as_vec3(point), radius, found)
        assert sorted(found.array[:count]) == np.flatnonzero(gaps <= radius).tolist()


def test_near_facets_are_counted_beyond_the_room_for_them():
    room = np.full(6, -7)
    assert facets_near(prepare_shape(PILE), ZERO, 1e3, Table(int, room[:5])) == 1030
    assert (room[:5] >= 0).all() and room[5] == -7


@kernel
def leaks(shape, origin, targets):
    count = 0
    for i in range(len(targets)):
        count += ray(shape, origin, targets[i] - origin, math.inf)[1] < 0
    return count


@pytest.mark.parametrize("mesh", [PILE, box(np.ones(3), np.eye(3), 0.0).subdivided().subdivided()])
def test_no_ray_slips_through_a_vertex_or_an_edge(mesh):
    targets = Table(Vec3, mesh.subdivided().subdivided().vertices)
    for origin in (ZERO, Vec3(0.25, 0.0, -0.25), Vec3(0.1, -0.3, 0.2)):
        assert leaks(prepare_shape(mesh), origin, targets) == 0


def test_a_ray_from_far_away_finds_a_flat_floor():
    floor = prepare_shape(
        Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
        .subdivided()
        .subdivided()
    )
    assert ray(floor, Vec3(0.5, 0.5, 1e9), Vec3(0.0, 0.0, -1.0), math.inf)[0] == 1e9


def test_nothing_hits_an_empty_shape_and_a_lost_point_hits_nothing():
    lost = Vec3(math.nan, 0.0, 0.0)
    for shape, point in ((Shape(), ZERO), (prepare_shape(PILE), lost)):
        assert ray(shape, point, X_AXIS, math.inf) == (math.inf, -1)
        assert nearest(shape, point)[1] == -1
        assert facets_near(shape, point, 1e3, Table.blank(int, 0)) == 0


def test_a_triangle_with_no_area():
    a, b = Vec3(1.0, 0.0, 0.0), Vec3(5.0, 0.0, 0.0)
    assert closest_on_triangle(Vec3(4.0, 2.0, 1.0), a, (a + b) * 0.5, b) == (4.0, 0.0, 0.0)
    assert closest_on_triangle(b, a, a, a) == a


def test_facets_know_their_neighbours_and_normals(shape):
    facets = shape.facets.array
    sides = {(f[s[0]], f[s[1]]): i for i, f in enumerate(facets) for s in ("ab", "bc", "ca")}
    for side in ("ab", "bc", "ca"):
        wanted = [sides.get((f[side[1]], f[side[0]]), -1) for f in facets]
        assert facets[f"across_{side}"].tolist() == wanted
    assert facets["normal"] == pytest.approx(trimesh.triangles.normals(corners_of(shape))[0])
