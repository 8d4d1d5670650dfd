import contextlib
import csv
import dataclasses
import gzip
import json
import re
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from playwright.sync_api import expect
from scipy import stats
from scipy.spatial.transform import Rotation

from benchmarks.operating import Operated
from rt_sim.scenario.toml_files import shipped
from tools.campaign.coordinator import Coordinator
from tools.campaign.flight import Pilot
from tools.campaign.plan import Plan
from tools.campaign.schema import Campaign
from tools.campaign.store import read_results

BIN = Path(sys.executable).parent
SLOW = {"changes": {"vehicles.ball.forces.weight.pause": 0.01}}


def outcome_of(folder):
    results = read_results(Path(folder) / "results.h5")
    values = {(k, n): v.tobytes() for k, s in results.sheets.items() for n, v in s.values.items()}
    return values, results.cases["digest"].tolist(), results.reasons


def lines_in(folder):
    journal = folder / "cases.journal"
    return len(journal.read_bytes().splitlines()) if journal.exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextlib.contextmanager
def started(*words, **more):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in words], **quiet, **more) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_problem_with_a_known_answer_gives_it_and_any_case_flies_again(campaign, written):
    summary = campaign(written(cases=400), "--out", "a")
    assert summary["interval"][0] < stats.norm(2.5, 0.5).sf(2) < summary["interval"][1]
    with h5py.File("a/results.h5") as file:
        up, height = file["inputs/up"][:], file["metrics/height"][:]
        assert height == pytest.approx(2 * up - 4, abs=1e-12)
        assert file["envelopes/height"][:, 50] == pytest.approx(up - 1, abs=1e-12)
        assert (file["success"][:] == (up > 2)).all() and file["inputs/up"].attrs["unit"] == "m/s"
        assert (file["metrics/fix"][:, 2] - height).std() == pytest.approx(1, rel=0.15)
        digest = file["cases"]["digest"][123].decode()
    again = campaign("a", "--case", 123)
    assert (again["state_digest"], again["equals_campaign"]) == (digest, True)
    assert Path("a/cases/123/report.html").exists()

    walls = read_results(Path("a/results.h5")).cases["wall"]
    judged = campaign("a", "--set", "criteria.light=inputs.mass < '1 kg'")
    mass = read_results(Path("a/results.h5")).column("inputs", "mass")
    assert judged["succeeded"] == ((up > 2) & (mass < 1)).sum()
    assert (read_results(Path("a/results.h5")).cases["wall"] == walls).all()


def test_any_cluster_gives_the_same_results_even_if_a_worker_is_killed(campaign, written, tmp_path):
    file = written(**SLOW)
    campaign(file, "--out", "one", "--workers", 1, "--set", "cases=15")
    campaign(file, "--out", "one", "--workers", 1)
    campaign(file, "--out", "two", "--workers", 2)
    assert outcome_of("one") == outcome_of("two") and len({*outcome_of("two")[1]}) == 40

    local, note = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"], tmp_path / "s.json"
    with contextlib.ExitStack() as stack:
        words = ["--port", 0, "--no-dashboard", "--scheduler-file", note]
        stack.enter_context(started(BIN / "dask", "scheduler", *local, *words))
        wait_until(lambda: note.exists() and note.read_text().endswith("}"))
        address, workers = json.loads(note.read_text())["address"], []
        for name in "ab":
            (folder := tmp_path / name).mkdir()
            words = ["--nthreads", 1, "--no-nanny", "--no-dashboard", "--local-directory", folder]
            workers.append(
                stack.enter_context(
                    started(BIN / "dask", "worker", address, *local, *words, cwd=folder)
                )
            )
        far = stack.enter_context(
            started(BIN / "neohil", "campaign", file, "--out", "far", "--scheduler", address)
        )
        wait_until(lambda: [*tmp_path.glob("[ab]/**/models.py")])
        (tmp_path / "mine/models.py").unlink()  # So the workers have only what was sent to them.
        wait_until(lambda: lines_in(tmp_path / "far") > 8)
        workers[0].kill()
        assert far.wait(120) == 0
    assert outcome_of("far") == outcome_of("one")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_campaign_goes_on_and_repeats_no_case(campaign, written, tmp_path, blow):
    file, folder = written(**SLOW), tmp_path / "a"
    with started(BIN / "neohil", "campaign", file, "--out", folder, "--workers", 2) as process:
        wait_until(lambda: lines_in(folder) > 4)
        own = psutil.Process(process.pid)
        addresses = {each.laddr.ip for each in own.net_connections() if each.status == "LISTEN"}
        family = own.children(recursive=True)
        family[-1].kill()
        wait_until(lambda: lines_in(folder) > 12)
        process.send_signal(blow)
        assert process.wait(60) == (130 if blow == signal.SIGINT else -blow)
    assert addresses == {"127.0.0.1"}
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    with (folder / "cases.journal").open("a") as journal:
        journal.write('{"case": 39, "wa')
    before = read_results(folder / "results.h5")
    assert 12 < before.is_flown.sum() < 40
    assert campaign(folder)["flown"] == 40
    after = read_results(folder / "results.h5")
    assert (
        after.cases[before.is_flown] == before.cases[before.is_flown]
    ).all() and not after.reasons
    assert after.column("metrics", "height") == pytest.approx(2 * after.column("inputs", "up") - 4)


def test_a_case_that_breaks_is_a_failure_with_its_reason_and_changes_are_refused(campaign, written):
    moods = {"mood": {"key": "vehicles.ball.forces.weight.mood", "each": [0, 1, 2, 3, 0]}}
    names = {"name": {"key": "description", "each": ["=1+1"]}}
    summary = campaign(written(moods | names, cases=5, timeout=2, criteria={}), "--out", "a")
    assert (summary["status"], summary["flown"], summary["succeeded"]) == (1, 5, 2)
    rows = [*csv.DictReader(Path("a/cases.csv").read_text().splitlines())]
    for row, words in zip(rows, ("", "status 11", "it hung", "ValueError", ""), strict=True):
        assert words in row["reason"] and row["outcome"] == ("broken" if words else "completed")
    assert rows[0]["inputs.name"] == "'=1+1"

    assert "its seed changed" in campaign("a", "--set", "seed=6")["error"]
    with Path("mine/models.py").open("a") as file:
        file.write("# Another line\n")
    assert "a file that it reads" in campaign("a")["error"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"inputs": {"a": {"key": "vehicles.ball.mas", "uniform": [1, 2]}}}, 'inputs.a: .*"mass"'),
        ({"inputs": {"a": {"key": "vehicles.bal.position[0]", "uniform": [1, 2]}}}, "inputs.a.key"),
        ({"inputs": {"a": {"key": "sim.duration", "uniform": ["1 m", "2 m"]}}}, "is a length"),
        ({"inputs": {"a": {"key": "sim.duration", "uniform": ["1 s", 2]}}}, "units of one kind"),
        ({"inputs": {"a": {"key": "sim.duration", "uniforn": [1, 2]}}}, 'did you mean "uniform"'),
        (
            {"inputs": {"a": {"key": "contact.law", "choice": ["rigid", "rigd"]}}},
            "inputs.a: contact",
        ),
        ({"metrics": {"m": {"most": "truth.ball.positon.z"}}}, r"metrics\.m\.most: .*position"),
        ({"metrics": {"m": {"events": "tuch"}}}, 'did you mean "touch"'),
        ({"metrics": {"m": {"events": "deadline miss"}}}, "only some misses; use count"),
        ({"criteria": {"c": "metrics.hight > 0"}}, r"criteria\.c: .*height"),
        ({"criteria": {"c": "metrics.height > '1 s'"}}, r"criteria\.c"),
        ({"changes": {"sim.rat": 1}}, r"changes\.sim\.rat"),
        ({"scenario": "prox_op"}, 'scenario: .*"prox_ops"'),
    ],
)
def test_a_mistake_is_refused_before_any_case(campaign, written, keys, words):
    summary = campaign(written(**keys), "--out", "a")
    assert summary["status"] == 2 and not Path("a").exists()
    assert re.search(r"c\.toml: .*" + words, summary["error"])


def test_rows_of_a_sheet_and_each_kind_of_metric(campaign, written, tmp_path):
    (tmp_path / "mine/rows.csv").write_text("Throws\nup (cm/s);\n250,5;\n\n100;\n")
    up, z = {"up": {"key": "vehicles.ball.velocity[2]", "column": "up"}}, "truth.ball.position.z"
    metrics = {key: {key: z, "after": 1} for key in ("first", "most", "least", "mean", "at_end")}
    metrics["count"] = {"count": f"{z} > 0.5"}
    metrics["when"] = {"first": "t", "where": f"{z} < -1"}
    metrics["faults"], metrics["fault_at"] = {"events": "fault"}, {"event_time": "fault"}
    changes = {"events.off": {"at": 1.5, "device": "ball.fix", "fault": "off"}}
    campaign(
        written(up, cases=None, rows="rows.csv", metrics=metrics, criteria={}, changes=changes),
        "--out",
        "a",
    )
    found = np.array([*read_results(Path("a/results.h5")).sheets["metrics"].values.values()]).T
    expected = [
        [1.505, 1.505, 1.01, 1.2575, 1.01, 2, np.nan, 1, 1.5],
        [0, 0, -2, -1, -2, 0, 2, 1, 1.5],
    ]
    assert found == pytest.approx(np.array(expected), nan_ok=True)


def test_its_results_never_replace_the_sheet_of_its_cases(campaign, written, tmp_path):
    (sheet := tmp_path / "mine/cases.csv").write_text("up\n3\n")
    up = {"up": {"key": "vehicles.ball.velocity[2]", "column": "up"}}
    summary = campaign(written(up, cases=None, rows="cases.csv"), "--out", "mine")
    assert (sheet.read_text(), summary["status"]) == ("up\n3\n", 2)


def test_a_metric_of_two_devices_commands_follows_them_in_time(written):
    changes = {"sim.duration": 4}
    for name, commands in {"a": {0: 0.1, 3: 0.3}, "b": {0: 0.01, 1: 0.02}}.items():
        changes[f"vehicles.ball.devices.{name}"] = {"type": "thruster", "thrust": 1}
        for t, length in commands.items():
            event = {"at": t, "device": f"ball.{name}", "command": {"on_time": length}}
            changes[f"events.{name}{t}"] = event
    both = "commands.ball.a.on_time + commands.ball.b.on_time"
    keys = {"metrics": {"last": {"at_end": both}}, "envelopes": {"both": both}, "criteria": {}}
    plan = Plan(written(changes=changes, envelope_points=5, **keys))
    row = Pilot(plan.parcel).fly(plan.case(0))
    assert row["metrics"]["last"] == pytest.approx(0.32)
    assert row["envelopes"]["both"] == pytest.approx([0.11, 0.12, 0.12, 0.32, 0.32])


def ball_of(file):
    plan = Plan(file)
    return Pilot(plan.parcel).load(plan.case(0))[0].vehicles["ball"], plan.sampler.values(0)


@pytest.mark.parametrize("nominal", [0.5, -0.5, 0])
def test_a_varied_angle_turns_about_the_axis_that_was_written(written, nominal):
    changes = {"vehicles.ball.attitude": {"axis": [2, -3, 6], "angle": nominal}}
    angle = {"angle": {"key": "vehicles.ball.attitude.angle", "each": [-0.7]}}
    turn = Rotation.from_quat(
        ball_of(written(angle, changes=changes))[0].attitude, scalar_first=True
    )
    assert turn.as_rotvec() == pytest.approx([-0.2, 0.3, -0.6])


def test_no_input_undoes_another(written):
    inputs = {
        "axis": {"key": "vehicles.ball.attitude.axis", "direction": {}},
        "angle": {"key": "vehicles.ball.attitude.angle", "uniform": [1, 2]},
        "way": {"key": "vehicles.ball.velocity", "direction": {}},
    }
    changes = {"vehicles.ball.attitude": {"axis": [2, -3, 6], "angle": 0.5}}
    ball, drawn = ball_of(written(inputs, changes=changes))
    turn = Rotation.from_quat(ball.attitude, scalar_first=True).as_rotvec()
    assert turn == pytest.approx(drawn["angle"] * np.array(drawn["axis"]))
    assert ball.velocity == pytest.approx([*drawn["way"][:2], drawn["up"]])


@pytest.mark.parametrize("folder", ["/lab/", "C:\\lab\\", "\\\\server\\share\\"])
def test_files_from_any_system_are_unpacked_under_the_workers_folder(written, tmp_path, folder):
    files = {f"{folder}own.py": (0o644, b"Mine")}
    parcel = dataclasses.replace(Plan(written()).parcel, files=files, folders=())
    toml = parcel.unpacked(tmp_path / "w").localised(f"type = '{folder}own.py:Weight'")
    file, _, name = tomllib.loads(toml)["type"].rpartition(":")
    assert [*(tmp_path / "w").rglob("own.py")] == [Path(file)] and name == "Weight"


def test_closed_loop_cases_go_on_from_a_checkpoint(campaign, neohil, tmp_path):
    events = ["--set", "events.mid={ at = 4, checkpoint = true }", "--set", "checks=false"]
    assert (
        neohil("run", "hopper_at_rest", "--duration", "5", "--out", "r", "--no-report", *events)[0]
        == 0
    )
    Path("c.toml").write_text(
        """checkpoint = "r/checkpoints/mid.ckpt"
        changes.sim.duration = 30
        changes.events.hop = { at = 6, ground = "hop", arguments.speed = 0 }
        inputs.speed = { key = "events.hop.arguments.speed", grid = ["2 cm/s", "4 cm/s", 2] }
        metrics.speed = { most = "norm(truth.hopper.body_fixed.velocity)" }
        metrics.accepted = { at_end = "telemetry.status.accepted" }
        metrics.began = { first = "truth.hopper.t" }"""
    )
    assert campaign("c.toml", "--out", "a")["succeeded"] == 2
    metrics = read_results(Path("a/results.h5")).sheets["metrics"].values
    assert metrics["speed"] == pytest.approx([0.02, 0.04], rel=0.02)
    assert (metrics["accepted"].tolist(), metrics["began"].tolist()) == ([1, 1], [4, 4])
    assert campaign("a", "--case", 1)["equals_campaign"]


@pytest.mark.parametrize("name", shipped("campaigns"))
def test_a_shipped_campaign_loads(name):
    plan = Plan(name)
    scenario, _ = Pilot(plan.parcel).load(plan.case(plan.sampler.cases - 1))
    assert plan.sampler.cases >= 50 and scenario.name == plan.campaign.scenario


@pytest.mark.validate
@pytest.mark.parametrize("name", shipped("campaigns"))
def test_no_case_of_a_shipped_campaign_breaks(campaign, name):
    summary = campaign(name, "--out", "a")
    assert summary["status"] == 0 and summary["succeeded"] > 0


def test_the_manuals_campaign_has_no_mistake_and_its_keys_are_all_there(tmp_path):
    page = (Path(__file__).parents[3] / "docs/campaigns.md").read_text()
    (tmp_path / "c.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert (
        Coordinator(Plan(str(tmp_path / "c.toml"))).results.sheets["metrics"].units["slid"] == "m"
    )
    keys = {key for _, table in Campaign.tables() for key in table.known_keys()}
    assert {key for key in keys if not re.search(rf"[`\[ ]{key}\b", page)} <= {"description"}


def test_the_safety_map_and_the_browser(campaign, visit, tmp_path):
    grids = [word for k in "xz" for word in ("--set", f"inputs.{k}.grid=['-6 m', '6 m', 4]")]
    summary = campaign("cubesat_rain", "--out", "a", *grids)
    results = read_results(Path("a/results.h5"))
    table = np.loadtxt("a/map.csv", delimiter=",", skiprows=1)
    assert table[:5, :2].tolist() == [[-6, -6], [-2, -6], [2, -6], [6, -6], [-6, -2]]
    assert table[:, [2, 4]] == pytest.approx(table[:, :2], abs=2.5)
    assert (table[:, -1] == (results.column("metrics", "rest")[:, 2] > 0)).all()
    assert np.nanmin(results.terrain["heights"]) == pytest.approx(-13, abs=0.4)

    with Operated(tmp_path / "a") as console:
        page = visit(console, "engineer")
        expect(page.locator('[data-kind="safety"] .point')).to_have_count(16)
        page.get_by_label("Up", exact=True).select_option("metrics.bounces")
        expect(page.locator("#scatter")).to_contain_text("metrics.bounces")
        expect(page.locator("#kept")).to_have_text(
            f"16 of 16 cases; {summary['succeeded']} succeed"
        )
        page.get_by_label("Filter by").select_option("case")
        page.get_by_label("Least").fill("13")
        page.get_by_label("Most").fill("13")
        page.get_by_role("button", name="Add filter").click()
        expect(page.locator("#scatter .point")).to_have_count(1)
        page.locator("#scatter .point").click(force=True)
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Open case 13").click()
        expect(opened.value.get_by_role("heading", name="Touches")).to_be_visible(timeout=90_000)


def test_results_of_version_1_still_open(tmp_path):
    stored = Path(__file__).with_name("results-1.h5.gz")
    (tmp_path / "results.h5").write_bytes(gzip.decompress(stored.read_bytes()))
    results = read_results(tmp_path / "results.h5")
    assert results.summary()["flown"] == 4 and results.sheets["inputs"].units == {
        "x": "m",
        "z": "m",
    }
    assert results.column("metrics", "rest").shape == (4, 3) and "heights" in results.terrain
