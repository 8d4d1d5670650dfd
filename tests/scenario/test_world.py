import math

import numpy as np
import pytest
import spiceypy

from rt_sim.core.errors import InputError
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment import prepared
from rt_sim.environment.field_map import field_map
from rt_sim.environment.world import body_rotation, cast_ray, spin
from rt_sim.maths.linear import as_vec3
from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.world import build_world
from tests.geometry.solids import QUADS, box, obj

G = 6.6743e-11
BOX = box(turn=np.eye(3), shift=0.0)


def world_of(body=None, **tables):
    vehicles = {"probe": {"mass": 1, "inertia": [1, 1, 1], "position": [0, 0, 900]}}
    if body is not None:
        tables["central_body"] = {"spin_period": "12 h", **body}
    return build_world(
        scenario_from({"sim": {"rate": 10, "duration": 1}, "vehicles": vehicles, **tables})
    )


@pytest.fixture
def file(tmp_path):
    def body(vertices=BOX.vertices, facets=BOX.facets, name="body.obj"):
        (tmp_path / name).write_text(obj(vertices, facets))
        return {"shape": str(tmp_path / name), "shape_units": "km"}

    return body


def test_free_space_has_no_pull_and_no_sun_unless_given():
    world = world_of()
    assert not (world.body.present or world.sun.present)
    assert not any(part.any() for part in field_map(world, [[0, 0, 0], [1, 2, 3]]))
    sun = world_of(sun={"direction": [0, 3, -4], "distance": "1.5 au"}).sun
    assert (*sun.direction, sun.distance) == pytest.approx((0, 0.6, -0.8, 1.5 * 149_597_870_700))


def test_a_point_mass():
    found = field_map(world_of({"shape": "point", "gm": 98.0}), [[2, -3, 6], [0, 0, 0]])
    assert found.potential[0] == pytest.approx(14.0)
    assert found.acceleration[0] == pytest.approx(np.array([-2, 3, -6]) * 2 / 7)
    assert found.gradient[0] @ [2, -3, 6] == pytest.approx(-2 * found.acceleration[0])
    assert all(np.isfinite(part).all() for part in found)


def test_the_default_is_the_made_shape_with_itokawas_mass():
    tree, exact = world_of({}), world_of({"gravity": "exact"})
    assert len(tree.shape.facets) >= 49_000
    assert tree.body.gm == pytest.approx(G * 3.58e10)
    a, b = (field_map(world, [0, 0, 110]).acceleration for world in (tree, exact))
    assert 0 < np.linalg.norm(a - b) < 1e-6 * np.linalg.norm(b)
    assert 6e-6 < np.linalg.norm(b) / 9.80665 < 10e-6


def test_density_mass_and_gm_are_one_body(file):
    for weight in ({"density": 2000}, {"mass": 1.4e13}, {"gm": G * 1.4e13}):
        potential = field_map(world_of(file() | weight), [0, 0, 1e9]).potential[0]
        assert potential == pytest.approx(G * 1.4e4, rel=1e-10)


def test_spin_about_a_skew_pole_equals_spices_for_the_same_constants():
    right_ascension, declination, meridian, t = 0.7, -1.1, 2.3, 5000.0
    pole = spiceypy.radrec(1.0, right_ascension, declination)
    world = world_of({"shape": "point", "gm": 1, "pole": pole.tolist(), "prime_meridian": meridian})
    rate = 2 * math.pi / 43_200
    angles = meridian + rate * t, math.pi / 2 - declination, math.pi / 2 + right_ascension
    assert np.array(body_rotation(world, t)) == pytest.approx(spiceypy.eul2m(*angles, 3, 1, 3).T)
    assert spin(world, 0.0) == pytest.approx(rate * pole)


def test_with_no_pole_the_axes_start_as_the_worlds_and_rays_meet_the_turned_body(file):
    world = world_of(file() | {"density": 2000})
    assert np.array_equal(body_rotation(world, 0.0), np.eye(3))
    origin, west = Vec3(5000.0, 0.0, 0.0), Vec3(-1.0, 0.0, 0.0)
    assert cast_ray(world, 0.0, origin, west, math.inf) == (4500.0, (1.0, 0.0, 0.0))
    distance, normal = cast_ray(world, 3600.0, origin, west, math.inf)
    assert (distance, *normal) == pytest.approx((5000 - 1000 / 3**0.5, 3**0.5 / 2, 0.5, 0))
    assert cast_ray(world, 0.0, origin, -west, math.inf) == (math.inf, ZERO)
    still = world_of(file() | {"density": 2000, "spin_period": "none"})
    assert np.array_equal(body_rotation(still, 3600.0), np.eye(3))


def test_a_far_centroid_gets_a_notice_and_recentre_moves_the_shape(file, caplog):
    shift = np.array([0.3, -0.4, 1.2])
    body = file(BOX.vertices + shift) | {"density": 2000}
    moved = world_of(body | {"recentre": True})
    assert not caplog.messages
    as_written = world_of(body)
    assert "centroid is 1300 m from the origin" in caplog.messages[0]
    assert (moved.body.centroid, as_written.body.centroid) == (ZERO, pytest.approx(1000 * shift))
    point = as_vec3([700, 900, -1000])
    wanted = field_map(as_written, point + as_written.body.centroid).acceleration
    assert field_map(moved, point).acceleration == pytest.approx(wanted, rel=1e-11)


def test_a_mass_that_cannot_fit_the_units_gets_a_notice(file, caplog):
    world_of(file() | {"mass": 1.4e13, "shape_units": "m"})
    assert "density of 2e+12 kg/m^3; check central_body.shape_units" in caplog.messages[0]


def test_an_open_mesh_is_terrain_and_never_pulls(file):
    body = file(facets=QUADS[1:])
    with pytest.raises(InputError, match=r'central_body.shape: .* open at facets 2, .*"none"'):
        world_of(body | {"density": 2000})
    world = world_of(body | {"gravity": "none"})
    assert not any(part.any() for part in field_map(world, [0, 0, 2000]))
    assert cast_ray(world, 0.0, Vec3(0.0, 0.0, 2000.0), Vec3(0.0, 0.0, -1.0), 1e4)[0] == 250.0


def test_under_an_open_mesh_a_density_is_that_of_the_gravity_shape(file):
    body = file(facets=QUADS[1:]) | {"gravity_shape": file(name="whole.obj")["shape"]}
    volume = np.ptp(BOX.vertices, axis=0).prod() * 1e9
    assert world_of(body | {"density": 2000}).body.gm == pytest.approx(G * 2000 * volume)


def test_the_cache_goes_by_content_and_repeats_its_notices(file, caplog, monkeypatch):
    facets = [*BOX.facets[:-1], BOX.facets[-1, ::-1]]
    first = world_of(file(facets=facets) | {"density": 2000})
    edited = world_of(file(BOX.vertices * 2, facets) | {"density": 2000})
    assert edited.body.gm == pytest.approx(8 * first.body.gm)
    monkeypatch.setattr(prepared, "mesh_from", lambda *_: pytest.fail("read again"))
    copy = world_of(file(facets=facets, name="copy.txt") | {"density": 1000})
    assert copy.body.gm == pytest.approx(first.body.gm / 2)
    assert "copy.txt: turned facet 12" in caplog.messages[-1]
