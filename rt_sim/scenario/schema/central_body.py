"""`[central_body]`: what it has beyond the keys of any body."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Self

import pydantic

from rt_sim.scenario.schema.base import (
    File,
    Integer,
    Length,
    Name,
    NonNegative,
    Number,
    Position,
    Positive,
    Section,
    Share,
    Unit,
    within,
)
from rt_sim.scenario.schema.celestial import Celestial, Shape
from rt_sim.scenario.schema.contact import Region
from rt_sim.scenario.schema.maps import Terrain
from rt_sim.scenario.schema.terrain import Patch
from rt_sim.scenario.units import Refusal


class Harmonics(Section):
    """[Spherical harmonics](asteroid.md#other-fields), in place of the shape's own gravity.

    - file: PDS SHADR or ICGEM. With none, they are computed from the shape.
    - degree [the file's]: At most 1,000; from a shape, 100.
    """

    file: File | None = None
    degree: Annotated[Integer, within(0, 1000)] | None = None


class Mascon(Section):
    """A lump or a void, which changes its gravity.

    - position, radius: Of a uniform ball, in the body's frame.
    - mass: Added to the body's. Below zero it is a void.
    """

    position: Position
    mass: Annotated[float, Unit("kg")]
    radius: Annotated[Length, Positive]


class GroundHeat(Section):
    """Of [the ground's heat](heat.md#the-ground).

    - inertia: Thermal inertia, in J/(m²·K·√s).
    - emissivity, bond_albedo
    - heat_flow: From within, in W/m².
    """

    inertia: Annotated[float, Unit("J/(m^2*K*s^0.5)"), Positive] = 200.0
    emissivity: Annotated[Share, Positive] = 0.9
    bond_albedo: Share = 0.1
    heat_flow: Annotated[float, Unit("W/m^2"), NonNegative] = 0.0


class CentralBody(Celestial):
    """Leave it out for free space. [The asteroid](asteroid.md) describes the formats and the
    methods.

    - shape: A shape file; `"rubble_pile"`, a made shape of Itokawa's size; `"ellipsoid"`; `"box"`;
      `"point"`, a point mass; or `"terrain"`, which a `terrain` table implies.
    - extents []: For an ellipsoid or a box: its whole lengths along x, y and z.
    - facets [81,920; 20,480]: Of the made rubble pile or a whole map; of an ellipsoid.
    - subdivisions: So many times, each facet is [cut into four](asteroid.md#fine-ground). Gravity
      stays as it was.
    - roughness: The slope of the hills that each of those adds, up to 0.3.
    - radius: For a point: the size of its shadow.
    - shape_units []: For a file: its unit of length, as `"km"`.
    - seed: Of the made shape, and of its mottling.
    - density, mass, gm []: One of them. The made shape defaults to Itokawa's mass, 3.58e10 kg. With
      none, the GM of its harmonics, its kernels or its planet serves.
    - spin_period, tumble, spice_frame []: One of them: a time, `"none"`, `"locked"` or `"lunar"`;
      its first angular velocity in its own axes; or a frame's name. See [how it
      turns](sky.md#how-a-body-turns).
    - spice, planet: In place of an orbit: its name or number in the kernels; or a planet's name, or
      `"moon"`.
    - gravity_shape: A coarser shape file, in the same unit, that [pulls](asteroid.md#other-fields)
      in place of `shape`.
    - pole: The direction about which it turns, right-handed, in the world; or a table of its
      `right_ascension` and `declination`.
    - prime_meridian: How far it has turned at t = 0: from the world's +x, or for a tilted pole from
      its equator's ascending node, as the IAU counts.
    - recentre: Move the shape so that its centroid is at the origin.
    - gravity: Or `"exact"`, `"tree"`, `"point"` for all of its mass at its centroid, or `"none"`,
      which needs no mass.
    - reflectance: Or `"lambert"`, `"lommel_seeliger"` or `"hapke"`: see [light](camera.md#light).
    - albedo: The mean I/F of ground that is lit and seen from overhead. With Hapke's law it only
      presets exposures.
    - albedo_map: A PNG, TIFF or JPEG of all longitudes and latitudes, which [varies the
      albedo](camera.md#albedo).
    - albedo_map_west: The longitude of its left edge.
    - mottling: The deviation of a made pattern in the albedo, as a share, up to 0.5.
    - mottling_size: That pattern's largest patches. Its finest are 1,024 times smaller.
    """

    shape: Shape = "rubble_pile"
    terrain: Terrain | None = None
    thermal: GroundHeat = GroundHeat()
    gravity_shape: File | None = None
    subdivisions: Annotated[Integer, within(0, 8)] = 0
    roughness: Annotated[Number, within(0, 0.3)] = 0.0
    harmonics: Harmonics | None = None
    mascons: dict[Name, Mascon] = pydantic.Field(default_factory=dict)
    patches: dict[Name, Patch] = pydantic.Field(default_factory=dict)
    regions: dict[Name, Region] = pydantic.Field(default_factory=dict)

    @property
    def source(self) -> Path | None:
        """The file of its shape or of its map; None if its ground is made."""
        if self.terrain:
            return self.terrain.file
        return self.shape if isinstance(self.shape, Path) else None

    @property
    def is_refined(self) -> bool:
        """Its ground is then finer than the shape that pulls."""
        return bool(self.subdivisions or self.patches or self.terrain)

    @property
    def has_mass(self) -> bool:
        return super().has_mass or bool(self.harmonics and self.harmonics.file)

    @pydantic.model_validator(mode="after")
    def _check_gravity(self) -> Self:
        given = [key for key in ("gravity_shape", "harmonics", "mascons") if getattr(self, key)]
        if given and self.gravity == "none":
            raise Refusal('would do nothing, with gravity = "none"', given[0])
        if self.gravity == "point" and (self.gravity_shape or self.harmonics):
            raise Refusal('would do nothing, with gravity = "point"', given[0])
        if self.terrain and (self.subdivisions or self.recentre):
            key = "subdivisions" if self.subdivisions else "recentre"
            raise Refusal("would part the ground from its map; leave it out", key)
        if self.roughness and not self.subdivisions:
            raise Refusal("is that of the subdivisions, and there are none", "roughness")
        for key in ("patches", "regions", "subdivisions"):
            if getattr(self, key) and self.shape == "point":
                raise Refusal("need a shape to be set into", key)
        if any(patch.shape for patch in self.patches.values()) and self.shape_units is None:
            raise Refusal('is required for a patch\'s shape: give "km" or "m"', "shape_units")
        if self.gravity_shape and not isinstance(self.shape, Path):
            raise Refusal("is a coarser form of a shape file, but none is given", "gravity_shape")
        if self.harmonics and self.harmonics.file is None:
            if self.shape == "point":
                raise Refusal("is required, for a point has no harmonics", "harmonics.file")
            if not 0 < (self.harmonics.degree or 0) <= 100:
                raise Refusal("is required, from 1 to 100; or give a file", "harmonics.degree")
        return self
