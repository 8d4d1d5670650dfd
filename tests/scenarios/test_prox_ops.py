"""The main scenario, through the command line, with its flight software in another process."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.scenario.loading import load_scenario

NEOHIL = Path(sys.executable).with_name("neohil")
JUST_PAST_POINTING = ("--duration", "370s")


def run(folder, *options, scenario="prox_ops"):
    """The exit status, and the summary with its checks by name."""
    command = [NEOHIL, "run", scenario, "--json", "--no-report", "--out", folder / "run", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    summary = json.loads(done.stdout)
    summary["checks"] = {check["name"]: check["passed"] for check in summary["checks"]}
    return done.returncode, summary


def assert_passes_whole(status, summary):
    assert summary["checks"] == dict.fromkeys(load_scenario("prox_ops").checks, True)
    assert status == 0


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"))


def test_it_has_its_stated_sizes():
    scenario = load_scenario("prox_ops")
    devices, line = scenario.devices, scenario.tethers["line"]
    types, camera = [device.type for device in devices.values()], devices["spacecraft.camera"]
    assert scenario.sim.rate == devices["spacecraft.imu"].rate == 100
    assert scenario.flight_software.rate == 10
    assert (camera.rate, camera.parameters.width, camera.parameters.height) == (0.2, 512, 512)
    assert (types.count("reaction_wheel"), types.count("thruster")) == (4, 12)
    assert line.length == 20 and line.segments >= 20
    assert not scenario.events


def test_it_passes_its_checks_and_misses_no_deadline(whole):
    assert_passes_whole(*whole)
    assert whole[1]["processor"]["misses"] == 0


def test_it_starts_lost_searches_and_ends_knowing_where_it_is(whole):
    with h5py.File(whole[1]["log"]) as log:
        truth = log["truth/spacecraft"][::10]
        status, attitude, navigation = (
            log[f"telemetry/{name}"][:] for name in ("status", "attitude", "navigation")
        )
    truth = truth[: len(status)]
    assert np.array_equal(truth["t"], status["t"])
    detumble, search, acquire, transfer, station = 1, 4, 5, 6, 7
    modes = status["mode"][np.diff(status["mode"], prepend=255) != 0]
    assert modes.tolist() == [detumble, search, acquire, transfer, station]

    lost_by = np.linalg.norm(navigation["position"] - truth["position"], axis=1)
    flying = status["mode"] >= transfer
    assert lost_by[0] > 1000
    assert (lost_by < 3 * navigation["position_deviation"])[flying].all()
    true, estimated = (
        Rotation.from_quat(t["attitude"], scalar_first=True) for t in (truth, attitude)
    )
    ratios = (true.inv() * estimated).magnitude()[flying] / attitude["deviation"][flying]
    assert 0.5 < np.sqrt(np.mean(ratios**2)) < 1.5


def test_a_shortened_run_fails_nothing(tmp_path):
    status, summary = run(tmp_path, "--duration", "2s")
    assert status == 0 and set(summary["checks"].values()) == {None}


def test_it_fails_with_the_camera_off(tmp_path):
    off = 'events.blind={at=0, device="spacecraft.camera", fault="off"}'
    status, summary = run(tmp_path, "--set", off, *JUST_PAST_POINTING)
    assert (status, summary["checks"]["pointing"]) == (1, False)
    assert summary["checks"]["tumble_stopped"]


def test_it_fails_with_the_flight_software_silent(tmp_path):
    (tmp_path / "mute.py").write_text(
        "import time\nfrom fsw_bridge.client import connect\n"
        "for step in connect().steps():\n    time.sleep(600)\n"
    )
    (tmp_path / "mute.toml").write_text(
        'extends = "prox_ops"\nflight_software.command = ["{python}", "mute.py"]\n'
    )
    patience = ("--set", "bench.link.on_loss=continue", "--set", "bench.link.timeout=2")
    status, summary = run(tmp_path, *patience, *JUST_PAST_POINTING, scenario=tmp_path / "mute.toml")
    assert status == 1
    assert (summary["checks"]["tumble_stopped"], summary["checks"]["pointing"]) == (False, False)


def test_it_fails_with_the_processor_too_slow(tmp_path):
    status, summary = run(tmp_path, "--set", "bench.processor.clock=200 kHz", *JUST_PAST_POINTING)
    assert (status, summary["checks"]["pointing"]) == (1, False)
    assert summary["processor"]["misses"] > 0


@pytest.mark.parametrize("name", ["wheel_turn", "drop"])
def test_the_open_loop_scenarios_pass(tmp_path, name):
    status, summary = run(tmp_path, scenario=name)
    assert status == 0 and set(summary["checks"].values()) == {True}


@pytest.mark.validate
@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_it_passes_around_real_itokawa(tmp_path, shared, seed):
    shape = f"central_body.shape={shared('shapes/ItokawaHayabusa.obj')}"
    options = ("--set", shape, "--set", "central_body.shape_units=km", "--seed", seed)
    assert_passes_whole(*run(tmp_path, *options))


@pytest.mark.validate
@pytest.mark.parametrize("seed", ["2", "3"])
def test_it_passes_around_other_made_shapes(tmp_path, seed):
    assert_passes_whole(*run(tmp_path, "--seed", seed, "--set", f"central_body.seed={seed}"))


@pytest.mark.validate
@pytest.mark.parametrize("bench", ["realtime", "serial"])
def test_it_passes_free_running_at_five_times_the_wall_clock(tmp_path, bench):
    assert_passes_whole(*run(tmp_path, "--bench", bench, "--set", "bench.speed=5"))
