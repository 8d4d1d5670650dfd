"""`[bodies.NAME]`: the keys of any body, which `[central_body]` has too."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, PlainValidator

from rt_sim.scenario.schema.base import (
    Angle,
    File,
    Flag,
    Integer,
    Length,
    LengthUnit,
    Mass,
    NonNegative,
    Number,
    Position,
    Positive,
    Section,
    Seed,
    Share,
    Triple,
    Unit,
    existing_file,
    read_direction,
    within,
)
from rt_sim.scenario.schema.contact import Surface
from rt_sim.scenario.schema.sky import Orbit
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import Refusal, to_si

ITOKAWA_MASS = 3.58e10
"""In kg, from Hayabusa (Science 312, 2006). The made shape has it unless told otherwise."""

Planet = Literal[
    "mercury", "venus", "earth", "mars", "jupiter", "saturn", "uranus", "neptune", "moon"
]
_MADE_SHAPES = ("rubble_pile", "ellipsoid", "box", "point", "terrain")


def _read_shape(value: Any) -> Path | str:
    if isinstance(value, str) and value in _MADE_SHAPES:
        return str(value)
    try:
        return existing_file(value)
    except ValueError as error:
        if isinstance(value, str) and not Path(value).suffix:
            hint = did_you_mean(
                value, _MADE_SHAPES, 'give "rubble_pile", "ellipsoid", "box", "point" or a file'
            )
            raise ValueError(f"{error}; {hint}") from None
        raise


Shape = Annotated[
    Path | Literal["rubble_pile", "ellipsoid", "box", "point", "terrain"],
    PlainValidator(_read_shape),
]


def _read_spice_name(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _read_spin_period(value: Any) -> float | str | None:
    if value in ("locked", "lunar"):
        return str(value)
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return None
    period = to_si(value, "s")
    if period < 1e-3:
        raise ValueError(
            'must be at least 1 ms; write "none" for a body that does not turn, and reverse the '
            "pole for one that turns the other way"
        )
    return period


def _read_pole(value: Any) -> tuple[float, ...]:
    if not isinstance(value, dict):
        return read_direction(value)
    if value.keys() != {"right_ascension", "declination"}:
        raise ValueError('as a table, it is { right_ascension = "11 deg", declination = "17 deg" }')
    around, up = (to_si(value[key], "rad") for key in ("right_ascension", "declination"))
    if abs(up) > math.pi / 2 + 1e-12:
        raise Refusal('must lie between -90 and 90 deg; write degrees as "17 deg"', "declination")
    return read_direction(
        [math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)]
    )


class HapkeLaw(Section):
    """For `reflectance = "hapke"`.

    - scattering_albedo: w, of a single particle.
    - asymmetry: g, of Henyey and Greenstein's phase function. Below zero it scatters backward.
    - surge, surge_width: B₀ and h, of the opposition effect.
    - roughness: The mean slope of what the shape does not resolve, up to 60°.
    """

    scattering_albedo: Annotated[Share, Positive]
    asymmetry: Annotated[Number, within(-0.99, 0.99)] = 0.0
    surge: Annotated[Number, NonNegative] = 0.0
    surge_width: Annotated[Number, Positive] = 0.05
    roughness: Annotated[Angle, within(0, math.radians(60), "rad")] = 0.0


class Celestial(Section):
    """A [further body](sky.md#other-bodies). It has the keys of `[central_body]` and of its
    `surface`, `hapke` and `orbit`, but no `gravity_shape`, `harmonics`, `mascons`, `subdivisions`,
    `regions`, `patches`, `terrain` or `thermal`. It is a point unless it is given a shape, and a
    point needs no spin.
    """

    alternatives = (
        ("density", "mass", "gm"),
        ("spice", "planet", "orbit"),
        ("spin_period", "spice_frame", "tumble"),
        ("pole prime_meridian", "spice_frame"),
        ("radius", "extents"),
    )

    shape: Shape = "point"
    shape_units: LengthUnit | None = None
    seed: Seed = 0
    facets: Annotated[Integer, within(500, 1_000_000)] | None = None
    extents: Annotated[Position, Positive] | None = None
    radius: Annotated[Length, Positive] | None = None
    density: Annotated[float, Unit("kg/m^3"), Positive] | None = None
    mass: Mass | None = None
    gm: Annotated[float, Unit("m^3/s^2"), Positive] | None = None
    spin_period: Annotated[
        float | Literal["locked", "lunar"] | None, PlainValidator(_read_spin_period)
    ] = None
    pole: Annotated[Triple, BeforeValidator(_read_pole)] = (0.0, 0.0, 1.0)
    prime_meridian: Angle = 0.0
    tumble: Annotated[Triple, Unit("rad/s")] | None = None
    spice_frame: str | None = None
    spice: Annotated[str, BeforeValidator(_read_spice_name)] | None = None
    planet: Planet | None = None
    orbit: Orbit | None = None
    recentre: Flag = False
    gravity: Literal["auto", "exact", "tree", "point", "none"] = "auto"
    albedo: Annotated[Share, Positive] = 0.25
    albedo_map: File | None = None
    albedo_map_west: Angle = -math.pi
    mottling: Annotated[Number, within(0, 0.5)] = 0.0
    mottling_size: Annotated[Length, Positive] = 30.0
    reflectance: Literal["lunar_lambert", "lambert", "lommel_seeliger", "hapke"] = "lunar_lambert"
    hapke: HapkeLaw | None = None
    surface: Surface = Surface()

    @property
    def is_placed(self) -> bool:
        return any(each is not None for each in (self.spice, self.planet, self.orbit))

    @property
    def is_earth(self) -> bool:
        return self.planet == "earth" or str(self.spice).upper() in ("EARTH", "399")

    @property
    def has_spin(self) -> bool:
        """Whether it was said how it turns, if only that it does not."""
        return bool(self.model_fields_set & {"spin_period", "spice_frame", "tumble"})

    @property
    def turns_uniformly(self) -> bool:
        return not (isinstance(self.spin_period, str) or self.spice_frame) and self.tumble is None

    @property
    def has_mass(self) -> bool:
        """Or may find it in a kernel or a file."""
        return bool(self.density or self.mass or self.gm or self.spice or self.planet)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _fill_in(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.keys() - cls.known_keys():
            return table
        if "terrain" in cls.model_fields and (
            "terrain" in table or table.get("shape") == "terrain"
        ):
            table = {"shape": "terrain", "terrain": {}, **table}
        shape = table.get("shape", cls.model_fields["shape"].default)
        must_turn = shape != "point" or cls is not Celestial
        if must_turn and not table.keys() & {"spin_period", "spice_frame", "tumble"}:
            raise Refusal(
                'is required, and never guessed: give the period, as "12.132 h", or "none" for a '
                "body that does not turn",
                "spin_period",
            )
        if "shape_units" in table and not table.keys() & {"shape", "patches"}:
            raise Refusal("is for a shape file, but no shape is given", "shape_units")
        if "extents" in table and "shape" not in table:
            raise Refusal('is for shape = "ellipsoid" or "box", but no shape is given', "extents")
        sources = [table.get(key) for key in ("density", "mass", "gm", "spice", "planet")]
        field = table.get("harmonics")
        sources.append(field.get("file") if isinstance(field, dict) else None)
        if shape == "rubble_pile" and all(source is None for source in sources):
            return {**table, "mass": ITOKAWA_MASS}
        return table

    @pydantic.model_validator(mode="after")
    def _refuse_gaps(self) -> Self:
        if isinstance(self.shape, Path) and self.shape_units is None:
            raise Refusal(
                'is required for a shape file, and never guessed: give "km" or "m"', "shape_units"
            )
        if self.shape in ("ellipsoid", "box") and self.extents is None:
            raise Refusal('is required: its three whole lengths, as "[34, 11, 11] km"', "extents")
        if self.shape == "point":
            for key in ("density", "tumble"):
                if getattr(self, key) is not None:
                    cure = "its mass or gm" if key == "density" else "it a shape"
                    raise Refusal(f"a point has no volume; give {cure}", key)
        elif self.radius is not None:
            raise Refusal('is for shape = "point"; a shape has a size of its own', "radius")
        if (self.reflectance == "hapke") != (self.hapke is not None):
            cure = "{ scattering_albedo = 0.42, asymmetry = -0.35 }"
            raise Refusal(f'goes with reflectance = "hapke", which requires it, as {cure}', "hapke")
        if (self.shape == "terrain") != (getattr(self, "terrain", None) is not None):
            raise Refusal(
                '"terrain" is the shape of a central body with a map, and only of that', "shape"
            )
        if self.spin_period == "lunar" and (self.pole != (0, 0, 1) or self.prime_meridian):
            raise Refusal(
                '"lunar" has its own pole and prime_meridian; leave those out', "spin_period"
            )
        if self.spin_period == "locked" and self.orbit is None:
            raise Refusal('"locked" needs an orbit', "spin_period")
        if self.gravity != "none" and not self.has_mass:
            raise ValueError('give one of density, mass and gm, or else gravity = "none"')
        return self

    def as_written(self, table: dict[str, Any]) -> dict[str, Any]:
        is_stated = "spin_period" in self.model_fields_set
        return table | ({"spin_period": self.spin_period or "none"} if is_stated else {})
