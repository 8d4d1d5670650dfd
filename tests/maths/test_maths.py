import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from rt_sim.maths import rotations
from rt_sim.maths.linear import as_mat3, as_vec3, inverse
from rt_sim.maths.random import named_stream, normal, normal3, uniform


@pytest.mark.parametrize("seed", range(20))
def test_rotations_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.normal(size=(2, 3)) * 10.0 ** rng.integers(-14, 2)
    q = rotations.compose(*(rotations.from_rotation_vector(as_vec3(v)) for v in (one, other)))
    expected = Rotation.from_rotvec(one) * Rotation.from_rotvec(other)
    assert np.array(rotations.matrix(q * 1.7)) == pytest.approx(expected.as_matrix(), abs=1e-14)
    assert rotations.rotation_vector(q) == pytest.approx(expected.as_rotvec(), rel=1e-10, abs=0)


@pytest.mark.parametrize("end", [(3, 1, -2), (-1, -2, -2), (2, 4, 4)])
def test_the_shortest_turn_takes_one_direction_to_another(end):
    start = as_vec3([1, 2, 2])
    turned = rotations.matrix(rotations.shortest_turn(start, as_vec3(end))) @ start
    assert turned == pytest.approx(3 * np.array(end) / np.linalg.norm(end))


def test_the_inverse_equals_numpys():
    matrix = np.random.default_rng(1).normal(size=(3, 3))
    assert np.array(inverse(as_mat3(matrix))) == pytest.approx(np.linalg.inv(matrix))


def test_streams_have_their_distributions():
    stream = named_stream(0, "a")
    assert stats.kstest([uniform(stream) for _ in range(20_000)], "uniform").pvalue > 0.01
    assert stats.kstest([normal(stream) for _ in range(20_000)], "norm").pvalue > 0.01


def test_axes_names_and_seeds_are_independent():
    streams = [named_stream(0, "a"), named_stream(1, "a"), named_stream(0, "b")]
    draws = np.hstack([[normal3(stream) for _ in range(10_000)] for stream in streams])
    lagged = np.hstack([draws[1:], draws[:-1]])
    assert np.abs(np.corrcoef(lagged.T) - np.eye(18)).max() < 0.04
