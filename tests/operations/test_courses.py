"""Prescribed motion and long steps."""

import math

import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import SKEW, probe, quaternion, record, rotation
from tests.operations.moon import BODY, GM, RADIUS, flown, globe, raster, rows, standing

GRAVITY = GM / RADIUS**2


def ramp(folder):
    """It rises by one in five toward longitude 90."""
    return raster(folder, 20.0 * (np.indices((41, 41))[1] - 20))


def route(**keys):
    top = {
        "latitude": f"{-90 + math.degrees(1000 / RADIUS)} deg",
        "longitude": "90 deg",
        "wait": 500,
    }
    waypoints = {"top": top, "home": {"latitude": "-90 deg", "longitude": 0}}
    return {
        "speed": 0.4,
        "rolling_resistance": 0.1,
        "efficiency": 0.5,
        "waypoints": waypoints,
    } | keys


@pytest.mark.parametrize("step", [9, 3600])
def test_a_drive_up_a_ramp_and_back_takes_its_time_and_its_energy(tmp_path, step):
    rover = standing(-90, 0, 0.5, route=route(), battery={"capacity": 1e6})
    sim = flown(ramp(tmp_path), {"v": rover}, step=step, frames=7200 // step)
    length, (*_, last) = math.hypot(1000, 200), rows(sim, "routes/v")
    arrivals = [event.t for event in sim.take_events()]
    assert arrivals == pytest.approx([length / 0.4, 2 * length / 0.4 + 500], rel=2e-4)
    assert (last["distance"], last["climbed"], last["waypoints"]) == pytest.approx(
        (2 * length, 200, 0), rel=2e-4
    )
    # Downhill the slope outweighs the rolling, and nothing is won back.
    assert last["energy"] == pytest.approx(50 * GRAVITY * (200 + 0.1 * 1000) / 0.5, rel=5e-4)
    assert rows(sim, "power/v")["consumed"][-1] == pytest.approx(last["energy"])
    assert last["tilt"] == pytest.approx(math.atan(0.2), abs=1e-3)


def test_it_heads_up_its_slope_and_its_devices_feel_that(tmp_path):
    rover = standing(-90, 0, 0.5, route=route(), devices={"imu": {"type": "imu"}})
    sim = flown(ramp(tmp_path), {"v": rover}, {"spin_period": 1e6}, step=10, frames=100)
    truth, imu = rows(sim, "truth/v")[-1], sim.devices["v.imu"].output
    slope = np.array([0.2, 0, 1]) / math.hypot(0.2, 1)
    assert rotation(truth["attitude"]).inv().apply(truth["position"]) / RADIUS == pytest.approx(
        slope, abs=1e-3
    )
    assert truth["body_fixed.velocity"] == pytest.approx(
        0.4 * np.array([0, slope[2], -slope[0]]), abs=1e-3
    )
    assert np.array(imu.delta_velocity) / 10 == pytest.approx(GRAVITY * slope, abs=2e-3)
    assert np.array(imu.delta_angle) / 10 == pytest.approx(-math.tau / 1e6 * slope, abs=4e-7)


@pytest.mark.parametrize("step", [10, 3600, 10_800])
def test_an_imu_that_stands_feels_its_weight_and_the_spin_at_any_step(tmp_path, step):
    vehicle = standing(31, 47, attitude=quaternion(SKEW), devices={"imu": {"type": "imu"}})
    sim = flown(globe(tmp_path), {"v": vehicle}, {"spin_period": "4 h"}, step=step, frames=2)
    truth, imu = rows(sim, "truth/v")[-1], sim.devices["v.imu"].output
    p, spin = truth["position"], np.array([0, 0, math.tau / 14_400])
    held = GM * p / np.linalg.norm(p) ** 3 + np.cross(spin, np.cross(spin, p))
    to_body = rotation(truth["attitude"]).inv()
    assert np.array(imu.delta_velocity) / step == pytest.approx(to_body.apply(held), rel=1e-9)
    assert np.array(imu.delta_angle) / step == pytest.approx(to_body.apply(spin), rel=1e-9)


@pytest.mark.parametrize(("latitude", "longitude"), [(31, 47), (-52, 90)])
def test_commands_a_nanosecond_apart_do_not_disturb_a_drive(tmp_path, latitude, longitude):
    goal = {"latitude": f"{latitude + 1} deg", "longitude": f"{longitude} deg"}
    keys = {"route": route(speed=0.05, waypoints={"goal": goal})}
    keys["devices"] = {"water": {"type": "store", "capacity": 1}}
    sim = flown(globe(tmp_path), {"v": standing(latitude, longitude, **keys)}, step=60)
    for at_ns in range(1, 40):
        sim.devices["v.water"].command(at_ns=at_ns)
    sim.step(1)
    assert rows(sim, "routes/v")["distance"][-1] == pytest.approx(3, rel=1e-5)


def test_it_halts_where_its_battery_runs_flat(tmp_path):
    rover = standing(-90, 0, 0.5, route=route(), battery={"capacity": 15_000})
    sim = flown(ramp(tmp_path), {"v": rover}, step=300, frames=20)
    last = rows(sim, "routes/v")[-1]
    assert last["climbed"] == pytest.approx(15_000 * 0.5 / (50 * GRAVITY * 1.5), rel=1e-3)
    assert last["waypoints"] == 2 and not rows(sim, "truth/v")["body_fixed.velocity"][-1].any()


def test_joints_follow_their_drives_through_a_long_step(tmp_path):
    link = {"mass": 1, "inertia": [1, 1, 1], "joint": "revolute"}
    devices = {
        "motor": {"type": "joint_motor", "link": "a"},
        "turn": {"type": "prescribed_turn", "link": "b"},
    }
    links = {
        "a": link | {"limits": [-9, 9]},
        "b": link | {"parent": "a"},
        "c": link | {"initial": 0.3},
    }
    sim = flown(globe(tmp_path), {"v": standing(12, 34, links=links, devices=devices)})
    sim.devices["v.motor"].command(mode="rate", rate=1e-3)
    sim.devices["v.turn"].command(position=2.0, duration=7200)
    sim.step(3)
    found = np.array([rows(sim, f"links/v/{name}")["joint"] for name in "abc"])
    assert found == pytest.approx(np.array([[0, 3.6, 7.2, 9], [0, 1, 2, 2], [0.3] * 4]))


def test_an_orbit_keeps_keplers_period_through_steps_of_an_hour():
    speed, body = math.sqrt(GM / 2e6), {"shape": "point", "gm": GM, "spin_period": "none"}
    sim = probe(
        {},
        rate=1 / 3600,
        position=[2e6, 0, 0],
        velocity=[0, 0.6 * speed, 0.8 * speed],
        tables={"central_body": body},
    )
    truth = record(sim, 86_400, "truth/probe")
    assert truth["position"][:, 0] == pytest.approx(2e6 * np.cos(speed / 2e6 * truth["t"]), abs=2)


def test_a_tracker_on_a_spacecraft_turns_its_wing_to_the_sun_within_its_limits():
    wing = {
        "mass": 1,
        "inertia": [0.1, 0.1, 0.1],
        "joint": "revolute",
        "axis": [0, 1, 0],
        "limits": [-2, 2],
    }
    devices = {"drive": {"type": "sun_tracker", "link": "wing", "max_rate": 0.1}}
    devices["eye"] = {"type": "sun_sensor", "link": "wing"}
    sim = probe(
        devices,
        links={"wing": wing},
        angular_velocity=[0, 0.02, 0],
        inertia=[5, 9, 6],
        tables={"sun": {"direction": [1, 0.5, 1]}},
    )
    assert sim.devices["probe.eye"].output.direction == pytest.approx([0, 1 / 3, 8**0.5 / 3])
    record(sim, 30, "links/probe/wing")
    assert sim.devices["probe.eye"].output.direction == pytest.approx(
        [0, 1 / 3, 8**0.5 / 3], abs=1e-3
    )
    sim.devices["probe.drive"].command(mode="park", position=3.0)
    assert np.abs(record(sim, 30, "links/probe/wing")["joint_rate"]).max() < 0.1 + 1e-9
    assert sim.devices["probe.drive"].output.position == pytest.approx(2)


@pytest.mark.parametrize(
    ("vehicle", "key"),
    [
        (BODY | {"route": {"speed": 1}}, "route"),
        (BODY | {"motion": "prescribed"}, "height"),
        (standing(1, 2, velocity=[1, 0, 0]), "velocity"),
        (
            standing(
                1,
                2,
                route={
                    "speed": 1,
                    "waypoints": {"w": {"latitude": "-1 deg", "longitude": "182 deg"}},
                },
            ),
            "route.waypoints.w",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, vehicle, key):
    with pytest.raises(InputError) as refusal:
        flown(globe(tmp_path), {"v": vehicle})
    assert refusal.value.key == f"vehicles.v.{key}"
