import base64
import html.parser
import io
import json
import zlib

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.runtime.recorder import Recorder
from rt_sim.scenario.schema.bench import Bench
from rt_sim.scenario.world import build_world
from tests.runtime.scripted import START, VELOCITY, Scripted, Stream, fly, image, record
from tools.cli.main import execute
from tools.report.page import write_report
from tools.report.thinning import BINS, Curves

MARKUP = '</script><img src="x"><!-- & "'


class Page(html.parser.HTMLParser):
    """The report's visible text, its elements, and its plots' data."""

    def __init__(self, path):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(path.read_text("utf-8"))
        words = (text for tag, _, text in self._texts if tag not in ("script", "style"))
        self.text = " ".join(" ".join(words).split())
        packed = json.loads(next(text for _, name, text in self._texts if name == "data"))
        planes = np.frombuffer(zlib.decompress(base64.b64decode(packed["block"])), "u1")
        self._floats = planes.reshape(4, -1).T.copy().view("<f4")[:, 0].astype(float)
        self.data = json.loads(json.dumps(packed["outline"]), object_hook=self._unpack)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        tag, attributes = self.elements[-1] if self.elements else ("", {})
        self._texts.append((tag, attributes.get("id"), text))

    def _unpack(self, value):
        if "packed" not in value:
            return value
        start, length, offset = value["packed"]
        return self._floats[start : start + length] + offset

    def chart(self, title):
        [chart] = [chart for chart in self.data["charts"] if chart["title"] == title]
        return chart

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Of a run of 10 minutes in free space that was cut short, with markup in all its text."""
    folder = tmp_path_factory.mktemp("report")
    newtons = {"t": ("f8", "s"), "thrust": ("f8", "N")}
    odd = {"t": ("f8", "s"), "far": ("f8", MARKUP), "word": ("S3", ""), "grid": ("(2,2)i4", "")}
    streams = {
        "commands/probe/a": Stream(newtons, lambda t: {"thrust": t < 2}, ticks=[100, 200]),
        "commands/probe/b": Stream(newtons, lambda t: {"thrust": 3}, ticks=[700]),
        "commands/probe/idle": Stream(newtons, lambda t: {}, ticks=[]),
        "devices/probe/odd": Stream(odd, lambda t: {"far": 1.5e11 + (t == 123.45)}),
    }
    checks = {
        "near": {"always": "norm(truth.probe.position)", "below": "0.5 km", "description": MARKUP},
        "light": {"eventually": "truth.probe.mass", "below": "11 kg"},
        "later": {"at_end": "truth.probe.mass", "above": 0},
    }
    tables = {"sim": {"duration": "1 h"}, "checks": checks, "description": MARKUP}
    sim = Scripted(streams, {"probe.eye": (600, 800, 12)}, name="<b>&x", **tables)
    recorder = Recorder(folder / "run.h5", sim, Bench(speed=5))
    timing = np.array(
        [(1, 2e-4, 0), (2, 7e-3, 5e-3)], [(n, "f8") for n in ("t", "frame", "lateness")]
    )
    load = np.array([(1, 0.25), (2, 1.5)], [("t", "f8"), ("load", "f8")])
    for path, rows in (("timing", timing), ("processor", load), ("telemetry/<i>", load)):
        recorder.declare(path, rows.dtype, {"frame": "s", "lateness": "s"}, {"load": MARKUP})
        recorder.append(path, rows)
    modes = np.array([(0, 0, 1), (599, 1, 1)], [("t", "f8"), ("mode", "u1"), ("side", "u1")])
    words = {"mode": ("idle", "hold"), "side": ("near", "far side")}
    recorder.declare("telemetry/status", modes.dtype, {}, {}, words)
    recorder.append("telemetry/status", modes)
    recorder.start()
    for n in range(300):
        recorder.event(n, "link", "flood", "again")
    recorder.event(400, MARKUP, "<u>", MARKUP)
    for n in range(40):
        pixels = None if n == 3 else np.full((600, 800), 100 * n, np.uint16)
        recorder.image(image("probe.eye", n, pixels, late=n in (5, 6)))
    fly(sim, recorder, 60_000)
    recorder.close({"outcome": "cut short", "reason": MARKUP})
    write_report(folder, folder / "report.html")
    return Page(folder / "report.html")


def test_it_needs_no_network(page):
    addresses = [a[key] for _, a in page.elements for key in ("src", "href") if key in a]
    assert addresses and all(address.startswith(("#", "data:image/")) for address in addresses)
    assert any("default-src 'none'" in meta.get("content", "") for meta in page.all("meta"))


def test_users_text_stays_text(page):
    assert len(page.all("script")) == 3
    assert all(picture["src"] != "x" for picture in page.all("img"))
    assert not page.all("i") and not page.all("u")
    assert "<b>&x" in page.text
    assert f"cut short at 600 s: {MARKUP}" in page.text
    assert page.chart("far")["unit"] == MARKUP


def test_checks_are_judged_from_the_log_and_plotted_in_their_own_unit(page):
    assert "1 failed 1 passed 1 not reached" in page.text
    assert "at worst 0.91 km at 600 s; wanted below 0.5 km" in page.text
    chart = page.chart("near")
    [line] = chart["lines"]
    assert (chart["unit"], chart["limits"]) == ("km", [0.5])
    np.testing.assert_allclose(line["y"], 0.13 + 0.0013 * line["t"], rtol=1e-6)


def test_the_path_is_the_one_flown(page):
    assert "Free space" in page.text
    [path] = page.data["scene"]["frames"]["world"]
    assert (path["t"][0], path["t"][-1]) == (0, 600)
    expected = START + path["t"][:, None] * VELOCITY
    np.testing.assert_allclose(np.transpose(path["position"]), expected, rtol=1e-6)


def test_a_blip_of_one_row_in_a_huge_value_survives(page):
    [line] = page.chart("far")["lines"]
    assert line["y"].max() - line["y"].min() == 1
    assert line["t"][line["y"].argmax()] == pytest.approx(123.45)


def test_like_devices_share_a_chart_and_commands_show_when_they_were_given(page):
    a, b = page.chart("thrust")["lines"]
    assert (a["name"], a["t"].tolist(), a["y"].tolist()) == ("a", [1, 2], [1, 0])
    assert (b["name"], b["t"].tolist(), b["y"].tolist()) == ("b", [7], [3])


def test_a_column_that_never_changes_is_stated_and_not_plotted(page):
    assert "velocity stays 0.3, -0.4, 1.2 m/s" in page.text
    assert "velocity" not in [chart["title"] for chart in page.data["charts"]]


def test_a_mode_is_shown_by_its_name(page):
    assert page.chart("mode")["words"] == ["idle", "hold"]
    assert page.chart("touching")["words"] == ["false", "true"]
    assert "side stays far side" in page.text


def test_timing_is_set_against_the_frames_period(page):
    assert page.chart("frame cost")["limits"] == [2.0]
    assert page.chart("lateness")["lines"][0]["y"] == pytest.approx([5])
    highest, mean = page.chart("frame cost")["lines"]
    assert (*highest["y"], *mean["y"]) == pytest.approx((7, 3.6))


def test_a_flood_of_events_hides_no_other(page):
    assert "flood: 300" in page.text
    assert [row["data-time"] for row in page.all("tr") if row][-2:] == ["199.0", "400.0"]


def test_pictures_span_the_run_on_one_scale(page):
    assert "40 taken, 2 late , 1 lost , 39 kept" in page.text
    files = (base64.b64decode(img["src"].partition(",")[2]) for img in page.all("img"))
    first, *_, last = (np.array(PIL.Image.open(io.BytesIO(file))) for file in files)
    assert last.shape == (384, 512)
    assert (first.mean(), last.mean()) == pytest.approx((0, 255 * 3900 / 4095), abs=1)


def test_a_made_shape_is_called_so_and_is_drawn_as_it_stood_at_the_end(tmp_path):
    body = {"spin_period": 70, "pole": [1, -2, 2], "prime_meridian": 0.4, "gravity": "none"}
    sim = Scripted(central_body=body)
    sim.world = build_world(sim.scenario)
    write_report(record(sim, tmp_path / "run.h5"), tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "The asteroid is a made shape" in page.text
    scene, shape = page.data["scene"], sim.world.shape
    np.testing.assert_allclose(np.transpose(scene["shape"]["vertices"]), shape.vertices.array, 1e-6)
    np.testing.assert_array_equal(scene["shape"]["facets"][1], shape.facets.array["b"])
    first = Rotation.from_quat(sim.world.body.initial_attitude, scalar_first=True)
    turn = Rotation.from_rotvec(np.array([1, -2, 2]) / 3 * 2 * np.pi * 10 / 70)
    np.testing.assert_allclose(scene["rotation"], (turn * first).as_matrix(), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_the_extremes_of_every_stretch(seed):
    random = np.random.default_rng(seed)
    t = np.arange(100_000) / 100
    y = random.standard_cauchy(len(t))
    curves = Curves(1, 1000.0)
    for rows in np.split(np.arange(len(t)), np.sort(random.choice(len(t) - 1, 9, False) + 1)):
        curves.add(t[rows], y[None, rows])
    thin_t, thin_y = curves.curve(0)
    assert len(thin_t) < 3.2 * BINS
    np.testing.assert_array_equal(thin_y, y[np.rint(thin_t * 100).astype(int)])
    assert {*y.reshape(BINS, -1).max(axis=1), *y.reshape(BINS, -1).min(axis=1)} <= set(thin_y)


def test_a_curve_breaks_at_a_nan_and_where_a_sensor_was_off():
    t = np.delete(np.arange(100_000) / 100, np.s_[50_000:60_000])
    curves = Curves(1, 1000.0)
    curves.add(t, np.where(t == 100.5, np.nan, t)[None])
    thin_t, thin_y = curves.curve(0)
    assert thin_t[np.isnan(thin_y)].tolist() == [100.5, 600]


def test_the_command_reports_on_a_run_that_is_still_going(tmp_path, capsys):
    recorder = Recorder(tmp_path / "run.h5", Scripted())
    recorder.start()
    try:
        assert execute(["report", str(tmp_path), "--json"]) == 0
    finally:
        recorder.close()
    assert json.loads(capsys.readouterr().out)["report"] == str(tmp_path / "report.html")
    assert "killed, or is still going" in Page(tmp_path / "report.html").text


def test_the_command_never_writes_over_the_log_and_names_a_bad_place(tmp_path, capsys):
    log = record(Scripted(), tmp_path / "run.h5", 5)
    before = log.read_bytes()
    assert execute(["report", str(log), "--out", str(log)]) == 2
    assert execute(["report", str(log), "--out", str(tmp_path / "absent" / "a.html")]) == 2
    assert "absent/a.html: cannot write the report" in capsys.readouterr().err
    assert log.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["run.h5"]


def test_only_a_runs_own_page_is_replaced_unasked(neohil, tmp_path):
    log = record(Scripted(), tmp_path / "run.h5", 5)
    (tmp_path / "copy.h5").write_bytes(log.read_bytes())
    pages = [tmp_path / name for name in ("report.html", "other.html", "eros-gravity.html")]
    for page in pages:
        page.write_text("Earlier")
    for words in (
        ["report", ".", "--out", "other.html"],
        ["debrief", ".", "--out", "other.html"],
        ["report", "copy.h5"],
        ["gravity", "eros", "--map"],
    ):
        status, _, err = neohil(*words)
        assert (status, "add --overwrite" in err) == (2, True)
    assert {page.read_text() for page in pages} == {"Earlier"}
    assert neohil("report", ".")[0] == 0
    assert neohil("report", ".", "--out", "other.html", "--overwrite")[0] == 0
    assert Page(pages[0]).text == Page(pages[1]).text != "Earlier"
