"""The rings that the log is written into, and the path and columns of each."""

import collections
import dataclasses
import itertools
from typing import get_args

from rt_sim.core.records import Record
from rt_sim.core.tables import Table
from rt_sim.engine.ejecta_rows import CountRow, ParticleRow
from rt_sim.engine.hardware import Hardware
from rt_sim.engine.model import Sightline
from rt_sim.engine.operations import HeatRow, RouteRow
from rt_sim.engine.regolith_rows import BallRow, CellRow, ChainRow, SandboxRow, SoilRow
from rt_sim.engine.rows import (
    EventRow,
    LightRow,
    LinkRow,
    ModeRow,
    PowerRow,
    Ring,
    Rows,
    SightRow,
    SkyRow,
    TankRow,
    TetherRow,
    TouchRow,
    TruthRow,
)
from rt_sim.scenario.assembly.hardware import words_of
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.bodies import earth_of, sky_names
from rt_sim.scenario.schema.operations import GROUND_NODE
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.grains.records import Bed

MAX_UNREAD_FRAMES = 1000
_A_ROW_A_FRAME, _SEVERAL_A_FRAME, _MANY_A_FRAME = 1024, 4096, 16384
_MOST_PARTICLE_ROWS = 8_000_000
MOST_CHAINS, _CELL_ROWS = 3000, 1 << 18
_MOST_PAIRED = 10
"""With more vehicles than this, the sight between each two is not logged."""


@dataclasses.dataclass(frozen=True)
class RingPlan:
    """`table` is the member of `Rows` that holds it. In "words" a time precedes the record."""

    index: int
    table: str
    record: type[Record]
    units: dict[str, str]
    choices: dict[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)


def sightlines_of(scenario: Scenario) -> dict[str, Sightline]:
    """By their paths in the log. There are none where nothing could be in the way."""
    bodies, lines = scenario.celestials, {}
    if all(body.shape == "point" and not body.radius for body in bodies.values()):
        return {}
    earth = earth_of(scenario)
    vehicles = list(enumerate(scenario.vehicles))
    for index, name in vehicles:
        if scenario.sun:
            # In a penumbra the disc takes 144 rays, which is too long for a short frame.
            is_slow = scenario.sim.rate <= 1 or scenario.vehicles[name].motion == "prescribed"
            lines[f"sight/sun/{name}"] = Sightline(vehicle=index, is_to_a_disc=is_slow)
        if earth is not None:
            lines[f"sight/earth/{name}"] = Sightline(vehicle=index, sky_body=earth)
    if len(vehicles) <= _MOST_PAIRED:
        for (index, name), (other, other_name) in itertools.combinations(vehicles, 2):
            lines[f"sight/between/{name}/{other_name}"] = Sightline(
                vehicle=index, other_vehicle=other
            )
    return lines


def sweeps_unread(frames_a_sweep: int) -> int:
    """Of a table that is logged whole every so many frames, and as something begins or ends."""
    return MAX_UNREAD_FRAMES // frames_a_sweep + 4


def _room_for(scenario: Scenario, table: str, frames_a_sweep: int, count: int) -> int:
    if (rows := sweeps_unread(frames_a_sweep) * count) > _MOST_PARTICLE_ROWS:
        raise scenario.error(f"{table}.log_period", "is too short for so many particles; raise it")
    return rows


def build_rows(
    scenario: Scenario,
    layout: Layout,
    hardware: Hardware,
    sightlines: dict[str, Sightline],
    bed: Bed,
) -> tuple[Rows, dict[str, RingPlan]]:
    rings: list[Ring] = []
    plans: dict[str, RingPlan] = {}
    sizes: dict[str, int] = collections.defaultdict(int)

    def add(path: str, table: str, record: type[Record], capacity: int, **units: str) -> int:
        stride = 1 + words_of(record) if table == "words" else 1
        plans[path] = RingPlan(len(rings), table, record, units)
        rings.append(Ring(start=sizes[table], stride=stride, capacity=capacity))
        sizes[table] += stride * capacity
        return plans[path].index

    add("events", "events", EventRow, _SEVERAL_A_FRAME)
    for name, vehicle in scenario.vehicles.items():
        add(f"truth/{name}", "truth", TruthRow, _A_ROW_A_FRAME)
        for key, link in vehicle.links.items():
            unit = "m" if link.joint == "prismatic" else "rad"
            path = f"links/{name}/{key}"
            add(path, "links", LinkRow, _A_ROW_A_FRAME, joint=unit, joint_rate=f"{unit}/s")
    others = ("ground", *(piece.whole_name for piece in layout.colliders))
    for name, vehicle in scenario.vehicles.items():
        if vehicle.has_collider and layout.meetings and name not in layout.prescribed:
            add(f"touches/{name}", "touches", TouchRow, _MANY_A_FRAME)
            parts = tuple(p.name for p in layout.colliders if p.part.vehicle == name)
            plans[f"touches/{name}"].choices.update(part=parts, other=others)
    if ejecta := scenario.all_ejecta:
        count = ejecta.particles * ejecta.touches + len(bed.grains)
        period = ejecta.frames_a_row(scenario.sim.rate)
        room = _room_for(scenario, "ejecta" if scenario.ejecta else "sandbox", period, count)
        add("ejecta/counts", "counts_of_ejecta", CountRow, _A_ROW_A_FRAME)
        add("ejecta/fates", "particles", ParticleRow, count)
        add("ejecta/particles", "particles", ParticleRow, room)
    for name in scenario.soils:
        add(f"soils/{name}/totals", "soil", SoilRow, _A_ROW_A_FRAME)
        add(f"soils/{name}/cells", "cells", CellRow, _CELL_ROWS)
    if scenario.sandbox:
        period = max(1, round(scenario.sandbox.log_period * scenario.sim.rate))
        room = _room_for(scenario, "sandbox", period, len(bed.shelves))
        add("sandbox/state", "sandbox", SandboxRow, _A_ROW_A_FRAME)
        add("sandbox/grains", "balls", BallRow, room)
        add("sandbox/chains", "chains", ChainRow, sweeps_unread(period) * MOST_CHAINS)
    for name in layout.tethers:
        add(f"tethers/{name}", "tethers", TetherRow, _A_ROW_A_FRAME)
    for name in sky_names(scenario):
        add(f"bodies/{name}", "sky", SkyRow, _A_ROW_A_FRAME)
    for name, key in layout.modes:
        add(f"modes/{name}/{key}", "modes", ModeRow, _A_ROW_A_FRAME)
    for name, key in layout.tanks:
        add(f"tanks/{name}/{key}", "tanks", TankRow, _A_ROW_A_FRAME)
    for name in layout.batteries:
        add(f"power/{name}", "power", PowerRow, _A_ROW_A_FRAME)
    for name, vehicle in scenario.vehicles.items():
        if vehicle.route:
            add(f"routes/{name}", "routes", RouteRow, _A_ROW_A_FRAME)
        is_grounded = vehicle.thermal and (vehicle.on_surface or vehicle.motion == "prescribed")
        for key in [*vehicle.thermal, *([GROUND_NODE] if is_grounded else [])]:
            add(f"heat/{name}/{key}", "heat", HeatRow, _A_ROW_A_FRAME)
    for path, line in sightlines.items():
        line.ring = add(path, "sights", SightRow, _A_ROW_A_FRAME)
    for (name, spec), mount in zip(scenario.devices.items(), hardware.mounts, strict=True):
        path = name.replace(".", "/")
        if spec.kind.sample is not None:
            mount.output_ring = add(f"devices/{path}", "words", spec.kind.Output, _A_ROW_A_FRAME)
        if mount.width and scenario.sun:
            mount.light_ring = add(f"light/{path}", "lights", LightRow, _A_ROW_A_FRAME)
        if spec.kind.Command.fields:
            mount.command_ring = add(
                f"commands/{path}", "words", spec.kind.Command, _SEVERAL_A_FRAME
            )

    tables = {name: Table.blank(get_args(Rows.members[name])[0], n) for name, n in sizes.items()}
    return Rows(rings=Table.of(Ring, rings), counts=Table.blank(int, len(rings)), **tables), plans
