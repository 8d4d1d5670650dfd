import numpy as np
import pytest

from tests.devices.rig import INERTIA, probe, record, rotation

J = 0.002
HEAVY = [1e7, 1e7, 1e7]


def fitted(vehicle=None, **keys):
    wheel = {"type": "reaction_wheel", "inertia": J, **keys}
    sim = probe({"wheel": wheel}, **(vehicle or {"inertia": HEAVY}))
    return sim, sim.devices["probe.wheel"]


def test_wheel_and_hub_keep_their_momentum_about_a_skew_axis():
    axis = np.array([2, -3, 6]) / 7
    sim, wheel = fitted(
        {"angular_velocity": [0.1, 0.2, -0.05]},
        direction=axis.tolist(),
        initial_speed=-30,
        coulomb_friction=1e-3,
        viscous_friction=1e-5,
    )
    wheel.command(torque=0.02)
    truth, tachometer = record(sim, 10, "truth/probe", "wheel")
    own = truth["angular_velocity"] @ INERTIA + np.outer(J * tachometer["speed"], axis)
    momentum = rotation(truth["attitude"]).apply(own)
    assert tachometer["speed"][0] == pytest.approx(-30) and tachometer["speed"][-1] > 50
    assert np.abs(momentum - momentum[0]).max() < 1e-9


@pytest.mark.parametrize("sign", [1, -1])
def test_torque_and_speed_limits(sign):
    sim, wheel = fitted(max_torque=0.01, max_speed=12.34)
    wheel.command(torque=sign * 5.0)
    rows = record(sim, 4, "wheel")
    assert sign * rows["speed"] == pytest.approx(np.minimum(5 * rows["t"], 12.34), abs=1e-7)
    wheel.command(torque=-sign * 0.004)
    assert sign * record(sim, 1, "wheel")["speed"][-1] == pytest.approx(10.34)


def test_it_coasts_down_by_the_closed_form_and_stops_without_chatter():
    sim, _ = fitted(initial_speed=40, coulomb_friction=0.004, viscous_friction=2e-4)
    rows = record(sim, 20, "wheel")
    expected = np.maximum((40 + 20) * np.exp(-0.1 * rows["t"]) - 20, 0)
    assert rows["speed"] == pytest.approx(expected, abs=1e-5)
    assert np.abs(rows["speed"][1200:]).max() < 1e-12


def test_friction_holds_it_against_a_lesser_torque_on_a_light_hub():
    sim, wheel = fitted({"mass": 12}, coulomb_friction=0.004)
    wheel.command(torque=0.0039)
    assert np.abs(record(sim, 2, "wheel")["speed"]).max() < 1e-12
    wheel.command(torque=0.005)
    assert record(sim, 2, "wheel")["speed"][-1] == pytest.approx(1.0, rel=0.01)


def test_the_tachometers_noise_and_resolution():
    sim, _ = fitted(initial_speed=7.3, speed_noise=0.2, speed_resolution=0.02)
    speeds = record(sim, 100, "wheel")["speed"]
    assert (speeds.mean(), speeds.std()) == pytest.approx((7.3, 0.2), abs=0.007)
    assert speeds * 50 == pytest.approx((speeds * 50).round())
