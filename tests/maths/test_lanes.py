import numpy as np

from rt_sim.core.kernel import kernel
from rt_sim.core.records import Float32
from rt_sim.core.tables import Table
from rt_sim.maths import lanes
from rt_sim.maths.lanes import WIDTH, load, store


@kernel
def log_and_angle(ys, xs):
    for row in range(len(ys) // WIDTH):
        y, x = load(ys, row), load(xs, row)
        store(ys, row, lanes.log(lanes.greater(y, -y)))
        store(xs, row, lanes.atan2(y, x))


def test_log_and_atan2_equal_numpys_to_rounding():
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=(2, 8000)) * 10.0 ** (
        rng.integers(-40, 40, (2, 8000)) * (np.arange(8000) % 2)
    )
    logs, angles = y.copy(), x.copy()
    log_and_angle(Table(float, logs), Table(float, angles))
    np.testing.assert_allclose(logs, np.log(np.abs(y)), rtol=1e-15)
    np.testing.assert_allclose(angles, np.arctan2(y, x), rtol=1.5e-15)


@kernel
def masked_sum(singles, doubles):
    kept = lanes.scratch(singles, 2)
    store(kept, 1, 3 * load(singles, 1) - lanes.as_in(singles, load(doubles, 0)))
    mask = lanes.below(load(doubles, 0), 2.5)
    return mask, lanes.total(lanes.select(mask, load(kept, 1), 100.0))


def test_masks_scratch_and_single_precision():
    singles, doubles = np.arange(16, dtype=np.float32), np.array([0.0, 9, 2, 9, 9, 9, 9, 1])
    found = masked_sum(Table(Float32, singles), Table(float, doubles))
    assert found == (0b1000_0101, 24 + 28 + 44 + 500)
