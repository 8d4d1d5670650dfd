"""`neohil doctor`: what this machine offers for real time, OpenGL and serial."""

import contextlib
import logging
import os
import platform
import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

from rt_sim.core.errors import InputError, RunError
from tools.cli import output

Finding = dict[str, Any]
"""`ok`, a `text` for people, and figures in SI."""

_RATE, _FRAMES = 1000.0, 1000
_LATE_ENOUGH_TO_SAY = 0.1  # Of a frame.


def doctor(
    loopback: Annotated[
        str | None,
        typer.Option(
            metavar="PORT", help="Instead, measure a serial port whose TX is wired to RX."
        ),
    ] = None,
    baud: Annotated[int, typer.Option(min=50, max=10**9, help="For --loopback.")] = 921_600,
    json: output.Json = False,
) -> int:
    """Say what this machine offers for real time, OpenGL and serial, and calibrate its speed."""
    if loopback is not None:
        return _loopback(loopback, baud, json)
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
        "calibration": _calibration(),
        "qemu": _emulator(),
    }
    if json:
        output.print_json(findings)
    else:
        output.say_table(
            ("ok" if found["ok"] else "--", name, found["text"]) for name, found in findings.items()
        )
    return 0


def _loopback(port: str, baud: int, json: bool) -> int:
    from fsw_bridge.errors import AddressError, LinkError
    from fsw_bridge.transports import addresses
    from tools import loopback

    try:
        text = f"serial://{port.removeprefix('serial://')}?baud={baud}&crc=crc32"
        with contextlib.closing(addresses.connect(text, 0.0)) as opened:
            found = loopback.measure(opened, addresses.parse(text))
    except AddressError as error:
        raise InputError(str(error), file="--loopback") from None
    except LinkError as error:
        raise RunError(str(error)) from None
    is_sound = not (found["lost"] or found["damaged"])
    packets = "{sent} sent, {returned} returned, {lost} lost; {damaged} damaged".format(**found)
    rows = [("packets", packets)]
    if trip := found["round_trip"]:
        times = "half within {:.3g} ms, 99% within {:.3g} ms, all within {:.3g} ms"
        rows += [
            ("round trip", times.format(*(1e3 * seconds for seconds in trip.values()))),
            ("line time", f"{1e3 * found['line_time']:.3g} ms of that, at {baud} baud"),
            ("throughput", f"{found['throughput']:.0f} bits a second"),
        ]
    else:
        rows.append(("cure", "wire the port's TX to its RX, or have the far end echo at this baud"))
    output.print_json({"ok": is_sound, **found}) if json else output.say_table(rows)
    return 0 if is_sound else 1


def _calibration() -> Finding:
    from rt_sim.runtime.avionics.calibration import calibrate

    try:
        speed = calibrate()
    except ValueError as error:
        return {"ok": False, "text": f"none, for measured cycles: {error}", "host_speed": None}
    text = f"a second of CPU time here does the work of {speed / 1e6:,.0f} million instructions"
    return {"ok": True, "text": f"{text}; kept, for measured cycles", "host_speed": speed}


def _emulator() -> Finding:
    from rt_sim.scenario.loading import load_bench

    target = load_bench("qemu").target
    lacking = [name for name in (target.compiler[0], target.run[0]) if not shutil.which(name)]
    text = f"the bench qemu lacks {' and '.join(lacking)}; install {target.install}"
    return {"ok": not lacking, "text": text if lacking else "the bench qemu has its programs"}


def _machine() -> Finding:
    text = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    return {"ok": True, "text": text}


def _real_time() -> tuple[Finding, Finding, Finding]:
    """Paces an empty loop as the realtime bench would, and sees what it was given."""
    from rt_sim.runtime.clock import Clock
    from rt_sim.runtime.priority import CORES, describe_real_time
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
    return {"ok": present, "text": words if present else f"{words}. Cameras do not need it"}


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
