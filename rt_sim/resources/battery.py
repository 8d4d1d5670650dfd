"""A vehicle's battery, as a store of energy."""

from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, State, field
from rt_sim.maths.linear import clamp


class Battery(Record):
    vehicle: int = field("", "The vehicle that it feeds")
    capacity: float = field("J", "What it holds when full")
    base_load: float = field("W", "Drawn by all that is not a device")
    efficiency: float = field("", "The share of a surplus that it stores")
    max_charging: float = field("W", "The most surplus that it takes")
    restart: float = field("J", "The charge at which the loads come back after a brown-out")
    node: int = field("", "The thermal node that takes the base load's heat and its own, or -1", -1)
    ring: int = field("", "Where it is logged")


class Charge(State):
    stored: float = field("J", "What it holds")
    made: float = field("W", "By the panels, in the last span")
    drawn: float = field("W", "By the loads, in the last span")
    is_flat: bool = field("", "Whether the loads are off for want of charge")
    loss: float = field("W", "In charging, in the last span")
    generated: float = field("J", "All that has been made")
    consumed: float = field("J", "All that the loads have been given")
    wasted: float = field("J", "All that was made, and neither used nor stored")


@inline
def balance(battery: Battery, charge: Charge, dt: float) -> bool:
    """Store or supply the difference of what is made and drawn. Gives whether it is then flat."""
    net = charge.made - charge.drawn
    gain = min(net, battery.max_charging) * battery.efficiency if net > 0.0 else net
    before = charge.stored
    charge.stored = clamp(before + gain * dt, 0.0, battery.capacity)
    gained, made = charge.stored - before, charge.made * dt
    charge.loss = max(gained, 0.0) * (1.0 / battery.efficiency - 1.0) / dt
    charge.generated += made
    charge.consumed += charge.drawn * dt if net > 0.0 else made - gained
    charge.wasted += net * dt - gained if net > 0.0 else 0.0
    if charge.is_flat:
        return charge.stored < battery.restart
    return charge.stored == 0.0 and net < 0.0
