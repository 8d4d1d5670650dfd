"""The lunar scenarios, their vehicles, the survey and the study."""

import itertools
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from playwright.sync_api import expect

from benchmarks.operating import Operated
from rt_sim.analysis import Survey
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import load_scenario, scenario_from
from tests.devices.rig import record, rotation
from tests.operations.moon import BODY, raster
from tests.tools.console.conftest import browser, visit  # noqa: F401
from tools.campaign.plan import Plan
from tools.campaign.store import read_results
from tools.cli.main import execute

ARMS = range(1, 7)


def command(capfd, *words):
    status = execute([*map(str, words), "--json"])
    return status, json.loads(capfd.readouterr().out)


def test_the_habitat_lives_through_its_month(tmp_path, capfd):
    assert command(capfd, "run", "lunar_habitat", "--out", tmp_path)[0] == 0
    with Log(tmp_path) as log:
        lights = np.array([log.tables[f"light/habitat/panel_{k}"].read() for k in ARMS])
        sun, made = (
            log.tables["sight/sun/habitat"].read(),
            log.tables["devices/habitat/panel_1"].read(),
        )
    assert len(sun) == 721 and np.degrees(lights["incidence"]).max() < 3
    assert made["power"] == pytest.approx(
        3200 * lights[0]["lit_share"] * np.cos(lights[0]["incidence"])
    )
    in_the_open = lights["lit_share"][:, sun["share"] == 1].mean(axis=0)
    assert 0.6 < in_the_open.min() < 0.9 < in_the_open.mean() < 0.99, "the panels shade one another"
    assert "The ground is made" in (tmp_path / "report.html").read_text()


def test_the_habitats_arms_keep_clear_and_upright_as_they_move():
    """On a body that turns in two hours, so that most rows fall within a move."""
    habitat = {
        "extends": "lunar_habitat",
        "motion": "prescribed",
        "upright": True,
        "thermal": False,
    }
    habitat |= {"latitude": "90 deg", "longitude": 0, "height": 0}
    body = {"shape": "box", "extents": [99, 99, 99], "density": 2000, "spin_period": "2 h"}
    tables = {"sim": {"step": 10, "duration": 7200}, "sun": {"direction": [1, 0.2, 0.02]}}
    sim = Simulation(scenario_from(tables | {"central_body": body, "vehicles": {"h": habitat}}))
    rolls, elbows = (
        record(sim, 7200 * (k == "roll"), *(f"links/h/{k}_{n}" for n in ARMS))
        for k in ("roll", "elbow")
    )
    tops, feet = (np.array([rows["position"] for rows in each]) for each in (rolls, elbows))
    assert np.ptp(elbows[0]["joint"]) > 0.7 and tops[..., 2].min() > 49.5 + 3.5
    for rows in rolls:
        assert rotation(rows["attitude"]).apply([0, 0, 1])[:, 2] == pytest.approx(1)
    for one, other in itertools.permutations(range(6), 2):
        boom = np.linspace(feet[other], tops[other], 15)
        gaps = np.linalg.norm((boom - tops[one])[..., :2], axis=2)
        # A panel sweeps a cylinder of 1 m, and a boom is 12 cm thick.
        assert gaps[-1].min() > 3 and gaps.min() > 1.1
        own = np.linspace(feet[one], tops[one], 15)
        assert np.linalg.norm(boom[:, None] - own, axis=3).min() > 0.5


def test_the_traverse_trades_the_sun_for_the_earth(tmp_path, capfd):
    assert command(capfd, "run", "lunar_traverse", "--out", tmp_path)[0] == 0
    with Log(tmp_path) as log:
        sun, earth, lander, relay = (
            log.tables[f"sight/{path}"].read()["visible"]
            for path in ("sun/scout", "earth/scout", "between/scout/lander", "between/scout/relay")
        )
        charge, ground = (
            log.tables["power/scout"].read()["charge"],
            log.tables["heat/scout/ground"].read(),
        )
    assert (
        earth[~sun].mean() > 0.9
        and lander[0]
        and not lander[~sun].any()
        and 0.1 < relay.mean() < 0.5
    )
    assert not sun[charge.argmin() - 12] and charge[-1] == 1
    assert ground["temperature"][~sun].min() < 130 < 230 < ground["temperature"][sun].max()
    assert "scout: route" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "height", "wheels", "radius", "mass"),
    [
        ("scout", 0.385, 4, 0.13, 110),
        ("walker", 1.55, 6, 0.35, 850),
        ("carrier", 1.0, 12, 0.35, 1900),
    ],
)
def test_each_rover_drives_on_its_wheels(name, height, wheels, radius, mass):
    rover = {"extends": f"lunar_{name}", "position": [0, 0, 1e4 + height + 1e-3], "thermal": False}
    tables = {"sim": {"rate": 100, "duration": 9}, "central_body": {"extends": "lunar_yard"}}
    rover["devices"] = {"thermometer": False} if name == "scout" else {}
    sim = Simulation(
        scenario_from(tables | {"vehicles": {"r": rover}, "contact": {"law": "rigid"}})
    )
    links = sim.scenario.vehicles["r"].links
    driven = [key for key, link in links.items() if link.axis == (0, 1, 0) and not link.limits]
    for key in driven:
        sim.devices[f"r.{key}"].command(mode="rate", rate=0.5)
    truth = record(sim, 2.5, "truth/r")
    assert (len(driven), truth["mass"][0]) == (wheels, mass)
    assert truth["velocity"][-80:, 0].mean() == pytest.approx(0.5 * radius, rel=0.1)
    assert truth["position"][-1, 1:] == pytest.approx([0, 1e4 + height], abs=0.08)


def test_a_survey_writes_its_maps_and_marks_what_was_filled(tmp_path, capfd):
    heights = np.zeros((60, 60))
    heights[:30, 30:], heights[40:50, 10:20] = 400, np.nan
    terrain = raster(tmp_path, heights)
    (tmp_path / "s.toml").write_text(
        tomli_w.dumps(
            {
                "extends": "lunar_habitat",
                "central_body": {"terrain": terrain},
                "vehicles": {"habitat": {"latitude": "-89.93 deg", "longitude": "225 deg"}},
            }
        )
    )
    words = "survey", tmp_path / "s.toml", "--size", "5km", "--pixels", 25, "--out", tmp_path / "a"
    status, found = command(capfd, *words)
    maps, horizon = (
        np.loadtxt(tmp_path / "a" / f"{n}.csv", delimiter=",", skiprows=1)
        for n in ("maps", "horizon")
    )
    site = maps[np.hypot(maps[:, 0] + 89.93, maps[:, 1] - 225).argmin()]
    assert (
        status == 0
        and 0.3 < found["earth"] < 0.7
        and site[5] == pytest.approx(found["earth"], abs=0.02)
    )
    assert maps[:, 3].sum() == pytest.approx(25, abs=3) and site[3] == 1
    assert horizon[horizon[:, 1].argmax(), 0] == pytest.approx(180, abs=5)
    assert "Red cells were missing" in (tmp_path / "a/survey.html").read_text()
    assert execute([*map(str, words)]) == 2 and "--overwrite" in capfd.readouterr().err
    assert execute([*map(str, words), "--overwrite", "--latitude=3deg", "--longitude=0"]) == 2
    assert "off the map" in capfd.readouterr().err


def test_a_small_body_is_surveyed_by_its_shape():
    body = {"shape": "ellipsoid", "extents": [200, 200, 200], "density": 2000, "spin_period": 1e4}
    tables = {"sim": {"duration": 1e4}, "sun": {"direction": [1, 0, 0.5]}, "central_body": body}
    survey = Survey(scenario_from(tables | {"vehicles": {"v": BODY | {"position": [0, 0, 900]}}}))
    chart = survey.chart(0.4, 1.0, 0.0, 80.0, 9)
    assert chart.lit == pytest.approx(np.arccos(-0.5 * np.tan(chart.latitude)) / np.pi, abs=0.03)
    assert chart.earth is None


def test_the_study_is_the_papers():
    plan = Plan("shackleton")
    values = [plan.sampler.values(case) for case in range(plan.sampler.cases)]
    heights = [each["height"] for each in values]
    assert (len(values), len({(v["latitude"], v["longitude"]) for v in values})) == (200, 30)
    assert 0 < min(heights) < 0.2 and 29.8 < max(heights) < 30
    flown = tomllib.loads(plan.parcel.bases[0].scenario)
    habitat = load_scenario("lunar_habitat").vehicles["habitat"]
    assert (flown["sim"]["duration"], flown["sim"]["rate"]) == (720 * 3600, 1 / 3600)
    assert flown["sim"]["epoch"] == "2011-03-07T01:00:00Z"
    assert (habitat.battery.capacity, habitat.battery.charge, habitat.battery.base_load) == (
        3.6e8,
        0.5,
        200,
    )


def test_the_browser_gives_the_four_views(tmp_path, capfd, visit):  # noqa: F811
    two = (
        "--set",
        "rows={ site = [4, 9], latitude = ['-89.5 deg', '-89.6 deg'], longitude = [0.1, 1] }",
    )
    command(capfd, "campaign", "shackleton", "--set", "cases=6", *two, "--out", tmp_path / "a")
    results = read_results(tmp_path / "a/results.h5")
    assert results.sheets["metrics"].units["energy"] == "J" and not results.reasons
    assert (
        results.column("envelopes", "energy")[:, -1] == results.column("metrics", "energy")
    ).all()
    with Operated(tmp_path / "a") as console:
        page = visit(console, "engineer")
        expect(page.locator("#scatter .point")).to_have_count(6)
        expect(page.locator("#scatter")).to_contain_text("inputs.site")
        expect(page.locator("#selection")).to_contain_text("inputs.height")
        expect(page.locator("#selection .point")).to_have_count(3)
        for name in ("power", "energy"):
            expect(page.locator(f'[data-history="{name}"] .trace')).to_have_count(3)


def test_the_manuals_examples(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ldem_4.img").symlink_to(shared("terrain/ldem_4.img"))
    pages = [
        Path(__file__).parents[2] / "docs" / name
        for name in ("terrain.md", "surface-operations.md", "heat.md")
    ]
    for page in pages:
        for example in page.read_text().split("```toml\n")[1:]:
            sim = Simulation(scenario_from(tomllib.loads(example.split("```")[0])))
            sim.step(sim.total_frames)
            assert sim.time == sim.scenario.sim.duration
