"""Coefficients of a gravity field: from a shape, and into the tables that the kernel sums."""

import dataclasses
import math

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.kernel import kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Mat3, Vec3
from rt_sim.environment.harmonics import Harmonics, Series, Term
from rt_sim.geometry.mesh import Mesh, Reals
from rt_sim.maths.linear import cross

HIGHEST_DEGREE = 1000
"""Beyond some 1,400 the recursion would overflow at the poles."""

Complexes = NDArray[np.complex128]


@dataclasses.dataclass(frozen=True)
class Coefficients:
    """Fully normalised, with no Condon-Shortley phase, and indexed by degree and then order."""

    cosines: Reals
    sines: Reals
    radius: float
    gm: float | None = None

    @property
    def degree(self) -> int:
        return len(self.cosines) - 1


def prepare_harmonics(coefficients: Coefficients, valid_beyond: float) -> Harmonics:
    degree, radius = coefficients.degree + 2, coefficients.radius
    potential = np.pad(coefficients.cosines - 1j * coefficients.sines, (0, 2)) / radius
    x, y, z = _derivatives(potential, radius)
    series = np.array([x, y, z, *_derivatives(x, radius), *_derivatives(y, radius)[1:]])
    orders, degrees = np.triu_indices(degree + 1)
    terms = _terms(degree)
    terms.array["cosine"] = potential.real[degrees, orders]
    terms.array["sine"] = -potential.imag[degrees, orders]
    rows = series[:, degrees, orders].T
    return Harmonics(
        series=Series(degree=degree, radius=radius, valid_beyond=valid_beyond),
        terms=terms,
        derivatives=Table(float, np.hstack([rows.real, -rows.imag]).ravel()),
    )


def coefficients_of(mesh: Mesh, degree: int) -> Coefficients:
    """Of a uniform solid, with its greatest distance from the origin as the reference radius.

    Over the tetrahedron from the origin to a facet, a solid harmonic of degree n has the mean of
    that facet times 3 / (n + 3). Gauss's rule finds the facet's mean.
    """
    radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
    corners = mesh.vertices[mesh.facets] / radius
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max()
    count = min(degree // 2 + 2, 4 + math.ceil(degree * longest))
    nodes, weights = np.polynomial.legendre.leggauss(count)
    u, v = np.meshgrid((1 + nodes) / 2, (1 + nodes) / 2)
    rule = np.stack([u, (1 - u) * v, (1 - u) * np.outer(weights, weights) / 2], -1).reshape(-1, 3)
    terms = _terms(degree)
    for start in range(0, len(corners), 1000):  # Python sees Ctrl-C between batches.
        _add_moments(Table(Mat3, corners[start : start + 1000]), Table(Vec3, rule), degree, terms)
    orders, degrees = np.triu_indices(degree + 1)
    scale = 3 / ((degrees + 3) * (2 * degrees + 1) * terms.array["cosine"][0])
    cosines, sines = np.zeros((2, degree + 1, degree + 1))
    cosines[degrees, orders] = terms.array["cosine"] * scale
    sines[degrees, orders] = terms.array["sine"] * scale
    return Coefficients(cosines, sines, radius)


def _terms(degree: int) -> Table[Term]:
    m, n = (each.astype(float) for each in np.triu_indices(degree + 1))
    terms = Table.blank(Term, len(n))
    with np.errstate(all="ignore"):
        rise = np.sqrt((2 * n - 1) * (2 * n + 1) / ((n - m) * (n + m)))
        fall = np.sqrt((2 * n + 1) * (n + m - 1) * (n - m - 1) / ((2 * n - 3) * (n - m) * (n + m)))
        first = np.where(m == 0, 1.0, np.sqrt((1 + (m == 1)) * (2 * m + 1) / (2 * m)))
    terms.array["rise"] = np.where(n == m, first, rise)
    terms.array["fall"] = np.where(n > m + 1, fall, 0.0)
    return terms


def _derivatives(series: Complexes, radius: float) -> tuple[Complexes, ...]:
    """Along x, y and z, of the real part of the sum of these times the solid harmonics."""
    n, m = np.indices(series.shape, float)
    inside = np.where(m == 0, series.real, series) * (m <= n) * np.sqrt((2 * n + 1) / (2 * n + 3))
    gap = np.maximum(n - m, 0) + 1
    raised, lowered, along = np.zeros((3, *series.shape), complex)
    raised[1:, 1:] = (inside * np.sqrt((1 + (m == 0)) * (n + m + 1) * (n + m + 2)))[:-1, :-1] / 2
    lowered[1:, :-1] = (inside * np.sqrt((1 + (m == 1)) * gap * (gap + 1)))[:-1, 1:] / 2
    along[1:] = (inside * np.sqrt(gap * (n + m + 1)))[:-1]
    return (lowered - raised) / radius, 1j * (lowered + raised) / radius, -along / radius


@kernel
def _add_moments(facets: Table[Mat3], rule: Table[Vec3], degree: int, terms: Table[Term]) -> None:
    for facet in range(len(facets)):
        a, b, c = facets[facet]
        volume = a @ cross(b, c)
        for node in range(len(rule)):
            p = a + (b - a) * rule[node].x + (c - a) * rule[node].y
            first, real, imaginary, index = volume * rule[node].z, 1.0, 0.0, 0
            for order in range(degree + 1):
                first *= terms[index].rise
                value, before = first, 0.0
                for n in range(order, degree + 1):
                    term = terms[index]
                    if n > order:
                        value, before = (
                            term.rise * p.z * value - term.fall * (p @ p) * before,
                            value,
                        )
                    term.cosine += value * real
                    term.sine += value * imaginary
                    index += 1
                real, imaginary = real * p.x - imaginary * p.y, real * p.y + imaginary * p.x
