"""Letting a vehicle that starts `on_surface` come to rest, in a model of its own."""

import logging
import math

from rt_sim.core.errors import RunError
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.bodies import FREE
from rt_sim.engine.frame import run_frames
from rt_sim.engine.model import Model, now
from rt_sim.environment.gravity import field_at
from rt_sim.environment.world import body_attitude, body_rotation
from rt_sim.maths.linear import norm, transpose
from rt_sim.maths.rotations import compose, conjugate, matrix
from rt_sim.scenario.assembly.placement import from_body_fixed
from rt_sim.scenario.schema.scenario import Scenario

_FRAMES_A_FALL = 20
"""Frames in the time that the vehicle takes to fall by its own size."""
_MOST_FALLS = 200
_QUIET_RESTITUTION = 0.3


def alone(scenario: Scenario, name: str) -> Scenario:
    """The scenario with only this vehicle and what is stowed on it, and nothing driving them."""
    kept = [name]
    for host in kept:
        kept += [other for other, v in scenario.vehicles.items() if v.stowed_on == host]
    inert: dict[str, object] = {
        "devices": {},
        "forces": {},
        "modes": {},
        "tanks": {},
        "battery": None,
        "thermal": {},
    }
    vehicles = {key: scenario.vehicles[key].model_copy(update=inert) for key in kept}
    others: dict[str, object] = {
        "tethers": {},
        "events": {},
        "endings": {},
        "bodies": {},
        "sun": None,
        "ejecta": None,
        "soils": {},
        "sandbox": None,
    }
    return scenario.model_copy(update={"vehicles": vehicles, **others})


def settle(scenario: Scenario, name: str, model: Model) -> None:
    """Run a model of one vehicle to rest, and leave its joints as they then are for t = 0."""
    world, root, state = model.world, model.forest.states[0].at, model.vehicle_states[0]
    start = transpose(body_rotation(world, 0.0)) @ root.position
    gravity, size = (
        norm(field_at(world, start)[1]),
        max(c.reach for c in model.collisions.colliders),
    )
    if gravity == 0.0:
        return
    model.settings.period_numerator = math.ceil(1e9 * math.sqrt(size / gravity) / _FRAMES_A_FALL)
    model.settings.period_denominator, model.settings.max_substeps = 1, 10**6
    restitutions = model.collisions.meetings.array["grip"]["restitution"]
    asked, ground = restitutions.copy(), model.collisions.rules.ground.restitution
    calm = asked.clip(max=_QUIET_RESTITUTION / max(ground, _QUIET_RESTITUTION))
    # A lively collider is first calmed, and then given time to take up its own law.
    for trial, falls in ((calm, _MOST_FALLS), (asked, 2)):
        restitutions[:], state.resting = trial, False
        for _ in range(falls):
            try:
                run_frames(model, _FRAMES_A_FALL)
            except RunError as error:
                raise scenario.error(f"vehicles.{name}.on_surface", str(error)) from None
            if state.resting:
                break
        if not state.resting and falls == _MOST_FALLS:
            raise scenario.error(
                f"vehicles.{name}.on_surface",
                "it does not come to rest there; choose flatter ground or more friction, damp "
                "its joints, or start it at a height",
            )

    q_AW = conjugate(body_attitude(world, now(model)))
    moved = norm(matrix(q_AW) @ root.position - start)
    if moved > size:
        logging.getLogger("neohil").warning(
            f"{name} cannot rest where it was put, and starts {moved:.3g} m from there"
        )
    for body in model.forest.states:
        at = body.at
        at.velocity = at.angular_velocity = ZERO
        if body.joint == FREE:
            at.position, at.attitude = matrix(q_AW) @ at.position, compose(q_AW, at.attitude)
            from_body_fixed(world, at)
