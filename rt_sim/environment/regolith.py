"""Where the ground is loose, and what it is made of there."""

import math

from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Pools, Table
from rt_sim.core.vectors import IDENTITY, Mat3, Vec3
from rt_sim.geometry.shape import Shape

NO_SOIL = -1


class Plot(Record):
    """A disc of ground. Its frame, G, has x to the east and z along the ground's mean normal."""

    origin: Vec3 = field("m", "Its middle, on the undisturbed ground, in A")
    axes: Mat3 = field("", "R_GA", IDENTITY)
    radius: float = field("m", "Of the disc")
    depth: float = field("m", "Down to the bedrock")
    gravity: Vec3 = field("m/s^2", "With the centrifugal part, in G")


class Soil(Record):
    plot: Plot = field("", "Where it lies")
    cell: float = field("m", "The spacing of its grid")
    density: float = field("kg/m^3", "In bulk")
    cohesion: float = field("Pa", "Its strength in shear under no load")
    friction: float = field("", "The tangent of its angle of internal friction")
    cohesive_modulus: float = field("", "Bekker's k_c")
    frictional_modulus: float = field("", "Bekker's k_phi")
    exponent: float = field("", "Bekker's n")
    shear_modulus: float = field("m", "Janosi and Hanamoto's K")
    peak: float = field("", "Wong and Reece's c1")
    peak_by_slip: float = field("", "Their c2")
    stiffness: float = field("N/m^3", "As it is unloaded and loaded again")
    damping: float = field("N*s/m^3", "Likewise")
    compaction: float = field("", "The share of a rut's volume that is lost, and not pushed aside")
    repose: float = field("", "The tangent of the steepest slope of loose soil")
    strength: float = field("Pa", "Against a slow penetrator")


class LooseGround(Pools):
    """The surface of the soil and the grains, in A, at the time of an exposure."""

    shape: Shape


@inline
def in_plot(plot: Plot, p_A: Vec3) -> Vec3:
    return plot.axes @ (p_A - plot.origin)


@inline
def soil_at(soils: Table[Soil], p_A: Vec3) -> int:
    """For a point on the ground."""
    for index in range(len(soils)):
        plot = soils[index].plot
        x, y, z = in_plot(plot, p_A)
        if x * x + y * y < plot.radius * plot.radius and abs(z) < plot.radius:
            return index
    return NO_SOIL


@inline
def bearing_at(soil: Soil, depth: float) -> float:
    """The pressure against a slow penetrator, with Reissner's factor for the weight above it."""
    weight = soil.density * abs(soil.plot.gravity.z) * max(depth, 0.0)
    return soil.strength + weight * math.exp(math.pi * soil.friction) * passive_ratio(soil) ** 2


@inline
def passive_ratio(soil: Soil) -> float:
    """The root of Rankine's coefficient of passive pressure: tan(45° + φ/2)."""
    return soil.friction + math.sqrt(1.0 + soil.friction * soil.friction)
