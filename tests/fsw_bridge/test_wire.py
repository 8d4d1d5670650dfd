"""Headers, CRCs, epochs and framings, against published bytes and other people's code."""

import random
import struct
from collections import Counter

import pytest
from fastcrc import crc16, crc32
from spacepackets.ccsds import SpacePacketHeader

from fsw_bridge.framing import Cobs, SyncWord, framing_of
from fsw_bridge.packets import Decoder, Encoder, identity_of
from fsw_bridge.wire import Wire
from rt_sim.scenario.epochs import nanoseconds_since, read_epoch

FRAMINGS = ["slip", "cobs", "sync"]
SYNC = bytes.fromhex("1ACFFC1D")


def packets_of(wire, payloads):
    encoder = Encoder(wire)
    return [encoder.packet(identity_of(0x300, True), 0, payload) for payload in payloads]


def test_the_cfs_no_op_has_its_published_bytes():
    wire = Wire("cfs", "none")
    no_op = Encoder(wire).packet(identity_of(6, is_command=True), 0, b"")
    assert no_op == bytes.fromhex("18 06 C0 00 00 01 00 20")
    assert wire.unpack(no_op) == (0x1806, 0xC000, None, b"")
    assert wire.unpack(no_op[:-1] + b"\0") is None
    assert Wire("cfs", "none", checksum=False).unpack(no_op[:-1] + b"\0") is not None


def test_a_cfs_function_code_tells_commands_apart_and_they_share_one_count():
    wire = Wire("cfs", "none")
    encoder, counts = Encoder(wire), Counter()
    raws = [encoder.packet(identity_of(6, True, code), 0, b"ab") for code in (2, 5, 2)]
    assert [(raw[3], raw[6]) for raw in raws] == [(0, 2), (1, 5), (2, 2)]
    decoder = Decoder(counts, wire)
    assert [decoder.decode(raw)[0] for raw in raws] == [0x21806, 0x51806, 0x21806]
    assert not counts


def test_cfs_telemetry_has_sixteen_bytes_of_header():
    wire = Wire("cfs", "none", start_ns=1000 * 10**9)
    raw = Encoder(wire).packet(identity_of(0x123), 2_250_000_000, b"xyz")
    assert SpacePacketHeader.unpack(raw).packet_len == len(raw) == 19
    assert struct.unpack(">IH4s3s", raw[6:]) == (1002, 0x4000, bytes(4), b"xyz")
    assert wire.unpack(raw)[2:] == (2_250_000_000, b"xyz")


@pytest.mark.parametrize("header", ["neohil", "cfs", "primary"])
@pytest.mark.parametrize(
    ("crc", "size", "function", "check"),
    [("crc16", 2, crc16.ibm_3740, 0x29B1), ("crc32", 4, crc32.iso_hdlc, 0xCBF43926)],
)
def test_a_crc_ends_the_packet_and_catches_every_flipped_bit(header, crc, size, function, check):
    wire = Wire(header, crc)
    (raw,) = packets_of(wire, [b"payload"])
    assert function(b"123456789") == check
    assert raw[-size:] == function(raw[:-size]).to_bytes(size)
    assert SpacePacketHeader.unpack(raw).packet_len == len(raw)
    assert wire.unpack(raw)[3] == b"payload"
    flipped = [(int.from_bytes(raw) ^ 1 << bit).to_bytes(len(raw)) for bit in range(8 * len(raw))]
    assert not any(map(wire.unpack, flipped))


@pytest.mark.parametrize(
    ("epoch", "start", "seconds"),
    [
        ("unix", "2001-09-09T01:46:40Z", 10**9),
        ("gps", "2011-09-14T01:46:25Z", 10**9),  # The billionth GPS second.
        ("j2000", "2000-01-01T11:58:55.816Z", 0),
        ("ccsds", "2017-01-01T00:00:00Z", 21_550 * 86_400 + 37),
        ("cfs", "1980-01-06T00:00:00Z", 5 * 86_400 + 19),
        ("2016-12-31T23:00:00Z", "2017-01-01T01:00:00Z", 7201),
        ("2017-01-01T00:00:37 TAI", "2017-01-01T00:00:00.25Z", 0.25),
    ],
)
def test_an_epoch_counts_leap_seconds_as_its_scale_does(epoch, start, seconds):
    assert nanoseconds_since(read_epoch(epoch), start) == seconds * 10**9


def test_cobs_is_as_in_its_paper():
    assert Cobs().frame([bytes.fromhex("11220033")]).hex() == "00031122023300"


@pytest.mark.parametrize("framing", [*FRAMINGS, "none"])
def test_awkward_packets_survive_being_read_in_any_pieces(framing):
    wire, rng = Wire(framing=framing), random.Random(1)
    parts = [b"\xc0", b"\xdb", b"\xdc", b"\0", SYNC, SYNC[:3], b"\xff" * 130]
    payloads = [b"".join(rng.choices(parts, k=rng.randrange(8))) for _ in range(300)]
    packets = packets_of(wire, [bytes(range(256)), *payloads])
    stream = framing_of(wire).frame(packets)
    for size in (1, 7, 100, len(stream)):
        reader = framing_of(wire)
        pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
        assert [frame for piece in pieces for frame in reader.feed(piece)] == packets


@pytest.mark.parametrize("crc", ["crc16", "none"])
@pytest.mark.parametrize("framing", FRAMINGS)
def test_after_any_flipped_bit_each_of_the_next_seven_frames_arrives_at_once(framing, crc):
    wire = Wire(crc=crc, framing=framing)
    first, *seven = packets_of(wire, [bytes([n]) * 8 for n in range(8)])
    frame = framing_of(wire).frame([first])
    for bit in range(8 * len(frame)):
        reader = framing_of(wire)
        reader.feed((int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame)))
        assert all(reader.feed(reader.frame([packet]))[-1] == packet for packet in seven)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_with_a_byte_in_a_thousand_corrupted_all_intact_frames_arrive_and_no_other(framing):
    wire, rng = Wire(crc="crc32", framing=framing), random.Random(2)
    packets = packets_of(wire, [struct.pack(">Id", n, rng.random()) for n in range(100_000)])
    reader, stream, intact = framing_of(wire), bytearray(), []
    until_damage = 0
    for packet in packets:
        frame = bytearray(whole := reader.frame([packet]))
        while until_damage < len(frame):
            frame[until_damage] ^= rng.randrange(1, 256)
            until_damage += 1 + int(rng.expovariate(1 / 999.5))
        until_damage -= len(frame)
        stream += frame
        intact += [packet] * (frame == whole)
    pieces = (bytes(stream[start : start + 1000]) for start in range(0, len(stream), 1000))
    arrived = [frame for piece in pieces for frame in reader.feed(piece) if wire.unpack(frame)]
    assert 95_000 < len(intact) < 97_500
    assert set(intact) <= set(arrived) <= set(packets)
    assert len(arrived) == len(set(arrived))


def test_sync_words_with_long_lengths_cost_a_bounded_number_of_checks_a_byte():
    checked = []

    class Counting:
        crc = "crc32"

        @staticmethod
        def unpack(raw):
            checked.append(len(raw))

    for spacing in (0, 30, 1000, 7000):
        noise = (SYNC + b"\x08\x00\xc0\x00\xff\xff" + bytes(spacing)) * (400_000 // (spacing + 10))
        reader = SyncWord(Counting)
        checked.clear()
        for start in range(0, len(noise), 64):
            reader.feed(noise[start : start + 64])
            assert len(reader.unfinished) < 80_000
        assert sum(checked) < 100 * len(noise)


def cut_frames(wire):
    """Frames that have lost their ends. In one, the byte lost is the first of a sync word."""
    packets = packets_of(wire, [b"cut" + number.to_bytes(2) for number in range(4000)])
    alike = next(packet for packet in packets if packet[-1] == SYNC[0])
    return [SYNC + packet[:-lost] for packet in (packets[1], alike) for lost in range(1, 8)]


@pytest.mark.parametrize("crc", ["crc16", "none"])
def test_a_frame_that_is_cut_short_does_not_cost_the_next_its_sync_word(crc):
    wire = Wire(crc=crc, framing="sync")
    (following,) = packets_of(wire, [b"following"])
    for cut in cut_frames(wire):
        stream = cut + SYNC + following
        for size in (1, 2, 3, len(stream)):
            reader = SyncWord(wire)
            pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
            assert [frame for piece in pieces for frame in reader.feed(piece)][-1] == following


def test_a_frame_that_ends_like_a_sync_word_leaves_nothing_over():
    wire = Wire(crc="none", framing="sync")
    reader = SyncWord(wire)
    for packet in packets_of(wire, [SYNC[:length] for length in (1, 2, 3, 0)]):
        assert [f for byte in SYNC + packet for f in reader.feed(bytes([byte]))] == [packet]
        assert not reader.unfinished


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_a_packet_that_lost_its_sync_word_is_never_taken(piece):
    wire = Wire(framing="sync")
    packets = [wire.pack(0x123, 0xC000 + n, 5, b"payload") for n in range(3)]
    reader = framing_of(wire)
    stream = reader.frame(packets[:1]) + packets[1] + reader.frame(packets[2:])
    frames = [f for k in range(0, len(stream), piece) for f in reader.feed(stream[k : k + piece])]
    assert [frame for frame in frames if wire.unpack(frame)] == packets[::2]
