import json
import os
import select
import signal
import subprocess
import sys
import time
import tomllib
import types
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from rt_sim.core.errors import RunError
from rt_sim.runtime import log_writer, recorder_pipe
from rt_sim.runtime import recorder as recorder_module
from rt_sim.runtime.log_header import header_of, tables_of
from rt_sim.runtime.log_reader import Event, Log
from rt_sim.runtime.recorder import Recorder
from rt_sim.scenario.schema.bench import Bench
from tests.runtime.scripted import Scripted, Stream, fly, image

ROOT = Path(__file__).parents[2]
PACED = Bench(speed=1)


def with_altimeter(**options):
    columns = {"t": ("f8", "s"), "valid": ("?", ""), "range": ("f8", "m")}
    altimeter = Stream(columns, lambda t: {"range": 7 * t, "valid": t > 1}, every=10)
    return Scripted({"devices/probe/altimeter": altimeter}, **options)


def assert_rows_are_right(sim, path, rows):
    expected = sim.streams[path].rows(np.arange(10 * len(rows) + 1), 100)[: len(rows)]
    for column in expected.dtype.names:
        np.testing.assert_array_equal(rows[column], expected[column])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def started(tmp_path):
    recorders = []

    def start(sim, bench=None, declare=()):
        recorders.append(recorder := Recorder(tmp_path / "run.h5", sim, bench))
        for table in declare:
            recorder.declare(*table)
        recorder.start()
        return recorder

    yield start
    for recorder in recorders:
        recorder.close()


@pytest.mark.parametrize("bench", [None, PACED])
def test_every_row_arrives_whatever_the_batches(started, bench):
    sim = with_altimeter()
    recorder = started(sim, bench)
    random = np.random.default_rng(1)
    for frames in random.choice([1, 1, 7, 99, 199, 299, recorder.max_batch], 300):
        sim.step(int(frames))
        recorder.pump()
    recorder.close()
    with h5py.File(recorder.path) as file:
        for path, stream in sim.streams.items():
            assert len(file[path]) == stream.count
            assert_rows_are_right(sim, path, file[path][:])


def test_plain_h5py_finds_units_inputs_and_summary(started):
    sim = with_altimeter()
    timing = np.array([(0.0, 3e-6), (0.01, 5e-6)], [("t", "f8"), ("lateness", "f4")])
    table = ("timing", timing.dtype, {"t": "s", "lateness": "s"}, {"lateness": "How late"})
    recorder = started(sim, PACED, [table])
    recorder.append("timing", timing[:1])
    recorder.append("timing", timing[1:].tobytes())
    with pytest.raises(ValueError, match="rows of timing"):
        recorder.append("timing", np.zeros(3, "f4"))
    fly(sim, recorder, 25)
    recorder.close({"frames": np.int64(25), "position": np.array([1.0, 2.0]), "reason": "ü"})
    with h5py.File(recorder.path) as file:
        assert (file.attrs["version"], file.attrs["seed"]) == (1, 7)
        assert json.loads(file["truth/probe"].attrs["units"])["angular_velocity"] == "rad/s"
        assert json.loads(file["timing"].attrs["meanings"])["lateness"] == "How late"
        assert file["timing"][:].tolist() == timing.tolist()
        assert tomllib.loads(file["scenario"].asstr()[()])["vehicles"]["probe"]["mass"] == 12
        assert tomllib.loads(file["bench"].asstr()[()])["speed"] == 1
        assert json.loads(bytes(file["summary"][:])) == {
            "frames": 25,
            "position": [1, 2],
            "reason": "ü",
        }
        assert file["committed/time"][()] == 0.25


def test_events_keep_text_of_any_length(started):
    sim = Scripted()
    recorder = started(sim)
    long = "x" + "小惑星 " * 200
    recorder.event(0.5, "link", "notice", long)
    recorder.event(0.5, "link", "quiet", "")
    sim.events.append(Event(0.75, "probe", "touch", "first touch"))
    recorder.close()
    with Log(recorder.path.parent) as log:
        assert list(log.events()) == [
            Event(0.5, "link", "notice", long),
            Event(0.5, "link", "quiet", ""),
            Event(0.75, "probe", "touch", "first touch"),
        ]


@pytest.mark.parametrize(
    ("bits", "every", "kept"), [(8, 1, [0, 1, 3, 4]), (12, 2, [0, 4]), (8, 0, [])]
)
def test_images_are_all_listed_and_some_kept(started, bits, every, kept):
    sim = Scripted(cameras={"probe.eye": (600, 1000, bits)}, log={"images_every": every})
    recorder = started(sim, PACED)
    kind = np.uint8 if bits == 8 else np.uint16
    pictures = np.random.default_rng(2).integers(2**bits, size=(5, 600, 1000), dtype=kind)
    pictures[:, 100:] = 0
    for n, pixels in enumerate(pictures):
        recorder.image(image("probe.eye", 5.0 * n, None if n == 2 else pixels, late=n == 3))
        fly(sim, recorder, 3, batch=1)
    recorder.close()
    with h5py.File(recorder.path) as file:
        index, pixels = file["images/probe/eye/index"][:], file["images/probe/eye/pixels"]
        assert index["t"].tolist() == [0, 5, 10, 15, 20]
        assert (index["lost"].nonzero()[0].tolist(), index["late"].nonzero()[0].tolist()) == (
            [2],
            [3],
        )
        assert [n for n in range(5) if index["row"][n] >= 0] == kept
        assert index["row"][kept].tolist() == list(range(len(kept)))
        np.testing.assert_array_equal(pixels[:], pictures[kept], strict=True)
        assert pixels.id.get_storage_size() <= pixels.nbytes / 4


def test_the_recorder_loads_no_compiler(started):
    recorder = started(Scripted())
    libraries = " ".join(mapping.path for mapping in psutil.Process(recorder.pid).memory_maps())
    assert "h5py" in libraries
    assert "llvmlite" not in libraries and "pydantic" not in libraries


def test_rows_reach_the_file_while_the_run_goes_on(started):
    sim = Scripted()
    recorder = started(sim, PACED)
    fly(sim, recorder, 3, batch=1)
    time.sleep(recorder_module.SWEEP_SECONDS * 1.5)
    fly(sim, recorder, 1)

    def committed():
        recorder.pump()
        with Log(recorder.path) as log:
            assert log.left_open and log.summary is None
            return log.end_time == 0.04 and len(log.tables["truth/probe"]) == 5

    wait_until(committed)


RUN_FOR_EVER = """
import sys, time
from rt_sim.runtime.recorder import Recorder
from tests.runtime.test_recorder import PACED, fly, with_altimeter
sim = with_altimeter()
recorder = Recorder(sys.argv[1], sim, PACED)
recorder.start()
print(recorder.pid, flush=True)
while True:
    fly(sim, recorder, 1)
    print(sim.time, time.monotonic(), flush=True)
    time.sleep(0.01)
"""


@pytest.mark.parametrize("recorder_too", [False, True])
def test_a_killed_run_loses_at_most_its_last_second(tmp_path, recorder_too):
    command = [sys.executable, "-c", RUN_FOR_EVER, str(tmp_path / "run.h5")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as run:
        try:
            recorder = int(run.stdout.readline())
            lines = [run.stdout.readline() for _ in range(170)]
        finally:
            run.kill()
        if recorder_too:
            os.kill(recorder, signal.SIGKILL)
        flown = np.loadtxt(lines + run.stdout.readlines())
    wait_until(lambda: has_ended(recorder))
    a_second_before = flown[flown[:, 1] <= flown[-1, 1] - 1, 0].max()
    with Log(tmp_path) as log:
        assert log.summary is None
        assert log.end_time >= a_second_before
        for path in ("truth/probe", "devices/probe/altimeter"):
            rows = log.tables[path].read()
            assert rows["t"][-1] > log.end_time - 0.1001
            assert_rows_are_right(with_altimeter(), path, rows)
    if not recorder_too:
        h5py.File(tmp_path / "run.h5").close()


@pytest.mark.parametrize("seed", range(3))
def test_a_recorder_killed_while_it_writes_ends_the_run_and_leaves_true_rows(started, seed):
    sim = with_altimeter()
    recorder = started(sim)
    # Ten times the pipe, so that the recorder is in mid-flow.
    fly(sim, recorder, int(np.random.default_rng(seed).integers(150_000, 250_000)))
    os.kill(recorder.pid, signal.SIGKILL)
    with pytest.raises(RunError, match=r"run\.h5: the recorder ended with signal 9"):
        fly(sim, recorder, 10**6)
    with Log(recorder.path) as log:
        assert log.left_open and log.end_time > 0
        for path in sim.streams:
            assert_rows_are_right(sim, path, log.tables[path].read())


def test_a_failed_write_ends_the_run_with_its_cause_and_keeps_earlier_rows(started):
    sim = with_altimeter()
    recorder = started(sim)
    fly(sim, recorder, 1000)

    def committed():
        with Log(recorder.path) as log:
            return log.end_time == 10

    wait_until(committed)
    psutil.Process(recorder.pid).rlimit(psutil.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    with pytest.raises(RunError, match=r"run\.h5: File too large"):
        fly(sim, recorder, 10**6)
    with Log(recorder.path) as log:
        rows = log.tables["truth/probe"].read()
        assert len(rows) > 1000
        assert_rows_are_right(sim, "truth/probe", rows)


def test_the_file_is_closed_whole_before_the_disk_is_full(tmp_path, monkeypatch):
    sim = Scripted()
    writer = log_writer.LogWriter(tmp_path / "run.h5", header_of(sim, None, tables_of(sim)))
    rows = sim.streams["truth/probe"].rows(np.arange(20), 100)
    writer.add(0, rows[:10].tobytes())
    writer.commit()
    nearly_full = types.SimpleNamespace(total=10**9, free=log_writer.RESERVE_BYTES)
    monkeypatch.setattr(log_writer.shutil, "disk_usage", lambda _: nearly_full)
    writer.add(0, rows[10:].tobytes())
    with pytest.raises(OSError, match="No space left"):
        writer.commit()
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["truth/probe"]["t"].tolist() == rows["t"][:10].tolist()


def test_a_file_that_cannot_be_made_is_named(tmp_path):
    with pytest.raises(RunError, match=r"absent/run\.h5: No such file"):
        Recorder(tmp_path / "absent" / "run.h5", Scripted()).start()


def test_a_paced_run_never_waits_for_a_stalled_recorder(started, monkeypatch):
    sim = Scripted()
    recorder = started(sim, PACED)
    os.kill(recorder.pid, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(select, "poll", lambda: pytest.fail("it waited"))
            fly(sim, recorder, 50_000)
            patch.setattr(recorder_module, "PACED_BACKLOG_BYTES", 8 << 20)
            with pytest.raises(RunError, match="cannot keep up"):
                fly(sim, recorder, 50_000)
    finally:
        os.kill(recorder.pid, signal.SIGCONT)
    recorder.close()
    with Log(recorder.path) as log:
        assert len(log.tables["truth/probe"]) == sim.tick + 1


def test_an_unpaced_run_waits_for_a_stalled_recorder_but_not_for_ever(started, monkeypatch):
    sim = Scripted()
    recorder = started(sim)
    pid = recorder.pid
    monkeypatch.setattr(recorder_pipe, "PATIENCE_SECONDS", 0.2)
    os.kill(pid, signal.SIGSTOP)
    with pytest.raises(RunError, match="took nothing"):
        fly(sim, recorder, 10**6)
    assert sim.tick * sim.streams["truth/probe"].dtype.itemsize < 3 << 20
    assert has_ended(pid)


def test_rows_that_overran_their_ring_are_an_error(started):
    sim = Scripted()
    recorder = started(sim)
    sim.step(1000)
    sim.step(1000)
    with pytest.raises(RunError, match="999 rows of truth/probe"):
        recorder.pump()


def test_a_recorder_that_is_never_started_leaves_nothing(tmp_path):
    recorder = Recorder(tmp_path / "run.h5", Scripted())
    pid = recorder.pid
    recorder.close()
    assert has_ended(pid) and not recorder.path.exists()
