"""Turns an address into a transport. Each library is imported only if its address is used."""

import re
import time
from pathlib import Path
from typing import NamedTuple

from fsw_bridge.errors import AddressError
from fsw_bridge.transports.base import Transport

DEFAULT_BAUD = 921_600
LOOPBACK = "127.0.0.1"
_EVERY_INTERFACE = ("*", "0.0.0.0")
_FORMS = "ipc, ipc://PATH, tcp, tcp://HOST:PORT, pty, pty://PATH or serial://DEVICE"
_TCP = re.compile(r"(?:(?P<host>[\w.*-]*):)?(?P<port>\d{1,5}|\*)|", re.ASCII)


class Address(NamedTuple):
    scheme: str
    place: str
    """A path, or HOST:PORT. Where it is empty, the testbed chooses."""
    baud: int | None = None

    @property
    def is_serial(self) -> bool:
        return self.scheme in ("serial", "pty")

    @property
    def host(self) -> str | None:
        return self.place.rpartition(":")[0] if self.scheme == "tcp" else None


def parse(text: str) -> Address:
    scheme, _, place = ("serial", "", text) if text.startswith("/") else text.partition("://")
    if scheme == "tcp" and (match := _TCP.fullmatch(place)):
        host, port = match["host"] or LOOPBACK, match["port"] or "*"
        if port == "*" or int(port) < 1 << 16:
            return Address("tcp", f"{LOOPBACK if host == 'localhost' else host}:{port}")
    if scheme == "ipc" and "\0" not in place:
        return Address("ipc", place)
    device, _, baud = place.partition("?baud=")
    if (scheme == "pty" or (scheme == "serial" and device)) and re.fullmatch(r"([1-9]\d*)?", baud):
        return Address(scheme, device, int(baud) if baud else None)
    raise AddressError(f"{text!r} is not an address; write {_FORMS}")


def listen(address: Address, spare_path: Path) -> Transport:
    """The testbed's end. An ipc address with no path of its own gets `spare_path`."""
    if address.is_serial:
        from fsw_bridge.transports.serial_line import Port, Pty

        baud = address.baud or DEFAULT_BAUD
        if address.scheme == "serial":
            return Port(address.place, baud)
        return Pty(baud, Path(address.place).absolute() if address.place else None)
    from fsw_bridge.transports.zeromq import Listener

    if address.scheme == "ipc":
        return Listener(f"ipc://{Path(address.place or spare_path).absolute()}")
    return Listener(f"tcp://{address.place}")


def connect(text: str, timeout: float) -> Transport:
    """The flight software's end, once the testbed's is there."""
    address = parse(text)
    if not address.place or address.place.endswith("*"):
        raise AddressError(f"{text!r} lacks a path or a port; use the address that the run printed")
    if address.is_serial:
        from fsw_bridge.transports.serial_line import Port

        deadline = time.monotonic() + timeout
        while not Path(address.place).exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return Port(address.place, address.baud or DEFAULT_BAUD)
    from fsw_bridge.transports.zeromq import Caller

    return Caller(f"{address.scheme}://{address.place}", timeout)


def beside(known: str, other: str) -> str:
    """`other`, a second address of the testbed that we reach at `known`, as we can reach it."""
    address = parse(other)
    if address.host not in _EVERY_INTERFACE:
        return other
    return f"tcp://{parse(known).host or LOOPBACK}:{address.place.rpartition(':')[2]}"
