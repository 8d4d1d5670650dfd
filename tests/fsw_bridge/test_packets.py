import struct
from collections import Counter
from fractions import Fraction

from fastcrc import crc16
from hypothesis import given, settings
from hypothesis import strategies as st
from spacepackets.ccsds import PacketType, SequenceFlags, SpacePacketHeader

from fsw_bridge.dictionary import Dictionary, Field
from fsw_bridge.packets import Decoder, Encoder, Reassembler, identity_of, split

seeded = settings(derandomize=True, deadline=None, database=None)


def test_a_packet_parses_in_spacepackets():
    fields = {"force": Field("N"), "axis": Field(count=2, type="int16"), "on": Field(type="bool")}
    layout = Dictionary().define("command", "a.b", fields)
    encoder = Encoder()
    encoder.packet(layout.identity, 0, b"")
    payload = layout.pack({"force": -1.5, "axis": (258, -2), "on": True})
    raw = encoder.packet(layout.identity, 10**9, payload)

    header = SpacePacketHeader.unpack(raw)
    assert (header.ccsds_version, header.packet_type, header.apid) == (0, PacketType.TC, 0x300)
    assert (header.seq_flags, header.seq_count) == (SequenceFlags.UNSEGMENTED, 1)
    assert header.sec_header_flag
    assert header.packet_len == len(raw)
    assert raw[6:14].hex() == "0000000100000000"
    assert raw[14:-2].hex() == "bff8000000000000" + "0102fffe" + "01"
    assert crc16.ibm_3740(b"123456789") == 0x29B1
    assert raw[-2:] == crc16.ibm_3740(raw[:-2]).to_bytes(2, "big")


def test_segments_have_the_standard_flags_and_join_again():
    data = bytes(range(256)) * 10
    raws = list(Encoder().segments(identity_of(0x80), 5, data, 1000))
    assert [SpacePacketHeader.unpack(raw).seq_flags for raw in raws] == [
        SequenceFlags.FIRST_SEGMENT,
        SequenceFlags.CONTINUATION_SEGMENT,
        SequenceFlags.LAST_SEGMENT,
    ]
    packets = [Decoder(Counter()).decode(raw) for raw in raws]

    def joined(limit, order):
        whole = Reassembler(limit)
        return [whole.add(packets[i][1], packets[i][3]) for i in order][-1]

    assert joined(2560, [0, 1, 2]) == joined(2560, [1, 2, 0, 0, 1, 2]) == data
    assert joined(2560, [1, 2]) is None
    assert joined(2559, [0, 1, 2]) is None


@seeded
@given(st.integers(0, 4 * 10**18))
def test_a_time_stamp_gives_back_every_nanosecond(t_ns):
    raw = Encoder().packet(identity_of(9), t_ns, b"x")
    seconds, fraction = struct.unpack_from(">II", raw, 6)
    assert abs(seconds + Fraction(fraction, 2**32) - Fraction(t_ns, 10**9)) <= Fraction(1, 2**33)
    assert Decoder(Counter()).decode(raw)[2] == t_ns


def test_the_count_wraps_with_no_false_gap_and_a_real_gap_is_counted():
    encoder, counts = Encoder(), Counter()
    decoder = Decoder(counts)
    raws = [encoder.packet(identity_of(9), 0, b"") for _ in range(16_385)]
    assert SpacePacketHeader.unpack(raws[-1]).seq_count == 0
    assert all(map(decoder.decode, raws))
    assert not counts
    decoder = Decoder(counts)
    for raw in (raws[-5], raws[-1], raws[-1]):
        decoder.decode(raw)
    assert counts == {"missing": 3}


def test_every_flipped_bit_and_every_cut_is_caught():
    raw, counts = Encoder().packet(identity_of(9), 123, b"payload"), Counter()
    flipped = [(int.from_bytes(raw) ^ 1 << bit).to_bytes(len(raw)) for bit in range(8 * len(raw))]
    bad = [*flipped, *(raw[:size] for size in range(len(raw))), raw + b"\0"]
    assert not any(map(Decoder(counts).decode, bad))
    assert counts == {"damaged": len(bad)}


@seeded
@given(st.lists(st.binary(max_size=300)), st.binary(max_size=40))
def test_a_message_splits_into_its_packets_whatever_follows(payloads, rubbish):
    raws = [Encoder().packet(identity_of(9), 0, payload) for payload in payloads]
    parts = split(b"".join(raws) + rubbish)
    assert parts[: len(raws)] == raws
    assert b"".join(parts[len(raws) :]) == rubbish
