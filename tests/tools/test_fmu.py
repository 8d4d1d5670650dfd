"""The unit, in FMPy."""

import runpy
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from fmpy import simulate_fmu
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

import rt_sim
from rt_sim.runtime.log_reader import Log
from tests.conftest import needs
from tools.cli.main import execute

EXAMPLES = Path(__file__).parents[2] / "examples"
NOISY = {"vehicles.satellite.devices.tracker.cross_noise": 1e-6}
JET = "vehicles.satellite.devices.jet"


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    needs("cc")
    path = tmp_path_factory.mktemp("a unit") / "é 1.fmu"
    settings = [f"--set={key}={value}" for key, value in NOISY.items()]
    settings.append(f"--set={JET}={{ type = 'thruster', thrust = 3 }}")
    assert execute(["fmu", str(EXAMPLES / "controller.toml"), "--out", str(path), *settings]) == 0
    return str(path)


def test_it_is_valid_and_never_overwritten_unasked(unit, neohil):
    assert validate_fmu(unit) == []
    status, _, error = neohil("fmu", "detumble", "--out", unit)
    assert status == 2 and "--overwrite" in error


def test_the_example_closes_its_loop(unit, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", unit])
    runpy.run_path(str(EXAMPLES / "fmu_loop.py"))
    assert float(capsys.readouterr().out.split()[0]) < 0.01
    assert not [p for p in psutil.Process().children() if "tools.fmu.server" in p.cmdline()]


def test_it_gives_the_simulators_own_numbers_and_a_log(unit, tmp_path):
    """The second pulse differs from the first only by `send`."""
    names = "time", "satellite.jet.command.on_time", "satellite.jet.send"
    rows = [(0, 0.02, 0), (0.5, 0.02, 0), (0.5, 0.02, 1), (1, 0.02, 1)]
    signals = np.array(rows, [*zip(names, (float, float, np.int32), strict=True)])
    start = {"seed": 5, "log": str(tmp_path), "satellite.wheel_y.command.torque": 1e-3}
    found = simulate_fmu(unit, stop_time=1, input=signals, start_values=start)

    jet = {JET: {"type": "thruster", "thrust": 3}, "sim.seed": 5}
    sim = rt_sim.load(EXAMPLES / "controller.toml", NOISY | jet)
    sim.devices["satellite.wheel_y"].command(torque=1e-3)
    for _ in range(2):
        sim.devices["satellite.jet"].command(on_time=0.02)
        sim.step(50)
    stars = [found[f"satellite.tracker.attitude[{k}]"][-1] for k in (1, 2, 3, 4)]
    assert stars == list(sim.devices["satellite.tracker"].output.attitude)
    assert found["satellite.imu.t"][[0, 1, -1]].tolist() == [-1, 0.01, 1]
    with Log(tmp_path) as log:
        velocity = log.tables["truth/satellite"].read()["velocity"][-1]
    assert np.linalg.norm(velocity) == pytest.approx(2 * 3 * 0.02 / 12, rel=1e-3)


def test_a_wrong_step_is_named(unit):
    said = []
    with pytest.raises(FMICallException):
        simulate_fmu(unit, output_interval=0.015, logger=lambda *words: said.append(words[-1]))
    assert b"whole number of frames of 0.01 s" in said[0]
    ended = simulate_fmu(
        unit, stop_time=80, output_interval=25, logger=lambda *w: said.append(w[-1])
    )
    assert b"increments of satellite.imu" in said[1] and ended["time"][-1] == 60
