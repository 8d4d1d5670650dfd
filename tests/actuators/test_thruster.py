import numpy as np
import pytest

from tests.devices.rig import INERTIA, MASS, probe, record

G0 = 9.80665


def fitted(rate=10, vehicle=None, **keys):
    sim = probe({"jet": {"type": "thruster", "thrust": 4.5, **keys}}, rate=rate, **(vehicle or {}))
    return sim, sim.devices["probe.jet"], sim.vehicles["probe"]


def impulse_of(vehicle):
    return vehicle.velocity[2] * MASS


@pytest.mark.parametrize("lag", [0, 0.004, 0.3])
def test_a_20_ms_pulse_inside_a_100_ms_frame_gives_the_exact_impulse(lag):
    sim, jet, vehicle = fitted(valve_lag=lag)
    jet.command(at_ns=37_000_000, on_time=0.02)
    sim.step(200)
    assert impulse_of(vehicle) == pytest.approx(0.09, rel=1e-12)
    assert jet.output.impulse == pytest.approx(0.09, rel=1e-12)


def test_a_pulse_acts_at_its_own_time_after_the_latency():
    sim, jet, vehicle = fitted(latency="15 ms")
    jet.command(at_ns=37_000_000, on_time=0.02)
    sim.step(10)
    assert vehicle.position[2] == pytest.approx(0.09 / MASS * (1 - 0.062), rel=1e-12)


def test_valve_lag_is_first_order():
    sim, jet, vehicle = fitted(valve_lag=0.25)
    jet.command(throttle=0.6)
    rows = record(sim, 1, "jet")
    assert rows["thrust"] == pytest.approx(2.7 * (1 - np.exp(-rows["t"] / 0.25)))
    assert impulse_of(vehicle) == pytest.approx(2.7 * (1 - 0.25 * (1 - np.exp(-4))), rel=1e-12)


@pytest.mark.parametrize(
    ("keys", "commands", "seconds_at_full"),
    [
        ({"min_on_time": 0.02}, {0: {"on_time": 0.019}}, 0),
        ({"min_on_time": 0.02}, {0: {"on_time": 0.02}}, 0.02),
        ({"min_on_time": 0.02}, {0: {"on_time": 0.5}, 5: {}}, 0.02),
        ({"min_on_time": 0.02}, {0: {"on_time": 0.5}, 130: {"on_time": 0.001}}, 0.131),
        ({}, {0: {"on_time": 0.25}, 130: {"on_time": 0.25}}, 0.38),
        ({}, {0: {"throttle": 0.4}, 730: {}}, 0.292),
        ({}, {0: {"throttle": 0.4, "on_time": 0.15}}, 0.06),
        ({"min_throttle": 0.5}, {0: {"throttle": 0.1}}, 0.5),
        ({}, {0: {"on_time": 1e-12}}, 0),
    ],
)
def test_the_valves_rules(keys, commands, seconds_at_full):
    sim, jet, vehicle = fitted(**keys)
    for milliseconds, fields in commands.items():
        jet.command(at_ns=milliseconds * 1_000_000, **fields)
    sim.step(10)
    assert impulse_of(vehicle) == pytest.approx(4.5 * seconds_at_full, abs=1e-10)


def test_a_pulse_that_begins_with_no_thrust_still_ends_on_time():
    blocked = {"at": 0, "until": 0.13, "device": "probe.jet", "fault": "weak", "value": 1}
    keys = {"tables": {"events": {"blocked": blocked}}, "battery": {"capacity": 100}}
    sim, jet, vehicle = fitted(valve_power=7, vehicle=keys)
    jet.command(at_ns=110_000_000, on_time=0.05)
    assert record(sim, 1, "power/probe")["consumed"][-1] == pytest.approx(7 * 0.05)
    assert impulse_of(vehicle) == pytest.approx(4.5 * 0.03)


def test_off_its_axis_it_turns_the_vehicle():
    place, direction = np.array([0.3, -0.2, 0.1]), np.array([2, 3, -6]) / 7
    sim, jet, vehicle = fitted(position=place.tolist(), direction=direction.tolist())
    jet.command(at_ns=99_000_000, on_time=0.001)
    sim.step(1)
    impulse = direction * 0.0045
    assert vehicle.velocity == pytest.approx(impulse / MASS, rel=1e-5)
    assert INERTIA @ vehicle.angular_velocity == pytest.approx(np.cross(place, impulse), rel=1e-4)


def test_with_no_command_for_100_s_no_propellant_is_used():
    sim, jet, vehicle = fitted(specific_impulse=226, valve_lag=0.01, vehicle={"propellant": 2})
    sim.step(1000)
    assert vehicle.mass == MASS
    jet.command(on_time=0.5)
    sim.step(1000)
    assert MASS - vehicle.mass == pytest.approx(2.25 / (226 * G0), rel=1e-9)


def test_a_burn_to_empty_follows_the_rocket_equation():
    sim, jet, vehicle = fitted(rate=100, specific_impulse=5, vehicle={"propellant": 3})
    jet.command(throttle=1)
    sim.step(4000)
    assert vehicle.mass == pytest.approx(9, abs=1e-10)
    assert vehicle.velocity[2] == pytest.approx(5 * G0 * np.log(12 / 9), rel=1e-4)
    assert jet.output.thrust == 0
