import gzip
import re
import struct

import numpy as np
import pytest
import spiceypy
import trimesh
from scipy.spatial import Delaunay

from rt_sim.core.errors import InputError
from rt_sim.geometry.formats import read_mesh
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh
from tests.geometry.solids import QUADS, assert_same_body, box, obj, rows

BOX = box()
V, F = BOX.vertices, BOX.facets
PLY = (
    "ply\nformat {} 1.0\ncomment made\nelement vertex 8\nproperty double x\nproperty double y\n"
    "property double z\nproperty uchar red\nelement face {}\n"
    "property list uchar int vertex_indices\nproperty short flags\nend_header\n"
)
MIXED = [*F[:4].tolist(), *QUADS[2:].tolist()]
TEXTS = {
    "obj": obj(V, F),
    "obj from 0": obj(V, F, base=0),
    "obj of quads": obj(V, QUADS),
    "obj counting back": obj(V, F, base=-8),
    "obj with extras": "mtllib absent.mtl\no box\n"
    + rows(np.hstack([V, V * 0 + 0.5]), "v ")
    + "vt 0 0\nvn 0 0 1\ng a\ns off\n"
    + "".join(f"f {a}/1/1 {b}//1 \\\n {c}/1 # one\n" for a, b, c in F + 1),
    "damit": "8 12\n" + rows(V) + rows(F + 1),
    "damit with commas": "8,12\n" + rows(V, separator=",") + rows(F + 1, separator=", "),
    "damit with sizes": "8 12\n" + rows(V) + rows(F + 1, "3\n"),
    "counts first from 0": "8 12\n" + rows(V) + rows(F),
    "counts on two lines": "8\n12\n" + rows(V) + rows(F + 1),
    "off": "OFF\n8 6 0\n" + rows(V) + rows(QUADS, "4 "),
    "plates": "8 12\n" + rows(V, first=1) + rows(F + 1, first=1),
    "plates with two counts": "8\n" + rows(V, first=1) + "12\n" + rows(F + 1, first=1),
    "plates from 0": "8\n" + rows(V, first=0) + "12\n" + rows(F, first=0),
    "plates with a label": "PDS_VERSION_ID = PDS3\nROWS = 20\nEND\n"
    + rows(V, first=1)
    + rows(F + 1, first=1),
    "ply": PLY.format("ascii", 8)
    + rows([[*v, 255] for v in V.tolist()])
    + rows([[len(f), *f, 0] for f in MIXED]),
    "stl": "solid a\n"
    + "".join(
        f"facet normal 0 0 0\nouter loop\n{rows(V[f], 'vertex ')}endloop\nendfacet\n" for f in F
    )
    + "endsolid a\n",
}
REAL = r"-?\d+\.\d+(e-?\d+)?"
SAVED = {
    "clean": lambda text: text.encode(),
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "blank rows and tabs": lambda text: ("\n" + text.replace(" ", "\t") + "\n \n\x1a").encode(),
    "latin-1 comment": lambda text: (text + "# Brozović, é\n").encode("latin-1", "replace"),
    "fortran": lambda text: re.sub(
        REAL, lambda m: f"{float(m[0]):.16E}".replace("E", "D"), text
    ).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def read(tmp_path):
    """Under a name that says nothing true of the format."""

    def read(content, metres_per_unit=1.0):
        path = tmp_path / "shape.stl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_mesh(path, metres_per_unit)

    return read


@pytest.mark.parametrize("form", TEXTS)
def test_every_text_format_gives_the_same_body_however_it_is_saved(read, caplog, form):
    for save in SAVED.values():
        assert_same_body(read(save(TEXTS[form])), BOX)
    assert not caplog.messages


def test_numbers_from_other_locales_and_from_full_columns(read):
    assert_same_body(read(TEXTS["obj"].replace(".", ",").replace("-", "−")), BOX)
    assert_same_body(read(TEXTS["damit"].replace(".", ",").replace(" ", ";")), BOX)
    assert_same_body(read(TEXTS["damit with commas"].replace("8,12", "8,12,")), BOX)
    assert_same_body(read(TEXTS["damit"].replace(" -", "-")), BOX)
    assert_same_body(read(re.sub(r"(?m)^(-?\d)\.", r"\1,", TEXTS["damit"])), BOX)


def test_a_shape_in_km_is_the_same_body(read):
    assert_same_body(read(obj(V / 1000, F), 1000.0), BOX)


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "ply"])
def test_files_that_trimesh_writes(read, kind):
    pile = rubble_pile(2, facets=500)
    content = trimesh.Trimesh(pile.vertices, pile.facets).export(file_type=kind)
    assert_same_body(read(content), pile, 1e-6)
    with pytest.raises(InputError, match="cut short"):
        read(content[:-30])


def test_a_binary_stl_whose_header_says_solid(read):
    content = trimesh.Trimesh(V, F).export(file_type="stl")
    assert_same_body(read(b"solid box".ljust(80) + content[80:]), BOX, 1e-6)


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
@pytest.mark.parametrize("faces", [MIXED, MIXED[::-1], QUADS.tolist()])
def test_binary_ply_with_triangles_and_quads(read, order, name, faces):
    content = PLY.format(f"binary_{name}_endian", len(faces)).encode()
    content += b"".join(struct.pack(f"{order}3dB", *v, 7) for v in V)
    content += b"".join(struct.pack(f"{order}B{len(f)}ih", len(f), *f, -1) for f in faces)
    assert_same_body(read(content), BOX)


def write_dsk(path, segments):
    handle = spiceypy.dskopn(str(path), "test", 0)
    for surface, vertices, facets in segments:
        index = spiceypy.dskmi2(
            vertices, facets + 1, 5.0, 4, 100_000, 10_000, 10_000, True, 300_000
        )
        bounds = -np.pi, np.pi, -np.pi / 2, np.pi / 2, 0.0, 10.0, -1e9, 1e9
        about = 499, surface, 2, "J2000", 1, np.zeros(10)
        spiceypy.dskw02(handle, *about, *bounds, vertices, facets + 1, *index)
    spiceypy.dskcls(handle, True)
    return path.read_bytes()


def test_a_dsk_that_spice_writes(read, tmp_path):
    tiles = write_dsk(tmp_path / "tiles.bds", [(1, V, F[:5]), (1, V, F[5:])])
    assert_same_body(read(tiles, 1000.0), Mesh(V * 1000, F))
    with pytest.raises(InputError, match="always in kilometres"):
        read(tiles, 1.0)
    for length in (500, 3000, len(tiles) // 2):
        with pytest.raises(InputError, match="cut short"):
            read(tiles[:length], 1000.0)
    with pytest.raises(InputError, match="several surfaces"):
        read(write_dsk(tmp_path / "two.bds", [(1, V, F), (2, V, F)]), 1000.0)


@pytest.mark.parametrize("base", [0, 1])
def test_tetgen_by_any_of_its_files(tmp_path, caplog, base):
    nodes = np.vstack([V.mean(axis=0), V])  # The first is inside, and so is on no face.
    cells = np.column_stack([np.zeros(12, int), F + 1]) + base
    cells[::2] = cells[::2, [1, 0, 2, 3]]
    files = {
        "node": "# points\n9 3 0 0\n" + rows(nodes, first=base),
        "ele": "12 4 0\n" + rows(cells, first=base),
        "face": "13 1\n"
        + rows([*([*f, -1] for f in (F + 1 + base).tolist()), [base, 2, 3, 0]], first=base),
    }
    (tmp_path / "a.1.node").write_text(files["node"])
    with pytest.raises(InputError, match=r"put a\.1\.face or a\.1\.ele beside it"):
        read_mesh(tmp_path / "a.1.node", 1.0)
    for suffix in ("ele", "face"):
        (tmp_path / f"a.1.{suffix}").write_text(files[suffix] + "# Generated by tetgen\n")
        for named in (suffix, "node"):
            assert_same_body(read_mesh(tmp_path / f"a.1.{named}", 1.0), BOX)
    assert not caplog.messages


def test_the_skin_of_a_delaunay_mesh_is_the_convex_hull(tmp_path):
    points = np.random.default_rng(3).normal(size=(60, 3))
    cells = Delaunay(points).simplices
    (tmp_path / "b.node").write_text("60 3 0 0\n" + rows(points, first=1))
    (tmp_path / "b.ele").write_text(f"{len(cells)} 4 0\n" + rows(cells + 1, first=1))
    hull = trimesh.convex.convex_hull(points)
    assert_same_body(read_mesh(tmp_path / "b.node", 1.0), Mesh(hull.vertices, hull.faces))


def icq_box(q):
    """Gaskell's six faces: +z, -y, -x, +y, +x, -z, each row by row as seen from outside."""
    j, i = np.indices((q + 1, q + 1)) * 2.0 / q - 1
    one = np.ones_like(i)
    faces = [(i, -j, one), (i, -one, -j), (-one, -i, -j), (-i, one, -j), (one, i, -j), (i, j, -one)]
    return np.moveaxis(faces, 1, -1).reshape(-1, 3) * (0.5, 1.0, 1.75)


@pytest.mark.parametrize("q", [1, 4])
def test_icq_with_and_without_albedo(read, caplog, q):
    wanted = box(turn=np.eye(3), shift=0.0)
    assert_same_body(read(f"{q}\n" + rows(icq_box(q))), wanted)
    assert_same_body(read(f"{q}\n" + rows(np.insert(icq_box(q), 3, 1.0, axis=1))), wanted)
    assert not caplog.messages


def test_icq_grids_in_another_order_are_joined_by_position(read):
    grids = np.roll(icq_box(4), 25, axis=0)
    assert_same_body(read("4\n" + rows(grids)), box(turn=np.eye(3), shift=0.0))


def test_itokawas_grid_read_as_icq_gives_its_published_plates(read, shared, caplog):
    path = shared("shapes/ItokawaHayabusa.obj")
    grid = [line[2:] for line in path.read_text().splitlines() if line.startswith("v ")]
    found = read("64\n" + "\n".join(grid), 1000.0)
    assert len(found.facets) == 49_152
    assert_same_body(found, read_mesh(path, 1000.0), 1e-5)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("[sim]\nrate = 3\n", "is no shape that can be read"),
        (bytes(range(256)) * 3, "is no shape that can be read"),
        (rows(V), "is no shape that can be read"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        ("<!DOCTYPE html><html>", "web page"),
        (gzip.compress(b"v 1 2 3\n" * 99)[:-9], "damaged gzip"),
        (rows(V, "v "), "has no facets"),
        (obj(V, F) + "v 1 2\n", "line 21: expected three numbers"),
        (obj(V, F) + "f 1 2 x\n", "line 21: 'x' is not a number"),
        (obj(V, F) + "f 1 2 9\n", "facet 13: names vertex 9, .* from 1 to 8"),
        (obj(V, F) + "f 0 1 2\n", "facet 13: names vertex 0"),
        (obj(V, F) + "f 1 2 3.5\n", "facet 13: 3.5 is not the number of a vertex"),
        (obj(np.where(V[7, 1] == V, np.nan, V), F), "facet 3: its vertex 8 is not a finite"),
        ("8 12\n" + rows(V) + rows(F[:-1] + 1), "promises 12 facets, but 11 follow"),
        ("8 11\n" + rows(V) + rows(F + 1), "line 21: the header counts only 11"),
        ("8 12\n" + rows(V[:5]), "promises 8 vertices, but 5 follow"),
        ("7 13\n" + rows(V) + rows(F + 1), "facet 1: .* not the number of a vertex"),
        ("8 12\n" + rows(V[:7]) + "1 2\n" + rows(F + 1), "line 9: expected a vertex of 3"),
        ("8 12\n" + rows(V[:7]) + "1 2 O\n" + rows(F + 1), "line 9: 'O' is not a number"),
        ("4\n" + rows(icq_box(4)[:-1]), "promises 150 vertices, as an ICQ model"),
        (TEXTS["ply"].replace("short", "tiny"), "line 11: .* no line of a PLY header"),
        (TEXTS["ply"].replace(" 255\n", "\n", 1), "line 13: this vertex does not have"),
        (TEXTS["ply"].replace("vertex_indices", "other"), "needs vertices with x, y and z"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_refused_by_name_and_place(read, content, message):
    with pytest.raises(InputError, match=rf"shape\.stl: .*{message}"):
        read(content)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.obj", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_mesh(path, 1.0)


@pytest.mark.parametrize("form", TEXTS)
def test_damage_is_an_input_error_or_nothing(read, form):
    rng = np.random.default_rng(0)
    for _ in range(40):
        lines = TEXTS[form].splitlines(keepends=True)
        at = rng.integers(len(lines))
        words = lines[at].split()
        words[rng.integers(len(words))] = rng.choice(["", "nan", "-1", "0", "1e99", "7 7", "x"])
        changed = rng.choice([" ".join(words) + "\n", "", lines[at] * 2])
        text = "".join([*lines[:at], changed, *lines[at + 1 :][: rng.choice([0, 999, 999])]])
        try:
            assert np.isfinite(read(text).vertices).all()
        except InputError as error:
            assert error.file is not None
