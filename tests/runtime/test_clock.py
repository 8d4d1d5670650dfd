"""The clock against a made wall clock, so that these hold on any machine under any load."""

import numpy as np
import pytest

from rt_sim.core.errors import RunError
from rt_sim.runtime import clock as clock_module
from rt_sim.runtime.clock import Clock, Percentiles
from rt_sim.scenario.loading import load_bench


class Wall:
    """Reading it takes 10 µs, and a sleep lasts 60 µs too long."""

    def __init__(self):
        self.now, self.slept, self.longest_sleep = 5000.0, 0.0, 0.0

    def perf_counter(self):
        self.now += 1e-5
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 6e-5
        self.slept += seconds
        self.longest_sleep = max(self.longest_sleep, seconds)


@pytest.fixture
def pace(monkeypatch):
    def run(rate, frames, costs, **overrides):
        """`costs` gives the seconds that some frames take."""
        wall, notes, starts = Wall(), [], []
        monkeypatch.setattr(clock_module, "time", wall)
        keys = {key.replace("__", "."): value for key, value in overrides.items()}
        bench = load_bench("realtime", {"realtime.priority": 0, **keys})
        clock = Clock(rate, bench, lambda: None, lambda kind, text: notes.append(kind))
        clock.start()
        for tick in range(frames):
            clock.begin(tick)
            starts.append(wall.now)
            wall.now += costs.get(tick, 0.0)
            if clock.end(1, tick + 1).overrun:
                clock.apply_policy(tick + 1)
        clock.finish(frames)
        return clock.summary(), np.array(starts) - starts[0], notes, wall

    return run


@pytest.mark.parametrize(
    ("rate", "speed"), [(1, 1), (100, 0.05), (100, 64), (2000, 1), (3000, 1), (30, 1)]
)
def test_deadlines_do_not_drift(pace, rate, speed):
    summary, starts, notes, wall = pace(rate, 5000, {}, speed=speed)
    assert starts == pytest.approx(np.arange(5000) / (rate * speed), abs=5e-5)
    assert summary["wall"] == pytest.approx(5000 / (rate * speed), abs=5e-5)
    assert (summary["overruns"], notes) == (0, [])
    assert wall.longest_sleep <= 0.1
    assert wall.slept > 0.4 * summary["wall"], "a loop at high priority must leave time for others"


def test_a_stall_within_the_limits_is_caught_up(pace):
    summary, starts, notes, _ = pace(100, 200, {50: 0.255}, overrun__policy="stop")
    assert (summary["overruns"], notes) == (25, [])
    assert starts[76:] == pytest.approx(np.arange(76, 200) / 100, abs=5e-5)
    assert summary["wall"] == pytest.approx(2.0, abs=5e-5)
    assert summary["lateness"]["max"] == pytest.approx(0.245, abs=1e-4)
    assert summary["frame"]["max"] == pytest.approx(0.255, abs=1e-4)


@pytest.mark.parametrize("speed", [64, 1, 0.05])
def test_a_long_pause_brings_no_burst(pace, speed):
    summary, starts, notes, _ = pace(100, 200, {50: 30.0}, speed=speed)
    assert (summary["overruns"], notes) == (1, ["freeze"])
    assert np.diff(starts).min() > 0.01 / speed - 5e-5
    assert summary["wall"] - summary["frozen"] == pytest.approx(2 / speed, abs=5e-5)


def test_catching_up_has_no_limit_but_says_so(pace):
    summary, _, notes, _ = pace(100, 1000, {50: 3.0}, overrun__policy="catch_up")
    assert summary["wall"] == pytest.approx(10.0, abs=5e-5)
    assert set(notes) == {"behind"}


def test_stopping_names_the_limit(pace):
    with pytest.raises(RunError, match=r"at 0\.51 s.*max_length"):
        pace(100, 200, {50: 0.2}, overrun__policy="stop", overrun__max_length="100 ms")
    limit = {"overrun__policy": "stop", "overrun__max_count": 3}
    assert pace(100, 200, {50: 0.035, 90: 0.035}, **limit)[0]["overruns"] == 6
    with pytest.raises(RunError, match=r"4 frames overran in a row.*max_count"):
        pace(100, 200, {50: 0.045}, **limit)


def test_a_loop_that_cannot_rest_gives_up_its_priority_until_it_can(pace, monkeypatch):
    asked = []
    monkeypatch.setattr(clock_module.Priority, "stand_aside", lambda _, aside: asked.append(aside))
    pace(100, 200, {50: 0.03})
    assert asked == []
    pace(100, 200, dict.fromkeys(range(50, 80), 0.012))
    assert asked == [True, False]


def test_percentiles_agree_with_numpy_to_a_percent():
    times, percentiles = np.random.default_rng(1).lognormal(-9, 2, 50_000), Percentiles()
    assert percentiles.summary() == {"p50": 0, "p99": 0, "max": 0}
    for seconds in times.tolist():
        percentiles.add(seconds)
    p50, p99 = np.percentile(times, [50, 99])
    wanted = {"p50": p50, "p99": p99, "max": times.max()}
    assert percentiles.summary() == pytest.approx(wanted, rel=0.01)
