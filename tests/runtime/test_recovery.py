"""Runs that are killed, or that fill their disk, leave logs with all their committed rows."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys

import h5py
import pytest

from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.replay import replay
from tests.runtime.test_children import is_gone, wait_for
from tests.tools.test_run import NEOHIL
from tools.cli.main import execute

LONG = ["run", "wheel_turn", "--duration", "10h", "--no-report"]
# Each run is a fork of one process that has done the slow imports, and has nothing else open.
KILLER = f"""
import os, sys, time, psutil, rt_sim
from tools.cli.main import execute
rt_sim.load("wheel_turn")
for line in sys.stdin:
    folder, delay, recorder_too = line.split()
    if (run := os.fork()) == 0:
        os._exit(execute([*{LONG}, "--out", folder]))
    while not os.path.exists(folder + "/run.h5") or os.path.getsize(folder + "/run.h5") < 200_000:
        time.sleep(0.005)
    time.sleep(float(delay))
    family = psutil.Process(run).children(True)
    for process in [psutil.Process(run), *family[: 99 * (recorder_too == "True")]]:
        process.kill()
    os.waitpid(run, 0)
    print(*[process.pid for process in family], flush=True)
"""


def assert_is_mended_and_true(folder, capfd):
    """Gives whether it needed mending."""
    with Log(folder) as log:
        committed = {path: table.read() for path, table in log.tables.items()}
        end = log.end_time
    assert execute(["recover", str(folder), "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert (result["time"], result["rows"]) == (end, sum(map(len, committed.values())))
    with h5py.File(folder / "run.h5") as plain:
        for path, rows in committed.items():
            for column in rows.dtype.names:
                assert plain[path][column].tobytes() == rows[column].tobytes()
        assert end == 0 or len(plain["truth/satellite"]) >= round(end * 100) + 1
    with Log(folder) as log:
        assert replay(log).first_difference is None
    return result["mended"]


@pytest.mark.validate
def test_twenty_runs_killed_at_random_moments(tmp_path, capfd):
    rng, mended = random.Random(20), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:
        for number in range(20):
            folder = tmp_path / str(number)
            print(folder, rng.uniform(0, 0.3), number % 4 > 0, file=killer.stdin, flush=True)
            family = [int(pid) for pid in killer.stdout.readline().split()]
            wait_for(lambda family=family: all(map(is_gone, family)))
            mended += assert_is_mended_and_true(folder, capfd)
            shutil.rmtree(folder)
    assert mended == 15, "those whose recorder was killed too"


def test_a_run_on_a_full_disk(tmp_path, capfd):
    """A real small disk where the system lends one, and else a limit on the size of files."""
    disk, kept = tmp_path / "disk", tmp_path / "kept"
    disk.mkdir()
    on_a_small_disk = ["unshare", "-rm", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=6m none "$0"'
    can_mount = (
        shutil.which("unshare")
        and not subprocess.run([*on_a_small_disk, mount, disk], capture_output=True).returncode
    )
    if can_mount:
        script = f'{mount} && kept=$1 && shift && "$@"; status=$?; cp -r "$0" "$kept"; exit $status'
        command = [*on_a_small_disk, script, disk, kept, *NEOHIL, *LONG, "--out", disk]
        ended = subprocess.run(command, capture_output=True, text=True)
    else:
        ended = subprocess.run(
            [*NEOHIL, *LONG, "--out", kept],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6 << 20, 6 << 20)),
        )
    assert ended.returncode == 3
    assert ("No space left" if can_mount else "File too large") in ended.stderr
    assert_is_mended_and_true(kept, capfd)
    with Log(kept) as log:
        assert log.end_time > 5


def test_a_log_is_not_mended_while_it_grows_and_keeps_its_pictures_when_it_is(testbed, capfd):
    bed = testbed("prox_ops", settings={"flight_software": False})
    bed.run_for(8)
    bed.checkpoint()
    assert execute(["recover", str(bed.log)]) == 2
    assert "still going" in capfd.readouterr().err
    os.kill(bed._run.recorder.pid, signal.SIGKILL)
    wait_for(lambda: is_gone(bed._run.recorder.pid))
    with Log(bed.log) as log:
        picture = log.picture("spacecraft.camera", 1)
    assert execute(["recover", str(bed.log), "--out", str(bed.log)]) == 2
    assert execute(["recover", str(bed.log)]) == 0
    assert bed.log.with_name("run.h5.unmended").exists()
    with h5py.File(bed.log) as plain:
        assert (plain["images/spacecraft/camera/pixels"][1] == picture).all()
        assert plain["shape/facets"].shape[1] == 3
