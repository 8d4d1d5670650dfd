"""How long the flight computer and its serial line would take, in simulated nanoseconds."""

import dataclasses
import math

_SECOND = 1_000_000_000


@dataclasses.dataclass
class Processor:
    """One periodic task. A step that finds the processor busy waits, but only one can wait."""

    clock: float
    period_ns: int
    budget_ns: int
    busy_until: int = 0

    def has_room_at(self, t_ns: int) -> bool:
        """Whether the step of that time could start before the next one is due."""
        return self.busy_until < t_ns + self.period_ns

    def time_for(self, cycles: int) -> int:
        return math.ceil(cycles * _SECOND / self.clock)

    def run(self, release_ns: int, cycles: int) -> int:
        """When a step finishes."""
        self.busy_until = max(release_ns, self.busy_until) + self.time_for(cycles)
        return self.busy_until


@dataclasses.dataclass
class Line:
    """One direction of a serial line, on which packets take turns."""

    baud: int
    overhead: int
    """Bytes of framing on each packet."""
    bits_a_byte: int = 10
    busy_until: int = 0

    def bits_in(self, size: int) -> int:
        return (size + self.overhead) * self.bits_a_byte

    def carry(self, ready_ns: int, size: int) -> int:
        """When the last bit of a packet arrives."""
        self.busy_until = (
            max(ready_ns, self.busy_until) - self.bits_in(size) * _SECOND // -self.baud
        )
        return self.busy_until
