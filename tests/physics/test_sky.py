"""Dates, ephemerides, spin and sunlight, against SPICE, SciPy and closed forms."""

import math
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import spiceypy as spice
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import rt_sim
from rt_sim.core.constants import ASTRONOMICAL_UNIT as AU
from rt_sim.core.errors import InputError, RunError
from rt_sim.environment.field_map import field_map
from rt_sim.environment.gravity import pull_of_others
from rt_sim.environment.sky import place_of
from rt_sim.environment.sunlight import sunlight
from rt_sim.environment.world import body_rotation, cast_ray, spin
from rt_sim.geometry.shape import mesh_of
from rt_sim.maths.linear import as_vec3
from rt_sim.runtime.log_reader import Log
from rt_sim.runtime.replay import replay
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario import epochs
from rt_sim.scenario.bodies import sky_names
from rt_sim.scenario.loading import scenario_from, stored_scenario
from rt_sim.scenario.sky.planets import SUN_GM
from rt_sim.scenario.world import build_world

PROBE = {"mass": 10, "inertia": [1, 2, 2.5], "position": [900, 300, -200]}
DATE = "2005-10-01T03:00:00Z"
NAMES = ("naif0012.tls", "pck00010.tpc", "gm_de431.tpc", "de405s_bigendian.bsp", "moon_080317.tf")
POINT = {"shape": "point", "gm": 2.4, "spin_period": "none"}
ORBIT = {"semi_major_axis": "1.32 au", "eccentricity": 0.28, "inclination": 0.03, "node": 1.2}
ORBIT |= {"periapsis": 2.8, "mean_anomaly": 4.9}
PRESSURE = 1361 / 299_792_458


def scenario(duration="2 day", rate=0.01, probe=PROBE, **tables):
    sim = {"duration": duration, "rate": rate, "epoch": tables.pop("epoch", DATE)}
    return scenario_from({"sim": sim, "vehicles": {"p": probe}} | tables)


def state_of(loaded, world, name, t):
    return np.ravel(place_of(world.sky, sky_names(loaded).index(name), t))


@pytest.fixture
def kernels(shared):
    paths = [str(shared(f"kernels/{name}")) for name in (*NAMES, "moon_pa_de421_1900-2050.bpc")]
    yield paths
    spice.kclear()


@pytest.mark.parametrize(
    "text",
    [
        *(DATE, "2016-12-31T23:59:59.5", "2016-12-31T23:59:60.5Z", "2017-01-01T00:00:00.5 UTC"),
        *("1999-04-05T06:07:08 TDB", "2030-07-01T00:00:00 TT", "JD 2453644.625 TDB"),
    ],
)
def test_a_date_is_the_ephemeris_time_that_spice_says(kernels, text):
    spice.furnsh(kernels[0])
    theirs = spice.str2et(re.sub(r"T(?=\d)|Z", " ", text).replace(" TT", " TDT"))
    # SPICE's TDB is a two-term approximation, good to some 30 µs.
    assert epochs.ephemeris_time(epochs.read_moment(text)) == pytest.approx(theirs, abs=5e-5)


def test_leap_seconds_count_and_false_ones_are_refused():
    dates = [*(f"2016-12-31T23:59:{s}.25Z" for s in (58, 59, 60)), "2017-01-01T00:00:00.25Z"]
    assert [epochs.nanoseconds_since(dates[0], date) / 1e9 for date in dates] == [0, 1, 2, 3]
    unix = [epochs.nanoseconds_since("unix", date) - 1_483_228_800 * 10**9 for date in dates]
    assert unix == [-1.75e9, -0.75e9, -0.75e9, 0.25e9]
    assert epochs.read_moment("MJD 53644.125 UTC") == DATE
    for wrong in ("2015-12-31T23:59:60Z", "JD 2453644.5", "2453644.5", "yesterday"):
        with pytest.raises(ValueError, match=r"no leap second|JD 2453644\.5 TDB"):
            epochs.read_moment(wrong)


def test_the_sampled_sky_is_what_spice_gives(kernels):
    moon = {"shape": "point", "spice": "MOON", "spice_frame": "MOON_PA"}
    others = {"earth": {"spice": 399}, "jupiter": {"spice": "JUPITER BARYCENTER"}}
    loaded = scenario("40 day", sky={"kernels": kernels}, central_body=moon, bodies=others, sun={})
    world = build_world(loaded)
    assert spice.ktotal("ALL") == 0
    spice.furnsh(kernels)
    assert world.body.gm == pytest.approx(4.9028000661637961e12, rel=1e-15)
    for t in [0, 40 * 86400, *np.random.default_rng(1).uniform(0, 40 * 86400, 50)]:
        et = epochs.ephemeris_time(DATE) + t
        for name, code in (("sun", 10), ("earth", 399), ("jupiter", 5)):
            ours, theirs = (
                state_of(loaded, world, name, t),
                1e3 * spice.spkgeo(code, et, "J2000", 301)[0],
            )
            assert math.dist(ours[:3], theirs[:3]) < 1e-9 * math.hypot(*theirs[:3])
            assert math.dist(ours[3:], theirs[3:]) < 1e-6 * math.hypot(*theirs[3:])
        rotation, rate = spice.xf2rav(spice.sxform("J2000", "MOON_PA", et))
        assert np.array(body_rotation(world, t)) == pytest.approx(rotation.T, abs=1e-9)
        assert spin(world, t) == pytest.approx(rate, abs=1e-7 * math.hypot(*rate))


def test_a_pole_and_a_meridian_turn_eros_as_its_kernel_does(kernels):
    body = {"shape": "point", "gm": 4.46e5}
    days = epochs.ephemeris_time(DATE) / 86400
    pole = spice.radrec(1, math.radians(11.35), math.radians(17.22)).tolist()
    by_hand = {"pole": pole, "spin_period": 86400 * 360 / 1639.38864745}
    by_hand["prime_meridian"] = math.radians((326.07 + 1639.38864745 * days) % 360)
    ours = build_world(scenario(central_body=body | by_hand))
    theirs = scenario(central_body=body | {"spice_frame": "IAU_EROS"}, sky={"kernels": kernels})
    theirs = build_world(theirs)
    for t in (0, 12345.6, 1.5e5):
        assert np.array(body_rotation(ours, t)) == pytest.approx(
            np.array(body_rotation(theirs, t)), abs=1e-9
        )


def test_with_no_kernels_the_planets_are_near_jpls_and_an_orbit_is_spices_conic(kernels):
    planets = {name: {"planet": name} for name in ("earth", "moon", "mars", "jupiter")}
    orbit = ORBIT | {"epoch": "JD 2453000.5 TDB"}
    loaded = scenario(central_body=POINT | {"orbit": orbit}, bodies=planets, sun={})
    world, t = build_world(loaded), 1e5
    spice.furnsh(kernels)
    et, sun = epochs.ephemeris_time(DATE) + t, state_of(loaded, world, "sun", t)
    elements = [
        1.32 * AU * 0.72,
        0.28,
        0.03,
        1.2,
        2.8,
        4.9,
        spice.str2et("JD 2453000.5 TDB"),
        SUN_GM,
    ]
    theirs = spice.sxform("ECLIPJ2000", "J2000", 0) @ spice.conics(elements, et)
    assert -sun[:3] == pytest.approx(theirs[:3], rel=1e-9)
    assert -sun[3:] == pytest.approx(theirs[3:], rel=1e-6)
    for name, code, metres in (
        ("earth", 399, 2e4),
        ("moon", 301, 4e4),
        ("mars", 4, 3e7),
        ("jupiter", 5, 3e8),
    ):
        ours = (state_of(loaded, world, name, t) - sun)[:3]
        assert math.dist(ours, 1e3 * spice.spkgps(code, et, "J2000", 10)[0]) < metres


def test_a_meta_kernel_is_read_from_its_own_folder(kernels, tmp_path):
    (tmp_path / "spk").mkdir()
    shutil.copy(kernels[3], tmp_path / "spk/planets.bsp")
    text = "KPL/MK\n\\begindata\nPATH_VALUES = ( './spk' )\nPATH_SYMBOLS = ( 'K' )\n"
    (meta := tmp_path / "all.tm").write_text(text + "KERNELS_TO_LOAD = ( '$K/plan+' 'ets.bsp' )\n")
    loaded = scenario(
        central_body=POINT | {"spice": "MARS BARYCENTER"}, sun={}, sky={"kernels": str(meta)}
    )
    assert 1.38 < build_world(loaded).sun.distance / AU < 1.45
    (tmp_path / "spk/planets.bsp").unlink()
    with pytest.raises(
        InputError, match=r"sky.kernels: .*all.tm lists .*planets.bsp, which is not"
    ):
        build_world(loaded)


def test_a_gap_in_coverage_is_named_with_its_dates(kernels, shared, tmp_path):
    short = [str(shared("kernels/de430-2015-03-02.bsp"))]
    body = {"central_body": POINT | {"spice": "MOON"}, "sun": {}}
    with pytest.raises(InputError) as refusal:
        build_world(
            scenario("20 day", epoch="2015-03-01T00:00:00 TDB", sky={"kernels": short}, **body)
        )
    assert refusal.value.key == "central_body.spice"
    assert "lack SUN from MOON from 2015-03-07T00:00:00 TDB to 2015-03-21T00:01:40 TDB" in str(
        refusal.value
    )
    assert "they give it from 2015-02-27T00:00:00 TDB to 2015-03-07T00:00:00 TDB" in str(
        refusal.value
    )

    (junk := tmp_path / "de440.bsp").write_text("<html>Not found</html>")
    for files, keys, words in (
        ([str(junk)], {}, "is not a SPICE kernel"),
        (kernels, {"spice": "ITOKAWA"}, "they never give it"),
        (kernels, {"spice": "ITOKOWA"}, "knows no body"),
        (kernels[:5], {"spin_period": None, "spice_frame": "MOON_PA"}, "lack the frame MOON_PA"),
    ):
        central = {k: v for k, v in (body["central_body"] | keys).items() if v is not None}
        with pytest.raises(InputError, match=words):
            build_world(scenario(sky={"kernels": files}, central_body=central, sun={}))
    assert spice.ktotal("ALL") == 0


def test_an_orbit_with_the_sun_a_moon_and_sunlight_is_that_of_three_bodies_in_full():
    """SciPy flies the asteroid, its moon and the probe about the Sun, with no frame that rides."""
    moon = {"around": "central_body", "semi_major_axis": 2500, "eccentricity": 0.1, "node": 1}
    sphere = {"type": "solar_sphere", "area": 0.5, "coefficient": 1.2}
    probe = PROBE | {"velocity": [-0.01, 0.045, 0.015], "forces": {"light": sphere}}
    bodies = {"moon": {"gm": 0.2, "orbit": moon | {"inclination": 0.4}}}
    loaded = scenario(probe=probe, central_body=POINT | {"orbit": ORBIT}, bodies=bodies, sun={})
    sim = Simulation(loaded)

    def pull(gm, way):
        way = way.astype(np.longdouble)
        return gm * way / np.sqrt(way @ way) ** 3

    def slope(t, y):
        sun, moon, probe = y[:9].reshape(3, 3).astype(np.longdouble)
        centre = pull(SUN_GM, sun) + pull(0.2, moon)
        light = pull(-PRESSURE * AU**2 * 0.6 / 10, sun - probe)
        on_probe = pull(2.4, -probe) + pull(0.2, moon - probe) + pull(SUN_GM, sun - probe) + light
        return np.concatenate(
            [y[9:], pull(SUN_GM, -sun), pull(2.6, -moon), on_probe - centre]
        ).astype(float)

    first = [state_of(loaded, sim.world, name, 0) for name in ("sun", "moon")]
    first = np.array([*first, PROBE["position"] + probe["velocity"]])
    wanted = solve_ivp(
        slope,
        (0, 1.5e5),
        [*first[:, :3].ravel(), *first[:, 3:].ravel()],
        "DOP853",
        rtol=1e-12,
        atol=1e-12,
    )
    sim.step(1500)
    assert math.dist(sim.vehicles["p"].position, wanted.y[6:9, -1]) < 1e-7 * 1000

    unpulled = Simulation(
        loaded.model_copy(update={"sun": loaded.sun.model_copy(update={"pulls": False})})
    )
    unpulled.step(1500)
    assert math.dist(unpulled.vehicles["p"].position, wanted.y[6:9, -1]) > 0.01
    with pytest.raises(RunError, match=r"only as far as sim\.duration"):
        sim.step(1500)


def test_a_tumble_keeps_its_momentum_and_what_rests_on_it_stays_put():
    body = {"tumble": [2e-5, -3e-5, 1.5e-4], "pole": [0.3, -0.2, 1], "surface": {"friction": 1}}
    box = {"mass": 1, "inertia": [0.01] * 3, "collider": {"box": [0.2, 0.2, 0.1]}}
    box |= {"latitude": "85 deg", "longitude": 0, "on_surface": True}
    sim = Simulation(scenario("1 day", 1, box, central_body=body))
    world, inertia = sim.world, mesh_of(sim.world.shape).solid.inertia
    turns = [(np.array(body_rotation(world, t)), np.array(spin(world, t))) for t in (0, 3e4, 86400)]
    momenta = np.array([turn @ inertia @ turn.T @ rate for turn, rate in turns])
    assert turns[0][0].T @ turns[0][1] == pytest.approx(body["tumble"], rel=1e-9)
    assert abs(momenta - momenta[0]).max() < 1e-7 * np.linalg.norm(momenta[0])
    assert math.dist(turns[1][1], turns[0][1]) > 5e-6
    start = sim.vehicles["p"].body_fixed.position
    sim.step(5000)
    assert math.dist(sim.vehicles["p"].body_fixed.position, start) < 1e-4


@pytest.fixture(scope="module")
def binary():
    moon = {"shape": "ellipsoid", "extents": [200, 140, 110], "density": 2000}
    moon |= {"spin_period": "locked", "orbit": {"around": "central_body", "semi_major_axis": 1200}}
    moon["orbit"] |= {"inclination": 0.3, "node": 0.5}
    probe = PROBE | {"relative_to": "moon", "frame": "body_fixed", "position": [0, 0, 80]}
    primary = {"shape": "point", "radius": 390, "gm": 35, "spin_period": "2.26 h"}
    sun = {"direction": [1, 0.2, 0]}
    return scenario("1 day", 0.1, probe, central_body=primary, bodies={"moon": moon}, sun=sun)


def test_a_second_shape_pulls_shades_and_is_seen(binary):
    world, t = build_world(binary), 10_000.0
    place = state_of(binary, world, "moon", t)[:3]
    x = -place / 1200
    z = Rotation.from_euler("ZX", [0.5, 0.3]).apply([0, 0, 1])
    axes = np.column_stack([x, np.cross(z, x), z])
    alone = binary.bodies["moon"].model_dump(include={"shape", "extents", "density"})
    alone = build_world(scenario(central_body=alone | {"spin_period": "none"}))
    point = np.array([90.0, -70, 40])
    wanted = axes @ field_map(alone, point).acceleration[0] - alone.body.gm * place / 1200**3
    assert pull_of_others(world, t, as_vec3(place + axes @ point))[0] == pytest.approx(
        wanted, rel=1e-7
    )
    assert cast_ray(world, t, as_vec3(place + 300 * x), as_vec3(-x), math.inf)[0] == pytest.approx(
        200, abs=0.1
    )

    sun = np.array(world.sun.direction)
    aside = np.cross(sun, [0, 0, 1])
    points = (
        place - 500 * sun,
        place - 500 * sun + 110 * aside,
        -900 * sun + 380 * aside,
        -900 * sun + 400 * aside,
    )
    assert [sunlight(world, t, as_vec3(p))[1] for p in points] == [0, 1361, 0, 1361]


def test_a_vehicle_starts_and_is_logged_relative_to_a_moon_and_is_told_when_it_falls_in(binary):
    sim = Simulation(binary)
    assert sim.vehicles["p"].body_fixed.position == pytest.approx([0, 0, 80], abs=1e-9)
    assert sim.vehicles["p"].body_fixed.velocity == pytest.approx([0, 0, 0], abs=1e-12)
    while not (events := sim.take_events()):
        sim.step()
    assert events[0].kind == "in_other_body"
    assert sim.vehicles["p"].body_fixed.position[2] == pytest.approx(55, abs=1)


def test_a_run_with_a_sky_is_logged_replayed_resumed_and_reported(binary, tmp_path, capfd):
    from tools.cli.main import execute

    text = binary.resolved_toml()
    assert stored_scenario(text, tmp_path / "s.toml") == binary
    (tmp_path / "s.toml").write_text(text)
    words = ["--duration", "500", "--set", "checkpoints.every=200", "--out", str(tmp_path / "run")]
    assert execute(["run", str(tmp_path / "s.toml"), *words]) == 0
    with Log(tmp_path / "run") as log:
        assert np.linalg.norm(
            log.tables["bodies/moon"].read()["position"], axis=1
        ) == pytest.approx(1200)
        assert replay(log).first_difference is None
        sim = rt_sim.resume(tmp_path / "run/checkpoints/200s.ckpt")
        sim.step(30)
        assert sim.digest() == log.summary["state_digest"]


@pytest.mark.parametrize(("two_sided", "side"), [(False, 1), (True, -1), (False, -1)])
def test_a_plate_takes_the_momentum_of_the_light_that_meets_it(two_sided, side):
    sun, normal = np.array([2, -1, 2]) / 3, np.array([0.6, 0, 0.8])
    plate = {"type": "solar_plate", "area": 3, "specular": 0.3, "diffuse": 0.2}
    plate |= {
        "normal": (2 * side * normal).tolist(),
        "position": [0.5, 1, 0],
        "two_sided": two_sided,
    }
    probe = PROBE | {"center_of_mass": [0.1, 0, 0], "forces": {"panel": plate}}
    sim = Simulation(scenario(1, 1, probe, sun={"direction": sun.tolist(), "distance": "2 au"}))
    sim.step(1)
    arriving = PRESSURE / 4 * 3 * (sun @ normal) * (two_sided or side > 0)
    mirrored = 2 * (sun @ normal) * normal - sun
    force = arriving * (-sun - 0.3 * mirrored - 0.2 * 2 / 3 * normal)
    rate = np.cross([0.4, 1, 0], force) / PROBE["inertia"]
    assert sim.vehicles["p"].angular_velocity == pytest.approx(rate, rel=1e-5, abs=1e-20)
    velocity = force / 10 - np.cross(rate, [0.1, 0, 0])
    assert sim.vehicles["p"].velocity == pytest.approx(velocity, rel=1e-5, abs=1e-20)


@pytest.mark.parametrize(
    ("tables", "key", "words"),
    [
        ({"sun": {}}, "sun.direction", "give the central body an orbit"),
        ({"bodies": {"a": {"gm": 1}}}, "bodies.a", "is nowhere"),
        ({"bodies": {"a": {"planet": "earth"}}}, "central_body", "place among the others"),
        ({"bodies": {"a": {"spice": "EARTH"}}}, "bodies.a.spice", "needs kernels"),
        ({"bodies": {"a": {"planet": "earth"}}, "epoch": None}, "bodies.a.planet", "sim.epoch"),
        ({"bodies": {"sun": {"planet": "earth"}}}, "bodies.sun", "choose another"),
        (
            {"bodies": {"a": {"gm": 1, "orbit": ORBIT | {"around": "a"}}}},
            "bodies.a.orbit.around",
            "loop",
        ),
        (
            {"bodies": {"a": {"gm": 1, "orbit": ORBIT | {"around": "son"}}}},
            "bodies.a.orbit.around",
            "sun",
        ),
        (
            {"central_body": POINT | {"spin_period": "locked"}},
            "central_body.spin_period",
            "an orbit",
        ),
        (
            {"central_body": POINT | {"harmonics": {"degree": 4}}},
            "central_body.harmonics.file",
            "point",
        ),
        (
            {
                "probe": PROBE
                | {
                    "forces": {
                        "a": {"type": "solar_plate", "area": 1, "specular": 0.6, "diffuse": 0.6}
                    }
                }
            },
            "vehicles.p.forces.a.diffuse",
            "more than all",
        ),
    ],
)
def test_a_sky_that_cannot_be_is_refused(tables, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        build_world(scenario(**{"central_body": POINT} | tables))
    assert refusal.value.key == key


def test_the_manuals_scenarios_load(kernels, shared, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/sky.md").read_text()
    whole, lunar = map(tomllib.loads, re.findall("```toml\n(.*?)```", page, re.DOTALL))
    assert 1.1 < build_world(scenario_from(whole)).sun.distance / AU < 1.4
    monkeypatch.chdir(tmp_path)
    names = " ".join(f"'{Path(path).name}'\n" for path in kernels[:-1])
    Path("mission.tm").write_text(f"\\begindata\nKERNELS_TO_LOAD = ( {names} )\n")
    for path in (*kernels, shared("gravity/jgl075g1.sha")):
        Path(Path(path).name).symlink_to(path)
    world = build_world(scenario_from(whole | lunar))
    assert (world.body.gm, len(world.sky.bodies)) == (pytest.approx(4.902800269e12), 3)
