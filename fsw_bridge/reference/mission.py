"""One program for every vehicle: it steps their parts, obeys the ground and sends telemetry."""

import math

from fsw_bridge.client import GroundCommand, Step
from fsw_bridge.reference import driving, interface
from fsw_bridge.reference.arms import Arms, Linkage
from fsw_bridge.reference.cycles import Meter
from fsw_bridge.reference.deployment import Deployment, Reel
from fsw_bridge.reference.driving import Rover, wheels_of
from fsw_bridge.reference.hopping import Hopper
from fsw_bridge.reference.journey import Journey, Progress
from fsw_bridge.reference.manual import Stick
from fsw_bridge.reference.maths import ZERO, Rotation, Vector, Z
from fsw_bridge.reference.modes import Mode, Steering
from fsw_bridge.reference.reports import report_on
from fsw_bridge.reference.sampling import Abort, Phase
from fsw_bridge.reference.settings import Settings, SettingsError
from fsw_bridge.reference.sheet import Craft, Sheet
from fsw_bridge.reference.spacecraft import Spacecraft

_TELEMETRY_PERIOD = 1.0
_SETTLING_TIME = 60.0
"""On station, before the payload is let go."""
_HOP_WINDOW = 60.0
"""After this a planned hop is dropped, so that software that restarts does not hop again."""


class Mission:
    """It flies the first spacecraft, winch, foot, rover and set of arms in the data sheet."""

    def __init__(self, sheet: Sheet):
        settings = self._settings = Settings.read(sheet["settings"])
        self._meter = Meter()
        self.spacecraft: Spacecraft | None = None
        self.deployment: Deployment | None = None
        self.hopper: Hopper | None = None
        self.journey: Journey | None = None
        self.arms: Arms | None = None
        self.rover: Rover | None = None
        for name in sheet["vehicles"]:
            craft = Craft(sheet, name)
            if settings.wheel_radius and not self.rover and (wheels := wheels_of(sheet, craft)):
                self.rover = Rover(wheels, craft.part("imu"), settings)
            taken = self.rover.motors if self.rover else []
            if not self.arms and (linkage := Linkage(sheet, name, taken)).limits:
                self.arms = Arms(linkage, self._meter)
            imu, winch, foot = map(craft.part, ("imu", "winch", "foot"))
            if imu and craft.parts("reaction_wheel") and not self.spacecraft:
                self.spacecraft = Spacecraft(sheet, craft, imu, settings, self._meter)
            if winch and not self.deployment:
                tether = sheet["tethers"][sheet["devices"][winch.name]["tether"]]
                self.deployment = Deployment(winch, tether["length"])
                if (settings.tether_length or 0.0) > tether["length"]:
                    raise SettingsError("tether_length", f"the tether is {tether['length']:g} m")
            if foot and not self.hopper:
                self.hopper = Hopper(foot, craft.mass, craft.parts("flywheel"))
                self.journey = Journey.aboard(self.hopper, craft, sheet["body"], self._meter)
        if (settings.wheel_radius or settings.waypoints) and not self.rover:
            raise SettingsError(
                "wheel_radius",
                "a rover needs this, and motors on revolute joints along its y that have no limits",
            )
        if not (self.spacecraft or self.deployment or self.hopper or self.arms or self.rover):
            raise SettingsError(
                None,
                "nothing to fly: give a vehicle an imu and reaction wheels, a winch, a foot "
                "or a motor",
            )
        self._hop_t = math.inf if settings.hop_time is None else settings.hop_time
        self._accepted = self._refused = 0
        self._telemetry_t = 0.0
        self._stick = Stick()
        self._in_hand: dict[str, GroundCommand] = {}

    @property
    def telemetry(self) -> dict[str, interface.Fields]:
        packets = interface.telemetry_of(self.spacecraft, self.deployment, self.hopper, self.arms)
        packets |= driving.TELEMETRY if self.rover else {}
        return packets | (interface.JOURNEY_TELEMETRY if self.journey else {})

    @property
    def ground_commands(self) -> dict[str, interface.Command]:
        commands = interface.commands_of(self.spacecraft, self.deployment, self.hopper, self.arms)
        commands |= driving.COMMANDS if self.rover else {}
        return commands | (interface.JOURNEY_COMMANDS if self.journey else {})

    def step(self, step: Step) -> None:
        for command in step.ground:
            self._hear(command, step)
        self._follow_plan(step.t)
        if craft := self.spacecraft:
            craft.step(step, self._stick)
            if craft.sampling and craft.sampling.is_closing:
                craft.sampling.arm.open(step, self.arms)
        if self.deployment:
            by_hand = self._stick.winch(step.t) if not craft or craft.mode is Mode.MANUAL else 0.0
            self.deployment.step(step, by_hand, craft.attitudes.rate if craft else ZERO)
            self._meter.count("sequence")
        if self.hopper:
            self.hopper.step(step)
            self._meter.count("sequence")
        if self.journey:
            self.journey.step(step)
        if self.arms:
            self.arms.step(step)
        if self.rover:
            self.rover.step(step)
            self._meter.count("sequence", len(self.rover.wheels))
        for command in [*self._in_hand.values()]:
            if fate := self._fate_of(command):
                step.acknowledge(self._in_hand.pop(_errand(command)), fate)
        if step.t >= self._telemetry_t - 1e-6:
            self._telemetry_t = step.t + _TELEMETRY_PERIOD
            self._report(step)
        self._meter.count("step")
        self._meter.count("packet", sum(map(len, step.samples.values())) + len(step.answer()))
        step.cycles = self._meter.take()

    def _follow_plan(self, t: float) -> None:
        settings, craft = self._settings, self.spacecraft
        if self.hopper and t >= self._hop_t:
            if t < self._hop_t + _HOP_WINDOW:
                self.hopper.hop(settings.hop_speed, settings.hop_elevation, settings.hop_heading)
            self._hop_t = math.inf
        if self.deployment and self.deployment.target is None and settings.tether_length:
            steady = Mode.STATION if craft and craft.navigator else Mode.HOLD
            if craft is None or (craft.mode is steady and t - craft.mode_t >= _SETTLING_TIME):
                self.deployment.reel_to(settings.tether_length)

    def _hear(self, command: GroundCommand, step: Step) -> None:
        if command.name == "stick":
            given = command.arguments
            self._stick.hear(step.t, Vector(given["move"]), Vector(given["turn"]), given["winch"])
            return
        try:
            obeyed = self._obey(command, step)
        except ValueError as reason:
            print(f"{command.name} is refused: {reason}")
            obeyed = False
        self._accepted += obeyed
        self._refused += not obeyed
        step.acknowledge(command, "accepted" if obeyed else "refused")
        if obeyed:
            if earlier := self._in_hand.get(_errand(command)):
                step.acknowledge(earlier, "dropped")
            self._in_hand[_errand(command)] = command

    def _obey(self, command: GroundCommand, step: Step) -> bool:
        given, craft, arms = command.arguments, self.spacecraft, self.arms
        match command.name:
            case "standby" | "safe" | "manual" if craft:
                craft.enter(Mode[command.name.upper()], step.t)
            case "resume" if craft:
                craft.resume(step)
            case "go_to" if craft:
                return craft.go_to(given["range"], given["phase"])
            case "nudge" if craft:
                return craft.nudge(Vector(given["velocity"]))
            case "drop_wheel" if craft and given["wheel"] < len(craft.wheel_parts):
                craft.drop_wheel(given["wheel"], step.t)
            case "isolate" if craft and given["thruster"] < len(craft.propulsion.watches):
                craft.isolate([*craft.propulsion.watches][given["thruster"]], step)
            case "reel_to" if self.deployment:
                return self.deployment.reel_to(given["length"])
            case "hop" if self.hopper:
                self.hopper.hop(given["speed"], given["elevation"], given["heading"])
                if self.journey:
                    self.journey.call_off()
            case "hop_to" if self.journey:
                self.journey.begin(given)
            case "tumble" if self.hopper and given["wheel"] < len(self.hopper.wheels):
                self.hopper.tumble(given["wheel"], given["speed"])
            case name if craft and name in interface.MANOEUVRES:
                craft.begin(name, given)
            case "touch_and_go" if craft:
                craft.touch_and_go(step.t, given)
            case "descend" if craft and craft.sampling:
                return craft.sampling.go_down()
            case "abort" if craft and craft.sampling:
                return craft.sampling.abort(step.t, Abort.ORDERED)
            case "slew" if craft:
                craft.slew(Rotation(given["attitude"]))
            case "steer" if craft:
                return craft.steer(Steering(given["using"]))
            case "unload" if craft:
                return craft.unload()
            case "move_joint" if arms:
                motor = [*arms.linkage.limits][given["joint"]]
                arms.move_joint(step.t, motor, given["position"], given["speed"])
            case "move_tip" if arms:
                arm, goal = [*arms.linkage.arms][given["arm"]], Vector(given["position"])
                arms.move_tip(step.t, arm, goal, Vector(given["turn"]), given["speed"])
            case "drive_to" | "halt" if self.rover:
                self.rover.route = [[given["x"], given["y"]]] if given else []
            case "stop_arms" if arms:
                arms.stop()
                for errand in [e for e, c in self._in_hand.items() if c.name.startswith("move_")]:
                    step.acknowledge(self._in_hand.pop(errand), "dropped")
            case _:
                return False
        return True

    def _fate_of(self, command: GroundCommand) -> str | None:
        """None while it is still being carried out."""
        given, craft, arms = command.arguments, self.spacecraft, self.arms
        match command.name:
            case name if craft and name in interface.MANOEUVRES:
                return _done(craft.manoeuvre.is_settled) if craft.manoeuvre else "dropped"
            case "touch_and_go" if craft and craft.sampling:
                is_clear = craft.sampling.phase is Phase.CLEAR
                return "dropped" if craft.sampling.abort_reason else _done(is_clear)
            case "slew" if craft:
                return _done(not craft.waypoints) if craft.slew_stands else "dropped"
            case "unload" if craft:
                return _done(not craft.propulsion.is_unloading)
            case "move_joint" if arms:
                return _done(not arms.is_moving([[*arms.linkage.limits][given["joint"]]]))
            case "move_tip" if arms:
                return _done(not arms.is_moving([*arms.linkage.arms.values()][given["arm"]]))
            case "go_to" if craft:
                return "done" if craft.mode is Mode.STATION else None
            case "nudge" if craft:
                return "dropped" if craft.mode is not Mode.MANUAL else _done(not any(craft.owed))
            case "reel_to" if self.deployment:
                if self.deployment.target != command.arguments["length"]:
                    return "dropped"
                return _done(self.deployment.state is Reel.HOLDING)
            case "drive_to" if self.rover:
                return _done(not self.rover.route)
            case "hop" | "tumble" if self.hopper:
                return _done(self.hopper.is_idle)
            case "hop_to" if self.journey and self.journey.progress is not Progress.ARRIVED:
                return None if self.journey.is_under_way else "dropped"
        return "done"

    def _report(self, step: Step) -> None:
        craft = self.spacecraft
        status: dict[str, int] = {"mode": craft.mode} if craft else {}
        if self.deployment:
            status["winch"] = self.deployment.state
        if self.hopper:
            status |= {"hopper": self.hopper.state, "hops": self.hopper.hops}
        step.telemetry("status", accepted=self._accepted, refused=self._refused, **status)
        if self.deployment and (winch := step.latest.get(self.deployment.winch.name)):
            step.telemetry(
                "tether",
                length=winch.length,
                tension=winch.tension,
                swing_angle=Vector(winch.bearing).angle_to(Z),
                swing=self.deployment.swing,
            )
        if self.rover:
            self.rover.report(step)
        if self.journey:
            step.telemetry("journey", progress=self.journey.progress, miss=self.journey.miss)
        if self.arms and (tips := self.arms.tips(step)):
            step.telemetry("tips", **{interface.short_name(arm): tip for arm, tip in tips.items()})
        if craft:
            report_on(craft, step)


def _errand(command: GroundCommand) -> str:
    """A command takes the place of an earlier one with the same errand."""
    if command.name in (*interface.MANOEUVRES, "go_to"):
        return "go_to"
    if command.name == "halt":
        return "drive_to"
    which = (str(command.arguments[key]) for key in ("joint", "arm") if key in command.arguments)
    return " ".join([command.name, *which])


def _done(is_done: bool) -> str | None:
    return "done" if is_done else None
