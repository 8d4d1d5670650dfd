"""A flight computer, and what becomes of the run when its software fails. See docs/links.md."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from fsw_bridge.dictionary import Dictionary
from rt_sim.core.errors import RunError
from rt_sim.runtime.avionics import printout
from rt_sim.runtime.avionics.actuators import Actuators
from rt_sim.runtime.avionics.context import SLICE, Stopwatch
from rt_sim.runtime.avionics.declared import DeclaredTables, ground_packet
from rt_sim.runtime.avionics.ground import GroundQueue

if TYPE_CHECKING:
    from fsw_bridge.dictionary import Layout
    from rt_sim.runtime.avionics.context import Context
    from rt_sim.runtime.avionics.launcher import Launcher
    from rt_sim.runtime.avionics.link import Link
    from rt_sim.runtime.avionics.plan import ComputerPlan
    from rt_sim.runtime.avionics.raw_links import RawLink
    from rt_sim.runtime.imaging import Image
    from rt_sim.scenario.schema.events import Event

_LINES_A_FRAME = 4


class Computer(abc.ABC):
    next_tick: int = 0
    """The next tick at which `send` has work."""

    def __init__(
        self,
        context: Context,
        plan: ComputerPlan,
        launcher: Launcher,
        links: Mapping[str, Link],
        raw_links: Mapping[str, RawLink],
    ):
        self.plan, self.launcher = plan, launcher
        self._context, self._sim, self._events = context, context.sim, context.events
        self._bench, self._terms = context.plan.bench, plan.links[0].terms
        self._link = links[plan.links[0].name]
        self._raw_links = [raw_links[link.name] for link in plan.links if link.name in raw_links]
        self._actuators = Actuators(context)
        self._latency_ns = round(plan.processor.latency * 1e9)
        self._who = f"the flight software of {plan.name}" if plan.name else "the flight software"
        self._timeout = self._terms.seconds("timeout")
        self._hold_ns = self._terms.seconds("hold") * 1e9
        self._silence = Stopwatch(self._timeout / 2)
        self._silent_since_ns: int | None = None
        self._safe = self._given_up = False
        self.ground = GroundQueue()
        for raw in self._raw_links:
            raw.takers["command"], raw.on_print = self._take_raw_command, launcher.printout.hear

    @abc.abstractmethod
    def join(self) -> None:
        """Wait for the flight software, and declare the tables that it brings."""

    @abc.abstractmethod
    def receive(self) -> None:
        """Before a frame."""

    @abc.abstractmethod
    def send(self, images: list[Image]) -> None:
        """After a frame."""

    @property
    def declared(self) -> Dictionary:
        """Its telemetry and ground commands."""
        return self.plan.given

    def order(self, name: str, event: Event, t_ns: int | None) -> None:
        """Send a ground command at the first chance from that time. With None, only check it."""
        layout, payload = ground_packet(self._sim.scenario, name, event, self.declared)
        if t_ns is not None:
            self.ground.add(t_ns, name, layout, payload)

    def save(self) -> dict[str, Any]:
        return {
            "actuators": self._actuators.save(),
            "ground": self.ground.save(),
            "tables": self._tables.save(),
        }

    def restore(self, saved: dict[str, Any] | None, same_packets: bool) -> None:
        self._actuators.restore(saved and saved["actuators"], self._link)
        self.ground.restore(saved["ground"] if saved else [], self.declared)
        self._tables.restore(saved["tables"] if saved else {})
        self._silent_since_ns = None

    def finish(self) -> None:
        """The run is over."""
        self._log_printout(math.inf, finished=True)

    def summary(self) -> dict[str, Any] | None:
        """Of the processor, if one is modelled."""
        return None

    def close(self, reason: str) -> None:  # noqa: B027
        """Tell the flight software that the run is over; `reason` is empty if all went well."""

    def _declare_tables(self) -> None:
        self._tables = DeclaredTables(self._context.recorder, self.plan.log_folder, self.declared)

    def _post_ground_commands(self, now_ns: int) -> None:
        link = self._link
        for layout, payload in self.ground.take(now_ns):
            link.post(layout.name, now_ns, link.encoder.packet(layout.identity, now_ns, payload))
            self._tables.log(layout, now_ns, layout.decode(payload))

    def _take_raw_command(
        self, link: Link, at_ns: int, layout: Layout, values: Sequence[Any]
    ) -> None:
        if link.admits(layout, values):
            self._actuators.queue(link, at_ns + self._latency_ns, layout, values)

    def _log_printout(self, most: float = _LINES_A_FRAME, *, finished: bool = False) -> None:
        for line in self.launcher.printout.take(most, finished=finished):
            self._events.write(f"{self.plan.name} software".strip(), printout.KIND, line)

    def _wait(
        self,
        key: Literal["timeout", "connect_timeout"],
        listen: Callable[[float], bool],
        done: Callable[[], bool],
    ) -> str | None:
        """Listen until `done`; or else say why it never will be.

        `key` names the link's limit on the wait. `listen` says whether anything came.
        """
        patience, waited = self._terms.seconds(key), Stopwatch()
        while True:
            heard = listen(SLICE)
            if done():
                return None
            self._log_printout(math.inf)
            self._context.idle()
            if not heard and (death := self.launcher.death()):
                return death
            if waited.look() > patience:
                return self._silent_for(patience, key)

    def _refuse_to_start(self, trouble: str) -> RunError:
        self._log_printout(math.inf, finished=True)
        self.launcher.raise_if_settings_were_refused()
        return RunError(f"{self._who} did not join at {self._link.transport.address}: {trouble}")

    def _silent_for(self, seconds: float, key: str) -> str:
        return f"it was silent for {seconds:g} s (the bench's {self._link.plan.key}.{key})"

    def _expect_word(self) -> None:
        """From now on, silence counts."""
        if self._silent_since_ns is None:
            self._silent_since_ns = self._sim.time_ns
            self._silence.reset()

    def _mind_the_silence(self) -> None:
        """Free-running: commands are good for `hold`, and the link for `timeout`."""
        if self._silent_since_ns is None or self._given_up:
            return
        if death := self.launcher.death():
            self._lose(death)
        elif self._silence.look() > self._timeout:
            self._lose(self._silent_for(self._timeout, "timeout"))
        elif self._sim.time_ns - self._silent_since_ns >= self._hold_ns:
            self._make_safe(f"it has not answered for {self._hold_ns / 1e9:g} s")

    def _make_safe(self, reason: str, at_ns: int = 0) -> None:
        self._expect_word()
        if not self._safe:
            self._safe = True
            self._actuators.make_safe(max(at_ns, self._sim.time_ns))
            text = f"the actuators were made safe, for want of {self._who}: {reason}"
            self._events.note("link", "safe", text, notice=True)

    def _lose(self, reason: str) -> None:
        self._log_printout(math.inf, finished=True)
        self._make_safe(reason)
        text = f"{self._who} was lost at {self._sim.time:g} s: {reason}"
        if self._terms.on_loss == "stop":
            raise RunError(text)
        if self._terms.on_loss == "restart" and self.launcher.child:
            self._events.note("link", "lost", f"{text}; it is started again", notice=True)
            self._restart(self._sim.time_ns)
        else:
            self._events.note("link", "lost", f"{text}; the run goes on", notice=True)
            self._give_up()

    def _restart(self, at_ns: int) -> None:
        self.launcher.restart()
        self._silence.reset()

    def _give_up(self) -> None:
        self._given_up = True

    def _is_back(self, kind: str, text: str) -> None:
        self._safe = self._given_up = False
        self._silent_since_ns = None
        self._events.note("link", kind, text)


class RawComputer(Computer):
    """It is asked for nothing. Its links are served by whoever serves all raw links."""

    _heard = 0

    def join(self) -> None:
        def listen(timeout: float) -> bool:
            for raw in self._raw_links:
                raw.listen(timeout / len(self._raw_links))
            return False

        self._declare_tables()
        self._link.inbound |= {p.identity: p for p in self.declared if p.role == "telemetry"}
        self._raw_links[0].takers["telemetry"] = self._take_telemetry
        if trouble := self._wait(
            "connect_timeout", listen, lambda: all(raw.is_met for raw in self._raw_links)
        ):
            raise self._refuse_to_start(trouble)

    def receive(self) -> None:
        heard = sum(raw.heard for raw in self._raw_links)
        if heard != self._heard:
            self._heard, self._silent_since_ns = heard, None
            if self._safe:
                self._is_back("resumed", f"{self._who} is heard again")
        self._expect_word()
        self._mind_the_silence()
        self._actuators.hand_over(self._sim.time_ns_at(self._sim.tick + 1))
        self._log_printout()

    def send(self, images: list[Image]) -> None:
        if self.ground.waiting:
            self._post_ground_commands(self._sim.time_ns)

    def _take_telemetry(
        self, link: Link, at_ns: int, layout: Layout, values: Sequence[Any]
    ) -> None:
        if not self._tables.log(layout, self._sim.time_ns, values):
            link.counts["refused"] += 1

    def finish(self) -> None:
        super().finish()
        if not self._heard:
            text = f"nothing valid ever came from {self._who}; `neohil packets` shows what did"
            self._events.note("link", "silent", text, notice=True)
