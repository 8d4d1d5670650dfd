"""The forces of soil on a foot, and the sinkage that stays.

Pressure follows Bekker (1956) while the soil yields, and is elastic below that. Shear follows
Janosi and Hanamoto (1961) up to the strength of Mohr and Coulomb. A steep face meets Rankine's
passive pressure, as a grouser does in Bekker's theory.
"""

import math

from rt_sim.core.jobs import job
from rt_sim.core.kernel import inline, kernel
from rt_sim.core.tables import Table
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.environment.regolith import Soil, passive_ratio
from rt_sim.environment.world import World
from rt_sim.maths.linear import clamp, cross, norm, unit
from rt_sim.surface.colliders import Collisions
from rt_sim.surface.presses import Foot, Sole
from rt_sim.surface.soil.grid import find_cell, is_soft, shift_surface
from rt_sim.surface.soil.records import NEIGHBOURS, NONE, Cell, Print, Soils, Stance, Wedge
from rt_sim.surface.soil.rolling import eased, point_of, velocity_of

REBOUND = 10.0
"""Shear unloads so many times more stiffly than it first loads."""
_STEEP = 0.3
"""A surface whose normal points down by less is a wall."""
_SLACK, _FULLY_PUSHED = 0.02, 5.0
"""In shear moduli: how far a wall moves before the soil resists, and before it resists no more."""


@inline
def _add(soils: Soils, collider: int, point: Vec3, force: Vec3, load: float) -> None:
    """In G, until all is summed."""
    press = soils.presses[collider]
    press.force += force
    press.torque += cross(point - soils.stance.position, force)
    press.load += load
    press.place += point * load


@job
def bear(world: World, soils: Soils, soles: Table[Sole]) -> None:
    """Of the stance's prints."""
    stance, patchwork = soils.stance, soils.patchwork
    soil = world.soils[stance.soil]
    modulus = soil.frictional_modulus
    if soil.cohesive_modulus != 0.0:
        modulus = max(modulus + soil.cohesive_modulus / _width(soils, soil.cell), 0.0)
    for k in range(stance.prints):
        mark = patchwork.prints[k]
        cell, point, normal = patchwork.cells[mark.cell], point_of(mark, soil.cell), mark.normal
        velocity, upright = velocity_of(stance, point), max(-normal.z, _STEEP)
        depth, sinking = cell.height - mark.height, (velocity @ normal) / upright
        # A force is held through the step, so it is that of the step's middle.
        ahead = depth + 0.5 * stance.step * sinking
        if max(depth, ahead) <= 0.0:
            cell.shear, cell.peak, cell.pressure, cell.covered_at = ZERO, 0.0, 0.0, stance.t
            continue
        sinkage = (cell.sunk + max(depth, ahead)) * eased(stance, point)
        firmness = modulus * (sinkage if soil.exponent == 1.0 else sinkage**soil.exponent)
        pressure = clamp(soil.stiffness * ahead + soil.damping * sinking, 0.0, firmness)
        lasting = depth - firmness / soil.stiffness
        if lasting > 0.0:
            _yield(soils, soil, mark, min(lasting, cell.height - cell.floor))

        slip = velocity - normal * (velocity @ normal)
        strength = (soil.cohesion + pressure * soil.friction) * soles[mark.collider].friction
        _carry_shear(soils, soil, mark, slip)
        _shear(cell, normal, slip * ((stance.t - stance.since) * REBOUND / soil.shear_modulus))
        damping = soil.damping + 0.5 * stance.step * strength * REBOUND / soil.shear_modulus
        stress = cell.shear * strength + slip * damping
        size = norm(stress)
        if size > cell.peak * strength:
            stress *= cell.peak * strength / size
        area = soil.cell * soil.cell / upright
        cell.pressure, cell.covered_at = pressure, stance.t
        _add(soils, mark.collider, point, (normal * pressure + stress) * -area, pressure * area)


@inline
def is_pressed(soils: Soils, column: int, row: int) -> bool:
    patchwork = soils.patchwork
    index = find_cell(patchwork, soils.stance.soil, column, row)
    if index == NONE or patchwork.cells[index].mark == NONE:
        return False
    return patchwork.prints[patchwork.cells[index].mark].is_on


@inline
def _width(soils: Soils, spacing: float) -> float:
    """Bekker's b, as twice the area over the outline: a disc's radius, or a long strip's width.

    The outline is found from the edges that it crosses, by Crofton's formula.
    """
    cells, crossings = 0, 0.0
    for k in range(soils.stance.prints):
        mark = soils.patchwork.prints[k]
        cells += mark.is_on
        for n in range(len(NEIGHBOURS) if mark.is_on else 0):
            if not is_pressed(soils, mark.column + NEIGHBOURS[n][0], mark.row + NEIGHBOURS[n][1]):
                crossings += 1.0 if n < 4 else math.sqrt(0.5)
    return 2.0 * spacing * cells / (math.pi / 8.0 * crossings) if cells > 0 else spacing


@inline
def _yield(soils: Soils, soil: Soil, mark: Print, depth: float) -> None:
    cell, spoil, area = soils.patchwork.cells[mark.cell], soils.spoils[mark.collider], soil.cell**2
    packed = soil.compaction * max(depth - cell.loose, 0.0)
    soils.ledgers[soils.stance.soil].compacted += packed * area
    spoil.volume, spoil.soil = spoil.volume + (depth - packed) * area, soils.stance.soil
    cell.sunk += depth
    shift_surface(soils, mark.cell, -depth)


@inline
def _carry_shear(soils: Soils, soil: Soil, mark: Print, slip: Vec3) -> None:
    """The sheared layer moves with the surface on it, as Wong and Reece (1967) take it to."""
    stance, cells = soils.stance, soils.patchwork.cells
    cell = cells[mark.cell]
    is_new, speed = cell.covered_at < stance.since, abs(slip.x) + abs(slip.y)
    if is_new:
        cell.shear, cell.peak = ZERO, 0.0
    for axis in range(2 if speed > 0.0 else 0):
        back = -1 if slip[axis] > 0.0 else 1
        column, row = mark.column + back * (1 - axis), mark.row + back * axis
        index = find_cell(soils.patchwork, stance.soil, column, row)
        if index != NONE and cells[index].mark != NONE and cells[index].covered_at >= stance.since:
            share = abs(slip[axis]) * (
                1.0 / speed if is_new else (stance.t - stance.since) / soil.cell
            )
            cell.shear += (cells[index].shear - cell.shear) * min(share, 1.0)
            cell.peak += (cells[index].peak - cell.peak) * min(share, 1.0)


@inline
def _shear(cell: Cell, normal: Vec3, strain: Vec3) -> None:
    """Elastic up to its peak so far, past which it hardens along Janosi's exponential."""
    trial = cell.shear - normal * (cell.shear @ normal) + strain
    size = norm(trial)
    if size > cell.peak:
        cell.peak = 1.0 - (1.0 - cell.peak) * math.exp((cell.peak - size) / REBOUND)
        trial *= cell.peak / size
    cell.shear = trial


@job
def plough(world: World, collisions: Collisions, soils: Soils, foot: Foot) -> None:
    """The steep faces, against the soil that stands before them."""
    stance, rotation, up = soils.stance, soils.stance.rotation, soils.stance.rotation.z
    soil = world.soils[stance.soil]
    for index in range(foot.first_collider, foot.last_collider):
        collider = collisions.colliders[index]
        for k in range(collider.first_triangle, collider.last_triangle):
            triangle, wedge = collisions.triangles[k], soils.wedges[k]
            a, b, c = triangle.a, triangle.b, triangle.c
            is_wall = abs(up @ triangle.normal) < _STEEP
            if not (is_wall and stance.position.z + min(up @ a, up @ b, up @ c) < stance.top):
                wedge.pushed = 0.0
                continue
            normal = rotation @ triangle.normal
            if wedge.pushed < _SLACK:  # Most walls never push, and need no search of the soil.
                low = a if up @ a < min(up @ b, up @ c) else b if up @ b < up @ c else c
                _advance(wedge, stance, soil, stance.position + rotation @ low, normal)
                continue
            for _ in range(2):  # Until the side from b to c is the shortest.
                if (c - b) @ (c - b) > min((b - a) @ (b - a), (c - a) @ (c - a)):
                    a, b, c = b, c, a
            tip = stance.position + rotation @ a
            along, across = rotation @ (b - a), rotation @ (c - b)
            _push_wall(soil, soils, index, wedge, tip, along, across, normal)


@inline
def _advance(wedge: Wedge, stance: Stance, soil: Soil, point: Vec3, normal: Vec3) -> None:
    moved = (velocity_of(stance, point) @ normal) * (stance.t - stance.since) / soil.shear_modulus
    wedge.pushed = clamp(
        wedge.pushed + moved * (1.0 if moved > 0.0 else REBOUND), 0.0, _FULLY_PUSHED
    )


@kernel
def _push_wall(
    soil: Soil,
    soils: Soils,
    collider: int,
    wedge: Wedge,
    tip: Vec3,
    along: Vec3,
    across: Vec3,
    normal: Vec3,
) -> None:
    """By points half a cell apart."""
    stance, ratio, level = soils.stance, passive_ratio(soil), unit(Vec3(normal.x, normal.y, 0.0))
    rows = math.ceil(2.0 * norm(along) / soil.cell)
    columns = math.ceil(2.0 * norm(across) / soil.cell)
    piece = norm(cross(along, across)) / (rows * columns)
    span = abs(along.z) / rows + abs(across.z) / columns + 1e-12
    load, moment, weight = 0.0, ZERO, soil.density * abs(soil.plot.gravity.z)
    for i in range(rows):
        out = (i + 0.5) / rows
        if tip.z + (along.z + min(across.z, 0.0)) * out - 0.5 * span > stance.top:
            continue
        for j in range(columns):
            point = tip + (along + across * ((j + 0.5) / columns)) * out
            x, y, _ = (point + level * (0.75 * soil.cell)) / soil.cell
            index = find_cell(soils.patchwork, stance.soil, math.floor(x), math.floor(y))
            if index == NONE or not is_soft(soils.patchwork.cells[index]):
                continue
            cell = soils.patchwork.cells[index]
            depth = cell.height - point.z
            over = weight * max(depth, 0.0) + (
                cell.pressure if cell.covered_at >= stance.since else 0.0
            )
            force = ratio * (ratio * over + 2.0 * soil.cohesion) * piece * out
            force *= clamp(depth / span + 0.5, 0.0, 1.0)
            load, moment = load + force, moment + point * force
    if load == 0.0:
        wedge.pushed = 0.0
        return
    place = moment / load
    _advance(wedge, stance, soil, place, normal)
    load *= -math.expm1(min(_SLACK - wedge.pushed, 0.0))
    _add(soils, collider, place, normal * -load, load)
