"""`neohil margin`, against control theory and against arithmetic."""

import json
import math
import sys

import pytest
import tomli_w

from tools.cli.main import execute

INERTIA, ROTOR, KP, KD, RATE = 0.05, 0.002, 4.0, 2.0, 50
"""The gains are for each unit of inertia."""
CONTROLLER = f"""
import math
from fsw_bridge.client import connect
with connect() as testbed:
    for step in testbed.steps():
        w, _, _, z = step.latest["sat.tracker"].attitude
        rate = -step.latest["sat.wheel"].speed * {ROTOR / INERTIA}  # Their momentum stays zero.
        acceleration = {KP} * 2 * math.atan2(z, w) + {KD} * rate
        step.command("sat.wheel", torque={INERTIA - ROTOR} * acceleration)
        step.cycles = 100_000
"""
SCENARIO = {
    "sim": {"rate": RATE, "duration": 100},
    "vehicles": {
        "sat": {
            "mass": 12,
            "inertia": [0.13, 0.10, INERTIA],
            "attitude": {"axis": [0, 0, 1], "angle": 0.01},
            "devices": {
                "tracker": {"type": "star_tracker"},
                "wheel": {"type": "reaction_wheel", "inertia": ROTOR, "max_torque": 0.01},
            },
        }
    },
    "flight_software": {"rate": RATE, "command": [sys.executable, "-c", CONTROLLER]},
    "checks": {
        "stable": {"always": "angle(truth.sat.attitude, [1, 0, 0, 0])", "below": 0.01, "after": 90}
    },
}


@pytest.fixture
def margin(tmp_path, capfd):
    def search(*options, status=0, **tables):
        (tmp_path / "pd.toml").write_text(tomli_w.dumps(SCENARIO | tables))
        words = ["margin", tmp_path / "pd.toml", "--out", tmp_path / "out", "--json", *options]
        assert execute([str(word) for word in words]) == status
        return json.loads(capfd.readouterr().out)

    return search


@pytest.mark.validate
def test_it_finds_the_delay_at_which_a_pd_loop_goes_unstable(margin, tmp_path):
    crossover = math.sqrt((KD**2 + math.sqrt(KD**4 + 4 * KP**2)) / 2)
    theory = math.atan2(KD * crossover, KP) / crossover
    held_and_computed = 0.5 / RATE + 1e-3
    found = margin("--vary", "latency")
    assert found["margin"] + held_and_computed == pytest.approx(theory, rel=0.03)
    assert found["margin"] == pytest.approx(theory, rel=0.05)
    assert found["margin"] < found["failing"] <= 1.02 * found["margin"]
    assert all(trial["passed"] == (trial["value"] <= found["margin"]) for trial in found["trials"])
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "margin.html",
        "passing",
        "failing",
    }


DEADLINES = {"on_time": {"always": "not processor.missed"}}
BRIEF = {"sim": {"rate": RATE, "duration": 0.5}, "checks": DEADLINES}


def test_the_slowest_clock_is_the_one_that_just_fits_a_step_in_its_period(margin):
    assert 5e6 <= margin("--tolerance", "0.1", **BRIEF)["margin"] <= 5.5e6


def test_a_bench_that_fails_as_it_is_learns_what_would_pass(margin):
    found = margin("--tolerance", "0.5", "--set", "bench.processor.clock=1MHz", status=1, **BRIEF)
    assert 5e6 <= found["margin"] <= 7.5e6


def test_the_lowest_baud_is_the_one_that_just_carries_the_traffic(margin):
    needed = RATE * (33 + 8 + 28 + 3 * 19) * 10
    found = margin("--vary", "baud", **BRIEF)
    assert found["failing"] < needed <= found["margin"] <= 1.02 * needed


def test_with_no_check_there_is_no_margin(margin):
    assert "checks: is required" in margin(status=2, checks={})["error"]


def test_a_dictionary_in_its_folder_is_not_lost(margin, tmp_path):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out/dictionary.json").write_text("{}")
    error = margin(status=2, checks={})["error"]
    assert mine.exists() and "--overwrite" in error
