"""What the log holds of the ejecta."""

from rt_sim.core.kernel import kernel
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Vec3
from rt_sim.environment.world import World, body_rotation, spin
from rt_sim.maths.linear import cross, transpose
from rt_sim.surface.ejecta import FATES, FLYING, Ejecta, motion_at


class CountRow(Record):
    t: float = field("s", "Time")
    flying: int = field("", "The particles that are in flight")
    landed: int = field("", "Those that have landed again")
    escaped: int = field("", "Those that have escaped")


class ParticleRow(Record):
    t: float = field("s", "Time")
    particle: int = field("", "Its number")
    fate: int = field("", "How it stands", choices=FATES)
    radius: float = field("m", "Of its grains")
    position: Vec3 = field("m", "In the central body's frame")
    velocity: Vec3 = field("m/s", "Over the ground, in that frame")


@kernel
def describe_particles(world: World, ejecta: Ejecta, rows: Table[ParticleRow]) -> None:
    """Each row comes with its particle and its time."""
    for i in range(len(rows)):
        row = rows[i]
        particle, R_AW = ejecta.particles[row.particle], transpose(body_rotation(world, row.t))
        position, velocity = motion_at(particle, row.t)
        row.fate = FLYING if row.t < particle.due else particle.fate
        row.radius, row.position = ejecta.launches[row.particle].radius, R_AW @ position
        row.velocity = R_AW @ (velocity - cross(spin(world, row.t), position))
