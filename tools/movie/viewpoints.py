"""Keyframes, and the viewpoint between them. docs/console.md describes the file."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
from typing import Annotated, Literal, Self

import numpy as np
import pydantic
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError
from rt_sim.maths.compass import compass
from rt_sim.maths.linear import as_vec3
from rt_sim.scenario import loading
from rt_sim.scenario.schema.base import Angle, Length, Name, Positive, Section, within
from rt_sim.scenario.schema.document import Document
from rt_sim.scenario.schema.time import Moment as Time
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.units import Refusal, shown
from tools.stage import Floats, Moment, Stage

_OF_THE_GROUND = 20.0
"""The least distance, in metres, from which a vehicle near the ground is chased."""


class Keyframe(Section):
    at: Time = 0.0
    target: str | None = None
    frame: Literal["world", "body_fixed", "local"] = "world"
    distance: Annotated[Length, Positive] | None = None
    azimuth: Angle | None = None
    elevation: Annotated[Angle, within(-math.pi / 2, math.pi / 2, "rad")] = math.radians(20)
    field_of_view: Annotated[Angle, within(1e-4, math.radians(150), "rad")] = math.radians(50)


class Keyframes(Document):
    keyframes: dict[Name, Keyframe]

    @pydantic.model_validator(mode="after")
    def _check_times(self) -> Self:
        if not self.keyframes:
            raise Refusal('give at least one, as [keyframes.first] with at = "0 s"', "keyframes")
        ordered = sorted(self.keyframes.items(), key=lambda pair: pair[1].at)
        for (first, one), (second, other) in itertools.pairwise(ordered):
            if one.at == other.at:
                raise Refusal(f"is the time of {first} too; give another", f"keyframes.{second}.at")
        return self


@dataclasses.dataclass(frozen=True)
class Viewpoint:
    eye: Floats
    rotation: Floats
    """R_WS, for a camera that looks along +z with +y down."""
    field_of_view: float
    is_body_fixed: bool


def turn_of(quaternion: Floats) -> Rotation:
    return Rotation.from_quat(np.roll(quaternion, -1))


def read_keyframes(path: str, stage: Stage) -> list[Keyframe]:
    document = loading.validated(Keyframes, loading.stack_of(Keyframes, path, None))
    bodies = [body.name for body in stage.bodies]
    for name, keyframe in document.keyframes.items():
        if keyframe.target not in (None, *bodies):
            hint = did_you_mean(str(keyframe.target), bodies)
            message = f"this run has no vehicle {shown(keyframe.target)}; {hint}"
            raise document.error(f"keyframes.{name}.target", message)
    return sorted(document.keyframes.values(), key=lambda keyframe: keyframe.at)


def keyframe_named(view: str, stage: Stage, first: Moment) -> Keyframe:
    """A vehicle on the ground is chased from above, with that ground level."""
    choices = ["world", "body_fixed", *(body.name for body in stage.vehicles)]
    if view not in choices:
        message = f"there is no view {shown(view)}; {did_you_mean(view, choices)}"
        raise InputError(message, file="--view")
    if view in choices[:2]:
        return Keyframe.model_validate({"frame": view})
    place = turn_of(first.body_attitude).inv().apply(first.poses[view][:3])
    if np.linalg.norm(place) >= 1.2 * stage.radius:
        return Keyframe(target=view)
    size = next(body.size for body in stage.bodies if body.name == view)
    distance = max(12 * size, _OF_THE_GROUND)
    return Keyframe(target=view, frame="local", distance=distance, elevation=math.radians(35))


class Director:
    def __init__(self, keyframes: list[Keyframe], stage: Stage, first: Moment):
        self._first = first
        self._keyframes = [
            _filled(keyframe, stage, first, self._frame_of(keyframe, first))
            for keyframe in keyframes
        ]

    def _frame_of(self, keyframe: Keyframe, moment: Moment) -> Rotation:
        """A local one stays as it was at the start, since east swings round near a pole."""
        if keyframe.frame == "world":
            return Rotation.identity()
        if keyframe.frame == "body_fixed" or keyframe.target is None:
            return turn_of(moment.body_attitude)
        first = self._first
        place = turn_of(first.body_attitude).inv().apply(first.poses[keyframe.target][:3])
        local = Rotation.from_matrix(np.transpose(compass(as_vec3(place))))
        return turn_of(moment.body_attitude) * local

    def viewpoint(self, moment: Moment) -> Viewpoint:
        keys = self._keyframes
        after = bisect.bisect_right(keys, moment.t, key=lambda key: key.at)
        one, other = keys[max(0, after - 1)], keys[min(after, len(keys) - 1)]
        share = (moment.t - one.at) / (other.at - one.at) if other is not one else 0.0
        share = share * share * (3 - 2 * share)

        def blended(key: str) -> float:
            return float(getattr(one, key) + share * (getattr(other, key) - getattr(one, key)))

        # A zoom is even in the logarithm; and the aim keeps step with it, or it would lose both.
        near, far = float(one.distance or 0), float(other.distance or 0)
        distance = near * (far / near) ** share
        aim = share if math.isclose(near, far) else (distance - near) / (far - near)
        start, end = (moment.poses[k.target][:3] if k.target else np.zeros(3) for k in (one, other))
        # Between two targets that are far apart it draws back, to keep one of them in view.
        distance = math.hypot(distance, 3 * aim * (1 - aim) * math.dist(start, end))
        fixed = (1 - share) * (one.frame != "world") + share * (other.frame != "world")
        frame, last = self._frame_of(one, moment), self._frame_of(other, moment)
        frame *= Rotation.from_rotvec(share * (frame.inv() * last).as_rotvec())
        turn = frame * Rotation.from_euler("ZY", [blended("azimuth"), -blended("elevation")])
        back, right, up = turn.as_matrix().T
        eye = start + aim * (end - start) + distance * back
        return Viewpoint(
            eye, np.column_stack([right, -up, -back]), blended("field_of_view"), fixed > 0.5
        )


def _filled(keyframe: Keyframe, stage: Stage, first: Moment, frame: Rotation) -> Keyframe:
    """By default it is on the sunlit side, and just far enough to see all of its target."""
    is_fixed = keyframe.frame != "world"
    sun = frame.inv().apply(stage.sun or (1.0, 0.0, 0.0))
    sizes = {body.name: body.size for body in stage.bodies}
    if keyframe.target:
        radius = 2 * sizes[keyframe.target]
    elif is_fixed and stage.radius:
        radius = stage.radius
    else:
        reaches = (float(np.linalg.norm(first.poses[n][:3])) + 2 * sizes[n] for n in sizes)
        radius = max(stage.radius, *reaches)
    defaults = {
        "distance": 1.4 * radius / math.tan(keyframe.field_of_view / 2),
        "azimuth": math.atan2(sun[1], sun[0]) - 0.7,
    }
    return keyframe.model_copy(
        update={key: x for key, x in defaults.items() if getattr(keyframe, key) is None}
    )
