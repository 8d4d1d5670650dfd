import numpy as np
import pytest

from rt_sim.core.errors import InputError
from rt_sim.geometry.formats import Source, mesh_from
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh
from tests.geometry.solids import QUADS, assert_same_body, box, joined, obj

BOX, PILE = box(), rubble_pile(5, facets=600)
both = pytest.mark.parametrize("mesh", [BOX, PILE], ids=["box", "pile"])


def mended(vertices, facets, base=1):
    return mesh_from(Source("a.obj", (obj(vertices, facets, base).encode(),)), 1.0)


@both
@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 1), (1, 1), (3, 2)])
@pytest.mark.parametrize("stray", [(0.0, 0.0, 0.0), (900.0, -700.0, 20.0), (np.nan,) * 3])
def test_unused_vertices_never_change_the_index_base(mesh, base, before, after, stray):
    vertices = np.vstack([*[stray] * before, mesh.vertices, *[stray] * after])
    result = mended(vertices, mesh.facets + before, base)
    assert_same_body(result.mesh, mesh)
    assert np.array_equal(result.mesh.extents, mesh.extents)
    assert not result.notices


def test_an_index_base_that_nothing_settles_is_one_with_a_notice():
    vertices = np.vstack([np.zeros(3), np.diag([1.0, 2.0, 3.0]), np.full(3, 4.0)])
    result = mended(vertices, [[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])
    assert result.mesh.solid.volume == pytest.approx(1.0)
    assert "read as counting from 1" in result.notices[0]


@both
def test_doubled_vertices(mesh):
    result = mended(
        mesh.vertices[mesh.facets].reshape(-1, 3), np.arange(mesh.facets.size).reshape(-1, 3)
    )
    assert_same_body(result.mesh, mesh)
    assert (len(result.mesh.vertices), result.notices) == (len(mesh.vertices), [])


@both
def test_seams_of_rounding_are_closed(mesh):
    vertices = mesh.vertices[mesh.facets].reshape(-1, 3)
    vertices *= 1 + 1e-8 * np.random.default_rng(0).normal(size=vertices.shape)
    result = mended(vertices, np.arange(len(vertices)).reshape(-1, 3))
    assert_same_body(result.mesh, mesh, 1e-6)
    assert "closed seams" in result.notices[0]


@both
@pytest.mark.parametrize(
    ("flipped", "notice"),
    [
        (slice(None), "all facets were wound inward"),
        ([0], "turned facet 1,"),
        ([3, 7], "turned facets 4 and 8,"),
        (slice(1, None), "turned facets 2, 3, 4 and"),
        (slice(None, None, 2), "turned facets 1, 3, 5 and"),
    ],
)
def test_flipped_facets(mesh, flipped, notice):
    facets = mesh.facets.copy()
    facets[flipped] = facets[flipped, ::-1]
    result = mended(mesh.vertices, facets)
    assert_same_body(result.mesh, mesh)
    assert [notice in each for each in result.notices] == [True]


@both
def test_a_missing_facet_is_put_back(mesh):
    result = mended(mesh.vertices, np.delete(mesh.facets, 4, axis=0))
    assert_same_body(result.mesh, mesh)
    assert "filled a triangular hole beside facet" in result.notices[0]


def test_a_larger_hole_leaves_the_mesh_open_and_is_named():
    result = mended(BOX.vertices, QUADS[1:])
    assert not result.mesh.closed
    assert result.opening == "the mesh is open at facets 2, 3, 4 and 5"


def test_terrain_is_not_closed_up():
    corners = [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 3.0, 0.0], [1.0, 1.0, 0.0]]
    for facets in ([[0, 1, 2]], [[0, 1, 3], [1, 2, 3], [2, 0, 3]]):
        result = mended(corners[: np.max(facets) + 1], facets)
        assert (result.mesh.closed, result.mesh.area) == (False, 6.0)


@both
def test_repeated_and_collapsed_facets_are_dropped(mesh):
    extra = [mesh.facets[2], mesh.facets[5, ::-1], [1, 1, 2]]
    result = mended(mesh.vertices, np.vstack([mesh.facets, extra]))
    assert_same_body(result.mesh, mesh)
    count = len(mesh.facets)
    assert result.notices == [f"dropped facets {count + 1} and {count + 2}, listed twice"]


def test_a_fin_is_refused_with_its_facet_named():
    with pytest.raises(InputError, match="facets 1, 6 and 13 meet at one edge"):
        mended(np.vstack([BOX.vertices, [9.0, 9.0, 9.0]]), [*BOX.facets, [0, 1, 8]])


def test_a_one_sided_surface_is_refused():
    strip = [[i, (i + 1) % 5, (i + 2) % 5] for i in range(5)]
    with pytest.raises(InputError, match=r"twisted at facet \d"):
        mended(np.random.default_rng(0).normal(size=(5, 3)), strip)


@pytest.mark.parametrize("start", range(6))
def test_a_concave_polygon_is_cut_without_overlap(start):
    outline = np.roll([[0, 0], [3, 0], [3, 1], [1, 1], [1, 2], [0, 2]], start, axis=0)
    vertices = np.vstack([np.insert(outline * 1.0, 2, z, axis=1) for z in (0.0, 2.0)])
    walls = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
    mesh = mended(vertices, [range(5, -1, -1), range(6, 12), *walls]).mesh
    assert (mesh.solid.volume, mesh.area) == pytest.approx((8.0, 28.0))


def inverted(mesh):
    return Mesh(mesh.vertices, mesh.facets[:, ::-1])


def test_separate_shells_face_outward_and_a_cavity_inward():
    cavity, moon = box([0.5, 0.5, 2.0]), box([1.0, 1.0, 2.0], shift=9.0)
    right = joined(BOX, inverted(cavity), moon)
    for given in (right, inverted(right), joined(BOX, inverted(cavity), inverted(moon))):
        assert mended(given.vertices, given.facets).mesh.solid.volume == pytest.approx(8.5)
    doubtful = joined(BOX, cavity)
    with pytest.raises(InputError, match="shell with facet 13 lies inside another"):
        mended(doubtful.vertices, doubtful.facets)


def test_shells_that_overlap_get_a_notice_and_those_that_touch_do_not():
    cube = box(np.ones(3), np.eye(3), 0.0)
    for shift, notices in (((0.3, 0.2, 0.4), 1), ((1.0, 0.0, 0.0), 0), ((1.0, 1.0, 0.0), 0)):
        pair = joined(cube, Mesh(cube.vertices + shift, cube.facets))
        result = mended(pair.vertices, pair.facets)
        assert result.mesh.solid.volume == pytest.approx(2.0)
        assert ["shells overlap" in notice for notice in result.notices] == [True] * notices


def test_solids_that_share_an_edge():
    cube = box(np.ones(3), np.eye(3), 0.0)
    pair = joined(cube, Mesh(cube.vertices + np.array([1.0, 1.0, 0.0]), cube.facets))
    soup = pair.vertices[pair.facets].reshape(-1, 3)
    result = mended(soup, np.arange(len(soup)).reshape(-1, 3))
    assert_same_body(result.mesh, pair)
