import os
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Connection

import psutil
import pytest

from rt_sim.runtime.children import Child, PythonChild
from rt_sim.runtime.priority import CORES

STUBBORN_FAMILY = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
with open(sys.argv[1], "a") as file:
    print(os.getpid(), file=file)
time.sleep(600)
"""


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def family_in(file):
    wait_for(lambda: file.exists() and len(file.read_text().split()) == 2)
    return list(map(int, file.read_text().split()))


def run_with_child(arguments, then="time.sleep(600)"):
    script = f"import time; from rt_sim.runtime.children import *; c = Child({arguments}); {then}"
    return subprocess.Popen([sys.executable, "-c", script], start_new_session=True)


def test_a_function_is_called_with_its_connection():
    child = PythonChild(Connection.send, {"a": 1})
    assert child.connection.recv() == {"a": 1}
    with pytest.raises(EOFError):
        child.connection.recv()
    assert child.stop(30) == 0


def test_words_reach_the_command_unread_by_any_shell_and_its_output_is_not_ours(capfd):
    assert Child(["echo", "$HOME; *", "`id`"]).stop(30) == 0
    assert capfd.readouterr() == ("", "$HOME; * `id`\n")


def test_stopping_ends_even_a_daemon_that_ignores_sigterm(tmp_path):
    child = Child([sys.executable, "-c", STUBBORN_FAMILY, str(tmp_path / "pids")])
    family = family_in(tmp_path / "pids")
    assert child.pid in family
    assert child.stop() == 128 + signal.SIGKILL
    assert all(map(is_gone, family))


def test_nobody_outlives_a_run_that_is_killed(tmp_path):
    run = run_with_child([sys.executable, "-c", STUBBORN_FAMILY, str(tmp_path / "pids")])
    family = family_in(tmp_path / "pids")
    family += [process.pid for process in psutil.Process(run.pid).children(recursive=True)]
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    wait_for(lambda: all(map(is_gone, family)))


def test_a_child_with_grace_finishes_after_ctrl_c_has_ended_the_run(tmp_path):
    words = ["sh", "-c", 'touch "$0/began"; sleep 0.5; touch "$0/ended"', str(tmp_path)]
    run = run_with_child(f"{words}, grace=30")
    wait_for((tmp_path / "began").exists)
    os.killpg(run.pid, signal.SIGINT)
    run.wait()
    wait_for((tmp_path / "ended").exists)


def test_a_child_inherits_neither_pinning_nor_priority(capfd):
    from rt_sim.runtime.priority import Priority
    from rt_sim.scenario.loading import load_bench

    priority = Priority(load_bench("realtime", {"realtime.core": min(CORES)}))
    script = "import os; print(sorted(os.sched_getaffinity(0)), os.sched_getscheduler(0))"
    priority.take()
    try:
        assert os.sched_getaffinity(0) == {min(CORES)}
        assert (os.sched_getscheduler(0) == os.SCHED_FIFO) == priority.granted
        child = Child([sys.executable, "-c", script])
    finally:
        priority.release()
    child.stop(30)
    assert f"{sorted(CORES)} {os.SCHED_OTHER}\n" in capfd.readouterr().err
    assert (os.sched_getaffinity(0), os.sched_getscheduler(0)) == (CORES, os.SCHED_OTHER)
