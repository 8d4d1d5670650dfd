"""Finds with OpenGL which lit facet of the central body each pixel sees.

One pass notes which facet each pixel sees. Then, for each slice of the picture, a second notes
which facets the Sun sees, and a third tests the slice's pixels, each once however small the
facets are. OpenGL's first row is the picture's top row, so nothing is ever flipped.
"""

import dataclasses
import functools
from pathlib import Path

import moderngl
import numpy as np
from numpy.typing import NDArray

from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.shape import Shape
from sensors.camera.context import NoOpenGLError, open_context
from sensors.camera.ground import Ground
from sensors.camera.shadows import TILE, Slice, fit_slices
from sensors.camera.view import Picture, View

_SHADERS = Path(__file__).with_name("shaders")
_PLANES_A_ROW = 4096
_MOST_FACETS = 2**24  # A float numbers them exactly.
_NONE = -1.0
_SHADOW_MAP_SIDES = (1024, 4096)
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


_ground_of = functools.lru_cache(maxsize=1)(Ground)


def rasteriser_of(shape: Shape, width: int, height: int) -> "Rasteriser":
    """One that has drawn sunlit ground, since a driver compiles its shaders only then."""
    ground = _ground_of(shape)
    corners = ground.points.T[ground.corners[:, np.argmax(np.abs(ground.planes[:3]).sum(axis=0))]]
    along = corners[1] - corners[0]
    up = np.cross(along, corners[2] - corners[0])
    axes = np.array([along, np.cross(along, up), -up]).T
    axes /= np.linalg.norm(axes, axis=0)
    eye = ground.centre + corners.mean(axis=0) - 0.01 * np.linalg.norm(along) * axes[:, 2]
    rasteriser = Rasteriser(ground, width, height)
    rasteriser(View(width, height, float(width), eye, axes, -axes[:, 2]))
    return rasteriser


class Rasteriser:
    """Raises NoOpenGLError if OpenGL cannot draw this body at this size."""

    def __init__(self, ground: Ground, width: int, height: int):
        self._ground = ground
        gl = self._gl = open_context()
        padded = (-(-width // TILE) * TILE, -(-height // TILE) * TILE)
        limit = min(gl.info["GL_MAX_TEXTURE_SIZE"], *gl.info["GL_MAX_VIEWPORT_DIMS"])
        if max(padded) > limit:
            raise NoOpenGLError(
                f"{width} × {height} pixels is too large for OpenGL on {gl.info['GL_RENDERER']}. "
                f"Keep the width and the height within {limit}"
            )
        facets = ground.corners.shape[1]
        if facets > _MOST_FACETS:
            raise NoOpenGLError(f"OpenGL draws at most {_MOST_FACETS:,} facets. Reduce the shape")

        # llvmpipe draws separate triangles sooner than indexed ones.
        self._triangles = ground.points.T.astype(np.float32).take(ground.corners.T, axis=0)
        self._planes = np.ascontiguousarray(ground.planes.T, np.float32)
        self._drawn = gl.buffer(reserve=self._triangles.nbytes, dynamic=True)
        self._facets = gl.vertex_array(_program(gl, "facets"), [(self._drawn, "3f", "position")])
        self._shading = gl.vertex_array(_program(gl, "shade"), [])

        self._map_side = min(int(np.clip(1.5 * max(width, height), *_SHADOW_MAP_SIDES)), limit)
        table = (_PLANES_A_ROW, 1 + facets // _PLANES_A_ROW)
        self._textures = {
            "seen_facets": _texture(gl, padded),
            "seen_depths": _texture(gl, padded),
            "seen_planes": _texture(gl, table, 4),
            "sunlit_facets": _texture(gl, (self._map_side, self._map_side)),
            "sunlit_planes": _texture(gl, table, 4),
        }
        self._seen = self._target("seen_facets", "seen_depths")
        self._sunlit = self._target("sunlit_facets")
        self._picture = gl.framebuffer(_texture(gl, (width, height)))
        self._depths = np.empty(padded[::-1], np.float32)

    def __call__(self, view: View) -> Picture:
        ground = self._ground
        view = dataclasses.replace(view, eye=view.eye - ground.centre)
        middle = float(-view.eye @ view.rotation[:, 2])
        start, span = max(middle - 1.01 * ground.radius, 0.0), 2.02 * ground.radius
        lit = ground.facing_direction(view.sun)
        bright = self._see(view, lit, start, span)
        self._seen.read_into(self._depths, components=1, attachment=1, dtype="f4")

        self._picture.clear(_NONE)
        casters = lit if ground.closed else np.ones_like(lit)
        for each in fit_slices(view, self._depths, start, self._map_side):
            self._cast_shadows(each, casters)
            self._shade(view, each, start)
        picture = np.empty((view.height, view.width), np.float32)
        self._picture.read_into(picture, components=1, dtype="f4")
        return np.append(bright, _NONE).astype(np.float32).take(picture.astype(np.intp))

    def _target(self, *names: str) -> moderngl.Framebuffer:
        textures = [self._textures[name] for name in names]
        return self._gl.framebuffer(textures, self._gl.depth_renderbuffer(textures[0].size))

    def _see(
        self, view: View, lit: NDArray[np.bool_], start: float, span: float
    ) -> NDArray[np.intp]:
        """Gives the facets that face both the eye and the Sun, as it has numbered them."""
        ground = self._ground
        x, y, z = _about(view.eye, view.rotation.T)
        x, y = x * 2 * view.focal_length / view.width, y * 2 * view.focal_length / view.height
        facing = ground.facing_point(view.eye)
        drawn = ground.reaching([z + x, z - x, z + y, z - y, z])
        if ground.closed:
            drawn &= facing
        bright = np.flatnonzero(drawn & facing & lit)
        dark = np.flatnonzero(drawn & ~(facing & lit))
        _write_planes(self._textures["seen_planes"], self._planes.take(bright, axis=0))

        self._seen.clear(_NONE)
        self._seen.viewport = (0, 0, view.width, view.height)
        projection = np.array([x, y, (z - [0, 0, 0, start]) / span, z])
        _set(self._facets.program, projection=projection, noted=len(bright), depth_range=span)
        self._draw(self._seen, np.concatenate([bright, dark]))
        return bright

    def _cast_shadows(self, part: Slice, casters: NDArray[np.bool_]) -> None:
        ground = self._ground
        x, y, z = _about(part.axes.T @ (part.low + part.high) / 2, part.axes)
        half = (part.high - part.low) / 2
        x, y, one = x / half[0], y / half[1], np.array([0.0, 0.0, 0.0, 1.0])
        bounds = [one + x, one - x, one + y, one - y, z + half[2] * one]
        drawn = np.flatnonzero(casters & ground.reaching(bounds))
        planes = self._planes.take(drawn, axis=0)
        if not ground.closed:
            planes *= np.where(planes[:, :3] @ part.axes[2] < 0.0, -1, 1)[:, None]
        _write_planes(self._textures["sunlit_planes"], planes)

        self._sunlit.viewport = (0, 0, *part.texels)
        self._sunlit.clear(_NONE)
        depth = np.append(-part.axes[2] / (2.02 * ground.radius), 0.5)
        _set(self._facets.program, projection=np.array([x, y, depth, one]), noted=len(drawn))
        self._draw(self._sunlit, drawn)

    def _draw(self, target: moderngl.Framebuffer, facets: NDArray[np.intp]) -> None:
        if len(facets):
            self._drawn.write(self._triangles.take(facets, axis=0))
            target.use()
            self._gl.enable_only(moderngl.DEPTH_TEST)
            self._facets.render(vertices=3 * len(facets))

    def _shade(self, view: View, part: Slice, start: float) -> None:
        program = self._shading.program
        for unit, (name, texture) in enumerate(self._textures.items()):
            texture.use(unit)
            program[name] = unit
        texel = ((part.high - part.low)[:2] / part.texels)[:, None]
        _set(
            program,
            slice=np.array([part.near, part.far]) - start,
            to_start=start * view.rays + np.outer(view.eye, [0, 0, 1]),
            to_ray=view.rays,
            sun=view.sun,
            to_texels=_about(part.axes.T @ part.low, part.axes[:2]) / texel,
            texel_sides=(part.axes[:2] * texel).T,
            last_texel=np.array(part.texels) - 1.0,
            rounding=_ROUNDING * self._ground.radius,
        )
        # Not a scissor: with Mesa 22.3 its box leaks into the next picture's first pass.
        self._picture.viewport = part.pixels
        self._picture.use()
        self._gl.enable_only(moderngl.NOTHING)
        self._shading.render(vertices=3)


def _about(origin: Reals, axes: Reals) -> Reals:
    """Rows that take (p, 1) to the coordinates of p on these axes, from this origin."""
    return np.column_stack([axes, -axes @ origin])


def _program(gl: moderngl.Context, name: str) -> moderngl.Program:
    vertex, fragment = ((_SHADERS / f"{name}.{s}.glsl").read_text() for s in ("vert", "frag"))
    return gl.program(vertex_shader=vertex, fragment_shader=fragment)


def _set(program: moderngl.Program, **uniforms: Reals | float) -> None:
    for name, value in uniforms.items():
        program[name] = tuple(value.ravel("F")) if isinstance(value, np.ndarray) else value


def _texture(gl: moderngl.Context, size: tuple[int, int], parts: int = 1) -> moderngl.Texture:
    texture = gl.texture(size, parts, dtype="f4")
    texture.filter = (moderngl.NEAREST, moderngl.NEAREST)
    return texture


def _write_planes(table: moderngl.Texture, planes: NDArray[np.float32]) -> None:
    rows = 1 + len(planes) // _PLANES_A_ROW
    filled = np.zeros((rows * _PLANES_A_ROW, 4), np.float32)
    filled[: len(planes)] = planes
    table.write(filled, viewport=(0, 0, _PLANES_A_ROW, rows))
