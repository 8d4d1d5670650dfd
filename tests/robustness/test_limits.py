"""Each limit of docs/limits.md is refused by name."""

import gzip
import os

import pytest

from rt_sim.core import files
from rt_sim.core.errors import InputError
from rt_sim.geometry import mending
from rt_sim.geometry.formats import read_mesh
from rt_sim.scenario.loading import load_scenario
from tests.geometry.test_formats import TEXTS

BODY = {"mass": 1, "inertia": [1, 1, 1]}


def many(count, table):
    return {f"n{k}": table for k in range(count)}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("vehicles", many(1000, BODY), "1,001 vehicles"),
        ("bodies", many(101, {"gm": 1}), "101 further bodies"),
        ("vehicles.sat.links", many(10_001, BODY), "10,001 links"),
        ("vehicles.sat.devices", many(10_000, {"type": "imu"}), "10,005 devices"),
        ("sim.rate", "2 MHz", "at most 1000000 Hz"),
        ("sim.duration", "200 year", "at most"),
        ("vehicles.sat.devices.eye", {"type": "camera", "width": 40_000}, "at most 32768"),
        (
            "vehicles.sat.devices.eye",
            {"type": "camera", "field_of_view": 1, "width": 8000, "height": 8000},
            "pixels",
        ),
        ("flight_software.settings" + ".a" * 40, 1, "32 is the most"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_of_a_scenario(key, value, words):
    with pytest.raises(InputError, match=words):
        load_scenario("detumble", {key: value})


def test_of_extends(tmp_path):
    for k in range(40):
        (tmp_path / f"{k}.toml").write_text(
            f'extends = "{k - 1}.toml"' if k else 'extends = "drop"'
        )
    assert load_scenario(tmp_path / "20.toml").vehicles
    with pytest.raises(InputError, match="32 deep"):
        load_scenario(tmp_path / "39.toml")


def test_of_a_file_and_of_what_it_unpacks_to(tmp_path, monkeypatch):
    (path := tmp_path / "a.obj").touch()
    os.truncate(path, 3 << 30)
    with pytest.raises(InputError, match=r"a\.obj: holds over 2 GB"):
        read_mesh(path, 1.0)
    monkeypatch.setattr(files, "LARGEST_FILE", 1 << 20)
    path.write_bytes(gzip.compress(bytes(2 << 20)))
    with pytest.raises(InputError, match="holds over"):
        read_mesh(path, 1.0)


def test_of_facets(tmp_path, monkeypatch):
    monkeypatch.setattr(mending, "MOST_FACETS", 11)
    (tmp_path / "a.obj").write_text(TEXTS["obj of quads"])
    with pytest.raises(InputError, match="12 facets, and 11 is the most"):
        read_mesh(tmp_path / "a.obj", 1.0)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="No space"), files.written_whole(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
