"""A vehicle's true path and attitude as CCSDS messages (502.0-B-2, 504.0-B-1), and as an SPK."""

import dataclasses
import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rt_sim.runtime.log_reader import Table
from rt_sim.scenario.epochs import calendar_text


@dataclasses.dataclass(frozen=True)
class Flown:
    name: str
    truth: Table
    epoch_ns: int
    """Of t = 0, in TDB since J2000."""
    centre: str
    code: int
    """Its number in SPICE."""

    def date(self, t: float) -> str:
        return calendar_text(self.epoch_ns + round(t * 1e9))


def write_oem(flown: Flown, path: Path) -> None:
    hermite = {"INTERPOLATION": "HERMITE", "INTERPOLATION_DEGREE": "3"}
    header = _header(flown, "OEM_VERS = 2.0", {"REF_FRAME": "ICRF"}, hermite)
    _write(flown, path, header, _states_in_km, "")


def write_aem(flown: Flown, path: Path) -> None:
    frames = {"REF_FRAME_A": "ICRF", "REF_FRAME_B": "SC_BODY_1", "ATTITUDE_DIR": "A2B"}
    kind = {"ATTITUDE_TYPE": "QUATERNION", "QUATERNION_TYPE": "LAST"}
    header = _header(flown, "AEM_VERS = 1.0", frames, kind) + "DATA_START\n"
    # The turn that carries the world's axes onto the vehicle's is our own quaternion.
    _write(flown, path, header, lambda rows: np.roll(rows["attitude"], -1, axis=1), "DATA_STOP\n")


def write_spk(flown: Flown, path: Path) -> None:
    import spiceypy as spice

    from rt_sim.scenario.sky.kernels import Kernels

    centre, rows = Kernels.code_of(flown.centre), flown.truth.read()
    times = flown.epoch_ns / 1e9 + rows["t"]
    try:
        handle = spice.spkopn(str(path), "neohil", 0)
        try:
            span, label = (times[0], times[-1]), flown.name[:40]
            spice.spkw13(
                handle,
                flown.code,
                centre,
                "J2000",
                *span,
                label,
                3,
                len(rows),
                _states_in_km(rows),
                times,
            )
        finally:
            spice.dafcls(handle)
    except spice.SpiceyError as error:
        raise ValueError(f"SPICE cannot write it: {error.long or error.short}") from None


def _states_in_km(rows: Any) -> Any:
    return np.hstack([rows["position"], rows["velocity"]]) / 1e3


def _header(flown: Flown, version: str, frames: dict[str, str], rest: dict[str, str]) -> str:
    created = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S")
    start, stop = (flown.date(flown.truth.time_of(row)) for row in (0, len(flown.truth) - 1))
    meta = {"OBJECT_NAME": flown.name, "OBJECT_ID": str(flown.code), "CENTER_NAME": flown.centre}
    meta |= frames | {"TIME_SYSTEM": "TDB", "START_TIME": start, "STOP_TIME": stop} | rest
    lines = [
        f"CCSDS_{version}",
        f"CREATION_DATE = {created}",
        "ORIGINATOR = neohil",
        "",
        "META_START",
    ]
    return "\n".join(
        [*lines, *(f"{key} = {value}" for key, value in meta.items()), "META_STOP\n\n"]
    )


def _write(flown: Flown, path: Path, header: str, numbers: Callable[[Any], Any], end: str) -> None:
    with path.open("w", encoding="ascii", newline="") as file:
        file.write(header)
        for rows in flown.truth.blocks():
            for t, values in zip(rows["t"].tolist(), numbers(rows).tolist(), strict=True):
                print(flown.date(t), *(f"{value:.15e}" for value in values), file=file)
        file.write(end)
