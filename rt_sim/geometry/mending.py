"""Makes a file's polygons one consistent mesh: mends what is certain, and refuses the rest.

Facets are named by their place in the file, counting from 1.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.errors import InputError
from rt_sim.geometry import shells
from rt_sim.geometry.made import MOST_FACETS
from rt_sim.geometry.mesh import Indices, Mesh, Reals, shared_sides, side_ends
from rt_sim.geometry.readers.polygons import Polygons
from rt_sim.geometry.triangulation import triangulate

_SEAM = 1e-3  # Rim vertices are one if they are within this share of their shortest sides.


@dataclasses.dataclass(frozen=True)
class Mended:
    mesh: Mesh
    notices: list[str]
    opening: str = ""
    """For an open mesh, where it is open."""


def mend(polygons: Polygons, metres_per_unit: float) -> Mended:
    """Unused and doubled vertices leave the body as it is, and go without a notice."""
    if len(polygons.sizes) == 0:
        raise InputError("has no facets. It may be cut short, or be a cloud of points")
    if (count := int(polygons.sizes.sum()) - 2 * len(polygons.sizes)) > MOST_FACETS:
        raise InputError(f"has {count:,} facets, and {MOST_FACETS:,} is the most; decimate it")
    notices: list[str] = []
    facets, owners = triangulate(polygons, notices)
    work = _Work(polygons.vertices * metres_per_unit, facets, owners + 1, notices)
    _drop_unused(work)
    _weld(work)
    _drop_repeats(work)
    _wind_alike(work)
    _fill_triangular_holes(work)
    _drop_unused(work)
    mesh = Mesh(work.vertices, work.facets)
    if mesh.closed:
        _face_outward(work)
    if work.turned.all():
        notices.append("all facets were wound inward, and are turned outward")
    elif work.turned.any():
        notices.append(f"turned {work.name(work.turned)}, wound against the rest")
    if mesh.closed:
        return Mended(Mesh(work.vertices, work.facets), notices)
    rim = np.isin(np.arange(len(work.facets)), work.rim() // 3)
    return Mended(mesh, notices, f"the mesh is open at {work.name(rim)}")


class _Work:
    """The mesh while it is mended. Each triangle keeps the number of its facet in the file."""

    def __init__(self, vertices: Reals, facets: Indices, numbers: Indices, notices: list[str]):
        self.vertices, self.facets, self.numbers, self.notices = vertices, facets, numbers, notices
        self.turned = np.zeros(len(facets), bool)
        self.shell_of: Indices = np.zeros(len(facets), int)

    def keep(self, which: Indices | NDArray[np.bool_]) -> None:
        self.facets, self.numbers = self.facets[which], self.numbers[which]
        self.turned, self.shell_of = self.turned[which], self.shell_of[which]

    def turn(self, which: NDArray[np.bool_]) -> None:
        self.facets[which] = self.facets[which, ::-1]
        self.turned ^= which

    def rim(self) -> Indices:
        """The sides that no other facet shares."""
        order, firsts, counts = shared_sides(self.facets)
        return np.asarray(order[firsts[counts == 1]])

    def name(self, which: Indices | NDArray[np.bool_]) -> str:
        numbers = np.unique(self.numbers[which]).tolist()
        if len(numbers) > 4:
            numbers[3:] = [f"{len(numbers) - 3} more"]
        listed = ", ".join(map(str, numbers[:-1]))
        return f"facets {listed} and {numbers[-1]}" if listed else f"facet {numbers[0]}"


def _drop_unused(work: _Work) -> None:
    used = np.zeros(len(work.vertices), bool)
    used[work.facets] = True
    work.vertices = work.vertices[used]
    work.facets = (np.cumsum(used, dtype=np.int32) - 1)[work.facets]


def _weld(work: _Work) -> None:
    """Join doubled vertices. Only those on a rim, so that closed pieces which touch stay apart."""
    on_rim = np.unique([ends[work.rim()] for ends in side_ends(work.facets)])
    if len(on_rim) == 0:
        return
    on_rim = on_rim[np.lexsort(work.vertices[on_rim].T)]
    new = np.any(np.diff(work.vertices[on_rim], axis=0, prepend=np.nan) != 0, axis=1)
    _merge(work, on_rim, np.cumsum(new) - 1)
    rim = work.rim()
    if len(rim) > 0:
        _close_seams(work, *(ends[rim] for ends in side_ends(work.facets)))


def _close_seams(work: _Work, start: Indices, end: Indices) -> None:
    """Join rim vertices that differ only by their rounding."""
    from scipy.spatial import KDTree

    shortest = np.full(len(work.vertices), np.inf)
    lengths = np.linalg.norm(work.vertices[start] - work.vertices[end], axis=1)
    for ends in (start, end):
        np.minimum.at(shortest, ends[lengths > 0], lengths[lengths > 0])
    on_rim = np.flatnonzero(shortest < np.inf)
    points, reach = work.vertices[on_rim], _SEAM * shortest[on_rim]
    gaps, others = map(np.asarray, KDTree(points).query(points, k=[2, 3, 4, 5, 6, 7, 8]))
    one, rank = np.nonzero(gaps < np.minimum(reach[:, None], reach.take(others, mode="clip")))
    if len(one) > 0:
        _merge(work, on_rim, shells.components(len(on_rim), one, others[one, rank]))
        work.notices.append(f"closed seams that were up to {gaps[one, rank].max():.2g} m wide")


def _merge(work: _Work, vertices: Indices, labels: Indices) -> None:
    """Make the vertices that share a label one."""
    target = np.arange(len(work.vertices), dtype=np.int32)
    target[vertices] = vertices[np.unique(labels, return_index=True)[1]][labels]
    work.facets = target[work.facets]


def _drop_repeats(work: _Work) -> None:
    """Drop triangles that name a vertex twice, and each but the first copy of the others."""
    corners = np.sort(work.facets)
    order = np.lexsort(corners.T)
    copies = np.zeros(len(corners), bool)
    copies[order[1:]] = np.all(np.diff(corners[order], axis=0) == 0, axis=1)
    collapsed = np.any(np.diff(corners) == 0, axis=1)
    if collapsed.all():
        raise InputError("has no facet with three different corners")
    if np.any(copies & ~collapsed):
        work.notices.append(f"dropped {work.name(copies & ~collapsed)}, listed twice")
    work.keep(~copies & ~collapsed)


def _wind_alike(work: _Work) -> None:
    """Wind each connected piece as most of its facets are."""
    order, firsts, counts = shared_sides(work.facets)
    one, other = order[firsts[counts == 2]], order[firsts[counts == 2] + 1]
    clash = work.facets.ravel()[one] == work.facets.ravel()[other]
    one, other, count = one // 3, other // 3, len(work.facets)
    work.shell_of = shells.components(count, one, other)
    if clash.any():
        # Facet f as written is node f, and turned over it is node f + count.
        labels = shells.components(
            2 * count,
            np.concatenate([one, one + count]),
            np.concatenate([other + count * clash, other + count * ~clash]),
        )
        written, over = labels[:count], labels[count:]
        if np.any(written == over):
            twisted = one[clash & (written == over)[one]][:1]
            raise InputError(
                f"the surface is twisted at {work.name(twisted)}, and has no outside; repair it "
                "in a mesh editor"
            )
        votes = np.bincount(written, minlength=labels.max() + 1)
        work.turn(
            (votes[written] < votes[over]) | ((votes[written] == votes[over]) & (written > over))
        )
    if np.any(counts > 2):
        # Two solids may touch along an edge. Any other branching leaves the inside in doubt.
        order, firsts, counts = shared_sides(work.facets)
        start, end = side_ends(work.facets)
        balance = np.add.reduceat(np.sign(end - start)[order], firsts)
        for edge in np.flatnonzero((counts > 2) & (balance != 0))[:1]:
            meeting = order[firsts[edge] :][: counts[edge]] // 3
            raise InputError(
                f"{work.name(meeting)} meet at one edge, which leaves the inside in doubt; delete "
                "whichever is not part of the surface"
            )


def _fill_triangular_holes(work: _Work) -> None:
    """A hole with three sides has one filling. If any hole has more, the mesh stays open."""
    rim = work.rim()
    start, end = (ends[rim] for ends in side_ends(work.facets))
    if len(rim) == 0 or len(np.unique(start)) < len(rim):
        return
    onward = np.full(len(work.vertices), -1)
    onward[start] = end
    third = onward[end]
    lone = np.bincount(work.shell_of)[work.shell_of[rim // 3]] == 1
    if np.any((third < 0) | (onward[third] != start) | lone):
        return
    first = (start < end) & (start < third)
    patches, beside = np.column_stack([third, end, start])[first], rim[first] // 3
    filled = Mesh(work.vertices, np.vstack([work.facets, patches]))
    shell_of = np.concatenate([work.shell_of, work.shell_of[beside]])
    if np.any(_is_flat(filled, shells.volumes(filled, shell_of))):
        return
    holes = "a triangular hole" if len(patches) == 1 else f"{len(patches)} triangular holes"
    work.notices.append(f"filled {holes} beside {work.name(beside)}")
    work.keep(np.concatenate([np.arange(len(work.facets)), beside]))
    work.facets = filled.facets


def _is_flat(mesh: Mesh, volumes: Reals) -> NDArray[np.bool_]:
    return np.asarray(np.abs(volumes) <= 1e-15 * mesh.extents.max() ** 3)


def _face_outward(work: _Work) -> None:
    """Turn each outermost shell outward, with all that it holds. A cavity then faces inward."""
    mesh, shell_of = Mesh(work.vertices, work.facets), work.shell_of
    volumes = shells.volumes(mesh, shell_of)
    if np.all(_is_flat(mesh, volumes)):
        raise InputError("is closed but flat, and so bounds no volume")
    hosts, cutting = shells.nesting(mesh, shell_of)
    inward = volumes < 0
    firsts = np.unique(shell_of, return_index=True)[1]
    for shell in np.flatnonzero((hosts >= 0) & (inward == inward[hosts]))[:1]:
        raise InputError(
            f"the shell with {work.name(firsts[[shell]])} lies inside another and is wound the "
            "same way; reverse it if it is a cavity, or else delete it"
        )
    outermost = np.arange(len(hosts))
    while np.any(hosts[outermost] >= 0):
        outermost = np.where(hosts[outermost] >= 0, hosts[outermost], outermost)
    work.turn(inward[outermost][shell_of])
    if cutting.any():
        work.notices.append(
            f"shells overlap (those with {work.name(firsts[cutting])}), and what they share counts "
            "twice in the volume and the gravity; unite them in a mesh editor"
        )
