import math

import numpy as np
import pytest

from actuators.anchoring import PHASES
from rt_sim.core.errors import InputError
from tests.surface.yard import TOP, sled, soil, yard

AREA = math.pi * 0.019**2 / 4


def rig(device, ground=(), gravity=0, mass=1e9, height=0.5, **keys):
    vehicle = sled(False, [0.1, -0.2, height], [0, 0, 0], mass=mass) | {"devices": {"it": device}}
    soils = soil("hard_crust", radius=20, **{"depth": 8, **dict(ground)})
    sim = yard(200, gravity, soils=soils, vehicles={"rig": vehicle | keys})
    return sim, sim.devices["rig.it"]


def spike(dive=45, **keys):
    across, down = math.cos(math.radians(dive)), math.sin(math.radians(dive))
    return {
        "extends": "champollion_spike",
        "direction": [0.6 * across, 0.8 * across, -down],
        **keys,
    }


def shot(device, *more, **keys):
    sim, anchor = rig(device, *more, **keys)
    anchor.command(fire=True)
    sim.step(20)
    return sim, anchor


def phase(anchor):
    return PHASES[anchor.output.phase]


def most_pull(sim, anchor, **command):
    anchor.command(tension=1e9, **command)
    sim.step(900)
    return anchor.stream.read()["tension"].max()


@pytest.mark.parametrize(
    ("speed", "strength", "dive"), [(100, 1e7, 45), (200, 1e7, 45), (150, 2e6, 90)]
)
def test_a_spikes_depth_is_that_of_poncelets_closed_form(speed, strength, dive):
    _, anchor = shot(spike(dive, speed=speed, length=20), {"strength": strength})
    expected = math.log1p(0.5 * 1500 * speed**2 / strength) / (2 * AREA * 0.5 * 1500)
    assert phase(anchor) == "anchored"
    assert anchor.output.depth == pytest.approx(expected, rel=1e-4)


def test_a_shallow_shot_ricochets_below_the_angle_at_which_its_lift_turns_it():
    # With no strength its path's curvature does not depend on its speed.
    curvature = AREA * 0.5 * 1500 / (math.pi * math.tan(math.radians(15)))
    critical = math.degrees(math.acos(math.exp(-curvature * 2 * 0.019)))
    ends = [
        phase(shot(spike(critical * share, length=20), {"strength": 1}, height=0.1)[1])
        for share in (0.3, 0.97, 1.03)
    ]
    assert ends == ["ricocheted", "ricocheted", "anchored"]
    assert phase(shot(spike(6, length=20), height=0.1)[1]) == "ricocheted"


def test_it_stops_at_the_bedrock_glances_off_bare_rock_and_misses_the_sky():
    assert shot(spike(30), {"depth": 0.2})[1].output.depth == pytest.approx(0.4, rel=1e-4)
    assert phase(shot(spike(), position=[30, 0, TOP + 0.5])[1]) == "ricocheted"
    assert phase(shot(spike(-10))[1]) == "missed"


@pytest.mark.parametrize(
    ("keys", "impulse"), [({}, 150), ({"extends": "tripod_anchor"}, 24 * 0.75**0.5)]
)
def test_the_recoil_and_its_torque_act_on_the_vehicle(keys, impulse):
    place, way = np.array([0.2, -0.1, 0.05]), np.array([0.6, 0.8, -1]) / math.sqrt(2)
    sim, _ = shot(spike(position=place.tolist(), **keys), mass=1e4)
    assert sim.vehicles["rig"].velocity == pytest.approx(-impulse * way / 1e4, rel=1e-5)
    turning = np.cross(place, -impulse * way) / 1e4
    assert sim.vehicles["rig"].angular_velocity == pytest.approx(turning, rel=1e-3)


WEAK = {"strength": 1e6, "cohesion": 1e4, "depth": 1}
LINE = {"max_tension": 1e6, "stiffness": 1e6, "rewind_speed": 0.4, "length": 1.2, "speed": 30}


def test_it_holds_by_its_skin_and_its_barbs_and_is_retrieved_once_they_fold():
    skin = 0.3 * 1e4 * math.pi * 0.019 * 0.25
    sim, anchor = shot(spike(90, **LINE), WEAK, height=0.2)
    assert most_pull(sim, anchor) == pytest.approx(skin + 6e-4 * 1e6, rel=0.01)
    assert PHASES.index("pulled_out") in anchor.stream.read()["phase"]
    sim, anchor = shot(spike(90, **LINE), WEAK, height=0.2)
    assert most_pull(sim, anchor, fold=True) == pytest.approx(skin, rel=0.01)
    sim.step(200)
    assert (phase(anchor), anchor.output.length, anchor.output.depth) == ("retrieved", 0, 0)


def test_it_holds_more_across_its_shaft_than_along_it():
    sim, anchor = shot(spike(90, **LINE | {"length": 2}), WEAK, height=0.2)
    sim.model.forest.states[0].at.position = (0.7, 0.4, TOP)
    across = (math.sqrt(2) - 1) * 0.019 * 0.25 * 1e6
    assert most_pull(sim, anchor) == pytest.approx(across, rel=0.01)


def test_splayed_legs_hold_more_than_the_same_legs_side_by_side():
    pulls = [
        most_pull(*shot(spike(90, extends="tripod_anchor", splay=splay, **LINE), WEAK, height=0.2))
        for splay in (0, 0.6)
    ]
    assert pulls[0] == pytest.approx(3 * (0.3 * 1e4 * math.pi * 0.01 * 0.15 + 200), rel=0.01)
    assert pulls[1] > 1.1 * pulls[0]


def test_a_pull_that_it_can_bear_does_not_move_it():
    sim, anchor = shot(spike())
    depth = anchor.output.depth
    anchor.command(tension=450)
    sim.step(900)
    assert (anchor.output.tension, anchor.output.depth) == (pytest.approx(450, rel=1e-3), depth)


SCREW = {"extends": "helical_anchor", "direction": [0, 0, -1], "shaft_length": 0.1}
SOFT = {"strength": 3e4, "cohesion": 2e3}


def test_a_screw_advances_by_its_pitch_holds_by_its_cone_and_unscrews():
    line = {"stiffness": 1e5, "rewind_speed": 0.2, "length": 0.5}
    sim, screw = rig(SCREW | line, SOFT, height=0.2)
    screw.command(speed=math.tau)
    sim.step(600)
    assert screw.output.depth == pytest.approx(3 * 0.02, rel=1e-3)
    torques = screw.stream.read()["torque"]
    assert sim.vehicles["rig"].angular_velocity[2] == pytest.approx(
        torques.sum() / 200 / 1e9, rel=0.01
    )
    screw.command(speed=-math.tau)
    sim.step(610)
    assert phase(screw) == "stowed"
    screw.command(speed=10 * math.tau)
    sim.step(110)
    first = screw.stream.count
    screw.command(tension=1e9)
    sim.step(800)
    cone = 2e3 * math.pi * 0.1 * (2 * 0.03 + 0.1 * math.tan(math.radians(30)))
    skin = 0.3 * 2e3 * math.tau * 0.003 * 0.1
    assert screw.stream.read(first)["tension"].max() == pytest.approx(cone + skin, rel=0.01)


def test_a_screw_turns_a_free_vehicle_instead_and_stalls_in_hard_ground():
    sim, screw = rig(
        SCREW | {"stiffness": 100, "damping": 0}, SOFT, mass=1e6, height=0.2, inertia=[0.01] * 3
    )
    screw.command(speed=2)
    sim.step(900)
    assert sim.vehicles["rig"].angular_velocity[2] == pytest.approx(2, rel=0.01)
    assert screw.output.depth < 0.2 * 0.02 * 2 * 4.5 / math.tau
    sim, screw = rig(SCREW | {"max_torque": 8}, height=0.2)
    screw.command(speed=6)
    sim.step(900)
    assert screw.output.torque == 8 and screw.output.depth < 0.01


@pytest.mark.parametrize(
    ("device", "key"),
    [
        (spike(stiffness=1e9), "stiffness"),
        (spike(damping=1e9), "damping"),
        (SCREW | {"radius": 1e-3}, "shaft_radius"),
    ],
)
def test_bad_parameters_are_refused_by_their_keys(device, key):
    with pytest.raises(InputError) as refusal:
        rig(device, mass=100)
    assert refusal.value.key == f"vehicles.rig.devices.it.{key}"
