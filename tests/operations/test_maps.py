"""Reading maps: against a real one, against PROJ, and as they are really saved."""

import math
import os
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
import rasterio
import rasterio.warp

from rt_sim.core.errors import InputError
from rt_sim.geometry.maps.heights import directions_of, soundings
from rt_sim.geometry.mesh import unit_vectors
from rt_sim.geometry.shape import is_closed, mesh_of
from rt_sim.runtime.photograph import photograph
from rt_sim.scenario.maps import loading
from rt_sim.scenario.maps.files import files_beside
from rt_sim.scenario.maps.ground import map_of
from rt_sim.scenario.world import build_world
from tests.operations.moon import BODY, RADIUS, flown, globe, raster, scenario, sounded, standing

HEIGHTS = np.random.default_rng(3).integers(-900, 900, (37, 53))
SPHERE = f"+R={RADIUS} +units=m"
LABEL = """PDS_VERSION_ID = PDS3
RECORD_TYPE = FIXED_LENGTH
RECORD_BYTES = 2880
FILE_RECORDS = 720
^IMAGE = "LDEM_4.IMG"
OBJECT = IMAGE
  LINES = 720
  LINE_SAMPLES = 1440
  SAMPLE_TYPE = LSB_INTEGER
  SAMPLE_BITS = 16
  UNIT = METER
  SCALING_FACTOR = 0.5
  OFFSET = 1737400.
END_OBJECT = IMAGE
OBJECT = IMAGE_MAP_PROJECTION
  MAP_PROJECTION_TYPE = "SIMPLE CYLINDRICAL"
  MAP_RESOLUTION = 4 <pix/deg>
  A_AXIS_RADIUS = 1737.4 <km>
  B_AXIS_RADIUS = 1737.4 <km>
  C_AXIS_RADIUS = 1737.4 <km>
  POSITIVE_LONGITUDE_DIRECTION = "EAST"
  CENTER_LATITUDE = 0. <deg>
  CENTER_LONGITUDE = 180. <deg>
  MAP_PROJECTION_ROTATION = 0.0
  MAP_SCALE = 7.5808376060 <km/pix>
  MAXIMUM_LATITUDE = 90 <deg>
  MINIMUM_LATITUDE = -90 <deg>
  WESTERNMOST_LONGITUDE = 0 <deg>
  EASTERNMOST_LONGITUDE = 360 <deg>
  LINE_PROJECTION_OFFSET = 359.5 <pix>
  SAMPLE_PROJECTION_OFFSET = 719.5 <pix>
END_OBJECT = IMAGE_MAP_PROJECTION
END
"""


def read(terrain):
    return map_of(scenario(terrain))


def geotiff(folder, crs, corner, values=HEIGHTS, unit="m", **more):
    transform = corner and rasterio.Affine(corner[2], 0, corner[0], 0, -corner[2], corner[1])
    sizes = {"height": len(values), "width": values.shape[1], "count": 1, "dtype": "int16"}
    with rasterio.open(
        folder / "map.tif", "w", **sizes, crs=crs, transform=transform, **more
    ) as file:
        file.write(values, 1)
        file.scales, file.offsets, file.units = (0.5,), (120.0,), (unit,)
    return {"file": str(folder / "map.tif")}


@pytest.fixture(params=["raw", "label", "image beside its label"])
def lola(request, shared, tmp_path):
    if request.param == "raw":
        keys = {"file": str(shared("terrain/ldem_4.img")), "rows": 720, "columns": 1440}
        return read(globe(tmp_path) | keys | {"sample": "int16", "scale": 0.5})
    (tmp_path / "ldem_4.img").write_bytes(shared("terrain/ldem_4.img").read_bytes())
    (tmp_path / "ldem_4.lbl").write_text(LABEL, newline="\r\n")
    return read(
        {"file": str(tmp_path / ("ldem_4.lbl" if request.param == "label" else "ldem_4.img"))}
    )


def test_the_moon_has_its_lowest_and_highest_points_at_their_places(lola):
    found = sounded(lola, [-70.375, 5.375], [187.625, 201.375])["height"]
    assert found == pytest.approx([-8878.5, 10504], abs=1e-4)
    assert (lola.grid.lowest, lola.grid.highest, lola.grid.radius) == (-8878.5, 10504, RADIUS)


def test_the_moon_has_no_seam_at_its_meridian_or_its_poles(lola, shared):
    counts = np.fromfile(shared("terrain/ldem_4.img"), "<i2").reshape(720, 1440)
    latitudes = 89.875 - np.arange(720) / 4
    for longitude in (-1e-9, 0, 1e-9, 360):
        between = (counts[:, 0] / 2 + counts[:, -1] / 2) / 2
        assert sounded(lola, latitudes, longitude)["height"] == pytest.approx(between, abs=1e-3)
    for pole, row in ((90 - 1e-9, 0), (1e-9 - 90, -1)):
        around = sounded(lola, pole, np.arange(0, 360, 7.0))["height"]
        assert around == pytest.approx(counts[row].mean() / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("crs", "corner"),
    [
        ("+proj=stere +lat_0=-90 +lon_0=0", (-9000, 31_000, 400)),
        ("+proj=stere +lat_0=90 +lon_0=-40 +x_0=500 +y_0=-900", (70_000, -3000, 250)),
        ("+proj=stere +lat_0=-90 +lat_ts=-71 +lon_0=25", (300_000, 200_000, 900)),
        ("+proj=eqc +lat_ts=35 +lon_0=180", (-50_000, 1_100_000, 2000)),
        ("+proj=longlat", (-12.5, 41, 0.5)),
    ],
)
def test_every_cell_of_a_geotiff_lies_where_proj_puts_it(tmp_path, crs, corner):
    relief = read(geotiff(tmp_path, f"{crs} {SPHERE}", corner))
    row, column = np.indices(HEIGHTS.shape).reshape(2, -1) + 0.5
    x, y = corner[0] + corner[2] * column, corner[1] - corner[2] * row
    east, north = rasterio.warp.transform(f"{crs} {SPHERE}", f"+proj=longlat +R={RADIUS}", x, y)
    assert sounded(relief, north, east)["height"] == pytest.approx(
        HEIGHTS.ravel() / 2 + 120, abs=1e-3
    )


def test_holes_are_marked_and_spanned_by_the_ground_around_them(tmp_path, caplog):
    row, column = np.indices((300, 340))
    slope = 3 * row - 2 * column
    is_hole = (np.hypot(row - 250, column - 255) < 14) | ((row % 50 == 9) & (column % 31 == 5))
    crs = f"+proj=stere +lat_0=-90 {SPHERE}"
    values = np.where(is_hole, -9999, slope)
    relief = read(
        geotiff(tmp_path, crs, (0, 0, 50), values, nodata=-9999, tiled=True, compress="lzw")
    )
    found = soundings(relief, directions_of(relief.grid, column, row).reshape(-1, 3))
    assert (found["is_filled"] == is_hole.ravel()).all()
    assert found["height"] == pytest.approx(slope.ravel() / 2 + 120, abs=1.5)
    assert f"{is_hole.sum():,} of its 102,000 cells were missing" in caplog.text


GRID = "ncols 3\nnrows 2\nxllcorner 10\nyllcorner -31\ncellsize 0.5\nNODATA_value -9999\n"
GRID += "1.5 2 3\n4 5 6.25\n"


@pytest.mark.parametrize(
    "content",
    [
        GRID.encode(),
        GRID.upper().replace("\n", "\r\n").replace(" ", "\t").encode("utf-16"),
        GRID.replace("xllcorner 10", "xllcenter 10.25").replace("3\n4", "3 4").encode("utf-8-sig"),
    ],
)
def test_an_ascii_grid_however_it_was_saved(tmp_path, content):
    (tmp_path / "a.asc").write_bytes(content)
    keys = {"file": str(tmp_path / "a.asc"), "units": "km", "radius": RADIUS}
    relief = read(keys | {"projection": "cylindrical"})
    found = sounded(relief, [-30.25, -30.75], [10.25, 11.25])["height"]
    assert found == pytest.approx([1500, 6250])


def test_a_table_of_radii_is_a_whole_shape_with_its_own_gravity(tmp_path):
    axes = np.array([0.9, 0.6, 0.5])
    north, east = np.radians(np.mgrid[-90:91:3, 0:361:3].reshape(2, -1))
    ways = np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    radii = 1 / np.linalg.norm(ways / axes, axis=1) + 0.05 * ways[:, 1]
    table = np.column_stack([np.degrees(east), np.degrees(north), radii])
    np.savetxt(tmp_path / "a.tab", np.random.default_rng(1).permutation(table), "%.6f")
    keys = {
        "file": str(tmp_path / "a.tab"),
        "units": "km",
        "table": ["longitude", "latitude", "radius"],
    }
    world = build_world(scenario(keys, body={"gravity": "exact", "facets": 5120, "gm": 130}))
    vertices = mesh_of(world.shape).vertices
    ways = unit_vectors(vertices)
    wanted = 1e3 / np.linalg.norm(ways / axes, axis=1) + 50 * ways[:, 1]
    assert np.linalg.norm(vertices, axis=1) == pytest.approx(wanted, abs=1.5)
    assert is_closed(world.shape) and len(world.gravity.strips) > 0


@pytest.mark.parametrize("row", ['{},{},"1,012.5"', "{};{};1.012,5", "{}\t{}\t1 012,5"])
def test_a_table_may_mark_its_thousands(tmp_path, row):
    rows = [row.format(north, east) for north in (-90, 0, 90) for east in (0, 120, 240)]
    (path := tmp_path / "a.csv").write_text("\n".join(["lat lon r", *rows]))
    keys = {"file": str(path), "units": "m", "table": ["latitude", "longitude", "radius"]}
    grid = map_of(scenario(keys)).grid
    assert grid.radius + grid.lowest == grid.radius + grid.highest == pytest.approx(1012.5)
    path.write_text("\n".join([row.format("n/a", 0), *rows[1:]]))
    with pytest.raises(InputError, match="line 1: 'n/a' is not a number"):
        map_of(scenario(keys))


def test_contact_rays_and_a_camera_meet_the_map(tmp_path):
    """On a slope of one in ten."""
    terrain = raster(tmp_path, 500 + 10.0 * np.indices((40, 40))[1])
    site = {"latitude": "-89.99 deg", "longitude": "90 deg"}
    ground = RADIUS + 695 + 0.1 * RADIUS * math.radians(0.01)
    down = {"direction": [0, 0, -1]}
    eyes = {"laser": {"type": "altimeter", **down}}
    eyes["camera"] = {"type": "camera", "width": 9, "height": 9, "rate": 1, **down}
    vehicles = {
        "box": BODY | site | {"on_surface": True, "collider": {"box": [1, 1, 0.4]}},
        "mast": standing(-89.99, 90, 20, upright=True, devices=eyes),
    }
    sim = flown(terrain, vehicles, step=0.01, frames=100, sun={"direction": [0, 1, -1]})
    assert np.linalg.norm(sim.vehicles["box"].position) == pytest.approx(ground + 0.2, abs=0.01)
    assert sim.devices["mast.laser"].output.range == pytest.approx(20, abs=1e-3)
    assert photograph(sim, "mast.camera").truth["depth"][4, 4] == pytest.approx(
        20 - 0.4, abs=0.01
    ), "the top of the box"


def test_detail_is_made_from_its_seed_and_only_around_a_vehicle(tmp_path):
    def relief_of(seed):
        detail = {"radius": 8, "resolution": 0.3, "roughness": 0.05}
        terrain = raster(tmp_path, np.zeros((9, 9)), seed=seed, detail=detail)
        vertices = mesh_of(build_world(scenario(terrain, {"v": standing(-90, 0)})).shape).vertices
        return np.hypot(*vertices[:, :2].T), np.linalg.norm(vertices, axis=1) - RADIUS

    (away, first), (_, again), (_, other) = map(relief_of, (1, 1, 2))
    assert (first == again).all() and np.abs(first - other).max() > 0.01
    assert np.abs(first[away > 8]).max() < 1e-4 < 0.002 < first[away < 6].std()


def cut_short(terrain):
    os.truncate(terrain["file"], 2000)
    return terrain


POLAR = f"+proj=stere +lat_0=-90 {SPHERE}"


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("make", "key", "words"),
    [
        (lambda f: geotiff(f, None, None), "projection", "map.tif states no projection"),
        (lambda f: geotiff(f, POLAR, (0, 0, 9), unit=""), "units", "never guessed"),
        (lambda f: geotiff(f, "EPSG:4326", (0, 0, 0.1)), "projection", "on an ellipsoid"),
        (lambda f: geotiff(f, f"+proj=sinu {SPHERE}", (0, 0, 9)), "projection", '"sinu"'),
        (lambda f: cut_short(geotiff(f, POLAR, (0, 0, 9))), "file", "cut short|no whole GeoTIFF"),
        (lambda f: cut_short(raster(f, HEIGHTS)), "file", "has 2,000 bytes.*cut short"),
        (lambda f: raster(f, HEIGHTS * np.nan), "file", "every cell of it is missing"),
        (lambda f: raster(f, HEIGHTS * 9, units="km"), "file", "check units"),
        (
            lambda f: {k: v for k, v in raster(f, HEIGHTS).items() if k != "byte_order"},
            "byte_order",
            "never guessed",
        ),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, make, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(make(tmp_path))
    assert refusal.value.key == f"central_body.terrain.{key}"


@pytest.mark.parametrize("has_lost_a_race", [False, True])
def test_a_map_is_cached_by_the_rules_of_windows(tmp_path, monkeypatch, has_lost_a_race):
    def replace(draft, path):
        if has_lost_a_race:
            shutil.copy(draft, path)
        if has_lost_a_race or str(draft) in [m.path for m in psutil.Process().memory_maps()]:
            raise PermissionError(13, "Access is denied")
        draft.rename(path)

    (cache := tmp_path / "cache").mkdir()
    monkeypatch.setattr(loading, "cache_folder", lambda _: cache)
    given = scenario(raster(tmp_path, HEIGHTS)).central_body.terrain
    monkeypatch.setattr(Path, "replace", replace)
    assert loading.load_map(given).grid.highest == HEIGHTS.max()
    assert [path.suffix for path in cache.iterdir()] == [""]


def test_a_map_that_cannot_be_opened_is_refused(tmp_path):
    loaded = scenario(raster(tmp_path, HEIGHTS))
    loaded.central_body.terrain.file.unlink()
    with pytest.raises(InputError, match=r"terrain\.file: cannot read"):
        map_of(loaded)


def test_a_site_or_a_waypoint_off_the_map_is_refused(tmp_path):
    route = {"speed": 1, "waypoints": {"far": {"latitude": "-88 deg", "longitude": 0}}}
    for vehicle, key in (
        (standing(-80, 3), ""),
        (standing(-90, 0, route=route), ".route.waypoints.far"),
    ):
        with pytest.raises(InputError, match=r"off the map, which is 5\.3 by 3\.7 km") as refusal:
            flown(raster(tmp_path, HEIGHTS), {"v": vehicle})
        assert refusal.value.key == f"vehicles.v{key}.latitude"


def test_a_labels_image_counts_in_the_cache_whatever_its_name(tmp_path):
    (tmp_path / "site.lbl").write_text('^IMAGE = ("HEIGHTS_V2.DAT", 1)')
    for name in ("heights_v2.dat", "other.dat"):
        (tmp_path / name).touch()
    assert [path.name for path in files_beside(tmp_path / "site.lbl")] == [
        "heights_v2.dat",
        "site.lbl",
    ]
