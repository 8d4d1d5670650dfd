import math

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.rays import Embree
from rt_sim import analysis
from rt_sim.core.errors import InputError
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.shape import Shape, prepare_shape
from tests.sensors.camera.scenes import ball, block, edges_of, looking, shape_of, unit

SPHERE = shape_of(ball(radius=100, subdivisions=5))


def test_a_spheres_horizon_dips():
    found = analysis.horizon(SPHERE, unit([1, -2, 0.5]) * 130)
    assert found.elevation == pytest.approx(-math.acos(100 / 130), abs=5e-4)
    assert found.sky_share == pytest.approx((1 + math.sqrt(1 - (100 / 130) ** 2)) / 2, abs=2e-4)


def test_a_wall_to_the_east_has_its_angles():
    ground, wall = block((0, -1e4, -1e4), (100, 1e4, 1e4)), block((100, 8, -50), (107, 9, 50))
    found = analysis.horizon(shape_of(ground, wall), (101, 0, 0), count=72)
    assert found.angles_of([1, 1, 0]) == pytest.approx((math.pi / 2, math.pi / 4))
    east = slice(4, 33)
    assert found.elevation[east] == pytest.approx(np.arctan(6 / 8 * np.sin(found.azimuth[east])))
    assert found.elevation[38:70] == pytest.approx(0, abs=1.1e-4)


def test_embrees_rays_pass_just_over_a_rough_horizon_and_not_just_under_it():
    mesh, way = rubble_pile(0), unit([0.5, -0.7, 0.3])
    peer = Embree(mesh)
    eye = way * (1002 - peer.ranges(way * 1e3, -way[None])[0])
    found = analysis.horizon(prepare_shape(mesh), eye, up=way + 0.1)
    for lift, hits in ((2e-4, False), (-2e-4, True)):
        up, around = found.elevation + lift, found.azimuth
        ways = np.column_stack(
            [np.cos(up) * np.sin(around), np.cos(up) * np.cos(around), np.sin(up)]
        )
        assert (np.isfinite(peer.ranges(eye, ways @ found.axes)) == hits).all()


def test_a_spheres_limb_is_a_circle_whose_sunward_half_is_lit():
    way, sun = unit([1, -2, 0.5]), unit([2, 1, 0])
    found = analysis.limb(SPHERE, way * 400, sun)
    sights = found.edges.reshape(-1, 3) - way * 400
    angles = np.arccos(-sights @ way / np.linalg.norm(sights, axis=1))
    assert angles == pytest.approx(math.asin(0.25), abs=3e-4)
    sunward = found.edges.mean(axis=1) @ sun
    assert found.lit[sunward > 4].all() and not found.lit[sunward < -4].any()
    units = (sights / np.linalg.norm(sights, axis=1, keepdims=True)).reshape(-1, 2, 3)
    length = np.linalg.norm(np.diff(units, axis=1), axis=2).sum()
    assert length == pytest.approx(math.tau * 0.25, rel=0.002)


def test_a_rough_limb_is_the_edge_of_embrees_picture_and_nothing_within_it():
    mesh, eye = rubble_pile(0), np.array([700.0, -500, 300])
    turn, (rows, columns) = looking(eye, (0, 0, 0)), np.indices((300, 300)).reshape(2, -1) - 149.5
    ways = turn.apply(np.column_stack([columns, rows, np.full(len(rows), 500)]))
    rim = edges_of(np.isfinite(Embree(mesh).ranges(eye, ways)).reshape(300, 300))
    ends = analysis.limb(prepare_shape(mesh), eye).edges
    x, y, z = turn.inv().apply(np.linspace(ends[:, 0], ends[:, 1], 5).reshape(-1, 3) - eye).T
    drawn = np.zeros_like(rim)
    drawn[np.rint(500 * y / z + 149.5).astype(int), np.rint(500 * x / z + 149.5).astype(int)] = True
    assert ndimage.distance_transform_edt(~rim)[drawn].max() <= 2
    assert ndimage.distance_transform_edt(~drawn)[rim].max() <= 2


@pytest.mark.parametrize("function", [analysis.horizon, analysis.limb])
def test_bad_places_are_refused(function):
    for shape, place, words in (
        (SPHERE, (5, 0, 0), "inside the body"),
        (SPHERE, (500, 0), "three finite"),
        (Shape(), (5, 0, 0), "no facets"),
    ):
        with pytest.raises(InputError, match=words):
            function(shape, place)


@pytest.mark.parametrize(("function", "key"), [(analysis.horizon, "up"), (analysis.limb, "sun")])
@pytest.mark.parametrize("way", [(0, 0, 0), (1, 2), (1, math.nan, 2)])
def test_bad_directions_are_refused(function, key, way):
    with pytest.raises(InputError, match=f"{key}: must be a direction"):
        function(SPHERE, (300, -100, 50), way)
