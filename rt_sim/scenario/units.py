"""Quantities as people write them, turned to SI: "12.132 h", "[1, 2, 3] deg/s", "0.1 deg/sqrt(h)".

We read the number and the shape of the unit ourselves, and ask pint only what each single name
is worth, because pint reads "1,5 m" as 15 m and takes a hertz for a radian a second. Here an
angle is a dimension like any other. Problems are raised as ValueError, with a message for the user.
"""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any

from rt_sim.scenario.unit_names import Measure, describe, measure_of

_NUMBER = r"[-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*(.*)", re.DOTALL | re.ASCII)
_LIST = re.compile(r"\[(.*)\]\s*([^\[\]]*)", re.DOTALL)
_SURELY_A_QUANTITY = re.compile(r"\[[-+\d.,\s\[\]eE]+\]\s*[^\s\]]|[-+]?[\d.][-+\d.,eE]*\s+\S")
_PERHAPS_A_QUANTITY = re.compile(rf"{_NUMBER}([mshN%°]|\D.+)")  # "2km" and "5s", but not "67P"
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "})


def to_si(value: Any, unit: str | None) -> float:
    """A bare number, which is SI already, or a string with its unit, as a finite number of `unit`.

    With a `unit` of None, any dimension will do.
    """
    if isinstance(value, str):
        number = _read(value, unit)
    elif isinstance(value, list | tuple | dict | bool) or not hasattr(value, "__float__"):
        raise ValueError(f"expected {_example(unit)}, not {shown(value)}")
    else:
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"must be a finite number, not {shown(value)}")
    return number


def unit_in(text: str) -> str:
    """Of a quantity, as it was written; "" if it has none."""
    match = _QUANTITY.fullmatch(text.translate(_TYPOGRAPHY).strip())
    return match[2] if match else ""


def array_to_si(value: Any, unit: str | None) -> Any:
    """A quantity, or nested lists of them, or "[1, 2, 3] deg/s", as a float or nested tuples."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _split_list(value)
    if isinstance(value, list | tuple):
        return tuple(array_to_si(part, unit) for part in value)
    return to_si(value, unit)


def vector_to_si(value: Any, unit: str | None, size: int = 3) -> tuple[float, ...]:
    unlisted = isinstance(value, dict) or (isinstance(value, str) and "[" not in value)
    parts = () if unlisted else array_to_si(value, unit)
    if shape_of(parts) != (size,):
        example = list(range(1, size + 1))
        with_unit = f' or "{example} {unit}"' if unit else ""
        raise ValueError(f"expected {size} numbers, as {example}{with_unit}, not {shown(value)}")
    return tuple(parts)


def shape_of(parts: Any) -> tuple[int, ...] | None:
    """The lengths of nested tuples, or None if they are ragged."""
    if not isinstance(parts, tuple):
        return ()
    inner = {shape_of(part) for part in parts} or {()}
    shape = inner.pop()
    return None if inner or shape is None else (len(parts), *shape)


def unit_size(name: str, unit: str) -> float:
    """How many of `unit` one `name` is: `unit_size("km", "m")` is 1000. "0.5 km" works too."""
    name = name.strip()
    return to_si(name if _QUANTITY.fullmatch(name) or not name else f"1 {name}", unit)


def settings_to_si(settings: Any) -> Any:
    """A free-form table with each string that is a quantity turned to SI, and the rest as it is.

    A string is a quantity if it is a number, or a list of numbers, then a space and a unit. Such
    a string with a unit that cannot be read is refused, rather than passed on as text.
    """
    if isinstance(settings, dict):
        return {str(key): _setting(str(key), value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [settings_to_si(part) for part in settings]
    if isinstance(settings, float):
        return to_si(settings, None)
    if not isinstance(settings, str):
        return settings if isinstance(settings, int) else str(settings)
    text = settings.translate(_TYPOGRAPHY).strip()
    if _SURELY_A_QUANTITY.match(text):
        return _as_lists(array_to_si(text, None))
    if _PERHAPS_A_QUANTITY.fullmatch(text):
        with contextlib.suppress(ValueError):
            return _as_lists(array_to_si(text, None))
    return str(settings)


class Refusal(ValueError):
    """A bad value, with its dotted key inside the table that is being read."""

    def __init__(self, message: str, key: str = ""):
        super().__init__(message)
        self.key = key


def shown(value: Any) -> str:
    """A value as it would be written in TOML, cut short, for a message."""
    if isinstance(value, dict):
        return "a table"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        text = f"[{', '.join(shown(part) for part in value[:20])}]"
    else:
        text = f'"{value}"' if isinstance(value, str) else str(value)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:200])
    return text if len(text) <= 80 else text[:77] + "..."


def _setting(key: str, value: Any) -> Any:
    try:
        return settings_to_si(value)
    except ValueError as error:
        inner = getattr(error, "key", "")
        raise Refusal(str(error), f"{key}.{inner}" if inner else key) from None


def _as_lists(parts: Any) -> Any:
    return [_as_lists(part) for part in parts] if isinstance(parts, tuple) else parts


def _example(unit: str | None) -> str:
    return f'{describe(measure_of(unit))}, as 2.5 or "2.5 {unit}"' if unit else "a number"


def _read(text: str, unit: str | None) -> float:
    match = _QUANTITY.fullmatch(text.translate(_TYPOGRAPHY).strip())
    if not match:
        raise ValueError(f"expected {_example(unit)}, not {shown(text)}")
    number, written = match.groups()
    if re.match(r"[,.'\d_]", written) and not re.match(r"1\s*/", written):
        raise ValueError(
            f"cannot read the number in {shown(text)}: write one number, with a point for "
            'decimals and nothing between thousands, as in "1500.5"'
        )
    if not written:
        return float(number)
    given = measure_of(written)
    if unit is None:
        return given.times(number)
    wanted = measure_of(unit)
    if given.powers != wanted.powers:
        raise ValueError(_mismatch(text, given, wanted, unit))
    return (given / wanted).times(number)


def _mismatch(text: str, given: Measure, wanted: Measure, unit: str) -> str:
    expected = f"{describe(wanted)} ({unit})" if unit else describe(wanted)
    message = f"expected {expected}, but {shown(text)} is {describe(given)}"
    if (wanted / given).powers == measure_of("rad").powers:
        return f"{message}; say which angle is meant: rad, deg or rev"
    if re.search(r"[\d\s][µμum]g\b", text):
        return f"{message}; mg and µg are parts of standard gravity, so write milligram for a mass"
    if re.search(r"[\d\s][gG]\b", text) and not wanted.powers[0]:
        return f"{message}; standard gravity is g0"
    return message


def _split_list(text: str) -> list[Any]:
    """The text "[1, [2, 3]] m" as ["1 m", ["2 m", "3 m"]]."""
    match = _LIST.fullmatch(text.translate(_TYPOGRAPHY).strip())
    malformed = ValueError(f'cannot read {shown(text)}; write a list as "[1, 2, 3] m"')
    if not match:
        raise malformed
    inside, unit = match.groups()
    items, depth, start = [], 0, 0
    for index, character in enumerate(inside + ","):
        depth += {"[": 1, "]": -1}.get(character, 0)
        if character == "," and depth == 0:
            items.append(inside[start:index].strip())
            start = index + 1
        if not 0 <= depth <= 2:
            raise malformed
    if len(items) > 1 and not items[-1]:
        items.pop()
    bare = all(item.startswith("[") or re.fullmatch(_NUMBER, item) for item in items)
    if depth or not all(items) or (unit and not bare):
        raise malformed
    return [f"{item} {unit}".strip() for item in items]
