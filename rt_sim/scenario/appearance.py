"""A body's appearance, from its keys and its albedo map."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.records import Float32
from rt_sim.core.tables import Table
from rt_sim.environment.appearance import LAWS, Appearance, Hapke, Look
from rt_sim.maths.random import stream_key
from rt_sim.scenario.schema.celestial import Celestial

_MOST_PIXELS = 2**28


def appearance_of(body: Celestial) -> Appearance:
    """Raises ValueError for a map that cannot be read."""
    look = Look(albedo=body.albedo, law=LAWS.index(body.reflectance), map_west=body.albedo_map_west)
    look.mottling, look.mottling_size = body.mottling, body.mottling_size
    look.mottling_key = stream_key(body.seed, "mottling")
    if body.hapke:
        look.hapke = Hapke(**body.hapke.model_dump())
    if body.albedo_map is None:
        return Appearance(look=look)
    factors = _read_map(body.albedo_map)
    look.map_columns = factors.shape[1]
    return Appearance(look=look, albedo_map=Table(Float32, factors.ravel()))


def _read_map(path: Path) -> NDArray[np.float32]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise ValueError(f"{path.name} has over {_MOST_PIXELS:,} pixels; reduce it")
            if image.mode in ("P", "PA", "LA", "RGBA", "CMYK"):
                colours = image.convert("RGBA")
                is_shown = np.asarray(colours.getchannel("A")) > 0
                values = np.asarray(colours.convert("RGB").convert("F")) * is_shown
            else:
                values = np.asarray(image.convert("F"))
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read {path.name} as a PNG, TIFF or JPEG: {error}") from None
    rows, columns = values.shape
    if abs(columns - 2 * rows) > 1 + 0.02 * columns:
        raise ValueError(
            f"{path.name} is {columns} × {rows} pixels; a map of all longitudes and latitudes is "
            "twice as wide as it is high"
        )
    is_known = np.isfinite(values) & (values > 0)
    areas = is_known * np.sin(np.pi * (np.arange(rows) + 0.5) / rows)[:, None]
    if not is_known.any():
        raise ValueError(f"{path.name} is all black")
    mean = np.where(is_known, values, 0.0).ravel() @ areas.ravel() / areas.sum()
    return np.where(is_known, values / np.float32(mean), np.float32(1.0))
