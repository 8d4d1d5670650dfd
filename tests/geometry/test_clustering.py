import numpy as np
import pytest
import trimesh

from rt_sim.geometry.clustering import lighten


def test_a_large_shape_is_lightened_and_keeps_its_form():
    sphere = trimesh.creation.icosphere(5)
    radii = np.array([250.0, 140.0, 100.0])
    vertices, facets = lighten(sphere.vertices * radii + 1000, np.array(sphere.faces), most=3000)
    assert 2000 < len(facets) <= 3000
    volume = np.linalg.det(vertices[facets] - 1000).sum() / 6
    assert volume == pytest.approx(4 / 3 * np.pi * radii.prod(), rel=0.02)
