import json
import re
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest
import tomli_w
from scipy.spatial.transform import Rotation

import rt_sim
from rt_sim.training.archive import Archive
from tools.cli.main import execute
from tools.movie.painter import Painter
from tools.movie.viewpoints import Director, Keyframe, Viewpoint, turn_of
from tools.stage import Stage

CAMERA = {"type": "camera", "width": 96, "height": 64, "field_of_view": "50 deg", "rate": 0.1}
SCENARIO = {
    "sim": {"rate": 10, "duration": 600},
    "log": {"rate": 1},
    "sun": {"direction": [1, 0.5, 0.2]},
    "central_body": {"extends": "made_itokawa", "pole": [0.2, -0.3, 1], "spin_period": "1 h"},
    "vehicles": {
        "sat": {
            "mass": 12,
            "inertia": [0.13, 0.10, 0.05],
            "position": [900, 100, 50],
            "velocity": [0, 0.3, 0.1],
            "devices": {
                "camera": CAMERA | {"direction": [-0.9, -0.2, -0.1]},
                "jet": {"type": "thruster", "thrust": 0.01},
            },
        }
    },
    "events": {"puff": {"at": 7, "device": "sat.jet", "command": {"on_time": 0.02}}},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("movie")
    (folder / "pass.toml").write_text(tomli_w.dumps(SCENARIO))
    with rt_sim.start(folder / "pass.toml", out=folder / "run") as bed:
        bed.run_for(600)
    return folder / "run"


@pytest.fixture(scope="module")
def archive(run):
    with Archive(run) as opened:
        yield opened


def test_the_stage_agrees_with_the_simulation(archive):
    stage, truth = Stage(archive), archive.log.tables["truth/sat"].read()
    moment = stage.moment(500)
    assert turn_of(moment.body_attitude).apply(truth["body_fixed.position"][500]) == pytest.approx(
        moment.poses["sat"][:3], abs=1e-9
    )
    between = truth["position"][20] + 0.25 * truth["velocity"][20]
    assert stage.moment(20.25).poses["sat"][:3] == pytest.approx(between, abs=1e-5)
    assert np.ptp(stage.bodies[0].triangles, axis=(0, 1)) == pytest.approx([0.1, 0.2, 0.3])
    assert [stage.moment(t).firing for t in (6.9, 7.2, 8)] == [[], ["sat.jet"], []]
    count, points = stage.trail(stage.bodies[0], 100, skipping=40)
    assert count == 101 and (points[:, :3] == truth["position"][40:101]).all()


def test_from_the_cameras_place_a_frame_shows_what_the_camera_took(archive):
    stage, index = Stage(archive), archive.log.cameras["sat.camera"]
    moment, mount = stage.moment(index.time_of(50)), stage.mounts[0]
    turn = turn_of(moment.poses["sat"][3:]) * turn_of(np.array(mount.attitude))
    eye = moment.poses["sat"][:3] + turn.apply([0, 0, 1])
    viewpoint = Viewpoint(eye, turn.as_matrix(), np.radians(50), False)
    drawn = np.array(Painter(stage, (96, 64), "").frame(moment, viewpoint))[26:, :, 0] > 30
    taken = index.picture(50)[26:] > 10
    assert taken.sum() > 200 and (drawn != taken).sum() < 0.06 * taken.sum()


def test_the_viewpoint_passes_through_its_keyframes(archive):
    stage = Stage(archive)
    near = Keyframe(at=400, target="sat", distance=10, azimuth=0.7, elevation=-0.2)
    fixed = Keyframe(at=100, frame="body_fixed", distance=1000, azimuth=2.0, elevation=0.4)
    director = Director([fixed, near], stage, stage.moment(0))
    for t, keyframe in ((0, fixed), (100, fixed), (400, near), (600, near)):
        moment = stage.moment(t)
        viewpoint = director.viewpoint(moment)
        a, e = keyframe.azimuth, keyframe.elevation
        way = np.array([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
        frame = Rotation.identity() if keyframe.target else turn_of(moment.body_attitude)
        target = moment.poses["sat"][:3] * bool(keyframe.target)
        assert viewpoint.eye == pytest.approx(target + keyframe.distance * frame.apply(way))
        assert viewpoint.rotation[:, 2] == pytest.approx(-frame.apply(way))
        assert np.linalg.det(viewpoint.rotation) == pytest.approx(1)
        assert frame.inv().apply(viewpoint.rotation[:, 1])[2] < 0


def test_an_mp4_with_the_manuals_keyframes_and_a_gif_both_play(run, tmp_path, capfd):
    page = (Path(__file__).parents[2] / "docs/console.md").read_text()
    keyframes = re.search("```toml\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "views.toml").write_text(keyframes.replace('"spacecraft"', '"sat"'))
    words = ["movie", str(run), "--size", "160x96", "--length", "1s", "--json"]
    assert execute([*words, "--keyframes", str(tmp_path / "views.toml")]) == 0
    assert json.loads(capfd.readouterr().out)["speed"] == pytest.approx(625)
    with av.open(run / "movie.mp4") as movie:
        frames = [frame.to_ndarray(format="gray") for frame in movie.decode(video=0)]
        assert (len(frames), frames[0].shape, movie.duration) == (25, (96, 160), 10**6)
    assert all(frame[30:].max() > 60 for frame in frames) and (frames[0] != frames[-1]).any()
    assert execute([*words, "--view", "sat", "--out", str(tmp_path / "a.gif")]) == 0
    with PIL.Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (10, 100)
        assert gif.convert("RGB").getpixel((74, 44))[0] > 50


def test_an_earlier_movie_is_replaced_only_if_asked(run, neohil):
    Path("a.gif").write_text("An hour's work")
    words = ["movie", str(run), "--size", "32x32", "--length", "0.2s", "--out", "a.gif"]
    assert (neohil(*words)[0], Path("a.gif").read_bytes()) == (2, b"An hour's work")
    assert (neohil(*words, "--overwrite")[0], Path("a.gif").read_bytes()[:3]) == (0, b"GIF")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--out", "run.h5"], ".mp4 or .gif"),
        (["--out", "nowhere/a.mp4"], "cannot write"),
        (["--size", "101x50"], "even"),
        (["--view", "sta"], "sat"),
        (["--end", "1 h"], "to 600 s"),
        (["--length", "3 kg"], "--length"),
        (["--out", "a.gif", "--fps", "30"], "25"),
        (["--keyframes", "wrong.toml"], "keyframes.a.target"),
    ],
)
def test_bad_options_are_refused(run, tmp_path, monkeypatch, capfd, words, reason):
    monkeypatch.chdir(tmp_path)
    Path("wrong.toml").write_text('[keyframes.a]\ntarget = "probe"')
    assert execute(["movie", str(run), "--size", "32x32", "--overwrite", *words]) == 2
    assert reason in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["wrong.toml"]
