import json

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import elliprd

from rt_sim.environment import survey
from rt_sim.geometry.shape import mesh_of
from rt_sim.scenario.toml_files import shipped
from tests.rigs import simulate
from tools.cli.main import execute

G, G0 = 6.6743e-11, 9.80665
PROBE = {"mass": 1, "inertia": [1, 1, 1], "position": [1e6, 0, 0]}


def world_of(**body):
    return simulate(central_body=body, vehicles={"probe": PROBE}).world


def mapped(capsys, tmp_path, *words):
    assert execute(["gravity", *map(str, words), "--map", "--out", str(tmp_path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("file", "density", "period", "low", "high"),
    [
        ("ItokawaHayabusa.obj", 1950, "12.132 h", 6e-6, 9e-6),
        ("eros007790.tab", 2670, "5.27026 h", 2e-4, 6e-4),
    ],
)
def test_the_real_bodies_have_the_papers_surface_acceleration(
    shared, capsys, tmp_path, file, density, period, low, high
):
    options = ["--units", "km", "--density", density, "--spin-period", period]
    found = mapped(capsys, tmp_path, shared(f"shapes/{file}"), *options)
    felt = found["surface_acceleration"]
    ends = [felt["min"] / G0, felt["max"] / G0]
    assert ends == pytest.approx([low, high], abs=0.15 * (high - low))
    assert [(point["inside"], point["stable"]) for point in found["equilibria"]] == [
        (False, False)
    ] * 4 + [(True, True)]


def test_the_equilibria_of_an_ellipsoid_are_where_its_elliptic_integrals_put_them():
    half, rate = np.array([500.0, 300, 260]), 2 * np.pi / 60_000
    world = world_of(
        shape="ellipsoid", extents=(2 * half).tolist(), gm=20, spin_period=60_000, pole=[1, 2, 2]
    )

    def unbalanced(r, axis):
        squares = np.roll(half**2 + r * r - half[axis] ** 2, 2 - axis)
        return 20 * elliprd(*squares) - rate**2

    found = survey.equilibria(world)
    assert [point.is_inside for point in found] == [False] * 4 + [True]
    for point, axis in zip(found, (0, 0, 1, 1), strict=False):
        wanted = np.eye(3)[axis] * brentq(unbalanced, 501, 5000, (axis,))
        assert np.abs(point.position) == pytest.approx(wanted, abs=0.2)


def test_a_departure_from_an_equilibrium_grows_as_it_says():
    body = {"extends": "eros"}
    point = survey.equilibria(world_of(**body))[0]
    start = {"frame": "body_fixed", "position": (point.position * (1 + 1e-6)).tolist()}
    sim = simulate(
        0.1, {"gravity_tolerance": 0}, central_body=body, vehicles={"probe": PROBE | start}
    )
    away = []
    for _ in range(2):
        sim.step(1000)
        away.append(np.linalg.norm(sim.vehicles["probe"].body_fixed.position - point.position))
    assert 1e4 / np.log(away[1] / away[0]) == pytest.approx(point.growth_time, rel=0.02)


def test_the_slope_of_a_spinning_sphere():
    world = world_of(extends="didymos", spin_period="3 h")
    mesh = mesh_of(world.shape)
    ground, centres = survey.on_ground(world, mesh), mesh.vertices[mesh.facets].mean(axis=1)
    latitude = np.arcsin(np.abs(centres[:, 2]) / np.linalg.norm(centres, axis=1))
    flung = (2 * np.pi / 10_800) ** 2 * 390 * np.cos(latitude)
    up = G * 5.231e11 / 390**2 - flung * np.cos(latitude)
    assert ground.slope == pytest.approx(np.arctan2(flung * np.sin(latitude), up), abs=0.02)


DENSITIES = {
    "67p": 533,
    "bennu": 1190,
    "didymos": 2105,
    "dimorphos": 2105,
    "eros": 2670,
    "phobos": 1876,
}


@pytest.mark.parametrize("name", sorted({*shipped("bodies")} - {"lunar_yard", "moon"}))
def test_each_stand_in_has_its_bodys_density(name):
    world = world_of(extends=name)
    density = world.body.gm / G / mesh_of(world.shape).solid.volume
    assert density == pytest.approx(
        DENSITIES.get(name, 1950), rel=0.05 if "itokawa" in name else 0.01
    )


@pytest.mark.parametrize(
    ("name", "file"), [("itokawa", "itokawa_16.obj"), ("eros", "eros007790.tab")]
)
def test_a_body_takes_its_real_shape_in_one_key_and_has_the_kernels_pole(
    shared, name, file, caplog
):
    import spiceypy as spice

    world = world_of(extends=name, shape=str(shared(f"shapes/{file}")))
    assert len(world.shape.facets) in (3072, 7790) and not caplog.text
    with spice.KernelPool(str(shared("kernels/pck00010.tpc"))):
        turn, spin = spice.xf2rav(spice.sxform("J2000", f"IAU_{name}", 0.0))
    assert world.body.pole == pytest.approx(turn[2], abs=1e-12)
    assert world.body.spin_rate == pytest.approx(np.linalg.norm(spin), rel=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--units km --density 1 --map", "--spin-period: is required"),
        ("--units km --density 1", "--points: is required"),
        ("--density 1 --spin-period none --map", "--units: is required"),
    ],
)
def test_what_a_map_needs_is_never_guessed(tmp_path, capsys, words, message):
    (shape := tmp_path / "a.obj").touch()
    assert execute(["gravity", str(shape), *words.split()]) == 2
    assert message in capsys.readouterr().err
