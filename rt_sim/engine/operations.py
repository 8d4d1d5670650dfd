"""The records of surface operations: courses over the ground, and vehicles' heat."""

from rt_sim.core.records import Record, State, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Quat, Vec3
from rt_sim.environment.glow import Glimpse
from rt_sim.resources.heat import Network, Networks


class Stop(Record):
    way: Vec3 = field("", "The unit vector to it, in A")
    wait: float = field("s", "How long the vehicle stays there")


class Course(Record):
    """Of a vehicle whose motion is prescribed. One that stands still has no stops."""

    vehicle: int = field("", "Which follows it")
    height: float = field("m", "Of its origin")
    footprint: float = field(
        "m", "Its tilt is that of the ground this far to each side; 0 for none"
    )
    attitude: Quat = field("", "Its own, from the frame that heads along the ground")
    first_stop: int = field("", "Its first stop")
    last_stop: int = field("", "The end of its stops")
    speed: float = field("m/s", "Along the ground")
    mass: float = field("kg", "Of the whole vehicle")
    rolling_resistance: float = field("", "The pull that it needs, over the normal force")
    efficiency: float = field("", "Work done, over power drawn")
    battery: int = field("", "Its vehicle's, or -1", -1)
    node: int = field("", "The thermal node that takes its losses, or -1", -1)
    ring: int = field("", "Where it is logged, or -1", -1)


class Progress(State):
    ground: Vec3 = field("m", "The ground under the vehicle, in A")
    heading: Vec3 = field("", "A level unit vector, in A")
    next_stop: int = field("", "To which it drives")
    waiting: float = field("s", "What is left of its wait")
    distance: float = field("m", "Along the ground, since the start")
    climbed: float = field("m", "The sum of its rises against gravity")
    power: float = field("W", "Drawn for driving: the mean over the last span")
    energy: float = field("J", "Drawn for driving since the start")


class Courses(Bundle):
    courses: Table[Course]
    progress: Table[Progress]
    stops: Table[Stop]


class Climate(Record):
    """A vehicle's thermal network, and its surroundings."""

    vehicle: int = field("", "Whose it is")
    network: Network = field("", "Its own nodes")
    column: Network = field("", "A square metre of the ground under it, in layers; or none")
    battery: int = field("", "Its vehicle's, or -1", -1)
    period: int = field("", "The frames between two looks at the Sun and the ground")


class Heat(Bundle):
    climates: Table[Climate]
    networks: Networks
    glimpses: Table[Glimpse]


class RouteRow(Record):
    t: float = field("s", "Time")
    latitude: float = field("rad", "Of the ground under it")
    longitude: float = field("rad", "East, from 0 to 2 pi")
    altitude: float = field("m", "Of that ground: above the map's sphere, or else from the origin")
    tilt: float = field("rad", "Of the ground under it, from square to gravity")
    distance: float = field("m", "Driven, along the ground")
    climbed: float = field("m", "The sum of its rises")
    power: float = field("W", "Drawn for driving")
    energy: float = field("J", "Drawn for driving since the start")
    waypoints: int = field("", "How many it has still to reach")


class HeatRow(Record):
    t: float = field("s", "Time")
    temperature: float = field("K", "Its temperature")
    sunlight: float = field("W", "Absorbed, straight from the Sun")
    surroundings: float = field("W", "Absorbed, of the ground's infrared and reflected light")
    dissipated: float = field("W", "By devices and other sources")
    heater: float = field("W", "By its heater")
    radiated: float = field("W", "By its faces")
    gained: float = field("J", "The first four of those, less the last, since the start")
    heater_energy: float = field("J", "The heater's part of that")
