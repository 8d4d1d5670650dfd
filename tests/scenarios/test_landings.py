"""The landing studies, against their own checks and their papers' formulas."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import rt_sim
from rt_sim.geometry.packets import cast
from rt_sim.geometry.patches import radial
from rt_sim.runtime.log_reader import Log
from tests.devices.rig import block
from tests.rigs import record, rotation
from tests.scenarios.test_seas import passes

LIGHTER = "central_body.subdivisions=1"
CRATER = "central_body.patches.site.crater"
FORMS = {"bowl": 0.2, "barringer": 0.2, "central_peak": 0.2, "soft_shallow": 0.1, "soft_deep": 0.15}


@pytest.mark.parametrize("name", ["cubesat_landing", "philae", "docking"])
def test_as_shipped(name, tmp_path, capfd):
    assert passes(name, tmp_path, capfd)


def test_ejecta_on_fewer_facets(tmp_path, capfd):
    assert passes("ejecta", tmp_path, capfd, LIGHTER, "vehicles.watcher=false")


@pytest.mark.validate
def test_ejecta_as_shipped(tmp_path, capfd):
    assert passes("ejecta", tmp_path, capfd)


@pytest.mark.validate
@pytest.mark.parametrize("seed", range(8))
def test_docking_from_other_misalignments(seed, tmp_path, capfd):
    rng = np.random.default_rng(seed)
    place = f"vehicles.client.position={[*rng.uniform(-0.06, 0.06, 2).tolist(), 1.05]}"
    turn = f"vehicles.client.attitude={{ axis = {rng.normal(size=3).tolist()}, angle = '3 deg' }}"
    assert passes("docking", tmp_path, capfd, place, turn, "sim.duration=200")


class TestHopper:
    def fly(self, folder, capfd, *settings):
        assert passes("hopper", folder, capfd, *settings)
        with Log(folder) as log:
            sim = rt_sim.load("hopper", dict(each.split("=") for each in settings))
            toward = radial(math.radians(68), math.radians(260))
            target = toward * (600 - cast(sim.world.shape, 600 * toward, -toward)[0][0])
            assert (
                math.dist(log.tables["truth/hopper"].read(-1)[0]["body_fixed.position"], target) < 5
            )
            search = log.tables["telemetry/hop_search"].read()
            return search[: np.flatnonzero(search["iteration"] == 1)[1]]

    def test_its_search_converges_and_it_ends_within_5_m(self, tmp_path, capfd):
        first = self.fly(tmp_path, capfd, LIGHTER)
        assert first["miss"][0] > 10 and first["miss"][-1] < 0.02
        assert first["axis_speed"][-1] <= 0.075 and first["landing_angle"][-1] <= math.radians(67.5)

    @pytest.mark.validate
    @pytest.mark.parametrize("seed", range(1, 11))
    @pytest.mark.parametrize("is_real", [False, True])
    def test_on_three_million_facets(self, seed, is_real, shared, tmp_path, capfd):
        file = (
            [f"shape={shared('shapes/ItokawaHayabusa.obj')}", "shape_units=km"] if is_real else []
        )
        keys = [f"central_body.{key}" for key in file]
        self.fly(
            tmp_path,
            capfd,
            f"sim.seed={seed}",
            "sim.duration=8h" if is_real else "sim.duration=3h",
            *keys,
        )

    def begin(self, testbed, **event):
        keys = {"central_body.subdivisions": 1, "events.go": False, "checks": False}
        return testbed("hopper", settings=keys | {"events.order": {"at": 1, **event}})

    def test_an_unreachable_target_is_reported_and_it_stays_put(self, testbed):
        bed = self.begin(testbed, ground="hop_to", arguments={"latitude": 0, "longitude": 0})
        bed.wait_until("telemetry.journey.progress == 5", 400)
        bed.run_for(30)
        bed.finish()
        with Log(bed.log) as log:
            assert any("is unreachable" in event.text for event in log.events())
            assert not len(log.tables["commands/hopper/foot"])

    def test_a_braked_flywheel_tumbles_it_the_way_that_the_wheel_turned(self, testbed):
        bed = self.begin(testbed, ground="tumble", arguments={"wheel": "pitch", "speed": 50})
        bed.run_for(1500)
        bed.finish()
        with Log(bed.log) as log:
            rows = log.tables["truth/hopper"].read()
        moved = rows["body_fixed.position"] - rows["body_fixed.position"][0]
        assert np.abs(moved[rows["t"] < 300]).max() < 1e-6
        assert 0.2 < moved[-1] @ rotation(rows["attitude"][0])[:, 0] < 3


class TestCubeSat:
    @pytest.mark.parametrize(("form", "diameter"), [*zip(FORMS, (5, 10, 20, 10, 10), strict=True)])
    def test_each_crater_has_its_depth_and_the_cubesat_settles_in_lasting_contact(
        self, form, diameter
    ):
        keys = {f"{CRATER}.form": form, f"{CRATER}.diameter": diameter}
        sim = rt_sim.load("cubesat_landing", keys | {"central_body.patches.site.roughness": 0})
        x = np.linspace(0, diameter, 200)
        heights = (
            100 - cast(sim.world.shape, np.c_[x, 100 + 0 * x, 0 * x], np.array([0, -1.0, 0]))[0]
        )
        heights -= 79 * np.sqrt(1 - (x / 103) ** 2)
        assert np.ptp(heights) == pytest.approx(FORMS[form] * diameter, rel=0.06)
        assert (heights[0] - heights.min() > 0.5) == (form == "central_peak")
        assert abs(heights[-1]) < 0.05

        rows = np.concatenate(
            [record(sim, "truth/cubesat", 100) for _ in range(50) if not sim.ending]
        )
        assert sim.ending == "settled" and rows["touching"][-10:].all()
        assert np.linalg.norm(rows["body_fixed.velocity"][-10:], axis=1).max() < 1e-3

    def test_among_boulders(self, tmp_path, capfd):
        assert passes("cubesat_landing", tmp_path, capfd, "central_body.patches.site.boulders=0.03")

    @pytest.mark.parametrize(("axis", "radius"), [(0, 103), (1, 79), (2, 66)])
    def test_a_drop_from_153_m_takes_keplers_time(self, axis, radius):
        keys = {
            "central_body": {
                "gravity": "point",
                "spin_period": "none",
                "orbit": False,
                "patches": False,
            },
            "bodies": False,
            "vehicles.cubesat.position": (153 * np.eye(3)[axis]).tolist(),
        }
        sim = rt_sim.load("cubesat_landing", keys)
        while not sim.streams["touches/cubesat"].count:
            sim.step(1)
        touch, last = sim.streams["touches/cubesat"].read()[0], sim.streams["truth/cubesat"]
        before = last.read(last.count - 2)[0]
        fallen = (before["position"] + before["velocity"] * (touch["t"] - before["t"]))[axis]
        x, gm = fallen / 153, 6.6743e-11 * 4.735e9
        kepler = math.sqrt(153**3 / (2 * gm)) * (math.sqrt(x * (1 - x)) + math.acos(math.sqrt(x)))
        print(f"axis {axis}: {touch['t'] / 60:.2f} min, and Kepler's {kepler / 60:.2f}")
        assert touch["t"] == pytest.approx(kepler, abs=0.01) and 0 < fallen - radius < 0.7


class TestPhilae:
    """Its own gear, level, with nothing to hold it down."""

    def drop(self, damping, leg=23000):
        keys = {"velocity": [0, 0, -0.5], "attitude": [1, 0, 0, 0], "angular_velocity": [0, 0, 0]}
        keys |= {"latitude": False, "longitude": False, "height": False, "position": [0, 0, 50.51]}
        keys |= {"links.damper.damping": damping}
        keys |= {f"links.leg_{k}.stiffness": leg for k in (1, 2, 3)}
        keys = {f"vehicles.philae.{key}": value for key, value in keys.items()}
        keys |= {f"central_body.{key}": value for key, value in self.ground.items()}
        sim = rt_sim.load("philae", keys | {"events": False, "central_body.pole": [0, 0, 1]})
        rows = record(sim, "truth/philae", 300)
        return (
            rows["t"] - sim.streams["touches/philae"].read()["t"][0],
            -rows["velocity"][:, 2],
            sim,
        )

    @pytest.fixture(autouse=True)
    def _level_ice(self, tmp_path):
        self.ground = block(tmp_path, gravity="none")["central_body"] | {"surface.friction": 0}

    @pytest.mark.parametrize("damping", [800, 1200])
    def test_on_stiff_legs_the_speed_dies_away_as_the_paper_says(self, damping):
        t, speed, sim = self.drop(damping, leg=3e6)
        assert speed[t > 0] == pytest.approx(0.5 * np.exp(-damping / 87 * t[t > 0]), abs=0.01)
        stroke = sim.streams["links/philae/damper"].read()["joint"][-1]
        assert stroke == pytest.approx(0.5 * 87 / damping, rel=0.03)

    @pytest.mark.parametrize("share", [0.9, 1.5, 3])
    def test_it_rebounds_only_if_its_legs_are_softer_than_the_condition(self, share):
        stiffness = 3 * 23000 / 1.33**2
        _, speed, _ = self.drop(share * math.sqrt(stiffness * 87 / 4))
        # The paper's law leaves out the gear's mass, which softens the legs and adds to the
        # energy, each by under 10%.
        least, most = (
            math.exp(-math.pi / math.sqrt(squared - 1)) if squared > 1 else 0
            for squared in (share**2, 1.1 * share**2)
        )
        assert least - 1e-3 < -speed.min() / 0.5 < most * 1.1**0.5 + 1e-3

    @pytest.mark.validate
    def test_on_a_slope_the_limiter_raises_the_safe_speed(self):
        study = runpy.run_path(str(Path(__file__).parents[2] / "examples/philae_safe_speed.py"))
        limited, free = (study["highest_safe_speed"](v, 17) for v in ("philae", "philae_free"))
        assert limited[0] > free[0] and free[1].startswith("the body strikes")
