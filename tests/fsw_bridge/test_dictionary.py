import codecs
import json
import math
import struct
from pathlib import Path

import pytest

from fsw_bridge.client import connect
from fsw_bridge.dictionary import Dictionary, Field
from fsw_bridge.errors import AddressError
from fsw_bridge.protocol import Description

STORED = Path(__file__).with_name("dictionary-1.json").read_bytes()


@pytest.fixture
def valve():
    return Description.decode(STORED).dictionary.find("command", "probe.valve")


@pytest.mark.parametrize(
    "text", [STORED, codecs.BOM_UTF8 + STORED, STORED.decode().encode("utf-16")]
)
def test_a_file_of_format_1_reads_and_keeps_its_version(text):
    assert json.loads(Description.decode(text).encode()) == json.loads(STORED)


def test_a_sample_is_a_named_tuple():
    layout = Description.decode(STORED).dictionary.find("sample", "probe.tracker")
    sample = layout.read(1.5, struct.pack(">4d?", 0.1, 0.2, 0.3, 0.4, True))
    assert (sample.t, sample.attitude, sample.valid) == (1.5, (0.1, 0.2, 0.3, 0.4), True)


def test_the_version_follows_the_layout_and_not_the_words():
    def version(name="x", **keys):
        dictionary = Dictionary()
        dictionary.define("sample", "a.b", {name: Field(**keys)})
        return dictionary.version

    changed = [version(), version("y"), version(unit="m"), version(count=2), version(type="int64")]
    assert len(set(changed)) == 5
    assert version(meaning="Reworded") == version()


def test_packing_takes_defaults_and_words(valve):
    assert valve.pack({"mode": "open"}) == struct.pack(">id", 1, 0.5)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"ontime": 1}, "no field 'ontime'"),
        ({"mode": "ajar"}, "not one of"),
        ({"mode": 1.5}, "int32"),
        ({"on_time": [1, 2]}, "on_time: 1 float64"),
    ],
)
def test_a_wrong_command_is_explained(valve, values, words):
    with pytest.raises(ValueError, match=words):
        valve.pack(values)


def test_values_out_of_range_are_named(valve):
    assert valve.fault_in((1, 0.0)) is None
    assert valve.fault_in((2, 0.0)) == "mode = 2 is above 1"
    assert valve.fault_in((0, -1.0)) == "on_time = -1 is below 0"
    assert "not finite" in valve.fault_in((0, math.nan))
    assert "not finite" in valve.fault_in((0, math.inf))


@pytest.mark.parametrize(("name", "field"), [("../truth", "x"), ("nav", "t"), ("nav", "a b")])
def test_telemetry_names_must_suit_the_log(name, field):
    with pytest.raises(ValueError, match="cannot be a name"):
        Dictionary().define("telemetry", name, {field: Field()})


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"[]",
        STORED[:300],
        STORED.replace(b'"int32"', b'"int16"'),
        STORED.replace(b'"format": 1', b'"format": 2'),
        STORED.replace(b'"protocol": 1', b'"protocol": 2'),
        STORED.replace(b'"count": 4', b'"count": -4'),
        STORED.replace(b'"apid": 256', b'"apid": 5'),
        STORED.replace(b'"role": "sample"', b'"role": 7'),
    ],
)
def test_a_bad_file_is_named(tmp_path, text):
    (tmp_path / "d.json").write_bytes(text)
    with pytest.raises(AddressError, match=r"d\.json: cannot be read"):
        connect(f"ipc://{tmp_path}/none", dictionary=tmp_path / "d.json")
