"""The planets and the Moon with no kernels, from ERFA's series."""

import functools
import warnings

import numpy as np

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.geometry.mesh import Reals

GM = {
    "mercury": 2.2031780000000021e13,
    "venus": 3.2485859200000006e14,
    "earth": 3.9860043543609598e14,
    "mars": 4.2828375214000022e13,
    "jupiter": 1.2671276480000021e17,
    "saturn": 3.7940585200000003e16,
    "uranus": 5.7945486000000080e15,
    "neptune": 6.8365271005800236e15,
    "moon": 4.9028000661637961e12,
}
"""DE431's, in m³/s², from NAIF's gm_de431.tpc. From Mars outward they include the moons."""
SUN_GM = 1.3271244004193938e20
_J2000, _DAY, _STEP = 2451545.0, 86400.0, 900.0


def planet_states(name: str, et: Reals) -> Reals:
    """From the Sun; the Moon's are from the Earth. `et` is in seconds of TDB since J2000.

    The series' own velocities are not quite the rates of their positions, so these are differenced.
    """
    return _states(name, np.asarray(et, float).tobytes()).copy()


@functools.lru_cache(64)
def _states(name: str, times: bytes) -> Reals:
    """The series are slow, and every case of a campaign asks for the same times."""
    et = np.frombuffer(times)
    near, far = (
        _positions(name, et + k * _STEP) - _positions(name, et - k * _STEP) for k in (1, 2)
    )
    return np.hstack([_positions(name, et), (8 * near - far) / (12 * _STEP)])


def _positions(name: str, et: Reals) -> Reals:
    import erfa

    with warnings.catch_warnings(action="error", category=erfa.ErfaWarning):
        try:
            if name == "moon":
                states = erfa.moon98(_J2000, et / _DAY)
            elif name == "earth":
                states = erfa.epv00(_J2000, et / _DAY)[0]
            else:
                states = erfa.plan94(_J2000, et / _DAY, [*GM].index(name) + 1)
        except erfa.ErfaWarning:
            years = "1900 to 2100" if name == "earth" else "1000 to 3000"
            raise ValueError(f"its series holds from {years}; give SPICE kernels") from None
    return np.asarray(states["p"] * ASTRONOMICAL_UNIT)
