"""The state at one date, from a CCSDS orbit ephemeris message (502.0-B) in its text form."""

import dataclasses
import datetime
import logging
import re
from pathlib import Path

import numpy as np

from rt_sim.core.files import read_bytes
from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.readers import text
from rt_sim.scenario.epochs import read_moment, tai_ns

_FRAMES = ("ICRF", "EME2000", "GCRF", "J2000")
_SCALES = ("UTC", "TAI", "TT", "TDB", "GPS")
_DAY_OF_YEAR = re.compile(r"(\d{4})-(\d{3})(?=T)")
_SAME_NS = 1000
_DOUBTFUL, _USELESS = 1e-8, 1e-5
"""Errors of interpolation, as shares of the range: worth a notice, and refused."""


@dataclasses.dataclass
class _Segment:
    meta: dict[str, str] = dataclasses.field(default_factory=dict)
    rows: list[tuple[int, str, list[float]]] = dataclasses.field(default_factory=list)
    """Each with its line's number, its date as written, and its state in km."""

    def moment(self, written: str) -> str:
        if found := _DAY_OF_YEAR.match(written):
            day = datetime.date(int(found[1]), 1, 1) + datetime.timedelta(int(found[2]) - 1)
            written = day.isoformat() + written[found.end() :]
        return read_moment(f"{written.removesuffix('Z')} {self.meta['TIME_SYSTEM']}")

    def span(self) -> tuple[str, str]:
        first, last = (self.moment(self.rows[end][1]) for end in (0, -1))
        start, stop = (self.meta.get(f"USEABLE_{end}_TIME") for end in ("START", "STOP"))
        return (
            max(first, self.moment(start), key=tai_ns) if start else first,
            min(last, self.moment(stop), key=tai_ns) if stop else last,
        )


def state_in(path: Path, epoch: str | None) -> tuple[Reals, str]:
    """The position and the velocity in SI, and the name of their centre. Raises ValueError."""
    try:
        segments = _segments_of(path)
        spans = [segment.span() for segment in segments]
        for segment, (start, stop) in reversed([*zip(segments, spans, strict=True)]):
            if epoch and tai_ns(start) - _SAME_NS <= tai_ns(epoch) <= tai_ns(stop) + _SAME_NS:
                return 1e3 * _interpolated(segment, epoch, path), segment.meta["CENTER_NAME"]
        covered = ", and ".join(f"{start} to {stop}" for start, stop in spans[:3])
        raise ValueError(f"it covers {covered}; set sim.epoch to a date within that")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _segments_of(path: Path) -> list[_Segment]:
    segments: list[_Segment] = []
    block = "header"
    for number, whole in text.lines(read_bytes(path)):
        line = text.plain(whole).strip().upper()
        if line.startswith("<"):
            raise ValueError("it is XML; save it in the KVN form")
        if line.startswith("CCSDS_") and not line.startswith("CCSDS_OEM"):
            raise ValueError(f"it is an {line[6:9]}, and not an OEM")
        if not line or line.startswith("COMMENT"):
            continue
        if line in ("META_START", "META_STOP", "COVARIANCE_START", "COVARIANCE_STOP"):
            block = line
            segments += [_Segment()] if line == "META_START" else []
        elif block == "META_START":
            key, _, value = line.partition("=")
            segments[-1].meta[key.strip()] = value.strip()
        elif block == "META_STOP" and segments:
            date, *words = line.split()
            state = [x for x in map(text.number, words) if x is not None and np.isfinite(x)]
            if len(state) != len(words) or len(state) not in (6, 9):
                raise ValueError(f"line {number} should be a date and six numbers, or nine")
            segments[-1].rows.append((number, date, state[:6]))
    if not segments or not all(segment.rows for segment in segments):
        raise ValueError("it is not a whole OEM: that has META_START, META_STOP, and then states")
    for segment in segments:
        for key, known in (("REF_FRAME", _FRAMES), ("TIME_SYSTEM", _SCALES), ("CENTER_NAME", ())):
            if key not in segment.meta:
                raise ValueError(f"it has no {key}")
            if known and segment.meta[key] not in known:
                raise ValueError(
                    f"its {key} is {segment.meta[key]}; give one of {', '.join(known)}"
                )
    return segments


def _interpolated(segment: _Segment, epoch: str, path: Path) -> Reals:
    """Through the four nearest states, with the difference from three as its error."""
    from scipy.interpolate import KroghInterpolator

    now = tai_ns(epoch)
    times = np.array([tai_ns(segment.moment(date)) - now for _, date, _ in segment.rows]) / 1e9
    if (backward := np.flatnonzero(np.diff(times) <= 0)).size:
        raise ValueError(f"the date on line {segment.rows[backward[0] + 1][0]} is out of order")
    nearest = np.argsort(np.abs(times))[:4]
    states = np.array([segment.rows[row][2] for row in nearest])
    if abs(times[nearest[0]]) <= _SAME_NS / 1e9:
        return np.asarray(states[0])
    fine, coarse = (
        KroghInterpolator(np.repeat(times[nearest[:count]], 2), states[:count].reshape(-1, 3))
        .derivatives(0.0, 2)
        .ravel()
        for count in (len(nearest), len(nearest) - 1)
    )
    error, distance = np.linalg.norm((fine - coarse)[:3]), np.linalg.norm(fine[:3])
    doubt = f"its states are so far apart that one between them may be {1e3 * error:.2g} m out"
    cure = f'the nearest is at sim.epoch = "{segment.moment(segment.rows[nearest[0]][1])}"'
    if error > _USELESS * distance:
        raise ValueError(f"{doubt}; {cure}")
    if error > _DOUBTFUL * distance:
        logging.getLogger("neohil").warning(f"{path.name}: {doubt}; {cure}")
    return np.asarray(fine)
