"""What a job of the flight software sends as it ends: commands to queue, and telemetry to log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fsw_bridge.answers import STEP_WORK, Part
from fsw_bridge.dictionary import Layout
from fsw_bridge.protocol import DONE, TASK

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.actuators import Actuators
    from rt_sim.runtime.avionics.declared import DeclaredTables
    from rt_sim.runtime.avionics.link import Link
    from rt_sim.runtime.avionics.processor import Outputs
    from rt_sim.runtime.simulation import Simulation

Command = tuple[int, Layout, Sequence[Any]]


class Delivery:
    def __init__(
        self,
        sim: Simulation,
        first_link: Link,
        actuators: Actuators,
        tables: DeclaredTables,
        latency_ns: int,
    ):
        self._sim, self._link, self._actuators = sim, first_link, actuators
        self._tables, self._latency_ns = tables, latency_ns

    def deliver(self, task: int, t_ns: int, outputs: Outputs, end_ns: int) -> int:
        """Of a job that ended at `end_ns`. Gives when the last of it acts."""
        now, first_ns, last_ns = self._sim.time_ns, None, end_ns
        for link, parts in outputs:
            for at_ns, layout, values in self._commands_in(link, parts, t_ns, end_ns):
                at_ns += self._latency_ns
                self._actuators.queue(link, at_ns, layout, values)
                first_ns = at_ns if first_ns is None else first_ns
                last_ns = at_ns if at_ns > last_ns else last_ns
            if link.inward:
                closing = DONE if task == STEP_WORK else TASK
                link.inward.carry(end_ns, closing.size + link.wire.overhead(False))
        if first_ns is not None or task == STEP_WORK:
            self._link.counts["late"] += (end_ns if first_ns is None else first_ns) < now
        return last_ns if last_ns > now else now

    def _commands_in(self, link: Link, parts: list[Part], t_ns: int, end_ns: int) -> list[Command]:
        """Those that arrive and are sound. Telemetry is logged on the way."""
        commands: list[Command] = []
        seen: set[Layout] = set()
        for part in parts:
            sent = part[0]
            sound = []
            for at_ns, layout, payload in link.arrivals(part, end_ns):
                if sent.role == "telemetry":
                    if layout is not sent or not self._tables.log(
                        layout, t_ns, layout.decode(payload)
                    ):
                        link.counts["refused"] += 1
                elif link.admits(layout, values := layout.decode(payload)):
                    sound.append((at_ns, layout, values))
            if sound and sent in seen:  # Of two to one device, the later stands.
                commands = [command for command in commands if command[1] is not sent]
            seen.add(sent)
            commands += sound
        return commands
