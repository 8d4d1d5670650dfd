"""From light to counts: shot noise, read noise, gain, and the converter's range."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensors.camera.device import CameraParameters, Exposure

# From this mean up, a normal distribution stands in for Poisson's, at a fifth of the cost.
# Its skewness there is 0.03.
_MANY_ELECTRONS = 1000.0


def read_out(
    electrons: NDArray[np.float32], camera: CameraParameters, exposure: Exposure
) -> NDArray[Any]:
    """The counts for these mean numbers of electrons, whose array is used up."""
    random = np.random.Generator(np.random.SFC64(exposure.noise_key))
    full_scale = 2**camera.bit_depth - 1
    gain = camera.full_well / full_scale  # Electrons a count.
    # Every normal noise is drawn at once, from the sum of their variances.
    variance: Any = camera.read_noise**2 + (exposure.image_noise * gain) ** 2
    if camera.shot_noise:
        many = electrons >= _MANY_ELECTRONS
        variance += electrons * many
        few = np.flatnonzero((electrons > 0.0) & ~many)
        electrons.put(few, random.poisson(electrons.take(few)))
    if np.any(variance):
        noise = random.standard_normal(electrons.shape, np.float32)
        noise *= variance**0.5
        electrons += noise
    counts: NDArray[np.float32] = np.multiply(electrons, 1.0 / gain, out=electrons)
    counts += camera.black_level + exposure.image_bias
    np.clip(np.rint(counts, out=counts), 0, full_scale, out=counts)
    return counts.astype(np.uint8 if camera.bit_depth <= 8 else np.uint16)
