"""What can touch what, and by which law; and the endings that contact or escape can bring."""

import itertools
import math
from typing import Any

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.core.vectors import Vec3
from rt_sim.engine.model import ENDINGS, Calm, Ending
from rt_sim.environment.world import World
from rt_sim.maths.linear import as_vec3
from rt_sim.scenario.assembly.colliders import collider_tables
from rt_sim.scenario.assembly.layout import Layout, Piece
from rt_sim.scenario.assembly.placement import ground_at
from rt_sim.scenario.schema import contact
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.colliders import (
    GROUND,
    LAWS,
    Collider,
    Collisions,
    Grip,
    Meeting,
    Memory,
    Pair,
    Patch,
    Pressed,
    Region,
    Rules,
    Watch,
)
from rt_sim.surface.compliant import HERTZ_POWER, stiffness_for
from rt_sim.surface.contacts import MOST_CONTACTS
from rt_sim.surface.polygons import MOST_VERTICES

_MOST_PATCHES, _MOST_MEETINGS = 8192, 20_000
_MEMORIES_OF_TWO = 24
_THICKEST_SKIN = 0.02
"""As a share of the thinner's thickness."""
_SETTLED = {"speed": 1e-3, "rate": math.radians(1e-3), "lasting": 10.0}


def build_collisions(scenario: Scenario, layout: Layout, world: World) -> Collisions:
    if len(layout.meetings) > _MOST_MEETINGS:
        raise scenario.error(
            "contact.vehicles_collide",
            f"{len(layout.meetings)} pairs of colliders could meet, and {_MOST_MEETINGS} is the "
            "most; use fewer colliders, or set this to false",
        )
    tables, meetings, memories = collider_tables(scenario, layout), list[Meeting](), 0
    for _, one, other in layout.meetings:
        meeting = _meeting(scenario, layout, tables["colliders"], one, other)
        meeting.first_memory = memories
        memories += MOST_CONTACTS if other is None else _MEMORIES_OF_TWO
        meeting.last_memory = memories
        meetings.append(meeting)
    patches, given, body = _MOST_PATCHES if meetings else 0, scenario.contact, scenario.central_body
    return Collisions(
        **tables,
        rules=Rules(
            law=LAWS.index(given.law),
            least_speed=given.least_speed,
            ground=_grip(body.surface) if body else Grip(),
            between_vehicles=_grip(given.between_vehicles),
        ),
        regions=_regions(scenario, world),
        meetings=Table.of(Meeting, meetings),
        watches=Table.blank(Watch, len(meetings)),
        memories=Table.blank(Memory, memories),
        pressed=Table.blank(Pressed, len(layout.colliders)),
        nearby=Table.blank(int, patches),
        patches=Table.blank(Patch, patches),
        pairs=Table.blank(Pair, patches // 2 + (4 * len(tables["corners"]) if meetings else 0)),
        polygon=Table.blank(Vec3, 2 * MOST_VERTICES),
    )


def _grip(*factors: contact.Surface | contact.Collider) -> Grip:
    return Grip(**{key: math.prod(getattr(each, key) for each in factors) for key in Grip.fields})


def _regions(scenario: Scenario, world: World) -> Table[Region]:
    regions, body = [], scenario.central_body
    for name, given in body.regions.items() if body else ():
        assert body
        center = (
            given.position or ground_at(scenario, world, given, f"central_body.regions.{name}")[0]
        )
        stated = given.model_dump(include={*Grip.fields}, exclude_none=True)
        grip = _grip(body.surface.model_copy(update=stated))
        regions.append(Region(center=as_vec3(center), radius=given.radius, grip=grip))
    return Table.of(Region, regions)


def _complexity(collider: Collider) -> tuple[bool, bool, float]:
    is_sphere = collider.first_corner == collider.last_corner
    return (
        not is_sphere,
        not is_sphere and collider.first_face == collider.last_face,
        collider.reach,
    )


def _meeting(
    scenario: Scenario, layout: Layout, colliders: Table[Collider], one: int, other: int | None
) -> Meeting:
    both = sorted([one] if other is None else [one, other], key=lambda i: _complexity(colliders[i]))
    pieces, shapes = [layout.colliders[i] for i in both], [colliders[i] for i in both]
    specs, reach = [piece.spec for piece in pieces], min(shape.reach for shape in shapes)
    meeting = Meeting(
        collider=both[0],
        other=GROUND if other is None else both[1],
        grip=_grip(*specs),
        adhesion=max(spec.adhesion for spec in specs),
        radius=min(shape.thickness for shape in shapes),
        thickness=min(shape.thickness for shape in shapes),
        least_mass=1 / sum(itertools.starmap(mobility_of, zip(pieces, shapes, strict=True))),
    )
    meeting.skin = min(scenario.contact.tolerance * reach, _THICKEST_SKIN * meeting.thickness)
    if scenario.contact.law == "foundation":
        beds = [bed for spec in specs if (bed := spec.foundation or scenario.contact.foundation)]
        bed = min(beds, key=lambda each: each.stiffness)
        meeting.bed_stiffness, meeting.bed_damping = bed.stiffness, bed.damping
        meeting.stiffness, meeting.power = bed.stiffness * math.pi * reach**2, 1.0
    else:
        masses = [layout.mass_of(piece.part.vehicle) for piece in pieces]
        default = stiffness_for(min(masses), meeting.thickness)
        stated = [spec.stiffness for spec in specs if spec.stiffness]
        meeting.stiffness, meeting.power = min(stated, default=default), HERTZ_POWER
    return meeting


def mobility_of(piece: Piece, collider: Collider) -> float:
    """The most that a unit force on a collider can accelerate the point where it acts."""
    body = piece.part.spec
    arm = math.dist(collider.center, body.center_of_mass)
    arm += collider.reach if collider.last_corner > collider.first_corner else 0.0
    return float(1 / body.mass + arm**2 / np.linalg.eigvalsh(body.inertia)[0])


def ending_tables(scenario: Scenario, layout: Layout) -> dict[str, Table[Any]]:
    endings = [
        Ending(
            kind=ENDINGS.index(given.when),
            vehicle=layout.vehicles.index(given.vehicle),
            **_SETTLED | given.model_dump(include={*_SETTLED, "range"}, exclude_none=True),
        )
        for given in scenario.endings.values()
    ]
    return {"endings": Table.of(Ending, endings), "calms": Table.blank(Calm, len(endings))}
