"""A scenario: what is simulated. Here its tables are checked against one another."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import pydantic

from rt_sim.core.errors import InputError
from rt_sim.scenario import plugins
from rt_sim.scenario.schema.base import Name, look_up, under
from rt_sim.scenario.schema.celestial import Celestial
from rt_sim.scenario.schema.central_body import CentralBody
from rt_sim.scenario.schema.checks import Check
from rt_sim.scenario.schema.contact import Contact, Ending
from rt_sim.scenario.schema.devices import DeviceSpec
from rt_sim.scenario.schema.document import Document
from rt_sim.scenario.schema.ejecta import Ejecta
from rt_sim.scenario.schema.events import Event
from rt_sim.scenario.schema.flight_software import FlightSoftware
from rt_sim.scenario.schema.operations import check_prescribed_alone
from rt_sim.scenario.schema.regolith import Sandbox, Soil
from rt_sim.scenario.schema.sky import CENTRAL, Sky, Sun
from rt_sim.scenario.schema.sky_checks import check_sky, start_from_oem
from rt_sim.scenario.schema.ties import check_ties
from rt_sim.scenario.schema.time import Checkpoints, Log, Sim
from rt_sim.scenario.schema.vehicles import Tether, Vehicle
from rt_sim.scenario.units import Refusal

Paced = TypeVar("Paced", Log, FlightSoftware)

MAIN_COMPUTER = ""
"""The name of the computer that runs the scenario's own `[flight_software]`."""

MOST_BODIES, MOST_VEHICLES, MOST_LINKS, MOST_DEVICES = 100, 1000, 10_000, 10_000


def _tables_in(owners: list[Any], key: str) -> list[Any]:
    named = [owner.get(key) for owner in owners if isinstance(owner, dict)]
    return [table for tables in named if isinstance(tables, dict) for table in tables.values()]


class Scenario(Document):
    """The top level of a file.

    - format: The version of the file's format, here and in a bench. A later one is refused.
    - name [The file's]: Names the run's folder. Not inherited.
    - description: One line, for `neohil list`. Not inherited.
    - flight_software: The program that flies it: see [benches](benches.md). With none the run is
      open loop.
    - checks: Conditions that decide the exit status: see [checks](checks.md).
    """

    sim: Sim
    log: Log = Log()
    checkpoints: Checkpoints = Checkpoints()
    central_body: CentralBody | None = None
    bodies: dict[Name, Celestial] = pydantic.Field(default_factory=dict)
    sun: Sun | None = None
    sky: Sky = Sky()
    contact: Contact = Contact()
    soils: dict[Name, Soil] = pydantic.Field(default_factory=dict)
    sandbox: Sandbox | None = None
    ejecta: Ejecta | None = None
    vehicles: dict[Name, Vehicle] = pydantic.Field(default_factory=dict)
    tethers: dict[Name, Tether] = pydantic.Field(default_factory=dict)
    events: dict[Name, Event] = pydantic.Field(default_factory=dict)
    endings: dict[Name, Ending] = pydantic.Field(default_factory=dict)
    flight_software: FlightSoftware | None = None
    checks: dict[Name, Check] = pydantic.Field(default_factory=dict)

    @property
    def stated_duration(self) -> float:
        """The duration before the command line shortened it, if it did."""
        return self.sim.planned_duration or self.sim.duration

    @property
    def celestials(self) -> dict[str, Celestial]:
        """The central body, and the others."""
        return ({CENTRAL: self.central_body} if self.central_body else {}) | self.bodies

    @property
    def has_ground(self) -> bool:
        return self.central_body is not None and self.central_body.shape != "point"

    @property
    def all_ejecta(self) -> Ejecta | None:
        """A sandbox has ejecta even if no touch throws any."""
        if self.ejecta or not self.sandbox:
            return self.ejecta
        period = max(self.sandbox.log_period, 1.0)
        return Ejecta(mass=1, speeds=(1, 1), log_period=period).model_copy(update={"touches": 0})

    @property
    def devices(self) -> dict[str, DeviceSpec]:
        """Every device, by "vehicle.device"."""
        return _all_devices(self.vehicles)

    @property
    def computers(self) -> dict[str, FlightSoftware]:
        """The software of each computer: the main one, then each vehicle's own, by its name."""
        software = {name: vehicle.flight_software for name, vehicle in self.vehicles.items()}
        software = {MAIN_COMPUTER: self.flight_software} | software
        return {name: program for name, program in software.items() if program is not None}

    def computer_of(self, vehicle: str) -> str | None:
        """The computer that flies a vehicle; None if it is open loop."""
        return next((name for name in (vehicle, MAIN_COMPUTER) if name in self.computers), None)

    def addressee_of(self, event: Event) -> str | None:
        """The computer that gets a ground command; None if there is no flight software."""
        if event.computer is not None:
            look_up(event.computer, self.vehicles, "vehicle")
            if self.computers and self.computer_of(event.computer) is None:
                raise ValueError(f"no flight software flies {event.computer}")
            return self.computer_of(event.computer)
        if self.flight_software is None and len(self.computers) > 1:
            raise ValueError(f"is required; choose from {', '.join(self.computers)}")
        return next(iter(self.computers), None)

    @contextlib.contextmanager
    def blaming(self, device: str) -> Iterator[None]:
        """Turns what the code of "vehicle.device" raises into an error with that device's key."""
        key = "vehicles." + device.replace(".", ".devices.")
        try:
            yield
        except InputError as error:
            raise self.error(f"{key}.{error.key}" if error.key else key, error.message) from error
        except Exception as error:
            file = inspect.getfile(self.devices[device].kind)
            raise self.error(f"{key}.type", plugins.where_raised(error, file)) from error

    # These three see only the tables before their own, and only those that had no error.

    @pydantic.field_validator("log", "flight_software")
    @classmethod
    def _fit_rate(cls, table: Log | None, info: pydantic.ValidationInfo) -> Log | None:
        return _with_exact_rate(table, info.data["sim"]) if "sim" in info.data else table

    @pydantic.field_validator("vehicles")
    @classmethod
    def _fit_vehicles(
        cls, vehicles: dict[str, Vehicle], info: pydantic.ValidationInfo
    ) -> dict[str, Vehicle]:
        if "sim" not in info.data:
            return vehicles
        fitted = {}
        for name, vehicle in vehicles.items():
            devices = {}
            for key, device in vehicle.devices.items():
                with under(name, "devices", key, "rate"):
                    devices[key] = _at_a_dividing_rate(device, info.data["sim"], vehicle)
            changes: dict[str, Any] = {"devices": devices}
            if vehicle.oem is not None:
                with under(name, "oem"):
                    changes |= start_from_oem(vehicle, info.data)
            if vehicle.flight_software is not None:
                with under(name, "flight_software"):
                    software = _with_exact_rate(vehicle.flight_software, info.data["sim"])
                changes["flight_software"] = software
            fitted[name] = vehicle.model_copy(update=changes)
        return fitted

    @pydantic.field_validator("events")
    @classmethod
    def _fit_events(
        cls, events: dict[str, Event], info: pydantic.ValidationInfo
    ) -> dict[str, Event]:
        if "vehicles" not in info.data:
            return events
        devices, fitted = _all_devices(info.data["vehicles"]), dict(events)
        for name, event in events.items():
            if event.device is not None:
                with under(name, "device"):
                    device = look_up(event.device, devices, "device")
                with under(name):
                    fitted[name] = event.fitted_to(device)
        return fitted

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_a_crowd(cls, table: Any) -> Any:
        """Before any of it is read."""
        vehicles = _tables_in([table], "vehicles")
        for key, what, found, most in (
            ("bodies", "further bodies", _tables_in([table], "bodies"), MOST_BODIES),
            ("vehicles", "vehicles", vehicles, MOST_VEHICLES),
            ("vehicles", "links", _tables_in(vehicles, "links"), MOST_LINKS),
            ("vehicles", "devices", _tables_in(vehicles, "devices"), MOST_DEVICES),
        ):
            if len(found) > most:
                raise Refusal(f"has {len(found):,} {what}, and {most:,} is the most", key)
        return table

    @pydantic.model_validator(mode="after")
    def _cross_check(self) -> Self:
        if not self.vehicles:
            raise Refusal(
                "there is nothing to fly; add a table such as [vehicles.probe]", "vehicles"
            )
        check_sky(self)
        check_ties(self)
        check_prescribed_alone(self)
        for name, vehicle in self.vehicles.items():
            with under("vehicles", name):
                self._check_start(vehicle)
                for key, device in vehicle.devices.items():
                    with under("devices", key):
                        self._try_preparing(device, vehicle)
        self._check_maps()
        can_touch = self.has_ground and any(v.has_collider for v in self.vehicles.values())
        if self.ejecta and not can_touch:
            raise Refusal("needs a body with a shape, and a vehicle with a collider", "ejecta")
        for key in ("soils", "sandbox"):
            if getattr(self, key) and not self.has_ground:
                raise Refusal("needs a [central_body] with a shape", key)
        for name, ending in self.endings.items():
            with under("endings", name):
                self._check_ending(ending)
        for name, event in self.events.items():
            if event.ground is not None:
                with under("events", name, "computer"):
                    self.addressee_of(event)
        return self

    def _check_ending(self, ending: Ending) -> None:
        with under("vehicle"):
            vehicle, body = look_up(ending.vehicle, self.vehicles, "vehicle"), self.central_body
        if ending.when == "settled" and not (vehicle.has_collider and self.has_ground):
            raise Refusal("needs a collider on the vehicle, and a body with a shape", "when")
        if (
            ending.when == "escaped"
            and ending.range is None
            and (not body or body.gravity == "none")
        ):
            raise Refusal('is required where no central body pulls, as "2 km"', "range")

    def _check_maps(self) -> None:
        body = self.central_body
        for name, software in self.computers.items():
            with under(*([] if name == MAIN_COMPUTER else ["vehicles", name]), "flight_software"):
                if software.map and (body is None or body.shape == "point"):
                    raise Refusal("needs a [central_body] with a shape", "map")
                if software.map and software.map.patch is not None and body:
                    with under("map", "patch"):
                        look_up(software.map.patch, body.patches, "patch")

    def _check_start(self, vehicle: Vehicle) -> None:
        body = self.central_body
        if vehicle.latitude is not None and (body is None or body.shape == "point"):
            raise Refusal("needs a [central_body] with a shape; else give a position", "latitude")
        if vehicle.frame == "body_fixed" and body is None:
            raise Refusal('"body_fixed" needs a [central_body]', "frame")
        if vehicle.relative_to is not None:
            with under("relative_to"):
                other = look_up(vehicle.relative_to, self.bodies, "body under [bodies]")
                if vehicle.frame == "body_fixed" and not other.has_spin:
                    raise ValueError(f"{vehicle.relative_to} needs a spin_period, to have a frame")
        if vehicle.on_surface and not vehicle.has_collider:
            raise Refusal('is required to rest on the surface, as { sphere = "10 cm" }', "collider")
        placed = vehicle.model_fields_set & {"position", "latitude", "stowed_on"}
        if body is not None and not placed:
            raise Refusal(
                "is required near a central body; or give latitude, longitude and height",
                "position",
            )

    def _try_preparing(self, device: DeviceSpec, vehicle: Vehicle) -> None:
        """Lets the device refuse its parameters now, at a stand-in for its site."""
        from rt_sim.core.device import Site
        from rt_sim.core.vectors import IDENTITY, NO_ROTATION

        line = self.tethers[device.tether].length if device.tether else 0.0
        site = Site(
            dt=1 / (device.rate or self.sim.rate),
            mass=vehicle.body(device.link).mass,
            position=vehicle.position,
            attitude=NO_ROTATION,
            rotation=IDENTITY,
            propellant=vehicle.common_propellant,
            line_capacity=line,
        )
        site.joint.low, site.joint.high = -math.inf, math.inf
        parameters = device.parameters
        try:
            device.kind.prepare(parameters, device.kind.State(), site)
        except InputError as error:
            if error.key and error.key in parameters.fields:
                raise Refusal(error.message, error.key) from error
        except Exception:
            pass  # Perhaps the stand-in's fault. If not, it happens again at the true site.


def _all_devices(vehicles: dict[str, Vehicle]) -> dict[str, DeviceSpec]:
    return {
        f"{name}.{key}": device
        for name, vehicle in vehicles.items()
        for key, device in vehicle.devices.items()
    }


def _with_exact_rate(table: Paced | None, sim: Sim) -> Paced | None:
    if table is None or table.rate is None:
        return table
    with under("rate"):
        return table.model_copy(update={"rate": sim.dividing(table.rate)})


def _at_a_dividing_rate(device: DeviceSpec, sim: Sim, vehicle: Vehicle) -> DeviceSpec:
    if vehicle.motion == "prescribed" and (device.rate or 0.0) > sim.rate:
        return device.model_copy(update={"rate": sim.rate})  # So a vehicle serves long runs too.
    if device.rate is not None:
        return device.model_copy(update={"rate": sim.dividing(device.rate)})
    if usual := device.kind.default_rate:
        return device.model_copy(update={"rate": sim.nearest_dividing(usual)})
    return device
