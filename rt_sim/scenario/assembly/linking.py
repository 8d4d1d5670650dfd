"""Compiling, or loading from the cache, the engine's jobs for a model, before any clock starts."""

from collections.abc import Callable
from typing import Any

from rt_sim.core import jobs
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
from rt_sim.environment.world import cast_at_companion
from rt_sim.geometry import queries, triangles
from rt_sim.geometry.maps.skyline import skyline
from rt_sim.resources import heat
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
