"""What every device gets from the engine: rate, latency, its own noise, and the five faults."""

import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import MASS, probe, record, rotation

NOISY = {"type": "imu", "gyro_white_noise": 1e-3, "accel_white_noise": 1e-3}


def noise_of(rows):
    return np.hstack([rows["delta_angle"], rows["delta_velocity"]])


def test_like_sensors_and_seeds_0_and_1_have_independent_noise_on_every_axis():
    runs = [record(probe({"a": NOISY, "b": NOISY}, seed=seed), 100, "a", "b") for seed in (0, 1)]
    axes = np.hstack([noise_of(rows) for run in runs for rows in run])
    shifted = np.hstack([axes[1:], axes[:-1]])
    assert np.abs(np.corrcoef(shifted.T) - np.eye(48)).max() < 0.05


def test_one_more_device_leaves_the_others_noise_unchanged():
    drawn = NOISY | {"gyro_bias_sigma": 0.1, "gyro_bias_instability": 0.1}
    alone = record(probe({"b": drawn}), 1, "b")
    crowded = record(probe({"a": drawn, "b": drawn, "c": drawn}), 1, "b")
    assert np.array_equal(noise_of(alone), noise_of(crowded))


def wheel_rig(event=None, **keys):
    """A wheel on a hub that barely turns, driven so that its speed is the time."""
    wheel = {"type": "reaction_wheel", "inertia": 0.01, **keys}
    events = {"fault": {"at": 1, "until": 2, "device": "probe.wheel", **event}} if event else {}
    sim = probe({"wheel": wheel}, inertia=[1e9] * 3, tables={"events": events})
    sim.devices["probe.wheel"].command(torque=0.01)
    return sim


def test_a_sample_keeps_its_stamp_and_arrives_after_the_latency():
    sim = wheel_rig(rate=10, latency="250 ms")
    wheel = sim.devices["probe.wheel"]
    sim.step(24)
    assert wheel.output is None
    sim.step(100)
    rows = record(sim, 0, "wheel")
    assert rows["t"] == pytest.approx(np.arange(10) / 10)
    # The command was late by as much.
    assert rows["speed"] == pytest.approx(np.maximum(rows["t"] - 0.25, 0))


def faulted(kind, **fault):
    """A sensor's rows in, and out of, a fault that lasts from 1 s to 11 s of a slow spin."""
    event = {"at": 1, "until": 11, "device": "probe.sensor", **fault}
    sim = probe(
        {"sensor": {"type": kind}},
        inertia=[1, 1, 1],
        angular_velocity=[0.02, -0.01, 0.03],
        tables={"events": {"fault": event}},
    )
    rows = record(sim, 12, "sensor")
    during = (rows["t"] > 0.995) & (rows["t"] < 10.995)
    return rows[during], rows[~during]


def test_an_off_sensor_is_silent_and_then_returns():
    during, outside = faulted("imu", fault="off")
    assert (len(during), len(outside)) == (0, 200)
    assert np.allclose(outside["delta_angle"] * 100, [0.02, -0.01, 0.03])


def test_a_stuck_sensor_repeats_its_last_sample():
    during, outside = faulted("star_tracker", fault="stuck")
    assert len(during) == 1000
    assert (during["attitude"] == outside["attitude"][99]).all()
    assert rotation(outside["attitude"][-1]).as_rotvec() == pytest.approx([0.24, -0.12, 0.36])


def test_a_bias_is_added_to_one_field():
    during, outside = faulted("imu", fault="bias", field="delta_velocity", value=[1, -2, 3])
    assert np.allclose(during["delta_velocity"], [1, -2, 3])
    assert np.allclose(during["delta_angle"] * 100, [0.02, -0.01, 0.03])
    assert np.allclose(outside["delta_velocity"], 0)


def test_a_bias_turns_an_attitude_in_the_devices_frame():
    during, _ = faulted("star_tracker", fault="bias", value=[0.01, 0.02, -0.03])
    truth = rotation([1, 0, 0, 0]).from_rotvec(np.outer(during["t"], [0.02, -0.01, 0.03]))
    errors = (truth.inv() * rotation(during["attitude"])).as_rotvec()
    assert np.allclose(errors, [0.01, 0.02, -0.03])


def test_noise_is_added_to_one_field():
    during, outside = faulted("imu", fault="noise", field="delta_velocity", value=0.5)
    assert during["delta_velocity"].std(axis=0) == pytest.approx([0.5] * 3, rel=0.08)
    assert np.allclose(outside["delta_velocity"], 0)


def test_a_dropout_loses_its_share_of_samples():
    during, outside = faulted("imu", fault="dropout", probability=0.3)
    assert len(during) == pytest.approx(700, abs=50) and len(outside) == 200


def speed_after(event):
    """The wheel is told to reverse at 1.5 s, inside the fault. Healthy, it is at 1.1 by 1.9 s."""
    sim = wheel_rig(event)
    sim.step(150)
    sim.devices["probe.wheel"].command(torque=-0.01)
    sim.step(40)
    return -sim.vehicles["probe"].angular_velocity[2] * 1e9 / 0.01


@pytest.mark.parametrize(
    ("event", "speed"),
    [
        (None, 1.1),
        ({"fault": "off"}, 1.0),
        ({"fault": "stuck"}, 1.9),
        ({"fault": "dropout"}, 1.9),
        ({"fault": "bias", "field": "torque", "value": 0.002}, 1.1 + 0.2 * 0.9),
    ],
)
def test_an_actuators_faults_act_on_its_commands(event, speed):
    assert speed_after(event) == pytest.approx(speed, rel=1e-6)


def test_noise_on_an_actuators_command():
    fault = {"at": 0, "device": "probe.jet", "fault": "noise", "field": "on_time", "value": 0.005}
    jet = {"type": "thruster", "thrust": 1}
    sim = probe({"jet": jet}, rate=10, tables={"events": {"fault": fault}})
    for _ in range(500):
        sim.devices["probe.jet"].command(on_time=0.05)
        sim.step(1)
    pulses = np.diff(record(sim, 0, "truth/probe")["velocity"][:, 2]) * MASS
    assert (pulses.mean(), pulses.std()) == pytest.approx((0.05, 0.005), abs=7e-4)


@pytest.mark.parametrize(
    "event",
    [
        {"fault": "bias", "field": "valid", "value": 1},
        {"fault": "noise", "field": "range", "value": 1},
        {"fault": "bias", "value": "3 kg"},
        {"command": {"torque": 1}},
    ],
)
def test_what_a_device_cannot_suffer_is_refused_at_load(event):
    events = {"bad": {"at": 1, "device": "probe.tracker", **event}}
    with pytest.raises(InputError, match=r"events\.bad"):
        probe({"tracker": {"type": "star_tracker"}}, tables={"events": events})
