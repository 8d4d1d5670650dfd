"""Where to look and how to move: the search, the pointing target and the path to station."""

import math

from fsw_bridge.reference.maths import Rotation, Vector, approach_speed, turn_between

_SPIRAL_OVERLAP = 0.15


class Spiral:
    """A sweep of the whole sky that winds outward from a direction, and then starts again."""

    def __init__(self, centre: Vector, field_of_view: float, speed: float):
        self._centre, self._speed = centre.unit(), speed
        self._side = centre.perpendicular()
        self._pitch = (1.0 - _SPIRAL_OVERLAP) * field_of_view / math.tau
        self._leash = 0.25 * field_of_view
        self._azimuth = 0.0
        self._target = self._centre

    def advance(self, dt: float, boresight: Vector) -> tuple[Vector, Vector]:
        """Where to look, and that direction's rate. It waits for a boresight that falls behind."""
        last = self._target
        if boresight.angle_to(self._target) < self._leash:
            polar = self._pitch * self._azimuth
            self._azimuth += self._speed * dt / math.hypot(math.sin(polar), self._pitch)
            self._azimuth %= math.pi / self._pitch
            axis = Rotation.about(self._centre * self._azimuth)(self._side)
            self._target = Rotation.about(axis * (self._pitch * self._azimuth))(self._centre)
        return self._target, (turn_between(last, self._target) * (1.0 / dt)).at_most(self._speed)


def pointing_error(boresight: Vector, target: Vector, side: Vector, side_target: Vector) -> Vector:
    """Axis times angle that puts the boresight on its target, and rolls a side toward its own.

    All are in one frame. The roll is given up where the side's target is near the line of sight.
    """
    error = turn_between(boresight, target)
    side, side_target = side.across(boresight), side_target.across(boresight)
    if min(side.norm(), side_target.norm()) < 0.2:
        return error
    roll = math.atan2(side.cross(side_target) @ boresight, side @ side_target)
    # The roll is capped, so that a large one does not starve the pointing of its share of the rate.
    return error + boresight * max(-0.5, min(roll, 0.5))


def station_position(sun: Vector, north: Vector, distance: float, phase_angle: float) -> Vector:
    """A point at this angle from the Sun, ahead of it in the sense of the body's spin."""
    return Rotation.about(north * phase_angle)(sun) * distance


def clear_sky(sun: Vector, pole: Vector) -> Vector:
    """A direction at right angles both to the Sun and to the body, from any station."""
    north = pole.across(sun)
    return north.unit() if north.norm() > 1e-6 else sun.perpendicular()


def way_to(station: Vector, position: Vector) -> Vector:
    """What is left to go: up or down, and along the arc, so that no path crosses the body."""
    climb = position.unit() * (station.norm() - position.norm())
    return climb + turn_between(position, station).cross(position)


def beyond(vector: Vector, dead_zone: float) -> Vector:
    """The part of a vector that reaches past a radius."""
    return vector - vector.at_most(dead_zone)


def velocity_along(way: Vector, speed: float, braking: float, time_constant: float) -> Vector:
    return way.unit() * min(speed, approach_speed(way.norm(), braking, time_constant))
