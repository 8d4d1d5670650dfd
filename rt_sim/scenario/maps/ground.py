"""A body's ground from its map: fine where vehicles stand or drive, and coarser with distance."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rt_sim.core.cache import source_digest
from rt_sim.environment.prepared import Prepared, prepared_mesh, prepared_refinement
from rt_sim.geometry.maps.heights import (
    CYLINDRICAL,
    Grid,
    HeightMap,
    cell_size,
    directions_of,
    is_whole,
    soundings,
)
from rt_sim.geometry.maps.meshing import Focus, globe_on, graded_on
from rt_sim.geometry.mesh import Mesh, Reals, unit_vectors
from rt_sim.geometry.patches import Patch, radial, with_patch
from rt_sim.scenario.maps.loading import load_map, recipe_of
from rt_sim.scenario.schema.central_body import CentralBody
from rt_sim.scenario.schema.sky import CENTRAL
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario

_WHOLE_FACETS, _PART_FACETS = 81_920, 5120
_EDGES_IN_A_RADIUS = 6
_ROUTE_COARSENING = 3
"""Of the ground along a route, beside that around a site."""
_MOST_ROUTE_POINTS = 50_000


class Site(NamedTuple):
    key: str
    way: tuple[float, ...]
    """The unit vector to it."""
    role: str
    """A vehicle's "start", a "waypoint" that follows, or some other "place"."""


def sites_of(scenario: Scenario) -> list[Site]:
    body = scenario.central_body
    return [*_sites(scenario, body)] if body and body.terrain else []


def _sites(scenario: Scenario, body: CentralBody) -> Iterator[Site]:
    def site(key: str, place: object, role: str) -> Site:
        terms = vars(place)
        if terms["latitude"] is None:
            return Site(
                f"{key}.position", (*unit_vectors(np.array(terms["position"])).tolist(),), role
            )
        way = radial(terms["latitude"], terms["longitude"])
        return Site(f"{key}.latitude", (*way.tolist(),), role)

    for name, vehicle in scenario.vehicles.items():
        is_fixed = vehicle.frame == "body_fixed" and not (vehicle.relative_to or vehicle.stowed_on)
        if vehicle.latitude is not None or (is_fixed and any(vehicle.position)):
            yield site(f"vehicles.{name}", vehicle, "start")
        for key, stop in vehicle.route.waypoints.items() if vehicle.route else ():
            yield site(f"vehicles.{name}.route.waypoints.{key}", stop, "waypoint")
    places: dict[str, object] = {f"soils.{name}": soil for name, soil in scenario.soils.items()}
    places |= {f"{CENTRAL}.patches.{name}": patch for name, patch in body.patches.items()}
    places |= {"sandbox": scenario.sandbox} if scenario.sandbox else {}
    yield from (site(key, place, "place") for key, place in places.items())


def map_of(scenario: Scenario) -> HeightMap:
    body = scenario.central_body
    if body is None or body.terrain is None:
        return HeightMap()
    try:
        relief = load_map(body.terrain)
    except Refusal as refusal:
        raise scenario.error(f"{CENTRAL}.terrain.{refusal.key}", str(refusal)) from None
    radii = [body.terrain.detail.radius, *(patch.radius for patch in body.patches.values())]
    relief.grid.near = 2 * max(radii)
    for site in sites_of(scenario):
        if not soundings(relief, site.way)["is_on_map"][0]:
            raise scenario.error(site.key, f"is off the map, {coverage_text(relief.grid)}")
    return relief


def coverage_text(grid: Grid) -> str:
    if grid.pole == CYLINDRICAL:
        west, east = sorted(
            np.degrees(grid.x + grid.x_step * np.array([-0.5, grid.column_count - 0.5]))
        )
        south, north = sorted(
            np.degrees(grid.y + grid.y_step * np.array([-0.5, grid.row_count - 0.5]))
        )
        return (
            f"which runs from {south:.6g} to {north:.6g} deg N and {west:.6g} to {east:.6g} deg E"
        )
    x, y, z = directions_of(grid, (grid.column_count - 1) / 2, (grid.row_count - 1) / 2)
    size = " by ".join(
        f"{count * cell_size(grid) / 1e3:.4g}" for count in (grid.column_count, grid.row_count)
    )
    east = math.degrees(math.atan2(y, x)) % 360
    return f"which is {size} km about {math.degrees(math.asin(z)):.6g} deg N, {east:.6g} deg E"


def globe_of(body: CentralBody, relief: HeightMap) -> Prepared:
    assert body.terrain
    facets = body.facets or (_WHOLE_FACETS if is_whole(relief.grid) else _PART_FACETS)
    recipe = f"{recipe_of(body.terrain)} {facets} {source_digest(Path(__file__))}"
    return prepared_mesh(recipe, lambda: globe_on(relief, facets))


def ground_of(scenario: Scenario, relief: HeightMap, globe: Prepared) -> Prepared:
    """Raises ValueError to refuse it."""
    assert scenario.central_body
    given, sites = scenario.central_body.terrain, sites_of(scenario)
    assert given
    detail, radius = given.detail, relief.grid.radius
    edge = min(detail.radius / _EDGES_IN_A_RADIUS, cell_size(relief.grid) / 2)

    def refine(mesh: Mesh) -> Mesh:
        places = np.array([site.way for site in sites if site.role != "waypoint"])
        wider = _ROUTE_COARSENING * edge
        track = Focus(_track(sites, wider / radius), wider, _ROUTE_COARSENING * given.grading)
        mesh = graded_on(relief, mesh, [Focus(places, edge, given.grading), track])
        for way in _apart(
            [site.way for site in sites if site.role == "start"], detail.radius / radius
        ):
            place = math.asin(way[2]), math.atan2(way[1], way[0])
            mesh = with_patch(mesh, Patch(*place, **dict(detail), seed=given.seed))
        return mesh

    terms = [(site.way, site.role) for site in sites], dict(detail), given.grading
    recipe = f"{recipe_of(given)} {terms} {source_digest(Path(__file__))}"
    return prepared_refinement(globe, recipe, refine)


def _track(sites: list[Site], spacing: float) -> Reals:
    legs = [np.zeros((0, 3))]
    for start, end in itertools.pairwise(sites):
        if end.role == "waypoint":
            count = math.ceil(math.dist(start.way, end.way) / spacing) + 1
            legs.append(np.linspace(start.way, end.way, min(count, _MOST_ROUTE_POINTS)))
    return unit_vectors(np.vstack(legs))


def _apart(ways: list[tuple[float, ...]], reach: float) -> list[tuple[float, ...]]:
    """Vehicles that stand together share their detail."""
    kept: list[tuple[float, ...]] = []
    for way in ways:
        kept += [way] if all(math.dist(way, other) > reach / 2 for other in kept) else []
    return kept
