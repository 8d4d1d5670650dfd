"""Compiling, or loading from the cache, all that a model will call, before any clock starts."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from rt_sim.core import jobs
from rt_sim.core.device import Load, Site
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, row_of
from rt_sim.dynamics import (
    articulated,
    constraints,
    flex,
    integrator,
    joint_stops,
    kinematics,
    latching,
    loads,
    reeling,
    relaxation,
    step_limits,
    tanks,
    tether,
)
from rt_sim.engine import (
    actuation,
    constraining,
    courses,
    endings,
    faults,
    field,
    frame,
    heating,
    lines,
    loose_ground,
    motion,
    other_bodies,
    payloads,
    power,
    propellant,
    sandbox,
    sensing,
    shade,
    sight,
    sites,
    soft_soil,
    touches,
    truth,
)
from rt_sim.engine.model import Model
from rt_sim.environment import glow, penumbra, sky
from rt_sim.environment.gravity import field_at, link_gravity, pull_of_others
from rt_sim.environment.sunlight import SUNLIGHT_JOBS, is_hidden, is_hidden_by_map, is_hidden_nearby
from rt_sim.environment.world import World, cast_at_companion
from rt_sim.geometry import queries, triangles
from rt_sim.geometry.maps.skyline import skyline
from rt_sim.resources import heat
from rt_sim.scenario.assembly.hardware import in_pool
from rt_sim.scenario.assembly.layout import Layout
from rt_sim.scenario.schema.devices import DeviceSpec, ForceSpec
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.surface import (
    collision,
    compliant,
    contacts,
    ejecta,
    features,
    impact,
    overlap,
    polygons,
    ridges,
    rigid,
)
from rt_sim.surface.colliders import FOUNDATION, GROUND, RIGID
from rt_sim.surface.soil import bearing, earthworks, grid, prints

Progress = Callable[[str], None]
FAULT_JOBS: list[Callable[..., Any]] = [
    *(faults.suffers, faults.disturb, faults.image_errors, faults.tell_of_own_fault),
    actuation.switch_fault,
]


def link_engine(model: Model, progress: Progress, with_faults: bool) -> None:
    groups, world = model.groups.array, model.world
    meetings, law = model.collisions.meetings.array, model.collisions.rules.law
    colliding, tethered = len(meetings) > 0, len(model.tethers.lines) > 0
    stopped = colliding or groups["limited"].any()
    mounts, burning = model.hardware.mounts.array, model.vehicle_states.array["propellant"].any()
    holding, tied = mounts["payload"] >= 0, mounts["tether"] >= 0
    warmed = len(model.heat.climates) > 0
    parts: dict[str, tuple[Any, list[Callable[..., Any]]]] = {
        "dynamics": (
            True,
            [
                *_jobs_in(kinematics, articulated),
                *(loads.gather_loads, loads.accelerate, integrator.finish_stage),
            ],
        ),
        "springs": (groups["sprung"].any(), [step_limits.spring_step]),
        "motors": (groups["driven"].any(), [loads.drive_joints]),
        "flexing": (len(model.forest.modes), [*_jobs_in(flex), truth.log_modes_and_tanks]),
        "tanks": (len(model.forest.tanks), [*_jobs_in(tanks), truth.log_modes_and_tanks]),
        "the frame": (
            True,
            [motion.advance_group, field.weigh_bodies, frame.observe, sensing.sense],
        ),
        "the log": (True, [truth.describe_vehicle, truth.log_truth]),
        "commands": (True, [actuation.take_due, actuation.actuate]),
        "devices": (len(model.hardware.mounts), [sites.run_device, actuation.obey]),
        "engines": (mounts["propels"].any() or burning, _jobs_in(propellant)),
        "faults": (with_faults or len(model.batteries) or warmed, FAULT_JOBS),
        "power": (len(model.batteries), _jobs_in(power)),
        "shadows": (mounts["has_face"].any() or warmed, [*_jobs_in(shade), *SUNLIGHT_JOBS]),
        "the Sun's disc": (
            len(model.light.beams),
            [penumbra.shade_by_bodies, queries.is_near_ray, is_hidden_nearby, queries.ray],
        ),
        "lines of sight": (
            len(model.sightlines),
            [sight.log_sightlines, is_hidden, is_hidden_nearby, queries.ray],
        ),
        "the map": (
            world.relief.grid.row_count,
            [skyline, is_hidden_by_map, penumbra.shade_by_map],
        ),
        "prescribed motion": (len(model.courses.courses), [*_jobs_in(courses), queries.ray]),
        "heat": (warmed, _jobs_in(heat, heating, glow)),
        "winches": (
            (holding & mounts["reels"]).any(),
            [latching.set_free, integrator.apply_impulses, payloads.release_payload],
        ),
        "latches": (
            (holding & ~mounts["reels"]).any(),
            [
                *(*_jobs_in(latching), integrator.apply_impulses),
                *(payloads.release_payload, payloads.capture_payload),
            ],
        ),
        "payloads": ((holding | tied).any(), [sites.tell_of_payload]),
        "cutters": ((tied & ~mounts["reels"]).any(), [payloads.cut_tether]),
        "anchors": (groups["anchored"].any(), [lines.follow_ground]),
        "force models": (len(model.forces), [motion.apply_force_models]),
        "gravity": (world.body.gm, [field.renew, field_at]),
        "the ground": (
            len(world.shape.facets),
            [truth.watch_ground, queries.nearest, *_jobs_in(triangles)],
        ),
        "the sky": (
            len(world.sky.bodies),
            [*_jobs_in(sky, other_bodies), field.weigh_by_others, pull_of_others],
        ),
        "a second shape": (len(world.companion.shape.facets), [cast_at_companion]),
        "the limits of gravity": (
            len(world.harmonics.terms)
            or len(world.gravity_shape.facets)
            or len(world.companion.shape.facets)
            or (world.body.gm and len(world.shape.facets) and not len(world.gravity.strips)),
            [other_bodies.watch_limits, queries.is_inside, queries.ray],
        ),
        "constraints": (stopped or tethered, [constraining.constrain]),
        "stops": (stopped, [constraints.solve_stops, constraints.find_mobility, relaxation.relax]),
        "joint limits": (groups["limited"].any(), [joint_stops.add_joint_stops]),
        "contact": (
            colliding,
            [
                *(queries.facets_near, collision.find_pairs, collision.pair_meeting),
                *_jobs_in(triangles, features, ridges, contacts, touches),
            ],
        ),
        "soft contact": (colliding and law != RIGID, _jobs_in(compliant)),
        "the foundation": (colliding and law == FOUNDATION, _jobs_in(polygons)),
        "rigid contact": (
            colliding and law == RIGID,
            [
                *(constraining.meet_rigidly, constraints.load_rows, joint_stops.add_limits_reached),
                *(integrator.apply_impulses, integrator.displace, *_jobs_in(rigid, impact)),
            ],
        ),
        "contact between vehicles": (
            (meetings["other"] != GROUND).any(),
            [
                queries.nearest,
                queries.ray,
                collision.may_meet,
                motion.must_crowd,
                *_jobs_in(overlap),
            ],
        ),
        "loose ground": (len(model.feet), _jobs_in(loose_ground)),
        "soil": (
            len(world.soils),
            [*_jobs_in(soft_soil, bearing, earthworks, grid, prints), queries.ray],
        ),
        "the sandbox": (model.sandbox.venue.present, _jobs_in(sandbox)),
        "ejecta": (len(model.ejecta.particles), [ejecta.throw, field_at, *SUNLIGHT_JOBS]),
        "endings": (len(model.endings), _jobs_in(endings)),
        "tethers": (
            tethered,
            [
                *_jobs_in(tether, reeling),
                *(lines.move_tethers, field.weigh_beads, integrator.apply_impulses),
            ],
        ),
    }
    for name, (needed, functions) in parts.items():
        if needed:
            progress(f"Compiling {name}")
            jobs.link(*functions)
    if world.body.gm or world.sky.parts.pulls:
        progress("Compiling gravity")
        link_gravity(world)


def _jobs_in(*modules: Any) -> list[Callable[..., Any]]:
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, jobs.Job) and value.__module__ == module.__name__
    ]


class Plugins:
    """The devices' and force models' functions and parameters, kept alive for the model."""

    def __init__(self, scenario: Scenario, layout: Layout, model: Model, progress: Progress):
        self._scenario, self._model, self._progress = scenario, model, progress
        self._kept: list[object] = []
        self.parameters = {name: spec.parameters for name, spec in scenario.devices.items()}
        hardware = model.hardware
        hardware.pool.address = hardware.words.array.ctypes.data
        for index, (name, spec) in enumerate(scenario.devices.items()):
            mount, kind, parameters = hardware.mounts[index], spec.kind, self.parameters[name]
            key = "vehicles.{}.devices.{}".format(*name.split("."))
            state, site = in_pool(hardware, kind.State, mount.state), hardware.sites[index]
            mount.parameters = row_of(parameters).ctypes.data
            if kind.sample is not None:
                output = in_pool(hardware, kind.Output, mount.output)
                mount.sample = self._address(
                    key, spec, kind.sample, parameters, state, output, site
                )
            if kind.act is not None:
                command = in_pool(hardware, kind.Command, mount.command)
                mount.act = self._address(key, spec, kind.act, parameters, state, command, site)
        for force, (vehicle, name) in zip(model.forces, layout.forces, strict=True):
            law = scenario.vehicles[vehicle].forces[name]
            key, parameters = f"vehicles.{vehicle}.forces.{name}", law.parameters
            force.parameters = row_of(parameters).ctypes.data
            force.apply = self._address(key, law, law.kind.apply, parameters, model.load)
            self._kept.append(parameters)

    def _address(
        self,
        key: str,
        spec: DeviceSpec | ForceSpec,
        function: Callable[..., None],
        *records: Record | Site | Load,
    ) -> int:
        if not spec.kind.compiled:
            address, kept = jobs.python_address(
                functools.partial(function, *records, self._model.world)
            )
        else:
            self._progress(f"Compiling {spec.kind.__name__}")
            jobs.link(*spec.kind.jobs)
            try:
                address, kept = jobs.compiled_address(function, [*map(type, records), World])
            except Exception as error:  # numba refuses code with many kinds of exception.
                raise self._uncompilable(key, function, error) from error
        self._kept.append(kept)
        return address

    def _uncompilable(
        self, key: str, function: Callable[..., None], error: Exception
    ) -> InputError:
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # numba colours its messages.
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        reason = next((line for line in lines if not line.startswith("Failed in")), repr(error))
        line = (
            getattr(getattr(error, "loc", None), "line", None) or function.__code__.co_firstlineno
        )
        return self._scenario.error(
            f"{key}.type",
            f"{inspect.getfile(function)}, line {line}: `{function.__name__}` does not compile: "
            f"{reason}\nSet `compiled = False` on the class to run it as plain Python.",
        )
