"""Starts one computer's flight software, starts it again, and hears what it prints."""

from __future__ import annotations

import logging
import shlex
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fsw_bridge import protocol
from fsw_bridge.transports import addresses
from fsw_bridge.transports.curve import KEY_VARIABLE
from rt_sim.core.errors import InputError
from rt_sim.runtime.avionics.firmware import build, check_target
from rt_sim.runtime.avionics.printout import Printout
from rt_sim.runtime.children import ONE_THREAD, PYTHON, Child, search_path
from rt_sim.runtime.run_folder import BUILD_FOLDER, dictionary_name

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.plan import ComputerPlan, Plan

_SLICE = 0.005
_notices = logging.getLogger("neohil")


class Launcher:
    """Make it early, call `start_or_say_how` once the dictionary is written, and always `close`.

    Flight software that can learn all from the handshake starts at once, and so while the
    simulation compiles.
    """

    def __init__(
        self,
        plan: Plan,
        computer: ComputerPlan,
        folder: Path,
        reached: Mapping[str, str],
        key: Path | None,
    ):
        """`reached` has the address of each link, as the flight software reaches it."""
        self.printout = Printout()
        self.child: Child | None = None
        self._plan, self._computer, self._software = plan, computer, computer.software
        self._terms, self._address = computer.links[0].terms, reached[computer.links[0].name]
        self._shakes_hands = self._terms.handshake and not self._terms.is_raw
        self._dictionary = str(folder / dictionary_name(computer.name))
        self._marks = {
            "{python}": sys.executable,
            "{address}": self._address,
            "{dictionary}": self._dictionary,
            **({} if self._terms.adapter else {"{port}": addresses.parse(self._address).place}),
            **{f"{{address:{name}}}": address for name, address in reached.items()},
        }
        self._environment = {
            **(ONE_THREAD if self._software.is_reference else {}),
            **({KEY_VARIABLE: str(key)} if key else {}),
            "PATH": search_path(),
            "TERM": "dumb",
            protocol.ADDRESS_VARIABLE: self._address,
            protocol.DICTIONARY_VARIABLE: "" if self._shakes_hands else self._dictionary,
        }
        check_target(plan, computer)
        self._words = self._command(folder / BUILD_FOLDER / computer.label)
        if self._shakes_hands:
            self._start()

    def start_or_say_how(self) -> None:
        if not self.child:
            self._start()
        if self.child:
            return
        words = ["neohil", "fsw", self._address]
        words += [] if self._shakes_hands else ["--dictionary", self._dictionary]
        hint = f"; the reference starts with: {shlex.join(words)}"
        if firmware := self._marks.get("{firmware}"):
            hint = f"; its firmware is {firmware}"
        elif self._terms.is_remote or self._terms.is_raw:
            hint = ""
        _notices.warning("waiting for flight software at %s%s", self._address, hint)

    def restart(self) -> bool:
        """End the flight software and start it anew. False if it is not ours to start."""
        if self.child:
            self.child.stop()
            self._start()
        return self.child is not None

    def death(self) -> str | None:
        """How the flight software ended; None while it runs, or if it is not ours."""
        status = self.child.poll() if self.child else None
        if status is None:
            return None
        return f"signal {status - 128} killed it" if status > 128 else f"it exited with {status}"

    def raise_if_settings_were_refused(self) -> None:
        """The reference flight software exits as we do, so we can tell bad input from a crash."""
        status = self.child.poll() if self.child else None
        if self._software.is_reference and status == InputError.exit_status:
            message = "the reference flight software cannot fly this scenario, as it says above"
            raise self._plan.scenario.error(self._computer.software_key, message)

    def wait(self, patience: float) -> None:
        """Give it so many seconds to end by itself, since it may have results to save."""
        deadline = time.monotonic() + patience
        while self.child and self.child.wait(_SLICE) is None and time.monotonic() < deadline:
            self.printout.take()

    def close(self) -> None:
        if self.child:
            self.child.stop()
        self.printout.close()

    def _command(self, build_folder: Path) -> list[str] | None:
        software, target = self._software, self._computer.target
        if software.sources or target.firmware:
            firmware = target.firmware or build(self._plan, self._computer, build_folder)
            self._marks["{firmware}"] = str(firmware)
            if target.run == "manual" or (self._terms.is_remote and target.run == ("{firmware}",)):
                return None
            words = self._filled(target.run)
            if not shutil.which(words[0], path=search_path()):
                message = f"{words[0]} is not a program that can be run; install {target.install}"
                raise self._plan.bench.error(f"{self._computer.target_key}.run", message)
            return words
        if isinstance(software.command, str):
            # Whatever is at the far end of a real cable, or of a raw link, is not ours to start.
            if software.command == "manual" or self._terms.is_remote or self._terms.is_raw:
                return None
            return [*PYTHON, "-m", "fsw_bridge.reference", self._address]
        words = self._filled(software.command)
        folder = software.folder or Path.cwd()
        program = str(folder / words[0]) if Path(words[0]).name != words[0] else words[0]
        if not shutil.which(program, path=search_path()):
            cure = '; each word is an item of the list, as in ["{python}", "controller.py"]'
            message = f"{program} is not a program that can be run{cure}"
            raise self._plan.scenario.error(f"{self._computer.software_key}.command", message)
        return words

    def _filled(self, words: tuple[str, ...]) -> list[str]:
        filled = list(words)
        for mark, value in self._marks.items():
            filled = [word.replace(mark, value) for word in filled]
        return filled

    def _start(self) -> None:
        if self._words is not None:
            self.child = Child(
                self._words,
                environment=self._environment,
                folder=self._software.folder,
                output=self.printout.outlet(),
            )
