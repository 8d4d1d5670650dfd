"""The server's side of a run: its log to read, and the way to ask things of it."""

from __future__ import annotations

import asyncio
import itertools
import time
from pathlib import Path
from typing import Any

from rt_sim.core.errors import InputError
from rt_sim.runtime.checkpoints.file import SUFFIX, Checkpoint
from rt_sim.runtime.run_folder import CHECKPOINTS, SEGMENTS
from rt_sim.scenario.units import shown
from rt_sim.training.archive import Archive
from rt_sim.training.uplink import checked_payload
from tools.console.channel import Channel, Message
from tools.console.requests import checked
from tools.console.roles import ACTIONS, Forbidden

_FRESH = 0.02
"""Seconds for which the log is not looked at again."""
_PATIENCE = 30.0


class Desk:
    def __init__(self, run: Path, channel: Channel | None):
        """With no channel it is a playback."""
        self._archive, self._channel = Archive(run), channel
        self.status: Message = {}
        self._looked = 0.0
        self._numbers = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[Message]] = {}
        self._times: dict[tuple[Path, int], float | None] = {}

    @property
    def is_live(self) -> bool:
        return self._channel is not None

    @property
    def archive(self) -> Archive:
        if time.monotonic() - self._looked > _FRESH:
            self._archive.refresh()
            self._looked = time.monotonic()
        return self._archive

    def listen(self) -> None:
        """Once the event loop runs."""
        if self._channel:
            asyncio.get_running_loop().add_reader(self._channel.socket, self._hear)
            self._hear()

    async def act(self, role: str, action: str, arguments: dict[str, Any]) -> Any:
        """Every action of every page and program comes through here."""
        if action not in ACTIONS[role]:
            raise Forbidden(f"{shown(action)} is not among the {role}'s actions")
        if self._channel is None or self.status.get("mode") == "stopped":
            raise InputError("this is a recording: nothing is flying")
        arguments = checked(action, arguments)
        if action == "command":
            layout = self._archive.catalogue.command(arguments["name"])
            arguments["arguments"] = layout.unpack(checked_payload(layout, arguments["arguments"]))
        elif action == "rewind":
            arguments["checkpoint"] = str(self._sound_checkpoint(arguments["checkpoint"]))
        reply = await self._ask(self._channel, action, arguments)
        self._looked = 0.0
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["result"]

    def checkpoints(self) -> dict[str, float | None]:
        """Each one's time by its path within the run's folder; None if it cannot be read."""
        folder, found = self._archive.log.folder, list[tuple[Path, int]]()
        for place in (CHECKPOINTS, f"{SEGMENTS}/*/{CHECKPOINTS}"):
            for path in folder.glob(f"{place}/*{SUFFIX}"):
                try:
                    found.append((path, path.stat().st_mtime_ns))
                except OSError:
                    continue
        self._times = {k: self._times[k] if k in self._times else _time_of(k[0]) for k in found}
        return {path.relative_to(folder).as_posix(): t for (path, _), t in self._times.items()}

    def _sound_checkpoint(self, name: str) -> Path:
        if name not in self.checkpoints():
            raise InputError(f"the run's folder has no checkpoint {shown(name)}", key="checkpoint")
        return Checkpoint.read(self._archive.log.folder / name).source

    async def _ask(self, channel: Channel, action: str, arguments: dict[str, Any]) -> Message:
        number = next(self._numbers)
        if not channel.send({"number": number, "action": action, "arguments": arguments}):
            raise InputError("the run did not take this: it is too long, or the run is busy")
        self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(self._awaited[number], _PATIENCE)
        except TimeoutError:
            raise InputError("the run has not answered, and may yet do this") from None
        finally:
            del self._awaited[number]

    def _hear(self) -> None:
        while self._channel and (message := self._channel.receive()):
            self.status |= message.get("status", {})
            if (future := self._awaited.get(message.get("number", 0))) and not future.done():
                future.set_result(message)


def _time_of(path: Path) -> float | None:
    try:
        return Checkpoint.read(path).time
    except InputError:
        return None
