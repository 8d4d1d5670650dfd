import numpy as np
import pytest

import rt_sim
from rt_sim.core import jobs
from rt_sim.core.device import Device, ForceModel
from rt_sim.core.errors import InputError, RunError
from rt_sim.core.records import Record, Scratch, field
from tests.rigs import SKEW_INERTIA, record, simulate

BODY = {"mass": 4, "inertia": SKEW_INERTIA}
WHEEL = {"type": "reaction_wheel", "inertia": 0.02, "direction": [1, 2, 2]}


def with_wheel(rate=100, events=(), **keys):
    vehicles = {"a": BODY | {"devices": {"wheel": WHEEL | keys}}}
    return simulate(rate, vehicles=vehicles, events=dict(events))


def spun_up(sim):
    """The wheel's absolute momentum, which is the integral of its torque."""
    speed = sim.devices["a.wheel"].output.speed
    return 0.02 * (speed + sim.vehicles["a"].angular_velocity @ [1, 2, 2] / 3)


def test_a_million_steps_of_a_tenth_of_a_second_do_not_drift():
    sim = simulate(
        10, {"epoch": "2150-01-01T00:00:00Z"}, vehicles={"a": BODY | {"velocity": [0.5, 0, 0]}}
    )
    sim.step(999_000)
    rows = record(sim, "truth/a", 1000)
    assert (sim.time_ns, sim.time) == (10**14, 100_000.0)
    assert np.array_equal(rows["t"], np.arange(999_001, 1_000_001) / 10)
    assert sim.vehicles["a"].position[0] == pytest.approx(50_000, rel=1e-10)


def test_a_rate_whose_period_is_no_whole_number_of_nanoseconds_keeps_time():
    sim = simulate(60, {"duration": "1 h"}, vehicles={"a": BODY})
    sim.step(sim.total_frames)
    assert (sim.total_frames, sim.time_ns) == (216_000, 3600 * 10**9)
    assert [sim.tick_at(sim.time_ns_at(tick)) for tick in range(7)] == list(range(7))


@pytest.mark.parametrize("at_ms", [1, 9, 10, 37])
def test_a_command_acts_at_its_own_time_plus_the_devices_latency(at_ms):
    sim = with_wheel(latency="2.5 ms")
    sim.devices["a.wheel"].command(at_ms * 10**6, torque=0.3)
    sim.step(6)  # The sample of 50 ms is the last to have come through the same latency.
    assert sim.streams["commands/a/wheel"].read()["t"] == pytest.approx([(at_ms + 2.5) / 1e3])
    assert sim.model.hardware.sites[0].rotor_momentum == pytest.approx(0.3 * (57.5 - at_ms) / 1e3)
    assert sim.streams["devices/a/wheel"].read()["t"][-1] == 0.05


def test_commands_act_in_order_of_time_and_then_of_arrival():
    sim = with_wheel(events={"push": {"at": 0.004, "device": "a.wheel", "command": {"torque": 5}}})
    for at_ms, torque in ((8, 1.0), (2, 2.0), (8, 3.0), (6, 4.0)):
        sim.devices["a.wheel"].command(at_ms * 10**6, torque=torque)
    sim.step(1)
    assert sim.streams["commands/a/wheel"].read()["torque"].tolist() == [2, 5, 4, 1, 3]
    assert spun_up(sim) == pytest.approx(0.002 * (2 + 5 + 4 + 3))


def test_bad_commands_are_refused_and_a_full_queue_is_named():
    wheel = with_wheel().devices["a.wheel"]
    with pytest.raises(InputError, match="takes torque, not tork"):
        wheel.command(tork=1)
    with pytest.raises(InputError, match="torque must be finite"):
        wheel.command(torque=float("nan"))
    with pytest.raises(RunError, match="commands are waiting"):
        for second in range(1000):
            wheel.command(second * 10**9, torque=1)


def test_what_a_view_gives_is_a_copy():
    sim = simulate(vehicles={"a": BODY | {"velocity": [1, 2, 3]}})
    vehicle = sim.vehicles["a"]
    kept = vehicle.position, vehicle.body_fixed.position
    sim.step(100)
    assert vehicle.body_fixed.position == pytest.approx([1, 2, 3])
    assert not np.any(kept)


def test_a_stream_that_has_overrun_says_so():
    sim = simulate(vehicles={"a": BODY})
    sim.step(5000)
    assert sim.streams["truth/a"].read(4000)["t"] == pytest.approx(np.arange(4000, 5001) / 100)
    with pytest.raises(RunError, match="went unread"):
        sim.streams["truth/a"].read(0)


class Flow(Record):
    force: float = field("N", "The leak's push")


class Leak(Device):
    Output = Flow

    @staticmethod
    def act(parameters, state, command, site, world):
        site.force = (0, 0, 2)

    @staticmethod
    def sample(parameters, state, output, site, world):
        output.force = site.force.z


def test_a_device_that_pushes_with_no_command_stops_while_it_is_off():
    sim = simulate(
        vehicles={"a": BODY | {"devices": {"leak": {"type": f"{__file__}:Leak"}}}},
        events={"shut": {"at": 0.203, "until": 0.7, "device": "a.leak", "fault": "off"}},
    )
    sim.step(100)
    assert sim.vehicles["a"].velocity == pytest.approx([0, 0, 0.5 * 0.503])


class Runaway(ForceModel):
    @staticmethod
    def apply(parameters, load, world):
        load.force = load.position * 1e5


class Broken(ForceModel):
    compiled = False

    @staticmethod
    def apply(parameters, load, world):
        load.force = (0, 0, 1 / (load.t < 0.05))


@pytest.mark.parametrize(
    ("kind", "message"),
    [("Runaway", "finite"), ("Broken", r"a\.odd, at 0\.04 s: .*line \d+.*zero")],
)
def test_a_failure_in_a_frame_names_its_cause_and_is_final(kind, message):
    forces = {"odd": {"type": f"{__file__}:{kind}"}}
    sim = simulate(vehicles={"a": BODY | {"position": [1, 0, 0], "forces": forces}})
    for _ in range(2):
        with pytest.raises(RunError, match=message):
            sim.step(1000)


def busy_prox_ops():
    """The shipped scenario with every part at work: a hop, a release, reeling, wheels, a fault."""
    sim = rt_sim.load("prox_ops")
    wheel = next(d for d in sim.devices.values() if d.spec.type == "reaction_wheel")
    fault = {"at": 1, "device": f"{wheel.vehicle}.{wheel.name}", "fault": "noise", "value": 1e-3}
    sim = rt_sim.load("prox_ops", {"events.jitter": fault | {"field": "torque"}})
    for device in sim.devices.values():
        command = {
            "reaction_wheel": {"torque": 0.01},
            "thruster": {"on_time": 0.033},
            "winch": {"release": True, "speed": 0.05},
            "foot": {"impulse": (0.0, 0.005, 0.01)},
        }.get(device.spec.type)
        if command:
            device.command(1_234_000_000, **command)
    return sim


def test_the_state_buffer_holds_all_that_outlives_a_frame():
    sim, restored = busy_prox_ops(), busy_prox_ops()
    scratch = [restored.model.arrays()[name] for name in restored.model.names_of(Scratch)]
    for frames in (100, 25, 1, 700, 4000, 5000):
        restored.state[:] = sim.state
        for table in scratch:
            table.view(np.uint8)[:] = 0xFF
        sim.step(frames)
        restored.step(frames)
        assert restored.digest() == sim.digest()
    assert sim.model.tethers.lines[0].segments > 1
    assert {"release", "touch", "fault"} <= {event.kind for event in sim.take_events()}


def test_stepping_one_frame_at_a_time_gives_the_bits_of_one_batch():
    single, batched = busy_prox_ops(), busy_prox_ops()
    batched.step(3000)
    for _ in range(3000):
        single.step()
    assert single.digest() == batched.digest()


def test_nothing_is_left_to_compile_once_a_simulation_is_built():
    for job in jobs._JOBS.values():
        job._slot.value = None
    sim = busy_prox_ops()
    linked = [job.linked for job in jobs._JOBS.values()]
    sim.step(10_000)
    late = [job for job, was in zip(jobs._JOBS.values(), linked, strict=True) if job.linked != was]
    assert [job.function.__name__ for job in late] == []
