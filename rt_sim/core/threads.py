"""Sharing the work of a kernel among the cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import cast

from rt_sim.core.kernel import F, Kernel


def threaded(function: F) -> F:
    """A kernel that lets other threads run. Link its jobs first, and not in two threads at once."""
    return cast(F, Kernel(function, nogil=True))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_out(work: Callable[[int, int], None], most: int) -> None:
    """Call `work(own, threads)` in each of up to so many threads, and wait for them all."""
    count = max(1, min(cores(), most))
    others = [_pool().submit(work, own, count) for own in range(1, count)]
    work(0, count)
    for each in others:
        each.result()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())
