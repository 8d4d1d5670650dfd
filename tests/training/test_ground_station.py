"""What a trainee sees and sends, through the light time and the outages."""

import contextlib
import random

import numpy as np
import pytest

import rt_sim
from rt_sim.core.errors import InputError
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.replay import replay
from rt_sim.training.archive import Archive
from rt_sim.training.score import result_of
from rt_sim.training.standings import Standings
from tests.training.school import write_lesson


@pytest.fixture
def train(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **keys: stack.enter_context(
            rt_sim.train(write_lesson(tmp_path, **keys), out=tmp_path / "run")
        )


def test_a_distance_is_its_light_time(train):
    assert train(distance="1 au").lesson.light_time == pytest.approx(499.004784, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_only_what_has_had_time_to_come_down_and_met_no_outage_is_seen(train, seed):
    draw = random.Random(seed)
    delay = draw.choice([0, 1.37, 7.5])
    spans = [(draw.randrange(1, 50), draw.randrange(1, 9)) for _ in range(3)]
    outages = {f"o{i}": {"at": at, "duration": length} for i, (at, length) in enumerate(spans)}
    desk = train(delay=delay, outages=outages, camera=True)
    desk.run_for(60)
    desk.finish()

    def heard(stamps, lag, now):
        arrivals = [(round(t + lag, 6), t) for t in stamps]
        return [t for a, t in arrivals if a <= now and not any(s < a <= s + n for s, n in spans)]

    with Archive(desk.log.parent) as archive:
        feed, index = archive.downlink, archive.log.cameras["sat.camera"].read()
        assert set(feed.tables) == {"telemetry/tank", "telemetry/acknowledgement"}
        for now in [draw.uniform(0, 60) for _ in range(60)]:
            expected = heard([step / 5 for step in range(300)], delay, now)
            row = feed.latest("telemetry/tank", now)
            assert ([] if row is None else [row["clock"]]) == expected[-1:]
            seen = [t for block in feed.blocks("telemetry/tank", 0, now) for t in block["clock"]]
            assert seen == expected
            pictures = heard(index["t"].tolist(), delay + 0.5, now)
            assert [*(feed.newest_picture("sat.camera", now) or ())][1:] == pictures[-1:]
            if (number := draw.randrange(len(index))) in np.searchsorted(index["t"], pictures):
                assert feed.picture("sat.camera", number, now).shape == (24, 32)
            else:
                with pytest.raises(InputError, match="no picture"):
                    feed.picture("sat.camera", number, now)


def test_a_command_takes_the_delay_to_arrive_and_its_answer_as_long_again(train):
    desk = train(delay=2.5, outages={"gap": {"at": 20, "duration": 4}})
    desk.run_for(1.06)
    desk.command("fill", level="150 cm")
    desk.command("fill", level=-4.5)
    assert desk.wait_until("telemetry.tank.level == 1.5") == pytest.approx(3.6, abs=0.03)
    assert [command["status"] for command in desk.look()["commands"]] == ["sent", "sent"]
    desk.run_for(16 - desk.time)
    desk.command("fill", level=0.7)  # It arrives, and its answer meets the outage.
    desk.run_for(5)
    desk.command("fill", level=0.9)
    assert desk.look()["signal"] is False
    desk.run_for(10)
    view = desk.look()
    assert [command["stages"] for command in view["commands"]] == [
        {"sent": 1.06, "accepted": 6.1, "done": 6.1},
        {"sent": 1.06, "refused": 6.1},
        {"sent": 16},
        {"sent": 21, "lost": 21},
    ]
    assert view["telemetry"]["tank"]["level"] == 0.7


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("fill", {"level": 5.1}, "level"),
        ("fill", {"level": "2 kg"}, "level"),
        ("fill", {"level": float("nan")}, "level"),
        ("fill", {"levle": 1}, 'did you mean "level"'),
        ("fil", {}, 'did you mean "fill"'),
        ("dump", {}, "must be confirmed: It cannot be filled again"),
    ],
)
def test_a_command_that_is_wrong_or_unconfirmed_never_leaves(train, name, arguments, words):
    desk = train()
    with pytest.raises(InputError, match=words):
        desk.command(name, **arguments)
    desk.run_for(1)
    assert desk.look()["commands"] == []


def test_an_alarm_stays_until_it_is_both_cleared_and_acknowledged_and_lateness_costs(train):
    low = {"when": "telemetry.tank.level < '-0.5 m'", "text": "Low", "level": "caution"}
    goal = {"at_end": "telemetry.tank.level", "below": 0.1, "points": 3}
    wish = {"eventually": "telemetry.tank.level > 4"}
    score = {"acknowledge_within": 5, "penalty": 0.04, "pass_mark": 0.71}
    desk = train(delay=1, alarms={"low": low}, objectives={"a": goal, "b": wish}, score=score)
    desk.command("fill", level=3)
    desk.run_for(1.9)
    assert desk.look()["alarms"] == []
    desk.run_for(0.2)
    (alarm,) = desk.look()["alarms"]
    assert (alarm["name"], alarm["raised"]) == ("tank.level", 2)
    assert alarm["text"] == "3 m; the alarm is for below -1 m or above 2 m"
    desk.command("fill", level=-0.7)
    desk.run_for(5.9)
    first, second = desk.look()["alarms"]
    assert (first["cleared"], second["raised"], second["level"]) == (4.2, 4.2, "caution")
    desk.acknowledge()
    assert [alarm["name"] for alarm in desk.look()["alarms"]] == ["low"]
    desk.command("dump", confirmed=True)
    desk.run_for(3)
    assert desk.look()["alarms"] == []
    assert desk.result()["passed"] is None
    desk.run_for(49)
    result = desk.result()
    assert (result["late_alarms"], result["score"], result["passed"]) == (
        ["tank.level"],
        0.71,
        True,
    )


def test_the_stick_acts_after_the_delay_for_as_long_as_it_is_held(train):
    desk = train(delay=1)
    desk.stick(turn=(0, 0, 0.5))
    desk.run_for(4)
    desk.stick()
    desk.run_for(4)
    desk.finish()
    with Log(desk.log) as log:
        sent = log.tables["ground/stick"].read()
        speed = log.tables["devices/sat/wheel"].read()["speed"][-1]
    assert sent["t"][[0, -1]] == pytest.approx([1, 5]) and np.diff(sent["t"]).max() < 0.21
    assert speed == pytest.approx(0.5e-4 * 4 / 5e-5, rel=0.01)


def test_a_rewind_brings_back_the_alarms_and_all_that_was_on_its_way(train):
    fault = {"at": 9, "device": "sat.wheel", "fault": "off"}
    desk = train(delay=2, faults={"dead": fault}, outages={"gap": {"at": 12, "duration": 3}})
    desk.command("fill", level=3)
    desk.run_for(5)
    desk.command("fill", level=1)
    desk.run_for(1.1)
    saved, then = desk.checkpoint(), desk.look()
    assert then["alarms"] and then["commands"][1]["status"] == "sent"
    desk.run_for(10)
    later, digest = desk.look(), desk.sim.digest()
    desk.acknowledge()
    desk.command("dump", confirmed=True)
    desk.run_for(10)

    desk.rewind(saved)
    assert desk.look() == then
    desk.run_for(10)
    assert (desk.look(), desk.sim.digest()) == (later, digest)
    assert [each["fault"]["began"] for each in desk.result()["reactions"]] == [9]
    desk.finish()
    with Log(desk.log) as log:
        assert replay(log).first_difference is None


def test_another_runs_checkpoint_brings_its_alarms_and_its_outage(tmp_path):
    lesson = write_lesson(tmp_path, outages={"gap": {"at": 2, "duration": 9}})
    with rt_sim.train(lesson, out=tmp_path / "first") as desk:
        desk.command("fill", level=3)
        desk.run_for(3)
        saved = desk.checkpoint()
    with rt_sim.train(lesson) as desk:
        desk.rewind(saved)
        view = desk.look()
    assert ([alarm["name"] for alarm in view["alarms"]], view["signal"]) == (["tank.level"], False)


def test_a_rewind_lets_go_of_the_stick(train):
    desk = train()
    desk.stick(turn=(0, 0, 0.5))
    desk.run_for(2)
    saved = desk.checkpoint()
    desk.run_for(1)
    desk.rewind(saved)
    desk.run_for(3)
    desk.finish()
    with Archive(desk.log.parents[2]) as archive:
        assert archive.story_at(5).by_hand == [[0, 2]]


def test_the_propellant_used_counts_that_of_tanks(train):
    jet = {"type": "thruster", "thrust": 2, "specific_impulse": 70, "tank": "b"}
    sat = {"tanks": {"a": {"propellant": 1.5}, "b": {"propellant": 0.7}}, "devices": {"jet": jet}}
    leak = {"at": 0, "device": "sat.jet", "fault": "stuck_open"}
    desk = train(changes={"vehicles": {"sat": sat}}, faults={"leak": leak})
    desk.run_for(4)
    assert desk.result()["propellant"] == {"sat": pytest.approx(2 * 4 / 70 / 9.80665, rel=0.01)}


def test_the_standings_as_they_go_end_as_the_score_does(train):
    level = "telemetry.tank.level"
    objectives = {
        "kept": {"always": level, "below": 1.8},
        "broken": {"always": level, "below": 1, "after": 5, "until": 40},
        "reached": {"eventually": level, "above": 1},
        "missed": {"eventually": level, "above": 1, "until": 8},
        "ended": {"at_end": level, "near": 1.5, "within": 0.1},
    }
    desk = train(objectives=objectives)
    desk.run_for(10)
    desk.command("fill", level=1.5)
    desk.run_for(50)
    desk.finish()
    with Archive(desk.log.parent) as archive:
        standings = Standings(archive)
        states = {t: [s.state for s in standings.at(t)] for t in (2, 9, 30, 60, 7)}
        assert [s.since for s in standings.at(60)] == [60, 10.2, 10.2, 8, 60]
        verdicts = [result.passed for _, result in result_of(archive).objectives]
    assert states[2] == ["holding", "waiting", "open", "open", "open"]
    assert states[7] == ["holding", "holding", "open", "open", "open"]
    assert states[30] == ["holding", "failed", "met", "failed", "holding"]
    assert [state == "met" for state in states[60]] == verdicts == [True, False, True, False, True]
