"""How bright the ground looks. shaders/shade.frag.glsl has the same law."""

import math

from rt_sim.core.kernel import inline
from rt_sim.maths.linear import clamp


@inline
def lunar_lambert(incidence: float, emission: float, phase_cosine: float) -> float:
    """The radiance factor at unit albedo, from the cosines of the three photometric angles."""
    phase = math.degrees(math.acos(clamp(phase_cosine, -1.0, 1.0)))
    # McEwen's fit for the Moon, as in USGS ISIS. Past 104° it would go negative.
    lunar = max(1.0 + phase * (-0.019 + phase * (2.42e-4 - 1.46e-6 * phase)), 0.0)
    return incidence * (2.0 * lunar / (incidence + emission) + 1.0 - lunar)
