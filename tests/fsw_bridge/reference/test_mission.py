"""The reference flight software away from the nominal flight."""

import math

import numpy as np
import pytest

import rt_sim
from fsw_bridge.reference.deployment import Reel
from fsw_bridge.reference.hopping import Leap
from fsw_bridge.reference.maths import Rotation, Vector, Z
from fsw_bridge.reference.mission import Mission
from fsw_bridge.reference.settings import SettingsError
from fsw_bridge.reference.spacecraft import Mode
from fsw_bridge.reference.state import KeptMission
from rt_sim.runtime.data_sheet import data_sheet
from tests.fsw_bridge.reference.rig import Rig

DEVICES, SETTINGS = "vehicles.spacecraft.devices.", "flight_software.settings."
NO_HOPPER = {"vehicles.hopper": False}
NO_TETHER = dict.fromkeys(["vehicles.payload", "tethers.line", DEVICES + "winch"], False)
NO_SPACECRAFT = dict.fromkeys(["vehicles.spacecraft", "vehicles.payload", "tethers.line"], False)
# Quick to fly: few frames, few pixels, and a first guess that is inside the camera's view.
QUICK = {
    "sim.rate": 10,
    DEVICES + "imu.rate": 10,
    DEVICES + "camera.width": 128,
    DEVICES + "camera.height": 96,
    DEVICES + "camera.field_of_view": "45 deg",
    SETTINGS + "first_guess": [2000, 600, 0],
    **NO_HOPPER,
    **NO_TETHER,
}


def pointing(rig):
    craft = rig.sim.vehicles["spacecraft"]
    return math.degrees(Rotation(craft.attitude)(Z).angle_to(-Vector(craft.position)))


def rate(rig):
    return math.degrees(np.linalg.norm(rig.sim.vehicles["spacecraft"].angular_velocity))


def mode(rig):
    return Mode(rig.telemetry["status"].mode)


def fault(device, kind, at, until, **more):
    event = {"device": f"spacecraft.{device}", "fault": kind, "at": at, "until": until, **more}
    return {f"events.{device}_{kind}": event}


def test_it_reaches_a_commanded_station_through_lost_and_bunched_packets():
    with Rig(QUICK, loss=0.1, stalls=0.02) as rig:
        rig.send("go_to", range=100.0, phase=0.0)
        rig.send("go_to", range=1700.0, phase=math.radians(22))
        rig.fly(700)
        position = Vector(rig.sim.vehicles["spacecraft"].position)
        assert mode(rig) is Mode.STATION and pointing(rig) < 1
        assert position.norm() == pytest.approx(1700, rel=0.02)
        assert math.degrees(position.angle_to(Vector((1, 0, 0.1)))) == pytest.approx(22, abs=1)
        assert (rig.telemetry["status"].accepted, rig.telemetry["status"].refused) == (1, 1)


def test_it_coasts_through_outages_and_searches_again_after_empty_images():
    faults = fault("camera", "off", 200, 300) | fault("imu", "off", 220, 230)
    faults |= fault("camera", "bias", 330, 370, value=1000) | fault("tracker", "off", 240, 330)
    with Rig(QUICK | faults) as rig:
        rig.fly(265)
        mass = rig.sim.vehicles["spacecraft"].mass
        rig.fly(30)
        assert mode(rig) is Mode.ACQUIRE and pointing(rig) < 1
        assert rig.sim.vehicles["spacecraft"].mass == mass
        rig.fly(70)
        assert mode(rig) is Mode.SEARCH
        rig.fly(150)
        assert mode(rig) is Mode.TRANSFER and pointing(rig) < 1


def test_with_the_sun_in_its_tracker_it_turns_to_find_the_stars():
    still = {
        "vehicles.spacecraft.angular_velocity": [0, 0, 0],
        "vehicles.spacecraft.attitude": {"axis": [0, 0, 1], "angle": "-90 deg"},
        DEVICES + "camera": False,
    }
    with Rig({k: v for k, v in QUICK.items() if "camera" not in k} | still) as rig:
        rig.fly(20)
        assert mode(rig) is Mode.FIND_STARS
        rig.fly(150)
        assert mode(rig) is Mode.HOLD and rate(rig) < 0.02


def test_standby_commands_nothing_and_resume_stops_the_tumble():
    with Rig(QUICK) as rig:
        rig.send("standby")
        rig.fly(10)
        assert rate(rig) > 3 and rig.sim.vehicles["spacecraft"].mass == 500
        rig.send("resume")
        rig.fly(10)
        assert rate(rig) < 0.5


def test_thrusters_that_cannot_push_every_way_are_left_alone():
    with Rig(
        QUICK | {DEVICES + "thruster_7": False, "vehicles.spacecraft.inertia": [90, 80, 70]}
    ) as rig:
        rig.fly(40)
        assert mode(rig) > Mode.DETUMBLE and rig.sim.vehicles["spacecraft"].mass == 500


def test_a_1_khz_imu_gives_the_same_flight_for_more_cycles():
    def fly(imu_rate):
        with Rig(QUICK | {"sim.rate": 1000, DEVICES + "imu.rate": imu_rate}) as rig:
            rig.fly(20)
            return Rotation(rig.sim.vehicles["spacecraft"].attitude), np.median(rig.cycles)

    (slow, slow_cycles), (fast, fast_cycles) = fly(100), fly(1000)
    assert (slow.inverse() * fast).turn().norm() < math.radians(0.5)
    assert fast_cycles > slow_cycles


def test_the_payload_stays_at_a_commanded_length_though_the_winch_stops_on_the_way():
    drifting = {
        DEVICES + "imu": False,
        DEVICES + "camera": False,
        SETTINGS + "tether_length": False,
    }
    drifting["vehicles.spacecraft.angular_velocity"] = [0, 0, 0]
    with Rig(NO_HOPPER | drifting | fault("winch", "off", 20, 21), loss=0.1) as rig:
        rig.fly(2)
        rig.send("reel_to", length=21.0)
        rig.send("reel_to", length=4.0)
        rig.fly(300)
        line = rig.sim.streams["tethers/line"]
        (last,) = line.read(line.count - 1)
        assert (rig.telemetry["status"].winch, rig.telemetry["status"].refused) == (Reel.HOLDING, 1)
        assert (last["length"], last["span"]) == pytest.approx((4, 4), abs=0.1)


def test_the_hopper_pushes_again_after_a_lost_command_and_hops_again_from_where_it_lands():
    lost = {"device": "hopper.foot", "fault": "dropout", "at": 0, "until": 10}
    gentle = {SETTINGS + "hop_speed": 0.012, "events.lost": lost, "sim.rate": 10}
    with Rig(NO_SPACECRAFT | gentle) as rig:
        hopper = rig.sim.vehicles["hopper"].body_fixed
        rig.fly(10)
        assert np.linalg.norm(hopper.velocity) < 1e-6
        rig.fly(20)
        rig.send("hop", speed=0.02, elevation=1.2, heading=0.0)
        hopper = rig.sim.vehicles["hopper"]
        assert np.linalg.norm(hopper.body_fixed.velocity) == pytest.approx(0.012, rel=0.1)
        while rig.telemetry["status"].hops < 2 and rig.sim.time < 2000:
            rig.fly(1)
        assert rig.telemetry["status"].hopper == Leap.FLYING and rig.sim.time > 200
        assert np.linalg.norm(hopper.body_fixed.velocity) == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({SETTINGS + "station_range": 200}, "station_range: must be at least"),
        ({SETTINGS + "tether_length": 25}, "tether_length: the tether is 20 m"),
        (NO_SPACECRAFT | {"vehicles.hopper.devices.foot": False}, "nothing to fly"),
    ],
)
def test_a_plan_that_cannot_be_flown_is_refused(overrides, message):
    with pytest.raises(SettingsError, match=message):
        Mission(data_sheet(rt_sim.load("prox_ops", overrides)))


def test_a_spacecraft_and_a_hopper_that_each_know_the_shape_can_be_saved():
    finders = {"fix": "position_fix", "tracker": "star_tracker"}
    devices = {f"vehicles.hopper.devices.{name}.type": kind for name, kind in finders.items()}
    kept = KeptMission(data_sheet(rt_sim.load("prox_ops", devices)))
    assert kept.mission.spacecraft.navigator
    kept.mission.journey.miss = 12.5
    kept.restore(kept.save())
    assert kept.mission.journey.miss == 12.5
