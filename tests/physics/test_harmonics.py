"""Spherical harmonics, against SciPy's functions, the polyhedron, and NEAR's measurements."""

import math

import numpy as np
import pytest
from scipy.special import sph_harm_y

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.environment.field_files import read_field
from rt_sim.environment.field_map import field_map, uniform_body
from rt_sim.environment.gravity import GRAVITATIONAL_CONSTANT
from rt_sim.environment.harmonics_setup import Coefficients, coefficients_of, prepare_harmonics
from rt_sim.environment.prepared import prepare, prepared_file
from rt_sim.environment.world import CentralBody, World
from rt_sim.geometry.made import ellipsoid, rubble_pile
from rt_sim.geometry.mesh import Mesh
from rt_sim.geometry.shape import mesh_of
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.world import build_world

PROBE = {"mass": 10, "inertia": [1, 2, 2.5], "position": [900, 300, -200]}
SHADR = """ 1.6e1, 4.4e-4, 0, 2, 2, {}, 0, 0
 2, 0, -.5D-01, 0, 0, 0
 2, 1, 0, 0, 0, 0
 2, 2, 0.08, -0.03, 0, 0
"""


def world_of(coefficients, gm):
    harmonics = prepare_harmonics(coefficients, coefficients.radius)
    return World(body=CentralBody(present=True, gm=gm), harmonics=harmonics)


def scenario(probe=PROBE, **body):
    body = {"spin_period": "none"} | body
    return scenario_from({"sim": {"duration": 60}, "central_body": body, "vehicles": {"p": probe}})


def write_obj(path, mesh):
    rows = [f"v {x!r} {y!r} {z!r}" for x, y, z in mesh.vertices.tolist()]
    path.write_text("\n".join(rows + [f"f {a} {b} {c}" for a, b, c in mesh.facets + 1]))
    return str(path)


def test_a_random_field_has_scipys_potential_and_its_own_derivatives_at_the_poles_too():
    rng = np.random.default_rng(3)
    cosines, sines = np.tril(rng.normal(0, 0.01, (2, 41, 41)))
    cosines[0, 0] = 1
    world = world_of(Coefficients(cosines, sines, 700.0), 3.0)
    points = np.vstack([rng.normal(size=(6, 3)), [0, 0, 1], [0, 0, -1], [1e-9, 0, 1]])
    points *= 800 / np.linalg.norm(points, axis=1, keepdims=True)
    found = field_map(world, points)

    n, m = np.tril_indices(41)
    for (x, y, z), potential in zip(points, found.potential, strict=True):
        theirs = sph_harm_y(n, m, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
        theirs *= (-1.0) ** m * np.sqrt(4 * np.pi * (2 - (m == 0))) * (700 / 800) ** n
        wanted = 3 / 800 * (cosines[n, m] @ theirs.real + sines[n, m] @ theirs.imag)
        assert potential == pytest.approx(wanted, rel=1e-12)
    for axis, step in enumerate(0.01 * np.eye(3)):
        ahead, behind = field_map(world, points + step), field_map(world, points - step)
        slope = (ahead.potential - behind.potential) / 0.02
        assert found.acceleration[:, axis] == pytest.approx(slope, abs=1e-7 * 3 / 800**2)
        change = (ahead.acceleration - behind.acceleration) / 0.02
        assert found.gradient[:, axis] == pytest.approx(change, abs=1e-6 * 3 / 800**3)


def test_degree_1000_is_finite_on_its_sphere_and_at_its_pole():
    cosines = np.tril(np.full((1001, 1001), 1e-9))
    cosines[0, 0] = 1
    found = field_map(
        world_of(Coefficients(cosines, cosines, 1.0), 1.0), [[0, 0, 1], [0.6, 0, 0.8]]
    )
    zonal = 1 + 1e-9 * np.sqrt(2 * np.arange(1, 1001) + 1).sum()
    assert found.potential[0] == pytest.approx(zonal, rel=1e-12)
    assert np.isfinite(found.gradient).all()


def test_those_of_a_shape_converge_to_its_polyhedron():
    pile = rubble_pile(facets=2000)
    mesh = Mesh(pile.vertices + np.array([20, -10, 5]), pile.facets)
    exact, coefficients = uniform_body(prepare(mesh), 2000, exact=True), coefficients_of(mesh, 48)
    points = np.random.default_rng(1).normal(size=(40, 3))
    points *= 1.4 * coefficients.radius / np.linalg.norm(points, axis=1, keepdims=True)
    wanted, errors = field_map(exact, points), []
    for degree in (2, 8, 24, 48):
        kept = np.s_[: degree + 1, : degree + 1]
        cut = Coefficients(
            coefficients.cosines[kept], coefficients.sines[kept], coefficients.radius
        )
        found = field_map(world_of(cut, exact.body.gm), points)
        errors.append(abs(found.acceleration - wanted.acceleration).max())
    errors = np.array(errors) / abs(wanted.acceleration).max()
    assert (errors[1:] < 0.1 * errors[:-1]).all() and errors[-1] < 1e-9
    assert found.gradient == pytest.approx(wanted.gradient, abs=1e-8 * abs(wanted.gradient).max())


def test_an_ellipsoid_has_the_closed_form():
    a, b, c = 17.0, 6.0, 5.0
    found = coefficients_of(ellipsoid((2 * a, 2 * b, 2 * c)), 2)
    scale = found.radius**2
    assert found.cosines[2, 0] * 5**0.5 * scale == pytest.approx(
        (2 * c * c - a * a - b * b) / 10, 1e-4
    )
    assert found.cosines[2, 2] * (5 / 12) ** 0.5 * scale == pytest.approx(
        (a * a - b * b) / 20, 1e-4
    )


def test_the_shape_of_eros_gives_nearly_what_near_measured(shared):
    measured = read_field(shared("gravity/433ErosExterior.dat"))
    ours = coefficients_of(mesh_of(prepared_file(shared("shapes/eros007790.tab"), 1e3).shape), 4)
    scale = (ours.radius / measured.radius) ** 2
    for part, place in (("cosines", (2, 0)), ("cosines", (2, 2)), ("sines", (2, 2))):
        wanted = getattr(measured, part)[place]
        assert scale * getattr(ours, part)[place] == pytest.approx(wanted, rel=0.02)


@pytest.mark.parametrize(
    ("name", "degree", "radius", "gm", "c20"),
    [
        ("433ErosExterior.dat", 15, 16e3, 4.46275472004e5, -5.24618393097e-2),
        ("jgl075g1.sha", 75, 1738e3, 4.902800269e12, -0.909759705421e-4),
        ("GrazLGM300c.truncated", 12, 1738e3, 4.902801056e12, -9.087956353045e-5),
    ],
)
def test_a_real_field_loads(shared, name, degree, radius, gm, c20):
    found = read_field(path := shared(f"gravity/{name}"))
    assert (found.degree, found.radius, found.gm) == (degree, radius, pytest.approx(gm, rel=1e-15))
    assert (found.cosines[0, 0], found.cosines[2, 0]) == (1, c20)
    world = build_world(scenario(shape="point", harmonics={"file": str(path), "degree": 2}))
    pole = field_map(world, [[0, 0, 2 * radius]]).acceleration[0, 2]
    assert pole == pytest.approx(-gm / (2 * radius) ** 2 * (1 + 0.75 * 5**0.5 * c20), rel=1e-12)


def test_unnormalised_coefficients_are_normalised(tmp_path):
    (tmp_path / "f").write_text(SHADR.format(0))
    found = read_field(tmp_path / "f")
    assert found.cosines[2] == pytest.approx([-0.05 / 5**0.5, 0, 0.08 / (5 / 12) ** 0.5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SHADR.format(1)[:-26], "lacks degree 2 and order 2; was it cut short"),
        (SHADR.format(2), "normalisation is 2"),
        (SHADR.format(1) + " 2, 1, 0, 0\n", "line 5 gives degree 2 and order 1 again"),
        (SHADR.format(1) + " 0, 0, 0, 0\n", "coefficient of degree 0 is 0,"),
        (SHADR.format(1).replace("0.08", "o.08"), "line 4"),
        ("PDS_VERSION_ID = PDS3\n", "is a PDS label"),
        ("radius 1\nend_of_head\n", "no gravity_constant"),
        ("", "neither ICGEM nor a SHADR"),
    ],
)
def test_a_bad_field_is_refused(tmp_path, text, words):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=words):
        read_field(tmp_path / "f")


def test_a_node_regresses_as_j2_says_and_coming_too_near_is_told(tmp_path, caplog):
    j2, radius, gm, r, tilt = 1e-3, 1000.0, 50.0, 2000.0, 0.9
    field = f"1, {gm / 1e9}, 0, 2, 0, 0, 0, 0\n2, 0, {-j2}, 0\n"
    (tmp_path / "f").write_text(field)
    speed, period = (gm / r) ** 0.5, math.tau * (r**3 / gm) ** 0.5
    probe = PROBE | {"position": [r, 0, 0]}
    probe["velocity"] = [0, speed * math.cos(tilt), speed * math.sin(tilt)]
    body = {"shape": "point", "spin_period": "none", "harmonics": {"file": str(tmp_path / "f")}}
    table = {"sim": {"rate": 500 / period, "duration": 1e7}, "central_body": body}
    sim = Simulation(scenario_from(table | {"vehicles": {"p": probe}}))
    sim.step(5000)
    normal = np.cross(sim.vehicles["p"].position, sim.vehicles["p"].velocity)
    wanted = -10 * 3 * math.pi * j2 * (radius / r) ** 2 * math.cos(tilt)
    assert math.atan2(normal[0], -normal[1]) == pytest.approx(wanted, rel=2e-3)
    assert sim.take_events() == []

    sim = Simulation(scenario_from(table | {"vehicles": {"p": probe | {"velocity": [0, 0.09, 0]}}}))
    sim.step(200)
    assert [event.kind for event in sim.take_events()] == ["too_near"]
    assert "within 1000 m of the origin" in caplog.text


def test_mascons_add_to_the_polyhedron():
    lumps = {"a": {"position": [90, 10, -5], "mass": 2e9, "radius": 30}}
    lumps["void"] = {"position": [-80, 0, 20], "mass": -1e8, "radius": 25}
    plain, lumpy = build_world(scenario()), build_world(scenario(mascons=lumps))
    points = np.array([[400.0, -200, 100], [100, 10, -5]])
    added = field_map(lumpy, points).acceleration - field_map(plain, points).acceleration
    wanted = 0
    for lump in lumps.values():
        way = lump["position"] - points
        reach = np.maximum(np.linalg.norm(way, axis=1, keepdims=True), lump["radius"])
        wanted += GRAVITATIONAL_CONSTANT * lump["mass"] * way / reach**3
    assert added == pytest.approx(wanted, rel=1e-9)
    assert lumpy.body.gm - plain.body.gm == pytest.approx(GRAVITATIONAL_CONSTANT * 1.9e9)


def test_a_coarser_shape_pulls_while_the_fine_one_is_stood_on(tmp_path):
    fine, coarse = ellipsoid((400, 300, 200), facets=2000), ellipsoid((410, 300, 204), facets=200)
    body = {"shape": write_obj(tmp_path / "fine.obj", fine), "shape_units": "m", "density": 2000}
    body["gravity_shape"] = write_obj(tmp_path / "coarse.obj", coarse)
    resting = {"mass": 1, "inertia": [0.01] * 3, "collider": {"box": [0.2, 0.2, 0.1]}}
    resting |= {"latitude": "89 deg", "longitude": 0, "on_surface": True}
    sim = Simulation(scenario(resting, **body))
    sim.step(100)
    assert sim.vehicles["p"].position[2] == pytest.approx(100, abs=0.5)
    assert sim.take_events() == []  # Though it lies inside the shape that pulls it.
    theirs = uniform_body(
        prepare(coarse), 2000 * fine.solid.volume / coarse.solid.volume, exact=True
    )
    point = [[250, 90, -60]]
    assert field_map(sim.world, point)[1] == pytest.approx(field_map(theirs, point)[1], rel=1e-12)
    write_obj(tmp_path / "coarse.obj", Mesh(coarse.vertices / 1000, coarse.facets))
    with pytest.raises(InputError, match="gravity_shape: its volume"):
        build_world(scenario(**body))


def test_a_run_on_harmonics_of_its_own_shape_follows_the_polyhedron():
    paths = []
    for keys in ({}, {"central_body.harmonics.degree": 16}):
        start = {"position": [900, 300, -200], "velocity": [-0.01, 0.04, 0.01]}
        keys |= {"central_body": {"spin_period": "3 h"}, "sim.rate": 0.1, "sim.duration": "6 h"}
        sim = rt_sim.load(
            "wheel_turn",
            keys
            | {"vehicles.satellite": start | {"devices": False}, "events": False, "checks": False},
        )
        sim.step(2000)
        paths.append(sim.vehicles["satellite"].position)
    assert paths[1] == pytest.approx(paths[0], abs=1e-3)
