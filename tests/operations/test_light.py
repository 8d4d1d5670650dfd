"""Horizons, shadows and sight, against closed forms, SPICE and brute force."""

import math

import numpy as np
import pytest
import spiceypy as spice
from scipy import ndimage

from rt_sim.analysis import Survey
from rt_sim.geometry.maps.heights import ground_points
from rt_sim.geometry.mesh import unit_vectors
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import load_scenario
from tests.devices.rig import block, probe
from tests.operations.moon import (
    BODY,
    RADIUS,
    flown,
    globe,
    raster,
    rows,
    scenario,
    standing,
    toward,
)

SUN_SIZE = 6.957e8 / 149_597_870_700
KERNELS = ("naif0012.tls", "pck00010.tpc", "de405s_bigendian.bsp", "moon_080317.tf")
KERNELS += (
    "gm_de431.tpc",
    "moon_pa_de421_1900-2050.bpc",
)


def hills(seed, shape, size):
    smooth = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), 1.2, mode="wrap"
    )
    return size * smooth / smooth.std()


def dip(height):
    return math.acos(RADIUS / (RADIUS + height))


def segment(cut):
    """The share of a disc that is above a line, which is so many radii over its centre."""
    cut = np.clip(cut, -1, 1)
    return (np.arccos(cut) - cut * np.sqrt(1 - cut**2)) / math.pi


@pytest.mark.parametrize("height", [0.5, 30, 8000, 2e6])
def test_the_horizon_dips_as_on_a_sphere(tmp_path, height):
    for terrain, latitude in (
        (globe(tmp_path), 0.7),
        (raster(tmp_path, np.zeros((9, 9))), -1.5707),
    ):
        found = Survey(scenario(terrain)).horizon(latitude, 2.1, height, 36)
        assert found.elevation == pytest.approx(-dip(height), abs=1e-7)


@pytest.mark.parametrize("place", [None, (0.4, 6.27), (1.56, 1.0), (-1.2, 3.0)])
def test_a_horizon_is_that_of_a_fine_walk_over_the_map(tmp_path, place):
    terrain = (
        globe(tmp_path, hills(2, (180, 360), 4000))
        if place
        else raster(tmp_path, hills(1, (150, 170), 40))
    )
    survey, site = Survey(scenario(terrain)), (*(place or (-1.5690, 0.8)), 25.0)
    found, eye = survey.horizon(*site, 24), survey.eye(*site)
    angles = np.geomspace(1e-5, 0.5, 20_000) if place else np.geomspace(1e-7, 0.02, 20_000)
    for azimuth, elevation in zip(found.azimuth, found.elevation, strict=True):
        level = [math.sin(azimuth), math.cos(azimuth), 0] @ found.axes
        walk = angles
        for _ in range(2):  # The second walk is finer still, across the first one's crest.
            ways = np.outer(np.cos(walk), found.axes[2]) + np.outer(np.sin(walk), level)
            seen = unit_vectors(ground_points(survey.world.relief, ways) - eye) @ found.axes[2]
            walk = walk[seen.argmax()] * np.linspace(0.999, 1.001, 500)
        assert elevation == pytest.approx(math.asin(seen.max()), abs=2e-4)


def test_the_shadow_in_a_bowl_ends_where_its_formula_says(tmp_path):
    """For z = d (r²/a² - 1), the rim's ray at a slope m lands at x = a - m a²/d."""
    a, depth, slope = 1000.0, 250.0, math.tan(math.radians(17))
    x, y = 4.0 * (np.indices((601, 601)) - 300)
    terrain = raster(tmp_path, depth * np.minimum((x * x + y * y) / a**2 - 1, 0), cell=4)
    survey = Survey(scenario(terrain, sun={"direction": toward(-90, 0, 0, 17)}))
    along = np.arange(-900, 900, 1.0)
    eyes = np.array(
        [survey.eye(math.pi / -2 + abs(s) / RADIUS, math.pi * (s > 0), 0) for s in along]
    )
    shares = survey.shares_seen("sun", eyes, np.zeros(1))
    edge = along[0] + (1 - shares).sum()
    assert edge == pytest.approx(a - slope * a * a / depth, abs=3)
    blur = 2 * SUN_SIZE * (1 + slope**2) * a * a / depth
    assert ((shares > 0) & (shares < 1)).sum() == pytest.approx(blur, abs=2)


@pytest.mark.parametrize("cut", [-1.3, -0.8, -0.3, 0.0, 0.55, 0.9, 1.2])
def test_the_share_of_the_disc_over_the_horizon_is_a_circles_segment(tmp_path, cut):
    sun = {"direction": toward(31, 47, 110, -math.degrees(dip(3000) + cut * SUN_SIZE))}
    panel = {"type": "solar_panel", "width": 2, "height": 2, "rating": 100, "direction": [1, 0, 0]}
    mast = standing(31, 47, 3000, upright=True, devices={"panel": panel})
    sim = flown(globe(tmp_path), {"v": mast}, sun=sun)
    (sight,), (light,) = rows(sim, "sight/sun/v"), rows(sim, "light/v/panel")
    assert (sight["share"], light["lit_share"]) == pytest.approx([segment(cut)] * 2, abs=0.01)
    assert math.degrees(sight["azimuth"]) == pytest.approx(110)
    assert cut == 0 or sight["visible"] == (cut < 0)
    wanted = 400 * segment(cut) * math.cos(math.radians(20))
    assert sim.devices["v.panel"].output.power == pytest.approx(wanted, abs=4)


@pytest.mark.parametrize("cut", [-0.6, 0.3])
def test_a_plain_shape_and_a_ball_have_penumbras_too(tmp_path, cut):
    wall = block(tmp_path, (1e-3, 800, 500), gravity="none")["central_body"]
    ball = {"shape": "point", "radius": 5e5, "gm": 1, "spin_period": "none"}
    for body, top, away in ((wall, 500, 1000), (ball, 5e5, 6e5)):
        tables = {"central_body": body, "sun": {"direction": [-1, 0, 0]}}
        sim = probe({}, position=[away, 0, top - away * cut * SUN_SIZE], rate=1, tables=tables)
        assert rows(sim, "sight/sun/probe")["share"][0] == pytest.approx(segment(cut), abs=0.01)


def test_raising_a_mast_never_lowers_its_lit_time(tmp_path):
    terrain, rng = raster(tmp_path, hills(4, (120, 120), 6)), np.random.default_rng(5)
    turning = {"body": {"spin_period": 3e6}, "sun": {"direction": [1, 0.3, -0.02]}}
    survey, heights = Survey(scenario(terrain, **turning)), [0, 0.5, 2, 7, 30]
    for _ in range(40):
        site = -math.pi / 2 + rng.uniform(0, 2e-3), rng.uniform(0, math.tau)
        eyes = np.array([survey.eye(*site, height) for height in heights])
        shares = survey.shares_seen("sun", eyes, np.linspace(0, 3e6, 200))
        assert (np.diff(shares) >= 0).all() and shares[-1] > shares[0]
    masts = {f"at_{k}": standing(-89.96, 200, h, upright=True) for k, h in enumerate(heights[1:])}
    sim = flown(terrain, masts, frames=800, **turning)
    shares = np.array([rows(sim, f"sight/sun/{name}")["share"] for name in masts])
    assert (np.diff(shares, axis=0) >= 0).all()
    eyes = np.array([survey.eye(math.radians(-89.96), math.radians(200), h) for h in heights[1:]])
    surveyed = survey.shares_seen("sun", eyes, rows(sim, "truth/at_0")["t"])
    assert shares.mean(axis=1) == pytest.approx(surveyed, abs=0.005)


@pytest.mark.parametrize(("share", "is_seen"), [(0.98, True), (1.02, False)])
def test_two_masts_and_an_orbiter_see_each_other_as_far_as_their_horizons(tmp_path, share, is_seen):
    far, high = (share * math.degrees(dip(2) + dip(h)) for h in (9, 1e5))
    place = (np.array(toward(10 - high, 40, 0, 90)) * (RADIUS + 1e5)).tolist()
    vehicles = {"a": standing(10, 40, 0.5, sight_from=[0, 0, 1.5]), "b": standing(10 + far, 40, 9)}
    sim = flown(globe(tmp_path), vehicles | {"c": BODY | {"position": place}})
    (mast,), (orbiter,) = (rows(sim, f"sight/between/a/{name}") for name in "bc")
    assert (mast["visible"], orbiter["visible"]) == (is_seen, is_seen)
    assert (math.cos(mast["azimuth"]), math.cos(orbiter["azimuth"])) == pytest.approx((1, -1))


@pytest.mark.parametrize("site", [(-89.7, 130), (20.2, 30.8)])
@pytest.mark.parametrize("has_kernels", [True, False])
def test_the_sun_and_the_earth_are_where_spice_has_them(shared, tmp_path, site, has_kernels):
    paths = [str(shared(f"kernels/{name}")) for name in KERNELS]
    keys = {"central_body.terrain": globe(tmp_path), "central_body.facets": 1280}
    keys |= {"vehicles.habitat": False, "checks": False, "vehicles.v": standing(*site)}
    keys |= {"sim.epoch": "2005-10-01 03:00 UTC", "sim.step": "12 h"}
    if has_kernels:
        keys |= {"sky.kernels": paths, "central_body.spice": "MOON", "bodies.earth.spice": "EARTH"}
        keys |= {"central_body.spice_frame": "MOON_ME"}
    sim = Simulation(load_scenario("lunar_habitat", keys))
    sim.step(60)
    eye = spice.latrec(RADIUS / 1e3 + 1e-3, *np.radians(site[::-1]))
    try:
        spice.furnsh(paths)
        start = spice.str2et("2005-10-01 03:00 UTC")
        for name in ("sun", "earth"):
            for row in rows(sim, f"sight/{name}/v"):
                way = spice.spkpos(name, start + row["t"], "MOON_ME", "NONE", "MOON")[0] - eye
                ours = toward(*site, *np.degrees([row["azimuth"], row["elevation"]]))
                assert math.degrees(spice.vsep(way, ours)) < (1e-5 if has_kernels else 0.05)
    finally:
        spice.kclear()
