"""`neohil doctor`: what this machine offers for real time, OpenGL and serial."""

import logging
import os
import platform
from pathlib import Path
from typing import Any

from tools.cli import output

Finding = dict[str, Any]
"""`ok`, a `text` for people, and figures in SI."""

_RATE, _FRAMES = 1000.0, 1000
_LATE_ENOUGH_TO_SAY = 0.1  # Of a frame.


def doctor(json: output.Json = False) -> None:
    """Say what this machine offers for real time, OpenGL and serial."""
    priority, pinning, timer = _real_time()
    findings = {
        "machine": _machine(),
        "priority": priority,
        "pinning": pinning,
        "timer": timer,
        "opengl": _opengl(),
        "serial": _serial_ports(),
        "pty": _pty(),
        "cache": _cache(),
    }
    if json:
        output.print_json(findings)
    else:
        output.say_table(
            ("ok" if found["ok"] else "--", name, found["text"]) for name, found in findings.items()
        )


def _machine() -> Finding:
    text = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    return {"ok": True, "text": text}


def _real_time() -> tuple[Finding, Finding, Finding]:
    """Paces an empty loop as the realtime bench would, and sees what it was given."""
    from rt_sim.runtime.children import CORES
    from rt_sim.runtime.clock import Clock
    from rt_sim.runtime.priority import describe_real_time
    from rt_sim.scenario.loading import load_bench

    clock = Clock(_RATE, load_bench("realtime"), idle=lambda: None, note=lambda kind, text: None)
    logging.disable(logging.WARNING)  # The findings say it.
    try:
        clock.start()
        for tick in range(_FRAMES):
            clock.begin(tick)
            clock.end(1, tick + 1)
    finally:
        clock.stop()
        logging.disable(logging.NOTSET)
    measured = clock.summary()
    allowed, words = describe_real_time()
    late = measured["lateness"]
    microseconds = {key: f"{seconds * 1e6:.0f} µs" for key, seconds in late.items()}
    return (
        {"ok": allowed, "text": words},
        {
            "ok": bool(CORES),
            "text": f"the loop can be pinned to one of {len(CORES)} cores"
            if CORES
            else "this system cannot pin a thread to a core",
            "cores": sorted(CORES),
        },
        {
            "ok": late["p99"] < _LATE_ENOUGH_TO_SAY / _RATE,
            "text": f"of {_FRAMES} empty frames at {_RATE:g} Hz, half began within "
            f"{microseconds['p50']}, 99% within {microseconds['p99']} and all within "
            f"{microseconds['max']}; {measured['overruns']} overran",
            "lateness": late,
            "overruns": measured["overruns"],
        },
    )


def _opengl() -> Finding:
    from sensors.camera.context import describe_opengl

    present, words = describe_opengl()
    return {"ok": present, "text": words if present else f"{words}. Cameras will ray-trace instead"}


def _serial_ports() -> Finding:
    from fsw_bridge.transports.serial_line import describe_ports

    ports = [
        {"device": device, "description": words, "allowed": os.access(device, os.R_OK | os.W_OK)}
        for device, words in describe_ports()
    ]
    text = ", ".join(
        f"{port['device']} ({port['description'] if port['allowed'] else 'no permission'})"
        for port in ports
    )
    if not all(port["allowed"] for port in ports):
        text += "; for permission, join the port's group, often dialout"
    return {
        "ok": any(port["allowed"] for port in ports),
        "text": text or "no ports; the serial bench needs only a pty",
        "ports": ports,
    }


def _pty() -> Finding:
    try:
        for descriptor in os.openpty():
            os.close(descriptor)
    except (AttributeError, OSError) as error:
        return {"ok": False, "text": f"none can be made ({error}); give a port as link.address"}
    return {"ok": True, "text": "can be made, for the serial bench"}


def _cache() -> Finding:
    from rt_sim.core.cache import cache_folder

    folder = cache_folder("kernels")
    # Where the cache cannot be written, a folder of another name stands in for it.
    if folder.name != "kernels":
        return {
            "ok": False,
            "text": "cannot be written, so every run compiles afresh; set NEOHIL_CACHE to a folder",
            "folder": None,
        }
    size = sum(_size_of(path) for path in folder.parent.rglob("*"))
    text = f"{folder.parent} holds {size / 1e6:.0f} MB, and can be deleted at any time between runs"
    return {"ok": True, "text": text, "folder": folder.parent, "bytes": size}


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # Another run has just replaced it.
        return 0
