"""What a unit such as "deg/sqrt(h)" is worth in SI. pint knows the single names; we combine them.

pint takes a second to load, so what it says of each name is kept in the cache folder.
"""

from __future__ import annotations

import contextlib
import dataclasses
import decimal
import functools
import json
import math
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

from rt_sim.core.cache import cache_folder
from rt_sim.core.files import drafted

_BASES = ("kg", "m", "s", "rad", "A", "K", "mol", "cd", "bit")
_PINT_BASES = (
    *("kilogram", "meter", "second", "radian"),
    *("ampere", "kelvin", "mole", "candela", "bit"),
)

# Spellings from data sheets that pint lacks or reads as something else: to it Nm is a count of
# yarn, mas a prefixed "as", and µg a mass, where a data sheet means a millionth of gravity.
_SPELLINGS = {
    "Ns": "N*s",
    "Nm": "N*m",
    "Nms": "N*m*s",
    "mNs": "mN*s",
    "mNm": "mN*m",
    "mNms": "mN*m*s",
    "uNm": "uN*m",
    "kNm": "kN*m",
    "ug": "microstandard_gravity",
    "mg": "millistandard_gravity",
    "gn": "standard_gravity",
    "g0": "standard_gravity",
    "mas": "milliarcsecond",
    "rev": "revolution",
    "RPM": "rpm",
    "dps": "deg/s",
    "AU": "au",
    "hz": "Hz",
    "hrs": "h",
    "mins": "min",
    "kbps": "kilobit/s",
    "Mbps": "megabit/s",
    "ppb": "ppm*mm/m",
    "%": "percent",
    "°": "deg",
}
_COUNTS = ("count", "counts", "cycle", "cycles", "px", "pixel", "pixels", "electron", "electrons")

_KINDS = {
    "": "a plain number",
    "m": "a length",
    "m^2": "an area",
    "m^3": "a volume",
    "kg": "a mass",
    "s": "a time",
    "Hz": "a frequency",
    "rad": "an angle",
    "rad/s": "an angular rate",
    "rad/s^2": "an angular acceleration",
    "rad/s^0.5": "an angle random walk",
    "m/s": "a speed",
    "m/s^2": "an acceleration",
    "m/s^1.5": "a velocity random walk",
    "m^3/s^2": "a gravitational parameter",
    "kg/m": "a mass per length",
    "kg/m^3": "a density",
    "kg*m^2": "a moment of inertia",
    "N": "a force",
    "N*s": "an impulse or an axial damping",
    "N*m^2": "a bending stiffness",
    "N*m": "a torque or an energy",
    "N*m*s": "an angular momentum",
    "N/m": "a stiffness",
    "N*m/rad": "a torsional stiffness",
    "N*s/m": "a damping or a mass flow",
    "N*m*s/rad": "a torsional damping",
    "Pa": "a pressure",
    "W": "a power",
    "K": "a temperature",
}

_PLAIN = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻µμ·⋅×º", "0123456789-uu***°")
_TOKEN = re.compile(r"g0\b|[^\W\d]+|[%°]|\d+(?:\.\d+)?|\*\*|\S")
_PRECISE = decimal.Context(prec=40, traps=[])


@dataclasses.dataclass(frozen=True)
class Measure:
    """A unit: its size in SI, and the power of each base unit."""

    size: float = 1.0
    powers: tuple[Fraction, ...] = (Fraction(0),) * len(_BASES)

    def __mul__(self, other: Measure) -> Measure:
        powers = tuple(a + b for a, b in zip(self.powers, other.powers, strict=True))
        return Measure(self.size * other.size, powers)

    def __truediv__(self, other: Measure) -> Measure:
        powers = tuple(a - b for a, b in zip(self.powers, other.powers, strict=True))
        return Measure(self.size / other.size, powers)

    def __pow__(self, exponent: Fraction) -> Measure:
        return Measure(self.size ** float(exponent), tuple(p * exponent for p in self.powers))

    def times(self, number: str) -> float:
        """So many of this unit, in decimal arithmetic, so that "9 ms" is the same as 0.009."""
        rounded = float(f"{self.size:.12g}")
        size = rounded if math.isclose(rounded, self.size, rel_tol=1e-15) else self.size
        parts = (_PRECISE.create_decimal(text) for text in (number.replace("_", ""), repr(size)))
        return float(_PRECISE.multiply(*parts))


@functools.cache
def measure_of(unit: str) -> Measure:
    """Read a unit. A space multiplies, as `*` does, but is refused after a `/`."""
    text = re.sub(r"\b(?:rt|root)[- ]?(Hz|hr|h|s)\b", r"sqrt(\1)", unit.translate(_PLAIN))
    text = re.sub(r"\b(kg|N)m\^?2", r"(\1*m^2)", text)
    tokens = _TOKEN.findall(text)[::-1]
    try:
        measure = _product(tokens, unit) if tokens else Measure()
        if not tokens and 0 < measure.size < math.inf:
            return measure
    except (IndexError, ArithmeticError, RecursionError, _Malformed):
        pass
    raise ValueError(f'cannot read the unit "{unit[:40]}"; write it like "kg*m^2" or "deg/sqrt(h)"')


def describe(measure: Measure) -> str:
    """The dimension in words: "a length", or failing that "a quantity in kg*m^4"."""
    for unit, words in _KINDS.items():
        if measure_of(unit).powers == measure.powers:
            return words
    pairs = zip(_BASES, measure.powers, strict=True)
    factors = [base if power == 1 else f"{base}^{float(power):g}" for base, power in pairs if power]
    return f"a quantity in {'*'.join(factors)}"


class _Malformed(Exception):
    pass


# A recursive-descent parser. Each function takes its tokens from the end of the reversed list.


def _product(tokens: list[str], unit: str) -> Measure:
    measure = Measure() if tokens[-1] in ("/", "per") else _power(tokens, unit)
    divided = False
    while tokens and tokens[-1] != ")":
        if tokens[-1] in ("/", "per"):
            tokens.pop()
            measure, divided = measure / _power(tokens, unit), True
            continue
        if tokens[-1] in ("*", ".", "-"):
            tokens.pop()
        elif divided and tokens[-1].isalpha():
            raise ValueError(f'the unit "{unit}" can be read two ways; use brackets after the /')
        measure *= _power(tokens, unit)
    return measure


def _power(tokens: list[str], unit: str) -> Measure:
    token = tokens.pop()
    if token in ("sqrt", "√"):
        return _power(tokens, unit) ** Fraction(1, 2)
    if token == "1" and tokens[-1] == "/":
        return Measure()
    if token == "(":
        measure = _product(tokens, unit)
        tokens.pop()
    elif token[0].isalpha() or token in _SPELLINGS:
        measure = _named(token)
    else:
        raise _Malformed
    if tokens and tokens[-1] in ("^", "**"):
        tokens.pop()
        return measure ** _exponent(tokens)
    if re.match(r"(- )?\d( |$)", " ".join(tokens[:-3:-1])):
        return measure ** _exponent(tokens)  # as in "m/s2" and "kg m-3"
    return measure


def _exponent(tokens: list[str]) -> Fraction:
    text = tokens.pop()
    if text == "(":
        text = ""
        while (token := tokens.pop()) != ")":
            text += token
    elif text in "+-":
        text += tokens.pop()
    if not re.fullmatch(r"[-+]?\d{1,2}(\.\d{1,6}|/\d{1,2})?", text):
        raise _Malformed
    return Fraction(text)


def _named(name: str) -> Measure:
    if name in _SPELLINGS:
        return measure_of(_SPELLINGS[name])
    if name in ("mil", "mils"):  # pint's is an angle, a tenth of NATO's.
        raise ValueError(f'"{name}" has several meanings; write mrad, or thou for 0.001 inch')
    if name in _COUNTS:
        return Measure()
    known = _known_names()
    if name not in known:
        known[name] = _ask_pint(name)
        _save(known)
    size, *powers = known[name]
    return Measure(size, tuple(Fraction(power) for power in powers))


def _cache_file() -> Path:
    return cache_folder("units") / "names-1.json"


@functools.cache
def _known_names() -> dict[str, list[float]]:
    try:
        stored = json.loads(_cache_file().read_bytes())
        rows = {name: [float(part) for part in row] for name, row in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
    return {name: row for name, row in rows.items() if len(row) == 1 + len(_BASES)}


def _save(known: dict[str, list[float]]) -> None:
    with contextlib.suppress(OSError), drafted(_cache_file()) as draft:
        draft.write_text(json.dumps(known), "utf-8")


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _ask_pint(name: str) -> list[float]:
    registry = _registry()
    if not registry.parse_unit_name(name):
        raise ValueError(f'"{name[:40]}" is not a unit that we know (capitals matter)')
    unit = registry.Unit(registry.get_name(name))
    one, zero = (registry.Quantity(number, unit).to_base_units() for number in (1.0, 0.0))
    powers = dict(one.unit_items())
    if zero.magnitude != 0 or not powers.keys() <= set(_PINT_BASES):
        raise ValueError(f'"{name}" is not a plain multiple of an SI unit; give the value in SI')
    return [float(one.magnitude), *(float(powers.get(base, 0)) for base in _PINT_BASES)]
