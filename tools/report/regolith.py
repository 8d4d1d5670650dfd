"""Pictures of a run's loose ground: each soil from above, and the sandbox's force chains."""

import dataclasses

import numpy as np
import PIL.Image
import PIL.ImageDraw

from rt_sim.runtime.log_reader import Log
from tools.loose_ground import Plot, Rows, Tracks, plots_of, sweep_at
from tools.report.gallery import address_of

_WIDTH, _FINER, _MOST_VIEWS = 900, 2, 6
_GROUND, _RUT, _HEAP = np.array([(205, 200, 190), (25, 55, 120), (215, 110, 20)], float)
_PAPER, _GRAIN, _OUTLINE = (250, 249, 246), (222, 218, 208), (170, 165, 155)
_WEAK, _STRONG = np.array([(245, 185, 90), (190, 0, 20)], float)
_SLAB = 2.5
"""Half of the thickness of the slice that is drawn, in radii of the largest ball."""


@dataclasses.dataclass(frozen=True)
class Figure:
    caption: str
    address: str


def figures_of(log: Log) -> dict[str, list[Figure]]:
    """By their headings."""
    figures = {}
    for path, plot in plots_of(log).items():
        if path == "sandbox":
            figures["The sandbox"] = _chain_views(log, plot)
        elif len(cells := Tracks(log.tables[f"{path}/cells"]).at(log.end_time)):
            figures[f"The soil {path.partition('/')[2]}"] = [_track_map(cells, plot)]
    return figures


def _track_map(cells: Rows, plot: Plot) -> Figure:
    places = np.column_stack([cells["column"], -cells["row"]]).astype(np.int64)
    places -= places.min(axis=0) - 4
    merged = -(-(places.max() + 5) // _WIDTH)
    rises = np.zeros((places.max(axis=0)[::-1] + 5) // merged + 1)
    order = np.argsort(np.abs(cells["rise"]))  # Of cells that share a pixel, the boldest shows.
    rises[tuple(places[order, ::-1].T // merged)] = cells["rise"][order]
    deepest, highest = -rises.min(), rises.max()
    share = np.sqrt(np.abs(rises) / max(deepest, highest, 1e-300))[..., None]
    colours = _GROUND + share * (np.where(rises[..., None] < 0, _RUT, _HEAP) - _GROUND)
    picture, scale = PIL.Image.fromarray(colours.astype(np.uint8)), _WIDTH // max(rises.shape) or 1
    picture = picture.resize(
        np.multiply(picture.size, scale).tolist(), PIL.Image.Resampling.NEAREST
    )
    height, width = np.multiply(rises.shape, merged * plot.cell)
    caption = (
        f"From above at the end, with east to the right: {width:.3g} m by {height:.3g} m. Blue is "
        f"sunk, by up to {1e3 * deepest:.3g} mm, and orange is heaped, "
        f"by up to {1e3 * highest:.3g} mm."
    )
    return Figure(caption, address_of(picture, "PNG"))


def _chain_views(log: Log, plot: Plot) -> list[Figure]:
    grains, chains = log.tables["sandbox/grains"], log.tables["sandbox/chains"]
    rows = np.linspace(0, len(grains) - 1, _MOST_VIEWS if len(grains) else 0).astype(int)
    times = {grains.time_of(row) for row in rows.tolist()}
    if len(chains):
        strongest = max((b[b["force"].argmax()] for b in chains.blocks()), key=lambda r: r["force"])
        times.add(float(strongest["t"]))
    views = []
    for t in sorted(times):
        links = sweep_at(chains, t)
        links = links[links["t"] == t]
        most = (
            f"the strongest contact bears {links['force'].max():.3g} N" if len(links) else "no load"
        )
        picture = _slice(sweep_at(grains, t), links, plot)
        views.append(Figure(f"{t:.6g} s: {most}", address_of(picture, "JPEG")))
    return views


def _slice(balls: Rows, links: Rows, plot: Plot) -> PIL.Image.Image:
    """Through the middle, as seen from the south."""
    half, top, bottom = 1.05 * plot.radius, 0.3 * plot.depth, -1.1 * plot.depth
    scale = _FINER * 0.6 * _WIDTH / max(2 * half, top - bottom)
    picture = PIL.Image.new("RGB", (round(2 * half * scale), round((top - bottom) * scale)), _PAPER)
    pen, largest = PIL.ImageDraw.Draw(picture), balls["radius"].max(initial=0.0)

    def pixels(places: Rows) -> list[list[float]]:
        return list(((places[:, ::2] * (1, -1) + (half, top)) * scale).tolist())

    jar = np.array([(-1, 0, 0), (-1, 0, -1), (1, 0, -1), (1, 0, 0)]) * (plot.radius, 0, plot.depth)
    pen.line(pixels(jar), _OUTLINE, 2 * _FINER)
    balls = balls[np.abs(balls["position"][:, 1]) < _SLAB * largest]
    balls = balls[np.argsort(-balls["position"][:, 1])]
    for place, radius in zip(pixels(balls["position"]), balls["radius"] * scale, strict=True):
        pen.circle(place, radius, _GRAIN, _OUTLINE, _FINER)
    shares = np.sqrt(links["force"] / links["force"].max(initial=1e-300))
    shown = np.flatnonzero(np.abs(links["start"] + links["end"])[:, 1] < 2 * _SLAB * largest)[::-1]
    ends = pixels(links["start"][shown]), pixels(links["end"][shown])
    for start, end, share in zip(*ends, shares[shown], strict=True):
        colour = tuple((_WEAK + share * (_STRONG - _WEAK)).astype(int).tolist())
        pen.line([start, end], colour, max(round(0.8 * share * largest * scale), 1))
    return picture.reduce(_FINER)
