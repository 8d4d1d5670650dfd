"""The courses of vehicles whose motion is prescribed, and where each starts."""

import math

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.engine.courses import ground_along, take_pose
from rt_sim.engine.model import Model
from rt_sim.engine.operations import Course, Courses, Progress, Stop
from rt_sim.geometry.patches import radial
from rt_sim.maths.compass import compass
from rt_sim.maths.linear import cross, norm, unit
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.assembly.placement import ground_at
from rt_sim.scenario.schema.scenario import Scenario

_LEAST_FOOTPRINT = 0.25


def build_courses(scenario: Scenario, layout: Layout, rings: dict[str, int]) -> Courses:
    courses, stops = [], list[Stop]()
    for name in layout.prescribed:
        vehicle = scenario.vehicles[name]
        course = Course(
            vehicle=layout.vehicles.index(name),
            height=vehicle.height,
            footprint=0.0 if vehicle.upright else _footprint(layout, name),
            attitude=Quat(*vehicle.attitude),
            first_stop=len(stops),
            mass=layout.mass_of(name),
            efficiency=1.0,
            battery=layout.battery_of(name),
        )
        if route := vehicle.route:
            course.speed, course.efficiency = route.speed, route.efficiency
            course.rolling_resistance = route.rolling_resistance
            course.node, course.ring = layout.node_of(name, route.node), rings[f"routes/{name}"]
            stops += [
                Stop(way=radial(stop.latitude, stop.longitude), wait=stop.wait)
                for stop in route.waypoints.values()
            ]
        course.last_stop = len(stops)
        courses.append(course)
    return Courses(
        courses=Table.of(Course, courses),
        progress=Table.of(Progress, (Progress(next_stop=c.first_stop) for c in courses)),
        stops=Table.of(Stop, stops),
    )


def _footprint(layout: Layout, name: str) -> float:
    """As far out as the joints that its own body carries."""
    links = [p.spec for p in layout.parts if p.vehicle == name and p.link]
    mounts = [getattr(s, "position", ())[:2] for s in links if getattr(s, "parent", 0) is None]
    return float(np.abs(mounts).max(initial=_LEAST_FOOTPRINT))


def start_courses(scenario: Scenario, layout: Layout, model: Model) -> None:
    """Each heads for its first waypoint that is elsewhere, or else east."""
    for index, name in enumerate(layout.prescribed):
        vehicle, progress = scenario.vehicles[name], model.courses.progress[index]
        here = ground_at(scenario, model.world, vehicle, f"vehicles.{name}")[1]
        headings, last = [], here
        for key, stop in vehicle.route.waypoints.items() if vehicle.route else ():
            key = f"vehicles.{name}.route.waypoints.{key}"
            way = ground_at(scenario, model.world, stop, key)[1]
            if norm(way + last) < 1e-6:
                cure = "give a waypoint between them"
                raise scenario.error(key, f"is opposite to the place before it; {cure}")
            headings += [_heading(here, way)] if math.dist(here, way) > 1e-12 else []
            last = way
        progress.ground, progress.heading = (
            ground_along(model.world, here),
            [*headings, compass(here).x][0],
        )
        take_pose(model, index, 0.0, True)


def _heading(here: Vec3, there: Vec3) -> Vec3:
    return unit(cross(cross(here, there), here))
