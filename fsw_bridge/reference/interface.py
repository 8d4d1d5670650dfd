"""What the ground sees of the reference flight software: its telemetry and its commands."""

import dataclasses
import enum
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from fsw_bridge.client import Field
from fsw_bridge.protocol import ACKNOWLEDGEMENT, ACKNOWLEDGEMENT_FIELDS
from fsw_bridge.reference.arms import Arms
from fsw_bridge.reference.deployment import Deployment, Reel
from fsw_bridge.reference.hopping import Hopper, Leap
from fsw_bridge.reference.journey import Progress
from fsw_bridge.reference.modes import Mode, Steering
from fsw_bridge.reference.sampling import Abort, Phase
from fsw_bridge.reference.sheet import Part
from fsw_bridge.reference.spacecraft import Spacecraft

Fields = dict[str, Field]

_NOT_TUMBLING: dict[str, Any] = {"minimum": -math.radians(5.0), "maximum": math.radians(5.0)}


class Command(NamedTuple):
    meaning: str
    fields: Fields = {}  # noqa: RUF012
    hazard: str = ""


def short_name(part: Part | str) -> str:
    """As a field or a choice. `t` is kept for the time stamp."""
    name = (part if isinstance(part, str) else part.name).rpartition(".")[2]
    return "t_" if name == "t" else name


def _choice(meaning: str, options: type[enum.IntEnum]) -> Field:
    return Field("", meaning, type="uint8", choices=tuple(o.name.lower() for o in options))


def _one_of(meaning: str, parts: Iterable[Part | str]) -> Field:
    return Field("", meaning, type="uint16", choices=tuple(map(short_name, parts)))


def telemetry_of(
    craft: Spacecraft | None,
    deployment: Deployment | None,
    hopper: Hopper | None,
    arms: Arms | None,
) -> dict[str, Fields]:
    """A limit here is that of an operator's alarm."""
    status = {"mode": _choice("The spacecraft's mode", Mode)} if craft else {}
    if deployment:
        status["winch"] = _choice("The tether's sequence", Reel)
    if hopper:
        status["hopper"] = _choice("The hopper's sequence", Leap)
        status["hops"] = Field("", "Hops made", type="uint16")
    status["accepted"] = Field("", "Ground commands obeyed", type="uint32")
    status["refused"] = Field("", "Ground commands refused", type="uint32")
    packets = {"status": status, ACKNOWLEDGEMENT: ACKNOWLEDGEMENT_FIELDS}
    if craft:
        packets["health"] = {
            "dead_wheels": Field("", "Wheels that it has stopped using", type="uint8", maximum=0),
            "isolated_thrusters": Field("", "Thrusters that are shut off", type="uint8", maximum=0),
            "stars_lost": Field("", "It flies on the gyros alone", type="bool", maximum=0),
            "unplanned_thrust": Field(
                "", "A thruster fires with no command", type="bool", maximum=0
            ),
        }
        packets["attitude"] = {
            "attitude": Field("", "Estimated, vehicle to world", 4),
            "deviation": Field("rad", "Of that estimate, about the three axes together"),
            "rate": Field("rad/s", "Estimated, in the vehicle's frame", 3, **_NOT_TUMBLING),
            "gyro_bias": Field("rad/s", "Estimated, in the vehicle's frame", 3),
            "wheel_momentum": Field("N*m*s", "In the vehicle's frame", 3),
            "pointing_error": Field("rad", "From the estimated attitude to the wanted one"),
        }
    if craft and craft.estimate:
        packets["navigation"] = {
            "position": Field("m", "Estimated, in the world", 3),
            "velocity": Field("m/s", "Estimated, in the world", 3),
            "range": Field("m", "Estimated, from the body's origin"),
            "position_deviation": Field("m", "Along the three axes together"),
            "velocity_deviation": Field("m/s", "Along the three axes together"),
            "to_go": Field("m", "The way left to the station, or to a manoeuvre's place"),
        }
    if deployment:
        packets["tether"] = {
            "length": Field("m", "Paid out"),
            "tension": Field("N", "At the winch"),
            "swing_angle": Field("rad", "Of the payload, from the winch's axis"),
            "swing": Field(
                "m/s", "The payload's velocity across the line, in the vehicle's frame", 3
            ),
        }
    if craft:
        packets["wheel_speed"] = {
            short_name(part): Field("rad/s", "By its tachometer") for part in craft.wheel_parts
        }
    if craft and craft.propulsion.watches:
        packets["unplanned_impulse"] = {
            short_name(watch.part): Field("N*s", "What it has given beyond its commands")
            for watch in craft.propulsion.watches.values()
        }
    if craft:
        packets["guidance"] = {
            "settled": Field("", "The manoeuvre has reached its place or its orbit", type="bool"),
            "burns": Field("", "Those that it has begun, between coasts", type="uint16"),
            "slewing": Field("", "It is on its way to a commanded attitude", type="bool"),
            "steering": _choice("What turns it", Steering),
        }
    if craft and craft.sampling:
        packets |= _SAMPLING_TELEMETRY
    if arms and arms.linkage.arms:
        tip = Field("m", "By its motors, in the vehicle's frame", 3)
        packets["tips"] = {short_name(arm): tip for arm in arms.linkage.arms}
    return packets


def commands_of(
    craft: Spacecraft | None,
    deployment: Deployment | None,
    hopper: Hopper | None,
    arms: Arms | None,
) -> dict[str, Command]:
    quarter = math.pi / 2
    commands: dict[str, Command] = {}
    if craft:
        commands |= {
            "standby": Command("Stop all control", hazard="The spacecraft will drift and tumble"),
            "resume": Command("Leave standby, safe or manual mode, and trust every wheel again"),
            "safe": Command("Hold the present attitude, and keep no station"),
            "manual": Command("Hold the attitude, and obey the stick and nudges"),
            "go_to": Command(
                "Move the station",
                {
                    "range": Field("m", "From the body's origin", minimum=0.0),
                    "phase": Field("rad", "From the Sun", minimum=-quarter, maximum=quarter),
                },
            ),
            "nudge": Command(
                "In manual mode, change the velocity",
                {"velocity": Field("m/s", "In the vehicle's frame", 3, minimum=-0.5, maximum=0.5)},
                "It fires the thrusters",
            ),
            "drop_wheel": Command(
                "Stop using a wheel", {"wheel": _one_of("Which", craft.wheel_parts)}
            ),
        }
    if craft and craft.propulsion.watches:
        parts = [watch.part for watch in craft.propulsion.watches.values()]
        commands["isolate"] = Command(
            "Shut a thruster's latch valve",
            {"thruster": _one_of("Which", parts)},
            "The valve cannot be opened again",
        )
    if deployment:
        commands["reel_to"] = Command(
            "Release the payload if it is stowed, and reel",
            {"length": Field("m", "Of tether to have out", minimum=0.0)},
            "A payload that has been released cannot be stowed again",
        )
    if hopper:
        commands["hop"] = Command(
            "Hop when next at rest",
            {
                "speed": Field("m/s", "At lift-off", minimum=0.0),
                "elevation": Field(
                    "rad", "Above the ground", 1, "float64", quarter / 2, 0.0, quarter
                ),
                "heading": Field("rad", "About the local up, from the foot's +x"),
            },
            "A hop cannot be steered or called back",
        )
    if hopper and hopper.wheels:
        commands["tumble"] = Command(
            "When next at rest, spin a flywheel up slowly, and brake it",
            {"wheel": _one_of("Which", hopper.wheels), "speed": Field("rad/s", "Either way")},
            "It rolls the way that the wheel turned, and may leave the ground",
        )
    if craft or deployment:
        commands["stick"] = Command(
            "Fly by hand, for half a second",
            {
                "move": Field("", "Thrust along the vehicle's axes", 3, minimum=-1, maximum=1),
                "turn": Field("", "Rate about them", 3, minimum=-1, maximum=1),
                "winch": Field("", "Speed of paying out", minimum=-1, maximum=1),
            },
        )
    if craft:
        commands |= _TURNING | (MANOEUVRES if craft.estimate else {})
        commands |= _SAMPLING if craft.sampling else {}
    return commands | (_arm_commands(arms) if arms else {})


_RANGE = Field("m", "From the body's origin", minimum=0.0)
_NORMAL = Field("", "About which it goes round, in the world; zero for the pole", 3)
_TURNING = {
    "slew": Command(
        "Turn to an attitude, round the keep-out cones",
        {"attitude": Field("", "Vehicle to world", 4, minimum=-1, maximum=1)},
    ),
    "steer": Command("Choose what turns it", {"using": _choice("Which", Steering)}),
    "unload": Command("Dump the wheels' momentum now"),
}
MANOEUVRES = {
    "approach": Command(
        "Coast straight in, with braking burns, and stop",
        {"range": _RANGE, "speed": Field("m/s", "The most; zero for the usual", minimum=0.0)},
    ),
    "orbit": Command(
        "Burn into an orbit that has an apsis here, and coast",
        {
            "normal": _NORMAL,
            "far_side": Field("m", "The other apsis; zero for a circle", minimum=0.0),
        },
        "Nothing keeps the orbit clear of the body afterwards",
    ),
    "ping_pong": Command(
        "Coast to and fro between two places",
        {
            "start": Field("m", "In the world", 3),
            "end": Field("m", "In the world", 3),
            "duration": Field("s", "Of one pass", minimum=0.0),
        },
    ),
    "pseudo_orbit": Command(
        "Go round a circle under thrust",
        {
            "range": _RANGE,
            "period": Field("s", "Zero to stand still", minimum=0.0),
            "normal": _NORMAL,
        },
    ),
    "hover": Command("Stay over the turning ground", {"position": Field("m", "Body-fixed", 3)}),
}
JOURNEY_COMMANDS = {
    "hop_to": Command(
        "Find a hop to a place, and hop again from each rest until it is near",
        {
            "latitude": Field("rad", "Planetocentric", minimum=-math.pi / 2, maximum=math.pi / 2),
            "longitude": Field("rad", "East"),
            "tolerance": Field("m", "How near is near enough", default=3.0, minimum=0.1),
            "landing_cone": Field(
                "rad",
                "From the ground's normal",
                1,
                "float64",
                math.radians(67.5),
                0.0,
                math.pi / 2,
            ),
            "most_hops": Field("", "After which it gives up", 1, "uint8", 12, 1),
        },
        "A hop cannot be steered or called back",
    )
}
JOURNEY_TELEMETRY = {
    "journey": {
        "progress": dataclasses.replace(_choice("Of hop_to", Progress), maximum=Progress.ARRIVED),
        "miss": Field("m", "Estimated, from its last place of rest to the target"),
    },
    "hop_search": {
        "iteration": Field("", "Of this search", type="uint8"),
        "miss": Field("m", "Of the best hop so far, on the coarse shape"),
        "miss_angle": Field("rad", "That miss, as seen from the start"),
        "speed": Field("m/s", "At lift-off"),
        "axis_speed": Field("m/s", "The greatest part of that along an axis of the foot"),
        "landing_angle": Field("rad", "From the ground's normal"),
        "flight_time": Field("s", "To the target"),
    },
}
_SAMPLING = {
    "touch_and_go": Command(
        "Fly to the mapped site, touch it, take a sample and back away",
        {
            "speed": Field("m/s", "The most, on the way", default=1.5, minimum=0.01),
            "height": Field("m", "Where it matches the site's motion", default=40.0, minimum=5.0),
            "wait": Field("", "Stay there until told to descend", type="bool"),
            "touch_speed": Field("m/s", "Downward", default=0.05, minimum=0.005, maximum=0.5),
            "touch_force": Field("N", "That counts as contact", default=1.0, minimum=0.01),
            "time": Field("s", "The longest that it collects", default=10.0, minimum=0.0),
            "mass": Field("kg", "At which it stops sooner; 0 for none", minimum=0.0),
            "leaving_speed": Field("m/s", "Upward", default=0.3, minimum=0.01),
            "tolerance": Field("m", "Abort if it may miss by more", default=1.0, minimum=0.0),
            "tilt": Field(
                "rad", "Abort if it leans more", 1, "float64", math.radians(15), 0.0, 1.0
            ),
        },
        "The spacecraft will touch the ground",
    ),
    "descend": Command("Go on from the wait", hazard="The spacecraft will touch the ground"),
    "abort": Command("Give up the touch-and-go, and back away"),
}
_SAMPLING_TELEMETRY = {
    "sampling": {
        "phase": _choice("Of the touch-and-go", Phase),
        "abort": dataclasses.replace(_choice("Why the last was given up", Abort), maximum=0),
        "arm_ready": Field("", "It is open, and can feel the ground", type="bool"),
        "mass": Field("kg", "In the sampler"),
        "landmarks": Field("", "Believed, in the last image", type="uint8"),
        "rejected": Field("", "Matched, and not believed", type="uint8"),
    },
    "site": {
        "height": Field("m", "Estimated, of the head over the site"),
        "miss": Field("m", "Estimated, of the head from the site's normal"),
        "tilt": Field("rad", "Estimated, of the head from the ground"),
        "position": Field("m", "Estimated, of the vehicle from the site, in the body's axes", 3),
        "velocity": Field("m/s", "Estimated, over the ground, in those axes", 3),
        "covariance": Field("", "Of those six, in SI, row by row", 36),
    },
}


def _arm_commands(arms: Arms) -> dict[str, Command]:
    hazard = "Nothing checks that the arm's way is clear"
    joint = {
        "joint": _one_of("Its motor", arms.linkage.limits),
        "position": Field("rad", "Or metres, as a bare number, for a slide"),
        "speed": Field("rad/s", "The most", default=math.radians(2.0), minimum=1e-6),
    }
    commands = {
        "move_joint": Command("Move one joint", joint, hazard),
        "stop_arms": Command("Hold every joint"),
    }
    if arms.linkage.arms:
        tip = {
            "arm": _one_of("By its last link", arms.linkage.arms),
            "position": Field("m", "In the vehicle's frame", 3),
            "turn": Field(
                "rad", "A rotation vector, likewise", 3, minimum=-math.pi, maximum=math.pi
            ),
            "speed": Field("m/s", "The most", default=0.03, minimum=1e-6),
        }
        commands["move_tip"] = Command("Move an arm's tip along a straight line", tip, hazard)
    return commands
