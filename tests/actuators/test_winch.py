import numpy as np
import pytest

from tests.devices.rig import MASS, probe, record

PAYLOAD = 3.0
REDUCED_MASS = MASS * PAYLOAD / (MASS + PAYLOAD)
AXIS = np.array([2, -3, 6]) / 7


def fitted(payload, deployed, events=None, **keys):
    line = {
        "host": "probe",
        "payload": "payload",
        "length": 5,
        "deployed": deployed,
        "segments": 5,
        "linear_density": 1e-4,
        "axial_stiffness": 200,
        "axial_damping": 5,
    }
    tables = {
        "vehicles": {"payload": {"mass": PAYLOAD, "inertia": [0.1, 0.1, 0.1], **payload}},
        "tethers": {"line": line},
        "events": events or {},
    }
    winch = {"type": "winch", "tether": "line", "direction": AXIS.tolist(), **keys}
    sim = probe({"winch": winch}, tables=tables)
    return sim, sim.devices["probe.winch"]


def parting_speed(sim):
    return np.subtract(sim.vehicles["payload"].velocity, sim.vehicles["probe"].velocity)


def test_speed_and_acceleration_limits_and_the_end_of_the_line():
    sim, winch = fitted(
        {"position": (0.5 * AXIS).tolist()}, 1.0, max_speed=0.4, max_acceleration=0.3
    )
    winch.command(speed=9)
    rows = record(sim, 14, "winch")
    ramp = np.minimum(rows["t"], 4 / 3)
    expected = 1 + 0.15 * ramp**2 + 0.4 * (rows["t"] - ramp)
    assert rows["length"] == pytest.approx(np.minimum(expected, 5), abs=1e-9)


def test_release_parts_the_payload_at_the_ejection_speed_with_momentum_kept():
    stowed = {"stowed_on": "probe", "position": (0.3 * AXIS).tolist()}
    sim, winch = fitted(stowed, 1.2, ejection_speed=0.2)
    winch.command(speed=0.0)
    assert record(sim, 1, "winch")["latched"].all()
    winch.command(release=True)
    assert not record(sim, 1, "winch")["latched"].any()
    winch.command(release=True)
    sim.step(10)
    assert parting_speed(sim) == pytest.approx(0.2 * AXIS, abs=1e-6)
    assert sim.vehicles["probe"].velocity == pytest.approx(-0.04 * AXIS, abs=1e-4)


def test_tension_is_what_accelerates_the_payload():
    sim, winch = fitted({"position": AXIS.tolist()}, 1.0, max_acceleration=0.01)
    winch.command(speed=-1)
    assert record(sim, 8, "winch")["tension"][-100:] == pytest.approx(0.01 * REDUCED_MASS, rel=0.01)


def test_the_clutch_slips_at_its_tension_and_takes_the_energy():
    flying = {"position": AXIS.tolist(), "velocity": (0.5 * AXIS).tolist()}
    sim, _ = fitted(flying, 1.0, slip_tension=0.2, drum_mass=0.1)
    rows = record(sim, 10, "winch")
    assert rows["tension"][100:500].mean() == pytest.approx(0.2 * 2.4 / 2.5, rel=0.02)
    assert rows["length"][-1] - 1 == pytest.approx(0.5 * REDUCED_MASS * 0.25 / 0.2, rel=0.06)
    assert np.linalg.norm(parting_speed(sim)) < 0.02


def test_its_readings_have_their_noise():
    sim, _ = fitted({"position": [0.5, 0, 0]}, 1.0, length_noise=0.002, tension_noise=0.03)
    rows = record(sim, 50, "winch")
    assert (rows["length"].std(), rows["tension"].std()) == pytest.approx((0.002, 0.03), rel=0.04)
