"""Shapes against the figures that are published with them, and against closed forms."""

import re

import numpy as np
import pytest

from rt_sim.geometry.formats import read_mesh
from tests.geometry.solids import EDGES, TURN, box

APOPHIS = "apophis_g_15618mm_rdr_obj_0000n00000_v001.obj"


@pytest.mark.parametrize(
    ("name", "facets", "cubic_km", "last_digit"),
    [
        ("ItokawaHayabusa.obj", 49_152, 0.0177856011, 1e-10),
        ("itokawa_16.obj", 3072, 0.0176159771, 1e-10),
        ("eros007790.tab", 7790, 2525.9946, 1e-4),
        ("EROS856Vert1708Fac.txt", 1708, 2491.61584, 1e-5),
        ("Hermione_DAMIT_155.txt", 2040, 1.0, 1e-6),
    ],
)
def test_listed_volumes(shared, caplog, name, facets, cubic_km, last_digit):
    mesh = read_mesh(shared(f"shapes/{name}"), 1000.0)
    assert (mesh.closed, len(mesh.facets), caplog.messages) == (True, facets, [])
    assert mesh.solid.volume / 1e9 == pytest.approx(cubic_km, abs=last_digit / 2)


def test_the_shapes_with_no_listed_volume(shared):
    comet, moon = (read_mesh(shared(f"shapes/{n}.obj"), 1000.0) for n in ("67P-CG", "Didymos_6m"))
    assert (comet.closed, len(comet.facets)) == (True, 13_196)
    assert (moon.closed, len(moon.facets)) == (True, 4700)
    assert moon.extents == pytest.approx([176, 173, 115], abs=1)


def test_apophis_gives_the_figures_in_its_own_header(shared):
    path = shared(f"shapes/{APOPHIS}")
    header = path.read_text(encoding="utf-8", errors="replace")

    def stated(label, count):
        numbers = re.findall(r"-?\d+\.\d+(?:E-?\d+)?", header.partition(label)[2][:400])
        return np.array(numbers[:count], float)

    mesh = read_mesh(path, 1.0)
    assert mesh.area == pytest.approx(stated("#Surface Area", 1)[0], rel=1e-12)
    assert mesh.solid.volume == pytest.approx(stated("#Volume", 1)[0], rel=1e-12)
    assert mesh.solid.centroid == pytest.approx(stated("#Centroid", 3), abs=1e-14)
    assert mesh.solid.inertia.ravel() == pytest.approx(stated("Relative To Centroid", 9), abs=1e-16)
    assert mesh.extents == pytest.approx(np.diff(stated("#Extent", 6))[::2], abs=1e-7)


def test_a_turned_box_far_from_the_origin():
    shift = np.array([3e5, -1e5, 2e5])
    solid = box(shift=shift).subdivided().solid
    moments = EDGES.prod() * (EDGES @ EDGES - EDGES**2) / 12
    assert solid.volume == pytest.approx(EDGES.prod(), rel=1e-9)
    assert solid.centroid == pytest.approx(shift, abs=1e-9)
    assert solid.inertia == pytest.approx(TURN @ np.diag(moments) @ TURN.T, abs=1e-8)
