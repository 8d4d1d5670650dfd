"""One frame, as a table of contents."""

from rt_sim.core.jobs import job
from rt_sim.core.kernel import kernel
from rt_sim.dynamics.kinematics import place_bodies
from rt_sim.engine.actuation import actuate, next_due, next_edge, take_due
from rt_sim.engine.courses import follow_courses
from rt_sim.engine.endings import watch_endings
from rt_sim.engine.heating import advance_heat, irradiate
from rt_sim.engine.model import NANOSECONDS, Model, now, time_of_tick
from rt_sim.engine.motion import advance_groups
from rt_sim.engine.other_bodies import watch_limits
from rt_sim.engine.power import next_flat, spend_power
from rt_sim.engine.sandbox import advance_with_grains, watch_sandbox
from rt_sim.engine.sensing import sense
from rt_sim.engine.soft_soil import watch_soil
from rt_sim.engine.truth import check_finite, log_truth, watch_ground


@kernel
def run_frames(model: Model, count: int) -> None:
    """Fewer, if an ending comes."""
    clock = model.clock
    for index in range(len(model.groups)):
        place_bodies(model.forest, model.groups[index])
    for _ in range(count):
        end_ns = time_of_tick(model.settings, clock.tick + 1)
        # A frame is cut into spans, so that each command and valve edge acts at its own time.
        while clock.now_ns < end_ns:
            take_due(model)
            until_ns = next_edge(model, next_due(model, end_ns))
            if len(model.batteries) > 0:
                until_ns = next_flat(model, until_ns)
            span = (until_ns - clock.now_ns) / NANOSECONDS
            actuate(model, span)
            if model.sandbox.occupancy.visitors > 0:
                advance_with_grains(model, now(model), span)
            else:
                advance_groups(model, now(model), span)
            if len(model.courses.courses) > 0:
                follow_courses(model, now(model), span)
            clock.now_ns = until_ns
            if len(model.heat.climates) > 0:
                advance_heat(model, span)
            if len(model.batteries) > 0:
                spend_power(model, span)
        clock.tick += 1
        check_finite(model)
        if len(model.world.shape.facets) > 0:
            watch_ground(model)
        if len(model.world.sky.bodies) > 0 or len(model.world.harmonics.terms) > 0:
            watch_limits(model)
        if len(model.endings) > 0 and clock.ended_at == 0:
            watch_endings(model)
        observe(model)
        if clock.ended_at == clock.tick:
            return


@job
def observe(model: Model) -> None:
    """Sample the sensors and log the truth at the present tick, after what is due at it."""
    take_due(model)
    if len(model.world.soils) > 0:
        watch_soil(model)
    if model.sandbox.venue.present:
        watch_sandbox(model)
    if len(model.heat.climates) > 0:
        irradiate(model)
    sense(model)
    tick, settings = model.clock.tick, model.settings
    if tick % settings.log_period == 0 or tick in (settings.last_tick, model.clock.ended_at):
        log_truth(model)
