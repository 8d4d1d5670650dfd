"""The records of soft soil. Heights and vectors are in its plot's frame, G."""

from rt_sim.core.records import Pooled, Record, Scratch, State, field
from rt_sim.core.tables import Bundle, Pools, Table
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.surface.presses import Press

SIDE_BITS = 3
SIDE = 1 << SIDE_BITS
"""The cells along a tile."""
NONE = -1
NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1))


class Cell(Pooled):
    """The one in column i and row j is centred on (i + ½, j + ½) times the spacing."""

    ground: float = field("m", "The height of the undisturbed surface")
    floor: float = field("m", "That of the bedrock")
    height: float = field("m", "That of the surface now, with no load on it")
    sunk: float = field("m", "How far it has been pressed for good, which has made it firm")
    loose: float = field("m", "The thickness of displaced soil on it")
    shear: Vec3 = field("", "The share of its strength that it is giving, along the slip")
    peak: float = field("", "The greatest such share")
    pressure: float = field("Pa", "On it, when last covered")
    covered_at: float = field("s", "When a collider was last on it, or just over it", -1e9)
    mark: int = field("", "Its print, while one body is being pressed", NONE)
    is_changed: bool = field("", "Whether its height has changed since it was logged")


class Tile(Pooled):
    soil: int = field("", "Whose it is")
    column: int = field("", "That of its first cell, over the side")
    row: int = field("", "Likewise")
    top: float = field("m", "None of its cells is higher")
    is_restless: bool = field("", "Whether it may still slump")


class Slot(Pooled):
    """Of a hash table, with linear probing."""

    tile: int = field("", "That which lies here", NONE)


class Print(Scratch):
    """The lowest point of a body over one cell."""

    cell: int = field("", "Its place in the pool")
    column: int = field("", "Its column")
    row: int = field("", "Its row")
    collider: int = field("", "Whose surface it is")
    height: float = field("m", "Of that surface")
    normal: Vec3 = field("", "Its outward normal")
    is_on: bool = field("", "Whether it is in the soil")


class Patchwork(Pools):
    """Tiles exist only where something has touched the soil."""

    tiles: Table[Tile]
    cells: Table[Cell]
    slots: Table[Slot]
    prints: Table[Print]


class Footing(State):
    pressed_at: float = field("s", "When the foot last met the soil, or was near it", -1e9)
    rolled: Vec3 = field("rad", "How far it has rolled on the soil, and which way")
    slip: float = field("", "Its rim's speed that is not travel, as a share of that speed")


class Spoil(State):
    volume: float = field("m^3", "That a collider has displaced, and found no place for yet")
    soil: int = field("", "Whose that is")


class Ring(Scratch):
    weight: float = field("", "Of all the free cells round a collider's prints")
    depth: float = field("m", "That each unit of weight receives")


class Wedge(State):
    pushed: float = field("", "How far a steep triangle has moved into soil, in shear moduli")


class Ledger(State):
    compacted: float = field("m^3", "The volume that a soil has lost")
    highest: float = field("m", "The most by which any cell has risen")


class Roll(Record):
    share: float = field("", "1 for a wheel that is rolling, and 0 for a foot that is not")
    hub: Vec3 = field("m", "Its middle")
    way: Vec3 = field("", "In which it rolls")
    front: float = field("m", "How far ahead of the hub it meets the soil")
    peak: float = field("", "The share of that at which the pressure is greatest")


class Stance(Scratch):
    """One foot over one soil."""

    soil: int = field("", "Which soil")
    position: Vec3 = field("m", "Of the body's origin")
    rotation: Mat3 = field("", "R_GB")
    velocity: Vec3 = field("m/s", "Of that origin, over the ground")
    spin: Vec3 = field("rad/s", "Likewise")
    ceiling: float = field("m", "No undisturbed ground under it is higher")
    top: float = field("m", "No soil under it is higher")
    prints: int = field("", "How many it has")
    t: float = field("s", "Now")
    since: float = field("s", "When it was last pressed")
    step: float = field("s", "That is about to be taken")
    roll: Roll = field("", "How it rolls")


class Calls(Record):
    """The addresses of functions in Python."""

    grow: int = field("", "Adds a tile, and its cells, to the patchwork")
    log: int = field("", "Logs what has changed")
    log_period: int = field("", "The frames between those calls", 1)


class Soils(Bundle):
    patchwork: Patchwork
    ledgers: Table[Ledger]
    footings: Table[Footing]
    spoils: Table[Spoil]
    rings: Table[Ring]
    wedges: Table[Wedge]
    presses: Table[Press]
    stance: Stance
    calls: Calls
