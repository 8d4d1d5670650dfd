"""What every reader gives: the file's vertices and polygons, as they were written."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Indices, Reals


@dataclasses.dataclass(frozen=True)
class Polygons:
    vertices: Reals
    corners: Indices
    """The vertex numbers of all the polygons, end to end."""
    sizes: Indices
    """How many corners each polygon has."""
    base: int | None
    """The number of the first vertex; None where files differ, and it must be worked out."""

    @classmethod
    def of(
        cls, vertices: ArrayLike, corners: ArrayLike, sizes: ArrayLike, base: int | None
    ) -> "Polygons":
        """One number as `sizes` is the size of every polygon."""
        numbers, counts = np.ravel(corners), np.asarray(sizes, np.int64)
        if counts.ndim == 0:
            counts = np.full(len(numbers) // counts, counts)
        whole = (np.abs(numbers) < 2**31) & (numbers == np.round(numbers))
        points = np.asarray(vertices, float).reshape(-1, 3)
        polygons = cls(points, np.where(whole, numbers, 0).astype(np.int32), counts, base)
        if not whole.all():
            place = int(whole.argmin())
            raise polygons.error(place, f"{numbers[place]:g} is not the number of a vertex")
        if np.any(counts < 3):
            raise InputError("has fewer than three corners", key=f"facet {counts.argmin() + 1}")
        return polygons

    def error(self, place: int, message: str) -> InputError:
        """An error about the polygon that has this place in `corners`."""
        facet = np.searchsorted(np.cumsum(self.sizes), place, side="right") + 1
        return InputError(message, key=f"facet {facet}")


def runs(starts: Indices, sizes: Indices) -> Indices:
    """Consecutive numbers from each start, end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
