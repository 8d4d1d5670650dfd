import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.rigs import SKEW_INERTIA, pulled, quaternion, record, simulate, totals

ALONG = np.array([2.0, -1.0, 2.0]) / 3
ACROSS = np.array([1.0, 2.0, 0.0]) / np.sqrt(5)
HOST = {"mass": 100, "inertia": (10 * np.array(SKEW_INERTIA)).tolist()}
PAYLOAD = {"mass": 5, "inertia": [0.05, 0.06, 0.08]}
LINE = {"host": "host", "payload": "payload", "length": 20, "linear_density": 0.002}
STIFF = {"axial_stiffness": 1e6}


def tethered(distance, velocity, line, *, rate=100, host=(), payload=()):
    start = {"position": (distance * ALONG).tolist(), "velocity": list(velocity)}
    return simulate(
        rate,
        vehicles={"host": HOST | dict(host), "payload": PAYLOAD | start | dict(payload)},
        tethers={"line": LINE | line},
    )


def test_a_slack_line_pulls_nothing_and_a_taut_one_bounces_as_a_spring():
    line = {"axial_stiffness": 400, "linear_density": 1e-6, "segments": 1}
    sim = tethered(19.9, 0.05 * ALONG, line)
    rows = record(sim, "tethers/line", 600)
    stiffness, reduced = 400 / 20, 100 * 5 / 105
    phase = np.clip(np.sqrt(stiffness / reduced) * (rows["t"] - 0.005 - 2.0), 0, np.pi)
    peak = 0.05 * np.sqrt(stiffness * reduced)
    assert not rows["tension"][:199].any() and not rows["tension"][400:].any()
    assert rows["tension"] == pytest.approx(peak * np.sin(phase), abs=2e-3 * peak)
    parting = (sim.vehicles["payload"].velocity - sim.vehicles["host"].velocity) @ ALONG
    assert parting == pytest.approx(-0.05, rel=1e-3)


def test_stretching_dies_away_at_the_rate_of_its_damping():
    line = {"axial_stiffness": 400, "axial_damping": 20, "linear_density": 1e-3, "segments": 5}
    forces = {
        "host": {"forces": pulled(-0.005 * ALONG)},
        "payload": {"forces": pulled(0.1 * ALONG)},
    }
    rows = record(tethered(20.015, [0, 0, 0], line, rate=500, **forces), "tethers/line", 6000)
    reduced = 100 * 5 / 105
    decay, t = 20 / 20 / (2 * reduced), rows["t"]
    rate = np.sqrt(20 / reduced - decay**2)
    swing = np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    assert rows["span"] == pytest.approx(20.025 - 0.01 * swing, abs=1e-4)


def test_a_stiff_light_line_whirls_at_the_frame_rate_with_the_tension_of_statics():
    rate, reduced = 0.02, 100 * 5 / 105
    sim = tethered(20, 20 * rate * ACROSS, STIFF)
    sim.model.settings.max_substeps = 1
    before, rows = totals(sim), record(sim, "tethers/line", 20_000)
    assert rows["span"] == pytest.approx(20, abs=1e-4)
    assert rows["tension"][1000:].mean() == pytest.approx(reduced * 20 * rate**2, rel=0.01)
    assert totals(sim)["kinetic"] == pytest.approx(before["kinetic"], rel=1e-4)
    assert totals(sim)["angular"] == pytest.approx(before["angular"], rel=1e-8, abs=1e-8)


def test_a_plucked_line_sings_at_the_pitch_of_a_string():
    heavy = {"mass": 1e9, "inertia": [1e9] * 3}
    line = {"axial_stiffness": 1000, "linear_density": 0.1, "segments": 40}
    sim = tethered(20.2, [0, 0, 0], line, host=heavy, payload=heavy)
    nodes = sim.model.tethers.nodes.array
    nodes["velocity"][:40] = 1e-3 * np.outer(np.sin(np.pi * np.arange(40) / 40), ACROSS)
    pitch = np.pi * np.sqrt(10 / (0.1 * 20 * 20.2))
    sim.step(1000)
    assert nodes["velocity"][20] @ ACROSS == pytest.approx(1e-3 * np.cos(10 * pitch), abs=5e-6)


def test_a_stiff_cable_bends_at_the_pitch_of_a_pinned_beam():
    heavy = {"mass": 1e9, "inertia": [1e9] * 3}
    line = {"axial_stiffness": 1000, "linear_density": 0.1, "bending_stiffness": 50, "segments": 40}
    sim = tethered(20, [0, 0, 0], line, host=heavy, payload=heavy)
    nodes = sim.model.tethers.nodes.array
    nodes["velocity"][:40] = 1e-4 * np.outer(np.sin(np.pi * np.arange(40) / 40), ACROSS)
    pitch = (np.pi / 20) ** 2 * np.sqrt(50 / 0.1)
    sim.step(1400)
    assert nodes["velocity"][20] @ ACROSS == pytest.approx(1e-4 * np.cos(14 * pitch), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_hard_skew_jerk_on_a_stiff_line_conserves_momentum_and_gains_no_energy(seed):
    rng = np.random.default_rng(seed)
    line = STIFF | {"host_point": [0.4, 0.3, -0.5], "payload_point": [0.05, -0.1, 0.1]}
    turning = {
        "angular_velocity": rng.normal(0, 0.2, 3).tolist(),
        "attitude": quaternion(rng.normal(size=3)),
    }
    sim = tethered(18, 0.5 * ALONG + rng.normal(0, 0.1, 3), line, host=turning, payload=turning)
    before, hardest = totals(sim), 0.0
    for _ in range(200):
        hardest = max(hardest, record(sim, "tethers/line", 10)["tension"].max())
        assert totals(sim)["kinetic"] < 1.001 * before["kinetic"]
    assert hardest > 10
    assert totals(sim)["linear"] == pytest.approx(before["linear"], abs=1e-9)
    assert np.linalg.norm(totals(sim)["angular"] - before["angular"]) < 1e-5 * np.linalg.norm(
        before["angular"]
    )


def test_reeling_out_and_in_conserves_mass_momentum_and_the_centre_of_mass():
    winch = {"type": "winch", "tether": "line", "position": [0.2, -0.1, 0.2]}
    line = {"axial_stiffness": 2e4, "axial_damping": 200, "linear_density": 0.2, "deployed": 6}
    host = {
        "devices": {"winch": winch},
        "angular_velocity": (0.05 * np.cross(ALONG, ACROSS)).tolist(),
    }
    sim = tethered(6.3, 0.315 * ACROSS, line, host=host)
    before = totals(sim)
    for speed, frames, length, segments in ((0.07, 22_000, 20, 20), (-0.1, 15_000, 5, 5)):
        sim.devices["host.winch"].command(speed=speed)
        last = record(sim, "tethers/line", frames)[-1]
        assert (last["length"], last["segments"]) == (pytest.approx(length), segments)
        after = totals(sim)
        assert after["mass"] == pytest.approx(109)
        assert after["linear"] == pytest.approx(before["linear"], abs=1e-8)
        assert after["angular"] == pytest.approx(before["angular"], rel=1e-6, abs=1e-6)
        drifted = before["center"] + before["linear"] / 109 * sim.time
        assert after["center"] == pytest.approx(drifted, abs=1e-7)


@pytest.mark.parametrize("speed", [0.05, -0.05])
def test_a_hanging_payload_follows_the_winch_and_weighs_on_it_with_its_line(speed):
    host = {
        "mass": 1e9,
        "inertia": [1e9] * 3,
        "devices": {"winch": {"type": "winch", "tether": "line"}},
    }
    line = {"axial_stiffness": 2e4, "axial_damping": 2000, "linear_density": 0.2, "deployed": 10}
    sim = simulate(
        central_body={"shape": "point", "gm": 0.1 * 1e12, "spin_period": "none"},
        vehicles={
            "host": HOST
            | host
            | {"position": (-1e6 * ALONG).tolist(), "forces": pulled(-0.1 * ALONG)},
            "payload": PAYLOAD | {"position": ((10 - 1e6) * ALONG).tolist()},
        },
        tethers={"line": LINE | line},
    )
    sim.devices["host.winch"].command(speed=speed)
    rows = record(sim, "tethers/line", 12_000)[2000:]
    assert rows["length"] == pytest.approx(10 + speed * rows["t"])
    assert rows["span"] == pytest.approx(rows["length"], abs=1e-3)
    # The weight comes a bead at a time, and half a bead hangs from the winch itself.
    assert rows["tension"] == pytest.approx(
        0.1 * (5 + 0.2 * (rows["length"] - 0.5)), abs=0.1 * 0.2 * 0.65
    )


def test_a_stowed_payload_rides_with_its_host_and_leaves_at_the_speed_asked_for():
    winch = {
        "type": "winch",
        "tether": "line",
        "position": [0.2, 0.1, 0.5],
        "direction": [0, 0.6, 0.8],
    }
    winch["ejection_speed"] = 0.04
    sim = simulate(
        vehicles={
            "payload": PAYLOAD | {"stowed_on": "host", "position": [0.2, 0.1, 0.5]},
            "host": HOST | {"devices": {"winch": winch}, "velocity": [0.1, 0, 0]},
        },
        tethers={"line": LINE | STIFF | {"deployed": 0.3}},
    )
    before = totals(sim)
    sim.step(100)
    assert sim.vehicles["payload"].position == pytest.approx([0.3, 0.1, 0.5])
    sim.devices["host.winch"].command(release=True)
    sim.step(1)
    host, payload = sim.vehicles["host"], sim.vehicles["payload"]
    mouth = host.velocity + np.cross(host.angular_velocity, [0.2, 0.1, 0.5])
    assert (payload.velocity - mouth) @ [0, 0.6, 0.8] == pytest.approx(0.04, rel=1e-4)
    assert [event.kind for event in sim.take_events()] == ["release"]
    assert record(sim, "tethers/line", 3000)["span"].max() == pytest.approx(0.3, abs=1e-3)
    assert totals(sim)["linear"] == pytest.approx(before["linear"], abs=1e-10)
    assert totals(sim)["angular"] == pytest.approx(before["angular"], abs=1e-6)


def test_bending_too_stiff_for_any_substep_is_refused():
    with pytest.raises(InputError, match=r"tethers\.line\.bending_stiffness: is too stiff"):
        tethered(20, [0, 0, 0], STIFF | {"bending_stiffness": 1e12})
