"""The four forms of the dictionary and the listing of packets, read by other people's tools."""

import json
import re
import subprocess

import numpy as np
import pytest
import space_packet_parser
import xmlschema

from fsw_bridge.dictionary import Dictionary
from tests.conftest import needs
from tests.runtime.benchtop import read_log
from tools.cli.main import execute

JPSS = "packets/J01_G011_LZ_2021-04-09T00-00-00Z_V01.DAT1"
THEIR_LAYOUT = """
[devices.sat.imu.sample]
apid = 0x2A1
fields = [
    { constant = 0xA5, type = "uint8" },
    { name = "delta_angle", parts = [2, 0, 1], type = "int24", scale = "0.01 urad" },
    { spare = 2 },
    { name = "delta_velocity", type = "float32", label = "int" },
]

[devices.sat.wheel_y]
sample.fields = [{ name = "speed", type = "uint16", scale = "0.2 rpm", offset = "-6000 rpm" }]
command = { apid = 0x2A1, fields = [{ name = "torque", type = "int16", scale = "1 uN*m" }] }
"""
BENCHES = {
    "ours": 'extends = "sil"',
    "theirs": '[link]\ncrc = "crc32"\nbyte_order = "little"\n' + THEIR_LAYOUT,
    "cfs": '[link]\nheader = "cfs"\n' + THEIR_LAYOUT.replace("{ apid", "{ function_code = 3, apid"),
}


@pytest.fixture
def neohil(capfd):
    def call(*words, status=0):
        assert execute([str(word) for word in words]) == status
        printed = capfd.readouterr()
        return (
            json.loads(printed.out)
            if "--json" in words
            else printed.out + printed.err * bool(status)
        )

    return call


@pytest.fixture(params=BENCHES)
def bench(request, tmp_path):
    (tmp_path / "bench.toml").write_text(BENCHES[request.param])
    return "--bench", tmp_path / "bench.toml"


@pytest.fixture
def fly(neohil, tmp_path):
    needs("cc")

    def run(*options):
        out = tmp_path / "run"
        neohil("run", "detumble", "--duration=3s", "--no-report", "--out", out, *options)
        return out

    return run


def traffic_of(run):
    """By docs/log.md."""
    data, packets = read_log(run / "run.h5")["log"]["traffic"].tobytes(), []
    while data:
        size = int.from_bytes(data[10:14], "little")
        packets.append(data[14 : 14 + size])
        data = data[14 + size :]
    return packets


def test_the_xtce_is_valid(neohil, bench, shared):
    schema = xmlschema.XMLSchema(shared("packets/SpaceSystem.xsd"))
    schema.validate(neohil("icd", "detumble", *bench, "--format", "xtce"))
    camera = ("--set", "bench.devices.spacecraft.camera.link=main")
    schema.validate(neohil("icd", "prox_ops", *camera, "--format", "xtce"))


def test_space_packet_parser_decodes_a_run_from_the_xtce_alone(neohil, fly, bench, tmp_path):
    run = fly(*bench)
    xtce = neohil("icd", "detumble", *bench, "--format", "xtce", "--run", run)
    (tmp_path / "icd.xml").write_text(xtce)
    definition = space_packet_parser.load_xtce(tmp_path / "icd.xml")
    packets = [definition.parse_bytes(raw) for raw in traffic_of(run)]
    log, is_scaled = read_log(run / "run.h5")["log"], "apid" in bench[1].read_text()

    def column(*names):
        return np.array([[p[name] for name in names] for p in packets if names[0] in p], float)

    parts = (1, 2, 0) if is_scaled else (0, 1, 2)
    turns = column(*(f"sat_imu_delta_angle_{part}" for part in parts))
    assert len(turns) == 58
    logged = log["devices/sat/imu"][:58]
    assert turns == pytest.approx(logged["delta_angle"], rel=0, abs=0.5e-8 * is_scaled)
    speeds = column("sat_wheel_y_speed")[:, 0]
    half_a_count = 0.1 * np.pi / 30 * (1 + 1e-6) * is_scaled
    assert speeds == pytest.approx(
        log["devices/sat/wheel_y"]["speed"][:30], abs=half_a_count, rel=0
    )
    torques = column("sat_wheel_y_command_torque")[:, 0]
    assert torques == pytest.approx(log["commands/sat/wheel_y"]["torque"], rel=1e-15, abs=0)
    assert abs(torques).max() > 1e-3
    assert (
        column("sat_tracker_valid")[:, 0].tolist()
        == log["devices/sat/tracker"]["valid"][:6].tolist()
    )
    assert (
        column("status_telemetry_rate_1")[:, 0].tolist()
        == log["telemetry/status"]["rate"][:, 1].tolist()
    )
    stamps = [
        p["SECONDS"] + p.get("FRACTION", 0) / 2**32 + p.get("SUBSECONDS", 0) / 2**16
        for p in packets
        if "sat_imu_delta_angle_0" in p
    ]
    assert stamps == pytest.approx(logged["t"], abs=2**-17)


@pytest.mark.parametrize("scenario", ["detumble", "prox_ops"])
def test_the_c_headers_sizes_and_offsets_are_pythons(neohil, bench, scenario, tmp_path):
    needs("cc")
    words = ("icd", scenario, *(bench if scenario == "detumble" else ()))
    (tmp_path / "icd.h").write_text(neohil(*words, "--format", "c"))
    lines, expected = [], []
    for layout in Dictionary.from_json(neohil(*words, "--json")):
        name = f"icd_{layout.name.replace('.', '_')}_{layout.role}"
        lines += [f"sizeof({name}_wire)", f"{name.upper()}_SIZE", f"{name.upper()}_APID"]
        expected += [layout.size, layout.size, layout.apid]
        members = [slot.name + "_" * (slot.name == "int") for slot in layout.slots]
        lines += [f"offsetof({name}_wire, {member})" for member in members]
        expected += layout.offsets
    body = "".join(f'printf("%d\\n", (int){line});' for line in lines)
    source = (
        f'#include <stddef.h>\n#include <stdio.h>\n#include "icd.h"\nint main(void) {{{body}}}\n'
    )
    (tmp_path / "main.c").write_text(source)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    subprocess.run(["cc", *strict, "main.c"], cwd=tmp_path, check=True)
    assert [*map(int, subprocess.check_output(tmp_path / "a.out").split())] == expected


def test_the_markdown_gives_each_slot_its_offset_and_its_scale(neohil, tmp_path):
    (tmp_path / "b.toml").write_text(BENCHES["cfs"])
    text = neohil("icd", "detumble", "--bench", tmp_path / "b.toml", "--format", "markdown")
    assert "| 0x2A1, function code 3 | 1 | command | sat.wheel_y | 2 | 10 |" in text
    assert (
        "| 1 | delta_angle | int24 × 3 | rad | parts 2, 0, 1 of delta_angle; 1e-08 × counts" in text
    )
    assert "| 0 | constant_0 | uint8 |  | Always 0xa5 |" in text


@pytest.mark.parametrize("form", ["xtce", "markdown"])
def test_a_name_stays_text(neohil, form):
    name = 'name="a *<b>[x](y) #1 &"'
    assert "<b>" not in neohil("icd", "wheel_turn", "--set", name, "--format", form)


def test_the_jpss_capture_splits_into_its_packets(neohil, shared):
    found = neohil("packets", shared(JPSS), "--json")
    assert (found["count"], found["damaged"], found["missing"]) == (7200, 0, 0)
    assert {(p["apid"], p["length"]) for p in found["packets"]} == {(11, 71)}
    theirs = space_packet_parser.ccsds_generator(shared(JPSS).read_bytes())
    assert [p["payload"] for p in found["packets"]] == [bytes(p)[6:].hex() for p in theirs]


def test_a_capture_with_a_hole_and_a_cut_end_says_so(neohil, shared, tmp_path):
    data = shared(JPSS).read_bytes()
    (tmp_path / "cut.bin").write_bytes(data[: 71 * 10] + data[71 * 13 : 71 * 20 + 30])
    found = neohil("packets", tmp_path / "cut.bin", "--problems", "--json")
    assert (found["count"], found["damaged"], found["missing"]) == (17, 1, 3)
    assert [p.get("gap") or p["error"] for p in found["packets"]] == [3, "its header says 71 bytes"]


def test_a_runs_traffic_shows_the_gaps_and_damage_that_faults_made(neohil, fly):
    place = 'at=1, until=2, link="main", direction="to_software"'
    fault = "events.{}={{" + place + ', fault="{}", packets="{}"}}'
    faults = [fault.format("a", "drop", "sat.imu"), fault.format("b", "corrupt", "sat.wheel_x")]
    run = fly(*(f"--set={fault}" for fault in faults))
    found, log = neohil("packets", run, "--json"), read_log(run / "run.h5")["log"]
    assert (found["damaged"], found["missing"]) == (10, 30)
    listed = neohil("packets", run, "--only", "sat.imu", "--json")["packets"]
    heard = log["devices/sat/imu"][:58]
    heard = heard[(heard["t"] < 1) | (heard["t"] >= 2)]
    assert [p["fields"]["delta_angle"] for p in listed] == heard["delta_angle"].tolist()
    assert [p["stamp"] for p in listed] == heard["t"].tolist()
    assert neohil("packets", run, "--link", "main", "--json") == found
    assert 'did you mean "main"' in neohil("packets", run, "--link", "mian", status=2)
    text = neohil("packets", run, "--problems")
    assert re.search(r"2\.000 s +main out +0x100 +sat\.imu +#39 .*\[20 missing before this\]", text)
    assert "[DAMAGED: its CRC or checksum is wrong]" in text


def test_a_framed_capture_is_decoded_by_its_scenario(neohil, fly, tmp_path):
    packets = traffic_of(fly())
    (tmp_path / "line.bin").write_bytes(b"noise" + b"\x1a\xcf\xfc\x1d".join([b"", *packets]))
    options = ("--scenario", "detumble", "--framing", "sync", "--json")
    found = neohil("packets", tmp_path / "line.bin", *options)
    assert (found["count"], found["damaged"]) == (len(packets), 1)
    assert {"sat.imu", "step", "done"} <= {p.get("name") for p in found["packets"]}


def test_a_file_with_no_packets_is_bad_input(neohil, tmp_path):
    (tmp_path / "notes.txt").write_text("These are not packets.\n" * 20)
    assert "notes.txt: there is no intact space packet" in neohil(
        "packets", tmp_path / "notes.txt", status=2
    )
    assert "No such file" in neohil("packets", tmp_path / "none.bin", status=2)
