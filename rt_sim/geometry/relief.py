"""The forms of made ground, as heights over a surface."""

import numpy as np

from rt_sim.geometry.mesh import Reals, unit_vectors

CRATER_DEPTHS = (0.14, 0.26)
"""As shares of the radius."""
CRATER_FORMS = {
    "bowl": 0.2,
    "barringer": 0.2,
    "central_peak": 0.2,
    "soft_shallow": 0.1,
    "soft_deep": 0.15,
}
"""Each with its usual depth, as a share of its diameter."""


def waves(rng: np.random.Generator, points: Reals, wavelength: float, height: float) -> Reals:
    """Random relief of about this wavelength, with this root-mean-square height."""
    count = 24
    vectors = unit_vectors(rng.normal(size=(count, 3))) * rng.uniform(0.7, 1.4, (count, 1))
    phases = np.einsum("vi,wi->vw", points, vectors) / wavelength + rng.random(count)
    return np.asarray(np.cos(2 * np.pi * phases).sum(axis=1) * height * (2 / count) ** 0.5)


def sizes(rng: np.random.Generator, count: int, least: float, most: float, power: float) -> Reals:
    """The number that are larger than a size falls as this power of it."""
    shares = (np.arange(count) + rng.random(count)) / count
    return np.asarray((most**-power + shares * (least**-power - most**-power)) ** (-1 / power))


def crater(r: Reals) -> Reals:
    """A bowl of unit radius and depth, with a low rim."""
    return np.asarray(np.minimum(r**2 - 1, 0.0) + 0.3 * np.exp(-(((r - 1) / 0.28) ** 2)))


def formed_crater(form: str, u: Reals, v: Reals) -> Reals:
    """One of unit radius, whose floor is a unit below its rim. It dies out within two radii."""
    r = np.hypot(u, v)
    if form == "bowl":
        return np.asarray(_ease(r) - 1)
    if form.startswith("soft"):
        return np.asarray(_ease(r) - 0.9 - 0.1 * _ease(r - 1))
    # After Barringer's: a flat floor, walls that steepen to a raised rim, and a squarish outline.
    r = r * (1 + 0.04 * np.cos(4 * np.arctan2(v, u)))
    wall, apron = np.clip((r - 0.35) / 0.65, 0, 1) ** 1.6, np.clip((1.9 - r) / 0.9, 0, 1) ** 3
    peak = 0.35 * (1 - _ease(r / 0.3)) if form == "central_peak" else 0.0
    return np.asarray(wall - 1 + 0.25 * apron + peak)


def _ease(x: Reals) -> Reals:
    return np.asarray(np.sin(np.pi / 2 * np.clip(x, 0, 1)) ** 2)


def boulder(rng: np.random.Generator, u: Reals, v: Reals) -> Reals:
    """A half-buried block of about unit radius, cut by random planes. Below zero beside it."""
    angles = (np.arange(6) + rng.uniform(-0.3, 0.3, 6))[:, None] * np.pi / 3
    walls = rng.uniform(0.7, 1.15, (6, 1)) - 0.8 * np.cos(angles) * u - np.sin(angles) * v
    top = rng.uniform(0.45, 0.8) + rng.normal(0.0, 0.18) * u + rng.normal(0.0, 0.18) * v
    return np.asarray(np.minimum((walls * rng.uniform(1.2, 2.4, (6, 1))).min(axis=0), top))
