import json
import math
import tomllib

import pytest

from rt_sim.scenario.loading import load_scenario
from tests.surface.yard import force_of_soil, sled, yard
from tools.bevameter import Bevameter
from tools.cli.main import execute


@pytest.mark.validate
def test_shear_tests_at_three_loads_lie_on_a_line_and_the_soil_can_be_used(tmp_path, capsys):
    file = tmp_path / "gravel.toml"
    assert execute(["fit-soil", "brazil_nut", "--across", "12", "--out", str(file), "--json"]) == 0
    fit = json.loads(capsys.readouterr().out)
    soil, (low, middle, high) = fit["soil"], fit["shear_strengths"]
    assert low < middle < high and fit["strength_error"] < 0.1
    assert 15 < math.degrees(soil["friction_angle"]) < 35 and soil["cohesion"] < 0.3 * low
    assert 0.48 < soil["density"] / 2500 < 0.62 and fit["gravity"] == pytest.approx(
        1.62e8 / 10000.01**2
    )
    assert tomllib.loads(file.read_text())["exponent"] == soil["exponent"]

    place = {"extends": str(file), "position": [0, 0, 1e4], "radius": 0.5, "cell": 0.002}
    plate = sled({"cylinder": [0.02, 0.1]}, [0, 0, 0.05], [0, 0, -0.01])
    sim = yard(gravity=0, soils={"gravel": place}, vehicles={"plate": plate})
    sim.step(100)
    modulus = soil["cohesive_modulus"] / 0.02 + soil["frictional_modulus"]
    expected = modulus * 0.01 ** soil["exponent"] * math.pi * 0.02**2
    assert force_of_soil(sim)[2] == pytest.approx(expected, rel=0.05)
    assert execute(["fit-soil", "brazil_nut", "--out", str(file)]) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.validate
def test_cohesion_between_grains_lifts_the_line():
    fits = [
        Bevameter(load_scenario("brazil_nut", {"sandbox.grains.cohesion": bond}), 16).fit()
        for bond in (0, 0.02)
    ]
    assert all(fit.strength_error < 0.1 for fit in fits)
    assert fits[1].soil["cohesion"] > fits[0].soil["cohesion"] + 0.1 * 0.02 / 0.0095**2


def test_a_scenario_with_no_sandbox_is_refused(capsys):
    assert execute(["fit-soil", "drop"]) == 2
    assert "sandbox: is required" in capsys.readouterr().err
