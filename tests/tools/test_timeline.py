"""The report's timeline of tasks, against a schedule worked out by hand."""

import numpy as np
import pytest

from rt_sim.runtime.log_reader import Log
from tools.report.page import write_report
from tools.report.timeline import timelines

SOFTWARE = """
from fsw_bridge.client import connect
with connect() as testbed:
    testbed.declare_task("slow", 0.4, 1, 0.15)
    testbed.declare_task("fast", 0.1, 2)
    for step in testbed.steps():
        for job in step.jobs():
            job.cycles = {"fast": 3_000_000, "slow": 12_000_000}[job.name]
"""


def test_a_pre_empted_job_is_drawn_in_its_pieces_and_its_miss_is_marked(testbed, tmp_path):
    bed = testbed("wheel_turn", settings={"flight_software.command": ["{python}", "-c", SOFTWARE]})
    bed.run_for(0.4)
    tasks = bed.finish()["processor"]["tasks"]
    with Log(bed.log) as log:
        (view,) = timelines(log, tasks)
    _, fast, slow = view.lanes
    assert (view.start, fast.name, fast.misses) == (0, "fast", [])
    assert np.multiply(slow.running, view.length) == pytest.approx(
        np.array([[0.03, 0.1], [0.13, 0.18]])
    )
    assert np.multiply(slow.misses, view.length) == pytest.approx([0.15])
    write_report(bed.log, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "as the flight software declared them" in page
    assert '<svg class="timeline"' in page
    assert "<td>180 ms" in page
