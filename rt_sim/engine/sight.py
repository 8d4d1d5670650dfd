"""Where the Sun, the Earth and the others are in each vehicle's sky, and whether it sees them."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.engine.model import Model, now
from rt_sim.engine.rows import next_row
from rt_sim.environment.penumbra import lit_share, shade_by_bodies
from rt_sim.environment.sky import NOBODY, place_of
from rt_sim.environment.sunlight import is_hidden
from rt_sim.environment.world import body_rotation, toward_sun
from rt_sim.maths.compass import sky_angles
from rt_sim.maths.linear import norm, transpose, unit


@inline
def eye_of(model: Model, index: int) -> Vec3:
    vehicle = model.vehicles[index]
    motion = model.forest.motions[vehicle.first]
    return motion.position + motion.rotation @ vehicle.sight_from


@job
def log_sightlines(model: Model) -> None:
    world, t = model.world, now(model)
    R_AW = transpose(body_rotation(world, t))
    for index in range(len(model.sightlines)):
        line = model.sightlines[index]
        eye, size = eye_of(model, line.vehicle), 0.0
        if line.other_vehicle == NOBODY and line.sky_body == NOBODY:
            direction, distance = toward_sun(world, t, eye)
            way = direction * distance
        elif line.other_vehicle != NOBODY:
            way = eye_of(model, line.other_vehicle) - eye
        else:
            way = place_of(world.sky, line.sky_body, t)[0] - eye
            size = 1.001 * world.sky.bodies[line.sky_body].radius  # Else it would hide itself.
        row = model.rows.sights[next_row(model.rows, line.ring)]
        row.t, row.range = t, norm(way)
        row.azimuth, row.elevation = sky_angles(R_AW @ eye, R_AW @ way)
        row.visible = row.range <= size or not is_hidden(world, t, eye, unit(way), row.range - size)
        row.share = 1.0 if row.visible else 0.0
        if line.is_to_a_disc:
            shade_by_bodies(world, model.light, t, eye, ZERO, ZERO)
            row.share = lit_share(model.light)
