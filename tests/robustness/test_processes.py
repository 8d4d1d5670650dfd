"""Runs whose children are killed, runs side by side, and a system that is not Linux."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from benchmarks.operating import Operated
from rt_sim import Log

NEOHIL = str(Path(sys.executable).with_name("neohil"))
NOT_LINUX = """
import fcntl, os, socket, sys
for module, names in (
    (os, "sched_getaffinity sched_setaffinity sched_setscheduler sched_getscheduler sched_param"),
    (os, "SCHED_FIFO memfd_create openpty pidfd_open eventfd"),
    (fcntl, "F_SETPIPE_SZ"),
    (socket, "TCP_KEEPIDLE MSG_ERRQUEUE"),
):
    for name in names.split():
        vars(module).pop(name, None)
"""


def start(out, *words, **environment):
    command = [NEOHIL, "run", *words, "--out", out, "--no-report", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)


def summary(process):
    found = json.loads(process.communicate(timeout=500)[0])
    assert process.returncode == 0, found
    return found


def role_of(process):
    if "warden" in " ".join(process.cmdline()) or process.children():
        return "warden"
    if "fsw_bridge.reference" in " ".join(process.cmdline()):
        return "software"
    if any(link.status == "LISTEN" for link in process.net_connections()):
        return "console"
    return "renderer" if any("llvmlite" in m.path for m in process.memory_maps()) else "recorder"


@pytest.mark.parametrize(
    "role",
    [
        "renderer",
        *(
            pytest.param(role, marks=pytest.mark.validate)
            for role in ("software", "recorder", "console", "warden")
        ),
    ],
)
def test_with_a_child_killed_it_carries_on_or_names_the_cause(role, tmp_path, capfd):
    words = "--bench", "realtime", "--duration", "6s", "--out", tmp_path, "--exit-at-end"
    with Operated("on_station", *words) as console:
        console.wait_for(lambda state: state["time"] > 1)
        family = psutil.Process(console.process.pid).children(recursive=True)
        next(child for child in family if role_of(child) == role).kill()
        status = console.process.wait(120)
    said = capfd.readouterr().err
    assert "Traceback" not in said and "unexpected" not in said
    assert not psutil.wait_procs(family, 10)[1]
    with Log(tmp_path) as log:
        times, told = log.tables["truth/spacecraft"].read()["t"], [e.text for e in log.events()]
    print(role, status, said, told)
    assert len(times) == round(times[-1] / (times[1] - times[0])) + 1, "no row is missing"
    assert (status, times[-1]) == (0, 6) or (status == 3 and "error: " in said)
    assert role == "warden" or role in said + " ".join(told)


@pytest.mark.parametrize("is_cold", [False, pytest.param(True, marks=pytest.mark.validate)])
def test_two_runs_at_once_are_as_one_alone(tmp_path, is_cold):
    cache = {"NEOHIL_CACHE": str(tmp_path / "cache")} if is_cold else {}
    words = "prox_ops", "--duration", "3s"
    pair = [start(tmp_path / name, *words, **cache) for name in "ab"]
    digests = {summary(process)["state_digest"] for process in pair}
    assert digests == {summary(start(tmp_path / "c", *words, **cache))["state_digest"]}


def test_with_none_of_linuxs_own_calls_it_loses_only_priority_and_ptys(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NOT_LINUX)
    other, words = {"PYTHONPATH": str(tmp_path)}, ("on_station", "--duration", "1s", "--bench")
    serial = start(tmp_path / "a", *words, "serial", **other)
    began = time.monotonic()
    found = summary(start(tmp_path / "b", *words, "realtime", **other))
    assert not found["timing"]["realtime_priority"] and time.monotonic() - began > 1
    assert "pseudo-terminal" in json.loads(serial.communicate(timeout=120)[0])["error"]
    assert serial.returncode == 2
