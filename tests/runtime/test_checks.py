import math
import tracemalloc

import numpy as np
import pytest

from rt_sim.core.errors import InputError
from rt_sim.runtime import checks, log_reader
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.recorder import Recorder
from rt_sim.scenario.loading import load_scenario
from rt_sim.scenario.schema.checks import Check
from tests.runtime.scripted import Scripted, Stream, record

RANGE = "norm(truth.probe.position)"  # 130 m + 1.3 m/s t
MASS = "truth.probe.mass"  # 12 kg - 0.01 kg/s t
SCENARIO = f"""
[sim]
duration = "10 s"
[vehicles.probe]
mass = 12
inertia = [0.13, 0.10, 0.05]
[checks.light]
at_end = "{MASS}"
below = "11950 g"
"""


def streams():
    metres = {"t": ("f8", "s"), "range": ("f8", "m")}
    newtons = {"t": ("f8", "s"), "thrust": ("f8", "N")}
    return {
        "devices/probe/slow": Stream(metres, lambda t: {"range": 130 + 1.3 * t}, every=70),
        "devices/probe/sick": Stream(metres, lambda t: {"range": np.where(t == 2, np.nan, t)}),
        "devices/probe/dies": Stream(metres, lambda t: {"range": t}, ticks=[100, 200]),
        "devices/probe/off": Stream(metres, lambda t: {}, ticks=[]),
        "commands/probe/a": Stream(newtons, lambda t: {"thrust": t}, ticks=[100, 600]),
        "commands/probe/b": Stream(newtons, lambda t: {"thrust": 10 - t}, ticks=[50, 300, 800]),
    }


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """A whole run of 10 s, and one that ended at 2.5 s."""
    folder = tmp_path_factory.mktemp("logs")
    paths = [record(Scripted(streams()), folder / f"{n}.h5", n) for n in (1000, 250)]
    with Log(paths[0]) as whole, Log(paths[1]) as short:
        yield whole, short


@pytest.fixture(params=[37, log_reader.BLOCK_ROWS])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(log_reader, "BLOCK_ROWS", request.param)


@pytest.mark.parametrize(
    ("table", "passed", "value", "time", "if_short"),
    [
        ({"always": RANGE, "below": "0.15 km"}, True, 143, 10, True),
        ({"always": RANGE, "below": "140 m"}, False, 143, 10, True),
        ({"always": RANGE, "below": "140 m", "until": "7 s"}, True, 139.1, 7, None),
        ({"always": RANGE, "below": "131 m", "until": "7 s"}, False, 139.1, 7, False),
        ({"always": RANGE, "above": 133, "after": 3}, True, 133.9, 3, None),
        ({"always": RANGE, "above": 131, "below": 150}, False, 130, 0, False),
        ({"always": RANGE, "near": "140 m", "within": "2.2 %", "after": 6}, True, 143, 10, None),
        ({"always": RANGE, "near": "140 m", "within": "2 %", "after": 6}, False, 143, 10, None),
        ({"always": f"-{MASS}", "near": -12, "within": "1%"}, True, -11.9, 10, True),
        ({"always": "not truth.probe.touching"}, False, 0, 3, True),
        ({"eventually": "truth.probe.touching"}, True, 1, 3, None),
        ({"eventually": "truth.probe.touching", "after": 4}, False, 0, 4, None),
        ({"eventually": RANGE, "above": "131 m"}, True, 131.001, 0.77, True),
        ({"eventually": RANGE, "above": "1 km"}, False, 143, 10, None),
        ({"eventually": RANGE, "above": "135 m", "until": 2}, False, 132.6, 2, False),
        ({"at_end": MASS, "below": "11.95 kg"}, True, 11.9, 10, None),
        ({"at_end": MASS, "above": "11.95 kg"}, False, 11.9, 10, None),
        ({"at_end": MASS, "near": 11.98, "within": "1 g", "until": 2.004}, True, 11.98, 2, True),
        (
            {"at_end": "norm(truth.probe.position - initial(truth.probe.position))", "above": 10},
            *(True, 13, 10, None),
        ),
        (
            {"always": "angle(truth.probe.attitude, [1, 0, 0, 0])", "below": "28 deg"},
            *(False, 0.5, 10, True),
        ),
        # NaN and silence fail.
        ({"always": "devices.probe.sick.range", "below": 99}, False, math.nan, 2, False),
        ({"always": "not devices.probe.sick.range > 99"}, False, math.nan, 2, False),
        ({"at_end": "devices.probe.sick.range", "above": 0, "until": 2}, False, math.nan, 2, False),
        ({"always": f"{MASS} / 0", "above": 0, "until": 0}, False, math.inf, 0, False),
        ({"eventually": "devices.probe.sick.range", "above": 2}, True, 2.01, 2.01, True),
        ({"always": "devices.probe.off.range", "below": 1}, False, None, None, None),
        ({"always": "devices.probe.dies.range", "below": 9, "after": 3}, False, None, None, None),
        ({"at_end": "devices.probe.dies.range", "below": 9, "after": 3}, False, None, None, None),
        (
            {"at_end": f"{RANGE} - initial(devices.probe.off.range)", "above": 0},
            *(False, math.nan, 10, None),
        ),
        ({"always": "telemetry.nav.error", "below": 1}, False, None, None, None),
        # A join is at the sparser table's rows, so a slow sensor is not charged for its age.
        ({"at_end": f"{RANGE} - devices.probe.slow.range", "below": 1e-9}, True, 0, 9.8, None),
        # A command holds until the next.
        (
            {"always": "commands.probe.a.thrust", "below": 2, "after": 2, "until": 5},
            True,
            1,
            2,
            None,
        ),
        ({"always": f"commands.probe.a.thrust / {MASS}", "below": 1}, True, 6 / 11.9, 10, True),
        (
            {"always": "commands.probe.a.thrust + commands.probe.b.thrust", "below": 11},
            *(False, 13, 6, True),
        ),
    ],
)
def test_verdicts(logs, any_block_size, table, passed, value, time, if_short):
    whole, short = (checks.judge(log, "c", Check.model_validate(table)) for log in logs)
    assert whole.passed is passed
    assert (whole.value, whole.time) == pytest.approx((value, time), abs=1e-9, nan_ok=True)
    assert short.passed is if_short
    assert if_short is not None or short.value is None


def test_the_text_is_in_the_limits_own_unit_and_never_rounds_onto_it(logs):
    def text(**table):
        return checks.judge(logs[0], "c", Check(**table)).text

    turned = "angle(truth.probe.attitude, initial(truth.probe.attitude))"
    assert text(always=turned, below="30 deg") == "at worst 28.648 deg at 10 s; wanted below 30 deg"
    assert text(at_end=f"{MASS} + 1e-6", below=11.9).startswith("11.900001 kg at 10 s")


def test_a_pass_on_part_of_the_window_says_so(logs):
    check = Check(always="devices.probe.dies.range < 9")
    assert checks.judge(logs[0], "c", check).text == "true throughout, judged from 1 s to 2 s"


@pytest.mark.parametrize(
    ("duration", "passed", "value"), [(None, True, 11.9), ("3 s", None, None), (20, True, 11.8)]
)
def test_the_end_is_the_files_unless_the_run_is_longer(tmp_path, duration, passed, value):
    (tmp_path / "s.toml").write_text(SCENARIO)
    scenario = load_scenario(tmp_path / "s.toml", {"sim.duration": duration} if duration else {})
    log = record(Scripted(scenario=scenario), tmp_path / "run.h5")
    [result] = checks.evaluate(scenario, log)
    assert (result.name, result.passed, result.value) == ("light", passed, pytest.approx(value))
    with Log(log) as opened:
        assert checks.checks_of(opened) == {"light": scenario.checks["light"]}


def test_a_duration_between_two_frames_is_reached(tmp_path):
    sim = Scripted(sim={"duration": 0.104}, checks={"c": {"at_end": MASS, "above": 1}})
    assert checks.evaluate(sim.scenario, record(sim, tmp_path / "run.h5", 10))[0].passed


def test_memory_does_not_grow_with_the_run(tmp_path):
    check = {"always": f"{RANGE} - devices.probe.slow.range", "near": 0, "within": "1e-9 m"}
    slow = {"devices/probe/slow": streams()["devices/probe/slow"]}
    sim = Scripted(slow, sim={"duration": "1 h"}, checks={"c": check})
    log = record(sim, tmp_path / "run.h5")
    tracemalloc.start()
    [result] = checks.evaluate(sim.scenario, log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.passed
    assert peak < log.stat().st_size / 5


@pytest.mark.parametrize(
    ("table", "key", "message"),
    [
        ({"always": "truth.probe.mas", "above": 1}, ".always", 'mean "truth.probe.mass"'),
        ({"at_end": "truth.prob.mass", "above": 1}, ".at_end", 'mean "truth.probe.mass"'),
        ({"always": "telemetry.nav.x", "above": 1}, ".always", "not a logged quantity"),
        ({"always": RANGE, "below": "1 deg"}, ".below", 'a length (m), but "1 deg" is an angle'),
        ({"always": RANGE, "below": "2 %"}, ".below", "is a plain number"),
        ({"always": RANGE, "below": "2 parsnips"}, ".below", "not a unit"),
        ({"always": RANGE, "below": True}, ".below", "expected a number"),
        ({"always": "truth.probe.position", "below": 1}, ".always", "use norm("),
        ({"always": RANGE}, ".always", "needs a limit"),
        ({"always": "1 < 2"}, ".always", "some logged quantity"),
        ({"always": "norm(", "below": 1}, ".always", "cannot read"),
        ({"alwyas": RANGE}, ".alwyas", 'did you mean "always"'),
        ({"below": 1}, "", "one of always, eventually and at_end"),
        ({"always": RANGE, "near": 1}, "", "go together"),
        ({"always": RANGE, "above": "1 km", "below": 5}, ".above", "nothing is above"),
        ({"always": RANGE, "below": 1, "after": "1 min", "until": 5}, ".until", "before after"),
    ],
)
def test_a_mistake_is_refused_before_the_run_with_its_key(table, key, message):
    with pytest.raises(InputError) as refusal:
        checks.validate(Scripted(checks={"c": table}))
    assert refusal.value.key == f"checks.c{key}"
    assert message in refusal.value.message


def test_a_check_on_telemetry_is_refused_once_the_packets_are_known(tmp_path):
    check = {"always": "telemetry.nav.eror", "below": 1}
    sim = Scripted(checks={"c": check}, flight_software={"rate": 10})
    checks.validate(sim)
    recorder = Recorder(tmp_path / "run.h5", sim)
    recorder.declare("telemetry/nav", np.dtype([("t", "f8"), ("error", "f4")]), {}, {})
    with pytest.raises(InputError, match=r'did you mean "telemetry\.nav\.error"'):
        recorder.start()
    recorder.close()
    assert not recorder.path.exists()
