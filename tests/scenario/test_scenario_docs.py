import re
import tomllib
from pathlib import Path

from rt_sim.scenario.loading import scenario_from

PAGE = (Path(__file__).parents[2] / "docs/scenarios.md").read_text()


def test_the_examples_load(tmp_path, monkeypatch):
    whole, extending, event = map(tomllib.loads, re.findall("```toml\n(.*?)```", PAGE, re.DOTALL))
    assert scenario_from(whole | event).events["drift"].value == (0, 0, 2e-6)
    swapped = scenario_from(whole, {"vehicles.probe.devices.imu": "stim300"})
    assert swapped.devices["probe.imu"] != scenario_from(whole).devices["probe.imu"]
    monkeypatch.chdir(tmp_path)
    Path("itokawa.obj").touch()
    scenario = scenario_from(extending, {"checks.range": False})
    assert (scenario.flight_software, scenario.central_body.shape_units) == (None, 1000)
