"""GeoTIFF, and PDS and ISIS images with their labels, through GDAL."""

import contextlib
import json
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rasterio
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rt_sim.geometry.maps.heights import CYLINDRICAL
from rt_sim.scenario.maps.source import Placing, Source
from rt_sim.scenario.units import Refusal, unit_size

_DRIVERS = ["GTiff", "PDS", "PDS4", "ISIS3"]
"""Of GDAL's others, some would fetch what a file names from the network."""
_CACHE_BYTES = 32 << 20


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Source]:
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        try:
            data = DatasetReader(str(path), driver=_DRIVERS)
        except RasterioError as error:
            raise Refusal(
                f"{path.name} is no whole GeoTIFF, labelled PDS image or ASCII grid ({error}). "
                "Fetch it again, with the image beside its label; or for a raw raster give "
                "rows, columns and sample",
                "file",
            ) from None
        with data:
            yield _source(data, path)


def _source(data: Any, path: Path) -> Source:
    if data.count != 1:
        raise Refusal(f"{path.name} has {data.count} bands, and a map of heights has one", "file")

    def read(rows: slice, columns: slice) -> NDArray[Any]:
        try:
            return data.read(1, window=Window.from_slices(rows, columns))  # type: ignore[no-any-return]
        except RasterioError:
            message = f"is cut short or damaged, between rows {rows.start + 1} and {rows.stop}"
            raise Refusal(f"{path.name} {message}; fetch it again", "file") from None

    label, at = _label_of(data), data.transform
    source = Source(data.height, data.width, read, data.block_shapes[0][1] < data.width)
    source.scale, source.offset, source.missing = data.scales[0], data.offsets[0], data.nodata
    with contextlib.suppress(ValueError):
        source.unit = unit_size(str(data.units[0] or label.get("IMAGE.UNIT", "?")).lower(), "m")
    turn = label.get("IMAGE_MAP_PROJECTION.MAP_PROJECTION_ROTATION")
    if at.b or at.d or turn not in (None, 0, "N/A"):
        source.unplaced = "is turned from its projection's axes"
    elif not at.is_identity:
        source.bare_corner = at.c, at.f, at.a, at.e
        if data.crs:
            place_by(data.crs, source)
        _follow_label(label, source)
    return source


def place_by_text(text: str, source: Source) -> None:
    """From a .prj file."""
    try:
        with rasterio.Env():
            place_by(CRS.from_wkt(text), source)
    except CRSError:
        source.unplaced = "has a .prj that is not well-known text"


def place_by(crs: Any, source: Source) -> None:
    terms, corner = crs.to_dict(), source.bare_corner
    assert corner
    kind, radius = terms.get("proj"), terms.get("R") or terms.get("a")
    if kind is None:
        return
    source.bare_corner = None  # Under another projection it would mean nothing.
    if not radius or terms.get("b", radius) != radius or terms.keys() & {"rf", "f", "pm"}:
        source.unplaced = "lies on an ellipsoid, and not on a sphere: reproject it, or else"
        return
    source.radius = radius
    if kind == "longlat":
        source.placing = Placing(CYLINDRICAL, *map(math.radians, corner))
        return
    x, y, x_step, y_step = (part * crs.linear_units_factor[1] for part in corner)
    x, y = x - terms.get("x_0", 0.0), y - terms.get("y_0", 0.0)
    east, north = (math.radians(terms.get(key, 0.0)) for key in ("lon_0", "lat_0"))
    if kind == "eqc":
        across = radius * math.cos(math.radians(terms.get("lat_ts", 0.0)))
        source.placing = Placing(
            CYLINDRICAL, east + x / across, north + y / radius, x_step / across, y_step / radius
        )
    elif kind == "stere" and abs(terms.get("lat_0", 0)) == 90:
        scale = (1 + math.sin(math.radians(abs(terms.get("lat_ts", 90))))) / 2 * terms.get("k", 1)
        source.placing = Placing(
            math.copysign(1, north), x / scale, y / scale, x_step / scale, y_step / scale, east
        )
    else:
        source.unplaced = f'has the projection "{kind}", which is not read: reproject it, or else'


def _label_of(data: Any) -> dict[str, Any]:
    """A PDS3 label's values, by "OBJECT.KEY", with no units."""
    found: dict[str, Any] = {}

    def enter(name: str, group: dict[str, Any]) -> None:
        for key, value in group.items():
            if isinstance(value, dict) and "value" not in value:
                enter(key, value)
            else:
                found[f"{name}.{key}"] = value["value"] if isinstance(value, dict) else value

    for halves in data.tags(ns="json:PDS").items():  # rasterio cuts the text at its first colon.
        with contextlib.suppress(ValueError):
            enter("", json.loads(":".join(halves)))
    return found


def _follow_label(label: dict[str, Any], source: Source) -> None:
    """Missions count a projection's offsets from different corners, but their bounds are plain."""
    names = "MAXIMUM_LATITUDE", "MINIMUM_LATITUDE", "WESTERNMOST_LONGITUDE", "EASTERNMOST_LONGITUDE"
    bounds = [label.get(f"IMAGE_MAP_PROJECTION.{name}") for name in names]
    if str(label.get("IMAGE_MAP_PROJECTION.POSITIVE_LONGITUDE_DIRECTION")).upper() == "WEST":
        source.placing, source.unplaced = None, "counts its longitudes to the west"
    at, angles = source.placing, [math.radians(b) for b in bounds if isinstance(b, int | float)]
    if at is None or at.pole != CYLINDRICAL or len(angles) < len(names):
        return
    north, south, west, east = angles
    spans = (north - south) / -at.y_step, ((east - west) % math.tau or math.tau) / at.x_step
    if math.dist(spans, (source.rows, source.columns)) < 0.1:
        at.x, at.y = west, north
