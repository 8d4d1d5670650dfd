"""One step of a bed, as a table of contents. Each stage is a flat loop over balls or contacts."""

import functools

import numpy as np

from rt_sim.core.jobs import link
from rt_sim.core.phases import new_gates
from rt_sim.core.tables import Table
from rt_sim.core.threads import cores, share_out
from rt_sim.geometry.queries import facets_near
from rt_sim.geometry.triangles import closest_on_triangle
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.grains.contacts import colour_meetings, prepare_contacts
from rt_sim.surface.grains.moving import begin_step, finish_step
from rt_sim.surface.grains.records import MOST_COLOURS, Bed, Mover, Tally
from rt_sim.surface.grains.search import find_meetings, meet_probe, sort_balls
from rt_sim.surface.grains.solver import shares_for, solve

_BALLS_A_THREAD = 1200
"""With fewer, its share of a colour would not pay for the wait at the colour's end."""
_CELLS_A_BALL = 6


class Stepper:
    def __init__(self, bed: Bed, collisions: Collisions | None = None, threads: int | None = None):
        self.bed, self._collisions = bed, collisions or Collisions()
        grains, balls = len(bed.grains), len(bed.shelves) - 1
        self._threads = max(1, min(threads or balls // _BALLS_A_THREAD, cores()))
        facets = len(self._collisions.atlas.facets)
        self._nearby = [Table.blank(int, facets) for _ in range(self._threads)]
        bed.resize(
            balls=balls,
            sorted_balls=balls,
            firsts=balls + 1,
            cell_starts=_CELLS_A_BALL * balls + 64,
            colour_starts=MOST_COLOURS + 3,
            marks=grains,
            agilities=grains,
        )
        bed.replace(movers=_on_cache_lines(grains + len(bed.guests)))
        if len(bed.probes):
            link(meet_probe, facets_near, closest_on_triangle)

    def step(self, span: float) -> float:
        """Take one of the steps that divide a span of time, and give its length."""
        bed, threads = self.bed, self._threads
        bed.party.span = span
        begin_step(bed)
        sort_balls(bed)
        share_out(functools.partial(self._find, False), threads)
        bed.firsts.array[0] = 0
        count = int(np.cumsum(bed.firsts.array, out=bed.firsts.array)[-1])
        bed.resize(meetings=count, contacts=count, trails=count + len(bed.movers))
        share_out(functools.partial(self._find, True), threads)
        colour_meetings(bed)
        share_out(functools.partial(prepare_contacts, bed), threads)
        tallies = Table.blank(Tally, (bed.recipe.max_iterations + 1) * threads)
        share_out(functools.partial(solve, bed, new_gates(shares_for(threads)), tallies), threads)
        bed.resize(memories=count)
        finish_step(bed)
        return bed.progress.step

    def advance(self, span: float) -> None:
        while span > 0.0:
            span -= self.step(span)

    def _find(self, is_listing: bool, own: int, threads: int) -> None:
        find_meetings(self.bed, self._collisions, self._nearby[own], is_listing, own, threads)


def _on_cache_lines(count: int) -> Table[Mover]:
    """Two movers that shared a line would pass it to and fro between the threads' cores."""
    size = Mover.dtype.itemsize
    room = np.zeros((count + 1) * size, np.uint8)
    return Table(Mover, np.ndarray(count, Mover.dtype, room, -room.ctypes.data % size))
