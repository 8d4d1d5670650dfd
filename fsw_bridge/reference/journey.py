"""Hopping to a place: a search and a hop, from each rest, until it is near enough."""

import enum
import math
from typing import Any

import numpy as np

from fsw_bridge.client import Step
from fsw_bridge.reference.cycles import Meter
from fsw_bridge.reference.hop_search import HopSearch, Limits, Trial
from fsw_bridge.reference.hopping import Hopper
from fsw_bridge.reference.maths import ZERO, Rotation, Vector
from fsw_bridge.reference.sheet import Asteroid, Craft, Part

_FIXES = 10
"""At rest, so many are averaged."""
_SKID_MARGIN = math.radians(5)
_NEARBY = 30.0
"""Within about this distance, the coarse shape is taken to err in height as it does here."""
_RETREATS = (1.0, 0.5, 0.25)
"""The shares of the way that a later hop tries in turn, as when a rock is in its way."""
_TOLD = ("miss", "miss_angle", "axis_speed", "landing_angle", "flight_time")


class Progress(enum.IntEnum):
    IDLE = 0
    LOCATING = 1
    SEARCHING = 2
    HOPPING = 3
    ARRIVED = 4
    UNREACHABLE = 5
    OUT_OF_HOPS = 6


class Journey:
    def __init__(self, hopper: Hopper, fix: Part, tracker: Part, body: Asteroid, meter: Meter):
        self._hopper, self._fix, self._tracker = hopper, fix, tracker
        self._body, self._meter = body, meter
        self.progress = Progress.IDLE
        self.miss = 0.0
        self._order: dict[str, Any] = {}
        self._toward, self._hops, self._retreat = ZERO, 0, 0
        self._places: list[Vector] = []
        self._foot_to_body: Rotation | None = None
        self._search: HopSearch | None = None

    @classmethod
    def aboard(
        cls, hopper: Hopper, craft: Craft, body: dict[str, Any] | None, meter: Meter
    ) -> "Journey | None":
        fix, tracker = craft.part("position_fix"), craft.part("star_tracker")
        if fix and tracker and body and body["shape"] and body["gm"]:
            return cls(hopper, fix, tracker, Asteroid(body), meter)
        return None

    @property
    def is_under_way(self) -> bool:
        return Progress.IDLE < self.progress < Progress.ARRIVED

    def begin(self, order: dict[str, Any]) -> None:
        """Raises ValueError to refuse it."""
        across, around = math.cos(order["latitude"]), order["longitude"]
        toward = across * math.cos(around), across * math.sin(around), math.sin(order["latitude"])
        self._ground_along(Vector(toward))
        self._order, self._toward, self._hops = dict(order), Vector(toward), 0
        self._locate_afresh()

    def call_off(self) -> None:
        if self.is_under_way:
            self.progress, self._search = Progress.IDLE, None

    def step(self, step: Step) -> None:
        if self.is_under_way and not self._hopper.is_idle:
            self.progress = Progress.HOPPING
        elif self.progress is Progress.HOPPING:
            self._locate_afresh()
        elif self.progress is Progress.LOCATING:
            self._locate(step)
        elif self._search and (trial := self._search.advance(self._meter)):
            step.telemetry(
                "hop_search",
                iteration=self._search.iterations,
                speed=trial.velocity.norm(),
                **{key: getattr(trial, key) for key in _TOLD},
            )
            if self._search.is_over:
                self._act_on(trial, step)

    def _locate_afresh(self) -> None:
        self.progress, self._retreat = Progress.LOCATING, 0
        self._places, self._foot_to_body, self._search = [], None, None

    def _locate(self, step: Step) -> None:
        body, foot = self._body, self._hopper.foot
        for sample in step.samples[self._tracker.name]:
            if sample.valid:
                in_world = Rotation(sample.attitude) * self._tracker.attitude.inverse()
                self._foot_to_body = body.attitude_at(sample.t).inverse() * in_world * foot.attitude
        if self._foot_to_body is None:
            return
        offset = (self._foot_to_body * foot.attitude.inverse())(self._fix.position)
        for sample in step.samples[self._fix.name]:
            self._places.append(
                body.attitude_at(sample.t).inverse()(Vector(sample.position)) - offset
            )
        if len(self._places) < _FIXES:
            return
        self.miss = (self._aim_along(self._toward)[0] - self._place).norm()
        if self.miss <= self._order["tolerance"]:
            self.progress = Progress.ARRIVED
            print(f"hop_to: arrived after {self._hops} hops, {self.miss:.2f} m from the target")
        elif self._hops >= self._order["most_hops"]:
            self.progress = Progress.OUT_OF_HOPS
            print(f"hop_to: still {self.miss:.1f} m from the target after {self._hops} hops")
        else:
            self._start_search(step)

    @property
    def _place(self) -> Vector:
        return sum(self._places, ZERO) * (1.0 / len(self._places))

    def _ground_along(self, toward: Vector) -> tuple[Vector, Vector]:
        """The outermost of the coarse shape, and its normal."""
        outside = toward * (2 * self._body.shape.radius)
        if (hit := self._body.shape.first_facet(outside, -toward)) is None:
            raise ValueError("its shape has no ground at that latitude and longitude")
        return outside - toward * hit[0], hit[1]

    def _aim_along(self, toward: Vector) -> tuple[Vector, Vector]:
        (ground, normal), place = self._ground_along(toward), self._place
        under = self._ground_along(place.unit())[0]
        share = math.exp(-(((under - ground).norm() / _NEARBY) ** 2))
        return ground + toward * (share * (place.norm() - under.norm())), normal

    def _start_search(self, step: Step) -> None:
        assert self._foot_to_body
        foot, share, place = self._hopper.foot, _RETREATS[self._retreat], self._place
        aim, normal = self._aim_along((self._toward * share + place.unit() * (1 - share)).unit())
        limits = Limits(
            axes=np.array(self._foot_to_body.axes()),
            speed=foot["max_impulse"] / self._hopper.mass or math.inf,
            up=self._foot_to_body(Vector(step.latest[foot.name].up)),
            launch_cone=math.atan(foot["friction"]) - _SKID_MARGIN,
            target_up=normal,
            landing_cone=self._order["landing_cone"],
        )
        self.progress, self._search = Progress.SEARCHING, HopSearch(self._body, place, aim, limits)

    def _act_on(self, trial: Trial, step: Step) -> None:
        assert self._foot_to_body
        self._search, self._retreat = None, self._retreat + 1
        if trial.is_allowed:
            self._hopper.leap(self._foot_to_body.inverse()(trial.velocity))
            self.progress, self._hops = Progress.HOPPING, self._hops + 1
        elif self._hops and self._retreat < len(_RETREATS):
            self._start_search(step)
        else:
            self.progress = Progress.UNREACHABLE
            print(
                f"hop_to: the target, {self.miss:.1f} m away, is unreachable: no clear hop keeps "
                f"within the foot's speed and grip and the landing cone. The gentlest needs "
                f"{100 * trial.axis_speed:.1f} cm/s on one axis, and lands at "
                f"{math.degrees(trial.landing_angle):.0f} deg"
            )
