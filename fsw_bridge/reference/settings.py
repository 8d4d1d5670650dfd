"""The scenario's `[flight_software.settings]`, in SI."""

import dataclasses
import difflib
import math
from collections.abc import Sequence
from typing import Any, Self


class SettingsError(Exception):
    """A scenario that this flight software cannot fly. The message says what to change."""

    def __init__(self, key: str | None, message: str):
        super().__init__(f"flight_software.settings.{key}: {message}" if key else message)


RECOVERIES = ("wheel", "thruster", "tracker")
_CHOICES = {
    "steering": ("both", "wheels", "thrusters"),
    "centre_finding": ("outline", "limb"),
    "allocation": ("fewest", "least_squares", "pseudo_inverse"),
}
_CONE = '[{ axis = [0, 0, 1], from = "sun", half_angle = "30 deg" }]'


def _setting(default: float | None, least: float, most: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"limits": (least, most)})


@dataclasses.dataclass(frozen=True)
class Settings:
    first_guess: list[float] | None = None
    station_range: float | None = _setting(None, 0.0)
    station_phase: float = _setting(math.radians(30), -math.pi / 2, math.pi / 2)
    slew_rate: float = _setting(math.radians(1.5), 1e-5, 1.0)
    transfer_speed: float = _setting(0.5, 1e-4)
    tracker_patience: float = _setting(300.0, 0.0)
    tether_length: float | None = _setting(None, 0.0)
    hop_time: float | None = _setting(None, 0.0)
    hop_speed: float = _setting(0.03, 0.0)
    hop_elevation: float = _setting(math.radians(45), 0.0, math.pi / 2)
    hop_heading: float = _setting(0.0, -math.tau, math.tau)
    wheel_radius: float | None = _setting(None, 1e-3)
    drive_speed: float = _setting(0.1, 1e-5)
    waypoints: Sequence[list[float]] = ()
    waypoint_tolerance: float = _setting(0.15, 1e-3)
    recoveries_off: Sequence[str] = ()
    steering: str = "both"
    allocation: str = "fewest"
    centre_finding: str = "outline"
    keep_out: Sequence[dict[str, Any]] = ()

    @classmethod
    def read(cls, table: dict[str, Any]) -> Self:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        for key, value in table.items():
            if key not in fields:
                nearest = difflib.get_close_matches(key, fields, 1, 0.0)[0]
                raise SettingsError(key, f"unknown key; did you mean {nearest}?")
            if wanted := _fault_in(key, value, fields[key].metadata.get("limits")):
                raise SettingsError(key, f"expected {wanted}, not {value!r}")
        return cls(**table)


def _fault_in(key: str, value: Any, limits: Any) -> str:
    """What was expected, if the value is not that."""
    if key in _CHOICES:
        is_good, wanted = value in _CHOICES[key], f"one of {_CHOICES[key]}"
    elif key == "recoveries_off":
        is_good = isinstance(value, list) and all(part in RECOVERIES for part in value)
        wanted = f"a list from {RECOVERIES}"
    elif key == "keep_out":
        is_good, wanted = (
            isinstance(value, list) and all(map(_is_cone, value)),
            f"a list as {_CONE}",
        )
    elif key == "waypoints":
        is_good = isinstance(value, list) and all(map(_is_waypoint, value))
        wanted = "a list of places in metres, as [[2, 0], [4, 1.5]]"
    elif key == "first_guess":
        is_good, wanted = _is_vector(value), "a place, as [1500, 0, 0]"
    else:
        is_good = _is_number(value) and limits[0] <= value <= limits[1]
        wanted = f"a quantity from {limits[0]:.4g} to {limits[1]:.4g} in SI"
    return "" if is_good else wanted


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, list) and len(value) == 3 and all(map(_is_number, value)) and any(value)
    )


def _is_waypoint(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value))


def _is_cone(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() == {"axis", "from", "half_angle"}
        and _is_vector(value["axis"])
        and (value["from"] in ("sun", "body") or _is_vector(value["from"]))
        and _is_number(value["half_angle"])
        and 0.0 < value["half_angle"] < math.pi
    )
