"""Making a settled bed: grains rain into the container, come to rest, and are struck level.

Rigid grains that do not stick pack alike under any gravity, so one bed in the cache serves all.
"""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.cache import source_digest
from rt_sim.core.tables import Table
from rt_sim.core.vectors import Vec3
from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.store import Arrays, stored
from rt_sim.surface.grains.records import Bed, Form, Grain, Lobe, Memory, Recipe, Shelf
from rt_sim.surface.grains.stepping import Stepper

_TRIANGLE = [(math.cos(a), math.sin(a), 0.0) for a in np.arange(3) * math.tau / 3]
FORMS: dict[str, Reals] = {
    "sphere": np.zeros((1, 3)),
    "pair": np.array([(-0.6, 0, 0), (0.6, 0, 0)]),
    "triple": 0.7 * np.array(_TRIANGLE),
    "quad": 0.4 * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]),
}
"""The centres of each one's lobes, for lobes of unit radius."""
_OVERFILLED = 0.66
"""A share of the volume that no poured bed fills."""
_RAIN, _STILL = 2.0, 0.02
"""Over the speed of a fall through the smallest radius: that of the rain, and that of rest."""
_MOST_RESTING_STEPS = 1500
_VOXELS = 96


@dataclasses.dataclass(frozen=True)
class Mixture:
    """docs/keys.md says what each means."""

    radius: float
    height: float
    radii: tuple[float, float]
    forms: tuple[tuple[str, float], ...] = (("sphere", 1.0),)
    friction: float = 0.5
    rolling_resistance: float = 0.0
    seed: int = 0

    @property
    def grains(self) -> int:
        """That are poured."""
        least, most = self.radii
        mean_volume = math.pi / 3 * (least + most) * (least**2 + most**2)
        return math.ceil(_OVERFILLED * math.pi * self.radius**2 * self.height / mean_volume)

    @property
    def balls(self) -> int:
        lobes = sum(len(FORMS[name]) * share for name, share in self.forms)
        return math.ceil(self.grains * lobes / sum(share for _, share in self.forms))


@functools.cache
def _solid(name: str) -> tuple[float, Vec3]:
    """The radius of its lobes and its inertia, with the volume of a sphere of unit radius."""
    if name == "sphere":
        return 1.0, Vec3(0.4, 0.4, 0.4)
    axis = ((np.arange(_VOXELS) + 0.5) / _VOXELS - 0.5) * 3.6
    x, y, z = grid = np.meshgrid(axis, axis, axis, sparse=True)
    inside = sum((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < 1 for a, b, c in FORMS[name]) > 0
    scale = (4 * math.pi / 3 / (np.mean(inside) * 3.6**3)) ** (1 / 3)
    squares = np.array([np.sum(inside * each**2) for each in grid]) / np.sum(inside) * scale**2
    return float(scale), Vec3(*(squares.sum() - squares))


def bed_of(recipe: Recipe, grains: NDArray[Any], **more: Any) -> Bed:
    """Of these grains, with no memory of any contact. It sets the recipe's radii."""
    forms, lobes = list[Form](), list[Lobe]()
    for number, (name, centres) in enumerate(FORMS.items()):
        radius, inertia = _solid(name if number in grains["form"] else "sphere")
        forms.append(Form(first_lobe=len(lobes), last_lobe=len(lobes) + len(centres)))
        forms[-1].inertia = inertia
        lobes += [Lobe(offset=centre * radius, radius=radius) for centre in centres]
    counts = np.array([len(centres) for centres in FORMS.values()])[grains["form"]]
    radii = np.array([lobes[form.first_lobe].radius for form in forms])[grains["form"]]
    radii *= grains["size"]
    recipe.smallest, recipe.largest = radii.min(), radii.max()
    grains["first_ball"] = counts.cumsum() - counts
    return Bed(
        recipe=recipe,
        forms=Table.of(Form, forms),
        lobes=Table.of(Lobe, lobes),
        grains=Table(Grain, grains),
        shelves=Table.blank(Shelf, counts.sum() + 1),
        **more,
    )


def settled_bed(recipe: Recipe, mixture: Mixture, density: float, **more: Any) -> Bed:
    """At rest on the recipe's floor, with the forces that bear its weight as the first guess."""
    entry = stored(f"{mixture} {source_digest(Path(__file__))}", lambda: _poured(mixture))
    grains = Grain.rows(len(entry["size"]))
    for key in ("form", "size", "position", "attitude"):
        grains[key] = entry[key]
    grains["mass"] = density * 4 / 3 * math.pi * grains["size"] ** 3
    grains["position"][:, 2] -= recipe.depth
    memories = Memory.rows(len(entry["other"]))
    memories["other"], weight = entry["other"], density * max(-recipe.gravity.z, 0.0)
    memories["force"], memories["couple"] = weight * entry["force"], weight * entry["couple"]
    bed = bed_of(recipe, grains, memories=Table(Memory, memories), **more)
    bed.shelves.array["first"] = entry["first"]
    return bed


def _poured(mixture: Mixture) -> Arrays:
    """At unit density and gravity, on a floor at z = 0. The wall has no friction to arch on."""
    recipe = Recipe(
        radius=mixture.radius,
        rim=math.inf,
        ceiling=math.inf,
        gravity=(0.0, 0.0, -1.0),
        friction=mixture.friction,
        rolling_resistance=mixture.rolling_resistance,
        longest_step=math.inf,
        iterations=15,
        max_iterations=15,
    )
    bed = bed_of(recipe, _rain(mixture))
    stepper, unit_speed = Stepper(bed), math.sqrt(recipe.smallest)
    falling = bed.grains.array["velocity"][:, 2]
    falling[:] = -_RAIN * unit_speed
    while (falling <= -_RAIN * unit_speed).mean() > 0.01:
        np.maximum(falling, -_RAIN * unit_speed, out=falling)
        stepper.step(1e3 * unit_speed)

    grains = bed.grains.array
    grains = grains[grains["position"][:, 2] + 0.5 * grains["size"] < mixture.height]
    # Neighbours in space are then neighbours in memory, and each thread has a slab of its own.
    cells = np.floor(grains["position"] / (4 * recipe.largest))
    recipe.iterations = recipe.max_iterations = 40
    bed = bed_of(recipe, Table(Grain, grains[np.lexsort(cells.T[::-1])]).array)
    stepper, grains = Stepper(bed), bed.grains.array
    for count in range(_MOST_RESTING_STEPS):
        stepper.step(1e3 * unit_speed)
        if count > 60 and np.abs(grains["velocity"]).max() < _STILL * unit_speed:
            break
        for key in ("velocity", "angular_velocity"):  # Else a sphere may roll for ever.
            grains[key] *= 0.95
    kept = {key: grains[key] for key in ("form", "size", "position", "attitude")}
    kept |= {key: bed.memories.array[key] for key in Memory.fields}
    return kept | {"first": bed.shelves.array["first"]}


def _rain(mixture: Mixture) -> NDArray[Any]:
    """Layers of grains, each turned and shifted at random, of which no two touch."""
    rng, grains = np.random.default_rng(mixture.seed), Grain.rows(mixture.grains)
    names, shares = zip(*mixture.forms, strict=True)
    numbers = [[*FORMS].index(name) for name in names]
    grains["form"] = rng.choice(numbers, len(grains), p=np.divide(shares, sum(shares)))
    grains["size"] = rng.uniform(*mixture.radii, len(grains))
    grains["mass"] = 4 / 3 * math.pi * grains["size"] ** 3
    turns = rng.normal(size=(len(grains), 4))
    grains["attitude"] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
    reach = max(_solid(name)[0] * (1 + np.linalg.norm(FORMS[name][0])) for name in names)
    reach *= 1.1 * mixture.radii[1]
    across = np.arange(-(count := math.ceil(mixture.radius / reach)), count + 1)
    lattice = 2 * reach * (across[:, None] + across * np.exp(1j * math.pi / 3)).ravel()
    places, height = list[Reals](), reach
    while sum(map(len, places)) < len(grains):
        layer = (lattice + reach * complex(*rng.uniform(-1, 1, 2))) * np.exp(1j * rng.uniform(0, 7))
        layer = layer[np.abs(layer) < mixture.radius - reach]
        places.append(np.column_stack([layer.real, layer.imag, np.full(len(layer), height)]))
        height += 2 * reach
    jitter = 0.05 * reach * rng.uniform(-1, 1, (len(grains), 3))
    grains["position"] = np.vstack(places)[: len(grains)] + jitter
    return grains
