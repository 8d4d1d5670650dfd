"""Turns an address into a transport. Each library is imported only if its address is used.

An address says all that a client needs to reach a link: SCHEME://PLACE?KEY=VALUE&KEY=VALUE.
"""

import dataclasses
import os
import re
import typing
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from fsw_bridge import wire as wires
from fsw_bridge.errors import AddressError
from fsw_bridge.framing import Framing, framing_of
from fsw_bridge.transports import curve
from fsw_bridge.transports.base import Transport
from fsw_bridge.wire import Wire

Parity = Literal["none", "even", "odd"]

DEFAULT_BAUD = 921_600
LOOPBACK = "127.0.0.1"
MOST_IN_A_MESSAGE = 1100
"""Packets, towards the testbed."""
_NETWORKS = ("zmq", "tcp", "udp")
_EVERY_INTERFACE = ("*", "0.0.0.0")
_FORMS = (
    "ipc, ipc://PATH, zmq://HOST:PORT, tcp://HOST:PORT, udp://HOST:PORT, pty, pty://PATH "
    "or serial://DEVICE"
)
_HOST_AND_PORT = re.compile(r"(?:(?P<host>[\w.*-]*):)?(?P<port>\d{1,5}|\*)|", re.ASCII)
_DEVICE = re.compile(r"/|COM\d+$", re.IGNORECASE)
_SETTINGS = {
    "baud": r"[1-9]\d{0,9}",
    "parity": "|".join(typing.get_args(Parity)),
    "stop_bits": "1|2",
    "server_key": "[0-9a-f]{80}",
    "header": "|".join(typing.get_args(wires.Header)),
    "crc": "|".join(typing.get_args(wires.Crc)),
    "byte_order": "|".join(typing.get_args(wires.ByteOrder)),
    "framing": "|".join(typing.get_args(wires.FramingName)),
    "start_ns": r"\d{1,19}",
}


@dataclasses.dataclass(frozen=True)
class Address:
    scheme: str
    place: str
    """A path, or HOST:PORT. Where it is empty, the testbed chooses."""
    wire: Wire
    baud: int = DEFAULT_BAUD
    parity: Parity = "none"
    stop_bits: int = 1
    server_key: str = ""
    """The testbed's public CURVE key: its Z85, in hexadecimal."""

    @property
    def is_serial(self) -> bool:
        return self.scheme in ("serial", "pty")

    @property
    def is_zeromq(self) -> bool:
        return self.scheme in ("ipc", "zmq")

    @property
    def host(self) -> str | None:
        return self.place.rpartition(":")[0] if self.scheme in _NETWORKS else None

    @property
    def bits_a_byte(self) -> int:
        return 9 + (self.parity != "none") + self.stop_bits

    def new_framing(self, most_in_a_message: int = -1) -> Framing:
        return framing_of(self.wire, self.is_serial or self.scheme == "tcp", most_in_a_message)

    def reached_at(self, text: str) -> "Address":
        """The same settings, at the scheme and place of another address."""
        other = parse(text)
        return dataclasses.replace(self, scheme=other.scheme, place=other.place)

    def __str__(self) -> str:
        usual = parse("pty" if self.is_serial else "ipc")
        given = {
            key: getattr(mine, key)
            for mine, default in ((self, usual), (self.wire, usual.wire))
            for key in _SETTINGS
            if getattr(mine, key, None) != getattr(default, key, None)
        }
        given = {"baud": self.baud, **given} if self.is_serial else given
        query = "&".join(f"{key}={value}" for key, value in given.items())
        return f"{self.scheme}://{self.place}{'?' * bool(query)}{query}"


def parse(text: str) -> Address:
    whole, _, query = text.partition("?")
    scheme, _, place = ("serial", "", whole) if _DEVICE.match(whole) else whole.partition("://")
    if scheme in _NETWORKS and (match := _HOST_AND_PORT.fullmatch(place)):
        host, port = match["host"] or LOOPBACK, match["port"] or "*"
        is_sound = port == "*" or int(port) < 1 << 16
        place = f"{LOOPBACK if host == 'localhost' else host}:{port}"
    else:
        is_sound = "\0" not in place and (
            scheme in ("ipc", "pty") or (scheme == "serial" and place)
        )
    if not is_sound:
        raise AddressError(f"{text!r} is not an address; write {_FORMS}")
    given: dict[str, Any] = {"framing": "slip" if scheme in ("serial", "pty") else "none"}
    for key, _, value in (part.partition("=") for part in query.split("&") if query):
        if not re.fullmatch(_SETTINGS.get(key, "(?!)"), value):
            raise AddressError(f"{text!r} cannot have {key}={value}; see docs/protocol.md")
        given[key] = int(value) if key in ("baud", "stop_bits", "start_ns") else value
    of_the_wire = {f.name: given.pop(f.name) for f in dataclasses.fields(Wire) if f.name in given}
    return Address(scheme, place, Wire(**of_the_wire), **given)


def listen(
    address: Address,
    spare_path: Path,
    counts: Counter[str] | None = None,
    *,
    framing: Framing | None = None,
    peer: str | None = None,
    keys: curve.Keys | None = None,
    raw: bool = False,
) -> Transport:
    """The testbed's end. An ipc address with no path of its own gets `spare_path`, or on
    Windows a port on loopback.

    With a `peer`, as HOST:PORT, UDP sends there and TCP calls there. The far end of a `raw` link
    gets one packet in each datagram, and nothing else.
    """
    counts = Counter() if counts is None else counts
    framing = framing or address.new_framing(MOST_IN_A_MESSAGE)
    transport = _open(address, spare_path, counts, framing, peer, keys, raw)
    server_key = keys.public.hex() if keys else ""
    reached = dataclasses.replace(address.reached_at(transport.address), server_key=server_key)
    transport.address = str(reached)
    return transport


def _open(
    address: Address,
    spare_path: Path,
    counts: Counter[str],
    framing: Framing,
    peer: str | None,
    keys: curve.Keys | None,
    raw: bool,
) -> Transport:
    if address.is_serial:
        from fsw_bridge.transports.serial_line import Port, Pty

        if address.scheme == "serial":
            return Port(address.place, address.baud, address.parity, address.stop_bits, framing)
        return Pty(framing, Path(address.place).absolute() if address.place else None)
    if address.scheme == "udp":
        from fsw_bridge.transports.udp import Endpoint

        packed = address.wire.header == "neohil" and not raw
        return Endpoint(address.place, framing, packed, peer, asks=not raw)
    if address.scheme == "tcp":
        from fsw_bridge.transports import tcp

        return tcp.Dialler(peer, framing) if peer else tcp.Listener(address.place, framing, counts)
    from fsw_bridge.transports.zeromq import HAS_IPC, Listener

    if address.scheme == "ipc" and not (HAS_IPC or address.place):
        address = address.reached_at("zmq")
    place = Path(address.place or spare_path).absolute() if address.scheme == "ipc" else None
    return Listener(f"{address.scheme}://{place or address.place}", framing, counts, keys)


def connect(text: str, timeout: float) -> Transport:
    """The flight software's end, once the testbed's is there."""
    address = parse(text)
    if not address.place or address.place.endswith("*"):
        raise AddressError(f"{text!r} lacks a path or a port; use the address that the run printed")
    framing = address.new_framing()
    if address.is_serial:
        from fsw_bridge.transports.serial_line import Port, await_port

        await_port(address.place, timeout)
        return Port(address.place, address.baud, address.parity, address.stop_bits, framing)
    if address.scheme == "udp":
        from fsw_bridge.transports import udp

        return udp.Caller(address.place, framing, address.wire.header == "neohil", timeout)
    if address.scheme == "tcp":
        from fsw_bridge.transports import tcp

        return tcp.Caller(address.place, framing, timeout)
    from fsw_bridge.transports.zeromq import Caller

    return Caller(f"{address.scheme}://{address.place}", framing, timeout, _keys_for(address))


def beside(known: str, other: str) -> str:
    """`other`, a second address of the testbed that we reach at `known`, as we can reach it."""
    address = parse(other)
    if address.host not in _EVERY_INTERFACE:
        return other
    place = f"{parse(known).host or LOOPBACK}:{address.place.rpartition(':')[2]}"
    return str(dataclasses.replace(address, place=place))


def _keys_for(address: Address) -> curve.Keys | None:
    if not address.server_key:
        return None
    if not (file := os.environ.get(curve.KEY_VARIABLE)):
        cure = f"set {curve.KEY_VARIABLE} to the file of your secret key"
        raise AddressError(f"this testbed admits only those whose keys it knows; {cure}")
    return curve.read_keys(Path(file), frozenset([bytes.fromhex(address.server_key)]))
