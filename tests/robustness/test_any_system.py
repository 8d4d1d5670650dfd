"""Each part that rests on the system, through the command. `.ci/windows` runs these in Wine."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import fmpy
import psutil
import pytest

from rt_sim import Log
from tests.conftest import needs

pytestmark = pytest.mark.validate

NEOHIL = str(Path(sys.executable).with_name("neohil"))
EXAMPLES = Path(__file__).parents[2] / "examples"
CABLE = os.environ.get("NEOHIL_TEST_CABLE", "").split()
"""The addresses of two serial ports that are wired to each other."""
LINKS = [[f"--set=bench.link.address={scheme}"] for scheme in ("ipc", "zmq", "tcp", "udp")]
if CABLE:
    LINKS.append([f"--set=bench.link.address={CABLE[0]}", f"--set=bench.link.far_end={CABLE[1]}"])


@pytest.fixture(autouse=True)
def in_a_folder_with_an_awkward_name(tmp_path, monkeypatch):
    (folder := tmp_path / "é 1").mkdir()
    monkeypatch.chdir(folder)


def neohil(*words, status=0):
    done = subprocess.run([NEOHIL, *map(str, words)], capture_output=True, timeout=900)
    said = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == status and "Traceback" not in said, said
    return json.loads(done.stdout) if "--json" in words else said


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def test_prox_ops_passes_and_its_log_serves_every_tool():
    assert neohil("run", "prox_ops", "--out", "run", "--json")["outcome"] == "completed"
    with Log("run") as log:
        images = log.cameras["spacecraft.camera"].read()
    assert len(images) > 100 and not images["lost"].any()
    neohil("export", "run", "--out", "tables")
    neohil("report", "run")
    assert Path("run/report.html").stat().st_size > 1e5 and len([*Path("tables").rglob("*.csv")])


@pytest.mark.parametrize("scenario", ["on_station", "detumble"], ids=["Python", "C"])
def test_every_link_carries_the_flight_software(scenario):
    needs("cc")
    for number, link in enumerate(LINKS):
        words = scenario, "--duration", "2s", "--out", number, "--no-report", "--json"
        assert neohil("run", *words, *link)["outcome"] == "completed", link
        with Log(str(number)) as log:
            assert any(len(t) > 5 for path, t in log.tables.items() if path.startswith("commands/"))
    assert "equal" in neohil("replay", 0)


def test_a_run_that_is_killed_leaves_a_whole_log_and_no_process():
    words = "run", "on_station", "--bench", "realtime", "--out", "run"
    run = psutil.Popen([NEOHIL, *words], stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: Path("run/run.h5").exists() or run.poll())
        time.sleep(5)
        with Log("run") as log:
            wait_for(lambda: log.refresh() or log.end_time > 1)
            assert log.is_growing
        assert "another run is writing" in neohil(*words, "--overwrite", status=2)
        family = [run, *run.children(recursive=True)]
        # On Windows, the command and the environment's Python each only start the next.
        next(each for each in family if len(each.children()) > 1).kill()
        assert not psutil.wait_procs(family, 30)[1]
    finally:
        if run.poll() is None:
            run.kill()
    with Log("run") as log:
        assert log.end_time > 1 and not (log.is_growing or log.left_open)


def test_the_console_serves_obeys_and_rewinds():
    words = "console", "on_station", "--duration", "6s", "--frozen", "--exit-at-end", "--json"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([NEOHIL, *words], stdout=subprocess.PIPE) as console:
        started = json.loads(console.stdout.readline())

        def ask(path, body=None):
            content = None if body is None else json.dumps(body).encode()
            with direct.open(started["links"]["instructor"] + path, content, timeout=120) as answer:
                return answer.read()

        def reach(t):
            wait_for(lambda: json.loads(ask("api/state"))["time"] == t)

        try:
            assert b"neohil" in ask("")
            ask("api/step", {"frames": 10})
            reach(0.5)
            ask("api/checkpoint", {"name": "early"})
            kept = wait_for(lambda: [*Path(started["run"]).glob("checkpoints/*early*.ckpt")])[0]
            ask("api/step", {"frames": 10})
            reach(1)
            ask("api/rewind", {"checkpoint": f"checkpoints/{kept.name}"})
            reach(0.5)
            ask("api/run", {})
            assert console.wait(120) == 0
        finally:
            console.kill()


def test_a_campaign_flies_on_two_workers_and_goes_on():
    for cases in (4, 8):
        neohil("campaign", "cubesat_rain", f"--set=cases={cases}", "--workers", 2, "--out", "map")
        assert len(Path("map/cases.csv").read_bytes().splitlines()) == 1 + cases


def test_a_unit_turns_its_wheel():
    needs("cc")
    neohil("fmu", EXAMPLES / "controller.toml", "--out", "unit.fmu")
    torque = {"satellite.wheel_y.command.torque": 1e-3}
    found = fmpy.simulate_fmu("unit.fmu", stop_time=1, start_values=torque)
    assert found["satellite.imu.t"][-1] == 1 and found["satellite.wheel_y.speed"][-1] > 0.1


def test_the_doctor_calibrates():
    needs("cc")
    assert neohil("doctor", "--json")["calibration"]["host_speed"] > 1e7
