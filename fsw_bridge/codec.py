"""A vendor's own protocol, as one Python file. See docs/hardware.md.

    class Gyro(Codec):
        def on_bytes(self, data):
            for _ in range(data.count(b"?")):
                self.write(struct.pack(">3f", *self.latest["sat.imu"].delta_angle))

A codec touches no port: what it asks for gathers in `actions`, so it can be tested alone.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Write(NamedTuple):
    data: bytes


class Command(NamedTuple):
    device: str
    fields: dict[str, Any]


class Measure(NamedTuple):
    device: str
    fields: dict[str, Any]


class Tick(NamedTuple):
    frames: int


class ClockReading(NamedTuple):
    t: float
    clock: float


class Reject(NamedTuple):
    reason: str


Action = Write | Command | Measure | Tick | ClockReading | Reject


class Codec:
    """Override the `on_` methods that you need. They run in the loop, so none may wait.

    A device is named "vehicle.device". A sample or a command is a named tuple of `t` and the
    device's fields, in SI units.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        simulated: Iterable[str] = (),
        real: Iterable[str] = (),
    ):
        self.settings = dict(settings or {})
        """The link's `codec_settings`, in SI."""
        self.simulated = tuple(simulated)
        """The devices whose part the testbed plays on this link."""
        self.real = tuple(real)
        """The devices that are hardware at the far end of this link."""
        self.t = 0.0
        """The simulated time, in seconds."""
        self.latest: dict[str, Any] = {}
        """The newest sample of each simulated sensor that has given one."""
        self.actions: list[Action] = []
        self.on_start()

    # What the testbed tells the codec.

    def on_start(self) -> None:
        """Set up. Raise ValueError to refuse the settings or the devices."""

    def on_bytes(self, data: bytes) -> None:
        """These came from the far end. On a stream they may be any part of a message, or many."""

    def on_sample(self, device: str, sample: Any) -> None:
        """A simulated sensor has a new sample."""

    def on_poll(self, device: str) -> None:
        """A reading of this real device is due: ask for it, unless it comes unasked."""

    def on_command(self, device: str, command: Any) -> None:
        """This real device is to be commanded."""

    def on_safe(self, device: str, command: Any) -> None:
        """Write this safe command now, and forget any that is queued: no call may follow."""
        self.on_command(device, command)

    def on_time(self, t: float) -> None:
        """The link's `time_rate` calls for a time message."""

    def on_jump(self, t: float) -> None:
        """The run has gone to a checkpoint of that time."""

    def on_frame(self) -> None:
        """A frame has ended, and its samples have been given."""

    # What the codec asks of the testbed.

    def write(self, data: bytes | bytearray | memoryview) -> None:
        """Send these bytes as they are: one datagram, where the link has datagrams."""
        self.actions.append(Write(bytes(memoryview(data))))

    def command(self, device: str, /, **fields: Any) -> None:
        """Command a simulated actuator. A field that is left out has its default, or is zero."""
        self.actions.append(Command(device, fields))

    def measure(self, device: str, /, **fields: Any) -> None:
        """Give a reading of a real device. A field that is left out has its default, or is zero."""
        self.actions.append(Measure(device, fields))

    def tick(self, frames: int = 1) -> None:
        """The avionics, as the clock master, call for a frame."""
        self.actions.append(Tick(frames))

    def report_clock(self, t: float, clock: float) -> None:
        """The board's clock read `clock` seconds when it got the time message of `t`."""
        self.actions.append(ClockReading(t, clock))

    def reject(self, reason: str) -> None:
        """Count a damaged message, and say in the log what was wrong with it."""
        self.actions.append(Reject(reason))
