"""A run that goes on from a checkpoint has the bits of one that never stopped."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tomli_w

import rt_sim
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.recording import Recording
from rt_sim.runtime.replay import replay
from rt_sim.scenario.toml_files import shipped
from tests.conftest import needs, some_slow
from tests.runtime.benchtop import CAMERA, SATELLITE
from tools.cli.main import execute

POISONED = """
import numpy as np
from rt_sim.core.records import Scratch
from rt_sim.runtime.simulation import Simulation
from tools.cli.main import main

def poison(sim):
    for name in sim.model.names_of(Scratch):
        sim.model.arrays()[name].view(np.uint8)[:] = 0xFF

def restore(sim, checkpoint, plainly=Simulation.restore):
    poison(sim)
    sim.state[:] = 0xFF
    changes = plainly(sim, checkpoint)
    poison(sim)
    return changes

Simulation.restore = restore
main()
"""
# Between two steps, with the most going on: an image in flight, a tether paying out, a bounce.
WHEN = {"prox_ops": (31.03, 45), "drop": (560.05, 1200), "wheel_turn": (50.77, 60)}
WHEN |= {"hopper_at_rest": (150.35, 300), "eros_orbits": (20_000, 40_000)}
WHEN |= {"touch_and_go": (451.3, 480), "cubesat_landing": (900, 1300), "philae": (1.305, 2)}
WHEN |= {"docking": (28.35, 42), "ejecta": (75.5, 160), "hopper": (50.5, 140)}
WHEN |= {"brazil_nut": (0.2, 0.6), "spike_in_grains": (0.003, 0.006), "rover": (1.37, 3)}
WHEN |= dict.fromkeys(["screw_in_grains", "claws_in_grains", "flexible_wheel"], (0.6, 1.5))
WHEN |= {"lunar_habitat": (216_000, 600_000), "lunar_traverse": (9000, 30_000)}
SLOW = ("_in_grains", "_sandbox", "_wheel", "winch_network", "brazil_nut", "touch_and_go")
SLOW += ("ejecta", "lunar_habitat", "on_station")
SCENARIOS = some_slow(shipped("scenarios"), *SLOW)
SETTINGS = {
    "prox_ops": 'events.release={ at = 20, ground = "reel_to", arguments = { length = 20 } }',
    "rover": "vehicles.rover.devices.rear_camera.rate=1",
    "hopper_at_rest": 'events.hop={ at = 5, ground = "hop", arguments = { speed = 0.01 } }',
}


def assert_tables_end_alike(whole, part, leaving=("events", "timing")):
    """Each table of the part is the end of the whole's."""
    for path, table in part.tables.items():
        ours = table.read()
        theirs = whole.tables[path].read()[len(whole.tables[path]) - len(ours) :]
        for column in set(ours.dtype.names) - {"row"} if path not in leaving else ():
            assert ours[column].tobytes() == theirs[column].tobytes(), f"{path} {column}"


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_shipped_scenario_goes_on_in_a_new_process_and_replays_with_equal_bits(
    name, tmp_path, capfd
):
    if name == "detumble":
        needs("cc")
    at, end = WHEN.get(name, (7.37, 20))
    words = ["--duration", str(end), "--set", f"events.mid={{ at = {at}, checkpoint = true }}"]
    words += ["--set", "log.images_every=1"]
    words += ["--set", "central_body.subdivisions=1"] if name in ("ejecta", "hopper") else []
    words += ["--set", SETTINGS[name]] if name in SETTINGS else []
    execute(["run", name, *words, "--out", str(tmp_path / "whole"), "--no-report", "--json"])
    whole = json.loads(capfd.readouterr().out)
    words = ["--from", tmp_path / "whole/checkpoints/mid.ckpt", "--out", tmp_path / "part"]
    command = [sys.executable, "-c", POISONED, "run", *words, "--no-report", "--json"]
    part = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)

    assert part["start_time"] == pytest.approx(at, abs=0.05)
    assert (part["state_digest"], part["vehicles"]) == (whole["state_digest"], whole["vehicles"])
    assert part.get("processors") == whole.get("processors")
    for ours, theirs in zip(part["checks"], whole["checks"], strict=True):
        assert ours["passed"] in (None, theirs["passed"])
    with Log(tmp_path / "whole") as first, Log(tmp_path / "part") as second:
        assert_tables_end_alike(first, second)
        for camera, index in second.cameras.items():
            last = len(first.cameras[camera]) - 1
            assert (index.picture(len(index) - 1) == first.cameras[camera].picture(last)).all()
        for log in (first, second):
            verdict = replay(log)
            assert (verdict.first_difference, verdict.state_digest) == (None, whole["state_digest"])
            assert verdict.rows > 100


FORGETFUL_OF_NOTHING = """
from fsw_bridge.client import Field, connect

with connect() as testbed:
    memory = {"sum": 0.0, "gain": 1.0}
    testbed.declare_telemetry("memory", sum=Field(), dt=Field("s"))
    testbed.declare_ground_command("gain", to=Field())
    testbed.declare_task("control", 0.1, 2)
    testbed.declare_task("report", 0.5, 1)
    testbed.keep_state(lambda: memory, memory.update)
    for step in testbed.steps():
        memory["sum"] += sum(sample.delta_angle[2] for sample in step.samples["sat.imu"])
        memory["sum"] += sum(1e-9 * float(image.pixels.std()) for image in step.images)
        memory["sum"] += 1e-6 * getattr(step.latest.get("sat.tracker"), "t", 0)
        for command in step.ground:
            memory["gain"] = command.arguments["to"]
        for job in step.jobs():
            if job.name == "control":
                step.command("sat.wheel", torque=0.05 * memory["gain"] * memory["sum"])
                job.cycles = 4_000_000
            else:
                step.telemetry("memory", sum=memory["sum"], dt=step.dt)
                job.cycles = 20_000_000
"""
TROUBLE = {
    "lossy": {"at": 0.2, "link": "all", "fault": "drop", "probability": 0.1},
    "slow": {"at": 0.5, "until": 2.6, "link": "all", "fault": "jitter", "delay": 0.25},
    "harder": {"at": 2.2, "ground": "gain", "arguments": {"to": 2.5}},
    "noisy": {
        "when": "telemetry.memory.sum > 0.005",
        "duration": 1.3,
        "device": "sat.imu",
        "fault": "noise",
        "field": "delta_angle",
        "value": 1e-5,
    },
}
BENCHES = {
    "images on their own channel": {},
    "a further link over udp": {
        "bench.links.side.address": "udp",
        "bench.devices.sat.tracker.link": "side",
        "bench.devices.sat.wheel.link": "side",
    },
    "images in segments on a serial line": {
        "bench.link.address": "pty",
        "bench.link.baud": 3_000_000,
        "bench.devices.sat.camera.link": "main",
    },
}


@pytest.mark.parametrize("bench", BENCHES)
def test_a_rewind_to_any_tick_brings_back_what_was_on_the_links_and_in_the_processor(
    bench, tmp_path, testbed
):
    (tmp_path / "software.py").write_text(FORGETFUL_OF_NOTHING)
    software = {"flight_software": {"rate": 10, "command": ["{python}", "software.py"]}}
    (tmp_path / "sat.toml").write_text(tomli_w.dumps(SATELLITE | software | {"events": TROUBLE}))
    settings = {**CAMERA, "sim.duration": 4, "bench.processor.latency": 0.03, **BENCHES[bench]}
    bed = testbed(tmp_path / "sat.toml", settings=settings)
    saved, first_log = [], bed.log
    for frames in (0, 66, 4, 37, 61, 73):
        bed.step(frames)
        if bed.sim.tick == 107:
            bed.inject("weak", device="sat.wheel", fault="dropout", probability=0.3, duration=1)
        saved.append(bed.checkpoint())
    bed.step(400 - bed.sim.tick)
    digest = bed.sim.digest()
    for checkpoint in reversed(saved):
        bed.rewind(checkpoint)
        assert f"{bed.time:g}s" == checkpoint.stem
        if bed.sim.tick < 107:
            bed.step(107 - bed.sim.tick)
            bed.inject("weak", device="sat.wheel", fault="dropout", probability=0.3, duration=1)
        bed.step(400 - bed.sim.tick)
        assert bed.sim.digest() == digest, checkpoint.name
    bed.rewind(saved[3])
    bed.step(400 - bed.sim.tick)
    bed.finish()

    with Log(first_log) as whole, Recording(first_log.parent) as joined:
        assert (whole.summary["outcome"], joined.rewinds) == ("rewound", [(4.0, 1.07)])
        assert "condition" in {event.kind for event in whole.events()}
        for path in ("truth/sat", "devices/sat/imu", "devices/sat/tracker", "commands/sat/wheel"):
            assert joined.tables[path].read().tobytes() == whole.tables[path].read().tobytes()
        assert len(joined.cameras["sat.camera"]) == len(whole.cameras["sat.camera"])
    with Log(bed.log) as last:
        assert replay(last).first_difference is None


def test_a_simulation_alone_is_saved_and_resumed(tmp_path):
    sim = rt_sim.load("wheel_turn")
    sim.step(777)
    sim.devices["satellite.wheel"].command(at_ns=9 * 10**9, torque=1e-4)
    sim.save(tmp_path / "here.ckpt")
    again = rt_sim.resume(tmp_path / "here.ckpt")
    assert (
        again.devices["satellite.tracker"].output.valid
        == sim.devices["satellite.tracker"].output.valid
    )
    assert np.array_equal(again.vehicles["satellite"].attitude, sim.vehicles["satellite"].attitude)
    for each in (sim, again):
        each.step(900)
    assert again.digest() == sim.digest()
    assert again.streams["commands/satellite/wheel"].read()["torque"].tolist() == [-2e-4, 1e-4]


def test_checkpoints_come_on_a_period_and_on_a_condition_and_change_no_bit(tmp_path, capfd):
    turning = "norm(truth.satellite.angular_velocity) > 0.02"
    words = ["--set", "checkpoints.every=25s", "--set"]
    words.append(f'events.turning={{ when = "{turning}", checkpoint = true }}')
    digests = []
    for name, more in (("plain", []), ("saved", words)):
        execute(
            ["run", "wheel_turn", *more, "--out", str(tmp_path / name), "--no-report", "--json"]
        )
        digests.append(json.loads(capfd.readouterr().out)["state_digest"])
    assert digests[0] == digests[1]
    folder = tmp_path / "saved/checkpoints"
    assert sorted(path.stem for path in folder.iterdir()) == ["25s", "50s", "turning"]
    # 0.2 mN*m from 5 s, on 0.05 kg*m^2 less the rotor's.
    assert rt_sim.resume(folder / "turning.ckpt").time == pytest.approx(10.0, abs=0.011)


STATELESS = """
from fsw_bridge.client import connect

with connect() as testbed:
    for step in testbed.steps():
        if step.jumped:
            print("jumped to", step.t, len(step.samples["sat.imu"]), flush=True)
        step.command("sat.wheel", torque=1e-4 * step.t)
"""


def test_flight_software_that_saves_nothing_is_told_of_the_jump(tmp_path, testbed, caplog):
    (tmp_path / "software.py").write_text(STATELESS)
    software = {"flight_software": {"rate": 10, "command": ["{python}", "software.py"]}}
    (tmp_path / "sat.toml").write_text(tomli_w.dumps(SATELLITE | software))
    bed = testbed(tmp_path / "sat.toml")
    bed.step(33)
    earlier = bed.checkpoint()
    bed.step(50)
    bed.rewind(earlier)
    bed.step(20)
    assert bed.value("commands.sat.wheel.torque") == pytest.approx(5e-5)
    bed.finish()
    assert "has no saved state to go back to" in caplog.text
    with Log(bed.log) as log:
        assert [e.text for e in log.events() if e.kind == "print"] == ["jumped to 0.4 10"]


def test_free_running_the_reference_takes_its_state_back(testbed):
    settings = {"vehicles.spacecraft.devices.camera": False, "bench.realtime.priority": 0}
    bed = testbed("prox_ops", "realtime", settings | {"bench.speed": 4})
    bed.send("standby")
    bed.wait_until("telemetry.status.accepted == 1", 5)
    in_standby = bed.checkpoint("in_standby")
    bed.send("resume")
    bed.wait_until("telemetry.status.accepted == 2 and telemetry.status.mode != 0", 5)
    bed.rewind(in_standby)
    bed.run_for(2.5)
    assert bed.value("telemetry.status.accepted == 1 and telemetry.status.mode == 0")
    assert bed.value("t - telemetry.status.t") < 1.5
