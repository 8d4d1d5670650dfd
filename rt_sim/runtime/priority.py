"""Real-time priority and pinning for the thread that runs the frames, where the system allows."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
from typing import TYPE_CHECKING

from rt_sim.runtime.system import system

if TYPE_CHECKING:
    from rt_sim.scenario.schema.bench import Bench

CORES = system.CORES
CURE = (
    "allow it with `ulimit -r 40`, an rtprio line in /etc/security/limits.conf, or CAP_SYS_NICE"
    if hasattr(os, "sched_setscheduler")
    else "it needs Linux"
)


def describe_real_time() -> tuple[bool, str]:
    """Whether SCHED_FIFO can be had, and in words."""
    if not _set_priority(1):
        return False, f"no real-time priority; {CURE}"
    _set_priority(0)
    return True, f"SCHED_FIFO is allowed, with {len(CORES)} cores"


def check_core(bench: Bench) -> None:
    core = bench.realtime.core
    if bench.paced and core is not None and core not in CORES:
        cores = ", ".join(map(str, sorted(CORES))) or "none"
        raise bench.error("realtime.core", f"there is no core {core} to use; there are: {cores}")


class Priority:
    def __init__(self, bench: Bench):
        self._terms = bench.realtime
        self.granted = False
        self.core: int | None = None

    def take(self) -> None:
        terms = self._terms
        self.granted = terms.priority > 0 and _set_priority(terms.priority)
        if terms.priority and not self.granted:
            logging.getLogger("neohil").warning(
                "there is no real-time priority, so frames may start late; %s", CURE
            )
        # Pinned with no priority, the loop would wait for its own core while another stood idle.
        if terms.pin and CORES and (self.granted or terms.core is not None):
            core = ctypes.CDLL(None).sched_getcpu() if terms.core is None else terms.core
            with contextlib.suppress(OSError, ValueError):
                os.sched_setaffinity(0, {core})
                self.core = core

    def stand_aside(self, aside: bool) -> None:
        """A loop that never sleeps must not starve its children, nor be throttled for it."""
        if self.granted:
            _set_priority(0 if aside else self._terms.priority)

    def release(self) -> None:
        self.stand_aside(True)
        if self.core is not None:
            os.sched_setaffinity(0, CORES)


def _set_priority(priority: int) -> bool:
    try:
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        os.sched_setscheduler(0, policy, os.sched_param(priority))
    except (AttributeError, OSError):
        return False
    return True
