"""What sets the three laws apart, each against a closed form or another law."""

import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from
from tests.rigs import record, terrain, totals
from tests.surface.ground import BOX, MICRO_G, TO_WORLD, TURN, ball, corners_of, flat, local, over

BED = 3e6
CUP = [[0, -0.1], [0.3, -0.1], [0.3, 0.1], [0.25, 0.1], [0.1, -0.05], [0, -0.05]]


def foundation(stiffness=BED, damping=3e5):
    return {"law": "foundation", "foundation": {"stiffness": stiffness, "damping": damping}}


@pytest.mark.parametrize("seed", range(6))
def test_the_rigid_and_the_compliant_law_agree_on_a_corners_bounce(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.7, friction=rng.uniform(0.1, 0.9))
    velocity, tilt = [*rng.normal(0, 0.01, 2), -0.02], rng.uniform(0.3, 0.6, 3)
    ends = []
    for law in ("rigid", "compliant"):
        sim = over(ground, BOX, [0.1, 0.2, 0.22], velocity, tilt, law=law)
        while not sim.streams["touches/a"].count:
            sim.step(5)
        touch, vehicle = sim.streams["touches/a"].read()[0], sim.vehicles["a"]
        ends.append([*vehicle.velocity, *np.multiply(vehicle.angular_velocity, 0.1)])
        assert touch["impulse"] / 12 == pytest.approx(
            vehicle.velocity - TO_WORLD.apply(velocity), abs=1e-5
        )
    assert ends[0] == pytest.approx(ends[1], abs=0.02 * 0.02)


@pytest.mark.parametrize("cells", [1, 8, 40])
def test_a_flat_punch_sinks_by_its_load_over_area_times_stiffness(tmp_path, cells):
    ground = terrain(tmp_path, flat, cells=cells, turn=TURN)
    sim = over(ground, BOX, [0.03, 0.02, 0.05], tilt=[0, 0, 0.4], g=[0, 0, -2], law=foundation())
    sim.step(300)
    depths = -np.sort(corners_of(sim)[:, 2])[:4]
    assert depths == pytest.approx([12 * 2 / (BED * 0.3 * 0.2)] * 4, rel=1e-3)


def test_an_undamped_punch_bounces_for_half_a_period_and_keeps_its_speed(tmp_path):
    ground = terrain(tmp_path, flat, turn=TURN)
    sim = over(ground, BOX, [0.03, 0.02, 0.051], [0, 0, -0.1], law=foundation(damping=0))
    sim.step(20)
    assert local(sim.vehicles["a"].velocity) == pytest.approx([0, 0, 0.1], abs=5e-4)
    (touch,) = sim.streams["touches/a"].read()
    assert touch["duration"] == pytest.approx(math.pi * math.sqrt(12 / (BED * 0.06)), rel=0.06)


def test_a_sphere_bears_the_volume_of_its_cap_more_nearly_as_its_mesh_is_refined(tmp_path):
    ground, errors = terrain(tmp_path, flat, turn=TURN), []
    for sides in (16, 32, 64):
        body = ball(0.2) | {"collider": {"sphere": 0.2, "sides": sides}, "inertia": [9, 9, 9]}
        law = foundation(1e3, 1e3)
        sim = over(ground, body, [0.03, 0.02, 0.2], g=[0, 0, -2], law=law)
        sim.step(1000)
        depth = 0.2 - local(sim.vehicles["a"].position)[2]
        errors.append(1e3 * math.pi * depth**2 * (0.2 - depth / 3) / (0.5 * 2) - 1)
    assert 0 < errors[2] < 0.02
    assert np.divide(errors[:-1], errors[1:]) == pytest.approx([4, 4], rel=0.2)


@pytest.mark.parametrize("excess", [-0.02, 0.02])
def test_a_foundation_holds_a_box_up_to_its_friction_angle(tmp_path, excess):
    ground, slope = terrain(tmp_path, flat, turn=TURN, friction=0.4), math.atan(0.4) + excess
    g = [math.sin(slope), 0, -math.cos(slope)]
    sim = over(ground, BOX, [0, 0, 0.05], g=g, law=foundation())
    sim.step(100)
    before = local(sim.vehicles["a"].velocity)[0]
    sim.step(100)
    gain = local(sim.vehicles["a"].velocity)[0] - before
    assert gain == pytest.approx(max(g[0] + 0.4 * g[2], 0), rel=0.01, abs=1e-7)


@pytest.mark.parametrize("law", ["compliant", "rigid"])
@pytest.mark.parametrize("g", [MICRO_G, 1.0])
class TestResistance:
    def test_a_rolling_ball_stops_where_the_torque_says(self, tmp_path, law, g):
        ground = terrain(tmp_path, flat, turn=TURN, friction=0.9, rolling_resistance=0.1)
        v, way = 0.3 * math.sqrt(g), np.array([0.6, 0.8, 0])
        spin = np.cross([0, 0, 1], way) * v / 0.07
        sim = over(
            ground,
            ball(0.07),
            [0, 0, 0.07],
            v * way,
            spin=spin,
            g=[0, 0, -g],
            law=law,
            rate=100 * g**0.5,
        )
        sim.step(600)
        distance = v**2 / (2 * 0.1 * g / 1.4)
        assert local(sim.vehicles["a"].position)[:2] == pytest.approx(distance * way[:2], rel=5e-3)
        assert totals(sim)["kinetic"] < 1e-16 * g

    def test_a_spinning_ball_slows_evenly(self, tmp_path, law, g):
        ground = terrain(tmp_path, flat, turn=TURN, spinning_resistance=0.05)
        rate = 5 * math.sqrt(g)
        sim = over(
            ground,
            ball(0.07),
            [0, 0, 0.07],
            spin=[0, 0, rate],
            g=[0, 0, -g],
            law=law,
            rate=100 * g**0.5,
        )
        sim.step(200)
        slowing = 0.05 * g * 0.07 / (0.4 * 0.07**2)
        assert sim.vehicles["a"].angular_velocity[2] == pytest.approx(
            rate - slowing * sim.time, rel=0.01
        )


@pytest.mark.parametrize(("pull", "holds"), [(0.95, True), (1.05, False)])
def test_adhesion_bears_its_pull_and_no_more(tmp_path, pull, holds):
    body = ball(0.07) | {"collider": {"sphere": 0.07, "adhesion": 0.5}}
    sim = over(terrain(tmp_path, flat, turn=TURN), body, [0, 0, 0.07], g=[0, 0, pull], law="rigid")
    sim.step(200)
    assert (local(sim.vehicles["a"].position)[2] < 0.0701) == holds


@pytest.mark.parametrize("law", ["compliant", "rigid"])
@pytest.mark.parametrize(("x", "restitution"), [(0.45, 0.8), (0.55, 0.2), (-0.1, 0.4)])
def test_a_region_has_its_own_surface_and_a_later_one_lies_on_top(tmp_path, law, x, restitution):
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.2)
    ground["regions"] = {
        "rock": {"position": [0, 0, 0], "radius": 0.5, "restitution": 0.8},
        "dust": {
            "position": TO_WORLD.apply([-0.2, 0, 0]).tolist(),
            "radius": 0.2,
            "restitution": 0.4,
        },
    }
    sim = over(ground, ball(0.07), [x, 0, 0.08], [0, 0, -0.1], law=law)
    sim.step(50)
    assert local(sim.vehicles["a"].velocity)[2] == pytest.approx(0.1 * restitution, rel=0.01)


@pytest.mark.parametrize("law", ["compliant", "rigid"])
def test_a_cup_upside_down_takes_a_peak_into_its_hollow(tmp_path, law):
    ground = terrain(
        tmp_path, lambda x, y: 0.5 * (x == y == 0), cells=40, turn=TURN, restitution=0.2
    )
    cup = {"mass": 2, "inertia": [0.05, 0.05, 0.09], "center_of_mass": [0, 0, 0.08]}
    cup["collider"] = {"profile": CUP, "sides": 12}
    sim = over(ground, cup, [0, 0, 0.62], tilt=[math.pi, 0, 0], g=[0, 0, -0.1], law=law)
    sim.step(1000)
    assert local(sim.vehicles["a"].position) == pytest.approx([0, 0, 0.45], abs=2e-4)


@pytest.mark.parametrize("law", ["compliant", "rigid"])
def test_each_touch_has_its_place_speed_impulse_and_part(tmp_path, law):
    parts = {"left": {"sphere": 0.05, "position": [-0.4, 0, 0]}}
    parts["right"] = {"sphere": 0.05, "position": [0.4, 0, -0.1]}
    body = {"mass": 2, "inertia": [0.1, 0.3, 0.3], "colliders": parts}
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.6, friction=0)
    sim = over(ground, body, [0.1, 0.2, 0.17], [0.03, 0.04, -0.02], law=law)
    (touch,) = record(sim, "touches/a", 150)
    names = sim.streams["touches/a"].choices
    assert (names["part"][touch["part"]], names["other"][touch["other"]]) == ("right", "ground")
    assert touch["t"] - touch["duration"] == pytest.approx(1, abs=1e-3)
    assert local(touch["position"]) == pytest.approx([0.53, 0.24, 0], abs=1e-4)
    assert (touch["speed"], touch["sliding_speed"]) == pytest.approx((0.02, 0.05), rel=1e-3)
    impulse = 1.6 * 0.02 / (1 / 2 + 0.4**2 / 0.3)
    assert local(touch["impulse"]) == pytest.approx([0, 0, impulse], rel=5e-3, abs=1e-9)
    (event,) = sim.take_events()
    assert event.text.startswith("touched the ground at 0.02 m/s with its right, at [")


def test_an_accelerometer_feels_all_of_a_rigid_impact(tmp_path):
    body = ball(0.07) | {"devices": {"imu": {"type": "imu", "rate": 2}}}
    ground = terrain(tmp_path, flat, turn=TURN, restitution=0.6)
    sim = over(ground, body, [0, 0, 0.08], [0, 0, -0.1], law="rigid")
    assert record(sim, "devices/a/imu", 50)["delta_velocity"][0] == pytest.approx(
        [0, 0, 0.16], abs=1e-9
    )


def test_the_manuals_example_settles():
    page = (Path(__file__).parents[2] / "docs/contact.md").read_text()
    sim = Simulation(scenario_from(tomllib.loads(page.split("```toml")[1].split("```")[0])))
    sim.step(sim.total_frames)
    assert sim.ending == "down"
