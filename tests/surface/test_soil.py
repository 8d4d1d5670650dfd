import math

import numpy as np
import pytest
from scipy.integrate import quad

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.runtime.photograph import photograph
from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.toml_files import shipped
from tests.rigs import box_inertia, quaternion, record, simulate, totals
from tests.surface.yard import TOP, G, force_of_soil, sled, smooth_wheel, soil, wong_reece, yard


def disc(radius):
    return {"cylinder": [radius, 0.2], "position": [0, 0, 0.1], "sides": 96}


def middle_of_the_last_step(sim):
    """The time for which the force that is held was found."""
    return sim.time - sim.model.soils.stance.step / 2


def heights(sim, spacing=0.01):
    cells = sim.soil.cells("bin")
    grid = np.zeros((400, 400))
    grid[cells["column"] + 200, cells["row"] + 200] = cells["rise"]
    return grid / spacing


@pytest.mark.parametrize("radius", [0.06, 0.15])
@pytest.mark.parametrize(
    ("keys", "k_c", "k_phi", "n"),
    [
        ({}, 1.4e3, 820e3, 1),
        ({"extends": "dry_sand"}, 990, 1528.43e3, 1.1),
        ({"exponent": 0.5, "cohesive_modulus": 13e3, "frictional_modulus": 1e5}, 13e3, 1e5, 0.5),
    ],
)
def test_a_plate_sinks_as_bekker_has_it(keys, k_c, k_phi, n, radius):
    plate = sled(disc(radius), [0.313, -0.227, 0], [0, 0, -0.02])
    sim = yard(gravity=0, soils=soil(cell=0.005, **keys), vehicles={"plate": plate})
    for _ in range(4):
        sim.step(50)
        sinkage = 0.02 * middle_of_the_last_step(sim)
        pressure = force_of_soil(sim)[2] / (math.pi * radius**2)
        assert pressure == pytest.approx((k_c / radius + k_phi) * sinkage**n, rel=0.02)


def test_a_weight_that_is_set_down_stops_where_its_fall_equals_bekkers_work():
    plate = sled(disc(0.1), [0.2, 0.1, 0], [0, 0, 0], mass=100)
    sim = yard(soils=soil(cohesive_modulus=0), vehicles={"plate": plate})
    lowest = record(sim, "truth/plate", 600)["position"][:, 2].min() - TOP
    assert -lowest == pytest.approx(2 * 100 * G / (820e3 * math.pi * 0.01), rel=0.02)
    assert force_of_soil(sim)[2] == pytest.approx(100 * G, rel=1e-3)
    assert sim.vehicles["plate"].summary()["velocity"][2] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("mass", [20, 80])
def test_a_turning_plate_meets_the_shear_of_janosi_mohr_and_coulomb(mass):
    plate = sled(disc(0.15), [0.1, -0.2, 0], [0, 0, 0], spin=(0, 0, 0.2), mass=mass)
    ground = soil(frictional_modulus=3e7, stiffness=1e8, damping=3e5, cohesion=300)
    sim = yard(soils=ground, vehicles={"plate": plate | {"inertia": [1e9] * 3}})
    strength = 300 + mass * G / (math.pi * 0.15**2) * math.tan(math.radians(35))
    for turned in (0.2, 0.4, 0.6, 0.8):
        sim.step(100)
        expected = quad(lambda r, a: r * r * -np.expm1(-r * a / 0.0178), 0, 0.15, (turned,))[0]
        torque = sim.model.soils.presses[0].torque.z
        assert torque == pytest.approx(-math.tau * strength * expected, rel=0.04)


def test_a_blade_meets_rankines_passive_force():
    blade = sled({"box": [0.05, 0.4, 0.3], "position": [0, 0, 0.15]}, [0, 0, 0], [0, 0, -0.05])
    ground = soil(cohesion=2000, compaction=1, shear_modulus=0.001)
    sim = yard(gravity=0, soils=ground, vehicles={"b": blade})
    sim.step(100)
    sim.model.forest.states[0].at.velocity = (0.01, 0, 0)
    sim.model.soles[0].friction = 0  # Leaves out the shear under it.
    sim.step(150)
    expected = 2 * 2000 * math.tan(math.radians(45 + 35 / 2)) * 0.4 * 0.05
    assert -force_of_soil(sim)[0] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    ("name", "peak", "slip"),
    [("lunar", (0.4, 0.15), 0.4), ("lunar", (0.18, 0.32), 0.6), ("dry_sand", (0.4, 0.15), 0.8)],
)
def test_a_rigid_wheel_pulls_as_the_integrals_of_wong_and_reece(name, peak, slip):
    keys = {"soils.bin": {"extends": name, "peak": peak[0], "peak_by_slip": peak[1]}}
    sim, pull, sinkage = smooth_wheel(slip, changes=keys)
    expected = wong_reece(33 * G, slip, sim.world.soils[0], peak)
    assert pull == pytest.approx(expected[0], rel=0.15)
    assert sinkage == pytest.approx(expected[1], rel=0.05)


def test_near_no_pull_the_wheel_is_within_a_fortieth_of_its_load():
    sim, pull, _ = smooth_wheel(0.15)
    assert pull == pytest.approx(wong_reece(33 * G, 0.15, sim.world.soils[0])[0], abs=33 * G / 40)


@pytest.mark.parametrize("compaction", [0, 0.4])
def test_volume_is_conserved_but_for_the_stated_compaction(compaction):
    ball = sled({"sphere": 0.12}, [-0.3, -0.1, 0.12], [0, 0, -0.05], spin=(0.3, 1, 0.2))
    sim = yard(gravity=1e-9, soils=soil(compaction=compaction), vehicles={"ball": ball})
    sim.step(100)
    cap = math.pi * 0.05**2 * (0.12 - 0.05 / 3)
    assert sim.model.soils.ledgers[0].compacted == pytest.approx(compaction * cap, rel=0.12)
    sim.model.forest.states[0].at.velocity = (0.2, 0.07, 0)
    sim.step(300)
    row, grid = sim.streams["soils/bin/totals"].read()[-1], heights(sim)
    carried = sim.model.soils.spoils[0].volume
    assert row["sunken"] > 4 * cap and row["heaped"] > 0.5 * row["sunken"]
    assert grid.sum() * 1e-6 + carried == pytest.approx(-row["compacted"], abs=1e-12)
    assert row["sunken"] == pytest.approx(row["heaped"] + row["compacted"], rel=1e-9)


def test_a_second_pass_sinks_less():
    sim, _, first = smooth_wheel(0.3, seconds=10)
    sim.devices["rig.motor"].command(mode="rate", rate=-0.4 / 0.7)
    sim.devices["rig.carriage"].command(position=0.5, rate=-0.05, duration=0.5)
    sim.step(600)
    second = -sim.streams["links/rig/ram"].read(sim.tick // 10 - 20)["joint"].mean() - first
    assert 0 < second < 0.4 * first


@pytest.mark.parametrize("repose", [20, 38])
def test_displaced_soil_slumps_to_its_angle_of_repose(repose):
    plate = sled(disc(0.1), [0, 0, 0], [0, 0, -0.1])
    ground = soil(cohesion=0, compaction=0, angle_of_repose=f"{repose} deg")
    sim = yard(soils=ground, vehicles={"plate": plate | {"mass": 2000, "inertia": [1e9] * 3}})
    sim.step(100)
    sim.model.forest.states[0].at.velocity = (0, 0, 100)
    sim.step(4000)
    grid = heights(sim)
    steepest = max(np.abs(np.diff(grid, axis=axis)).max() for axis in (0, 1))
    assert math.degrees(math.atan(steepest)) == pytest.approx(repose, abs=0.5)
    assert grid.sum() == pytest.approx(0, abs=0.05)


def test_cohesive_soil_keeps_the_wall_of_a_print():
    plate = sled(disc(0.1), [0, 0, 0], [0, 0, 0], mass=500)
    sim = yard(soils=soil(compaction=1), vehicles={"plate": plate})
    sim.step(100)
    sim.model.forest.states[0].at.velocity = (0, 0, 100)
    sim.step(1000)
    assert np.abs(np.diff(heights(sim), axis=0)).max() > 4


def test_cells_are_laid_only_where_it_is_touched():
    plate = sled(disc(0.1), [1234.5, -987.6, 0.5], [0, 0, -0.25])
    sim = yard(gravity=0, soils=soil(radius=3000, depth=50), vehicles={"plate": plate})
    sim.step(150)
    assert len(sim.model.soils.patchwork.cells) == 0
    sim.step(60)
    assert 300 < len(sim.model.soils.patchwork.cells) <= 16 * 64


def lander_over_itokawa(speed, seed=0):
    place, edges = {"latitude": "35 deg", "longitude": "100 deg"}, [0.3, 0.2, 0.1]
    lander = {"mass": 12, "inertia": box_inertia(12, edges), "collider": {"box": edges}, **place}
    rng = np.random.default_rng(seed)
    down = -np.array([math.cos(0.611) * math.cos(1.745), math.cos(0.611) * math.sin(1.745), 0.574])
    lander |= {"height": 0.3, "frame": "body_fixed", "velocity": (speed * down).tolist()}
    lander |= {"attitude": quaternion(rng.normal(size=3))}
    soils = {"bin": {"extends": "loose_simulant", "radius": 4, "cell": 0.01, **place}}
    body = {"extends": "made_itokawa"}
    return simulate(2, central_body=body, soils=soils, vehicles={"lander": lander})


@pytest.mark.parametrize("speed", [0.003, 0.05, 1.0])
def test_a_landing_in_microgravity_loses_energy_and_is_a_touch(speed):
    sim = lander_over_itokawa(speed)
    rows = record(sim, "truth/lander", 2 * math.ceil(0.4 / speed + 1))
    touch = sim.streams["touches/lander"].read()[0]
    assert 0.3 * speed < touch["speed"] < 1.2 * speed + 0.008
    fastest = np.linalg.norm(rows["body_fixed.velocity"], axis=1).max(initial=speed)
    spins = rows["angular_velocity"][-1] ** 2 @ np.diag(sim.scenario.vehicles["lander"].inertia)
    assert 12 * np.sum(rows["body_fixed.velocity"][-1] ** 2) + spins < 0.8 * 12 * fastest**2
    assert "touch" in [event.kind for event in sim.take_events()]
    assert len(sim.soil.cells("bin")) > 0


def test_a_rock_in_the_soil_is_rigid():
    rocks = {"big": {"position": [0.5, 0], "extents": [1.5, 1.5, 0.3], "buried": 0.6}}
    box = {"mass": 400, "inertia": [5, 5, 8], "collider": {"box": [0.3, 0.3, 0.1]}}
    on_rock, on_soil = ({**box, "position": [x, 0, TOP + 0.18]} for x in (0.5, -1))
    sim = yard(soils=soil(rocks=rocks), vehicles={"a": on_rock, "b": on_soil})
    sim.step(400)
    assert sim.vehicles["a"].position[2] - TOP > 0.14
    assert sim.vehicles["b"].position[2] - TOP < 0.05 - 0.02
    assert totals(sim)["kinetic"] < 1e-3


def test_a_checkpoint_in_a_rut_goes_on_with_equal_bits(tmp_path):
    sim = rt_sim.load("single_wheel")
    sim.step(130)
    sim.save(tmp_path / "rut.ckpt")
    sim.step(250)
    again = rt_sim.resume(tmp_path / "rut.ckpt")
    again.step(250)
    assert again.digest() == sim.digest()
    assert len(again.model.soils.patchwork.tiles) > 8


def test_a_camera_sees_a_print_at_its_depth():
    camera = {"type": "camera", "rate": 1, "width": 64, "height": 64, "field_of_view": "40 deg"}
    eye = sled(False, [0, 0, 1], [0, 0, 0]) | {"devices": {"c": camera | {"direction": [0, 0, -1]}}}
    vehicles = {"plate": sled(disc(0.1), [0.1, 0, 0], [0, 0, -0.04]), "eye": eye}
    sim = yard(gravity=0, soils=soil(compaction=1), vehicles=vehicles, sun={"direction": [2, 0, 1]})
    before = photograph(sim)
    sim.step(100)
    sim.model.forest.states[0].at.velocity = (0, 0, 5)
    sim.step(100)
    after = photograph(sim)
    x, y, z = np.moveaxis(after.truth["position"] - [0.1, 0, TOP], -1, 0)
    inside, outside = np.hypot(x, y) < 0.08, np.hypot(x, y) > 0.12
    assert z[inside] == pytest.approx(-0.04 * 0.95, abs=0.002)
    assert z[outside] == pytest.approx(0, abs=1e-9)
    assert (after.truth["object"] == 1).all()
    assert 20 < (after.pixels[inside] == 0).sum() < inside.sum() / 2
    assert (before.pixels[x > 0.15] > 0).all()


@pytest.mark.parametrize("name", shipped("soils"))
def test_every_soil_of_the_catalogue_bears_a_plate(name):
    plate = sled(disc(0.1), [0, 0, 0], [0, 0, -0.1])
    sim = yard(gravity=0, soils=soil(name), vehicles={"plate": plate})
    sim.step(10)
    given, sinkage = sim.scenario.soils["bin"], 0.1 * middle_of_the_last_step(sim)
    pressure = (given.cohesive_modulus / 0.1 + given.frictional_modulus) * sinkage**given.exponent
    assert force_of_soil(sim)[2] == pytest.approx(pressure * math.pi * 0.01, rel=0.02)


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"friction_angle": 35}, "friction_angle", "write degrees as"),
        ({"cell": 1}, "cell", "an eighth of the radius"),
        ({"stiffness": 1e5}, "stiffness", "would not yield"),
        ({"frictional_modulus": "820 kN/m^2"}, "frictional_modulus", "N/m"),
        ({"exponent": 1.2}, "cohesive_modulus", "N/m"),
        ({"extends": "lunr"}, "extends", "lunar"),
        (
            {"rocks": {"r": {"position": [9, 0], "extents": [1, 1, 1]}}},
            "rocks.r.position",
            "outside",
        ),
        ({"radius": 3e4}, "radius", "past the ground"),
    ],
)
def test_a_bad_soil_is_refused_by_its_key(keys, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        yard(
            soils=soil() | {"bin": soil()["bin"] | keys},
            vehicles={"a": sled(False, [0, 0, 1], [0] * 3)},
        )
    assert refusal.value.key == f"soils.bin.{key}"


def test_soils_that_overlap_or_lack_ground_and_a_start_in_one_are_refused():
    above, sunk = (sled(disc(0.1), [0, 0, z], [0, 0, 0]) for z in (1, -0.15))
    with pytest.raises(InputError, match=r"overlaps soils\.bin"):
        yard(soils=soil() | {"two": soil(position=[3, 0, TOP])["bin"]}, vehicles={"a": above})
    with pytest.raises(InputError, match="would start in the ground"):
        yard(soils=soil(), vehicles={"a": sunk})
    with pytest.raises(InputError, match="with a shape"):
        scenario_from({"sim": {"duration": 1}, "soils": soil(), "vehicles": {"a": above}})
