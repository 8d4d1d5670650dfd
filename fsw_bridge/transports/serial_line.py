"""A serial port or a pseudo-terminal: raw, with eight data bits and no flow control.

pyserial opens and sets up a port. Its reads and writes can block or spin, so ours go straight to
the descriptor, where there is one.
"""

import contextlib
import os
import time
from pathlib import Path

import serial

from fsw_bridge.errors import AddressError
from fsw_bridge.framing import Framing
from fsw_bridge.transports.relay import Relay
from fsw_bridge.transports.stream import Stream

_HAS_DESCRIPTOR = os.name != "nt"
_LOOK_AGAIN = 0.05


def describe_ports() -> list[tuple[str, str]]:
    """Each serial port of this machine, and what it is. None is opened."""
    from serial.tools import list_ports

    return sorted((port.device, port.description) for port in list_ports.comports())


def await_port(device: str, timeout: float) -> None:
    """A pseudo-terminal is there only once its run has begun."""
    deadline = time.monotonic() + timeout
    while _HAS_DESCRIPTOR and not Path(device).exists() and time.monotonic() < deadline:
        time.sleep(_LOOK_AGAIN)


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
            # On Windows, pyserial keeps only the words of the cause.
            if "FileNotFoundError" in str(error):
                reason = "there is no such port"
            if isinstance(error.__context__, BlockingIOError) or "PermissionError" in str(error):
                reason = "another program has it open"
            raise AddressError(f"cannot open {device} at {baud} baud: {reason}") from None
        # An FTDI adapter otherwise holds bytes back for 16 ms. Few other ports have the setting.
        with contextlib.suppress(OSError, ValueError, AttributeError, NotImplementedError):
            self._port.set_low_latency_mode(True)
        self._relay = None if _HAS_DESCRIPTOR else Relay(self._read_port, self._port.write)
        end = self._relay.end if self._relay else self._port.fileno()
        super().__init__(end, f"serial://{device}", framing)

    def close(self) -> None:
        if self._relay:
            self._relay.close(self._port.cancel_read)
        with contextlib.suppress(OSError):
            self._port.close()

    def _read_port(self) -> bytes:
        return self._port.read(self._port.in_waiting or 1)


class Pty(Stream):
    """A new pseudo-terminal, whose far end flight software opens as a serial port."""

    lossy = True  # Whoever opens it throws away what was waiting.

    def __init__(self, framing: Framing, link: Path | None = None):
        if link and link.is_symlink() and not link.exists():
            link.unlink()  # Left by a run that was killed.
        # We keep the far end open too, or it would forget raw mode and echo our bytes to us.
        try:
            self._near, self._far = os.openpty()
        except (AttributeError, OSError):
            raise AddressError("no pseudo-terminal can be made here; give a real port") from None
        import tty

        tty.setraw(self._far)
        device, self._link = os.ttyname(self._far), None
        super().__init__(self._near, f"serial://{link or device}", framing)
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
        os.close(self._near)
        os.close(self._far)
