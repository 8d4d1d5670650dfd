"""The light that reaches each pixel of a window, as a radiance factor."""

import itertools
import logging
import math
from collections.abc import Callable

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.core.records import Float32
from rt_sim.core.tables import Table
from rt_sim.core.vectors import IDENTITY
from rt_sim.environment.world import World
from rt_sim.geometry.lens import lens_of, pixels_of, stretch_at
from rt_sim.geometry.levels import Level, levels_of
from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.queries import nearest
from rt_sim.geometry.shape import Box, is_closed
from rt_sim.maths.linear import norm, transpose
from rt_sim.maths.rotations import matrix
from sensors.camera import spread, tracer
from sensors.camera.context import NoOpenGLError, has_gpu
from sensors.camera.device import Exposure, Window
from sensors.camera.facing import MOST_PARTS, facing_of
from sensors.camera.parameters import RENDERERS, CameraParameters
from sensors.camera.scene import (
    BODY,
    NOTHING,
    SEEN,
    Placed,
    Scene,
    Thing,
    first_hits,
    rays_in,
    scene_at,
    thing_of,
)
from sensors.camera.stars import stars_at
from sensors.camera.tiles import Grid
from sensors.camera.view import Picture, View

_SAMPLES_ACROSS = 192
"""A thing that is fewer pixels across is given this many samples, however small it is."""
_SMEAR_STEP, _MOST_INSTANTS, _MOST_STAR_INSTANTS = 0.7, 32, 512
"""In pixels, between the instants that are drawn; and the most of them."""
_FAINTEST = 0.02
"""In electrons: a star that gives fewer is left out."""
_NO_HINTS = Table.blank(Float32, 0)
_CORNERS = np.array([*itertools.product((0, 1), repeat=3)], bool)


class Renderer:
    def __init__(self, camera: CameraParameters, world: World):
        self._camera, self._world, self.lens = camera, world, lens_of(camera)
        self._margin = spread.reach_of(camera.blur)
        self._hinter = self._opengl() if len(world.shape.facets) else None
        self._levels = [
            levels_of(shape) if camera.detail else [Level(0.0, shape)]
            for shape in (world.shape, world.companion.shape)
        ]
        self.is_closed = is_closed(world.shape)
        self._facings = {
            len(level.shape.facets): facing_of(level.shape, self.is_closed)
            for level in self._levels[BODY]
        }
        self._casters = np.zeros(2 * MOST_PARTS, Box.dtype)
        tracer.link_for(self.scene_of(Exposure(attitude=(1, 0, 0, 0))))

    def scene_of(self, exposure: Exposure, later: float = 0.0) -> Scene:
        sun = exposure.sun if any(exposure.sun) else self._world.sun.direction
        return scene_at(self._world, exposure, sun, later)

    def window_of(self, exposure: Exposure) -> Window:
        whole = Window(width=self._camera.width, height=self._camera.height)
        return exposure.window if exposure.window.width else whole

    def delays_of(self, rows: Reals) -> Reals | None:
        """Of the exposure of some rows, after the stamp."""
        camera = self._camera
        return (rows - (camera.height - 1) / 2) * camera.line_time if camera.line_time else None

    def radiance(self, exposure: Exposure) -> Picture:
        window, margin, blur = self.window_of(exposure), self._margin, self._camera.blur
        low = np.array([window.column, window.row]) - margin
        picture = np.zeros((window.height + 2 * margin, window.width + 2 * margin), np.float32)
        sharp = np.zeros_like(picture) if blur else picture
        scene = self.scene_of(exposure)
        instants = self._instants(exposure, self._smear_rate(scene, exposure), _MOST_INSTANTS)
        for later in instants if self._world.sun.present else ():
            now = self.scene_of(exposure, later) if later else scene
            self._draw(now, low, sharp, picture, 1 / len(instants))
        if blur:
            picture += spread.blurred(sharp, blur)
        return picture[margin : margin + window.height, margin : margin + window.width]

    def add_stars(self, electrons: Picture, exposure: Exposure) -> None:
        """Each gives what the ground would that sent as much light, before any vignetting."""
        camera, lens, window = self._camera, self.lens, self.window_of(exposure)
        stars, sun_at_1_au = (
            stars_at(self._world.sun.epoch),
            math.pi * camera.sensitivity * exposure.exposure,
        )
        most = sun_at_1_au * lens.fx * lens.fy * (1 + lens.widest**2) ** 1.5
        count = np.searchsorted(-stars.brightness * most, -_FAINTEST)
        ways = stars.directions[:count] @ np.array(matrix(exposure.attitude))
        turned = norm(exposure.turning) * (exposure.exposure + camera.line_time * camera.height)
        widest = math.atan(lens.widest + (self._margin + 1) / lens.fx) + turned
        near = np.flatnonzero(ways[:, 2] > math.cos(min(widest, math.pi)))
        if not len(near):
            return
        rate = lens.fx * (1 + lens.widest**2) * norm(exposure.turning)
        instants = self._instants(exposure, 2 * rate, _MOST_STAR_INSTANTS)
        scene, turning = (
            self.scene_of(exposure),
            transpose(matrix(exposure.attitude)) @ exposure.turning,
        )
        backward = Placed(rotation=IDENTITY, turning=-turning)
        later, fixed = instants.repeat(len(near)), np.tile(ways[near], (len(instants), 1))
        times = later
        for _ in range(4 if camera.line_time else 1):  # A star's row decides when it is seen.
            seen = rays_in(backward, fixed, times)[1]
            places = pixels_of(lens, seen)
            times = (
                later + np.nan_to_num(delays)
                if (delays := self.delays_of(places[:, 1])) is not None
                else later
            )
        shown = np.flatnonzero(np.abs(places).max(axis=1) < 1e6)
        shown = shown[first_hits(scene, seen[shown], times[shown])[1] == NOTHING]
        light = np.tile(stars.brightness[near], len(instants))[shown] * stretch_at(
            lens, seen[shown]
        )
        corner = [window.column, window.row]
        spread.add_points(
            electrons, places[shown] - corner, light * sun_at_1_au / len(instants), camera.blur
        )

    def _instants(self, exposure: Exposure, pixels_a_second: float, most: int) -> Reals:
        smear = pixels_a_second * exposure.exposure if self._camera.motion_blur else 0.0
        count = math.ceil(min(max(smear / _SMEAR_STEP, 1), most))
        return np.asarray(((np.arange(count) + 0.5) / count - 0.5) * exposure.exposure)

    def _smear_rate(self, scene: Scene, exposure: Exposure) -> float:
        """The most pixels a second at which the ground, or a vehicle, may cross the picture."""
        rate = 0.0
        for thing in (scene.body, scene.other) if self._camera.motion_blur else ():
            if len(thing.shape.facets):
                placed = thing.placed
                clearance = norm(nearest(thing.shape, placed.eye)[0] - placed.eye)
                rate = max(
                    rate, norm(placed.turning) + norm(placed.velocity) / max(clearance, 1e-9)
                )
        if self._camera.motion_blur and len(props := self._world.props.array):
            offsets = props["corners"][:, 0] - exposure.position
            moving = props["velocity"] - exposure.velocity - np.cross(exposure.turning, offsets)
            rates = np.linalg.norm(moving, axis=1) / np.linalg.norm(offsets, axis=1).clip(1e-3)
            rate = max(rate, rates.max(initial=0.0, where=props["albedo"] > 0))
        return rate * self.lens.fx * (1 + self.lens.widest**2)

    def _draw(
        self, scene: Scene, low: Reals, sharp: Picture, picture: Picture, weight: float
    ) -> None:
        """Large things go into `sharp`, to be blurred together; small ones are spread at once."""
        large = 0
        for which in SEEN:
            if not len((thing := thing_of(scene, which)).shape.facets):
                continue
            bounds = self._bounds_of(thing)
            across = math.inf if bounds is None else np.ptp(bounds, axis=0).max()
            if bounds is None or across * self._camera.samples >= _SAMPLES_ACROSS:
                large |= 1 << which
            else:
                fineness = math.ceil(_SAMPLES_ACROSS / across)
                self._draw_small(scene, which, bounds - low, fineness, low, picture, weight)
        if large:
            n = self._camera.samples
            grid = self._grid(sharp, low - 0.5 + 0.5 / n, 1 / n, large)
            grid.per_cell, grid.weight = n, weight / n**2
            hints = self._hints(scene.body.placed) if large >> BODY & 1 else _NO_HINTS
            scene = scene if len(hints) else self._coarsened(scene)
            self._trace(scene, grid, hints, sharp)

    def _trace(self, scene: Scene, grid: Grid, hints: Table[Float32], cells: Picture) -> None:
        facing = self._facings[len(scene.body.shape.facets)]
        casters = Table(Box, self._casters[: 2 * len(facing.normals)])
        aids = tracer.Aids(facing=facing, casters=casters, hints=hints)
        tracer.draw(scene, self.lens, grid, aids, Table(Float32, cells.ravel()))

    def _coarsened(self, scene: Scene) -> Scene:
        """With each body at the coarsest level that its nearest point allows."""
        camera, things = self._camera, [scene.body, scene.other]
        most_stretch = max(camera.fx, camera.fy) * (1 + self.lens.widest**2) * camera.samples
        for which, (thing, levels) in enumerate(zip(things, self._levels, strict=True)):
            if len(levels) > 1:
                clearance = norm(nearest(thing.shape, thing.placed.eye)[0] - thing.placed.eye)
                allowed = camera.detail * clearance / most_stretch
                shape = [level.shape for level in levels if level.error <= allowed][-1]
                things[which] = Thing(shape=shape, appearance=thing.appearance, placed=thing.placed)
        kept = {name: getattr(scene, name) for name in Scene.members}
        return Scene(**kept | {"body": things[0], "other": things[1]})

    def _draw_small(
        self,
        scene: Scene,
        which: int,
        bounds: Reals,
        fineness: int,
        low: Reals,
        picture: Picture,
        weight: float,
    ) -> None:
        # Samples lie evenly within whole pixels, whose edges are at the halves.
        edges = np.clip(bounds + 0.5, 0, picture.shape[::-1]) * fineness
        first = np.floor(edges[0])
        cells = np.zeros((np.ceil(edges[1]) - first).astype(int)[::-1], np.float32)
        if cells.size:
            corner = (first + 0.5) / fineness - 0.5
            grid = self._grid(cells, corner + low, 1 / fineness, 1 << which)
            self._trace(scene, grid, _NO_HINTS, cells)
            cells *= weight / fineness**2
            spread.add_cells(picture, cells, corner, 1 / fineness, self._camera.blur)

    def _grid(self, cells: Picture, corner: Reals, spacing: float, counted: int) -> Grid:
        grid = Grid(spacing=spacing, counted=counted, weight=1.0)
        (grid.column, grid.row), (grid.height, grid.width) = corner, cells.shape
        grid.line_time, grid.middle_row = self._camera.line_time, (self._camera.height - 1) / 2
        grid.hint_columns = self._camera.width
        return grid

    def _hints(self, placed: Placed) -> Table[Float32]:
        if self._hinter is None:
            return _NO_HINTS
        camera, pose = self._camera, map(np.array, (placed.eye, placed.rotation, placed.sun))
        view = View(camera.width, camera.height, camera.fx, *pose)
        return Table(Float32, self._hinter(view).ravel())

    def _bounds_of(self, thing: Thing) -> Reals | None:
        """The least and greatest column and row of its box; None if that is not all in front."""
        box, placed = thing.shape.nodes[1], thing.placed
        corners, later = np.where(_CORNERS, box.high, box.low), np.zeros(8)
        for _ in range(5 if self._camera.line_time else 1):
            ways = (corners - placed.eye - np.outer(later, placed.velocity)) @ np.array(
                placed.rotation
            )
            places = pixels_of(self.lens, ways - np.cross(placed.turning, ways) * later[:, None])
            later = delays if (delays := self.delays_of(places[:, 1])) is not None else later
        if not np.isfinite(places).all():
            return None
        room = 0.02 * np.ptp(places, axis=0).max() + 1e-9
        return np.array([places.min(axis=0) - room, places.max(axis=0) + room])

    def _opengl(self) -> Callable[[View], Picture] | None:
        camera, choice = self._camera, RENDERERS[self._camera.renderer]
        is_centred = (camera.cx, camera.cy) == ((camera.width - 1) / 2, (camera.height - 1) / 2)
        is_plain = is_centred and camera.fx == camera.fy and camera.samples == 1
        is_plain &= not (self.lens.distorts or camera.line_time)
        if choice == "rays" or (choice == "auto" and not (is_plain and has_gpu())):
            return None
        try:
            if not is_plain:
                raise NoOpenGLError(
                    "OpenGL draws only a centred pinhole with square pixels, one sample for each, "
                    "and no rolling shutter. Leave those keys out"
                )
            from sensors.camera.raster import rasteriser_of

            return rasteriser_of(self._world.shape, camera.width, camera.height)
        except NoOpenGLError as reason:
            if choice == "opengl":
                raise InputError(f'{reason}, or choose "rays"', key="renderer") from reason
            logging.getLogger("neohil").warning(f"the CPU draws its images, because {reason}")
            return None
