"""Building a model from a scenario."""

import dataclasses
import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.device import Site
from rt_sim.core.records import State
from rt_sim.core.tables import Table
from rt_sim.core.vectors import X_AXIS, Z_AXIS, Vec3
from rt_sim.dynamics.articulated import factorise
from rt_sim.dynamics.relaxation import MOST_FREE
from rt_sim.dynamics.step_limits import spring_step
from rt_sim.dynamics.stops import Entry, Row, Stops
from rt_sim.engine.lines import follow_ground
from rt_sim.engine.model import (
    Expansion,
    Force,
    Model,
    Pace,
    Settings,
    Sightline,
    Vehicle,
    VehicleState,
)
from rt_sim.engine.sites import tell_site
from rt_sim.environment.penumbra import Beams, make_beams
from rt_sim.environment.world import World, hardened, with_uniform_spin
from rt_sim.maths.linear import clamp
from rt_sim.scenario.assembly.bodies import build_crowd, build_forest, build_groups, fit_gears
from rt_sim.scenario.assembly.courses import build_courses, start_courses
from rt_sim.scenario.assembly.ejecta import build_ejecta
from rt_sim.scenario.assembly.hardware import build_hardware, in_pool, nanoseconds
from rt_sim.scenario.assembly.heat import build_heat, warm_ground
from rt_sim.scenario.assembly.layout import Layout, body_name, span_of
from rt_sim.scenario.assembly.linking import Progress, link_engine
from rt_sim.scenario.assembly.loose_ground import loose_ground_tables, make_room
from rt_sim.scenario.assembly.meetings import build_collisions, ending_tables
from rt_sim.scenario.assembly.parts import battery_tables
from rt_sim.scenario.assembly.placement import place_all, place_vehicles
from rt_sim.scenario.assembly.plugins import Plugins
from rt_sim.scenario.assembly.rows import RingPlan, build_rows, sightlines_of
from rt_sim.scenario.assembly.settling import alone, settle
from rt_sim.scenario.assembly.tethers import build_tethers, string_beads
from rt_sim.scenario.bodies import sky_names
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.world import build_world
from rt_sim.surface.contacts import MOST_CONTACTS


@dataclasses.dataclass(frozen=True)
class Built:
    """A model at t = 0, with what Python needs to find its way in it."""

    model: Model
    state: NDArray[np.uint8]
    layout: Layout
    rings: dict[str, RingPlan]
    plugins: Plugins


def build(
    scenario: Scenario, progress: Progress | None = None, world: World | None = None
) -> Built:
    progress = progress or (lambda text: None)
    progress("Preparing the central body")
    world, layout = world or build_world(scenario), Layout(scenario)
    if scenario.sandbox:
        progress("Pouring the grains")
    model, state, rings = _assemble(scenario, layout, world)
    link_engine(
        model, progress, any(event.fault and event.device for event in scenario.events.values())
    )
    plugins = Plugins(scenario, layout, model, progress)

    progress("Placing the vehicles")
    start_courses(scenario, layout, model)
    place_vehicles(scenario, layout, model)
    fit_gears(scenario, layout, model.forest)
    _refuse_stiff_springs(scenario, layout, model)
    for name, vehicle in scenario.vehicles.items():
        if vehicle.on_surface:
            _settle(scenario, layout, model, name)
    place_all(model)
    _take_postures(scenario, model, plugins)
    fit_gears(scenario, layout, model.forest)  # Settling may have moved their joints.
    if scenario.sandbox:
        make_room(model)
    for index, name in enumerate(layout.tethers):
        if scenario.tethers[name].anchor:
            follow_ground(model, index, 0.0, 0.0)
        string_beads(model.forest, model.tethers, index, name)
    _prepare_devices(scenario, model, plugins)
    if len(model.heat.climates):
        warm_ground(model)
    return Built(model, state, layout, rings, plugins)


def frame_period(scenario: Scenario) -> Fraction:
    """In nanoseconds, exactly."""
    period = 1e9 / scenario.sim.rate
    if math.isclose(period, round(period), rel_tol=1e-15):  # An hour's is beyond a float's digits.
        return Fraction(round(period))
    return Fraction(period).limit_denominator(10_000)


def first_tick_from(period: Fraction, time_ns: int) -> int:
    """The first tick at or after a time, give or take the rounding of times to nanoseconds."""
    slack = 1 if period.denominator > 1 else 0
    return -((slack - time_ns) * period.denominator // period.numerator)


def _assemble(
    scenario: Scenario, layout: Layout, world: World
) -> tuple[Model, NDArray[np.uint8], dict[str, RingPlan]]:
    forest, hardware = build_forest(scenario, layout), build_hardware(scenario, layout)
    tethers = build_tethers(scenario, layout, forest, world)
    sightlines = sightlines_of(scenario)
    collisions = build_collisions(scenario, layout, world)
    loose = loose_ground_tables(scenario, layout, world, collisions)
    bed = loose["sandbox"].bed
    rows, rings = build_rows(scenario, layout, hardware, sightlines, bed)
    ring, joints = {path: plan.index for path, plan in rings.items()}, forest.bodies.array
    rubbing = joints["driven"] | (joints["friction"] + joints["friction_back"] > 0)
    stops = int(joints["limited"].sum() + rubbing.sum())
    stops += 3 * MOST_CONTACTS * min(len(layout.meetings), 4)
    free = min(stops, MOST_FREE)
    forces = [
        Force(body=layout.body[body_name(vehicle, scenario.vehicles[vehicle].forces[name].link)])
        for vehicle, name in layout.forces
    ]
    sampled = sky_names(scenario) if len(world.sky.bodies) else []
    heat, mounts = build_heat(scenario, layout, world, ring), hardware.mounts.array
    sees_the_disc = any(line.is_to_a_disc for line in sightlines.values())
    is_shaded = sees_the_disc or len(heat.climates) or mounts["has_face"].any()
    model, state = Model(
        settings=_settings(scenario),
        world=world,
        forest=forest,
        groups=build_groups(scenario, layout, forest),
        crowd=build_crowd(scenario, layout, forest),
        paces=Table.blank(Pace, len(layout.groups) + 1),
        **ending_tables(scenario, layout),
        vehicles=Table.of(
            Vehicle, (_vehicle(scenario, layout, rings, name) for name in layout.vehicles)
        ),
        vehicle_states=Table.of(
            VehicleState,
            (VehicleState(propellant=v.common_propellant) for v in scenario.vehicles.values()),
        ),
        tethers=tethers,
        collisions=collisions,
        **loose,
        ejecta=build_ejecta(scenario, world, bed.grains),
        stops=Stops(
            rows=Table.blank(Row, stops),
            mobility=Table.blank(Entry, stops**2),
            free=Table.blank(int, free),
            factor=Table.blank(Entry, free**2),
        ),
        expansions=Table.blank(Expansion, len(forest.bodies) + len(tethers.nodes)),
        forces=Table.of(Force, forces),
        hardware=hardware,
        rows=rows,
        tether_rings=Table.of(int, (ring[f"tethers/{name}"] for name in layout.tethers)),
        sky_rings=Table.of(int, (ring[f"bodies/{name}"] for name in sampled)),
        mode_rings=Table.of(int, (ring[f"modes/{name}/{key}"] for name, key in layout.modes)),
        tank_rings=Table.of(int, (ring[f"tanks/{name}/{key}"] for name, key in layout.tanks)),
        sightlines=Table.of(Sightline, sightlines.values()),
        courses=build_courses(scenario, layout, ring),
        heat=heat,
        light=make_beams() if is_shaded else Beams(),
        **battery_tables(scenario, layout, ring),
    ).packed(State)
    return model, state, rings


def _settings(scenario: Scenario) -> Settings:
    sim, period = scenario.sim, frame_period(scenario)
    return Settings(
        period_numerator=period.numerator,
        period_denominator=period.denominator,
        last_tick=max(1, first_tick_from(period, nanoseconds(sim.duration))),
        log_period=round(sim.rate / scenario.log.rate) if scenario.log.rate else 1,
        max_substeps=sim.max_substeps,
        gravity_tolerance=sim.gravity_tolerance,
    )


def _vehicle(scenario: Scenario, layout: Layout, rings: dict[str, RingPlan], name: str) -> Vehicle:
    vehicle = Vehicle(ring=rings[f"truth/{name}"].index, group=layout.group_of(name))
    vehicle.sight_from = Vec3(*scenario.vehicles[name].sight_from)
    vehicle.first_tank, vehicle.last_tank = span_of(owner == name for owner, _ in layout.tanks)
    if other := scenario.vehicles[name].relative_to:
        vehicle.relative_to = sky_names(scenario).index(other)
    vehicle.first, vehicle.last = span_of(part.vehicle == name for part in layout.parts)
    vehicle.first_collider, vehicle.last_collider = span_of(
        piece.part.vehicle == name for piece in layout.colliders
    )
    if touches := rings.get(f"touches/{name}"):
        vehicle.touch_ring = touches.index
    return vehicle


def _refuse_stiff_springs(scenario: Scenario, layout: Layout, model: Model) -> None:
    for group in model.groups:
        if not group.sprung:
            continue
        factorise(model.forest, group)
        step, quickest = spring_step(model.forest, group)
        if step * scenario.sim.max_substeps * scenario.sim.rate < 1:
            key, cure = _stiffest_key(scenario, layout, model, quickest, step)
            raise scenario.error(
                key,
                f"is too high: it needs steps of {step:.2g} s, more than sim.max_substeps in a "
                f"frame; lower it, {cure}, or raise sim.rate or sim.max_substeps",
            )


def _stiffest_key(
    scenario: Scenario, layout: Layout, model: Model, quickest: int, step: float
) -> tuple[str, str]:
    """The key that is to blame for a short step, and another cure than lowering it."""
    if quickest >= len(layout.parts):
        key = "vehicles.{}.modes.{}.frequency".format(*layout.modes[quickest - len(layout.parts)])
        return key, "leave the mode out"
    body, part = model.forest.bodies[quickest], layout.parts[quickest]
    for name, device in scenario.vehicles[part.vehicle].devices.items():
        if device.kind.gear and device.link == part.link:
            key = "gear_stiffness" if body.gear.mesh_stiffness else "bandwidth"
            return f"vehicles.{part.vehicle}.devices.{name}.{key}", "give the motor more inertia"
    if body.coupling.stiffness > body.stiffness:
        has_key = getattr(part.spec, "coupling", None) is not None
        owner = part if has_key else layout.parts[body.coupling.body]
        return f"{owner.key}.coupling.stiffness", "lower its damping"
    # Of the two, the spring is to blame unless the damper is far past critical.
    key = "stiffness" if body.stiffness * step > 0.25 * body.damping else "damping"
    return f"{part.key}.{key}", 'make the joint "fixed"'


def _settle(scenario: Scenario, layout: Layout, model: Model, name: str) -> None:
    lone = alone(scenario, name)
    lone_layout = Layout(lone)
    lone_model = _assemble(lone, lone_layout, hardened(with_uniform_spin(model.world)))[0]
    places = [layout.body[part.name] for part in lone_layout.parts]
    for place, state in zip(places, lone_model.forest.states, strict=True):
        whole = model.forest.states[place]
        state.at, state.mass, state.center = whole.at, whole.mass, whole.center
        state.inertia = whole.inertia
        if whole.parent < 0:
            state.joint, state.parent = whole.joint, whole.parent
    settle(scenario, name, lone_model)
    for place, state in zip(places, lone_model.forest.states, strict=True):
        model.forest.states[place].at = state.at
    settled, status = (
        lone_model.vehicle_states[0],
        model.vehicle_states[layout.vehicles.index(name)],
    )
    if settled.touching:
        status.touching, status.resting, status.held_until = True, True, 0.0


def _take_postures(scenario: Scenario, model: Model, plugins: Plugins) -> None:
    """Parents first, since a joint's posture may depend on theirs."""
    mounts, devices = model.hardware.mounts, [*enumerate(scenario.devices.items())]
    for index, (name, spec) in sorted(devices, key=lambda device: mounts[device[0]].body):
        if spec.kind.posture is not None:
            site, at = (
                _first_site(scenario, model, index),
                model.forest.states[mounts[index].body].at,
            )
            position = spec.kind.posture(plugins.parameters[name], site, model.world)
            at.position = X_AXIS * clamp(position, site.joint.low, site.joint.high)
            place_all(model)


def _first_site(scenario: Scenario, model: Model, index: int) -> Site:
    mount, site = model.hardware.mounts[index], model.hardware.sites[index]
    tell_site(model, index, mount.period / scenario.sim.rate)
    if mount.on_joint:
        body = model.forest.bodies[mount.body]
        limits = (body.low, body.high) if body.limited else (-math.inf, math.inf)
        site.joint.low, site.joint.high = limits
    return site


def _prepare_devices(scenario: Scenario, model: Model, plugins: Plugins) -> None:
    hardware = model.hardware
    for index, (name, spec) in enumerate(scenario.devices.items()):
        mount, site, kind = hardware.mounts[index], _first_site(scenario, model, index), spec.kind
        site.line_capacity = scenario.tethers[spec.tether].length if spec.tether else 0.0
        parameters, state = plugins.parameters[name], in_pool(hardware, kind.State, mount.state)
        for key in kind.State.fields:
            setattr(state, key, getattr(kind.State(), key))
        with scenario.blaming(name):
            kind.prepare(parameters, state, site)
        site.rotor_momentum += kind.rotor_inertia(parameters) * (site.angular_velocity @ Z_AXIS)
