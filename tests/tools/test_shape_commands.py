import json

import numpy as np
import pytest

from tests.geometry.solids import QUADS, box, obj
from tools.cli.main import execute

CUBE = box(np.full(3, 0.002), np.eye(3), 0.0)  # In km, the cube from -1 m to 1 m.
POINTS = [[0.5, 0.5, 0.5], [3.0, 2.0, 1.0], [-1250.25, 0.0, 2.0]]


@pytest.fixture
def neohil(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cube.obj").write_text(obj(CUBE.vertices, CUBE.facets))
    (tmp_path / "cup.obj").write_text(obj(CUBE.vertices, QUADS[1:]))

    def run(line, points="0.5,0.5,0.5\n3,2,1\n"):
        (tmp_path / "p.csv").write_bytes(points.encode() if isinstance(points, str) else points)
        status = execute(line.split())
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out, err

    return run


GRAVITY = "gravity cube.obj --units km --density 1 --points p.csv"


def test_shape_reports_in_si_units(neohil):
    status, found, err = neohil("shape cube.obj --units km --json")
    assert (status, err, found["facets"], found["closed"]) == (0, "", 12, True)
    assert (found["volume"], found["area"]) == pytest.approx((8, 24))
    assert found["centroid"] + found["extents"] == pytest.approx([0, 0, 0, 2, 2, 2])
    assert np.array(found["inertia"]) == pytest.approx(np.eye(3) * 16 / 3)
    assert ["volume", "(m^3)", "8"] in map(
        str.split, neohil("shape cube.obj --units km")[1].split("\n")
    )


def test_an_open_shape_has_an_area_but_no_volume_and_no_gravity(neohil):
    status, found, err = neohil("shape cup.obj --units km --json")
    assert (status, found["closed"], found["area"]) == (0, False, pytest.approx(20))
    assert found["volume"] is found["centroid"] is found["inertia"] is None
    assert "open at facets 2, 3, 4 and 5" in err
    status, _, err = neohil(GRAVITY.replace("cube", "cup"))
    assert status == 2 and "open at facets 2, 3, 4 and 5" in err


@pytest.mark.parametrize("method", ["", " --method exact", " --method tree"])
def test_gravity_gives_the_cube_table(neohil, method):
    status, found, err = neohil(f"{GRAVITY}{method} --json")
    assert (status, err) == (0, "")
    np.testing.assert_allclose(
        found["potential"], [5.36853084690091e-10, 1.42744279604391e-10], 1e-10
    )
    np.testing.assert_allclose(found["acceleration"][0], [-1.23189192465813e-10] * 3, 1e-10)
    table = np.loadtxt(neohil(GRAVITY + method)[1].splitlines(), delimiter=",", skiprows=1)
    columns = [found[name] for name in ("points", "potential", "acceleration")]
    assert np.array_equal(table, np.column_stack(columns))


@pytest.mark.parametrize(
    "points",
    [
        "0.5,0.5,0.5\n3,2,1\n-1250.25,0,2",
        "\ufeffx,y,z\r\n.5,5e-1,5D-1\r\n,,\r\n+3, 2, 1\r\n\r\n−1250.25,0,2\r\n",
        "sep=;\nRun 7\nX;Y;Z;\n0,5;0,5;0,5;\n3;2;1;\n-1.250,25;0;2;\n",
        '"x","y","z"\n"0.5","0.5","0.5"\n"3","2","1"\n"-1,250.25","0","2"\n',
        '"0,5","0,5","0,5"\n3,2,1\n"-1250,25",0,2\n',
        "x\ty\tz\n0,5\t0,5\t0,5\n3\t2\t1\n-1250,25\t0\t2\n".encode("utf-16"),
        "# x y z\n0.5  0.5 0.5 # first\n  3 2 1\n-1250.25 0 2\n",
        ',name,z,x,y\n0,a,0.5,0.5,0.5\n1,"b, #2",1,3,2\n2,c,2,-1250.25,0\n',
        "a,0.5,0.5,0.5\nb,3,2,1\nc,-1250.25,0,2\n",
        "x (cm),y [cm],z_cm\n50,50,50\n300,200,100\n-125025,0,200\n",
        "x,y,z\ncm,cm,cm\n50,50,50\n300,200,100\n-125025,0,200\n",
    ],
)
def test_points_as_they_are_really_saved(neohil, points):
    status, found, _ = neohil(f"{GRAVITY} --json", points)
    assert status == 0, found
    assert np.array(found["points"]) == pytest.approx(np.array(POINTS))


def test_points_that_look_like_kilometres_get_a_notice(neohil):
    points = "0.003,0.002,0.001\n"
    assert "add --points-units km" in neohil(GRAVITY, points)[2]
    _, found, err = neohil(f"{GRAVITY} --points-units km --json", points)
    assert (found["points"], err) == ([[3, 2, 1]], "")


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ("", "holds no points"),
        ("x,y,z\n", "holds no points"),
        ("1,2\n3,4\n", "line 1: has 2 columns"),
        ("1,2,3,4\n", "line 1: has 4 columns"),
        ("1,2,O\n4,5,6\n", "line 1: 'O' is not a finite number"),
        ("1,2,3\n4,,6\n", "line 2: a coordinate is missing"),
        ("1,2,3\n4,nan,6\n", "line 2: 'nan' is not a finite number"),
        ("1,2,3\n4,#N/A,6\n", "line 2: '#N/A' is not"),
        ("1,2,3\n#REF!,#REF!,#REF!\n", "line 2: '#REF!' is not"),
        ("x,y,z\n1,2,3\n4,5,6,5\n", "line 3: has more cells"),
        ("1,250\t2\t3\n", "line 1: cannot tell whether the comma in '1,250'"),
        ("lat,lon,height\n1,2,3\n", "line 1: the points must be Cartesian"),
        ("x (kg),y,z\n1,2,3\n", "the heading's unit 'kg'"),
    ],
)
def test_bad_points_are_refused_by_line(neohil, points, message):
    status, out, err = neohil(GRAVITY, points)
    assert (status, out) == (2, "")
    assert f"p.csv: {message}" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shape cube.obj", "--units"),
        ("shape cube.obj --units kg", "--units: "),
        ("shape cube.obj --units 0", "--units: "),
        ("shape absent.obj --units m", "absent.obj: cannot be read"),
        (f"{GRAVITY} --density -1", "--density: must be positive"),
        (f"{GRAVITY} --density 3m", "--density: "),
        (f"{GRAVITY} --method fast", "exact"),
        (f"{GRAVITY} --points absent.csv", "absent.csv: cannot be read"),
    ],
)
def test_bad_arguments(neohil, line, message):
    status, _, err = neohil(line)
    assert status == 2 and message in err
