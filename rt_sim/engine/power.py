"""Each vehicle's balance of power, and the brown-out when its battery runs flat."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.engine.actuation import switch_off
from rt_sim.engine.faults import has_faults, suffers
from rt_sim.engine.hardware import OFF
from rt_sim.engine.model import NANOSECONDS, Model, now
from rt_sim.engine.rows import BROWN_OUT, POWER_BACK, next_row, note_event
from rt_sim.resources.battery import balance


@inline
def _is_on(model: Model, device: int) -> bool:
    hardware = model.hardware
    return not (
        has_faults(hardware, device) and suffers(hardware, hardware.mounts[device], OFF, False)
    )


@inline
def drawn_by(model: Model, device: int) -> float:
    power = max(model.hardware.sites[device].power, 0.0) + model.hardware.mounts[device].power
    return power if _is_on(model, device) else 0.0


@job
def tally_power(model: Model, index: int) -> tuple[float, float]:
    """What a battery's vehicle makes, and what it draws."""
    made, drawn = 0.0, 0.0 if model.charges[index].is_flat else model.batteries[index].base_load
    for k in range(len(model.hardware.mounts)):
        if model.hardware.mounts[k].battery == index and _is_on(model, k):
            made += max(-model.hardware.sites[k].power, 0.0)
            drawn += drawn_by(model, k)
    for k in range(len(model.courses.courses)):
        if model.courses.courses[k].battery == index:
            drawn += model.courses.progress[k].power
    for k in range(len(model.heat.climates)):
        climate = model.heat.climates[k]
        if climate.battery == index:
            for i in range(climate.network.first, climate.network.last):
                drawn += model.heat.networks.warmths[i].heater
    return made, drawn


@job
def next_flat(model: Model, limit_ns: int) -> int:
    """When a battery will be empty under its present load, if that is before the limit."""
    for index in range(len(model.batteries)):
        (made, drawn), charge = tally_power(model, index), model.charges[index]
        if drawn > made and not charge.is_flat:
            lasting_ns = NANOSECONDS * charge.stored / (drawn - made)
            if lasting_ns < limit_ns - model.clock.now_ns - 1:
                limit_ns = model.clock.now_ns + math.floor(lasting_ns) + 1
    return limit_ns


@job
def spend_power(model: Model, dt: float) -> None:
    """For the span that has just ended."""
    hardware = model.hardware
    for index in range(len(model.batteries)):
        battery, charge = model.batteries[index], model.charges[index]
        charge.made, charge.drawn = tally_power(model, index)
        if balance(battery, charge, dt) != charge.is_flat:
            charge.is_flat = not charge.is_flat
            kind = BROWN_OUT if charge.is_flat else POWER_BACK
            note_event(model.rows, now(model), kind, battery.vehicle, 0.0)
            for k in range(len(hardware.mounts)):
                mount = hardware.mounts[k]
                if mount.battery == index and mount.needs_power:
                    hardware.units[k].unpowered = charge.is_flat
                    if charge.is_flat and mount.command_words > 0:
                        switch_off(model, k)


@job
def log_power(model: Model) -> None:
    for index in range(len(model.batteries)):
        battery, charge = model.batteries[index], model.charges[index]
        row = model.rows.power[next_row(model.rows, battery.ring)]
        row.t, row.made, row.drawn = now(model), charge.made, charge.drawn
        row.energy, row.charge = charge.stored, charge.stored / battery.capacity
        row.brown_out = charge.is_flat
        row.generated, row.consumed, row.wasted = charge.generated, charge.consumed, charge.wasted
