"""What a device does to a payload: it lets it go, latches it, or cuts its tether."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.core.vectors import Z_AXIS
from rt_sim.dynamics.bodies import FREE
from rt_sim.dynamics.latching import latch, push_off, set_free
from rt_sim.dynamics.tether import follow_bodies, sever
from rt_sim.engine.model import Model, now
from rt_sim.engine.rows import CUT, LATCH, RELEASE, SEPARATION, note_event
from rt_sim.maths.linear import norm


@inline
def handle_payload(model: Model, device: int) -> None:
    mount, site = model.hardware.mounts[device], model.hardware.sites[device]
    if site.release and site.latched:
        release_payload(model, device)
    elif site.capture and mount.payload >= 0:
        capture_payload(model, device)
    if site.cut and mount.tether >= 0:
        cut_tether(model, device)


@job
def release_payload(model: Model, device: int) -> None:
    mount, site = model.hardware.mounts[device], model.hardware.sites[device]
    forest, payload, way = model.forest, model.vehicles[mount.payload], site.rotation @ Z_AXIS
    group = model.groups[payload.group]
    set_free(forest, group, payload.first, way, site.release_speed)
    if mount.reels:
        note_event(model.rows, now(model), RELEASE, mount.tether, site.release_speed)
    else:
        impulse, tip_off = way * site.release_impulse, site.rotation @ site.tip_off
        push_off(forest, group, payload.first, mount.body, site.position, impulse, tip_off)
        parting = forest.motions[payload.first].velocity - forest.motions[mount.body].velocity
        note_event(model.rows, now(model), SEPARATION, mount.payload, parting @ way)
    _take_note(model, payload.group)


@job
def capture_payload(model: Model, device: int) -> None:
    mount, site = model.hardware.mounts[device], model.hardware.sites[device]
    payload = model.vehicles[mount.payload]
    if model.forest.states[payload.first].joint == FREE:
        latch(model.forest, model.groups[payload.group], payload.first, mount.body)
        note_event(model.rows, now(model), LATCH, mount.payload, norm(site.payload.velocity))
        _take_note(model, payload.group)


@job
def cut_tether(model: Model, device: int) -> None:
    mount, tethers = model.hardware.mounts[device], model.tethers
    tether = tethers.tethers[mount.tether]
    segment = tethers.lines[mount.tether].segments - 1 if mount.body == tether.host else 0
    node = tethers.nodes[tether.first_node + segment]
    if not node.severed:
        note_event(model.rows, now(model), CUT, mount.tether, node.tension)
        sever(tethers, mount.tether, segment)


@inline
def _take_note(model: Model, index: int) -> None:
    """A group's joints have changed, and its velocities jumped."""
    model.paces[index].steps_left = model.paces[len(model.groups)].steps_left = 0
    for tether in range(model.groups[index].first_tether, model.groups[index].last_tether):
        follow_bodies(model.forest, model.tethers, tether)
