"""Rigid drops on real shapes, judged by rays and by Jacobi's integral, which contact never uses."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.core.vectors import Quat
from rt_sim.environment.gravity import field_at
from rt_sim.geometry.packets import cast
from rt_sim.geometry.queries import is_inside
from rt_sim.maths.linear import as_vec3
from rt_sim.scenario.assembly.placement import from_body_fixed
from tests.rigs import box_inertia, simulate

SIX_U = {"box": [0.366, 0.239, 0.116]}
PANEL = {"box": [0.34, 0.2, 0.01]}
CUP = [[0, -0.1], [0.12, -0.1], [0.2, 0.1], [0.18, 0.1], [0.105, -0.08], [0, -0.08]]
BODIES = {
    "box": {"collider": SIX_U},
    "panels": {
        "collider": SIX_U,
        "colliders": {
            "left": PANEL | {"position": [0, 0.22, 0.05]},
            "right": PANEL | {"position": [0, -0.22, 0.05]},
        },
    },
    "cup": {"collider": {"profile": CUP, "sides": 9}},
}
MASS, INERTIA = 12.0, np.array(box_inertia(12.0, SIX_U["box"]))
PERIOD, STILL = 2.0, 1e-8


def all_over_itokawa(rng, shape):
    way = rng.normal(size=3)
    way /= np.linalg.norm(way)
    distance, facet = cast(shape, 400 * way, -way)
    return way * (400 - distance[0]), facet[0]


def in_the_neck(rng, shape):
    """Where the sky over a facet is the other lobe."""
    facets, vertices = shape.facets.array, shape.vertices.array
    while True:
        facet = rng.integers(len(facets))
        place = rng.dirichlet([1, 1, 1]) @ vertices[[facets[key][facet] for key in "abc"]]
        normal = facets["normal"][facet]
        distance, met = cast(shape, place + 0.01 * normal, normal)
        # The file has a few facets that lie within the comet.
        if 100 < distance[0] < np.inf and facets["normal"][met[0]] @ normal < 0:
            return place, facet


SITES = {
    "itokawa": ("ItokawaHayabusa.obj", 3.58e10, "12.132 h", all_over_itokawa, 0.01),
    "67p": ("67P-CG.obj", 9.982e12, "12.4043 h", in_the_neck, 0.05),
}


class Range:
    def __init__(self, shared, site, body):
        file, mass, period, self.choose, self.speed = SITES[site]
        surface = {"restitution": 0.6, "friction": 0.8}
        surface |= {"rolling_resistance": 0.05, "spinning_resistance": 0.05}
        self.sim = simulate(
            1 / PERIOD,
            central_body={
                "shape": str(shared(f"shapes/{file}")),
                "shape_units": "km",
                "recentre": True,
                "mass": mass,
                "spin_period": period,
                "surface": surface,
            },
            contact={"law": "rigid"},
            vehicles={
                "a": {"mass": MASS, "inertia": INERTIA.tolist(), "position": [1e4, 0, 0]}
                | BODIES[body]
            },
            endings={"rest": {"vehicle": "a", "when": "settled", "speed": STILL, "rate": STILL}},
        )
        self.first, self.world = self.sim.state.copy(), self.sim.world
        self.spin = np.array(self.world.body.pole) * self.world.body.spin_rate

    def drop(self, rng):
        """The rows of truth until it rests, or for 40,000 s; and when it touched."""
        sim, shape = self.sim, self.world.shape
        sim.state[:] = self.first
        place, facet = self.choose(rng, shape)
        at, normal = sim.model.forest.states[0].at, shape.facets.array["normal"][facet]
        at.position = as_vec3(place + normal * rng.uniform(1.5, 4))
        at.velocity = as_vec3(self.speed * (0.5 * rng.normal(size=3) - normal))
        at.attitude = Quat(*Rotation.random(rng=rng).as_quat(scalar_first=True))
        at.angular_velocity = as_vec3(rng.normal(0, 0.05, 3))
        from_body_fixed(self.world, at)
        touches = sim.streams["touches/a"]
        start, blocks = touches.count, []
        while not sim.ending and sim.time < 40_000:
            blocks.append(self.fly(1000))
        return np.concatenate(blocks), touches.read(start)["t"]

    def fly(self, frames):
        truth = self.sim.streams["truth/a"]
        start = truth.count
        self.sim.step(frames)
        return truth.read(start)

    def attitudes(self, rows):
        """In the asteroid's frame."""
        turned = Rotation.from_rotvec(-np.outer(rows["t"], self.spin))
        return turned * Rotation.from_quat(rows["attitude"], scalar_first=True)

    def energy(self, rows):
        """Jacobi's, and its kinetic part."""
        p, v = rows["body_fixed.position"], rows["body_fixed.velocity"]
        turning = rows["angular_velocity"] - self.attitudes(rows).inv().apply(self.spin)
        kinetic = (MASS * (v * v).sum(axis=1) + turning**2 @ INERTIA) / 2
        potential = [field_at(self.world, as_vec3(each))[0] for each in p]
        return kinetic - MASS * (potential + (np.cross(self.spin, p) ** 2).sum(axis=1) / 2), kinetic

    def points(self, rows, local):
        turns = self.attitudes(rows).as_matrix()
        return rows["body_fixed.position"][:, None] + local @ turns.transpose(0, 2, 1)

    def edges_in_the_ground(self, rows, depth):
        edges = self.sim.model.collisions.edges.array
        inward = depth * (edges["left"] + edges["right"])
        along = edges["end"] - edges["start"]
        short = depth * along / np.linalg.norm(along, axis=1, keepdims=True)
        starts = self.points(rows, edges["start"] + inward + short).reshape(-1, 3)
        ends = self.points(rows, edges["end"] + inward - short).reshape(-1, 3)
        return int((cast(self.world.shape, starts, ends - starts)[0] <= 1).sum())


def check_drops(shared, site, body, seeds):
    ground, settled, impacts = Range(shared, site, body), 0, 0
    for seed in seeds:
        rows, times = ground.drop(np.random.default_rng(seed))
        after = np.unique(np.searchsorted(rows["t"], times, "right")).clip(1, len(rows) - 1)
        (before, kinetic), (later, _) = ground.energy(rows[after - 1]), ground.energy(rows[after])
        weight = MASS * np.linalg.norm(
            field_at(ground.world, as_vec3(rows["body_fixed.position"][-1]))[1]
        )
        # The floor is the work of lifting it by 0.1 mm, which is what the field's error may hide.
        assert (later - before <= 1e-6 * kinetic + 1e-4 * weight).all(), seed
        assert ground.edges_in_the_ground(rows, 2e-4) == 0, seed
        assert not is_inside(ground.world.shape, as_vec3(rows["body_fixed.position"][-1]), 1e9)
        impacts += len(times)
        if ground.sim.ending:
            settled += 1
            corners = ground.sim.model.collisions.corners.array["at"]
            places = ground.points(np.r_[rows[-1:], ground.fly(round(1000 / PERIOD))], corners)
            assert np.linalg.norm(places - places[0], axis=2).max() < 1e-6, seed
    print(f"{site}, {body}: {settled} of {len(seeds)} settled, after {impacts} impacts")
    assert settled >= 0.5 * len(seeds) and impacts > 5 * len(seeds)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("site", SITES)
def test_a_few_drops_gain_no_energy_stay_outside_and_rest(shared, site, body):
    check_drops(shared, site, body, range(4))


@pytest.mark.parametrize("seed", [887, 900])
def test_a_corner_that_slides_into_a_valley_meets_its_far_wall(shared, seed):
    check_drops(shared, "67p", "box", [seed])


@pytest.mark.validate
@pytest.mark.parametrize(("body", "count"), [("box", 1000), ("panels", 100), ("cup", 100)])
@pytest.mark.parametrize("site", SITES)
def test_a_thousand_drops_gain_no_energy_stay_outside_and_rest(shared, site, body, count):
    check_drops(shared, site, body, range(count))
