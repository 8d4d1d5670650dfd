import math

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import rt_sim
from rt_sim.core import threads
from rt_sim.core.errors import InputError
from rt_sim.environment.gravity import field_at
from rt_sim.environment.sunlight import sunlight
from rt_sim.environment.world import body_rotation
from rt_sim.geometry.queries import nearest
from rt_sim.maths.linear import as_vec3
from rt_sim.runtime.photograph import photograph
from rt_sim.surface.ejecta import ESCAPED, LANDED
from tests.devices.rig import block
from tests.rigs import simulate
from tests.surface.ground import ball

SPRAY = {"particles": 200, "mass": 1, "speeds": [0.02, 0.3], "duration": 0, "log_period": 50}


def struck(body, ejecta, lander=(), **tables):
    start = {"latitude": 0.5, "longitude": 2.2, "height": 0.2, "frame": "body_fixed"}
    vehicles = {"a": ball(0.05) | start | {"velocity": [0.05, -0.07, -0.05]} | dict(lander)}
    vehicles |= tables.pop("vehicles", {})
    tables |= {"central_body": body, "vehicles": vehicles, "contact": {"law": "rigid"}}
    return simulate(1, ejecta=SPRAY | ejecta, **tables)


def itokawa(ejecta=(), **tables):
    return struck({"spin_period": "12.132 h", "facets": 4000}, dict(ejecta), **tables)


@pytest.mark.parametrize(("step", "error"), [(0.01, 1e-2), (0.001, 2e-4)])
def test_paths_are_those_of_scipys_integrator_through_light_and_shadow(step, error):
    fine = {"radii": [1e-4, 2e-4], "speeds": [0.07, 0.09], "particles": 8, "step": step}
    sim = itokawa(fine, sun={"direction": [-0.6, -0.75, 0.1]})
    sim.step(800)
    rows, world, crossings = sim.streams["ejecta/particles"].read(), sim.world, 0
    spin = np.array([0, 0, world.body.spin_rate])
    for number in range(8):
        own, lights = rows[rows["particle"] == number], set()

        def rates(t, y, radius=own["radius"][0], lights=lights):
            R, (p, v) = np.array(body_rotation(world, t)), y.reshape(2, 3)
            way, flux = sunlight(world, t, as_vec3(R @ p))
            lights.add(flux > 0)
            push = -R.T @ way * flux / 299792458 * math.pi * radius**2
            push /= 3200 * 4 / 3 * math.pi * radius**3
            turning = np.cross(2 * v + np.cross(spin, p), spin)
            return np.r_[v, push + turning + field_at(world, as_vec3(p))[1]]

        start = np.r_[own["position"][0], own["velocity"][0]]
        theirs = solve_ivp(
            rates, own["t"][[0, -1]], start, t_eval=own["t"], rtol=1e-10, atol=1e-10, max_step=5
        )
        assert np.abs(theirs.y[:3].T - own["position"]).max() < error and len(own) > 10
        crossings += len(lights) - 1
    assert crossings >= 2


def test_each_lands_on_the_true_ground_or_escapes():
    sim = itokawa({"range": 600, "log_period": 500})
    sim.step(40_000)
    fates, counts = sim.streams["ejecta/fates"].read(), sim.streams["ejecta/counts"].read()[-1]
    landed, escaped = fates[fates["fate"] == LANDED], fates[fates["fate"] == ESCAPED]
    assert (counts["landed"], counts["escaped"]) == (len(landed), len(escaped))
    assert len({*fates["particle"]}) == len(fates) == 200 - counts["flying"] > 195
    assert len(escaped) > 2 and (np.diff(fates["t"]) >= 0).all()
    assert (np.linalg.norm(escaped["position"], axis=1) > 600).all()
    for place, velocity in zip(landed["position"], landed["velocity"], strict=True):
        ground, facet = nearest(sim.world.shape, as_vec3(place))
        assert (
            math.dist(ground, place) < 1e-5 and velocity @ sim.world.shape.facets[facet].normal < 0
        )


def test_short_flights_are_parabolas_and_launches_have_their_distributions(tmp_path):
    body = block(tmp_path, half=(4e3, 4e3, 50))["central_body"]
    lander = {"latitude": math.pi / 2, "velocity": [0, 0, -0.1]}
    sim = struck(body, {"particles": 3000, "speeds": [5e-4, 5e-3]}, lander)
    sim.step(300)
    fates, (touch, *_) = sim.streams["ejecta/fates"].read(), sim.streams["touches/a"].read()
    g, (vx, vy, vz) = -field_at(sim.world, as_vec3([0, 0, 50.01]))[1].z, fates["velocity"].T
    rise = np.sqrt(vz**2 - 2 * g * 1e-4)
    assert len(fates) == 3000 and fates["t"] - touch["t"] == pytest.approx(
        (rise - vz) / g, rel=2e-3
    )
    speeds, leans = np.sqrt(vx**2 + vy**2 + rise**2), np.arctan2(np.hypot(vx, vy), rise)
    assert stats.kstest(speeds, stats.truncpareto(1.23, 10, scale=5e-4).cdf).pvalue > 0.01
    assert stats.kstest(np.degrees(leans), stats.uniform(30, 30).cdf).pvalue > 0.01
    assert stats.kstest(np.arctan2(vy, vx), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01
    assert stats.kstest(fates["radius"], stats.loguniform(1e-4, 1e-2).cdf).pvalue > 0.01


def test_neither_threads_nor_batches_change_a_bit(monkeypatch):
    digests = set()
    for cores, batch in ((1, 600), (2, 600), (5, 1)):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        sim = itokawa({"particles": 500}, sun={"direction": [1, 1, 0]})
        for _ in range(600 // batch):
            sim.step(batch)
        digests.add(sim.digest())
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("keys", "throws"), [({"least_speed": 1}, 0), ({}, 1), ({"touches": 2}, 2)]
)
def test_only_so_many_touches_throw_and_only_fast_ones(keys, throws):
    sim = itokawa({"least_speed": 1e-3} | keys)
    sim.step(2000)
    counts = sim.streams["ejecta/counts"].read()[-1]
    assert counts["flying"] + counts["landed"] + counts["escaped"] == 200 * throws


def test_they_fly_to_the_very_end_of_a_sampled_sky():
    sim = rt_sim.load("cubesat_landing", {"ejecta": SPRAY, "sim.duration": 900, "endings": False})
    sim.step(900)
    assert sim.streams["ejecta/counts"].read()["flying"][-1] > 100


class TestSeen:
    """From overhead, against the same picture with a negligible mass."""

    AREA = 0.75 * 0.4 / (3200 * 1e-4)

    def picture(self, folder, device, mass=0.4, albedo=0):
        spray = {"mass": mass, "radii": [1e-4, 1e-4], "speeds": [0.05, 0.1], "albedo": albedo}
        spray |= {"particles": 1000, "spreading": 0.1, "angles": [0, 0.5]}
        eye = {"mass": 1, "inertia": [1, 1, 1], "position": [0, 0, 550]}
        view = {"direction": [0, 0, -1], "width": 256, "height": 256, "field_of_view": 0.04}
        sim = struck(
            block(folder, gravity="none")["central_body"],
            spray,
            {"latitude": math.pi / 2, "velocity": [0, 0, -0.1]},
            vehicles={"eye": eye | {"devices": {"it": device | view}}},
            sun={"direction": [0, 0.001, 1]},
        )
        sim.step(100)
        return photograph(sim).pixels.astype(float)

    @property
    def pixel_area(self):
        return (493 * 0.04 / 256) ** 2

    def test_black_dust_takes_its_cross_section_from_the_image_and_white_dust_shines(
        self, tmp_path
    ):
        camera = {"type": "camera", "bit_depth": 16, "shot_noise": False}
        clear, black = self.picture(tmp_path, camera, 1e-12), self.picture(tmp_path, camera)
        lit = clear > 0.9 * np.median(clear)
        depths = -np.log(black[lit] / clear[lit])
        assert depths.sum() * self.pixel_area == pytest.approx(self.AREA, rel=0.02)
        glow = (self.picture(tmp_path, camera, albedo=0.9) - black)[lit] / np.median(clear) * 0.25
        assert glow.sum() == pytest.approx(2 / 3 * 0.9 * (1 - np.exp(-depths)).sum(), rel=0.02)

    def test_a_lidars_beams_meet_grains_as_often_as_their_cross_section_says(self, tmp_path):
        lidar = {"type": "flash_lidar"}
        clear, dusty = self.picture(tmp_path, lidar, 1e-12), self.picture(tmp_path, lidar, 1.2)
        short = 0.02 * (clear - dusty)[clear != dusty]
        expected = 3 * self.AREA / self.pixel_area
        assert len(short) == pytest.approx(expected, abs=3.5 * expected**0.5)
        assert short.min() > 2 and short.max() < 14


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"speeds": [2, 1]}, r"ejecta\.speeds: expected \[least, most\]"),
        ({"range": 10}, r"ejecta\.range: must lie beyond the body"),
        ({"particles": 100_000, "touches": 3}, r"ejecta\.touches"),
        ({"particles": 100_000, "log_period": 1}, r"ejecta\.log_period"),
        ({"angles": [0, 60]}, r"ejecta\.angles"),
    ],
)
def test_bad_keys_are_named(keys, words):
    with pytest.raises(InputError, match=words):
        itokawa(keys)
