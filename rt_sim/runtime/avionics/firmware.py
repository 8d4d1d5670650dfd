"""Builds flight software in C with the client, for the bench's target. See docs/c.md."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import fsw_bridge
from fsw_bridge.icd.c_header import c_header
from rt_sim.runtime.avionics.documents import document_of
from rt_sim.runtime.children import search_path

if TYPE_CHECKING:
    from rt_sim.runtime.avionics.plan import ComputerPlan, Plan

C_FOLDER = Path(fsw_bridge.__file__).with_name("c")
_IS_WINDOWS = sys.platform == "win32"
HOST_PORT = C_FOLDER / "ports" / ("windows.c" if _IS_WINDOWS else "posix.c")
HOST_LIBRARIES = ("-lm", "-lws2_32") if _IS_WINDOWS else ("-lm",)
SAME_BITS = "-ffp-contract=off"
"""With no fused multiply-add, the host and a board round alike."""
_MOST_LINES = 30


def check_target(plan: Plan, computer: ComputerPlan) -> None:
    """Refuse flight software that the bench cannot run or cannot time."""
    software, target, bench = computer.software, computer.target, plan.bench
    cycles_key, first = f"{computer.processor_key}.cycles", computer.links[0]
    if target.port and not software.sources:
        raise bench.error(
            f"{computer.target_key}.port",
            f"this bench builds C for a board, and {computer.software_key} has no `sources`; "
            "give them, or give a built `firmware` in [target]",
        )
    if software.is_reference and computer.processor.cycles == "counted" and target.is_host:
        raise bench.error(cycles_key, "instructions are counted in an emulator; use --bench qemu")
    if software.is_reference and any(link.terms.is_raw for link in computer.links[1:]):
        link = next(link for link in computer.links[1:] if link.terms.is_raw)
        if not first.terms.is_raw:
            message = "the reference flight software reads no raw link; give a command of your own"
            raise bench.error(link.key, message)
    if first.terms.is_raw and computer.processor.cycles != "declared":
        raise bench.error(cycles_key, "a raw link reports no cycles, so none can be timed")
    if software.sources and not target.firmware:
        if first.terms.is_raw or first.terms.curve:
            message = (
                "the scenario's C sources speak our protocol, with no CURVE; for software of your "
                f"own, set {computer.software_key}.command, or set it to manual"
            )
            key = next(key for key in ("raw", "codec", "curve") if getattr(first.terms, key))
            raise bench.error(f"{first.key}.{key}", message)
        if side := next((link for link in computer.links[1:] if not link.terms.is_raw), None):
            raise bench.error(side.key, "the C client has one link; put all devices on it")


def build(plan: Plan, computer: ComputerPlan, folder: Path) -> Path:
    """The program, made in `folder` beside the header that it was built with."""
    software, target = computer.software, computer.target
    if not shutil.which(target.compiler[0], path=search_path()):
        message = f"{target.compiler[0]} is not a program that can be run; install {target.install}"
        raise plan.bench.error(f"{computer.target_key}.compiler", message)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "neohil_icd.h").write_text(c_header(document_of(plan, computer)), "utf-8")
    program = folder / ("firmware.exe" if _IS_WINDOWS and target.is_host else "firmware.elf")
    folders = [folder, C_FOLDER, *software.include]
    words = [*target.compiler, SAME_BITS, *(f"-I{each}" for each in folders)]
    words += map(str, [*software.sources, C_FOLDER / "neohil.c", C_FOLDER / "neohil_wire.c"])
    words += map(str, target.port or [HOST_PORT])
    words += ["-T", str(target.linker_script)] if target.linker_script else []
    words += [*target.flags, *(HOST_LIBRARIES if target.is_host else ["-lm"])]
    if complaint := compile_c([*words, "-o", str(program)]):
        message = f"{target.compiler[0]} could not build them:\n{complaint}"
        raise plan.scenario.error(f"{computer.software_key}.sources", message)
    return program


def compile_c(words: Sequence[str]) -> str | None:
    """What the compiler said, if it failed."""
    program = shutil.which(words[0], path=search_path()) or words[0]
    done = subprocess.run(
        [program, *words[1:]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    lines = done.stdout.splitlines()[:_MOST_LINES] or [f"it exited with {done.returncode}"]
    return "\n".join(lines) if done.returncode else None
