"""A pile of spheres: beside Chrono, at ten times the size, and on two threads."""

import json
import math
import os
import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from benchmarks.rows import Row, cost_row
from rt_sim.core.errors import InputError
from rt_sim.surface.grains.pouring import bed_of
from rt_sim.surface.grains.records import Bed, Grain, Recipe
from rt_sim.surface.grains.stepping import Stepper

_SIZE, _DENSITY, _GRAVITY, _FRICTION = 0.01, 2500.0, 9.81, 0.5
_FEW, _MANY, _LAYERS = 10_000, 100_000, 20
_STEP, _STEPS, _ITERATIONS = 1e-3, 60, 50
_CHRONO = Path(os.environ.get("NEOHIL_CHRONO") or Path(__file__).parents[1] / ".chrono")


def run() -> list[Row]:
    if not (_CHRONO / "bin/python").exists():
        raise InputError("Chrono is not there; run `make chrono`", file=_CHRONO)
    return [*_beside_chrono(), *_scaling(), _threads()]


def _pile(count: int, iterations: int = _ITERATIONS) -> Bed:
    """Close-packed layers of slightly unequal spheres, which sag until they bear on each other."""
    lattice = np.add.outer(np.arange(-99, 100), np.arange(-99, 100) * np.exp(1j * math.pi / 3))
    layers = []
    for layer in range(_LAYERS):
        flat = 2 * _SIZE * (lattice.ravel() + layer % 3 * (0.5 + 1j / math.sqrt(12)))
        flat = flat[np.argsort(np.abs(flat), kind="stable")[: count // _LAYERS]]
        height = np.full(len(flat), _SIZE * (1 + layer * math.sqrt(8 / 3)))
        layers.append(np.column_stack([flat.real, flat.imag, height]))
    places, grains = np.vstack(layers), Grain.rows(count)
    recipe = Recipe(gravity=(0, 0, -_GRAVITY), ceiling=math.inf, longest_step=_STEP)
    recipe.radius, recipe.depth = np.hypot(*places.T[:2]).max() + _SIZE, 2 * _LAYERS * _SIZE
    recipe.friction = recipe.wall_friction = _FRICTION
    recipe.iterations = recipe.max_iterations = iterations
    recipe.tolerance = 1e-12  # So that it never stops early.
    grains["position"] = places[np.lexsort(np.floor(places / (4 * _SIZE)).T[::-1])]
    grains["position"][:, 2] -= recipe.depth
    grains["size"] = _SIZE * np.random.default_rng(1).uniform(0.99, 1, count)
    grains["mass"] = _DENSITY * 4 / 3 * math.pi * grains["size"] ** 3
    return bed_of(recipe, grains)


def _costs(stepper: Stepper, steps: int) -> list[float]:
    costs = []
    for _ in range(steps):
        began = time.perf_counter()
        stepper.advance(_STEP)
        costs.append(time.perf_counter() - began)
    return costs


def _overlap(places: Any, sizes: Any) -> float:
    """The deepest, in micrometres."""
    one, other = KDTree(places).query_pairs(2 * _SIZE, output_type="ndarray").T
    apart = np.linalg.norm(places[one] - places[other], axis=1)
    return float(1e6 * (sizes[one] + sizes[other] - apart).max())


def _beside_chrono() -> list[Row]:
    bed = _pile(_FEW)
    grains = bed.grains.array
    rows: list[Row] = []
    pile = {"places": grains["position"].tolist(), "sizes": grains["size"].tolist()}
    pile |= {"radius": bed.recipe.radius, "depth": bed.recipe.depth, "density": _DENSITY}
    pile |= {"gravity": _GRAVITY, "friction": _FRICTION, "iterations": _ITERATIONS}
    command = [f"{_CHRONO}/bin/python", "-I", str(Path(__file__).with_name("chrono_pile.py"))]
    given = json.dumps(pile | {"step": _STEP, "steps": _STEPS})
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True)
    peer = json.loads(done.stdout.splitlines()[-1])
    other, deeper = _settled_cost(peer["costs"]), _overlap(np.array(peer["places"]), grains["size"])
    for iterations in (_ITERATIONS, _ITERATIONS // 2):
        bed = _pile(_FEW, iterations)
        own = _settled_cost(_costs(Stepper(bed, threads=1), _STEPS))
        deep = _overlap(bed.grains.array["position"], grains["size"])
        case = f"a step of {_FEW:,} on one thread, {iterations} iterations to {_ITERATIONS}"
        rows.append(cost_row(case, own, other, "Chrono", "ms", 5))
        rows.append(cost_row("the deepest overlap at the end", deep, deeper, "Chrono", "µm", 1))
    print(f"contacts in the solve: {len(bed.contacts):,}, and Chrono's {peer['contacts']:,}")
    return rows


def _settled_cost(costs: list[float]) -> float:
    return 1e3 * statistics.median(costs[_STEPS // 2 :])


def _scaling() -> list[Row]:
    each = []
    for count in (_FEW, _MANY):
        bed = _pile(count, 10)
        stepper, costs = Stepper(bed, threads=1), []
        _costs(stepper, 25)
        for iterations in (20, 60):
            bed.recipe.iterations = bed.recipe.max_iterations = iterations
            costs.append(min(_costs(stepper, 4)))
        each.append(1e9 * (costs[1] - costs[0]) / 40 / count)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [
        cost_row(
            f"an iteration, for each of {_MANY:,}", each[1], each[0], f"of {_FEW:,}", "ns", 0.8
        ),
        cost_row(f"peak memory, with {_MANY:,}", peak, 2, "the limit", "GB", 1),
    ]


def _threads() -> Row:
    """They take turns, so that a busy host slows both."""
    steppers = [Stepper(_pile(_FEW), threads=count) for count in (1, 2)]
    costs = [[_costs(stepper, 1)[0] for stepper in steppers] for _ in range(_STEPS)]
    one, two = 1e3 * np.median(costs[_STEPS // 2 :], axis=0)
    return cost_row(f"a step of {_FEW:,} on two threads", two, one, "one thread", "ms", 1.5)
