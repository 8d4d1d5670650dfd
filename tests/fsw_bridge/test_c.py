"""The C client and its example, on this machine and on the emulated board."""

import ctypes
import random
import subprocess

import numpy as np
import pytest

from fsw_bridge.framing import framing_of
from fsw_bridge.packets import Encoder, identity_of
from fsw_bridge.wire import CRC_SIZES, Wire
from rt_sim.core.errors import InputError
from rt_sim.runtime.avionics import calibration
from rt_sim.runtime.avionics.firmware import C_FOLDER, SAME_BITS
from rt_sim.scenario.loading import load_bench
from tests.conftest import needs
from tests.fsw_bridge.test_wire import SYNC, cut_frames, packets_of
from tests.runtime.benchtop import counts_of, read_log

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-O2"]
TASKS = ("processor", "tasks/control", "tasks/estimate", "tasks/report")


@pytest.fixture
def fly(testbed):
    needs("cc")

    def run(bench="sil", seconds=60, **keys):
        if bench == "qemu":
            needs("arm-none-eabi-gcc", "qemu-system-arm")
        bed = testbed("detumble", bench, {k.replace("__", "."): v for k, v in keys.items()})
        bed.run_for(seconds)
        return bed.finish() | read_log(bed.log)

    return run


def passed(run):
    return [check["passed"] for check in run["checks"]] == [True] * 3


@pytest.mark.parametrize(
    "link",
    [
        {"address": "udp"},
        {"address": "pty"},
        {"address": "ipc"},
        {"address": "zmq", "handshake": False},
        {"address": "udp", "header": "cfs", "byte_order": "little", "epoch": "cfs"},
        {"address": "tcp", "crc": "crc32", "epoch": "ccsds"},
        {"address": "pty", "framing": "cobs", "crc": "crc32", "parity": "even", "handshake": False},
        {"address": "pty", "framing": "sync", "header": "cfs", "crc": "crc16"},
    ],
    ids=lambda link: "-".join(map(str, link.values())),
)
def test_the_example_stops_the_spin_and_points(fly, link):
    run = fly(bench__link=link, bench__target__flags=STRICT, sim__epoch="2026-03-04T05:06:07.125Z")
    assert passed(run)
    assert counts_of(run["link"]) == {}
    assert [text for _, kind, text in run["events"] if kind == "print"] == [
        "the spin is stopped; turning to the target"
    ]


def test_it_flies_against_the_wall_clock_and_obeys_the_ground(fly):
    order = {"at": 4, "ground": "point", "arguments": {"attitude": [0.6, 0, 0.8, 0]}}
    keys = {"bench__speed": 10, "bench__realtime__priority": 0, "bench__link__address": "udp"}
    run = fly("realtime", events__turn=order, **keys)
    assert abs(np.dot(run["vehicles"]["sat"]["attitude"], [0.6, 0, 0.8, 0])) > np.cos(0.002)


def test_in_qemu_it_closes_the_loop_and_two_runs_count_the_same_instructions(fly):
    whole, again = fly("qemu"), fly("qemu", 15)
    assert passed(whole)
    assert (whole["processor"]["cycles"], whole["processor"]["cycles_per_instruction"]) == (
        "counted",
        1,
    )
    for path in TASKS:
        counted = again["log"][path]["cycles"]
        assert counted.tolist() == whole["log"][path]["cycles"][: len(counted)].tolist()
        assert 50 < counted.mean() < 10_000
    assert len(set(whole["log"]["tasks/control"]["cycles"])) > 1


def test_the_host_and_the_board_fly_the_same_bits(fly):
    board = fly("qemu", 10, bench__processor__cycles="declared")
    host = fly("sil", 10, bench__link__address="pty", bench__processor="cortex_m7")
    assert board["state_digest"] == host["state_digest"]


def on_the_board(source, tmp_path):
    """What a program prints there."""
    needs("arm-none-eabi-gcc", "qemu-system-arm")
    target, program = load_bench("qemu").target, str(tmp_path / "program.elf")
    words = [*target.compiler, SAME_BITS, f"-I{C_FOLDER}", source, *target.port, *target.flags]
    subprocess.run([*words, "-T", target.linker_script, "-lm", "-o", program], check=True)
    run = [word.replace("{firmware}", program).replace("{port}", "null") for word in target.run]
    return subprocess.run(run, capture_output=True, text=True, timeout=60, check=True).stdout


def test_the_board_counts_a_loop_of_known_length_to_the_instruction(tmp_path):
    (tmp_path / "loop.c").write_text(
        """#include <stdio.h>
        #include "neohil_port.h"
        __attribute__((noinline)) static unsigned long cost(unsigned rounds) {
            uint32_t start = neohil_port_work();
            __asm__ volatile("1: nop\\n subs %0, #1\\n bne 1b" : "+r"(rounds) : : "cc");
            return neohil_port_work() - start;
        }
        int main(void) { printf("%lu\\n", cost(1000001) - cost(1)); }"""
    )
    assert int(on_the_board(tmp_path / "loop.c", tmp_path)) == 3_000_000


def test_the_calibrations_workload_has_the_instructions_that_it_states(tmp_path):
    counted = int(on_the_board(calibration.WORKLOAD, tmp_path))
    # Other versions of the compiler differ a little.
    assert counted == pytest.approx(calibration.WORKLOAD_INSTRUCTIONS, rel=0.1)


def test_measured_cycles_need_a_calibration_and_then_follow_it(fly, monkeypatch, tmp_path):
    monkeypatch.setattr(calibration, "_file", lambda: tmp_path / "host.json")
    with pytest.raises(InputError, match=r"processor\.cycles: .*run `neohil doctor`"):
        fly(bench__processor__cycles="measured")
    speed = calibration.calibrate()
    processor = fly(seconds=5, bench__processor__cycles="measured")["processor"]
    assert processor["cycles_a_unit"] == pytest.approx(speed * 1.53 / 1e9)
    assert processor["tasks"]["control"]["load"] > 0


def test_a_watchdog_resets_the_board_and_it_flies_again(fly):
    slow = {"clock": "20 kHz", "on_miss": "watchdog", "boot_time": 0.5}
    run = fly("qemu", 2, bench__processor=slow)
    assert run["kinds"].count("watchdog") >= 2
    assert run["link"]["restarts"] == run["kinds"].count("watchdog")


def test_the_client_uses_no_heap_and_no_library(tmp_path):
    needs("cc", "nm")
    sources = [C_FOLDER / "neohil.c", C_FOLDER / "neohil_wire.c"]
    flags = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-r"]
    subprocess.run(["cc", *STRICT, *flags, *sources, "-o", tmp_path / "client.o"], check=True)
    wanted = subprocess.check_output(["nm", "-uj", tmp_path / "client.o"], text=True).split()
    assert wanted
    assert [name for name in wanted if not name.startswith(("neohil_port_", "_GLOBAL"))] == []


def test_a_mistake_in_the_source_is_shown_as_the_compiler_puts_it(fly, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return speed; }")
    with pytest.raises(InputError, match=r"(?s)flight_software\.sources: cc could not.*main\.c:1"):
        fly(flight_software__sources=[str(tmp_path / "main.c")])
    with pytest.raises(
        InputError, match=r"bench\.target\.compiler: no-cc is not .*apt install gcc"
    ):
        fly(bench__target__compiler="no-cc")


class CWire(ctypes.Structure):
    _fields_ = (
        ("dictionary", ctypes.c_uint32),
        ("start_ns", ctypes.c_int64),
        ("framing", ctypes.c_int),
        ("crc_size", ctypes.c_uint8),
        ("flags", ctypes.c_bool * 4),
    )


class CPacket(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint32),
        ("sequence", ctypes.c_uint16),
        ("t_ns", ctypes.c_int64),
        ("payload", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    needs("cc")
    file = tmp_path_factory.mktemp("c") / "wire.so"
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", C_FOLDER / "neohil_wire.c", "-o", file], check=True
    )
    loaded = ctypes.CDLL(file)
    loaded.neohil_parse.restype = ctypes.c_bool
    return loaded


@pytest.mark.parametrize(("header", "crc"), [("neohil", "crc16"), ("cfs", "crc32")])
@pytest.mark.parametrize("framing", ["slip", "cobs", "sync"])
def test_c_frames_as_python_does_and_finds_every_frame_among_noise(library, framing, header, crc):
    wire, rng = Wire(header, crc, framing=framing, start_ns=10**18 + 7), random.Random(3)
    number = ["none", "slip", "cobs", "sync"].index(framing)
    theirs = ctypes.byref(CWire(0, wire.start_ns, number, CRC_SIZES[crc], (header == "cfs",)))
    parser, frame = ctypes.create_string_buffer(4096), ctypes.create_string_buffer(4096)
    parts = [b"\xc0", b"\xdb", b"\0", b"\x1a\xcf\xfc\x1d", b"\xff" * 127, b"\x00\x40"]
    encoder, packet = Encoder(wire), CPacket()
    for _ in range(400):
        payload, noise = (b"".join(rng.choices(parts, k=rng.randrange(5))) for _ in range(2))
        is_command, t_ns = rng.random() < 0.5, rng.randrange(10**13)
        identity = identity_of(0x234, is_command, 9 * (is_command and header == "cfs"))
        raw = encoder.packet(identity, t_ns, payload)
        data = ctypes.create_string_buffer(payload)
        made = CPacket(
            identity, int.from_bytes(raw[2:4]), t_ns, ctypes.addressof(data), len(payload)
        )
        size = library.neohil_frame(theirs, ctypes.byref(made), frame)
        assert frame.raw[:size] == framing_of(wire).frame([raw])
        heard = [
            (packet.id, packet.t_ns, ctypes.string_at(packet.payload, packet.size))
            for byte in noise + frame.raw[:size]
            if library.neohil_parse(theirs, parser, byte, ctypes.byref(packet))
        ]
        assert heard == [(identity, wire.unpack(raw)[2] or 0, payload)]


@pytest.mark.parametrize("crc", ["crc16", "none"])
def test_in_c_a_frame_that_is_cut_short_does_not_cost_the_next_its_sync_word(library, crc):
    wire, packet = Wire(crc=crc, framing="sync"), CPacket()
    theirs = ctypes.byref(CWire(0, 0, 3, CRC_SIZES[crc]))
    (following,) = packets_of(wire, [b"following"])
    for cut in cut_frames(wire):
        parser = ctypes.create_string_buffer(4096)
        heard = [
            ctypes.string_at(packet.payload, packet.size)
            for byte in cut + SYNC + following
            if library.neohil_parse(theirs, parser, byte, ctypes.byref(packet))
        ]
        assert heard[-1:] == [b"following"]
