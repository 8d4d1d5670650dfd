"""One contract, held against every installed device and the example's."""

from pathlib import Path

import numpy as np
import pytest

import rt_sim
from rt_sim.scenario import plugins
from rt_sim.scenario.units import to_si
from tests.devices.rig import SKEW, block, probe, quaternion, record

ROOT = Path(__file__).parents[2]
SUN_SENSOR = f"{ROOT / 'examples' / 'sun_sensor.py'}:SunSensor"
GEARS = {"gear_ratio": 10, "rotor_inertia": 1e-3, "coulomb_friction": 0.01, "max_acceleration": 2}
HARPOON = {"projectile_mass": 0.01, "speed": 50, "length": 1, "stiffness": 40}
HARPOON |= {"rewind_speed": 2, "max_tension": 5}
LINE = {key: HARPOON[key] for key in ("length", "stiffness", "rewind_speed", "max_tension")}
SPIKE = LINE | {"spike_mass": 0.01, "speed": 50, "diameter": 0.01, "spike_length": 0.1}
SCREW = LINE | {"radius": 0.03, "shaft_radius": 0.003, "shaft_length": 0.3, "pitch": 0.02}
POSES = {"ahead": 0.1, "left": 0.2, "behind": 0.3, "right": -0.1}
JOINTS = {"turning": "revolute", "sliding": "prismatic", "fixed": "fixed"}

# For each device: keys that switch its errors on, and a command that makes it work.
EXERCISES = {
    "altimeter": ({"noise": 0.01, "resolution": 1e-3, "direction": [1, 0, -3]}, None),
    "battery_monitor": ({"energy_noise": 1}, None),
    "contact_switch": ({"threshold": 0.1, "hold": 0.1}, None),
    "flywheel": ({"inertia": 0.01, "motor_torque": 0.02}, {"speed": 1}),
    "harpoon": (HARPOON | {"direction": [1, 0, -3]}, {"fire": True, "tension": 1}),
    "spike": (SPIKE | {"direction": [1, 0, -3]}, {"fire": True, "tension": 1}),
    "screw_anchor": (SCREW | {"max_torque": 1, "direction": [1, 0, -3]}, {"speed": 9}),
    "cutter": ({"tether": "line"}, {"fire": True}),
    "dosimeter": ({"dose_rate": 1e-8}, None),
    "encoder": ({"link": "turning", "noise": 1e-3, "resolution": 1e-4}, None),
    "force_torque": ({"link": "fixed", "force_noise": 0.1, "torque_range": 1}, None),
    "ion_engine": ({"thrust": 0.1, "specific_impulse": 3000, "start_time": 0.1}, {"throttle": 0.5}),
    "joint_motor": ({"link": "turning", **GEARS}, {"mode": "position", "position": 0.2}),
    "latch": ({"payload": "load", "capture_range": 2}, {"capture": True}),
    "linear_encoder": ({"link": "sliding", "noise": 1e-3}, None),
    "linear_motor": ({"link": "sliding", **GEARS}, {"mode": "rate", "rate": 0.2}),
    "position_fix": ({"noise": 0.1, "wander": 1}, None),
    "prescribed_slide": ({"link": "sliding"}, {"position": 0.1, "duration": 0.5}),
    "prescribed_turn": ({"link": "turning"}, {"position": 0.1, "rate": 1, "duration": 0.5}),
    "solar_panel": ({"width": 1, "height": 2, "efficiency": 0.3, "two_sided": True}, None),
    "store": ({"capacity": 3, "use": 0.1}, {"use": 1}),
    "sun_poser": (POSES | {"link": "turning", "held": True, "duration": 0.5}, {"follow": True}),
    "sun_tracker": ({"link": "turning", "held": True}, {"mode": 1}),
    "thermometer": ({"noise": 0.1, "resolution": 0.01}, None),
    "sun_sensor": ({"noise": 0.01, "resolution": 1e-3, "direction": [0, 0, 1]}, None),
    "flash_lidar": ({"width": 8, "height": 8}, None),
    "scanning_lidar": ({"width": 8, "height": 8}, None),
    "joint_lock": ({"link": "turning", "stiffness": 1, "angle": 0.1}, {"release": True}),
    "landmark_sensor": (
        {"direction": [1, 0, -3], "field_of_view": 2.9, "noise": 1e-3, "map_error": 0.1},
        None,
    ),
    "sampler": ({"flow": 0.01, "reach": 0.5, "direction": [1, 0, -3]}, {"collect": True}),
    "velocimeter": ({"noise": 0.01, "range_noise": 0.1, "direction": [1, 0, -3]}, None),
    "camera": ({"width": 8, "height": 8}, None),
    "foot": ({"max_force": 2, "reach": 0.5, "direction": [1, 0, 4]}, {"impulse": [0.1, 0, 0.33]}),
    "imu": (
        {"gyro_bias_instability": 1e-3, "accel_random_walk": 1e-3, "accel_resolution": 1e-6},
        None,
    ),
    "reaction_wheel": (
        {"inertia": 0.01, "coulomb_friction": 1e-3, "max_speed": 0.5, "speed_noise": 0.1},
        {"torque": 0.02},
    ),
    "star_tracker": ({"cross_noise": 1e-4, "sun_exclusion": 0.1, "body_exclusion": 0.1}, None),
    "thruster": ({"thrust": 1, "valve_lag": 0.02, "specific_impulse": 200}, {"on_time": 0.123}),
    "winch": ({"tether": "line", "length_noise": 1e-3, "max_acceleration": 1}, {"speed": 0.1}),
    SUN_SENSOR: ({"noise": 0.01, "direction": [0, 0, 1]}, None),
}
every_device = pytest.mark.parametrize(
    "name", [*plugins.installed(plugins.DEVICES), SUN_SENSOR], ids=lambda name: name[-14:]
)


def fly(folder, name, *, kind=None, commanded=True, fitted=True, events=None):
    """A second just above the ground. Gives the device's rows and the vehicle's."""
    keys, command = EXERCISES[name]
    mounting = {} if "direction" in keys else {"attitude": quaternion(SKEW)}
    device = {"type": kind or name, "rate": 20, "latency": 0.03, **mounting, **keys}
    tables = block(folder, gravity="none") | {
        "sun": {"direction": [1, 2, 5]},
        "events": events or {},
    }
    if name in ("spike", "screw_anchor"):
        tables["soils"] = {"dust": {"extends": "comet_dust", "position": [3, 2, 50], "radius": 3}}
    body = {"mass": 1, "inertia": [1, 1, 1]}
    links = {link: body | {"joint": JOINTS[link]} for link in JOINTS if keys.get("link") == link}
    if keys.keys() & {"tether", "payload"}:
        tables["vehicles"] = {"load": body | {"position": [3, 2, 51]}}
    if "tether" in keys:
        line = {"length": 3, "deployed": 1, "linear_density": 1e-3, "axial_stiffness": 100}
        tables["tethers"] = {"line": {"host": "probe", "payload": "load", "segments": 3, **line}}
    sim = probe(
        {"it": device} if fitted else {},
        position=[3, 2, 50.2],
        propellant=1,
        links=links,
        thermal={"core": {"capacity": 9, "temperature": 280}} if name == "thermometer" else {},
        collider={"sphere": 0.2} if name == "contact_switch" else False,
        tables=tables,
    )
    if fitted and command:
        sim.devices["probe.it"].command(at_ns=104_000_000, **(command if commanded else {}))
    return record(sim, 1, "it" if fitted else "truth/probe", "truth/probe")


@every_device
def test_every_field_has_a_meaning_and_an_si_unit(name):
    kind = plugins.device_kind(name)
    for declared in (kind.Parameters, kind.Command, kind.Output):
        for field in declared.fields.values():
            assert field.meaning
            assert not field.unit or to_si(f"1 {field.unit}", field.unit) == pytest.approx(1)
    assert set(kind.unpublished) <= kind.Parameters.fields.keys()


@every_device
def test_it_is_the_same_compiled_and_as_plain_python(tmp_path, name):
    (tmp_path / "plain.py").write_text(
        "from rt_sim.scenario.plugins import device_kind\n"
        f"class Plain(device_kind({name!r})):\n    compiled = False\n"
    )
    plain = fly(tmp_path, name, kind=f"{tmp_path / 'plain.py'}:Plain")
    for compiled_rows, plain_rows in zip(fly(tmp_path, name), plain, strict=True):
        for column in compiled_rows.dtype.names:
            assert np.isfinite(compiled_rows[column]).all()
            assert np.allclose(compiled_rows[column], plain_rows[column], rtol=1e-12, atol=1e-15)


@every_device
def test_it_repeats_bit_for_bit_at_its_rate(tmp_path, name):
    (first, _), (second, _) = fly(tmp_path, name), fly(tmp_path, name)
    assert all(np.array_equal(first[column], second[column]) for column in first.dtype.names)
    assert len(first) >= 19 and np.diff(first["t"]) == pytest.approx(0.05)


@every_device
def test_a_zero_command_and_the_off_fault_leave_the_vehicle_alone(tmp_path, name):
    off = {"off": {"at": 0, "device": "probe.it", "fault": "off"}}
    _, bare = fly(tmp_path, name, fitted=False)
    idle_rows, idle = fly(tmp_path, name, commanded=False)
    off_rows, switched_off = fly(tmp_path, name, events=off)
    assert len(off_rows) == 0
    for column in ("position", "angular_velocity", "mass"):
        assert np.allclose(idle[column], bare[column], rtol=0, atol=1e-12)
        assert np.allclose(switched_off[column], bare[column], rtol=0, atol=1e-12)
    if EXERCISES[name][1]:
        assert fly(tmp_path, name)[0][-1].tobytes() != idle_rows[-1].tobytes()


def test_the_examples_own_sensor_and_force_model():
    sim = rt_sim.load(ROOT / "examples" / "own_models.toml")
    rows = record(sim, 600, "sun")
    assert sim.vehicles["probe"].position[0] == pytest.approx(-0.5 * 2.9509e-6 * 600**2, rel=1e-4)
    assert rows["valid"].mean() == pytest.approx(1 / 3, abs=0.01)
