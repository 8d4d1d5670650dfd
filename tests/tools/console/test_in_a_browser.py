"""The pages, in real Chromium."""

import io
import os
import signal

import numpy as np
import PIL.Image
import psutil
import pytest
import tomli_w
from playwright.sync_api import expect

import rt_sim
from benchmarks.operating import Operated
from rt_sim.runtime.recording import Recording
from tests.runtime.benchtop import SATELLITE
from tests.training.school import write_lesson

expect.set_options(timeout=60_000)
MARKUP = '<img src="x" onerror="document.title = 1"> {{ 7 * 7 }} `${1}` </script>'


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def reds_and_blues(page):
    """Of the scene's pixels, below its caption."""
    picture = PIL.Image.open(io.BytesIO(page.locator(".scene").screenshot())).convert("RGB")
    return np.array(picture, int)[40:, :, ::2].T


def fly_to(console, t, rate=20):
    console.act("instructor", "step", frames=round((t - console.state()["time"]) * rate))
    return console.wait_for(lambda state: state["mode"] != "running")


def test_an_instructor_and_a_trainee_fly_an_exercise(visit, tmp_path):
    keys = ["--set", "lesson.faults.leak=false", "--set", "lesson.speed=64"]
    with Operated("stuck_thruster", *keys, "--out", tmp_path / "run") as console:
        instructor, trainee = visit(console, "instructor"), visit(console, "trainee")
        answers = []
        trainee.on("response", answers.append)
        expect(trainee.locator(".mode")).to_contain_text("FROZEN")
        fly_to(console, 30)
        tab(instructor, "Checkpoints")
        instructor.get_by_label("Name").fill("before the leak")
        press(instructor, "Save checkpoint")
        expect(instructor.locator(".sheet-checkpoints")).to_contain_text("before_the_leak")
        before = console.state()
        expect(trainee.locator(".time")).to_have_text("00:30.00")
        telemetry_before = trainee.locator(".sheet-telemetry").text_content()

        tab(instructor, "Faults")
        choose(instructor, "Device", "spacecraft.thruster_7")
        expect(instructor.get_by_label("Fault", exact=True)).to_have_value("stuck_open")
        instructor.get_by_label("value").fill("10 %")
        press(instructor, "Inject")
        expect(instructor.locator(".sheet-faults")).to_contain_text("SINCE 00:30")

        # The flight software knows at 33 s, and the ground 3 s later.
        assert fly_to(console, 35.5)["alarms"] == []
        tab(instructor, "Quantities")
        instructor.get_by_placeholder("Search names").fill("no command")
        instructor.locator('[data-chart="telemetry.health.unplanned_thrust"]').click()
        expect(instructor.locator(".readout").last).to_have_text("1")
        expect(trainee.locator(".time")).to_have_text("00:35.50")
        expect(trainee.locator(".sheet-alarms")).to_have_text("No alarms")
        press(instructor, "+1 s")
        expect(trainee.locator(".sheet-alarms")).to_contain_text("00:36▲ WARNINGhealth.unplanned")

        fly_to(console, 41)
        press(trainee, "Acknowledge")
        trainee.locator(".offer", has_text="isolate").click()
        choose(trainee, "thruster", "thruster_7")
        press(trainee, "Send")
        press(trainee, "Cancel")
        expect(trainee.locator(".dialog")).to_have_count(0)
        assert console.state()["commands"] == []
        press(trainee, "Send")
        press(trainee, "Confirm and send")
        expect(trainee.locator(".sheet-history")).to_contain_text("thruster_7→ SENT")
        fly_to(console, 50)
        expect(trainee.locator(".sheet-history")).to_contain_text("DONE")
        expect(trainee.locator(".sheet-alarms")).not_to_contain_text("unplanned_thrust")
        press(trainee, "Acknowledge")
        expect(instructor.locator(".sheet-alarms")).not_to_contain_text("unacknowledged")
        texts = [each.text() for each in answers if each.url.endswith("/view")] + trainee.received
        assert len(texts) > 10 and trainee.locator(".picture img").evaluate("e => e.naturalWidth")
        for secret in ("stuck", "truth.", "injected", "leak"):
            assert not any(secret in text for text in texts), secret

        trainee.close()
        press(instructor, "Run")
        expect(instructor.locator(".mode")).to_contain_text("OVER", timeout=180_000)
        expect(instructor.locator(".sheet-objectives .good")).to_have_count(4)
        instructor.goto(console.links["instructor"] + "debrief")
        expect(instructor.locator("#verdict")).to_have_text("Passed")
        expect(instructor.locator("#score")).to_have_text("100%")
        cells = instructor.locator("#reactions td").all_text_contents()
        assert cells[:5] == ["spacecraft.thruster_7: stuck_open", "00:30.0", "6 s", "5 s", "5 s"]

        instructor.goto(console.links["instructor"])
        trainee = visit(console, "trainee")
        expect(trainee.locator(".time")).to_have_text("05:00.00")
        tab(instructor, "Checkpoints")
        row = instructor.locator(".sheet-checkpoints > div", has_text="before_the_leak")
        row.get_by_role("button").click()
        expect(trainee.locator(".time")).to_have_text("00:30.00")
        expect(trainee.locator(".sheet-telemetry")).to_have_text(telemetry_before)
        expect(trainee.locator(".sheet-history")).to_have_text("No commands")
        assert console.state() == before
        assert fly_to(console, 45)["alarms"] == []
        assert console.close() == 130
    assert "from 05:00 to 00:30" in (tmp_path / "run/debrief.html").read_text()


def test_forms_the_stick_and_users_text(visit, tmp_path):
    lesson = write_lesson(tmp_path, title=MARKUP, briefing=MARKUP, solution=MARKUP)
    software = tmp_path / "software.py"
    software.write_text(software.read_text().replace('"Set it"', repr(MARKUP)))
    with Operated(lesson, "--running", "--duration", "1h", "--out", tmp_path / "run") as console:
        trainee = visit(console, "trainee")
        console.act("instructor", "say", text=MARKUP)
        for place in (".name", ".prose", ".offer .note", ".sheet-messages span + span"):
            expect(trainee.locator(place).first).to_have_text(MARKUP)
        trainee.locator(".offer", has_text="fill").click()
        for typed, refusal in (("", "needs a value"), ("7", "at most 5 m"), (MARKUP, "level")):
            trainee.get_by_label("level (m)").fill(typed)
            press(trainee, "Send")
            expect(trainee.get_by_role("alert")).to_contain_text(refusal)
        trainee.get_by_label("level (m)").fill("125 cm")
        press(trainee, "Send")
        expect(trainee.locator('[data-chart="telemetry.tank.level"]')).to_have_text("level1.25m")
        assert trainee.title() == "neohil trainee" and trainee.locator("img").count() == 0
        assert b"<img" not in console.fetch("instructor", "debrief")

        def sent():
            with Recording(console.folder) as log:
                return log.tables["ground/stick"].read()["turn"][:, 2].tolist()

        tab(trainee, "Stick")
        expect(trainee.locator(".state")).to_contain_text("centred")
        trainee.keyboard.down("o")
        console.wait_for(lambda _: trainee.title() and sent()[-3:] == [1, 1, 1])
        trainee.keyboard.up("o")
        console.wait_for(lambda _: sent()[-1] == 0)
        pad = trainee.get_by_label("Turn z").bounding_box()
        trainee.mouse.move(pad["x"] + 9, pad["y"] + 0.75 * pad["height"])
        trainee.mouse.down()
        console.wait_for(lambda _: sent()[-1] == -0.5)
        trainee.route("**/api/stick", lambda route: route.abort())  # As if it had vanished.
        console.wait_for(lambda _: trainee.title() and sent()[-1] == 0)


def test_a_page_that_loses_the_console_says_so_and_comes_back_to_the_present(visit, tmp_path):
    lesson = write_lesson(tmp_path)
    with Operated(lesson, "--running", "--duration", "1h", "--out", tmp_path / "run") as console:
        page = visit(console, "trainee")
        page.route("**/view", lambda route: route.abort())
        expect(page.locator(".mode")).to_contain_text("NO CONNECTION")
        page.unroute("**/view")
        expect(page.locator(".mode")).to_contain_text("RUNNING")

        # Not even a server that has stopped dead holds up the run.
        children = psutil.Process(console.process.pid).children(recursive=True)
        server = max(children, key=psutil.Process.nice)
        os.kill(server.pid, signal.SIGSTOP)
        try:
            with Recording(console.folder) as log:
                began = log.end_time
                for _ in range(600):
                    page.wait_for_timeout(100)
                    log.refresh()
                    if log.end_time > began + 3:
                        break
                assert log.end_time > began + 3
        finally:
            os.kill(server.pid, signal.SIGCONT)
        console.act("instructor", "freeze")
        console.act("instructor", "say", text="Now")
        page.reload()
        expect(page.locator(".sheet-messages")).to_contain_text("Now")
        expect(page.locator(".mode")).to_contain_text("FROZEN")


def test_playback_follows_a_log_that_grows_and_shows_a_users_own_device(visit, tmp_path):
    sensor = {"type": f"{rt_sim.__path__[0]}/../examples/sun_sensor.py:SunSensor", "rate": 10}
    arm = {"joint": "revolute", "mass": 1, "inertia": [0.01, 0.01, 0.005], "position": [0.5, 0, 0]}
    vehicle = SATELLITE["vehicles"]["sat"] | {"devices": {"sun": sensor}, "links": {"arm": arm}}
    scenario = {
        "sim": {"rate": 10, "duration": 100},
        "sun": {"direction": [1, 0.2, 0.3]},
        "central_body": {"extends": "made_itokawa"},
        "vehicles": {"sat": vehicle | {"position": [300, 500, 100], "velocity": [0.3, 0, 0]}},
    }
    (tmp_path / "own.toml").write_text(tomli_w.dumps(scenario))
    with rt_sim.start(tmp_path / "own.toml", out=tmp_path / "run") as bed:
        bed.run_for(20)
        bed.checkpoint()
        with Operated(tmp_path / "run") as console:
            page = visit(console, "engineer")
            expect(page.locator(".mode")).to_contain_text("STILL RUNNING")
            expect(page.locator(".time")).to_have_text("00:20.00")
            assert page.get_by_role("button", name="Run").count() == 0
            page.get_by_placeholder("Search names").fill("devices sun")
            page.locator('[data-chart^="devices.sat.sun."]').first.click()
            expect(page.locator("figure").last).to_contain_text("devices.sat.sun.")
            bed.run_for(60)
            bed.finish()
            expect(page.locator(".time")).to_have_text("01:20.00")

            page.get_by_label("Time", exact=True).fill("50")
            expect(page.locator(".time")).to_have_text("00:50.00")
            with Recording(tmp_path / "run") as log:
                vx = log.tables["truth/sat"].read(500, 501)["velocity"][0, 0]
            expect(page.locator("figure").nth(1)).to_contain_text(f"x {vx:.4g} ".rstrip())
            page.get_by_label("Playback speed").select_option(label="30×")
            press(page, "Play")
            expect(page.locator(".time")).to_have_text("01:20.00")

            for view, least in (("Body-fixed", 0.01), ("Chase sat", 0.003)):
                page.get_by_label("Viewpoint").select_option(label=view)
                page.wait_for_timeout(500)
                pixels = np.array(PIL.Image.open(io.BytesIO(page.locator(".scene").screenshot())))
                assert least < (pixels[40:, :, 0] > 60).mean() < 0.9
            middle, tag = (page.locator(each).bounding_box() for each in (".scene", ".tag"))
            assert tag["x"] == pytest.approx(middle["x"] + middle["width"] / 2, abs=1)
            assert console.close() == 0


def test_ejecta_show_in_the_scene(visit, tmp_path):
    keys = {"central_body.subdivisions": 1, "ejecta.particles": 700, "vehicles.watcher": False}
    with rt_sim.start("ejecta", settings=keys | {"checks": False}, out=tmp_path / "run") as bed:
        bed.run_for(70)
    with Operated(tmp_path / "run") as console:
        page = visit(console, "engineer")
        page.get_by_label("Time", exact=True).fill("70")
        page.get_by_label("Viewpoint").select_option(label="Chase lander")
        expect(page.get_by_text("700 particles of ejecta")).to_be_visible()
        red, blue = reds_and_blues(page)
        assert (red - blue > 50).sum() > 500


@pytest.mark.parametrize(
    ("name", "vehicle", "caption"),
    [("single_wheel", "rig", "cells of tracks"), ("brazil_nut", "nut", " grains")],
)
def test_tracks_and_force_chains_show_in_the_scene(visit, tmp_path, name, vehicle, caption):
    keys = {"checks": False} | ({"sandbox.shake": False} if vehicle == "nut" else {})
    with rt_sim.start(name, settings=keys, out=tmp_path / "run") as bed:
        bed.run_for(2)
    with Operated(tmp_path / "run") as console:
        page = visit(console, "engineer")
        page.get_by_label("Time", exact=True).fill("2")
        page.get_by_label("Viewpoint").select_option(label=f"Chase {vehicle}")
        expect(page.locator(".scene .caption")).to_contain_text(caption)
        page.wait_for_timeout(500)
        red, blue = reds_and_blues(page)
        assert ((red - blue > 100) if vehicle == "nut" else (red > 30) & (red < 70)).sum() > 30
