import re
import tomllib
import typing
from pathlib import Path

import pytest

from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.schema.base import Section
from rt_sim.scenario.schema.scenario import Scenario

PAGE = (Path(__file__).parents[2] / "docs/scenarios.md").read_text()
ON_OTHER_PAGES = ("flight_software", "checks")


def tables(section, path=""):
    """Each table's heading and its keys, less those that are tables with their own heading."""
    inner = {}
    for name, field in section.model_fields.items():
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section) and name not in ON_OTHER_PAGES:
                named = typing.get_origin(field.annotation) is dict
                inner[name] = kind, f"{path}.{name}{'.NAME' * named}".lstrip(".")
    if not path.endswith("links.NAME.collider"):
        yield f"`[{path}]`" if path else "The top level", {*section.known_keys()} - {*inner}
    for kind, inner_path in inner.values():
        yield from tables(kind, inner_path)


@pytest.mark.parametrize(("heading", "keys"), list(tables(Scenario)))
def test_the_reference_has_every_key_and_no_other(heading, keys):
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
