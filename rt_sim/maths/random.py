"""Counter-based random streams. Each is named, so adding one disturbs no other."""

import hashlib
import math

import numpy as np

from rt_sim.core.device import Stream
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.vectors import Vec3

_ONE = np.uint64(1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_SHIFTS = (np.uint64(30), np.uint64(27), np.uint64(31), np.uint64(12))


def stream_key(seed: int, name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest()[:8], "little")


def named_stream(seed: int, name: str) -> Stream:
    return Stream(key=stream_key(seed, name))


@inline
def _mix(z: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> _SHIFTS[0])) * _MULTIPLIERS[0]
    z = (z ^ (z >> _SHIFTS[1])) * _MULTIPLIERS[1]
    return z ^ (z >> _SHIFTS[2])


@kernel
def uniform(stream: Stream) -> float:
    """A number strictly between 0 and 1."""
    count = np.uint64(stream.draws) + _ONE
    stream.draws = count  # type: ignore[assignment]
    # Mixed twice, so that no stream is another one shifted in time.
    bits = _mix(_mix(count * _GOLDEN) ^ np.uint64(stream.key))
    return (float(bits >> _SHIFTS[3]) + 0.5) * 2.0**-52


@kernel
def normal(stream: Stream) -> float:
    """A standard normal number, by Marsaglia's polar method."""
    while True:
        u, v = 2.0 * uniform(stream) - 1.0, 2.0 * uniform(stream) - 1.0
        square = u * u + v * v
        if square < 1.0:
            return u * math.sqrt(-2.0 * math.log(square) / square)


@kernel
def normal3(stream: Stream) -> Vec3:
    return Vec3(normal(stream), normal(stream), normal(stream))
