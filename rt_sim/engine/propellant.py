"""Drawing propellant from a vehicle's tanks, and counting the delta-v that it gives."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.bodies import root_of
from rt_sim.engine.hardware import Mount
from rt_sim.engine.model import Model, now
from rt_sim.engine.rows import EMPTY, note_event
from rt_sim.maths.linear import norm


@inline
def propellant_for(model: Model, mount: Mount) -> float:
    if mount.tank >= 0:
        return model.forest.tank_states[mount.tank].unspent
    return model.vehicle_states[mount.vehicle].propellant


@job
def burn(model: Model, mount: Mount, flow: float, dt: float) -> None:
    """Take a span's propellant from the supply now. Its mass leaves through the span."""
    forest, vehicle, left = (
        model.forest,
        model.vehicles[mount.vehicle],
        propellant_for(model, mount),
    )
    if not left > 0.0:
        return
    used = min(flow * dt, left)
    left = left - used if used < (1 - 1e-12) * left else 0.0
    if left == 0.0:
        note_event(model.rows, now(model), EMPTY, mount.vehicle, 0.0)
    if mount.tank >= 0:
        forest.tank_states[mount.tank].unspent = left
        forest.sloshing[mount.tank].flow += used / dt
        return
    model.vehicle_states[mount.vehicle].propellant = left
    if vehicle.last_tank == vehicle.first_tank:
        forest.motions[vehicle.first].drive.mass_flow += used / dt
    for k in range(vehicle.first_tank, vehicle.last_tank):
        forest.sloshing[k].flow += used / dt * forest.tanks[k].share


@job
def count_delta_v(model: Model, dt: float) -> None:
    """For each vehicle, from the mass of all that is joined to it, at the middle of the span."""
    forest, hardware = model.forest, model.hardware
    for index in range(len(model.vehicles)):
        thrust, flow, mass = ZERO, 0.0, 0.0
        for k in range(len(hardware.mounts)):
            if hardware.mounts[k].propels and hardware.mounts[k].vehicle == index:
                thrust += hardware.sites[k].rotation @ hardware.sites[k].force
                flow += hardware.sites[k].mass_flow
        if thrust @ thrust > 0.0:
            vehicle = model.vehicles[index]
            root = root_of(forest, vehicle.first)
            for i in range(root, model.groups[vehicle.group].last):
                mass += forest.states[i].mass if root_of(forest, i) == root else 0.0
            model.vehicle_states[index].delta_v += norm(thrust) * dt / (mass - 0.5 * flow * dt)
