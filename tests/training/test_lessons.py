"""Each shipped lesson is passed by an operator who has only its briefing and a trainee's view."""

import numpy as np
import pytest

import rt_sim
from rt_sim.scenario.toml_files import shipped
from tests.conftest import some_slow


def first_approach(view, desk):
    if view["telemetry"].get("status", {}).get("mode") == "station" and not view["commands"]:
        desk.command("go_to", range="1200 m", phase="28 deg")


def stuck_thruster(view, desk):
    if view["alarms"] and not view["commands"]:
        impulses = view["telemetry"]["unplanned_impulse"]
        culprit = max(impulses.keys() - {"t"}, key=impulses.get)
        desk.command("isolate", thruster=culprit, confirmed=True)


def deploy(view, desk):
    if not view["commands"]:
        desk.command("manual")
        desk.command("reel_to", length="20 m", confirmed=True)


def tether_swing(view, desk):
    deploy(view, desk)
    if len(view["commands"]) == 2 and any(view["time"] > a["raised"] + 40 for a in view["alarms"]):
        desk.command("nudge", velocity=view["telemetry"]["tether"]["swing"], confirmed=True)


def hop_to_site(view, desk):
    if "status" in view["telemetry"] and not view["commands"]:
        speed = np.interp(10.0, [5.2, 8.0, 11.5, 15.7], [0.020, 0.025, 0.030, 0.035])
        desk.command("hop", speed=speed, elevation="45 deg", heading=0, confirmed=True)


def take_a_sample(view, desk):
    if not view["commands"]:
        plan = {"speed": 2, "height": 15, "wait": True, "mass": 0.2, "time": 26}
        desk.command("touch_and_go", confirmed=True, **plan)
    elif len(view["commands"]) == 1 and view["time"] > 16 * 60:
        sampling, site = view["telemetry"]["sampling"], view["telemetry"]["site"]
        if sampling["phase"] == "match" and sampling["arm_ready"] and site["miss"] < 0.5:
            desk.command("descend", confirmed=True)


def fly(lesson, operator):
    with rt_sim.train(lesson) as desk:
        while operator and desk.time < desk.sim.scenario.sim.duration:
            operator(desk.look(), desk)
            desk.acknowledge()
            desk.run_for(20)
        desk.run_for(desk.sim.scenario.sim.duration - desk.time)
        return desk.result()


LESSONS = some_slow(shipped("lessons"), "take_a_sample", "first_approach", "tether_swing")


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_scripted_operator_passes(lesson):
    result = fly(lesson, globals()[lesson])
    assert (result["passed"], result["score"], result["late_alarms"]) == (True, 1, [])


@pytest.mark.parametrize("lesson", LESSONS)
def test_doing_nothing_fails(lesson):
    result = fly(lesson, None)
    assert result["passed"] is False and result["score"] < 0.7


@pytest.mark.validate
def test_a_swing_that_is_left_alone_fails():
    result = fly("tether_swing", deploy)
    assert [objective["passed"] for objective in result["objectives"]] == [True, False, False]
    # 5 mN for 20 s, at a specific impulse of 60 s.
    assert result["propellant"]["payload"] == pytest.approx(0.1 / (60 * 9.80665), rel=1e-6)
