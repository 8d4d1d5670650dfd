"""The contact switch, the harpoon, the flywheel, and friction that differs each way."""

import numpy as np
import pytest

from rt_sim.core.errors import InputError
from tests.devices.rig import MASS, SKEW, block, probe, quaternion, record
from tests.rigs import pulled, totals

HARPOON = {"type": "harpoon", "projectile_mass": 0.1, "speed": 60, "length": 3, "stiffness": 500}
HARPOON |= {"rewind_speed": 20, "max_tension": 9, "direction": [0, 0, -1]}


def above(folder, devices, height, law="rigid", **vehicle):
    tables = block(folder, gravity="none") | {"contact": {"law": law}}
    return probe(devices, position=[5, 3, 50 + height], tables=tables, **vehicle)


@pytest.mark.parametrize("law", ["compliant", "rigid"])
def test_a_switch_closes_for_its_own_collider_and_stays_so_for_its_hold(tmp_path, law):
    parts = {"foot": {"sphere": 0.1}, "mast": {"sphere": 0.1, "position": [0, 0, 1]}}
    switches = {name: {"type": "contact_switch", "collider": name, "hold": 0.2} for name in parts}
    sim = above(tmp_path, switches, 0.2005, law, colliders=parts, velocity=[0, 0, -0.2])
    foot, mast = record(sim, 1, "foot", "mast")
    assert foot["t"][foot["closed"]][[0, -1]] == pytest.approx([0.51, 0.71], abs=0.025)
    assert (foot["closings"][-1], mast["closings"][-1]) == (1, 0)


@pytest.mark.parametrize(("threshold", "closed"), [(1.19, True), (1.21, False)])
def test_a_switch_weighs_what_rests_on_it(tmp_path, threshold, closed):
    switch = {"s": {"type": "contact_switch", "threshold": threshold}}
    sim = above(tmp_path, switch, 0.1, collider={"sphere": 0.1}, forces=pulled([0, 0, -0.1]))
    assert record(sim, 1, "s")["closed"][-1] == closed


def test_a_switch_with_nothing_to_feel_is_refused():
    with pytest.raises(InputError, match="give that a collider"):
        probe({"s": {"type": "contact_switch"}})


@pytest.mark.parametrize(("height", "anchors"), [(2, True), (3.5, False)])
def test_a_harpoon_recoils_and_its_line_stops_the_vehicle_if_it_reached(tmp_path, height, anchors):
    sim = above(tmp_path, {"h": HARPOON}, height)
    sim.devices["probe.h"].command(fire=True, tension=3)
    sim.step(2)
    assert sim.vehicles["probe"].velocity == pytest.approx([0, 0, 6 / MASS])
    rows = record(sim, 1.5, "h")
    pulled_back = rows["tension"].sum() * 0.01 / MASS
    assert sim.vehicles["probe"].velocity[2] == pytest.approx(0.5 - pulled_back)
    assert (rows["tension"].max(), rows["tension"][-1]) == pytest.approx(
        (9, 3) if anchors else (0, 0)
    )


@pytest.mark.parametrize("until", [0.02, 0.0234, 0.0295])
def test_a_harpoon_that_goes_off_as_its_misfire_ends_has_the_same_recoil(until):
    dud = {"at": 0, "until": until, "device": "probe.h", "fault": "misfire"}
    sim = probe({"h": HARPOON}, tables={"events": {"dud": dud}})
    sim.devices["probe.h"].command(fire=True)
    rows = record(sim, 0.05, "h")
    assert rows["t"][rows["fired"]][0] == pytest.approx(0.03)
    assert sim.vehicles["probe"].velocity == pytest.approx([0, 0, 6 / MASS])


def test_a_harpoon_pulls_out_above_its_holding_force(tmp_path):
    sim = above(tmp_path, {"h": HARPOON | {"holding_force": 6}}, 2)
    sim.devices["probe.h"].command(fire=True, tension=3)
    rows = record(sim, 1, "h")
    assert 0 < rows["tension"].max() <= 6 and rows["tension"][-1] == 0


def test_a_braked_flywheel_gives_back_all_that_it_took():
    wheel = {"type": "flywheel", "inertia": 1e-3, "motor_torque": 2e-3, "brake_torque": 0.5}
    sim = probe({"w": wheel | {"attitude": quaternion(SKEW)}})
    sim.devices["probe.w"].command(speed=-5)
    rows = record(sim, 4, "w")
    assert rows["speed"][[100, -1]] == pytest.approx([-2, -5], rel=3e-3)
    assert np.linalg.norm(sim.vehicles["probe"].angular_velocity) > 4e-3
    sim.devices["probe.w"].command(brake=True)
    assert record(sim, 0.1, "w")["speed"][-1] == pytest.approx(0, abs=1e-9)
    assert totals(sim)["kinetic"] < 1e-18


@pytest.mark.parametrize(("rate", "friction"), [(0.3, 6), (-0.3, 0.5)])
def test_a_joints_friction_may_differ_each_way(rate, friction):
    link = {"joint": "prismatic", "mass": 4, "inertia": [1, 1, 1], "friction": [6, 0.5]}
    sim = probe({}, links={"slide": link | {"initial_rate": rate}})
    stop = record(sim, 3, "links/probe/slide")["joint"][-1]
    assert stop == pytest.approx(np.sign(rate) * 3 * rate**2 / (2 * friction), rel=2e-3)
