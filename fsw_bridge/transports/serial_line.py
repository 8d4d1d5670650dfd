"""A serial port or a pseudo-terminal: raw, eight data bits, no parity, one stop bit.

pyserial opens and sets up a port. Its reads and writes can block or spin, so ours go straight to
the descriptor.
"""

import contextlib
import os
import select
import time
import tty
from collections.abc import Sequence
from pathlib import Path

import serial

from fsw_bridge.errors import AddressError, LinkError
from fsw_bridge.framing import Slip
from fsw_bridge.transports.base import Transport

_MOST_UNSENT = 1 << 18


def describe_ports() -> list[tuple[str, str]]:
    """Each serial port of this machine, and what it is. None is opened."""
    from serial.tools import list_ports

    return sorted((port.device, port.description) for port in list_ports.comports())


class _Stream(Transport):
    slow = True

    def __init__(self, descriptor: int, address: str):
        os.set_blocking(descriptor, False)
        self._descriptor, self.address = descriptor, address
        self._framing = Slip()
        self._unsent = bytearray()
        self._poller = select.poll()
        self._poller.register(descriptor)

    def send(self, packets: Sequence[bytes], timeout: float = 0.0) -> bool:
        """What the port will not take in time goes out during later calls."""
        self._write()
        if len(self._unsent) > _MOST_UNSENT:
            return False
        self._unsent += self._framing.frame(packets)
        self._write()
        deadline = time.monotonic() + timeout
        while self._unsent and self._wait(select.POLLOUT, deadline):
            self._write()
        return True

    def receive(self, timeout: float) -> list[bytes]:
        deadline = time.monotonic() + timeout
        while events := self._wait(select.POLLIN | select.POLLOUT * bool(self._unsent), deadline):
            if events & ~select.POLLOUT and (packets := self._framing.feed(self._read())):
                return packets
            self._write()
            if time.monotonic() >= deadline:
                break
        return []

    def drop_unsent(self) -> None:
        self._unsent.clear()

    def _wait(self, events: int, deadline: float) -> int:
        self._poller.modify(self._descriptor, events)
        ready = self._poller.poll(max(0.0, deadline - time.monotonic()) * 1e3)
        return ready[0][1] if ready else 0

    def _read(self) -> bytes:
        try:
            if data := os.read(self._descriptor, 1 << 16):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        raise self._gone()

    def _write(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: os.write(self._descriptor, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            raise self._gone() from None

    def _gone(self) -> LinkError:
        return LinkError(f"{self.address} was closed or unplugged")


class Port(_Stream):
    """A device that exists already. Bytes that were waiting in it are thrown away."""

    def __init__(self, device: str, baud: int):
        try:
            self._port = serial.Serial(device, baud, exclusive=True)
        except (OSError, ValueError, OverflowError) as error:
            number = getattr(error, "errno", None)
            reason = os.strerror(number).lower() if number else "it is not a serial port"
            if isinstance(error.__context__, BlockingIOError):
                reason = "another program has it open"
            raise AddressError(f"cannot open {device} at {baud} baud: {reason}") from None
        # An FTDI adapter otherwise holds bytes back for 16 ms. Few other ports have the setting.
        with contextlib.suppress(OSError, ValueError, AttributeError, NotImplementedError):
            self._port.set_low_latency_mode(True)
        super().__init__(self._port.fileno(), f"serial://{device}?baud={baud}")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._port.close()


class Pty(_Stream):
    """A new pseudo-terminal, whose far end flight software opens as a serial port."""

    def __init__(self, baud: int, link: Path | None = None):
        if link and link.is_symlink() and not link.exists():
            link.unlink()  # Left by a run that was killed.
        # We keep the far end open too, or it would forget raw mode and echo our bytes to us.
        near, self._far = os.openpty()
        tty.setraw(self._far)
        device, self._link = os.ttyname(self._far), None
        super().__init__(near, f"serial://{link or device}?baud={baud}")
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
