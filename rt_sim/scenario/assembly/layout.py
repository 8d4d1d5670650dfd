"""The order of a scenario's bodies: group by group, and parents first."""

import dataclasses
import itertools
from collections.abc import Iterable

from rt_sim.scenario.schema.bodies import Body
from rt_sim.scenario.schema.contact import Collider
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.schema.ties import hosts_first, hosts_of
from rt_sim.scenario.schema.vehicles import OWN_BODY


@dataclasses.dataclass(frozen=True)
class Part:
    """One rigid body of the scenario."""

    vehicle: str
    link: str | None
    spec: Body
    group: int

    @property
    def name(self) -> str:
        return body_name(self.vehicle, self.link)

    @property
    def key(self) -> str:
        return f"vehicles.{self.vehicle}" + (f".links.{self.link}" if self.link else "")


@dataclasses.dataclass(frozen=True)
class Piece:
    """One collider of a part."""

    part: Part
    label: str | None
    spec: Collider

    @property
    def name(self) -> str:
        """Within its vehicle."""
        return ".".join(filter(None, (self.part.link, self.label))) or OWN_BODY

    @property
    def whole_name(self) -> str:
        return f"{self.part.vehicle}.{self.name}"

    @property
    def key(self) -> str:
        return f"{self.part.key}." + (f"colliders.{self.label}" if self.label else "collider")


def body_name(vehicle: str, link: str | None) -> str:
    return f"{vehicle}.{link}" if link else vehicle


def span_of(matches: Iterable[bool]) -> tuple[int, int]:
    """The half-open range of a run of matches."""
    places = [place for place, match in enumerate(matches) if match]
    return (places[0], places[-1] + 1) if places else (0, 0)


class Layout:
    def __init__(self, scenario: Scenario):
        self.groups = _coupled_vehicles(scenario)
        self.parts: list[Part] = []
        for group, names in enumerate(self.groups):
            for name in names:
                vehicle = scenario.vehicles[name]
                self.parts.append(Part(name, None, vehicle, group))
                self.parts += [Part(name, key, link, group) for key, link in vehicle.links.items()]
        self.body = {part.name: index for index, part in enumerate(self.parts)}
        self.vehicles = list(scenario.vehicles)
        self.devices = list(scenario.devices)
        self.colliders = [
            Piece(part, *entry) for part in self.parts for entry in part.spec.all_colliders.items()
        ]
        self.meetings = _meetings(scenario, self.colliders, len(self.groups))
        """The group of each, its collider, and the other or None; those between groups are last."""
        self.tethers = sorted(
            scenario.tethers, key=lambda n: self.group_of(scenario.tethers[n].host)
        )
        self.forces, self.modes, self.tanks = (
            [
                (name, key)
                for names in self.groups
                for name in names
                for key in getattr(scenario.vehicles[name], table)
            ]
            for table in ("forces", "modes", "tanks")
        )
        self.batteries = [name for name, vehicle in scenario.vehicles.items() if vehicle.battery]
        self.prescribed = [n for n, v in scenario.vehicles.items() if v.motion == "prescribed"]
        self.nodes = [(name, key) for name, v in scenario.vehicles.items() for key in v.thermal]

    def battery_of(self, vehicle: str) -> int:
        return self.batteries.index(vehicle) if vehicle in self.batteries else -1

    def node_of(self, vehicle: str, name: str | None) -> int:
        """With no name, its first thermal node; -1 if it has none."""
        own = (
            i for i, node in enumerate(self.nodes) if node[0] == vehicle and name in (None, node[1])
        )
        return next(own, -1)

    def group_of(self, body: str) -> int:
        return self.parts[self.body[body]].group

    def mass_of(self, vehicle: str) -> float:
        return sum(part.spec.mass for part in self.parts if part.vehicle == vehicle)


def _meetings(
    scenario: Scenario, pieces: list[Piece], groups: int
) -> list[tuple[int, int, int | None]]:
    found: list[tuple[int, int, int | None]] = []
    # Those of prescribed vehicles come last, and touch nothing.
    pieces = [p for p in pieces if scenario.vehicles[p.part.vehicle].motion == "dynamic"]
    if scenario.has_ground:
        found += [(piece.part.group, index, None) for index, piece in enumerate(pieces)]
    for (i, one), (j, other) in itertools.combinations(enumerate(p.part for p in pieces), 2):
        if one.vehicle != other.vehicle:
            can_meet = scenario.contact.vehicles_collide
        else:  # A joint's two sides overlap, as they are usually drawn.
            is_joined = one is other or getattr(other.spec, "parent", None) == one.link
            can_meet = scenario.vehicles[one.vehicle].self_contact and not is_joined
        if can_meet:
            found.append((one.group if one.group == other.group else groups, i, j))
    return sorted(found, key=lambda meeting: meeting[0])


def _coupled_vehicles(scenario: Scenario) -> list[list[str]]:
    vehicles = scenario.vehicles
    ties = [(name, host) for name in vehicles for host in hosts_of(vehicles, name)]
    ties += [
        (tether.host.split(".")[0], tether.payload.split(".")[0])
        for tether in scenario.tethers.values()
        if tether.payload
    ]
    label = {name: name for name in hosts_first(vehicles)}
    for one, other in ties:
        merged, kept = label[one], label[other]
        label = {name: kept if mark == merged else mark for name, mark in label.items()}
    marks = sorted(dict.fromkeys(label.values()), key=lambda n: vehicles[n].motion != "dynamic")
    return [[name for name in label if label[name] == mark] for mark in marks]
