"""Where displaced soil goes: to the rim of the print, and from there down any slope too steep."""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline
from rt_sim.environment.regolith import Soil, passive_ratio
from rt_sim.environment.world import World
from rt_sim.maths.linear import norm, unit
from rt_sim.surface.presses import Foot
from rt_sim.surface.soil.grid import CELLS_A_TILE, cell_at, shift_surface
from rt_sim.surface.soil.records import NEIGHBOURS, NONE, SIDE, SIDE_BITS, Soils
from rt_sim.surface.soil.rolling import point_of, velocity_of

_ASIDE = 0.3
"""The weight of a rim's cell that lies neither before a slipping surface nor behind it."""
_LEAST_SPOIL = 0.02
"""In cubes of a cell. Less waits for more."""
_SETTLED = 2e-3
"""In cells: a slope that is higher than it should be by less is at rest."""


@job
def heap(world: World, soils: Soils, foot: Foot) -> None:
    """Put each collider's spoil on the free cells round its prints, and most on those before it."""
    stance, patchwork, spacing = soils.stance, soils.patchwork, world.soils[soils.stance.soil].cell
    for is_heaping in (False, True):
        for index in range(foot.first_collider, foot.last_collider):
            ring, spoil = soils.rings[index], soils.spoils[index]
            if is_heaping and ring.weight > 0.0:
                ring.depth, spoil.volume = spoil.volume / (ring.weight * spacing * spacing), 0.0
            elif not is_heaping:
                is_due = spoil.soil == stance.soil and spoil.volume > _LEAST_SPOIL * spacing**3
                ring.weight, ring.depth = 0.0, 1.0 if is_due else 0.0
        for k in range(stance.prints):
            mark = patchwork.prints[k]
            ring, column, row = soils.rings[mark.collider], mark.column, mark.row
            if not (mark.is_on and ring.depth > 0.0):
                continue
            way = unit(velocity_of(stance, point_of(mark, spacing)))
            for n in range(4):
                x, y = NEIGHBOURS[n]
                index = cell_at(world, soils, stance.soil, column + x, row + y)
                weight = _ASIDE + way.x * x + way.y * y
                if weight > 0.0 and patchwork.cells[index].mark == NONE:
                    if is_heaping:
                        shift_surface(soils, index, ring.depth * weight)
                    else:
                        ring.weight += weight


@job
def slump(world: World, soils: Soils, t: float, frame: float) -> None:
    """Through one frame. A cell that was under a collider in it neither gives nor takes."""
    patchwork = soils.patchwork
    for number in range(len(patchwork.tiles)):
        tile = patchwork.tiles[number]
        if not tile.is_restless:
            continue
        which, column, row, soil = tile.soil, tile.column, tile.row, world.soils[tile.soil]
        pull, tile.is_restless, top = norm(soil.plot.gravity), False, -math.inf
        rate = 0.25 * min(frame * math.sqrt(pull / soil.cell), 1.0)
        for k in range(CELLS_A_TILE if soil.plot.gravity.z < 0.0 else 0):
            own = number * CELLS_A_TILE + k
            cell = patchwork.cells[own]
            if cell.covered_at >= t - 1.5 * frame:
                patchwork.tiles[number].is_restless = True
            elif cell.height != cell.ground:
                for n in range(len(NEIGHBOURS)):
                    x, y = NEIGHBOURS[n]
                    i, j = column * SIDE + (k >> SIDE_BITS) + x, row * SIDE + (k & SIDE - 1) + y
                    other = cell_at(world, soils, which, i, j)
                    if patchwork.cells[other].covered_at < t - 1.5 * frame:
                        _slide(soils, soil, own, other, x, y, rate)
        for k in range(CELLS_A_TILE):
            top = max(top, patchwork.cells[number * CELLS_A_TILE + k].height)
        patchwork.tiles[number].top = top


@inline
def _slide(soils: Soils, soil: Soil, own: int, other: int, x: int, y: int, rate: float) -> None:
    """Loose soil has lost its cohesion. The rest stands as a wall, up to Rankine's height."""
    cells, gravity = soils.patchwork.cells, soil.plot.gravity
    tilt = (gravity.x * x + gravity.y * y) * soil.cell / -gravity.z
    if cells[own].height - cells[other].height + tilt < 0.0:
        own, other, tilt = other, own, -tilt
    high, low = cells[own], cells[other]
    # Ground that was always steeper is left as it is.
    allowed = max(
        soil.repose * soil.cell * math.sqrt(x * x + y * y), high.ground - low.ground + tilt
    )
    excess = high.height - low.height + tilt - allowed
    if excess > _SETTLED * soil.cell:
        wall = 4.0 * soil.cohesion * passive_ratio(soil) / (soil.density * -gravity.z)
        moved = max(min(rate * excess, high.loose), rate * (excess - wall))
        moved = min(moved, high.height - high.floor)
        if moved > 0.0:
            shift_surface(soils, own, -moved)
            shift_surface(soils, other, moved)
