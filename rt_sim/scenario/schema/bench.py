"""A bench: how a scenario is wired and paced. See docs/benches.md."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator

from fsw_bridge.errors import AddressError
from fsw_bridge.transports import addresses
from rt_sim.scenario.schema.base import (
    Flag,
    Frequency,
    Integer,
    NonNegative,
    Number,
    Positive,
    Section,
    Time,
    check_limits,
    within,
)
from rt_sim.scenario.schema.document import Document
from rt_sim.scenario.text import folder_of, path_from
from rt_sim.scenario.units import Refusal, shown, to_si

Wait = Annotated[Time, Positive, within(None, 1e9, "s")]
Speed = float | Literal["unpaced"]


def _read_speed(value: Any) -> Speed:
    if value == "unpaced":
        return "unpaced"
    try:
        factor = to_si(value.rstrip("x×") if isinstance(value, str) else value, "")
    except ValueError:
        message = (
            f'expected a multiple of the wall clock, as 1 or 0.5, or "unpaced", not {shown(value)}'
        )
        raise ValueError(message) from None
    check_limits(factor, 1e-6, 1e9, positive=True)
    return factor


def _read_address(value: Any) -> str:
    """The address, with any path in it made whole."""
    try:
        address = addresses.parse(value if isinstance(value, str) else shown(value))
    except AddressError as error:
        raise ValueError(str(error)) from None
    if address.scheme == "tcp" or not address.place:
        return "".join(value)
    baud = f"?baud={address.baud}" if address.baud else ""
    return f"{address.scheme}://{folder_of(value) / address.place}{baud}"


def _read_new_file(value: Any) -> Path:
    if not isinstance(value, str | Path) or path_from(value).is_dir():
        raise ValueError(f"expected the path of a file to write, not {shown(value)}")
    return path_from(value)


Address = Annotated[str, PlainValidator(_read_address)]


class Link(Section):
    address: Address = "ipc"
    baud: Annotated[Integer, within(50, 10**9)] = addresses.DEFAULT_BAUD
    far_end: Address | None = None
    """On a serial port: the port, at the cable's other end, for flight software that we start."""
    image_address: Address | None = None
    """By default: tcp beside a tcp link, and otherwise ipc."""
    handshake: Flag = True
    dictionary: Annotated[Path, BeforeValidator(_read_new_file)] | None = None
    """Where to write a further copy of the run's dictionary.json."""
    connect_timeout: Wait = 30.0
    timeout: Wait = 10.0
    """Of silence, on the wall clock, after which the link is lost."""
    hold: Wait = 1.0
    """Of silence, in simulated time, after which the actuators are made safe."""
    on_loss: Literal["stop", "continue"] = "stop"

    @property
    def main(self) -> addresses.Address:
        return self.parsed(self.address)

    @property
    def images(self) -> addresses.Address:
        host = self.main.host
        return self.parsed(self.image_address or (f"tcp://{host}:*" if host else "ipc"))

    def parsed(self, text: str) -> addresses.Address:
        address = addresses.parse(text)
        return address._replace(baud=address.baud or self.baud) if address.is_serial else address

    @pydantic.model_validator(mode="after")
    def _check_wiring(self) -> Self:
        if self.far_end and not (self.main.scheme == self.parsed(self.far_end).scheme == "serial"):
            raise Refusal("it and `address` must be serial ports, the ends of one cable", "far_end")
        if self.images.is_serial:
            raise Refusal("images travel by ZeroMQ; give an ipc or tcp address", "image_address")
        chosen = self.main.place and not self.main.place.endswith("*")
        if chosen and self.images[:2] == self.main[:2]:
            raise Refusal("images need a channel of their own; give another", "image_address")
        return self


class Processor(Section):
    name: str = "unnamed"
    clock: Annotated[Frequency, within(1e-3, None, "Hz")] = 100e6
    budget: Annotated[Number, Positive, within(None, 1)] = 1.0
    """The share of its period within which a step must finish."""


class Overrun(Section):
    """Within the limits the loop always catches up. `policy` says what it does past them."""

    policy: Literal["catch_up", "freeze", "stop"] = "freeze"
    max_count: Annotated[Integer, NonNegative] = 10_000
    """Overruns in a row."""
    max_length: Annotated[Time, NonNegative] = 2.0
    """How far behind the wall clock a frame may end."""


class RealTime(Section):
    priority: Annotated[Integer, within(0, 99)] = 40
    """For SCHED_FIFO; 0 asks for none. The kernel's interrupt threads run at 50."""
    pin: Flag = True
    core: Annotated[Integer, NonNegative] | None = None
    """By default, the one that the loop finds itself on."""
    spin: Annotated[Time, NonNegative] = 200e-6
    """How long before a deadline to wake and spin; never more than a quarter of the frame."""


class Bench(Document):
    speed: Annotated[Speed, PlainValidator(_read_speed)] = "unpaced"
    lockstep: Flag = True
    link: Link = pydantic.Field(default_factory=Link)
    processor: Processor = pydantic.Field(default_factory=Processor)
    overrun: Overrun = pydantic.Field(default_factory=Overrun)
    realtime: RealTime = pydantic.Field(default_factory=RealTime)

    @property
    def paced(self) -> bool:
        return self.speed != "unpaced"

    @pydantic.model_validator(mode="after")
    def _check_pacing(self) -> Self:
        if not (self.paced or self.lockstep):
            raise Refusal(
                "an unpaced run would leave free-running flight software behind; "
                "give a speed, or set lockstep = true",
                "lockstep",
            )
        return self
