"""One frame of a movie."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from rt_sim.core.kernel import kernel
from rt_sim.core.vectors import Vec3
from rt_sim.environment.appearance import Appearance, Look
from rt_sim.environment.world import Sun, World
from rt_sim.geometry.mesh import Mesh, area_vectors, unit_vectors
from rt_sim.geometry.queries import ray
from rt_sim.geometry.shape import Shape, prepare_shape
from rt_sim.maths.linear import as_vec3, norm
from rt_sim.training.display import clock_text
from sensors.camera.device import Exposure
from sensors.camera.parameters import RENDERERS, CameraParameters, derive
from sensors.camera.renderer import Renderer
from tools.movie.viewpoints import Viewpoint, turn_of
from tools.stage import Body, Floats, Moment, Mount, Stage

Colour = tuple[int, ...]
_INK, _TRAIL, _HULL = (226, 232, 240), (127, 209, 168), (214, 190, 128)
_PLUME, _SITE, _DUST = (255, 154, 60), (242, 193, 90), (255, 201, 138)
_FINER = 2
"""Lines are drawn this many times too large, and shrunk, to smooth them."""
_OUTLINED: dict[str, Any] = {"stroke_width": _FINER, "stroke_fill": (0, 0, 0)}


class Painter:
    def __init__(self, stage: Stage, size: tuple[int, int], caption: str):
        self._stage, self._size, self._caption = stage, size, caption
        self._shape = prepare_shape(Mesh(*stage.shape[:2])) if stage.shape else Shape()
        look = Appearance(look=Look(albedo=1.0))
        self._world = World(shape=self._shape, sun=Sun(present=True), appearance=look)
        self._renderer = functools.lru_cache(maxsize=1)(self._make_renderer)
        self._font = ImageFont.load_default(_FINER * max(11, size[1] // 40))
        self._trails = {body.name: np.zeros((0, 6)) for body in stage.vehicles}

    def _make_renderer(self, focal_length: float) -> Renderer:
        camera = CameraParameters(width=self._size[0], height=self._size[1], fx=focal_length)
        camera.renderer = RENDERERS.index("rays")
        derive(camera)
        return Renderer(camera, self._world)

    def frame(self, moment: Moment, viewpoint: Viewpoint) -> PIL.Image.Image:
        """Its times must not go back."""
        stage, ground = self._stage, turn_of(moment.body_attitude)
        sun = -viewpoint.rotation[:, 2] if moment.sun is None else moment.sun
        focal_length = self._size[0] / 2 / math.tan(viewpoint.field_of_view / 2)
        picture = PIL.Image.new("RGB", self._size)
        if stage.shape:
            attitude = np.roll(Rotation.from_matrix(viewpoint.rotation).as_quat(), 1)
            pose = {"position": viewpoint.eye, "attitude": attitude, "sun": sun}
            radiance = self._renderer(focal_length).radiance(
                Exposure(body_attitude=moment.body_attitude, **pose)
            )
            grey = 255 * np.clip(0.62 * radiance, 0, 1) ** (1 / 1.4)
            picture = PIL.Image.fromarray(grey.astype(np.uint8)).convert("RGB")

        sheet = _Sheet(self._size, viewpoint, focal_length, self._shape, ground)
        for body in stage.vehicles:
            sheet.line(self._trail(body, moment, ground, viewpoint.is_body_fixed), _TRAIL)
        for marker in stage.markers.values():
            sheet.line(ground.apply(self._ring(np.array(marker.position), marker.radius)), _SITE)
        for points in moment.tethers.values():
            sheet.line(points, _INK)
        sheet.dots(moment.ejecta @ ground.as_matrix().T, _DUST)
        solids = [each for body in stage.bodies for each in self._solids(body, moment, sun, sheet)]
        for points, colour in sorted(solids, key=lambda each: -sheet.depth(each[0])):
            sheet.polygon(points, colour)
        places = {body.name: moment.poses[body.name][:3] for body in stage.vehicles}
        places |= {name: ground.apply(each.position) for name, each in stage.markers.items()}
        sheet.label(places, self._font)
        margin = _FINER * 12
        text = f"{clock_text(moment.t, 1)}   {self._caption}"
        sheet.pen.text((margin, margin), text, _INK, self._font, **_OUTLINED)
        overlay = sheet.image.reduce(_FINER)
        picture.paste(overlay, mask=overlay)
        return picture

    def _trail(self, body: Body, moment: Moment, ground: Rotation, is_fixed: bool) -> Floats:
        fresh = self._stage.trail(body, moment.t, len(self._trails[body.name]))[1]
        points = self._trails[body.name] = np.vstack([self._trails[body.name], fresh])
        in_world = points[:, 3:] @ ground.as_matrix().T if is_fixed else points[:, :3]
        return np.vstack([in_world, moment.poses[body.name][:3]])

    @staticmethod
    def _ring(centre: Floats, radius: float) -> Floats:
        """Level, if up is away from the body's origin; and lifted a little, to clear the ground."""
        up = centre / (np.linalg.norm(centre) or 1.0)
        axes = np.linalg.svd(up[None])[2][1:]
        angles = np.linspace(0, math.tau, 49)
        circle = np.column_stack([np.cos(angles), np.sin(angles)]) @ axes
        return np.asarray(centre + radius * (circle + 0.2 * up))

    def _solids(
        self, body: Body, moment: Moment, sun: Floats, sheet: _Sheet
    ) -> Iterator[tuple[Floats, Colour]]:
        origin, turn = moment.poses[body.name][:3], turn_of(moment.poses[body.name][3:])
        corners = origin + body.triangles @ turn.as_matrix().T
        if sheet.hidden(corners.mean(axis=(0, 1))[None])[0]:
            return
        for face, outward in zip(corners, unit_vectors(area_vectors(corners)), strict=True):
            if outward @ (sheet.eye - face[0]) > 0:
                yield face, _shaded(outward @ sun)
        for mount in self._stage.mounts:
            if mount.body == body.name and mount.name in moment.firing:
                yield _plume(mount, origin, turn, body.size, sheet.eye), _PLUME


def _shaded(cosine: float) -> Colour:
    return tuple(round(part * (0.3 + 0.7 * max(cosine, 0.0))) for part in _HULL)


def _plume(mount: Mount, origin: Floats, turn: Rotation, size: float, eye: Floats) -> Floats:
    nozzle = origin + turn.apply(mount.position)
    exhaust = (turn * turn_of(np.array(mount.attitude))).apply([0, 0, -0.6 * size])
    aside = 0.16 * np.cross(exhaust, (eye - nozzle) / np.linalg.norm(eye - nozzle))
    return np.array([nozzle, nozzle + exhaust + aside, nozzle + exhaust - aside])


class _Sheet:
    """A clear sheet over the picture, on which one draws in the world's coordinates."""

    def __init__(
        self,
        size: tuple[int, int],
        viewpoint: Viewpoint,
        focal_length: float,
        shape: Shape,
        ground: Rotation,
    ):
        self.image = PIL.Image.new("RGBA", (_FINER * size[0], _FINER * size[1]))
        self.pen = ImageDraw.Draw(self.image)
        self.eye, self.axes = viewpoint.eye, viewpoint.rotation.T
        self._focal_length, self._shape = _FINER * focal_length, shape
        self._R_WA = ground.as_matrix()

    def depth(self, points: Floats) -> float:
        return float((points.mean(axis=0) - self.eye) @ self.axes[2])

    def hidden(self, points: Floats) -> Any:
        """By the central body, or by lying behind the camera or far off to its side."""
        x, y, z = self.axes @ (points - self.eye).T
        is_hidden = ~(np.hypot(x, y) * self._focal_length < 20 * self.image.width * z)
        if len(self._shape.facets):
            eye = as_vec3(self.eye @ self._R_WA)
            _hide(self._shape, eye, np.ascontiguousarray(points @ self._R_WA), is_hidden)
        return is_hidden

    def line(self, points: Floats, colour: Colour) -> None:
        pairs = zip(self._pixels(points), self.hidden(points).tolist(), strict=True)
        for is_hidden, run in itertools.groupby(pairs, key=lambda pair: pair[1]):
            if not is_hidden:
                self.pen.line([pixel for pixel, _ in run], colour, _FINER + 1)

    def dots(self, points: Floats, colour: Colour) -> None:
        for x, y in self._pixels(points[~self.hidden(points)]):
            self.pen.rectangle((x - 1, y - 1, x + 1, y + 1), colour)

    def polygon(self, points: Floats, colour: Colour) -> None:
        if ((points - self.eye) @ self.axes[2] > 0).all():
            self.pen.polygon(np.clip(self._pixels(points), -1e5, 1e5).ravel().tolist(), colour)

    def label(self, places: dict[str, Floats], font: Any) -> None:
        points, taken = np.array([*places.values()]), list[tuple[float, float]]()
        for name, (x, y), is_hidden in zip(
            places, self._pixels(points), self.hidden(points), strict=True
        ):
            if not is_hidden:
                r, line = 3 * _FINER, 1.1 * font.size
                at = x + 2 * r, y + r
                while any(abs(at[0] - u) < 6 * line and abs(at[1] - v) < line for u, v in taken):
                    at = at[0], at[1] + line / 2
                taken.append(at)
                self.pen.ellipse((x - r, y - r, x + r, y + r), outline=_INK, width=_FINER)
                self.pen.text(at, name, _INK, font, **_OUTLINED)

    def _pixels(self, points: Floats) -> list[tuple[float, float]]:
        x, y, z = self.axes @ (points - self.eye).T
        scale = self._focal_length / np.maximum(z, 1e-12)
        across, down = self.image.width / 2 + x * scale, self.image.height / 2 + y * scale
        return [*zip(across.tolist(), down.tolist(), strict=True)]


@kernel
def _hide(shape: Shape, eye: Vec3, points: Floats, hidden: Any) -> None:
    for i in range(len(points)):
        sight = Vec3(points[i, 0], points[i, 1], points[i, 2]) - eye
        reach = norm(sight)
        # A little short, for the log's shape may be coarser than the ground that was landed on.
        if not hidden[i] and ray(shape, eye, sight * (1.0 / reach), 0.99 * reach)[1] >= 0:
            hidden[i] = True
