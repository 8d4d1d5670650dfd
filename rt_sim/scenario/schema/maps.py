"""`[central_body.terrain]`."""

from typing import Annotated, Literal, Self

import pydantic

from rt_sim.scenario.schema.base import (
    Angle,
    File,
    Integer,
    Length,
    LengthUnit,
    NonNegative,
    Number,
    Positive,
    Section,
    Seed,
    Unit,
    within,
)
from rt_sim.scenario.schema.terrain import FineGround
from rt_sim.scenario.units import Refusal

_Side = Annotated[Integer, within(2, 10**7)]
_Edges = Annotated[tuple[float, float], Unit("rad"), within(-12.6, 12.6, "rad")]
_Sample = Literal["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"]
_Column = Literal["latitude", "longitude", "west_longitude", "radius", "other"]
_OF_ANY_MAP = {"seed", "detail", "grading"}


class Detail(FineGround):
    """Made ground around each vehicle's start.

    - radius, resolution, rim_resolution: As for a patch.
    - roughness, craters, boulders, clearing: Likewise.
    """

    radius: Annotated[Length, Positive] = 30.0
    resolution: Annotated[Length, Positive] = 0.25
    rim_resolution: Annotated[Length, Positive] | None = 1.0


class Terrain(Section):
    """An [elevation map](terrain.md). Keys that are not given are read from the file.

    - file [the made terrain]
    - units, scale, offset [; 1, 0]: A height is (number × scale + offset) × units.
    - missing: The number that marks a hole.
    - radius []: Of the sphere from which heights count.
    - projection []: `"cylindrical"`, `"north_polar"` or `"south_polar"`.
    - latitudes, longitudes []: Cylindrical: the outer edges of the first row and the last, and of
      the first column and the last.
    - cell, centre, meridian [; the pole, 0]: Polar: a cell's size at the pole, the x and y of the
      map's middle, and the projection's longitude.
    - rows, columns, sample []: Of a raw raster. A sample is as `"int16"`, `"uint8"` or `"float32"`.
    - byte_order, skip [; 0]: Likewise: `"little"` or `"big"`, and the bytes of its header.
    - table []: The columns of a table, from `"latitude"`, `"longitude"`, `"west_longitude"`,
      `"radius"` and `"other"`. Angles are in degrees.
    - seed: Of the made terrain, and of the detail.
    - grading: The length of the mesh's edges, over their distance from a site.
    """

    alternatives = (("latitudes longitudes", "cell centre"), ("table", "rows columns sample"))

    file: File | None = None
    units: LengthUnit | None = None
    scale: Number | None = None
    offset: Number | None = None
    missing: Number | None = None
    radius: Annotated[Length, Positive] | None = None
    projection: Literal["cylindrical", "north_polar", "south_polar"] | None = None
    latitudes: _Edges | None = None
    longitudes: _Edges | None = None
    cell: Annotated[Length, Positive] | None = None
    centre: Annotated[tuple[float, float], Unit("m")] | None = None
    meridian: Angle = 0.0
    rows: _Side | None = None
    columns: _Side | None = None
    sample: _Sample | None = None
    byte_order: Literal["little", "big"] | None = None
    skip: Annotated[Integer, NonNegative] = 0
    table: tuple[_Column, ...] | None = None
    seed: Seed = 0
    detail: Detail = Detail()
    grading: Annotated[Number, within(0.01, 1)] = 0.07

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        stated = [key for key, value in self if value and key not in _OF_ANY_MAP]
        if self.file is None and stated:
            raise Refusal("is for a map's file, and none is given", stated[0])
        for keys, what in (
            (("rows", "columns", "sample"), "for a raw raster"),
            (("latitudes", "longitudes"), "to place a cylindrical map"),
        ):
            if (lacking := [key for key in keys if key not in stated]) and lacking != [*keys]:
                raise Refusal(f"is required {what}, with {' and '.join(keys)}", lacking[0])
        if self.sample and self.byte_order is None and not self.sample.endswith("8"):
            raise Refusal('is required, and never guessed: "little" or "big"', "byte_order")
        for key in ("byte_order", "skip"):
            if key in stated and not self.sample:
                raise Refusal("is for a raw raster; give rows, columns and sample", key)
        self._check_projection(stated)
        names = sorted(name.removeprefix("west_") for name in self.table or () if name != "other")
        if self.table is not None and names != ["latitude", "longitude", "radius"]:
            raise Refusal('names its columns, as ["latitude", "longitude", "radius"]', "table")
        return self

    def _check_projection(self, stated: list[str]) -> None:
        is_polar = self.projection in ("north_polar", "south_polar")
        if self.latitudes and self.projection != "cylindrical":
            raise Refusal('goes with projection = "cylindrical"', "latitudes")
        for key in ("cell", "centre", "meridian"):
            if key in stated and not is_polar:
                raise Refusal('goes with projection = "north_polar" or "south_polar"', key)
        if self.centre and not self.cell:
            raise Refusal("is required with a centre", "cell")
