"""A computer that speaks our protocol: samples and steps go out, and answers come back."""

from __future__ import annotations

import contextlib
import functools
import math
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fsw_bridge.answers import Answer, ClockReading, Jumped, Printed, Saved
from fsw_bridge.dictionary import Dictionary
from fsw_bridge.host import Host, Joined, Left, News, Refused, SideHost
from fsw_bridge.images import IMAGE_CHANNEL
from fsw_bridge.protocol import RESET, ROLL_CALL, STEP
from fsw_bridge.saving import Saver
from rt_sim.core.errors import RunError
from rt_sim.runtime.avionics.computer import Computer
from rt_sim.runtime.avionics.context import SLICE
from rt_sim.runtime.avionics.delivery import Delivery
from rt_sim.runtime.avionics.handover import Handover
from rt_sim.runtime.avionics.images import ImageChannel, camera_of
from rt_sim.runtime.avionics.processor import Processor, Release

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.context import Context
    from rt_sim.runtime.avionics.link import Link
    from rt_sim.runtime.avionics.raw_links import RawLink
    from rt_sim.runtime.avionics.wiring import Socket
    from rt_sim.runtime.imaging import Image

_ASK_AGAIN = 0.25
_WAIT_FOR_GOODBYE, _WAIT_FOR_SIDE_LINKS = 0.5, 2.0
_WAIT_FOR_A_FREE_ANSWER = 1.0
_SAVED = ("next_tick", "_step_tick", "_step_ns", "_down_until_ns")


class SteppedComputer(Computer):
    def __init__(
        self,
        context: Context,
        socket: Socket,
        links: Mapping[str, Link],
        raw_links: Mapping[str, RawLink],
    ):
        super().__init__(context, socket.plan, socket.launcher, links, raw_links)
        sim, bench, plan, link = self._sim, self._bench, self.plan, self._link
        description, self._cycles_a_unit = socket.description, socket.cycles_a_unit
        self._host = Host(
            link.transport, link.wire, link.encoder, link.send, description, link.counts, plan.given
        )
        self._sides = {
            side: SideHost(
                side.name, side.transport, side.wire, self._host, description, side.counts
            )
            for side in (links[p.name] for p in plan.links[1:] if not p.terms.is_raw)
        }
        self._links = [*self._sides, link]
        self._answering = [*(s for s, host in self._sides.items() if host.takes_commands), link]
        on_the_channel = plan.dictionary.on_link(IMAGE_CHANNEL, "image").values()
        cameras = [camera_of(sim.scenario, bench, layout) for layout in on_the_channel]
        self._images = socket.images and ImageChannel(
            socket.images, cameras, sim.scenario.sim.rate, bench, link.counts, self._events
        )
        self._period = round(sim.scenario.sim.rate / plan.software.rate)
        # On a line a sample must leave when it is ready, or it would hold up the step.
        is_lined = any(each.outward or each.feed for each in self._links)
        self._send_every = 1 if bench.paced and is_lined else context.recorder.max_batch
        self._timed = [each for each in self._links if each.time_period]

        self._step_tick = self._step_ns = self._down_until_ns = 0
        self._asked: dict[int, Release] = {}
        """The steps that may yet be answered, by tick."""
        self._answers: dict[int, dict[Link, Answer]] = {}
        self._repeated_tick, self._ask_again_at = ROLL_CALL, 0.0
        self.handover = Handover(link, [*self._sides] if bench.lockstep else [])
        self._flying = self._heard = False

    @property
    def declared(self) -> Dictionary:
        return self._host.declared or self.plan.given

    def join(self) -> None:
        if trouble := self._wait("connect_timeout", self._listen, lambda: self._heard):
            raise self._refuse_to_start(trouble)
        if self._host.declared is None and self.plan.processor.cycles != "declared":
            raise RunError(f"{self._who} sent no READY to say that its cycles are not declared")
        self._host.declared = self.declared
        self._declare_tables()
        fixtures: dict[str, object] = {link.name: link for link in self._links}
        fixtures |= {f"{p.role} {p.name}": p for p in (*self.plan.dictionary, *self.declared)}
        self._saver = Saver((), fixtures)
        delivery = Delivery(self._sim, self._link, self._actuators, self._tables, self._latency_ns)
        self._processor = Processor(
            self._context, self.plan, self._host.tasks, self._cycles_a_unit, delivery.deliver
        )
        self._meet_on_further_links()
        if self._images:
            self._images.meet(self._session)
        self._flying = True
        self._events.note("link", "joined", f"{self._who} joined")

    def receive(self) -> None:
        """Take the answers in, and in lockstep wait for the one that is owed."""
        if self._asked or not self._host.ready:
            if not self._in_lockstep:
                for link in self._links:
                    link.drain(functools.partial(self._hear, link))
                self._host.adopt_newcomer()
                self._log_printout()
            elif trouble := self._await_answer():
                self._lose(trouble)
            else:
                self._log_printout(math.inf)
            self._run_processor()
        elif self._timed or self.handover.awaited:
            for link in self._links:
                link.drain(functools.partial(self._hear, link))
        if self._actuators.pending:
            self._actuators.hand_over(self._step_ns)

    def send(self, images: list[Image]) -> None:
        """Send the images, the samples and the step that are due."""
        sim = self._sim
        tick = sim.tick
        if self._images and self._is_up(sim.time_ns) and (images or self._images.busy):
            self._images.send(images, self._session, self._in_lockstep)
        if (tick < self.next_tick and not images) or tick >= sim.total_frames:
            return
        now = sim.time_ns
        for link in self._links:
            link.post_samples(now, self._down_until_ns if self._host.ready else now + 1)
            if link.feed and self._is_up(now):
                link.feed.offer(images, now)
        release = self._release(tick, now) if tick >= self._step_tick else None
        self.next_tick = min(self._step_tick, tick + self._send_every)
        for link in self._timed:
            self.next_tick = min(self.next_tick, tick - tick % link.time_period + link.time_period)
            if tick % link.time_period == 0 and self._is_up(now):
                link.send_or_count([link.time_packet(now)])
        step = self._step_packet(tick, release) if release else None
        for link in self._links:
            packets = link.take(release.arrival_ns if release else now)
            if link is self._link:
                packets += [step] if step else ()
            elif release and self._bench.lockstep:
                packets.append(self._call(link, tick, release))
            if packets and self._host.ready:
                self._transmit(link, packets)

    def finish(self) -> None:
        super().finish()
        if self._safe:
            self._forget_asked()
        self._processor.finish()

    def summary(self) -> dict[str, Any]:
        return self._processor.summary()

    def close(self, reason: str) -> None:
        """We wait for its goodbye, since closing a pty throws away what is unread."""
        child, link = self.launcher.child, self._link
        present = self._host.ready and not self._safe and (not child or child.poll() is None)
        deadline = time.monotonic() + _WAIT_FOR_GOODBYE * present
        with contextlib.suppress(RunError):
            link.send([self._host.end_packet(self._sim.time_ns, reason)])
            while (left := deadline - time.monotonic()) > 0:
                if any(isinstance(news, Left) for news in self._host.hear(link.read(left))):
                    self.launcher.wait(min(self._timeout, 60.0))  # It may have results to save.
                    return

    # Checkpoints.

    @property
    def is_owed_an_answer(self) -> bool:
        return bool(self._asked)

    def await_answer(self) -> None:
        """While the clock stands still."""
        deadline = time.monotonic() + _WAIT_FOR_A_FREE_ANSWER
        while self._asked and not self._in_lockstep and time.monotonic() < deadline:
            self.listen(SLICE)
        if self._in_lockstep:
            self.receive()
        else:
            self._run_processor()

    def listen(self, timeout: float) -> None:
        """While the clock stands still."""
        self._listen(timeout)
        self._log_printout(math.inf)

    def ask_for_state(self, number: int) -> None:
        if self._host.saves and self._host.ready and not self._given_up:
            self.handover.ask(number, self._images.newest if self._images else 0)

    def save(self) -> dict[str, Any]:
        return super().save() | {
            "steps": {name.lstrip("_"): getattr(self, name) for name in _SAVED},
            "declared": self.declared.version,
            "processor": self._processor.save(self._saver),
        }

    def restore(self, saved: dict[str, Any] | None, same_packets: bool) -> None:
        super().restore(saved, same_packets)
        self._asked.clear()
        self._answers.clear()
        saved, steps = saved or {}, -(-self._sim.tick // self._period)
        self.next_tick, self._step_tick, self._step_ns, self._down_until_ns = (
            [int(saved["steps"][name.lstrip("_")]) for name in _SAVED]
            if "steps" in saved
            else (0, steps * self._period, self._sim.time_ns_at(steps * self._period), 0)
        )
        is_alike = same_packets and saved.get("declared") == self.declared.version
        self._processor.restore(saved.get("processor"), self._saver if is_alike else None, steps)

    def jump(self, number: int, state: bytes | None) -> None:
        """Tell the flight software that the run is at a checkpoint, and hand back its state."""
        if self.launcher.death() and self.launcher.restart():
            self._host.part()
            self._wait("connect_timeout", self._listen, lambda: self._host.ready)
        if self._images:
            self._images.forget_peer()
        state = state if self._host.saves else None
        answer = self.handover.jump(number, self._sim.tick, self._sim.time_ns, state, self.listen)
        if answer and self._safe:
            self._is_back("resumed", f"{self._who} answers again")
        if state is not None and not (answer and answer.restored):
            why = "it does not fit, as it says above" if answer else "it did not answer"
            raise RunError(f"{self._who} did not take back its saved state: {why}")
        if state is None:
            text = f"{self._who} was told of the jump, but has no saved state to go back to"
            self._events.note("link", "no state", text, notice=True)

    # Going out.

    def _is_up(self, now_ns: int) -> bool:
        return self._host.ready and now_ns >= self._down_until_ns

    def _release(self, tick: int, now: int) -> Release | None:
        """The step of this tick, unless there is nobody free to take it."""
        if not (in_lockstep := self._in_lockstep):
            self._forget_asked(lambda release: now - release.t_ns >= self._hold_ns)
            self._mind_the_silence()
        self._step_tick += self._period
        next_ns = self._sim.time_ns_at(self._step_tick)
        line = self._link.inward  # The processor cannot go on until the line will take its answer.
        can_ask = self._is_up(now) and not (line and line.busy_until >= next_ns)
        release, self._step_ns = self._processor.release(now, can_ask), next_ns
        if release:
            self._asked[tick] = release
            if not in_lockstep:
                self._expect_word()
        else:
            self._run_processor()
        return release

    def _step_packet(self, tick: int, release: Release) -> bytes:
        link, now = self._link, release.t_ns
        if self.ground.waiting and not self._safe:
            self._post_ground_commands(now)
        packet = self._call(link, tick, release, self._images.take_newest() if self._images else 0)
        if link.outward:
            release.arrival_ns = link.outward.carry(now, len(packet))
        self._ask_again_at = 0.0
        return packet

    def _call(self, link: Link, tick: int, release: Release | None, image: int = 0) -> bytes:
        t_ns, tasks = (release.t_ns, release.tasks) if release else (0, 0)
        payload = link.payloads.step.pack(self._host.session, tick, t_ns, image, tasks)
        return link.encoder.packet(STEP.identity, t_ns, payload)

    def _transmit(self, link: Link, packets: list[bytes]) -> None:
        if link.send(packets):
            return
        # In lockstep nothing may be dropped; but what was meant for one session stays with it.
        session = self._host.session
        if not (self._in_lockstep and link.transport.connected):
            link.counts["unsent"] += len(packets)
        elif trouble := self._wait(
            "timeout", self._listen, lambda: self._host.session != session or link.send(packets)
        ):
            self._lose(trouble)

    @property
    def _session(self) -> int | None:
        return self._host.session if self._terms.handshake else None

    def _ask_again(self) -> None:
        """For flight software that restarts with no handshake, and for links that lose packets."""
        now = time.monotonic()
        if self._flying and not self._ask_again_at:
            self._ask_again_at = now + _ASK_AGAIN
        if now < self._ask_again_at or not self._host.ready:
            return
        self._ask_again_at = now + _ASK_AGAIN
        if not self._terms.handshake and not self._flying:
            self._link.send([self._call(self._link, ROLL_CALL, None)])
        elif not self._terms.handshake or any(link.transport.lossy for link in self._links):
            self._repeat_step()

    def _repeat_step(self) -> None:
        for tick, release in self._asked.items():
            self._repeated_tick = tick
            for link in self._links if self._bench.lockstep else [self._link]:
                if not link.transport.backlog:  # Software in a debugger reads nothing.
                    link.send([self._call(link, tick, release)])

    # Coming in.

    @property
    def _in_lockstep(self) -> bool:
        return self._bench.lockstep and not self._given_up

    def _is_answered(self) -> bool:
        return self._host.ready and not self._asked

    def _await_answer(self) -> str | None:
        if not self._sides and self._asked and (raws := self._link.read(SLICE)):
            self._hear(self._link, raws)
        return (
            None if self._is_answered() else self._wait("timeout", self._listen, self._is_answered)
        )

    def _listen(self, timeout: float) -> bool:
        """Wait on the link whose word is lacking, and keep the others moving."""
        if self._host.adopt_newcomer():
            self._ask_again_at = time.monotonic()
        self._ask_again()
        if self._images and self._images.busy:
            self._images.send_for(timeout)
        heard = next(iter(self._answers.values()), {})
        awaited = self._link
        if self._link in heard:
            awaited = next(link for link in self._answering if link not in heard)
        if any(link.transport.backlog for link in self._links if link is not awaited):
            timeout /= 20
        anything = False
        for link in [*(link for link in self._links if link is not awaited), awaited]:
            if raws := link.read(timeout if link is awaited and not anything else 0.0):
                anything = True
                self._hear(link, raws)
        return anything

    def _hear(self, link: Link, raws: list[bytes]) -> None:
        link.record_inward(raws)
        for news in (self._host if link is self._link else self._sides[link]).hear(raws):
            if isinstance(news, Answer) and self._flying:
                self._take(link, news)
            else:
                self._react(link, news)

    def _react(self, link: Link, news: News) -> None:
        match news:
            case Printed(lines):
                self.launcher.printout.hear(lines)
            case ClockReading(t_ns, clock_ns):
                link.drift.add(t_ns, clock_ns)
            case Saved() | Jumped():
                self.handover.hear(news)
            case Answer() | Joined() if not self._flying:
                self._heard = self._heard or link is self._link
            case Joined():
                link.counts["restarts"] += 1
                self._is_back("rejoined", f"{self._who} joined again")
                if self._in_lockstep:
                    self._meet_on_further_links()
                self._repeat_step()
            case Left(reason) if self._flying:
                self._make_safe(reason)
                self._forget_session()
                if not self._in_lockstep:
                    self._forget_asked()
            case Refused(reason) if self._flying:
                text = f"flight software was refused: {reason}"
                self._events.note("link", "not admitted", text, notice=True)
            case Refused(reason):
                raise RunError(f"{self._who} was refused: {reason}")

    def _meet_on_further_links(self) -> None:
        deadline = time.monotonic() + _WAIT_FOR_SIDE_LINKS
        for link, host in self._sides.items():
            while not host.ready and time.monotonic() < deadline:
                self._hear(link, link.read(SLICE))
            if not host.ready:
                text = f"{self._who} has not said hello on the link {link.name}"
                self._events.note("link", "no hello", text, notice=True)

    def _take(self, link: Link, answer: Answer) -> None:
        tick = answer.tick
        if tick not in self._asked or link in self._answers.get(tick, ()):
            if tick not in (ROLL_CALL, self._repeated_tick):
                link.counts["stale"] += 1
                text = f"an answer to tick {tick} was dropped: none was owed"
                self._events.note("link", "stale", text)
            if self._bench.lockstep and self._given_up:  # Alive, so wait for it again.
                self._forget_asked()
                self._is_back("resumed", f"{self._who} answers again")
            return
        answers = [(link, answer)]
        if len(self._answering) > 1:
            (heard := self._answers.setdefault(tick, {}))[link] = answer
            if not all(each in heard for each in self._answering):
                return
            answers = [(each, heard[each]) for each in self._answering]
            del self._answers[tick]
        elif link is not self._link:
            return
        release = self._asked.pop(tick)
        if self._asked:
            self._forget_asked(lambda other: other.t_ns < release.t_ns)
        if self._safe:
            self._is_back("resumed", f"{self._who} answers again")
        self._silent_since_ns = None
        self._processor.submit(release, answers)

    def _run_processor(self) -> None:
        """As far as no job that is yet to be heard of could change."""
        until_ns = self._step_ns
        for release in self._asked.values():
            until_ns = min(until_ns, release.arrival_ns)
        if (tripped_ns := self._processor.advance(until_ns)) is not None:
            self._actuators.hand_over(tripped_ns)
            text = (
                f"a deadline passed at {tripped_ns / 1e9:g} s, and the watchdog reset {self._who}"
            )
            self._events.note("processor", "watchdog", text, notice=True)
            self._make_safe("its watchdog tripped", tripped_ns)
            self._restart(tripped_ns)

    # When it goes wrong.

    def _forget_asked(self, which: Callable[[Release], bool] = lambda release: True) -> None:
        for tick in [tick for tick, release in self._asked.items() if which(release)]:
            self._answers.pop(tick, None)
            self._processor.abandon(self._asked.pop(tick))

    def _forget_session(self) -> None:
        self._answers.clear()
        for link in self._links:
            link.forget_posted()
        for link in self._sides:
            link.transport.drop_unsent()
        if self._images:
            self._images.forget_peer()

    def _make_safe(self, reason: str, at_ns: int = 0) -> None:
        if not self._terms.handshake:
            self._link.transport.drop_unsent()
        if not self._safe:
            self._processor.halt()
            for link in self._links:
                if link.inward:
                    link.inward.busy_until = 0
        super()._make_safe(reason, at_ns)

    def _restart(self, at_ns: int) -> None:
        link = self._link
        self._down_until_ns = at_ns + round(self.plan.processor.boot_time * 1e9)
        self._forget_asked()
        self._forget_session()
        if not self.launcher.restart():
            link.send([link.encoder.packet(RESET.identity, at_ns, b"")])
        self._host.part()
        self._silence.reset()
        if not self._terms.handshake:
            self._silent_since_ns = None
        if self._in_lockstep and (
            trouble := self._wait("connect_timeout", self._listen, self._is_answered)
        ):
            raise RunError(f"{self._who} did not come back after its restart: {trouble}")

    def _give_up(self) -> None:
        super()._give_up()
        self._forget_asked()
        self._host.replaceable = True

    def _is_back(self, kind: str, text: str) -> None:
        super()._is_back(kind, text)
        self._host.replaceable = False
