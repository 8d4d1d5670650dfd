import numpy as np
import pytest

from rt_sim import InputError
from rt_sim.analysis import gravity_field
from tests.geometry.solids import box, obj


def test_far_from_a_shape_its_field_is_a_points(tmp_path):
    mesh, path, away = box(), tmp_path / "a.obj", np.array([3e6, -4e6, 12e6])
    path.write_text(obj(mesh.vertices, mesh.facets))
    found = gravity_field(path, "km", 1950.0, [1e3 * mesh.solid.centroid + away])
    gm = 6.6743e-11 * 1950 * 1e9 * mesh.solid.volume
    assert found.acceleration[0] == pytest.approx(-gm * away / 13e6**3, rel=1e-6, abs=0)
    path.write_text(obj(mesh.vertices, mesh.facets[:6]))
    with pytest.raises(InputError, match="the mesh is open"):
        gravity_field(path, "km", 1950.0, [away])


@pytest.mark.parametrize(
    ("density", "points", "key"),
    [
        (1950.0, [[9, 8], [7, 6], [5, 4]], "points"),
        (1950.0, [[9, np.nan, 7]], "points"),
        (-1950.0, [[9, 8, 7]], "density"),
    ],
)
def test_bad_numbers_are_refused(tmp_path, density, points, key):
    (path := tmp_path / "a.obj").write_text(obj(box().vertices, box().facets))
    with pytest.raises(InputError, match=f"{key}: must be"):
        gravity_field(path, "m", density, points)
