"""The solver alone, with no vehicle."""

import math

import numpy as np
import pytest

from rt_sim.surface.grains.pouring import FORMS, Mixture, bed_of, settled_bed
from rt_sim.surface.grains.records import Grain, Recipe
from rt_sim.surface.grains.stepping import Stepper
from tests.rigs import quaternion, rotation

MIXED = (("sphere", 2), ("pair", 1), ("triple", 1), ("quad", 1))


def recipe(**keys):
    usual = {"radius": 10, "depth": 1, "rim": math.inf, "ceiling": math.inf, "friction": 0.5}
    solver = {"longest_step": 1e-3, "iterations": 30, "max_iterations": 500, "tolerance": 5e-3}
    return Recipe(**usual | solver | keys)


def few(terms, **columns):
    grains = Grain.rows(len(columns["size"]))
    for key, values in columns.items():
        grains[key] = values
    grains["mass"] = 3000 * 4 / 3 * math.pi * grains["size"] ** 3
    bed = bed_of(terms, grains)
    return Stepper(bed), bed.grains.array


def jar(forms=MIXED, **keys):
    terms = recipe(radius=0.05, depth=0.08, gravity=(0, 0, -1.62), longest_step=1, **keys)
    return settled_bed(terms, Mixture(0.05, 0.08, (0.004, 0.007), forms), 2800)


@pytest.mark.parametrize("wall_friction", [0, 0.6])
def test_the_floor_of_a_settled_bed_carries_its_weight(wall_friction):
    bed = jar(wall_friction=wall_friction)
    bed.memories.array["force"] = 0  # It must find the forces afresh.
    stepper, weight = Stepper(bed), 1.62 * bed.grains.array["mass"].sum()
    stepper.advance(0.5)
    bed.progress.floor_impulse = bed.progress.wall_impulse = (0, 0, 0)
    stepper.advance(0.2)
    floor, wall = -bed.progress.floor_impulse.z / 0.2, -bed.progress.wall_impulse.z / 0.2
    assert floor + wall == pytest.approx(weight, rel=1e-3)
    assert wall_friction or floor == pytest.approx(weight, rel=0.01)
    assert bed.progress.overlap < 0.005 * bed.recipe.smallest
    assert {*bed.grains.array["form"]} == {0, 1, 2, 3}


def test_a_sliding_sphere_ends_rolling_at_five_sevenths_and_then_meets_its_resistance():
    stepper, grains = few(
        recipe(gravity=(0, 2, 0), radius=1, depth=100, wall_friction=0.4),
        size=[0.01],
        position=[[0, 0.99, -50]],
        velocity=[[0, 0, 0.3]],
    )
    # The floor is rough, so it is tried on the wall, to which it is pressed along y.
    stepper.advance(0.2)
    assert grains["velocity"][0, 2] == pytest.approx(0.3 * 5 / 7, rel=1e-6)
    stepper.bed.recipe.rolling_resistance = 0.05
    stepper.advance(0.5)
    slowed = 0.3 * 5 / 7 - 0.5 * 0.05 * 2 * 5 / 7
    assert grains["velocity"][0, 2] == pytest.approx(slowed, rel=1e-3)


@pytest.mark.parametrize(("share", "holds"), [(0.97, True), (1.03, False)])
def test_cohesion_bears_a_pull_up_to_its_force(share, holds):
    mass = 3000 * 4 / 3 * math.pi * 0.007**3
    terms = recipe(gravity=(0, 0, 3), cohesion=3 * mass / share)
    stepper, grains = few(terms, size=[0.007], position=[[0.3, 0.2, -0.993]])
    stepper.advance(0.2)
    assert (abs(grains["position"][0, 2] + 0.993) < 1e-9) == holds


def inertias(bed):
    grains = bed.grains.array
    own = (
        bed.forms.array["inertia"][grains["form"]] * (grains["mass"] * grains["size"] ** 2)[:, None]
    )
    turns = rotation(grains["attitude"])
    return np.einsum("nij,nj,nkj->nik", turns, own, turns)


@pytest.mark.parametrize("seed", range(4))
def test_collisions_of_clumps_keep_momentum_and_add_no_energy(seed):
    rng = np.random.default_rng(seed)
    places = 0.04 * (np.array([*np.ndindex(3, 3, 3)]) - 1.0)
    stepper, grains = few(
        recipe(rolling_resistance=0.1, cohesion=0.01, iterations=200),
        size=rng.uniform(0.006, 0.012, 27),
        form=rng.integers(0, 4, 27),
        position=places,
        attitude=quaternion(rng.normal(size=(27, 3))),
        velocity=-5 * places + rng.normal(0, 0.03, (27, 3)),
        angular_velocity=rng.normal(0, 3, (27, 3)),
    )

    def sums():
        spins = np.einsum("nij,nj->ni", inertias(stepper.bed), grains["angular_velocity"])
        mass, x, v = (grains[key] for key in ("mass", "position", "velocity"))
        energy = mass @ (v * v).sum(axis=1) + np.vdot(spins, grains["angular_velocity"])
        return mass @ v, mass @ np.cross(x, v) + spins.sum(axis=0), energy / 2

    before = sums()
    stepper.advance(0.2)
    after = sums()
    assert after[0] == pytest.approx(before[0], abs=1e-15)
    assert after[1] == pytest.approx(before[1], abs=1e-15)
    assert after[2] < 0.6 * before[2]


def test_a_pair_has_the_volume_and_the_inertia_of_two_balls_that_overlap():
    bed = few(recipe(), size=[1.0], form=[1])[0].bed
    radius, half = bed.lobes[1].radius, FORMS["pair"][1, 0]
    x = np.linspace(0, 1 + half, 20001)
    section = 1 - (x - half) ** 2
    volume = 2 * np.trapezoid(math.pi * section, x)
    axial = np.trapezoid(math.pi * section**2, x) / volume
    across = axial / 2 + 2 * np.trapezoid(math.pi * section * x**2, x) / volume
    assert volume * radius**3 == pytest.approx(4 * math.pi / 3, rel=2e-3)
    assert bed.forms[1].inertia == pytest.approx(
        np.array([axial, across, across]) * radius**2, rel=3e-3
    )


def test_the_bits_do_not_depend_on_the_threads():
    ends = []
    for threads in (1, 2):
        bed = jar(rolling_resistance=0.1, shake=(0.002, 0, 0.004), shake_rate=40, cohesion=1e-4)
        Stepper(bed, threads=threads).advance(0.2)
        ends.append(bed.grains.array.tobytes() + bed.memories.array.tobytes())
    assert ends[0] == ends[1]
    assert np.abs(bed.grains.array["velocity"]).max() > 0.01


def angle_of_repose(friction, bond=0.0, rolling=0.3):
    """Of the heap that is left when the wall is taken away: that of a cone with its centroid."""
    terms = recipe(radius=1, depth=0.1, gravity=(0, 0, -9.8), longest_step=1, friction=friction)
    terms.rolling_resistance, terms.iterations = rolling, 15
    bed = settled_bed(terms, Mixture(0.05, 0.08, (0.004, 0.006), friction=0.1), 2800)
    grains = bed.grains.array
    terms.cohesion = bond * 9.8 * grains["mass"].mean()
    Stepper(bed).advance(0.7)
    height = 4 * np.average(grains["position"][:, 2] + 0.1, weights=grains["mass"])
    radius = math.sqrt(3 * grains["mass"].sum() / 2800 / 0.58 / (math.pi * height))
    return math.degrees(math.atan2(height, radius))


def test_the_angle_of_repose_rises_with_friction_and_with_cohesion():
    slick, middling, rough, sticky = (
        angle_of_repose(*terms) for terms in ((0.1,), (0.2,), (0.7,), (0.2, 3))
    )
    assert 5 < slick < middling - 2 < rough - 4 < 50
    assert sticky > middling + 4
    assert angle_of_repose(0.7, rolling=0.05) < rough - 4, (
        "rough spheres roll, unless that is resisted"
    )
