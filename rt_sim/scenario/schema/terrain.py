"""`[central_body.patches.NAME]`, and `[flight_software.map]`."""

from typing import Annotated, Literal, Self

import pydantic

from rt_sim.scenario.schema.base import (
    File,
    Integer,
    Latitude,
    Length,
    Longitude,
    NonNegative,
    Number,
    Positive,
    Section,
    Seed,
    Unit,
    within,
)
from rt_sim.scenario.units import Refusal

_Density = Annotated[float, Unit("1/m^2"), within(0, 1, "1/m^2")]


class Crater(Section):
    """One at the patch's centre.

    - form: Or `"barringer"`, `"central_peak"`, `"soft_shallow"` or `"soft_deep"`.
    - diameter: At the rim. At most 0.8 of the patch's radius.
    - depth [the form's]: From the rim to the floor: a fifth of the diameter, or 0.1 and 0.15 of it
      for the soft ones.
    """

    form: Literal["bowl", "barringer", "central_peak", "soft_shallow", "soft_deep"] = "bowl"
    diameter: Annotated[Length, Positive]
    depth: Annotated[Length, Positive] | None = None


class FineGround(Section):
    radius: Annotated[Length, Positive]
    resolution: Annotated[Length, Positive]
    rim_resolution: Annotated[Length, Positive] | None = None
    roughness: Annotated[Number, within(0, 0.3)] = 0.03
    craters: _Density = 0.0
    boulders: _Density = 0.0
    clearing: Annotated[Length, NonNegative] = 0.0

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if (self.rim_resolution or self.resolution) < self.resolution:
            raise Refusal("cannot be finer than resolution, the centre's", "rim_resolution")
        if 2 * (self.rim_resolution or self.resolution) > self.radius:
            raise Refusal("must be at least twice the resolution, at its rim too", "radius")
        return self


class Patch(FineGround):
    """[Fine ground](asteroid.md#fine-ground), set into the shape.

    - latitude, longitude: Of its centre, on the outermost ground.
    - radius
    - resolution: The length of an edge at its centre.
    - rim_resolution [the same]: That at its rim.
    - shape: A file of measured ground, in the body's frame and in `shape_units`, which it follows.
    - seed: Of its made relief.
    - roughness: The slope that each octave of hills adds, up to 0.3.
    - craters, boulders: How many on a square metre are over 1 m across.
    - clearing: The radius about its centre that has neither.
    """

    latitude: Latitude
    longitude: Longitude
    shape: File | None = None
    seed: Seed = 0
    crater: Crater | None = None

    @pydantic.model_validator(mode="after")
    def _check_crater(self) -> Self:
        if self.crater and self.crater.diameter > 0.8 * self.radius:
            least = self.crater.diameter / 0.8
            raise Refusal(f"must be at least {least:g} m, to hold the crater's apron", "radius")
        if self.crater and self.crater.diameter < 8 * self.resolution:
            raise Refusal("must be at most an eighth of the crater's diameter", "resolution")
        return self


class Map(Section):
    """The [map of a site](optical-navigation.md#the-map) that goes into the software's data sheet.

    - patch []: The patch whose centre is the site.
    - latitude, longitude []: In place of that.
    - spacing: Of the finest level's cells. Each further level's is four times the last's.
    - cells: Along a side of each level, from 24 to 256.
    - levels: At most 6.
    - height_error: The deviation of each height, as a share of its level's spacing.
    - albedo_error: That of each albedo, as a share.
    - position_error: That of the whole map's place in the body, on each axis.
    """

    alternatives = (("patch", "latitude longitude"),)

    patch: str | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    spacing: Annotated[Length, Positive]
    cells: Annotated[Integer, within(24, 256)] = 80
    levels: Annotated[Integer, within(1, 6)] = 4
    height_error: Annotated[Number, within(0, 1)] = 0.05
    albedo_error: Annotated[Number, within(0, 1)] = 0.02
    position_error: Annotated[Length, NonNegative] = 0.0

    @pydantic.model_validator(mode="after")
    def _require_a_place(self) -> Self:
        if self.patch is None and None in (self.latitude, self.longitude):
            raise ValueError("give a patch's name, or a latitude and a longitude")
        return self
