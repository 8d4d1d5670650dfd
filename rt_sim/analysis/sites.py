"""Questions about a site: its horizon, and maps of the light and the Earth around it."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rt_sim.analysis.outline import Horizon, horizon
from rt_sim.core import jobs
from rt_sim.core.errors import InputError
from rt_sim.core.tables import Table
from rt_sim.core.threads import share_out
from rt_sim.core.vectors import Vec3
from rt_sim.environment import sky
from rt_sim.environment.penumbra import SUN_RADIUS
from rt_sim.environment.site_survey import Sighting, mean_shares, place_sightings, trace_skyline
from rt_sim.environment.sunlight import SUNLIGHT_JOBS
from rt_sim.environment.world import cast_at_companion
from rt_sim.geometry.maps.heights import release, soundings
from rt_sim.geometry.maps.skyline import skyline
from rt_sim.geometry.mesh import Reals, unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.patches import radial
from rt_sim.maths.compass import compass
from rt_sim.maths.linear import as_vec3
from rt_sim.scenario.bodies import earth_of
from rt_sim.scenario.maps.ground import coverage_text
from rt_sim.scenario.world import build_world

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario

_LEAST_HEIGHT = 1e-3
"""In metres. An eye on the ground itself would be hidden by rounding."""
_EYES_AT_ONCE = 1024
"""After so many, a map's tiles are let go, and Ctrl-C is heard."""


class Chart(NamedTuple):
    """Square pixels on the plane that touches a site. Rows run south, and columns east."""

    pixel: float
    latitude: Reals
    longitude: Reals
    altitude: Reals
    """Of the ground: above the map's sphere, or else from the origin. NaN off the map."""
    is_filled: NDArray[np.bool_]
    lit: Reals | None
    """The mean share of the Sun's disc that is seen."""
    earth: Reals | None
    """The share of the time in which the Earth's centre is."""


class Survey:
    """Of a scenario's central body. Angles are in radians, and lengths in metres.

    On a map it uses the map itself, with none of the detail that is made around vehicles.
    """

    def __init__(self, scenario: Scenario):
        if not scenario.has_ground:
            raise scenario.error("central_body", "needs a shape or a terrain, to be surveyed")
        self.world, self.duration = build_world(scenario), scenario.sim.duration
        self._relief, earth = self.world.relief, earth_of(scenario)
        self._has_map = self._relief.grid.row_count > 0
        self.targets = ({"sun": sky.NOBODY} if scenario.sun else {}) | (
            {} if earth is None else {"earth": earth}
        )
        """What there is to see, with the place of each among the sky's bodies."""

    def horizon(
        self, latitude: float, longitude: float, height: float, count: int = 360
    ) -> Horizon:
        """From so high above the ground, at so many even azimuths."""
        eye = self.eye(latitude, longitude, height)
        if not self._has_map or count < 3:
            return horizon(self.world.shape, eye, count=count)
        elevations = np.empty(count)
        trace_skyline(self._relief, as_vec3(eye), Table(float, elevations))
        release(self._relief.heights.array)
        azimuths = np.linspace(0.0, math.tau, count, endpoint=False)
        return Horizon(azimuths, elevations, np.array(compass(as_vec3(eye))))

    def track(self, target: str, eye: Reals, times: Reals) -> tuple[Reals, Reals]:
        """The azimuths and the elevations of "sun" or "earth"."""
        east, north, up = (
            np.array(compass(as_vec3(eye))) @ (self._sightings(target, times)["place"] - eye).T
        )
        return np.arctan2(east, north) % math.tau, np.arctan2(up, np.hypot(east, north))

    def eye(self, latitude: float, longitude: float, height: float) -> Reals:
        """In the body's frame."""
        if not (abs(latitude) <= math.pi / 2 and math.isfinite(longitude + height) and height >= 0):
            raise InputError("needs a latitude within 90 deg, and a height of zero or more")
        way = radial(latitude, longitude)
        if np.isnan(radius := self._radii(way[None])[0][0]):
            grid = self._relief.grid
            where = f"is off the map, {coverage_text(grid)}" if self._has_map else "has no ground"
            raise InputError(f"the site {where}")
        return np.asarray(way * (radius + max(height, _LEAST_HEIGHT)))

    def chart(
        self,
        latitude: float,
        longitude: float,
        height: float,
        size: float,
        pixels: int = 160,
        times: int = 180,
    ) -> Chart:
        """`size` across. The times are the middles of equal parts of the scenario's duration."""
        if not (0 <= height < math.inf and 0 < size < math.inf and pixels > 0):
            raise InputError("needs a height of zero or more, and a size and pixels above zero")
        centre = self.eye(latitude, longitude, 0.0)
        east, north, _ = np.array(compass(as_vec3(centre)))
        steps = (np.arange(pixels) - (pixels - 1) / 2) * size / pixels
        ways = unit_vectors(centre + steps[:, None] * east - steps[:, None, None] * north)
        radii, is_filled = self._radii(ways.reshape(-1, 3))
        is_ground = np.isfinite(radii)
        eyes = (ways.reshape(-1, 3) * (radii + max(height, _LEAST_HEIGHT))[:, None])[is_ground]
        moments, seen = (np.arange(times) + 0.5) * self.duration / times, {}
        for target in self.targets:
            seen[target] = np.full((pixels, pixels), np.nan)
            seen[target].reshape(-1)[is_ground] = self.shares_seen(target, eyes, moments)
        return Chart(
            size / pixels,
            np.arctan2(ways[..., 2], np.hypot(ways[..., 0], ways[..., 1])),
            np.arctan2(ways[..., 1], ways[..., 0]) % math.tau,
            radii.reshape(pixels, pixels) - self._relief.grid.radius,
            is_filled.reshape(pixels, pixels),
            seen.get("sun"),
            seen.get("earth"),
        )

    def shares_seen(self, target: str, eyes: Reals, times: Reals) -> Reals:
        """Of "sun" or "earth" from each eye, as the mean over the times."""
        sightings, shares = Table(Sighting, self._sightings(target, times)), np.empty(len(eyes))
        jobs.link(skyline, cast_at_companion, sky.place_of, sky.turn_of, *SUNLIGHT_JOBS)
        for start in range(0, len(eyes), _EYES_AT_ONCE):
            part = slice(start, start + _EYES_AT_ONCE)
            tables = Table(Vec3, np.array(eyes[part], float)), sightings, Table(float, shares[part])
            share_out(functools.partial(mean_shares, self.world, *tables), len(tables[0]))
            release(self._relief.heights.array)
        return shares

    def _sightings(self, target: str, times: Reals) -> NDArray[Any]:
        if target not in self.targets:
            raise InputError(f"this scenario has no {target} to look for")
        if not (len(times) and np.min(times) >= 0 and np.max(times) <= self.duration):
            raise InputError(f"needs times within the scenario, from 0 to {self.duration:g} s")
        rows, body = Sighting.rows(len(times)), self.targets[target]
        rows["t"] = times
        if body == sky.NOBODY:
            rows["radius"] = SUN_RADIUS
        else:
            rows["size"] = 1.001 * self.world.sky.bodies[body].radius
        place_sightings(self.world, body, Table(Sighting, rows))
        return rows

    def _radii(self, ways: Reals) -> tuple[Reals, NDArray[np.bool_]]:
        """Of the outermost ground, or NaN; and whether it was filled in."""
        if self._has_map:
            found = soundings(self._relief, ways)
            radii = np.where(found["is_on_map"], self._relief.grid.radius + found["height"], np.nan)
            return radii, found["is_filled"]
        outside = 2 * self.world.body.radius
        radii = outside - cast(self.world.shape, ways * outside, -ways)[0]
        return np.where(radii > 0, radii, np.nan), np.zeros(len(ways), bool)
