"""A benchmark's result, and the timer that every benchmark uses."""

import dataclasses
import time
from collections.abc import Callable


@dataclasses.dataclass(frozen=True)
class Row:
    """One comparison. A larger `ratio` is better, and `goal` is the ratio to reach."""

    case: str
    ours: float
    peer: float
    peer_name: str
    unit: str
    ratio: float
    goal: float


def cost_row(case: str, ours: float, peer: float, peer_name: str, unit: str, goal: float) -> Row:
    """A row of two costs, where less is better."""
    return Row(case, ours, peer, peer_name, unit, peer / ours, goal)


def best_times(*works: Callable[[], object], passes: int = 5) -> list[float]:
    """The least CPU time, in seconds, of each work. They take turns, so that load hits all."""
    best = [float("inf")] * len(works)
    for _ in range(passes):
        for index, work in enumerate(works):
            start = time.process_time()
            work()
            best[index] = min(best[index], time.process_time() - start)
    return best
