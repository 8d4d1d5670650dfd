"""Telling a device the truth at its site, and calling it."""

from rt_sim.core.device import Site
from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import ZERO
from rt_sim.dynamics.bodies import NO_BODY
from rt_sim.dynamics.kinematics import velocity_at
from rt_sim.dynamics.loads import shaft_of
from rt_sim.engine.hardware import Mount
from rt_sim.engine.model import DEVICE, NANOSECONDS, Model
from rt_sim.engine.propellant import propellant_for
from rt_sim.engine.rows import next_row
from rt_sim.maths.linear import cross, transpose
from rt_sim.maths.rotations import compose


@inline
def tell_site(model: Model, index: int, dt: float) -> None:
    mount, site = model.hardware.mounts[index], model.hardware.sites[index]
    motion = model.forest.motions[mount.body]
    arm, rotation = motion.rotation @ mount.position, motion.rotation @ mount.rotation
    site.t_ns, site.t, site.dt = model.clock.now_ns, model.clock.now_ns / NANOSECONDS, dt
    site.position, site.velocity = motion.position + arm, velocity_at(motion, arm)
    site.attitude, site.rotation = compose(motion.attitude, mount.attitude), rotation
    site.angular_velocity = transpose(rotation) @ motion.angular_velocity
    site.mass = model.forest.states[mount.body].mass
    site.propellant = propellant_for(model, mount)
    if mount.battery >= 0:
        charge = model.charges[mount.battery]
        site.charge, site.charging = charge.stored, charge.made - charge.drawn
    if mount.node >= 0:
        site.temperature = model.heat.networks.warmths[mount.node].temperature
    site.pressed = 0.0
    for i in range(mount.first_collider, mount.last_collider):
        site.pressed += model.collisions.pressed[i].impulse
    if mount.on_joint:
        _tell_of_joint(model, mount, site)
    if mount.tether >= 0 or mount.payload >= 0:
        tell_of_payload(model, mount, site)


@inline
def _tell_of_joint(model: Model, mount: Mount, site: Site) -> None:
    body, state, joint = (
        model.forest.bodies[mount.body],
        model.forest.states[mount.body],
        site.joint,
    )
    joint.position, joint.rate = state.at.position.x, state.at.velocity.x
    joint.shaft_position, joint.shaft_rate = shaft_of(body.gear, state.at)
    joint.effort, joint.axis = state.motor_effort, transpose(mount.rotation) @ body.axis
    joint.root = model.forest.motions[model.vehicles[mount.vehicle].first].rotation


@job
def tell_of_payload(model: Model, mount: Mount, site: Site) -> None:
    R_SW = transpose(site.rotation)
    if mount.tether >= 0:
        tether, line = model.tethers.tethers[mount.tether], model.tethers.lines[mount.tether]
        site.line_length = line.length
        site.line_tension = model.tethers.nodes[tether.first_node + line.segments - 1].tension
        site.line_chord = R_SW @ (model.tethers.nodes[tether.first_node].position - site.position)
    if mount.payload >= 0:
        body, own = model.vehicles[mount.payload].first, model.vehicles[mount.vehicle]
        motion, seen, parent = (
            model.forest.motions[body],
            site.payload,
            model.forest.states[body].parent,
        )
        site.latched = parent != NO_BODY if mount.reels else own.first <= parent < own.last
        seen.position, seen.rotation = (
            R_SW @ (motion.position - site.position),
            R_SW @ motion.rotation,
        )
        seen.velocity = R_SW @ (motion.velocity - site.velocity)
        seen.velocity -= cross(site.angular_velocity, seen.position)
        seen.angular_velocity = R_SW @ motion.angular_velocity - site.angular_velocity


@kernel
def locate(model: Model, index: int) -> None:
    """`tell_site`, for Python to call between frames."""
    tell_site(model, index, 0.0)


@job
def run_device(model: Model, index: int, acting: bool, dt: float) -> None:
    """Call a device's `act`, or else its `sample`."""
    hardware = model.hardware
    mount, site = hardware.mounts[index], hardware.sites[index]
    tell_site(model, index, dt)
    if acting:
        clear_effects(site)

    model.running.kind, model.running.index = DEVICE, index
    pool = hardware.pool.address
    record = pool + 8 * (mount.command if acting else mount.output)
    call_address(
        mount.act if acting else mount.sample,
        (mount.parameters, pool + 8 * mount.state, record, site, model.world),
    )


@inline
def clear_effects(site: Site) -> None:
    site.force = site.torque = ZERO
    site.rotor_torque = site.mass_flow = site.reel_speed = site.release_speed = 0.0
    site.release = site.capture = site.cut = False
    site.tip_off, site.release_impulse, site.power, drive = ZERO, 0.0, 0.0, site.drive
    drive.effort = drive.most_effort = drive.friction = drive.acceleration = drive.jerk = 0.0
    drive.servo, site.intake.radius, site.work = False, 0.0, 0.0


@inline
def log_words(model: Model, ring: int, t: float, record: int, count: int) -> None:
    """Write a row of a time and a device's record."""
    at = next_row(model.rows, ring)
    model.rows.words[at] = t
    for i in range(count):
        model.rows.words[at + 1 + i] = model.hardware.words[record + i].bits
