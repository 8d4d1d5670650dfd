import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.geometry import primitives
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from
from tests.rigs import record, simulate
from tools.cli.main import execute

LONG = ["single_wheel", "flexible_wheel", "rover", "brazil_nut", "winch_network"]
LONG += ["spike_in_grains", "screw_in_grains", "claws_in_grains", "touch_and_go_sandbox"]
FOUR = ["vehicles.rover.extends=rover_four", "vehicles.rover.position=[0,0,10000.386]"]
FOUR += ["checks.climbs=false", "checks.differential=false"]


def fly(folder, capsys, name, *settings, more=()):
    options = [part for setting in settings for part in ("--set", setting)]
    status = execute(["run", name, "--out", str(folder / "run"), "--json", *options, *more])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "name", ["anchoring", *(pytest.param(name, marks=pytest.mark.validate) for name in LONG)]
)
def test_it_passes_every_check(tmp_path, capsys, name):
    status, summary = fly(tmp_path, capsys, name)
    assert status == 0 and summary["checks"] and all(c["passed"] for c in summary["checks"])


@pytest.mark.validate
def test_the_rover_with_four_wheels_arrives_too(tmp_path, capsys):
    status, summary = fly(tmp_path, capsys, "rover", *FOUR)
    assert status == 0 and all(check["passed"] for check in summary["checks"])


def test_a_rover_is_sent_round_a_corner_and_its_report_shows_the_tracks(tmp_path, capsys):
    go = 'events.go={ at = 0.5, ground = "drive_to", arguments = { x = 0.25, y = -0.6 } }'
    keys = [*FOUR, go, "vehicles.rover.devices.rear_camera=false", "soils.field.cell=2cm"]
    keys += ["flight_software.settings={ waypoints = [], drive_speed = 0.2 }", "checks=false"]
    status, summary = fly(tmp_path, capsys, "rover", *keys, more=["--duration", "13 s"])
    x, y, _ = summary["vehicles"]["rover"]["position"]
    assert status == 0 and math.hypot(x - 0.25, y + 0.6) < 0.25
    assert np.linalg.norm(summary["vehicles"]["rover"]["velocity"]) < 0.01
    assert "Blue is sunk, by up to" in (tmp_path / "run/report.html").read_text()


def test_the_report_draws_the_force_chains(tmp_path, capsys):
    assert (
        fly(tmp_path, capsys, "brazil_nut", "sandbox.shake=false", more=["--duration", "0.2"])[0]
        == 0
    )
    assert "0.2 s: the strongest contact bears" in (tmp_path / "run/report.html").read_text()


def test_a_flexible_wheel_flattens_and_sinks_less_than_a_rigid_one():
    soft = rt_sim.load("flexible_wheel")
    rigid = rt_sim.load("single_wheel", {"vehicles.rig.links.wheel.colliders.grouser": False})
    for sim in (soft, rigid):
        sim.step(100)
    assert soft.streams["links/rig/segment_1"].read()["joint"].max() > 0.01
    deepest = [sim.streams["soils/bin/totals"].read()["deepest"][-1] for sim in (soft, rigid)]
    assert 0 < deepest[0] < deepest[1]


ARM = {"joint": "revolute", "axis": [0, 1, 0], "mass": 1}


@pytest.mark.parametrize("ratio", [-1, 2.5])
def test_a_coupling_rings_at_the_frequency_of_its_two_inertias(ratio):
    one = ARM | {"inertia": [0.2] * 3, "coupling": {"link": "two", "ratio": ratio, "stiffness": 30}}
    links = {"one": one | {"initial": 0.1}, "two": ARM | {"inertia": [0.5] * 3}}
    sim = simulate(vehicles={"a": {"mass": 1e9, "inertia": [1e9] * 3, "links": links}})
    sim.step(200)
    first, second = (sim.streams[f"links/a/{name}"].read() for name in links)
    expected = 0.1 * np.cos(math.sqrt(30 * (1 / 0.2 + ratio**2 / 0.5)) * first["t"])
    assert first["joint"] - ratio * second["joint"] == pytest.approx(expected, abs=2e-4)
    assert 0.2 * ratio * first["joint_rate"] == pytest.approx(-0.5 * second["joint_rate"], abs=1e-7)


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"coupling": {"link": "tow", "stiffness": 1}}, "coupling.link"),
        ({"coupling": {"link": "one", "stiffness": 1}}, "coupling"),
        ({"coupling": {"link": "two", "stiffness": 1, "ratio": 0}}, "coupling.ratio"),
        ({"coupling": {"link": "two", "stiffness": 1e16}}, "coupling.stiffness"),
        ({"collider": {"sphere": 1, "ring": {"count": 2}}}, "collider.ring"),
    ],
)
def test_a_bad_coupling_or_ring_is_refused_by_its_key(keys, key):
    arm = ARM | {"inertia": [1] * 3}
    with pytest.raises(InputError) as refusal:
        simulate(
            vehicles={
                "a": {"mass": 1, "inertia": [1] * 3, "links": {"one": arm | keys, "two": arm}}
            }
        )
    assert refusal.value.key == f"vehicles.a.links.one.{key}"


def test_a_ring_repeats_a_link_evenly_round_a_skew_axis():
    spoke = {"joint": "prismatic", "axis": [1, 0, 0], "position": [1, 0, 0], "initial_rate": 1}
    spoke |= {"mass": 1, "inertia": [1] * 3, "ring": {"count": 3, "axis": [1, 1, 1]}}
    sim = simulate(vehicles={"a": {"mass": 1e9, "inertia": [1e9] * 3, "links": {"s": spoke}}})
    ends = [record(sim, f"links/a/s_{number}", 1)[0] for number in (1, 2, 3)]
    assert [end["position"] / (1 + end["t"]) for end in ends] == pytest.approx(np.eye(3), abs=1e-7)


def test_a_helix_is_closed_and_has_the_volume_of_its_flight():
    mesh = primitives.helix((0.01, 0.05), 0.04, 1.5, 0.003, 180)
    assert mesh.closed
    assert mesh.solid.volume == pytest.approx(1.5 * math.pi * (0.05**2 - 0.01**2) * 0.003, rel=1e-3)


@pytest.mark.parametrize(
    ("page", "table", "column"),
    [("soil", "soils/field/totals", "deepest"), ("sandbox", "sandbox/state", "contacts")],
)
def test_the_example_in_the_docs_flies(page, table, column):
    text = (Path(__file__).parents[2] / f"docs/{page}.md").read_text()
    sim = Simulation(scenario_from(tomllib.loads(text.split("```toml")[1].split("```")[0])))
    sim.step(100)
    assert sim.streams[table].read()[column][-1] > 0
