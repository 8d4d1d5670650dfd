import math

import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import SKEW, block, probe, quaternion, record

FLUX = 1361.0
PANEL = {"type": "solar_panel", "width": 2, "height": 1.5, "efficiency": 0.25}
OVERHEAD = {"sun": {"direction": [0, 0, 1]}}


def made(devices=(), tables=OVERHEAD, panel=(), **vehicle):
    sim = probe({"panel": PANEL | dict(panel), **dict(devices)}, tables=tables, **vehicle)
    return sim.devices["probe.panel"].output.power / (FLUX * 3 * 0.25)


def test_a_panel_follows_the_cosine_and_the_square_of_the_distance():
    sun = {"sun": {"direction": [-2, -1, 2], "distance": "1.3 au"}}
    cosine = SKEW.apply([0, 0, 1]) @ [-2, -1, 2] / 3
    assert made(tables=sun, attitude=quaternion(SKEW)) == pytest.approx(cosine / 1.69)
    assert made(panel={"direction": [0, 0, -1]}) == 0
    assert made(panel={"direction": [0, 0, -1], "two_sided": True}) == pytest.approx(1)


def test_the_vehicle_shades_its_own_panel():
    slanting = {"sun": {"direction": [-3, 0, 4]}}
    # A wall that stands 0.8 m above the panel's edge throws a shadow of 0.6 m.
    bus = {"collider": {"box": [1, 2, 1.6], "position": [-1.5, 0, 0]}}
    assert made(tables=slanting, **bus) == pytest.approx(0.8 * 0.7, abs=0.006)
    ball = {"collider": {"sphere": 0.5, "position": [0.2, 0.1, 3]}}
    assert made(**ball) == pytest.approx(1 - np.pi * 0.25 / 3, abs=0.015)
    above = {"other": PANEL | {"position": [1.5, 0.5, 1]}}
    assert made(above) == pytest.approx(1 - 0.5 / 3, abs=0.015)
    assert made(collider={"box": [2, 1.5, 0.02]}) == pytest.approx(1)  # Its own substrate.


def test_the_edge_of_the_asteroids_shadow_falls_across_a_panel(tmp_path):
    tables = block(tmp_path, gravity="none") | OVERHEAD
    # The wall's far edge, 100 m beyond its near one, hides more of the Sun's disc than that shows.
    blur = 100 * (6.957e8 / 1.496e11) * 2 / (3 * math.pi)
    lit = made(tables=tables, position=[100.4, 0, -90])
    assert lit == pytest.approx((1.4 - blur) / 2, abs=0.008)


def test_a_battery_runs_flat_in_eclipse_and_the_devices_come_back_in_the_sun(tmp_path):
    devices = {
        "panel": PANEL | {"width": 1e-3, "height": 200 / FLUX / 0.25e-3, "rate": 10},
        "imu": {"type": "imu", "power": 15},
        "jet": {"type": "thruster", "thrust": 1e-9, "valve_power": 5},
        "monitor": {"type": "battery_monitor"},
    }
    battery = {"capacity": 4000, "charge": 0.25, "base_load": 30, "efficiency": 0.8, "restart": 0.2}
    tables = block(tmp_path, half=(100, 1e3, 50), gravity="none") | OVERHEAD
    start = {"position": [69.95, 0, -90], "velocity": [1, 0, 0]}
    sim = probe(devices, rate=10, tables=tables, battery=battery, **start)
    sim.devices["probe.jet"].command(throttle=1)
    power, imu, jet, sun = record(sim, 70, "power/probe", "imu", "jet", "sight/sun/probe")
    times = {event.kind: event.t for event in sim.take_events()}
    assert sun["t"][sun["visible"]][0] == pytest.approx(30.1)
    assert times == pytest.approx({"brown_out": 20, "power_back": 30.1 + 800 / 160}, abs=0.11)
    assert not ((imu["t"] > 20.15) & (imu["t"] < 35)).any() and imu["t"][-1] == 70
    assert jet["thrust"][-1] == 0
    assert power["energy"][450] == pytest.approx(800 + 9.9 * 155 * 0.8, abs=17)
    assert power["charge"].max() == 1
    assert sim.devices["probe.monitor"].output.surplus == pytest.approx(155)


def test_a_wheel_draws_the_energy_that_it_gains_over_its_efficiency():
    wheel = {"type": "reaction_wheel", "inertia": 0.01, "efficiency": 0.8}
    sim = probe({"wheel": wheel}, battery={"capacity": 1e3}, inertia=[1e9] * 3)
    sim.devices["probe.wheel"].command(torque=0.1)
    assert 1e3 - record(sim, 10, "power/probe")["energy"][-1] == pytest.approx(50 / 0.8, rel=1e-6)


@pytest.mark.parametrize(
    ("keys", "command"),
    [
        ({"type": "reaction_wheel"}, {"torque": 0.1}),
        ({"type": "flywheel", "motor_torque": 0.1}, {"speed": 500}),
    ],
)
def test_an_ideal_rotor_gains_all_that_it_draws_and_makes_no_heat(keys, command):
    vehicle = {"battery": {"capacity": 1e3}, "inertia": [1e9] * 3}
    vehicle["thermal"] = {"box": {"capacity": 900, "temperature": 250}}
    sim = probe({"rotor": keys | {"inertia": 0.01}}, rate=1, **vehicle)
    sim.devices["probe.rotor"].command(**command)
    power, heat = record(sim, 4, "power/probe", "heat/probe/box")
    assert power["consumed"][-1] == pytest.approx(0.5 * 0.01 * 40**2)
    assert heat["gained"][-1] == pytest.approx(0, abs=1e-9)


def test_an_ion_engine_starts_late_and_throttles_along_its_table():
    keys = {"min_throttle": 0.2, "min_specific_impulse": 1900, "start_time": 2.345}
    engine = {"type": "ion_engine", "thrust": "92 mN", "specific_impulse": 3100, **keys}
    sim = probe({"ion": engine}, rate=1, propellant=1, battery={"capacity": "1 kWh"})
    sim.devices["probe.ion"].command(throttle=0.6)
    truth, power = record(sim, 100, "truth/probe", "power/probe")
    impulse, exhaust = 0.6 * 0.092 * (100 - 2.345), 2500 * 9.80665
    assert 1 - truth["propellant"][-1] == pytest.approx(impulse / exhaust)
    assert 3.6e6 - power["energy"][-1] == pytest.approx(impulse * exhaust / 2 / 0.6)


def test_an_ion_engine_stops_as_it_drains_the_battery_within_its_first_frame():
    engine = {"type": "ion_engine", "thrust": 0.1, "specific_impulse": 3000}
    sim = probe({"ion": engine}, rate=1 / 600, propellant=1, battery={"capacity": 1e4})
    sim.devices["probe.ion"].command(throttle=0.8)
    sim.step(2)
    impulse = 2 * 0.6 * 1e4 / (3000 * 9.80665)
    assert [(e.kind, e.t) for e in sim.take_events()] == [
        ("brown_out", pytest.approx(impulse / 0.08))
    ]
    assert sim.vehicles["probe"].velocity[2] == pytest.approx(impulse / 12, rel=1e-5)


def test_a_store_runs_out_sooner_with_a_leak():
    store = {"type": "store", "capacity": 5, "used": 1, "use": "0.84 kg/day"}
    leak = {"at": "1 day", "device": "probe.oxygen", "fault": "leak", "value": "0.74 kg/day"}
    sim = probe({"oxygen": store}, rate=1 / 600, tables={"events": {"leak": leak}})
    rows = record(sim, 4 * 86400, "oxygen")
    assert rows["t"][rows["empty"]][0] == pytest.approx(3 * 86400, abs=601)


@pytest.mark.parametrize("height", [1e-3, 30, 200, 5000])
def test_the_dose_falls_by_the_solid_angle_of_the_body_and_by_the_shield(tmp_path, height):
    keys = {"dose_rate": "1.8 mSv/day", "shielding": "20 g/cm^2", "attenuation": "50 g/cm^2"}
    tables = block(tmp_path, gravity="none")
    sim = probe(
        {"d": {"type": "dosimeter", **keys}}, rate=0.01, tables=tables, position=[0, 0, 50 + height]
    )
    hidden = np.arctan(100 * 80 / (height * np.sqrt(100**2 + 80**2 + height**2))) / np.pi
    last = record(sim, 8600, "d")[-1]
    assert 1 - last["open_sky"] == pytest.approx(hidden, rel=0.03)
    assert last["dose"] == pytest.approx(1.8e-3 * 8600 / 86400 * np.exp(-0.4) * last["open_sky"])


def test_shielding_needs_its_attenuation():
    with pytest.raises(InputError, match="attenuation: is required"):
        probe({"d": {"type": "dosimeter", "dose_rate": 1e-8, "shielding": 10}})


def test_a_sun_sensor_reads_in_its_own_frame_until_it_is_shaded():
    sun = {"sun": {"direction": [-2, -1, 2]}}
    sensor = {"s": {"type": "sun_sensor", "attitude": quaternion(SKEW), "noise": 1e-3}}
    rows = record(probe(sensor, tables=sun), 20, "s")
    true = SKEW.inv().apply([-2, -1, 2]) / 3
    assert rows["direction"].mean(axis=0) == pytest.approx(true, abs=1e-4)
    assert np.linalg.norm(rows["direction"].std(axis=0)) == pytest.approx(2**0.5 * 1e-3, rel=0.05)
    shaded = probe(sensor, tables=sun, collider={"sphere": 0.2, "position": [-2, -1, 2]})
    assert not shaded.devices["probe.s"].output.valid


def test_two_vehicles_lose_sight_of_each_other_behind_the_body(tmp_path):
    other = {"mass": 1, "inertia": [1, 1, 1], "position": [-200, 0, 0]}
    tables = block(tmp_path, gravity="none") | {"vehicles": {"relay": other}}
    sim = probe({}, rate=1, tables=tables, position=[200, 0, 0.5], velocity=[0, 0, 1])
    rows = record(sim, 300, "sight/between/probe/relay")
    assert rows["t"][rows["visible"]][0] == 200  # The line grazes the edge at x = -100, z = 50.
    assert rows["range"] == pytest.approx(np.hypot(400, rows["t"] + 0.5))


def test_an_unbalanced_wheel_shakes_the_vehicle_by_the_square_of_its_speed():
    keys = {"static_imbalance": 2e-5, "dynamic_imbalance": 3e-6, "initial_speed": 150}
    wheel = {"type": "reaction_wheel", "inertia": 1e-6, **keys}
    sim = probe({"wheel": wheel}, rate=2000, inertia=[2, 2, 3])
    rows = record(sim, 0.4, "truth/probe")
    turn = 150 * rows["t"]
    # The integrals of U w² (cos, sin, 0) and of D w² (-sin, cos, 0).
    pushed = 2e-5 * 150 / 12 * np.column_stack([np.sin(turn), 1 - np.cos(turn)])
    turned = 3e-6 * 150 / 2 * np.column_stack([np.cos(turn) - 1, np.sin(turn)])
    assert rows["velocity"][:, :2] == pytest.approx(pushed, abs=1e-9)
    assert rows["angular_velocity"][:, :2] == pytest.approx(turned, abs=2e-8)


def test_the_earth_sets_behind_a_body_and_does_not_hide_itself():
    moon = {"shape": "point", "planet": "moon", "radius": 1.7e6, "spin_period": "none"}
    tables = {"central_body": moon, "bodies": {"home": {"planet": "earth", "radius": 6.4e6}}}
    tables["sim"] = {"duration": 10, "epoch": "2015-03-02T00:00:00Z"}
    earth = (
        probe({}, tables=tables, position=[3e6, 0, 0]).streams["bodies/home"].read()["position"][0]
    )
    for side in (1, -1):
        sim = probe({}, tables=tables, position=(side * 0.01 * earth).tolist())
        (row,) = sim.streams["sight/earth/probe"].read()
        assert row["visible"] == (side == 1)
        assert row["range"] == pytest.approx(np.linalg.norm(earth) * (1 - 0.01 * side))
