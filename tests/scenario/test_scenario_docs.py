import re
import tomllib
from pathlib import Path

import pytest

from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.schema.scenario import Scenario

PAGE = (Path(__file__).parents[2] / "docs/scenarios.md").read_text()
TABLES = dict(Scenario.tables())
SOFTWARE = ("flight_software", "vehicles.NAME.flight_software")
ELSEWHERE = (*SOFTWARE, "checks.NAME", "vehicles.NAME.links.NAME.collider")
ELSEWHERE += ("vehicles.NAME.flight_software.map",)
ELSEWHERE += tuple(path for path in TABLES if path.startswith("bodies.") or ".colliders." in path)
ELSEWHERE += tuple(path for path in TABLES if path.endswith("collider.foundation"))
ELSEWHERE += tuple(path for path in TABLES if "links.NAME.collider." in path)
ELSEWHERE += ("vehicles.NAME.links.NAME.ring",)


@pytest.mark.parametrize("path", [path for path in TABLES if path not in ELSEWHERE])
def test_the_reference_has_every_key_and_no_other(path):
    with_a_heading = {other.removesuffix(".NAME") for other in TABLES} - {*SOFTWARE, "checks"}
    keys = {k for k in TABLES[path].known_keys() if f"{path}.{k}".lstrip(".") not in with_a_heading}
    heading = f"`[{path}]`" if path else "The top level"
    section = PAGE.split(f"### {heading}\n")[1].split("\n#")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(first_cells))) == keys


def test_the_examples_load(tmp_path, monkeypatch):
    whole, extending, event = map(tomllib.loads, re.findall("```toml\n(.*?)```", PAGE, re.DOTALL))
    assert scenario_from(whole | event).events["drift"].value == (0, 0, 2e-6)
    swapped = scenario_from(whole, {"vehicles.probe.devices.imu": "stim300"})
    assert swapped.devices["probe.imu"] != scenario_from(whole).devices["probe.imu"]
    monkeypatch.chdir(tmp_path)
    Path("itokawa.obj").touch()
    scenario = scenario_from(extending, {"checks.range": False})
    assert (scenario.flight_software, scenario.central_body.shape_units) == (None, 1000)
