"""Long runs of prox_ops: flat memory, no drift and nothing lost. `-s` shows the figures."""

import contextlib
import time

import numpy as np
import psutil
import pytest

from benchmarks.operating import Operated, chromium
from rt_sim import Log
from tests.conftest import needs
from tests.robustness.test_processes import start

pytestmark = pytest.mark.validate
FAULTS = {"drop": "", "corrupt": "", "duplicate": "", "jitter": ", delay = '5 ms'"}


def assert_flat_memory(process):
    """Of it and all of its children, from the second third of its life to the last."""
    sizes = []
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            sizes.append(sum(each.memory_info().rss for each in family) / 1e6)
        time.sleep(2)
    _, middle, last = (np.median(part) for part in np.array_split(sizes, 3))
    print(f"resident memory: {middle:.0f} MB, and then {last:.0f} MB")
    assert last < 1.02 * middle


def assert_nothing_lost(log, duration):
    assert log.summary["outcome"] == "completed" and log.end_time == duration
    assert log.tables["timing"].read()["frames"].sum() == 100 * duration
    for path in ("truth/spacecraft", "devices/spacecraft/imu", "images/spacecraft/camera/index"):
        times = np.concatenate([rows["t"] for rows in log.tables[path].blocks()])
        steps = np.diff(times)
        assert np.ptp(steps) < 1e-6 and times[-1] >= duration - steps[0] - 1e-6, path
    assert not log.tables["images/spacecraft/camera/index"].read()["lost"].any()


def test_thirty_minutes_in_real_time_with_the_console_and_link_faults(tmp_path):
    needs("chromium")
    words = ["--bench", "realtime", "--duration", "30min", "--out", tmp_path, "--exit-at-end"]
    for fault, more in FAULTS.items():
        keys = f"at = 0, link = 'all', fault = '{fault}', probability = 0.002{more}"
        words.append(f"--set=events.{fault}={{ {keys} }}")
    with Operated("prox_ops", *words) as console, chromium() as browser:
        console.open(browser, "engineer")
        assert_flat_memory(console.process)
    with Log(tmp_path) as log:
        assert_nothing_lost(log, 1800)
        timing, link = log.summary["timing"], log.summary["link"]
    print(timing, link)
    assert console.process.returncode == 0 and all(link["faults"].values())
    assert timing["wall"] - timing["frozen"] == pytest.approx(1800, abs=0.05)


def test_a_day_unpaced(tmp_path):
    words = "--duration", "24h", "--set", "log.rate=0.1", "--set", "log.images_every=100"
    process = start(
        tmp_path, "prox_ops", *words, "--set=bench.log_traffic=false", "--set=checks=false"
    )
    assert_flat_memory(process)
    process.communicate()
    with Log(tmp_path) as log:
        assert_nothing_lost(log, 86_400)
        truth = log.tables["truth/spacecraft"].read()
    ranges = np.linalg.norm(truth["position"][truth["t"] > 900], axis=1)
    print(f"range: {ranges.min():.0f} to {ranges.max():.0f} m")
    assert process.returncode == 0 and np.linalg.norm(truth["attitude"], axis=1) == pytest.approx(
        1, abs=1e-12
    )
    assert ranges == pytest.approx(1500, rel=0.2), "it holds its station as the asteroid turns"
