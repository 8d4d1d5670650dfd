"""A short busy wait before a sleep, since to wake a core costs more than a quick answer takes."""

import os
import time
from collections.abc import Callable

_LONGEST = 300e-6
_MOST_TO_SKIP = 63
_let_others_run = getattr(os, "sched_yield", lambda: time.sleep(0))


class Spinner:
    """Each spin that comes to nothing makes it skip more of the next, so slow peers cost little."""

    def __init__(self) -> None:
        self._to_skip = self._penalty = 0

    def spin(self, is_ready: Callable[..., object], *arguments: object) -> bool:
        """Whether `is_ready(*arguments)` is soon true."""
        if self._to_skip:
            self._to_skip -= 1
            return False
        deadline = time.perf_counter() + _LONGEST
        while not is_ready(*arguments):
            if time.perf_counter() > deadline:
                self._to_skip = self._penalty
                self._penalty = min(2 * self._penalty + 1, _MOST_TO_SKIP)
                return False
            _let_others_run()  # The peer, or ZeroMQ's thread, may be waiting for this very core.
        self._penalty = 0
        return True
