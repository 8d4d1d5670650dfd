"""Tests as you would write them for your flight software: pytest examples/test_detumble.py"""

from collections.abc import Callable

from rt_sim import Testbed

ERROR = "angle(truth.sat.attitude, [0.8, 0.2, -0.4, 0.4])"


def test_it_points_through_a_tracker_outage(testbed: Callable[..., Testbed]) -> None:
    bed = testbed("detumble", settings={"sim.duration": "3 min"})
    bed.wait_until(f"{ERROR} < '0.05 deg'", timeout="1 min")
    bed.inject(device="sat.tracker", fault="off", duration="30 s")
    bed.run_for("30 s")
    assert bed.value(f"{ERROR} < '0.5 deg'")


def test_it_stops_the_spin_over_a_lossy_link(testbed: Callable[..., Testbed]) -> None:
    bed = testbed("detumble", settings={"bench.link.address": "udp"})
    bed.inject(link="main", fault="drop", probability=0.3)
    assert bed.wait_until("norm(truth.sat.angular_velocity) < '0.5 deg/s'", timeout="20 s") < 10
