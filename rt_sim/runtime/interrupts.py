"""Ctrl-C, SIGTERM and a closed terminal, turned into a KeyboardInterrupt at a safe moment."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any, Self

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """Inside `with`, a signal raises at once; inside `deferred`, only when `check` is called."""

    def __init__(self) -> None:
        self.requested = False
        self._deferring = False
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if not (number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN):
                    self._earlier[number] = signal.signal(number, self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def check(self) -> None:
        if self.requested:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def _hear(self, *_: object) -> None:
        self.requested = True  # The compiler can swallow an exception, so this is checked as well.
        if not self._deferring:
            raise KeyboardInterrupt
