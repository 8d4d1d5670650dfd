"""A bench's `[link]` and `[links.NAME]`. See docs/links.md."""

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator

from fsw_bridge import protocol
from fsw_bridge.errors import AddressError
from fsw_bridge.transports import addresses
from fsw_bridge.wire import ByteOrder, Crc, FramingName, Header, Wire
from rt_sim.scenario.epochs import RUN, read_epoch
from rt_sim.scenario.schema.base import (
    File,
    Flag,
    Frequency,
    Integer,
    Section,
    Settings,
    check_limits,
    existing_file,
    within,
)
from rt_sim.scenario.schema.flight_software import Files
from rt_sim.scenario.schema.packets import Apid
from rt_sim.scenario.text import folder_of, path_from, text_in
from rt_sim.scenario.units import Refusal, shown, to_si

NEVER = "never"
_WINDOWS_PORT = re.compile(r"serial://(COM\d+|\\\\\.\\.+)", re.IGNORECASE)
r"""As COM3 or \\.\COM12, which lie in no folder."""


def _read_wait(value: Any) -> float | str:
    if value == NEVER:
        return NEVER
    try:
        return float(check_limits(to_si(value, "s"), None, 1e9, positive=True, unit="s"))
    except ValueError as error:
        raise ValueError(f'{error}; or give "never"') from None


def _read_address(value: Any) -> str:
    """The address, with any path in it made whole."""
    try:
        address = addresses.parse(value if isinstance(value, str) else shown(value))
    except AddressError as error:
        raise ValueError(str(error)) from None
    if "?" in value:
        raise ValueError("give what follows the ? as keys of the link, as baud = 115200")
    if address.host or not address.place or _WINDOWS_PORT.fullmatch(value):
        return "".join(value)
    return f"{address.scheme}://{folder_of(value) / address.place}"


def _read_peer(value: Any) -> str:
    try:
        place = addresses.parse(f"udp://{str(value).rpartition('://')[2]}").place
    except AddressError:
        place = "*"
    if "*" in place or "?" in str(value):
        raise ValueError(f'expected HOST:PORT, as "192.168.1.50:1234", not {shown(value)}')
    return place


def _read_new_file(value: Any) -> Path:
    if not isinstance(value, str | Path) or path_from(value).is_dir():
        raise ValueError(f"expected the path of a file to write, not {shown(value)}")
    return path_from(value)


def _read_class(value: Any) -> str:
    """The file's whole path, and after a colon the class, if one is named."""
    written = value if isinstance(value, str) else ""
    file, _, name = (written, "", "") if written.endswith(".py") else written.rpartition(":")
    if not (file.endswith(".py") and (name.isidentifier() or file is written)):
        raise ValueError(f'expected "my_file.py" or "my_file.py:MyClass", not {shown(value)}')
    path = existing_file(text_in(folder_of(value), file))
    return f"{path}:{name}" if name else str(path)


Wait = Annotated[float | str, PlainValidator(_read_wait)]
Address = Annotated[str, PlainValidator(_read_address)]
ClassInFile = Annotated[str, PlainValidator(_read_class)]


class Curve(Section):
    key: File
    """The testbed's certificate, with its secret key."""
    allowed: Files = ()
    """The certificates of those who may connect."""


class Link(Section):
    address: Address = "ipc"
    peer: Annotated[str, PlainValidator(_read_peer)] | None = None
    baud: Annotated[Integer, within(50, 10**9)] = addresses.DEFAULT_BAUD
    parity: addresses.Parity = "none"
    stop_bits: Annotated[Integer, within(1, 2)] = 1
    far_end: Address | None = None
    """On a serial port: the port, at the cable's other end, for flight software that we start."""
    image_address: Address | None = None
    curve: Curve | None = None
    adapter: ClassInFile | None = None
    adapter_settings: Settings = pydantic.Field(default_factory=dict)

    framing: FramingName | None = None
    header: Header = "neohil"
    crc: Crc | None = None
    checksum: Flag = True
    byte_order: ByteOrder = "big"
    epoch: Annotated[str, PlainValidator(read_epoch)] = RUN

    handshake: Flag = True
    raw: Flag = False
    codec: ClassInFile | None = None
    codec_settings: Settings = pydantic.Field(default_factory=dict)
    wait_for_packet: Flag = False
    time_rate: Frequency | None = None
    tick_apid: Apid = protocol.TICK.apid
    time_apid: Apid = protocol.TIME.apid
    clock_apid: Apid = protocol.CLOCK.apid
    dictionary: Annotated[Path, BeforeValidator(_read_new_file)] | None = None
    """Where to write a further copy of the run's dictionary.json."""

    connect_timeout: Wait = 30.0
    timeout: Wait | None = None
    hold: Wait | None = None
    on_loss: Literal["stop", "continue", "restart"] = "stop"

    @property
    def is_raw(self) -> bool:
        return self.raw or self.codec is not None

    @property
    def is_physical(self) -> bool:
        """Whether its packets take real time on a real line."""
        return self.adapter is not None or self.main.scheme == "serial"

    @property
    def is_remote(self) -> bool:
        """Whether whatever is at the far end is beyond our power to start."""
        return self.peer is not None or (self.is_physical and not self.far_end)

    @property
    def main(self) -> addresses.Address:
        """With time stamps that count from the start of the run."""
        address = addresses.parse(self.address)
        crc = self.crc or ("crc16" if self.header == "neohil" else "none")
        framing = self.framing or address.wire.framing
        wire = Wire(self.header, crc, self.byte_order, framing, 0, self.checksum)
        line: dict[str, Any] = self.model_dump(include={"baud", "parity", "stop_bits"})
        return dataclasses.replace(address, wire=wire, **line if address.is_serial else {})

    @property
    def images(self) -> addresses.Address:
        beside = f"zmq://{self.main.host}:*" if self.main.scheme == "zmq" else "ipc"
        return addresses.parse(self.image_address or beside)

    def seconds(self, key: Literal["connect_timeout", "timeout", "hold"]) -> float:
        """A raw link's far end owes us nothing, so by default it may be silent for ever."""
        value = getattr(self, key)
        if value is None:
            value = NEVER if self.is_raw else {"timeout": 10.0, "hold": 1.0}[key]
        return float("inf") if value == NEVER else float(value)

    @pydantic.model_validator(mode="after")
    def _check_wiring(self) -> Self:
        main = self.main
        if self.far_end and not main.scheme == addresses.parse(self.far_end).scheme == "serial":
            raise Refusal("it and `address` must be serial ports, the ends of one cable", "far_end")
        if self.peer and main.scheme not in ("udp", "tcp"):
            raise Refusal('is for UDP and TCP; give address = "udp" or "tcp"', "peer")
        if self.peer and main.scheme == "udp" and self._is_out_of_reach(main, self.peer):
            cure = "give this machine's address on that network, as udp://192.168.1.2:5000"
            raise Refusal(f"loopback cannot reach {self.peer}; {cure}", "address")
        if self.curve and not main.is_zeromq:
            raise Refusal('is for ZeroMQ; give an address such as "zmq://0.0.0.0:5555"', "curve")
        if not self.images.is_zeromq:
            raise Refusal(
                "the image channel is ZeroMQ; give an ipc or zmq address", "image_address"
            )
        chosen = main.place and not main.place.endswith("*")
        if chosen and (self.images.scheme, self.images.place) == (main.scheme, main.place):
            raise Refusal("images need a channel of their own; give another", "image_address")
        return self

    @pydantic.model_validator(mode="after")
    def _check_dialect(self) -> Self:
        for plugin in ("codec", "adapter"):
            if getattr(self, f"{plugin}_settings") and not getattr(self, plugin):
                raise Refusal(f"no {plugin} will read these; name one", f"{plugin}_settings")
        if self.main.is_serial and self.framing == "none" and not self.codec:
            raise Refusal("a serial line needs one of slip, cobs and sync", "framing")
        of_the_wire = ("framing", "header", "crc", "byte_order", "epoch")
        if self.codec and (key := self._first_changed(of_the_wire)):
            raise Refusal("a codec makes its own bytes, so this would do nothing; remove it", key)
        of_raw = ("wait_for_packet", "tick_apid", "time_apid", "clock_apid")
        if not self.is_raw and (key := self._first_changed(of_raw)):
            raise Refusal("is for a raw link; set raw = true", key)
        if not self.is_raw and self.header == "primary":
            raise Refusal("has no time stamp, which only a raw link can do without", "header")
        return self

    def _first_changed(self, keys: tuple[str, ...]) -> str | None:
        defaults = type(self).model_fields
        return next((key for key in keys if getattr(self, key) != defaults[key].default), None)

    @staticmethod
    def _is_out_of_reach(address: addresses.Address, peer: str) -> bool:
        return str(address.host).startswith("127.") and not peer.startswith("127.")
