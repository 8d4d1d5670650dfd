"""Both methods against the cube's closed form, ESA's library and the laws of a potential."""

import numpy as np
import polyhedral_gravity as esa
import pytest

from rt_sim.environment.field_map import field_map, uniform_body
from rt_sim.environment.prepared import prepare, prepared_file
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh
from rt_sim.geometry.shape import mesh_of
from tests.geometry.solids import SHIFT, TURN, box, joined, points_above, relative_errors

G = 6.6743e-11
CUBE = [
    ((0, 0, 0), 6.35414014016349e-10, (0, 0, 0)),
    ((1, 0, 0), 4.78630136241924e-10, (-3.46649336645396e-10, 0, 0)),
    ((1, 1, 0), 3.81038504694964e-10, (-2.07129438274097e-10, -2.07129438274097e-10, 0)),
    ((1, 1, 1), 3.17707007008174e-10, (-1.2939973360439e-10,) * 3),
    ((0.5, 0.5, 0.5), 5.36853084690091e-10, (-1.23189192465813e-10,) * 3),
    (
        (3, 2, 1),
        1.42744279604391e-10,
        (-3.06773473676971e-11, -2.03648999198462e-11, -1.01474540887121e-11),
    ),
]
REAL_SHAPES = ["ItokawaHayabusa.obj", "eros007790.tab", "67P-CG.obj", "Hermione_DAMIT_155.txt"]
methods = pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-10), (False, 1e-6)])


@pytest.fixture(scope="module")
def pile():
    made = rubble_pile(7, facets=5002)
    return prepare(Mesh(made.vertices @ TURN.T + 40 * SHIFT, made.facets))


def field(prepared, points, exact=True, density=1.0):
    return field_map(uniform_body(prepared, density, exact=exact), points)


def refined(mesh, times):
    return refined(mesh.subdivided(), times - 1) if times else mesh


@methods
@pytest.mark.parametrize("times", [0, 1, 5])
@pytest.mark.parametrize(("turn", "shift"), [(np.eye(3), 0.0), (TURN, SHIFT)])
def test_the_cube_table(exact, tolerance, times, turn, shift):
    points, potentials, accelerations = map(np.array, zip(*CUBE, strict=True))
    cube = prepare(refined(box(np.full(3, 2.0), turn, shift), times))
    found = field(cube, points @ turn.T + shift, exact)
    assert relative_errors(found.potential, potentials).max() < tolerance
    assert relative_errors(found.acceleration[1:] @ turn, accelerations[1:]).max() < tolerance
    assert np.abs(found.acceleration[0]).max() < tolerance * 3.5e-10


def compare_with_esa(prepared, count):
    mesh, rng = mesh_of(prepared.shape), np.random.default_rng(0)
    heights = prepared.measures.radius * np.geomspace(1e-4, 1.5, count)
    points = np.vstack([points_above(mesh, heights, rng), points_above(mesh, -heights / 9, rng)])
    peer = esa.Polyhedron(
        (mesh.vertices, mesh.facets), 1950.0, integrity_check=esa.PolyhedronIntegrity.DISABLE
    )
    theirs = esa.evaluate(peer, points.tolist(), parallel=False)
    potentials, accelerations, gradients = map(np.array, zip(*theirs, strict=True))
    found = field(prepared, points, density=1950.0)
    assert relative_errors(found.potential, potentials).max() < 1e-10
    assert relative_errors(found.acceleration, accelerations).max() < 1e-10
    # ESA's own gradient moves by 2e-10 when 67P and the points are turned together.
    assert relative_errors(found.gradient, gradients[:, [0, 3, 4, 3, 1, 5, 4, 5, 2]]).max() < 1e-9


def test_a_made_shape_equals_esas_library(pile):
    compare_with_esa(pile, 25)


@pytest.mark.parametrize("name", REAL_SHAPES)
def test_real_shapes_equal_esas_library(shared, name):
    compare_with_esa(prepared_file(shared(f"shapes/{name}"), 1000.0), 10)


def compare_the_methods(prepared):
    mesh, rng, radius = mesh_of(prepared.shape), np.random.default_rng(1), prepared.measures.radius
    heights = np.concatenate([np.zeros(150), radius * np.geomspace(1e-5, 40.0, 700)])
    points = np.vstack([rng.choice(mesh.vertices, 50), points_above(mesh, heights, rng)])
    exact, tree = (field(prepared, points, flag) for flag in (True, False))
    outside = np.abs(np.trace(exact.gradient, axis1=1, axis2=2)) < 1e-6 * G
    outside[:200] = True
    assert outside.mean() > 0.9
    assert relative_errors(tree.potential, exact.potential).max() < 1e-6
    assert 0 < relative_errors(tree.acceleration, exact.acceleration)[outside].max() < 1e-6
    assert relative_errors(tree.gradient, exact.gradient)[200:].max() < 1e-4
    # Inside, the pull passes through zero, so the error is measured against that at the surface.
    inner = prepared.measures.centroid + rng.uniform(-0.2, 0.2, (50, 3)) * mesh.extents
    errors = field(prepared, inner, False).acceleration - field(prepared, inner).acceleration
    assert np.abs(errors).max() < 1e-6 * np.linalg.norm(exact.acceleration[:200], axis=1).mean()


@pytest.mark.parametrize("name", REAL_SHAPES)
def test_the_tree_is_within_1e_6_of_the_exact_sum_on_real_shapes(shared, name):
    compare_the_methods(prepared_file(shared(f"shapes/{name}"), 1000.0))


@pytest.mark.parametrize(
    "mesh",
    [
        lambda: rubble_pile(3, facets=32_770),
        lambda: refined(box(np.array([40.0, 40.0, 1.0])), 4),
        lambda: refined(box(np.array([60.0, 1.0, 1.0])), 4),
        lambda: refined(box(np.array([1e-4, 2e-4, 3e-4]), shift=0.0), 4),
        lambda: refined(box(np.array([1e6, 2e6, 3e6])), 4),
        lambda: joined(box(), refined(box(np.full(3, 0.5), shift=1.6), 4)),
    ],
    ids=["pile", "plate", "rod", "grain", "planet", "uneven facets"],
)
def test_the_tree_is_within_1e_6_of_the_exact_sum_on_awkward_shapes(mesh):
    compare_the_methods(prepare(mesh()))


@methods
def test_the_field_is_finite_and_continuous_on_vertices_edges_and_faces(pile, exact, tolerance):
    mesh, rng = mesh_of(pile.shape), np.random.default_rng(2)
    a, b, c = mesh.vertices[rng.choice(mesh.facets, 25).T]
    normals = np.cross(b - a, c - a) / 100
    on = np.vstack([a, (a + b) / 2, 0.9 * b + 0.1 * c, (a + b + c) / 3, 2 * b - a])
    points = np.vstack([on, on + np.tile(normals, (5, 1))])  # The second half project onto them.
    there = field(pile, points, exact)
    assert all(np.isfinite(part).all() for part in there)
    for step in (1e-13, 1e-10, 1e-7):
        near = field(pile, points + rng.normal(0.0, step, points.shape), exact)
        assert relative_errors(near.potential, there.potential).max() < tolerance + step
        assert relative_errors(near.acceleration, there.acceleration).max() < tolerance + step


def test_facets_with_no_area_add_nothing():
    cube = box()
    vertices = np.vstack([cube.vertices, cube.vertices[:2].mean(axis=0)])
    split = Mesh(vertices, [[0, 8, 3], [8, 1, 3], [0, 1, 8], *cube.facets[1:]])
    points = np.vstack([vertices, vertices * 1.3])
    found, wanted = field(prepare(split), points), field(prepare(cube), points)
    assert relative_errors(found.acceleration, wanted.acceleration).max() < 1e-12


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("radii", [1e5, 1e9, 1e30])
def test_far_away_it_is_a_point_mass(pile, exact, radii):
    directions = np.vstack([TURN, np.eye(3)])
    r, gm = radii * pile.measures.radius, G * pile.measures.volume
    found = field(pile, directions * r + pile.measures.centroid, exact)
    tides = 3 * directions[:, :, None] * directions[:, None] - np.eye(3)
    assert np.abs(found.potential * r / gm - 1).max() < 1e-10
    assert relative_errors(found.acceleration * r**2 / gm, -directions).max() < 1e-10
    assert relative_errors(found.gradient * r**3 / gm, tides).max() < 2e-10


def test_the_exact_method_holds_at_every_distance():
    """Against Gauss's rule over a box's volume, which does not cancel as a sum of facets does."""
    edges, (nodes, weights) = np.array([1.0, 2.0, 3.5]), np.polynomial.legendre.leggauss(12)
    masses = np.einsum("i,j,k", weights, weights, weights).ravel() * edges.prod() / 8
    grid = np.stack(np.meshgrid(nodes, nodes, nodes, indexing="ij"), axis=-1).reshape(-1, 3)
    places = grid * edges / 2 @ TURN.T + SHIFT
    points = np.geomspace(8.0, 1e7, 200)[:, None] * [0.48, -0.6, 0.64]
    to = places - points[:, None]
    wanted = G * np.einsum("m,pmi->pi", masses, to / np.linalg.norm(to, axis=2)[..., None] ** 3)
    for times in (0, 4):
        found = field(prepare(refined(box(), times)), points)
        assert relative_errors(found.acceleration, wanted).max() < 1e-11


@methods
def test_the_gradient_obeys_laplace_outside_and_poisson_inside(pile, exact, tolerance):
    mesh, rng = mesh_of(pile.shape), np.random.default_rng(3)
    for height, wanted in ((0.05, 0.0), (-0.05, -1.0)):
        found = field(pile, points_above(mesh, np.full(40, height), rng), exact)
        traces = np.trace(found.gradient, axis1=1, axis2=2) / (4 * np.pi * G)
        assert np.abs(traces - wanted).max() < 100 * tolerance
