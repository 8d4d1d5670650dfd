"""The records of a bed of grains. Vectors are in G, whose origin is the middle of its mouth."""

from rt_sim.core.records import Int32, Pooled, Record, Scratch, State, field
from rt_sim.core.tables import Pools, Table
from rt_sim.core.vectors import NO_ROTATION, Mat3, Quat, Vec3

WHEREABOUTS = ("bedded", "leaving", "thrown", "gathered", "left_out")
BEDDED, LEAVING, THROWN, GATHERED, LEFT_OUT = range(len(WHEREABOUTS))
WALL, FLOOR, FIRST_PROBE = -1, -2, -3
"""In place of a second ball. A probe's contacts count down from the last."""
MOST_AT_A_PROBE = 4
CONTAINER = -1
"""In place of a second mover."""
MOST_COLOURS = 62


class Recipe(Record):
    radius: float = field("m", "Of the container")
    depth: float = field("m", "Of its floor")
    rim: float = field("m", "The height at which its wall ends")
    ceiling: float = field("m", "Above this, a grain that touches nothing has left")
    gravity: Vec3 = field("m/s^2", "With the centrifugal part")
    spin: Vec3 = field("rad/s", "Of G")
    shake: Vec3 = field("m", "The container's amplitude")
    shake_rate: float = field("rad/s", "Its frequency")
    friction: float = field("", "Of a grain on another")
    wall_friction: float = field("", "Of a grain on the wall")
    rolling_resistance: float = field("", "The torque, over the normal force and the radius")
    cohesion: float = field("N", "The pull that a contact between grains can bear")
    smallest: float = field("m", "The radius of the smallest ball")
    largest: float = field("m", "That of the largest")
    longest_step: float = field("s", "Whatever the speeds")
    iterations: int = field("", "The sweeps of every step")
    max_iterations: int = field("", "The most, while the residual is too large")
    tolerance: float = field("", "Of the residual times the step, over the smallest radius")


class Form(Record):
    """A sphere or a clump, with the volume of a sphere of unit radius, in its principal axes."""

    first_lobe: int = field("", "Its first")
    last_lobe: int = field("", "The end of its lobes")
    inertia: Vec3 = field("", "For a unit of mass")


class Lobe(Record):
    offset: Vec3 = field("", "From the centre of mass")
    radius: float = field("", "Of the ball")


class Grain(Pooled):
    whereabouts: int = field("", "Whether it is still in the bed", choices=WHEREABOUTS)
    form: int = field("", "Its shape")
    size: float = field("m", "The radius of a sphere of its volume")
    mass: float = field("kg", "Its mass")
    first_ball: int = field("", "That of its first lobe")
    position: Vec3 = field("m", "Of its centre of mass")
    attitude: Quat = field("", "Grain to G", NO_ROTATION)
    velocity: Vec3 = field("m/s", "Over the ground")
    angular_velocity: Vec3 = field("rad/s", "Likewise")


class Memory(Pooled):
    """A contact of the last step, from which the next solve starts."""

    other: int = field("", "What its ball touched")
    force: Vec3 = field("N", "On the ball")
    couple: Vec3 = field("N*m", "Its resistance to rolling")


class Shelf(Pooled):
    first: int = field("", "A ball's first memory; the next ball's is the end of them")


class Progress(State):
    t: float = field("s", "For which the grains have moved")
    step: float = field("s", "The last")
    contacts: int = field("", "Those that then bore a load")
    iterations: int = field("", "The sweeps that it took")
    residual: float = field("m/s", "The most that its last sweep changed any contact's velocity")
    unconverged: int = field("", "The steps that have ended above the tolerance")
    overlap: float = field("m", "The deepest, in the last step")
    floor_impulse: Vec3 = field("N*s", "All that the grains have given the floor")
    wall_impulse: Vec3 = field("N*s", "All that they have given the wall")


class Ball(Scratch):
    position: Vec3 = field("m", "Of its centre")
    radius: float = field("m", "Zero if its grain has left")
    grain: Int32 = field("", "Whose lobe it is")
    number: Int32 = field("", "Its own")


class Grid(Scratch):
    """The cells in which balls are sought, and the terms of the step."""

    corner: Vec3 = field("m", "The least")
    spacing: float = field("m", "Of the cells")
    columns: int = field("", "Along x")
    ranks: int = field("", "Along y")
    layers: int = field("", "Along z")
    step: float = field("s", "That is being taken")
    margin: float = field("m", "The widest gap that could close in it")
    recovery: float = field("m/s", "The most at which an overlap is pushed out")
    offset: Vec3 = field("m", "Of the container, as it is shaken")
    shaking: Vec3 = field("m/s", "Its velocity")
    colours: int = field("", "In use, and then one more whose contacts are taken in turn")


class Meeting(Scratch):
    """A ball, and something that is within the margin of it."""

    ball: Int32 = field("", "The ball")
    other: Int32 = field("", "A later ball, the container or a probe")
    first: Int32 = field("", "The ball's mover")
    second: Int32 = field("", "The other's")
    place: int = field("", "Its colour, and then the place of its contact")
    normal: Vec3 = field("", "Toward the ball")
    gap: float = field("m", "Negative where they overlap")


class Contact(Scratch):
    """A meeting, as the solver takes it. No two of one colour share a mover."""

    first: Int32 = field("", "The mover that is pushed")
    second: Int32 = field("", "That which takes the reaction")
    normal: Vec3 = field("", "Toward the first")
    arm: Vec3 = field("m", "From the first's centre")
    other_arm: Vec3 = field("m", "From the second's; for the container, its velocity")
    slack: float = field("m/s", "The speed at which they may close")
    normal_mass: float = field("kg", "That an impulse along the normal meets, at least")
    sliding_mass: float = field("kg", "That across it")
    friction: float = field("", "Coulomb's")
    cohesion: float = field("N*s", "The most pull")
    impulse: Vec3 = field("N*s", "On the first")
    rolling: float = field("m", "The most couple, for a unit of normal impulse")
    rolling_inertia: float = field("kg*m^2", "That a couple meets, at least")
    couple: Vec3 = field("N*m*s", "On the first")


class Mover(Scratch):
    """A grain, or after them a guest. It fills one cache line."""

    velocity: Vec3 = field("m/s", "At the step's end")
    spin: Vec3 = field("rad/s", "Likewise")
    lightness: float = field("1/kg", "The inverse of a grain's mass")
    agility: float = field("1/(kg*m^2)", "That of a sphere's inertia; zero for a clump")


class Trail(Scratch):
    """A contact's impulses, or a mover's velocities, after the last sweep."""

    linear: Vec3 = field("", "The first of the two")
    angular: Vec3 = field("", "The second")


class Tally(Scratch):
    """Of the squares of the changes in contacts' velocities, in one thread's share of a sweep."""

    largest: float = field("m^2/s^2", "The largest")
    total: int = field("", "Their sum, in counts")


class Guest(Scratch):
    """A vehicle's body that may touch grains in this step."""

    body: int = field("", "Which")
    position: Vec3 = field("m", "Of its origin")
    rotation: Mat3 = field("", "R_GB")
    speed: float = field("m/s", "The most of any point of its colliders")
    velocity: Vec3 = field("m/s", "Of its origin at the step's start")
    spin: Vec3 = field("rad/s", "Likewise")
    acceleration: Vec3 = field("m/s^2", "That it would have with no grains")
    angular_acceleration: Vec3 = field("rad/s^2", "Likewise")


class Mobility(Scratch):
    """How one guest's velocities answer to an impulse at another's origin. Rows are the answers."""

    by_push: Mat3 = field("1/kg", "Of its velocity")
    by_twist: Mat3 = field("1/(kg*m)", "Of its velocity")
    spin_by_push: Mat3 = field("1/(kg*m)", "Of its angular velocity")
    spin_by_twist: Mat3 = field("1/(kg*m^2)", "Of its angular velocity")


class Probe(Scratch):
    """One of the vehicles' colliders."""

    guest: int = field("", "Its body's place among the guests, or -1")
    center: Vec3 = field("m", "Of a ball that holds it")
    friction: float = field("", "The factor on the grains' own")
    adhesion: float = field("N", "The pull that each contact can bear")
    force: Vec3 = field("N", "Out: of the grains on it")
    torque: Vec3 = field("N*m", "Out: about its body's origin")
    load: float = field("N", "Out: the sum of the normal forces")
    place: Vec3 = field("m", "Out: their mean place")


class Intake(Scratch):
    """A round chamber that keeps the grains whose centres enter it."""

    center: Vec3 = field("m", "Its middle")
    axis: Vec3 = field("", "Toward its mouth")
    radius: float = field("m", "Zero while it is shut")
    half_length: float = field("m", "Along the axis")
    room: float = field("kg", "The most that it can still take")
    mass: float = field("kg", "Out: what it took in the step")
    momentum: Vec3 = field("N*s", "Out: that of those grains")


class Party(Scratch):
    guests: int = field("", "How many are in use")
    t: float = field("s", "The run's time")
    span: float = field("s", "That is left, which the step must divide")


class Bed(Pools):
    recipe: Recipe
    progress: Progress
    forms: Table[Form]
    lobes: Table[Lobe]
    grains: Table[Grain]
    memories: Table[Memory]
    shelves: Table[Shelf]

    party: Party
    guests: Table[Guest]
    mobilities: Table[Mobility]
    probes: Table[Probe]
    intakes: Table[Intake]

    grid: Grid
    balls: Table[Ball]
    sorted_balls: Table[Ball]
    cell_starts: Table[int]
    firsts: Table[int]
    """Each ball's first meeting, and then the end of them."""
    meetings: Table[Meeting]
    contacts: Table[Contact]
    trails: Table[Trail]
    colour_starts: Table[int]
    marks: Table[int]
    """For each grain: the colours that it has, and later whether anything presses it."""
    movers: Table[Mover]
    agilities: Table[Mat3]
    """The inverse of each clump's inertia."""
