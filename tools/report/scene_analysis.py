"""The report's account of the scene: coverage, a limb, the horizon, and the light on panels."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from rt_sim import analysis
from rt_sim.analysis.shots import Shot, cameras_of, shots_of
from rt_sim.core.errors import InputError
from rt_sim.geometry.packets import cast
from rt_sim.runtime.log_reader import Log, Table
from tools.report.gallery import address_of, greys_of, white_of

if TYPE_CHECKING:
    from rt_sim.geometry.shape import Shape

MOST_IMAGES, MOST_HORIZONS, EYE_HEIGHT = 100, 4, 1.0
_MAP_ROWS, _LIMB_SIDE, _UNSEEN = 270, 640, (214, 218, 224)
_RAMP = np.array([(250, 225, 70), (70, 175, 120), (40, 110, 150), (60, 25, 100)])
"""From the finest to the coarsest."""
_LIT, _DARK = (255, 190, 40), (80, 160, 255)


def of(log: Log, shown_elsewhere: Collection[str] = ()) -> dict[str, Any]:
    """Empty if there is nothing to say. The vehicles that are named get no horizon."""
    parts: dict[str, Any] = {"panels": analysis.panel_light(log)}
    if log.shape() is not None:
        shape = analysis.shape_of(log)
        cameras = [name for name in cameras_of(log) if len(log.cameras[name])]
        truths = [t for path, t in log.tables.items() if path.startswith("truth/") and len(t)]
        truths = [t for t in truths if t.path.removeprefix("truth/") not in shown_elsewhere]
        parts["coverages"] = [_coverage(log, name, shape) for name in cameras]
        parts["limbs"] = [found for name in cameras if (found := _limb(log, name, shape))]
        parts["horizons"] = [h for t in truths[:MOST_HORIZONS] if (h := _horizon(log, t, shape))]
    return parts if any(parts.values()) else {}


def _coverage(log: Log, camera: str, shape: Shape) -> dict[str, Any]:
    found = analysis.coverage(log, camera, shape, most_images=MOST_IMAGES)
    sizes = found.resolution[found.looks > 0]
    finest, coarsest = (float(sizes.min()), float(sizes.max())) if len(sizes) else (1.0, 1.0)
    steps = (np.arange(2 * _MAP_ROWS) + 0.5) * math.pi / _MAP_ROWS
    east, down = np.meshgrid(steps, steps[:_MAP_ROWS])
    ways = np.dstack([np.sin(down) * np.cos(east), np.sin(down) * np.sin(east), np.cos(down)])
    ways = ways.reshape(-1, 3)
    facets = cast(shape, ways * _reach(shape), -ways)[1].reshape(east.shape)
    size = np.where(facets >= 0, found.resolution[facets], np.inf)
    place = np.log(size / finest) / max(math.log(coarsest / finest), 1e-9) * (len(_RAMP) - 1)
    colours = np.dstack([np.interp(place, range(len(_RAMP)), part) for part in _RAMP.T])
    colours[np.isinf(size)] = _UNSEEN
    return {
        "camera": camera,
        "found": found,
        "taken": len(log.cameras[camera]),
        "finest": finest,
        "coarsest": coarsest,
        "ramp": ", ".join(f"rgb({r} {g} {b})" for r, g, b in _RAMP.tolist()),
        "address": address_of(PIL.Image.fromarray(colours.astype(np.uint8)), "PNG"),
    }


def _limb(log: Log, camera: str, shape: Shape) -> dict[str, Any] | None:
    """On the kept image that shows the most of it."""
    sparse = shape.vertices.array[:: max(1, len(shape.vertices) // 500)]

    def merit(shot: Shot) -> tuple[float, float]:
        return float(shot.frames(sparse).mean()), -float(np.linalg.norm(shot.eye))

    shot = max(shots_of(log, camera, MOST_IMAGES, kept=True), key=merit, default=None)
    try:
        found = shot and analysis.limb(shape, shot.eye, shot.sun)
    except InputError:
        return None
    if not (shot and found and (framed := shot.frames(found.edges).all(axis=1)).any()):
        return None
    pixels = np.asarray(log.cameras[camera].picture(shot.row))
    scale = _LIMB_SIDE / max(pixels.shape)
    size = [max(round(side * scale), 1) for side in pixels.shape[::-1]]
    picture = greys_of(pixels, white_of([pixels])).resize(size).convert("RGB")
    pen, ends = PIL.ImageDraw.Draw(picture), (shot.pixels_of(found.edges[framed]) + 0.5) * scale
    for line, lit in zip(ends - 0.5, found.lit[framed], strict=True):
        pen.line(line.ravel().round().tolist(), _LIT if lit else _DARK, 2)
    return {"camera": camera, "t": shot.t, "address": address_of(picture, "JPEG")}


def _horizon(log: Log, truth: Table, shape: Shape) -> dict[str, Any] | None:
    """From the ground under a vehicle, where it came lowest."""
    rows = truth.read(step=max(1, len(truth) // 2000))
    ranges = np.linalg.norm(rows["body_fixed.position"], axis=1)
    rows, ranges, reach = rows[ranges > 0], ranges[ranges > 0], _reach(shape)
    if not len(rows):
        return None
    ups = rows["body_fixed.position"] / ranges[:, None]
    grounds = reach - cast(shape, ups * reach, -ups)[0]
    lowest = int(np.where(grounds > 0, ranges - grounds, np.inf).argmin())
    if not grounds[lowest] > 0:
        return None
    x, y, z = up = ups[lowest]
    found = analysis.horizon(shape, up * (grounds[lowest] + EYE_HEIGHT))
    degrees = np.degrees([found.azimuth, found.elevation]).T.tolist()
    return {
        "vehicle": truth.path.removeprefix("truth/"),
        "t": float(rows["t"][lowest]),
        "latitude": math.degrees(math.asin(z)),
        "longitude": math.degrees(math.atan2(y, x)) % 360,
        "sky_share": found.sky_share,
        "points": " ".join(
            f"{2 * a:.0f},{-2 * e:.1f}" for a, e in [*degrees, (360, degrees[0][1])]
        ),
    }


def _reach(shape: Shape) -> float:
    return 2 * float(np.abs(shape.vertices.array).max())
