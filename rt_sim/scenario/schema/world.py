"""`[central_body]` and `[sun]`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.scenario.schema.base import (
    Angle,
    Direction,
    Flag,
    Length,
    Mass,
    NonNegative,
    Number,
    Positive,
    Section,
    Seed,
    Share,
    Unit,
    existing_file,
)
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import Refusal, to_si, unit_size

ITOKAWA_MASS = 3.58e10
"""In kg, from Hayabusa (Science 312, 2006). The made shape has it unless told otherwise."""

_MADE_SHAPES = ("rubble_pile", "point")


def _read_shape(value: Any) -> Path | str:
    if isinstance(value, str) and value in _MADE_SHAPES:
        return str(value)
    try:
        return existing_file(value)
    except ValueError as error:
        if isinstance(value, str) and not Path(value).suffix:
            hint = did_you_mean(value, _MADE_SHAPES, 'give "rubble_pile", "point" or a file')
            raise ValueError(f"{error}; {hint}") from None
        raise


def _read_length_unit(value: Any) -> float:
    return unit_size(value, "m") if isinstance(value, str) else to_si(value, "m")


def _read_spin_period(value: Any) -> float | None:
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return None
    period = to_si(value, "s")
    if period < 1e-3:
        raise ValueError(
            'must be at least 1 ms; write "none" for a body that does not turn, and reverse the '
            "pole for one that turns the other way"
        )
    return period


LengthUnit = Annotated[float, BeforeValidator(_read_length_unit), Positive]
"""Metres in one unit of a mesh file, written as "km" or as 1000."""


class Surface(Section):
    restitution: Share = 0.5
    friction: Annotated[Number, NonNegative] = 0.5


class CentralBody(Section):
    alternatives = (("density", "mass", "gm"),)

    shape: Annotated[Path | Literal["rubble_pile", "point"], PlainValidator(_read_shape)] = (
        "rubble_pile"
    )
    shape_units: LengthUnit | None = None
    seed: Seed = 0
    density: Annotated[float, Unit("kg/m^3"), Positive] | None = None
    mass: Mass | None = None
    gm: Annotated[float, Unit("m^3/s^2"), Positive] | None = None
    spin_period: Annotated[float | None, BeforeValidator(_read_spin_period)]
    pole: Direction = (0.0, 0.0, 1.0)
    prime_meridian: Angle = 0.0
    recentre: Flag = False
    gravity: Literal["auto", "exact", "tree", "none"] = "auto"
    albedo: Annotated[Share, Positive] = 0.25
    surface: Surface = Surface()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fill_in(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.keys() - cls.known_keys():
            return table
        if "spin_period" not in table:
            raise Refusal(
                'is required, and never guessed: give the period, as "12.132 h", or "none" for a '
                "body that does not turn",
                "spin_period",
            )
        if "shape_units" in table and "shape" not in table:
            raise Refusal("is for a shape file, but no shape is given", "shape_units")
        made = table.get("shape", "rubble_pile") == "rubble_pile"
        if made and all(table.get(key) is None for key in ("density", "mass", "gm")):
            return {**table, "mass": ITOKAWA_MASS}
        return table

    @pydantic.model_validator(mode="after")
    def _refuse_gaps(self) -> Self:
        if isinstance(self.shape, Path) and self.shape_units is None:
            raise Refusal(
                'is required for a shape file, and never guessed: give "km" or "m"', "shape_units"
            )
        if self.shape == "point" and self.density is not None:
            raise Refusal("a point has no volume; give its mass or gm", "density")
        if self.gravity != "none" and not (self.density or self.mass or self.gm):
            raise ValueError('give one of density, mass and gm, or else gravity = "none"')
        return self

    def as_written(self, table: dict[str, Any]) -> dict[str, Any]:
        return {**table, "spin_period": self.spin_period or "none"}


class Sun(Section):
    direction: Direction
    distance: Annotated[Length, Positive] = ASTRONOMICAL_UNIT
