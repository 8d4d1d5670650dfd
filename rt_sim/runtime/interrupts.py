"""Ctrl-C, SIGTERM and a closed terminal, turned into a KeyboardInterrupt at a safe moment."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

from rt_sim.runtime.system import system

_STUCK = 3.0
"""Seconds after which a signal that is repeated will wait no longer."""


class Interrupts:
    """Inside `with`, a signal raises at once; inside `deferred`, only when `check` is called."""

    def __init__(self) -> None:
        self._requested_at: float | None = None
        self._deferring = False
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in system.ENDINGS:
                if (
                    number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
                ):  # As by nohup.
                    self._earlier[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        if isinstance(error, Exception):  # The compiler may have dressed ours as its own.
            self.check()

    def check(self) -> None:
        if self._requested_at is not None:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def _hear(self, *_: object) -> None:
        self._requested_at = self._requested_at or time.monotonic()
        if not self._deferring or time.monotonic() > self._requested_at + _STUCK:
            raise KeyboardInterrupt
