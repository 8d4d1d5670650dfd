"""Dates in their time scales, and where a link's time stamps count from.

A moment is kept as text, and reckoned in nanoseconds of TAI since 1970.
"""

import contextlib
import datetime
import decimal
import re
import warnings
from typing import Any

from rt_sim.scenario.units import shown

RUN, UNIX = "run", "unix"
_NAMED = {
    "ccsds": "1958-01-01T00:00:00 TAI",
    "cfs": "1980-01-01T00:00:00 TAI",
    "gps": "1980-01-06T00:00:00 GPS",
    "j2000": "2000-01-01T12:00:00 TT",
}
_SECOND = 10**9
_DAY = 86_400 * _SECOND
_TAI_AHEAD_BY_NS = {"TAI": 0, "GPS": 19 * _SECOND, "TT": -32_184_000_000}
_SCALES = ("UTC", "TDB", *_TAI_AHEAD_BY_NS)
_ORIGIN = datetime.datetime(1970, 1, 1)
_J2000_NS = 946_728_000 * _SECOND
_ORIGIN_AS = {"JD": decimal.Decimal("2440587.5"), "MJD": decimal.Decimal(40587)}
_JULIAN = re.compile(r"(M?JD) *(\d+\.?\d*)", re.IGNORECASE)
_LEAP = re.compile(r"(?<=23:59):60(?=\.|Z|$)")


def read_moment(value: Any) -> str:
    """In one spelling. A date with no scale or zone is UTC; a Julian date must name its scale."""
    try:
        calendar_ns, scale, is_leap = _parsed(str(value))
        text = _iso(calendar_ns, is_leap)
    except (ValueError, OverflowError):
        raise ValueError(
            'expected a date and time, as "2005-10-01T00:00:00Z", "2005-10-01T00:00:00 TDB" (or '
            f'UTC, TAI, GPS, TT) or "JD 2453644.5 TDB", not {shown(value)}'
        ) from None
    if is_leap and _leaps_at(calendar_ns + _SECOND) - _leaps_at(calendar_ns) < _SECOND:
        raise ValueError(f"there was no leap second at {shown(value)}")
    return text + ("Z" if scale == "UTC" else f" {scale}")


def read_epoch(value: Any) -> str:
    """Of a link."""
    if value in (RUN, UNIX, *_NAMED):
        return "".join(value)
    try:
        return read_moment(value).replace("Z", " UTC")
    except ValueError:
        raise ValueError(
            f"expected one of {', '.join([RUN, UNIX, *_NAMED])}, or a date and time as "
            f'"1980-01-06T00:00:00 UTC" (or TAI, GPS, TT), not {shown(value)}'
        ) from None


def nanoseconds_since(epoch: str, start: str) -> int:
    """From a link's epoch to a moment. Leap seconds count, except in Unix time."""
    if epoch == UNIX:
        return _unix_ns(tai_ns(start))
    return tai_ns(start) - tai_ns(_NAMED.get(epoch, epoch))


def tai_ns(moment: str) -> int:
    calendar_ns, scale, is_leap = _parsed(moment)
    if scale == "UTC":
        return calendar_ns + _leaps_at(calendar_ns) + is_leap * _SECOND
    if scale == "TDB":
        return calendar_ns - _tdb_ahead_of_tt(calendar_ns) + _TAI_AHEAD_BY_NS["TT"]
    return calendar_ns + _TAI_AHEAD_BY_NS[scale]


def ephemeris_ns(moment: str) -> int:
    """Of TDB since J2000."""
    calendar_ns, scale, _ = _parsed(moment)
    if scale != "TDB":
        calendar_ns = tai_ns(moment) - _TAI_AHEAD_BY_NS["TT"]
        calendar_ns += _tdb_ahead_of_tt(calendar_ns)
    return calendar_ns - _J2000_NS


def ephemeris_time(moment: str) -> float:
    """Seconds of TDB since J2000, as SPICE counts."""
    return ephemeris_ns(moment) / _SECOND


def calendar_text(since_j2000_ns: int) -> str:
    """In the scale that it was counted in, which must have no leap seconds."""
    return _iso(_J2000_NS + since_j2000_ns, False)


def tdb_text(et: float) -> str:
    with contextlib.suppress(OverflowError):
        return f"{_iso(_J2000_NS + round(et) * _SECOND, False)} TDB"
    return f"the year {2000 + et / 31_557_600:.0f}"


def _parsed(text: str) -> tuple[int, str, bool]:
    """By the calendar of its scale; and whether it is a leap second, and so one later than that."""
    date, _, scale = text.strip().rpartition(" ")
    is_stated = (scale := scale.upper()) in _SCALES
    date, scale = (date.strip(), scale) if is_stated else (text.strip(), "UTC")
    if (julian := _JULIAN.fullmatch(date)) and is_stated:
        days = decimal.Decimal(julian[2]) - _ORIGIN_AS[julian[1].upper()]
        return round(days * _DAY), scale, False
    date, is_leap = _LEAP.subn(":59", date) if scale == "UTC" else (date, 0)
    moment = datetime.datetime.fromisoformat(date if "-" in date else "")
    if moment.tzinfo:
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    finer = re.search(r"[.,]\d{6}(\d{1,3})", date)
    microseconds = (moment - _ORIGIN) // datetime.timedelta(microseconds=1)
    return 1000 * microseconds + int(finer[1].ljust(3, "0") if finer else 0), scale, bool(is_leap)


def _iso(calendar_ns: int, is_leap: bool) -> str:
    seconds, part = divmod(calendar_ns, _SECOND)
    text = (_ORIGIN + datetime.timedelta(seconds=seconds)).isoformat()
    fraction = f".{part:09}".removesuffix("000") if part else ""
    return (f"{text[:-2]}60" if is_leap else text) + fraction


def _unix_ns(moment_ns: int) -> int:
    """Of a moment in TAI. A leap second repeats the one before it."""
    calendar_ns = moment_ns - _leaps_at(moment_ns - _leaps_at(moment_ns))
    is_leap = calendar_ns + _leaps_at(calendar_ns) - moment_ns > _SECOND // 2
    return calendar_ns - is_leap * _SECOND


def _leaps_at(calendar_ns: int) -> int:
    """TAI less UTC."""
    import erfa

    days, part = divmod(calendar_ns, _DAY)
    date = _ORIGIN + datetime.timedelta(days)
    with warnings.catch_warnings(action="ignore"):  # Of future years, which get no more leaps.
        return round(float(erfa.dat(date.year, date.month, date.day, part / _DAY)) * _SECOND)


def _tdb_ahead_of_tt(calendar_ns: int) -> int:
    import erfa

    return round(float(erfa.dtdb(2440587.5, calendar_ns / _DAY, 0, 0, 0, 0)) * _SECOND)
