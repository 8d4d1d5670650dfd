"""What is generated from the declarations, and the shell's completion."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.toml_files import shipped
from tools.reference.keys import entries_of
from tools.reference.pages import pages

DOCS = Path(__file__).parents[2] / "docs"
TABLES = dict(Scenario.tables())


def test_the_pages_are_up_to_date():
    for name, text in pages().items():
        assert (DOCS / name).read_text("utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("path", [path for path in TABLES if not path.startswith("bodies.")])
def test_a_table_describes_every_key_and_no_other(path):
    tables = {other.removesuffix(".NAME") for other in TABLES}
    known = TABLES[path].known_keys()
    described = {key for entry in entries_of(TABLES[path]) for key in entry.keys}
    assert {k for k in known if f"{path}.{k}".lstrip(".") not in tables} <= described <= {*known}


@pytest.fixture
def checker(neohil):
    def checker(kind):
        jsonschema.Draft7Validator.check_schema(schema := json.loads(neohil("schema", kind)[1]))
        return jsonschema.Draft7Validator(schema)

    return checker


@pytest.mark.parametrize("shelf", ["scenarios", "benches", "campaigns", "lessons"])
def test_all_that_ships_fits_its_schema(checker, shelf):
    schema = checker(shelf.removesuffix("s").replace("benche", "bench"))
    for path in shipped(shelf).values():
        schema.validate(tomllib.loads(path.read_text("utf-8")))


def test_the_schema_of_a_bench_reaches_its_devices(checker):
    schema = checker("bench")
    assert schema.is_valid({"devices": {"probe": {"imu": {"sample": {"apid": 5}}}}})
    assert not schema.is_valid({"devices": {"probe": {"imu": {"sample": {"apd": 5}}}}})


def test_the_schema_explains_keys_and_marks_wrong_ones(checker):
    schema = checker("scenario")
    for path in shipped("vehicles").values():
        table = tomllib.loads(path.read_text("utf-8"))
        schema.validate({"vehicles": {"v": {k: table[k] for k in table.keys() - {"description"}}}})
    for wrong in ({"mas": 1}, {"frame": "x"}, {"devices": {"d": {"type": "imu", "thrust": 1}}}):
        assert not schema.is_valid({"vehicles": {"v": wrong}})
    mass = schema.schema["definitions"]["vehicles.Vehicle"]["properties"]["mass"]
    assert mass["description"].endswith("In kg.")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("neohil ca", ["campaign"]),
        ("neohil run lunar_", ["lunar_habitat", "lunar_traverse"]),
        ("neohil run drop --bench re", ["realtime"]),
        ("neohil campaign sh", ["shackleton"]),
        ("neohil console stu", ["stuck_thruster"]),
    ],
)
def test_the_shell_completes(neohil, monkeypatch, capfd, line, offered):
    monkeypatch.setenv("_NEOHIL_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", line)
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
    with pytest.raises(SystemExit):
        neohil()
    assert capfd.readouterr().out.split() == offered
