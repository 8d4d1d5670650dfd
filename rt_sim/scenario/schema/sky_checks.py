"""The bodies of a scenario, checked against one another and against its date."""

from __future__ import annotations

import contextlib
import logging
from typing import TYPE_CHECKING, Any

from rt_sim.scenario.schema.base import look_up, under
from rt_sim.scenario.schema.celestial import Celestial
from rt_sim.scenario.schema.sky import CENTRAL, SUN
from rt_sim.scenario.schema.vehicles import Vehicle, parents_first
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario

_PLACE_IT = "give it an orbit, a planet or a spice name"


def check_sky(scenario: Scenario) -> None:
    bodies, central = scenario.celestials, scenario.central_body
    for name in scenario.bodies:
        if name in (CENTRAL, SUN):
            raise Refusal(f"that is the name of [{name}]; choose another", f"bodies.{name}")
        if central is None:
            raise Refusal("needs a [central_body], from which it is seen", f"bodies.{name}")
    for name, body in bodies.items():
        with under(*([] if name == CENTRAL else ["bodies"]), name):
            _check_sources(scenario, body)
    parents = {name: body.orbit and body.orbit.around for name, body in bodies.items()}
    with under("bodies"):
        parents_first({**parents, SUN: None}, "body", "orbit.around")  # type: ignore[dict-item]
    circled = {body.orbit.around for body in bodies.values() if body.orbit}
    for name, body in scenario.bodies.items():
        if not (body.is_placed or name in circled):
            raise Refusal(f"is nowhere; {_PLACE_IT}", f"bodies.{name}")
    shaped = [name for name, body in scenario.bodies.items() if body.shape != "point"]
    if len(shaped) > 1:
        message = f'{shaped[0]} has one, and only one further body can; give "point" and a radius'
        raise Refusal(message, f"bodies.{shaped[1]}.shape")
    if scenario.sun and scenario.sun.direction is None and not (central and central.is_placed):
        message = "is required, as [1, 0, 0]; or give the central body an orbit or a spice name"
        raise Refusal(message, "sun.direction")


def _check_sources(scenario: Scenario, body: Celestial) -> None:
    dated = [key for key in ("spice", "spice_frame", "planet") if getattr(body, key)]
    dated += ["spin_period"] if body.spin_period == "lunar" else []
    if body.orbit:
        with under("orbit.around"):
            look_up(body.orbit.around, {SUN: None, **scenario.celestials}, "body")
        dated += ["orbit.epoch"] if body.orbit.epoch else []
    if dated and scenario.sim.epoch is None:
        raise Refusal('needs the run\'s date, as sim.epoch = "2005-10-01T00:00:00Z"', dated[0])
    if dated and dated[0].startswith("spice") and not scenario.sky.kernels:
        raise Refusal('needs kernels, as sky.kernels = ["de440s.bsp"]', dated[0])


def start_from_oem(vehicle: Vehicle, tables: dict[str, Any]) -> dict[str, Any]:
    """The keys that take its place. `tables` are those of the scenario that were found sound."""
    from rt_sim.scenario.oem import state_in

    assert vehicle.oem
    state, centre = state_in(vehicle.oem, tables["sim"].epoch)
    bodies = {None: tables.get("central_body"), **tables.get("bodies", {})}
    ours = (body := bodies.get(vehicle.relative_to)) and (body.spice or body.planet)
    if not ours:
        logging.getLogger("neohil").warning(
            f"{vehicle.oem.name}: its states are from {centre}, which is taken to be "
            f"{vehicle.relative_to or 'the origin of the world'}"
        )
    elif not _are_one(ours, centre):
        cure = "set relative_to to the one of the [bodies] that it is"
        raise ValueError(f"its states are from {centre}, and not from {ours}; {cure}")
    return {"position": (*state[:3].tolist(),), "velocity": (*state[3:].tolist(),), "oem": None}


def _are_one(name: str, other: str) -> bool:
    from rt_sim.scenario.sky.kernels import Kernels

    with contextlib.suppress(ValueError):
        return Kernels.code_of(name) == Kernels.code_of(other)
    return name.upper() in other.upper().split() or name.upper() == other.upper()
