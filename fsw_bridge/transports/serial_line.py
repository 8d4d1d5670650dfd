"""A serial port or a pseudo-terminal: raw, with eight data bits and no flow control.

pyserial opens and sets up a port. Its reads and writes can block or spin, so ours go straight to
the descriptor.
"""

import contextlib
import os
import tty
from pathlib import Path

import serial

from fsw_bridge.errors import AddressError
from fsw_bridge.framing import Framing
from fsw_bridge.transports.stream import Stream


def describe_ports() -> list[tuple[str, str]]:
    """Each serial port of this machine, and what it is. None is opened."""
    from serial.tools import list_ports

    return sorted((port.device, port.description) for port in list_ports.comports())


class Port(Stream):
    """A device that exists already. Bytes that were waiting in it are thrown away."""

    lossy = True

    def __init__(self, device: str, baud: int, parity: str, stop_bits: int, framing: Framing):
        # A pseudo-terminal has no bits, and refuses to be given parity.
        parity = "none" if os.path.realpath(device).startswith("/dev/pts/") else parity
        try:
            self._port = serial.Serial(
                device, baud, parity=parity[0].upper(), stopbits=stop_bits, exclusive=True
            )
        except (OSError, ValueError, OverflowError) as error:
            number = getattr(error, "errno", None)
            reason = os.strerror(number).lower() if number else "it is not a serial port"
            if isinstance(error.__context__, BlockingIOError):
                reason = "another program has it open"
            raise AddressError(f"cannot open {device} at {baud} baud: {reason}") from None
        # An FTDI adapter otherwise holds bytes back for 16 ms. Few other ports have the setting.
        with contextlib.suppress(OSError, ValueError, AttributeError, NotImplementedError):
            self._port.set_low_latency_mode(True)
        super().__init__(self._port.fileno(), f"serial://{device}", framing)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._port.close()


class Pty(Stream):
    """A new pseudo-terminal, whose far end flight software opens as a serial port."""

    lossy = True  # Whoever opens it throws away what was waiting.

    def __init__(self, framing: Framing, link: Path | None = None):
        if link and link.is_symlink() and not link.exists():
            link.unlink()  # Left by a run that was killed.
        # We keep the far end open too, or it would forget raw mode and echo our bytes to us.
        try:
            near, self._far = os.openpty()
        except (AttributeError, OSError):
            raise AddressError("no pseudo-terminal can be made here; give a real port") from None
        tty.setraw(self._far)
        device, self._link = os.ttyname(self._far), None
        super().__init__(near, f"serial://{link or device}", framing)
        try:
            if link:
                link.symlink_to(device)
                self._link = link
        except OSError as error:
            self.close()
            raise AddressError(f"cannot make {link}: {error.strerror}") from None

    def close(self) -> None:
        if self._link:
            self._link.unlink(missing_ok=True)
        os.close(self._descriptor)
        os.close(self._far)
