"""What must hold of each of our own parsers, for any bytes; and a sound input or two for each."""

import contextlib
import itertools
import types
from collections import Counter
from pathlib import Path

import numpy as np

from fsw_bridge.framing import framing_of
from fsw_bridge.packets import WHOLE, Decoder, Encoder, Reassembler, split
from fsw_bridge.wire import Wire
from rt_sim.core.errors import InputError
from rt_sim.geometry.formats import Source, mesh_from
from rt_sim.scenario.expressions import compile_expression
from tests.geometry.test_formats import TEXTS
from tests.scenario.test_expressions import ROWS, TABLES

WIRES = [
    Wire(header, crc, framing=framing)
    for header, crc, framing in itertools.product(
        ("neohil", "cfs", "primary"), ("crc16", "crc32", "none"), ("none", "slip", "cobs", "sync")
    )
]


def _wire_and_rest(data):
    return WIRES[data[0] % len(WIRES) if data else 0], data[1:]


def packets(data):
    """No byte is lost in splitting, and what is accepted packs again to the same payload."""
    (wire, data), counts = _wire_and_rest(data), Counter()
    decoder, joiner, pieces = Decoder(counts, wire), Reassembler(1000), split(data)
    assert b"".join(pieces) == data
    sound = [packet for packet in map(decoder.decode, pieces) if packet]
    assert len(sound) + counts["damaged"] + counts["oversized"] == len(pieces)
    for identity, flags, _, payload in sound:
        assert len(joiner.add(flags, payload) or b"") <= 1000
        assert wire.unpack(wire.pack(identity, WHOLE << 14, 0, payload))[3] == payload


def framing(data):
    """However the bytes are cut, the same packets come; and a delimiter ends any noise."""
    wire, data = _wire_and_rest(data)
    packet = Encoder(wire).packet(0x123, 5, b"\xc0\xdb\0 payload")
    stream, found = data + framing_of(wire).frame([packet]), []
    for size in (len(stream), 7):
        reader = framing_of(wire)
        frames = [f for k in range(0, len(stream), size) for f in reader.feed(stream[k : k + size])]
        found.append([frame for frame in frames if wire.unpack(frame)])
    # With no CRC, nothing tells a frame that ends like a marker from one that was cut short.
    assert found[0] == found[1] or (wire.framing, wire.crc) == ("sync", "none")
    assert wire.framing not in ("slip", "cobs") or found[0][-1] == packet


def shapes(data):
    """It is refused, or is a mesh."""
    with contextlib.suppress(InputError):
        mesh = mesh_from(Source(Path("shape"), (data,)), 1.0).mesh
        assert np.isfinite(mesh.vertices).all() and mesh.facets.max() < len(mesh.vertices)


def conditions(data):
    """It is refused, or has a value of its own shape."""
    try:
        term = compile_expression(data.decode(errors="replace").replace("$", "truth.a."), TABLES)
    except ValueError:
        return
    instants = types.SimpleNamespace(t=ROWS["t"], column=lambda _, name: ROWS[name])
    instants.initial = lambda inner: inner.compute(instants)[:1]
    with np.errstate(all="ignore"):
        assert term.compute(instants).shape[1:] == term.shape


def _traffic(wire):
    encoder = Encoder(wire)
    return [encoder.packet(0x1042, 9, b"abc"), *encoder.segments(0x77, 8, bytes(range(40)), 16)]


SEEDS = {
    packets: [bytes([k]) + b"".join(_traffic(wire)) for k, wire in enumerate(WIRES)],
    framing: [bytes([k]) + framing_of(wire).frame(_traffic(wire)) for k, wire in enumerate(WIRES)],
    shapes: [text if isinstance(text, bytes) else text.encode() for text in TEXTS.values()],
    conditions: [
        b"norm($p - initial($p)) < '2 km' and not $valid or t >= 3",
        b"angle(rotate($q, [0, 0, 1]), -unit(cross($p, $v))) / 2 ** 2 != pi",
        b"max(abs($w[:2])) * $matrix[0][1] + dot($w, $body_fixed.p) / $p.x",
    ],
}
