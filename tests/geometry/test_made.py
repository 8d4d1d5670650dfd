import numpy as np
import pytest
import trimesh

from rt_sim.geometry.made import rubble_pile


@pytest.mark.parametrize("seed", [0, 1, 12345])
def test_the_made_shape_is_a_rough_two_lobed_body_of_itokawas_size(seed):
    mesh = rubble_pile(seed)
    peer = trimesh.Trimesh(mesh.vertices, mesh.facets, process=False)
    assert len(mesh.facets) >= 49_000
    assert peer.is_watertight and peer.is_winding_consistent and peer.euler_number == 2
    assert peer.volume == pytest.approx(1.78e7)
    assert peer.center_mass == pytest.approx(np.zeros(3), abs=1e-9)
    assert mesh.extents == pytest.approx([535, 294, 209], rel=0.12)
    assert abs(np.linalg.eigh(mesh.solid.inertia)[1][2, 2]) > np.cos(np.radians(10))

    x, girth = mesh.vertices[:, 0], np.linalg.norm(mesh.vertices[:, 1:], axis=1)
    body, neck, head = (girth[abs(x - at) < 8].mean() for at in (-60, 125, 185))
    assert neck < head < body

    bends = np.degrees(peer.face_adjacency_angles)
    middles = mesh.vertices[peer.face_adjacency_edges].mean(axis=1)
    plain = (np.linalg.norm(middles[:, :2], axis=1) < 25) & (middles[:, 2] > 0)
    assert bends[plain].max() < 5
    assert np.mean(bends > 30) > 0.03
    assert bends.max() < 150


def test_a_seed_gives_one_shape_and_another_seed_another():
    first, again, other = (rubble_pile(seed, facets=2000) for seed in (3, 3, 4))
    assert np.array_equal(first.vertices, again.vertices)
    assert np.array_equal(first.facets, again.facets)
    assert np.abs(first.vertices - other.vertices).max() > 5
