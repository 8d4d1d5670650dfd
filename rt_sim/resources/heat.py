"""Networks of thermal nodes, and their step in time.

The step is Euler's, implicit in the linearised flows, so a node of any capacity is stable. Every
flow that it books is the linearised one, so energy balances to rounding.
"""

from rt_sim.core.constants import STEFAN_BOLTZMANN
from rt_sim.core.errors import RunError
from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Vec3
from rt_sim.maths.linear import clamp

_LARGEST_CHANGE = 0.2
"""In kelvin, in one step."""
HEATER_BAND = 1.0
"""In kelvin: a heater's power rises evenly from nothing to full, over this below its setting."""
_HEATER_SLACK = 1e-4
"""Of its power: this near to either limit, a heater is held through a step."""
_MOST_STEPS = 1_000_000


class Node(Record):
    capacity: float = field("J/K", "Its heat capacity")
    emitting_area: float = field("m^2", "The sum of its faces' areas times their emissivities")
    dissipation: float = field("W", "Steady, and not from the battery")
    heater_power: float = field("W", "The most")
    heater_below: float = field("K", "Where the heater begins to work")
    first_face: int = field("", "Its first face")
    last_face: int = field("", "The end of its faces")
    ring: int = field("", "Where it is logged; -1 if it is not", -1)


class Warmth(State):
    temperature: float = field("K", "Now")
    sunlight: float = field("W", "Absorbed, straight from the Sun")
    surroundings: float = field("W", "Absorbed, of the ground's infrared and reflected light")
    dissipated: float = field("W", "By devices and other sources, in the last span")
    heater: float = field("W", "The mean, over the last span")
    gained: float = field("J", "All of those since the start, less what its faces have radiated")
    heater_energy: float = field("J", "The heater's part of that")


class Tie(Record):
    one: int = field("", "A node")
    other: int = field("", "Another")
    conductance: float = field("W/K", "Between them")
    radiative_area: float = field("m^2", "Their area of exchange")


class Face(Record):
    body: int = field("", "That carries it")
    position: Vec3 = field("m", "In B")
    direction: Vec3 = field("", "Its outward normal, in B")
    absorbing_area: float = field("m^2", "Its area times its absorptivity for sunlight")
    emitting_area: float = field("m^2", "Its area times its emissivity")


class Network(Record):
    first: int = field("", "Its first node")
    last: int = field("", "The end of its nodes")
    first_tie: int = field("", "Its first tie")
    last_tie: int = field("", "The end of its ties")


class Balance(Scratch):
    flow: float = field("W", "Into a node")
    heater: float = field("W", "Its heater's part")
    heater_slope: float = field("W/K", "The derivative of that")
    change: float = field("K", "Over the step")


class Coefficient(Scratch):
    value: float = field("W/K", "An entry of the step's matrix")


class Networks(Bundle):
    nodes: Table[Node]
    warmths: Table[Warmth]
    ties: Table[Tie]
    faces: Table[Face]
    balances: Table[Balance]
    matrix: Table[Coefficient]


@inline
def radiated(node: Node, temperature: float) -> float:
    return STEFAN_BOLTZMANN * node.emitting_area * temperature**4


@job
def conduct(heat: Networks, network: Network, span: float, has_power: bool) -> None:
    """Step a network through a span, under the loads that its nodes' states hold."""
    left = span
    for i in range(network.first, network.last):
        heat.warmths[i].heater = 0.0
    for _ in range(_MOST_STEPS):
        h = min(left, _LARGEST_CHANGE / _find_flows(heat, network, has_power))
        _solve(heat, network, h)
        while _strains_a_heater(heat, network):
            h *= 0.5
            _solve(heat, network, h)
        for i in range(network.first, network.last):
            warmth, balance = heat.warmths[i], heat.balances[i]
            heating = (balance.heater + balance.heater_slope * balance.change) * h
            lost = radiated(heat.nodes[i], warmth.temperature)
            lost *= 1.0 + 4.0 * balance.change / warmth.temperature
            warmth.gained += (warmth.sunlight + warmth.surroundings + warmth.dissipated - lost) * h
            warmth.gained += heating
            warmth.heater_energy += heating
            warmth.heater += heating / span
            warmth.temperature += balance.change
        left -= h
        if not left > 0.0:
            return
    raise RunError("a thermal node heats without limit; give it a face or a conductor")


@inline
def _find_flows(heat: Networks, network: Network, has_power: bool) -> float:
    """Gives the quickest change of temperature."""
    for i in range(network.first, network.last):
        node, warmth, balance = heat.nodes[i], heat.warmths[i], heat.balances[i]
        lacking = (node.heater_below - warmth.temperature) / HEATER_BAND if has_power else 0.0
        balance.heater = node.heater_power * clamp(lacking, 0.0, 1.0)
        is_regulating = _HEATER_SLACK < lacking < 1.0 - _HEATER_SLACK
        balance.heater_slope = -node.heater_power / HEATER_BAND if is_regulating else 0.0
        balance.flow = warmth.sunlight + warmth.surroundings + warmth.dissipated + balance.heater
        balance.flow -= radiated(node, warmth.temperature)
    for k in range(network.first_tie, network.last_tie):
        tie = heat.ties[k]
        one, other = heat.warmths[tie.one].temperature, heat.warmths[tie.other].temperature
        flow = tie.conductance * (one - other)
        flow += STEFAN_BOLTZMANN * tie.radiative_area * (one**4 - other**4)
        heat.balances[tie.one].flow -= flow
        heat.balances[tie.other].flow += flow
    quickest = 0.0
    for i in range(network.first, network.last):
        quickest = max(quickest, abs(heat.balances[i].flow) / heat.nodes[i].capacity)
    return quickest


@inline
def _strains_a_heater(heat: Networks, network: Network) -> bool:
    for i in range(network.first, network.last):
        balance, most = heat.balances[i], heat.nodes[i].heater_power
        power = balance.heater + balance.heater_slope * balance.change
        if power < 0.0 or power > most:
            return True
    return False


@job
def _solve(heat: Networks, network: Network, h: float) -> None:
    """Its matrix is diagonally dominant by columns, so elimination needs no pivots."""
    matrix, balances = heat.matrix, heat.balances
    first, count = network.first, network.last - network.first
    for k in range(count * count):
        matrix[k].value = 0.0
    for i in range(count):
        node, balance, T = (
            heat.nodes[first + i],
            balances[first + i],
            heat.warmths[first + i].temperature,
        )
        own = node.capacity / h + 4.0 * radiated(node, T) / T - balance.heater_slope
        matrix[i * count + i].value, balance.change = own, balance.flow
    for k in range(network.first_tie, network.last_tie):
        tie = heat.ties[k]
        for i, j in ((tie.one - first, tie.other - first), (tie.other - first, tie.one - first)):
            cubed = heat.warmths[first + i].temperature ** 3
            slope = tie.conductance + 4.0 * STEFAN_BOLTZMANN * tie.radiative_area * cubed
            matrix[i * count + i].value += slope
            matrix[j * count + i].value -= slope
    for i in range(count):
        for j in range(i + 1, count):
            if matrix[j * count + i].value != 0.0:
                factor = matrix[j * count + i].value / matrix[i * count + i].value
                for k in range(i + 1, count):
                    matrix[j * count + k].value -= factor * matrix[i * count + k].value
                balances[first + j].change -= factor * balances[first + i].change
    for i in range(count - 1, -1, -1):
        change = balances[first + i].change
        for k in range(i + 1, count):
            change -= matrix[i * count + k].value * balances[first + k].change
        balances[first + i].change = change / matrix[i * count + i].value
