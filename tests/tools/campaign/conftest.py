import json

import pytest
import tomli_w

from tests.tools.console.conftest import browser, visit  # noqa: F401

MODELS = """
import os
import time

from rt_sim.core.device import ForceModel
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Vec3


class Terms(Record):
    mood: float = field("", "1 crashes, 2 hangs, 3 raises")
    pause: float = field("s", "Of the wall clock")


class Weight(ForceModel):
    Parameters = Terms
    compiled = False

    @staticmethod
    def apply(parameters, load, world):
        load.force = Vec3(0.0, 0.0, -2.0 * load.mass)
        time.sleep(parameters.pause + 100 * (parameters.mood == 2))
        if parameters.mood == 1:
            os._exit(11)
        if parameters.mood == 3:
            raise ValueError("=cmd|' /C calc'!A0")
"""
SCENARIO = {
    "sim": {"rate": 1, "duration": 2},
    "vehicles": {
        "ball": {
            "mass": 1,
            "inertia": [1, 1.2, 1.5],
            "forces": {"weight": {"type": "models.py:Weight"}},
            "devices": {"fix": {"type": "position_fix", "noise": 1}},
        }
    },
}
CAMPAIGN = {
    "scenario": "throw.toml",
    "seed": 5,
    "cases": 40,
    "inputs": {
        "up": {"key": "vehicles.ball.velocity[2]", "normal": ["250 cm/s", "0.5 m/s"]},
        "mass": {"key": "vehicles.ball.mass", "uniform": ["500 g", "3 kg"]},
    },
    "metrics": {
        "height": {"at_end": "truth.ball.position.z"},
        "fix": {"at_end": "devices.ball.fix.position"},
    },
    "envelopes": {"height": "truth.ball.position.z"},
    "criteria": {"aloft": "metrics.height > 0"},
}


@pytest.fixture
def written(tmp_path):
    """Writes a campaign of throws, whose height at the end is 2 v - 4, and gives its path."""
    (folder := tmp_path / "mine").mkdir()
    (folder / "models.py").write_text(MODELS)
    (folder / "throw.toml").write_text(tomli_w.dumps(SCENARIO))

    def write(inputs=(), **keys):
        table = CAMPAIGN | keys | {"inputs": CAMPAIGN["inputs"] | dict(inputs)}
        kept = {key: value for key, value in table.items() if value is not None}
        (folder / "c.toml").write_text(tomli_w.dumps(kept))
        return str(folder / "c.toml")

    return write


@pytest.fixture
def campaign(neohil):
    def run(*words):
        status, out, _ = neohil("campaign", *map(str, words), "--json")
        return json.loads(out) | {"status": status}

    return run
