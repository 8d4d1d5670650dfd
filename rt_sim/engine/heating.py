"""Each vehicle's heat in a frame: what falls on its faces, what it dissipates, and its step."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.engine.model import Model, now
from rt_sim.engine.operations import Climate
from rt_sim.engine.power import drawn_by
from rt_sim.engine.rows import next_row
from rt_sim.engine.shade import share_of_sun
from rt_sim.engine.sight import eye_of
from rt_sim.environment.glow import look_round
from rt_sim.environment.penumbra import lit_share, shade_by_bodies
from rt_sim.environment.sunlight import full_sunlight
from rt_sim.environment.world import cast_ray
from rt_sim.maths.linear import unit
from rt_sim.resources.heat import conduct, radiated

_LIFT = 0.05
"""In metres: the ground's light is found this far above it, clear of its own facets."""
_AROUND = 10.0
"""In a vehicle's heights: within this, the ground is as warm as that straight under it."""


@job
def irradiate(model: Model) -> None:
    """Find the light and the infrared on every face, which then hold until the next look."""
    heat, t = model.heat.networks, now(model)
    for index in range(len(model.heat.climates)):
        climate = model.heat.climates[index]
        if model.clock.tick % climate.period != 0:
            continue
        eye = eye_of(model, climate.vehicle)
        to_sun, flux = full_sunlight(model.world, t, eye)
        flux *= model.world.sun.present
        if len(model.heat.glimpses) > 0:
            look_round(model.world, t, eye, to_sun, flux, model.heat.glimpses)
        if climate.column.last > 0:
            _light_ground(model, climate, eye, to_sun, flux)
        for i in range(climate.network.first, climate.network.last):
            warmth = heat.warmths[i]
            warmth.sunlight = warmth.surroundings = 0.0
            for k in range(heat.nodes[i].first_face, heat.nodes[i].last_face):
                face = heat.faces[k]
                motion = model.forest.motions[face.body]
                normal = motion.rotation @ face.direction
                if flux * (normal @ to_sun) > 0.0:
                    place = motion.position + motion.rotation @ face.position
                    share = share_of_sun(model, place, ZERO, ZERO)
                    warmth.sunlight += face.absorbing_area * flux * (normal @ to_sun) * share
                infrared, reflected = _from_ground(model, normal)
                warmth.surroundings += face.emitting_area * infrared
                warmth.surroundings += face.absorbing_area * reflected


@inline
def _from_ground(model: Model, normal: Vec3) -> tuple[float, float]:
    infrared = reflected = 0.0
    for k in range(len(model.heat.glimpses)):
        glimpse = model.heat.glimpses[k]
        cosine = max(glimpse.direction @ normal, 0.0)
        infrared += glimpse.infrared * cosine
        reflected += glimpse.reflected * cosine
    return infrared, reflected


@inline
def ground_under(model: Model, eye: Vec3) -> tuple[float, Vec3, Vec3]:
    """How far down it is, a point just above it, and its normal; zero if there is none."""
    height, normal = cast_ray(model.world, now(model), eye, -unit(eye), math.inf)
    height = height if height < math.inf else 0.0
    return height, eye - unit(eye) * height + normal * _LIFT, normal


@inline
def _light_ground(model: Model, climate: Climate, eye: Vec3, to_sun: Vec3, flux: float) -> None:
    """Load the column's top, and give its temperature to the glimpses of the ground around it."""
    heat, top = model.heat.networks, climate.column.first
    height, place, normal = ground_under(model, eye)
    shade_by_bodies(model.world, model.light, now(model), place, ZERO, ZERO)
    load_ground(model, climate, normal, flux * max(normal @ to_sun, 0.0) * lit_share(model.light))
    for k in range(len(model.heat.glimpses)):
        glimpse = model.heat.glimpses[k]
        if glimpse.distance < _AROUND * height:
            glimpse.infrared = (
                radiated(heat.nodes[top], heat.warmths[top].temperature) * glimpse.weight
            )


@job
def load_ground(model: Model, climate: Climate, normal: Vec3, sunlight: float) -> None:
    ground, top = model.world.body.thermal, model.heat.networks.warmths[climate.column.first]
    infrared, reflected = _from_ground(model, normal)
    top.sunlight = (1.0 - ground.bond_albedo) * sunlight
    top.surroundings = ground.emissivity * infrared + (1.0 - ground.bond_albedo) * reflected


@job
def advance_heat(model: Model, span: float) -> None:
    """For the span that has just ended."""
    heat, hardware = model.heat.networks, model.hardware
    for i in range(len(heat.nodes)):
        heat.warmths[i].dissipated = heat.nodes[i].dissipation
    for k in range(len(hardware.mounts)):
        mount, site = hardware.mounts[k], hardware.sites[k]
        if mount.node >= 0:
            heat.warmths[mount.node].dissipated += max(drawn_by(model, k) - site.work, 0.0)
    for k in range(len(model.courses.courses)):
        course = model.courses.courses[k]
        if course.node >= 0:
            lost = model.courses.progress[k].power * (1.0 - course.efficiency)
            heat.warmths[course.node].dissipated += lost
    for k in range(len(model.batteries)):
        battery, charge = model.batteries[k], model.charges[k]
        if battery.node >= 0:
            base_load = 0.0 if charge.is_flat else battery.base_load
            heat.warmths[battery.node].dissipated += base_load + charge.loss
    for index in range(len(model.heat.climates)):
        climate = model.heat.climates[index]
        has_power = climate.battery < 0 or not model.charges[climate.battery].is_flat
        conduct(heat, climate.network, span, has_power)
        if climate.column.last > 0:
            conduct(heat, climate.column, span, False)


@job
def log_heat(model: Model) -> None:
    heat = model.heat.networks
    for i in range(len(heat.nodes)):
        node, warmth = heat.nodes[i], heat.warmths[i]
        if node.ring >= 0:
            row = model.rows.heat[next_row(model.rows, node.ring)]
            row.t, row.temperature, row.sunlight = now(model), warmth.temperature, warmth.sunlight
            row.surroundings, row.dissipated = warmth.surroundings, warmth.dissipated
            row.heater, row.radiated = warmth.heater, radiated(node, warmth.temperature)
            row.gained, row.heater_energy = warmth.gained, warmth.heater_energy
