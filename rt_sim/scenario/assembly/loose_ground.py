"""The tables of soil and grains, and of the bodies that can press on them."""

import itertools
import math
import os
from typing import Any

import numpy as np

from rt_sim.core.tables import Table
from rt_sim.engine.loose_ground import frame_of
from rt_sim.engine.model import Model
from rt_sim.engine.visits import Gait, Sandbox, Venue, Visit
from rt_sim.environment.regolith import Plot
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.geometry.queries import nearest, ray
from rt_sim.maths.linear import as_vec3, norm, transpose, unit
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.assembly.meetings import mobility_of
from rt_sim.scenario.regolith import plot_of
from rt_sim.scenario.schema import regolith
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface.colliders import Collider, Collisions
from rt_sim.surface.grains.moving import place_balls
from rt_sim.surface.grains.pouring import Mixture, settled_bed
from rt_sim.surface.grains.records import LEFT_OUT, Guest, Intake, Mobility, Probe, Recipe
from rt_sim.surface.presses import Foot, Press, Sole
from rt_sim.surface.soil import records as soil
from rt_sim.surface.soil.grid import FEWEST_SLOTS

BYTES_A_BALL = 5000
"""With its contacts while it is poured, and its rows in the log."""


def loose_ground_tables(
    scenario: Scenario, layout: Layout, world: World, collisions: Collisions
) -> dict[str, Any]:
    if not (scenario.soils or scenario.sandbox):
        return {"sandbox": Sandbox()}
    feet, specs = _feet(layout, collisions), [piece.spec for piece in layout.colliders]
    return {
        "feet": feet,
        "soles": Table.of(Sole, (Sole(friction=s.friction, adhesion=s.adhesion) for s in specs)),
        "soils": _soils(scenario, len(feet), collisions) if scenario.soils else soil.Soils(),
        "sandbox": _sandbox(scenario, layout, world, len(feet)) if scenario.sandbox else Sandbox(),
    }


def _feet(layout: Layout, collisions: Collisions) -> Table[Foot]:
    feet, colliders = [], collisions.colliders
    for body, members in itertools.groupby(range(len(colliders)), lambda i: colliders[i].body):
        if layout.parts[body].vehicle in layout.prescribed:
            continue
        indexes = list(members)
        own = colliders.array[indexes]
        center = own["center"].mean(axis=0)
        mobility = max(mobility_of(layout.colliders[i], colliders[i]) for i in indexes)
        foot = Foot(body=body, center=center, least_mass=1 / mobility)
        foot.first_collider, foot.last_collider = indexes[0], indexes[-1] + 1
        foot.reach = (np.linalg.norm(own["center"] - center, axis=1) + own["reach"]).max()
        feet.append(foot)
    return Table.of(Foot, feet)


def _soils(scenario: Scenario, feet: int, collisions: Collisions) -> soil.Soils:
    colliders = len(collisions.colliders)
    period = min(given.log_period for given in scenario.soils.values())
    return soil.Soils(
        patchwork=soil.Patchwork(slots=Table.blank(soil.Slot, FEWEST_SLOTS)),
        ledgers=Table.blank(soil.Ledger, len(scenario.soils)),
        footings=Table.blank(soil.Footing, feet),
        spoils=Table.blank(soil.Spoil, colliders),
        rings=Table.blank(soil.Ring, colliders),
        wedges=Table.blank(soil.Wedge, len(collisions.triangles)),
        presses=Table.blank(Press, colliders),
        calls=soil.Calls(log_period=max(1, round(period * scenario.sim.rate))),
    )


def mixture_of(given: regolith.Sandbox) -> Mixture:
    grains = given.grains
    return Mixture(
        radius=given.radius,
        height=given.fill or given.depth,
        radii=grains.radii,
        forms=tuple((name, share) for name, share in grains.forms if share),
        friction=grains.friction if grains.poured_friction is None else grains.poured_friction,
        rolling_resistance=grains.rolling_resistance if grains.poured_friction is None else 0.0,
        seed=grains.seed,
    )


def _refuse_a_huge_bed(scenario: Scenario, mixture: Mixture) -> None:
    """Half of the machine's memory is the most that it may take."""
    is_known = hasattr(os, "sysconf") and "SC_PHYS_PAGES" in os.sysconf_names
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if is_known else 8e9
    if (need := mixture.balls * BYTES_A_BALL) > memory / 2:
        raise scenario.error(
            "sandbox.grains.radii",
            f"some {mixture.grains:,} grains would need about {need / 1e9:,.1f} GB, which is over "
            f"half of this machine's {memory / 1e9:.0f} GB; give larger grains or a smaller bed",
        )


def _recipe(given: regolith.Sandbox, world: World, plot: Plot) -> Recipe:
    grains = given.grains
    return Recipe(
        **given.model_dump(
            include={"radius", "depth", "iterations", "max_iterations", "tolerance"}
        ),
        **grains.model_dump(include={"friction", "rolling_resistance", "cohesion"}),
        ceiling=given.ceiling or given.radius,
        gravity=plot.gravity,
        spin=plot.axes @ (transpose(body_rotation(world, 0.0)) @ spin(world, 0.0)),
        shake=given.shake.amplitude if given.shake else (0, 0, 0),
        shake_rate=math.tau * given.shake.frequency if given.shake else 0.0,
        wall_friction=grains.friction if given.wall_friction is None else given.wall_friction,
        longest_step=given.step or math.inf,
    )


def _sandbox(scenario: Scenario, layout: Layout, world: World, feet: int) -> Sandbox:
    given, colliders = scenario.sandbox, len(layout.colliders)
    assert given
    _refuse_a_huge_bed(scenario, mixture := mixture_of(given))
    plot = plot_of(scenario, world, given, "sandbox")
    samplers = [i for i, spec in enumerate(scenario.devices.values()) if spec.kind.gathers]
    for name, spec in scenario.devices.items():
        vehicle, device = name.split(".")
        if spec.kind.gathers and not scenario.vehicles[vehicle].body(spec.link).all_colliders:
            key = f"vehicles.{vehicle}.devices.{device}.link"
            raise scenario.error(key, "to take grains, its body needs a collider; give it one")
    bed = settled_bed(
        _recipe(given, world, plot),
        mixture,
        given.grains.density,
        guests=Table.blank(Guest, feet),
        mobilities=Table.blank(Mobility, feet**2),
        probes=Table.blank(Probe, colliders),
        intakes=Table.blank(Intake, len(samplers)),
    )
    return Sandbox(
        venue=Venue(present=True, plot=plot, range=given.range or given.radius / 2),
        visits=Table.blank(Visit, len(layout.vehicles)),
        gaits=Table.blank(Gait, feet),
        presses=Table.blank(Press, colliders),
        samplers=Table.of(int, samplers),
        bed=bed,
    )


def make_room(model: Model) -> None:
    """Leave out the grains that lie where a collider starts."""
    bed = model.sandbox.bed
    R_GW, origin = frame_of(model.world, model.sandbox.venue.plot, 0.0)
    bed.resize(balls=len(bed.shelves) - 1)
    place_balls(bed)
    for collider in model.collisions.colliders:
        motion, balls = model.forest.motions[collider.body], bed.balls.array
        offsets = balls["position"] - R_GW @ (motion.position - origin)
        places = offsets @ np.array(R_GW @ motion.rotation)
        gaps = np.linalg.norm(places - collider.center, axis=1) - collider.reach - balls["radius"]
        for i in np.flatnonzero(gaps < 0):
            if _meets(model.collisions, collider, places[i], balls["radius"][i]):
                bed.grains.array["whereabouts"][balls["grain"][i]] = LEFT_OUT


def _meets(collisions: Collisions, collider: Collider, center: Any, radius: float) -> bool:
    """For a ball that meets the ball which holds the collider."""
    if collider.last_corner == collider.first_corner:
        return True
    atlas, point = collisions.atlas, as_vec3(center) + collider.shift
    way = nearest(atlas, point)[0] - point
    facet = ray(atlas, point, unit(way), 2 * collider.reach)[1]
    return norm(way) < radius or (facet >= 0 and atlas.facets[facet].normal @ way > 0)
