import gzip
import json
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.runtime import checks
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.recorder import Recorder
from rt_sim.scenario.loading import load_scenario
from tests.runtime.scripted import fly
from tools.packet_listing import of_run
from tools.report.page import write_report


@pytest.fixture
def version_1(tmp_path):
    """Two seconds of examples/controller.toml, with a camera, near a box of 12 facets."""
    packed = Path(__file__).with_name("log-version-1.h5.gz").read_bytes()
    (tmp_path / "run.h5").write_bytes(gzip.decompress(packed))
    return tmp_path / "run.h5"


def test_a_log_of_version_1_is_read(version_1):
    with Log(version_1) as log:
        assert (log.attributes["version"], log.attributes["seed"], log.end_time) == (1, 5, 2.0)
        assert tomllib.loads(log.scenario_toml)["vehicles"]["satellite"]["mass"] == 12
        truth = log.tables["truth/satellite"]
        assert (len(truth), truth.units["velocity"]) == (21, "m/s")
        assert truth.read(0, 1)["angular_velocity"][0] == pytest.approx(np.radians([3, -2, 4]))
        final = log.summary["vehicles"]["satellite"]
        assert truth.read(-1)["attitude"][0].tolist() == final["attitude"]
        assert truth.rows_between(0.3, 0.75) == range(3, 8)
        assert truth.held_at(np.array([0.0, 0.29, 0.3, 9.0]))["t"].tolist() == [0, 0.2, 0.3, 2]
        assert [event.kind for event in log.events()] == ["joined"]
        assert log.cameras["satellite.eye"].read()["row"].tolist() == [0, 1, 2]
        assert log.picture("satellite.eye", 2).shape == (24, 32)
        assert log.picture("satellite.eye", 0).max() > 255
        vertices, facets, about = log.shape()
        assert (np.ptp(vertices, axis=0).tolist(), len(facets)) == ([60, 40, 20], 12)
        assert (about["source"], about["made"]) == ("box.obj", False)


def test_a_log_of_version_1_is_judged_and_reported(version_1, tmp_path):
    results = write_report(version_1, tmp_path / "report.html")
    assert {r.name: r.passed for r in results} == {"pointed": None, "in_time": True, "far": False}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "The shape is from box.obj" in page and "made shape" not in page


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "No such file"),
        (lambda path: path.write_text(""), "not HDF5"),
        (lambda path: path.write_text("[sim]\nduration = 10\n"), "not HDF5"),
        (lambda path: h5py.File(path, "w").close(), "not the log of a neohil run"),
        (lambda path: path.write_bytes(path.read_bytes()[:-5000]), "not copied whole"),
        (newer, "install a newer neohil"),
    ],
)
def test_what_is_not_a_log_is_refused(version_1, spoil, message):
    spoil(version_1)
    with pytest.raises(InputError, match=message) as refusal:
        Log(version_1.parent)
    assert refusal.value.file == version_1


def test_a_real_simulation_is_logged_with_a_scenario_that_runs_again(tmp_path):
    sim = rt_sim.load("wheel_turn")
    recorder = Recorder(tmp_path / "run.h5", sim)
    recorder.start()
    fly(sim, recorder, sim.total_frames, batch=173)
    recorder.close()
    with h5py.File(recorder.path) as file:
        for path, stream in sim.streams.items():
            latest = stream.read(max(stream.count - 50, 0))
            assert len(file[path]) == stream.count
            assert np.array_equal(file[path][-50:], latest)
            assert json.loads(file[path].attrs["units"]) == stream.units
        (tmp_path / "again.toml").write_text(file["scenario"].asstr()[()])
    assert [result.passed for result in checks.evaluate(sim.scenario, recorder.path)] == [True] * 2
    again = type(sim)(load_scenario(tmp_path / "again.toml"))
    again.step(again.total_frames)
    assert again.digest() == sim.digest()


def test_a_log_of_version_1_keeps_its_packets_and_its_tasks(tmp_path):
    packed = Path(__file__).with_name("log-version-1-wired.h5.gz").read_bytes()
    (tmp_path / "run.h5").write_bytes(gzip.decompress(packed))
    with Log(tmp_path) as log:
        commands = [row for row in of_run(log) if row.get("role") == "command"]
        assert [(row["apid"], row["fields"]["torque"]) for row in commands] == [(66, 0.004)] * 2
        assert log.tables["tasks/control"].read()["response"].tolist() == [0.005, 0.005]
