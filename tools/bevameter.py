"""Soft soil that stands for a sandbox's grains, from plates and a shear head pressed into them.

The tests are flown as scenarios, on a bed of their own, under the site's gravity.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar, nnls

from rt_sim.core.errors import RunError
from rt_sim.geometry.mesh import Reals
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.regolith import plot_of
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.world import build_world

_PLATES, _SINKAGE = (0.2, 0.4), 0.3
"""Their radii, over the bed's; and how far they go, over its depth."""
_LOADS = (2.0, 5.0, 8.0)
"""Over the stress that is natural to the bed."""
_SLOWNESS, _STRIDE, _SHEARED = 0.04, 0.025, 14.0
"""A speed, over that at which inertia would match the stress; and in mean radii, the travel in a
frame and in all."""
_VANES, _VANE_HEIGHT = 8, 3.0
_YARD = 1e6
"""In mean radii: half of the cube on which the bed lies."""


@dataclasses.dataclass(frozen=True)
class Fit:
    soil: dict[str, float]
    """The keys of `[soils.NAME]`, in SI."""
    gravity: float
    grains: int
    sinkage_error: float
    """The root mean square miss of the plates' pressures, over their mean."""
    normal_stresses: list[float]
    shear_strengths: list[float]
    strength_error: float
    """The largest miss of those from their line, over their mean."""
    unconverged: float
    """The share of frames in which the grains' solver ended above its tolerance."""


class Bevameter:
    def __init__(self, scenario: Scenario, across: int):
        """Its bed is so many grains across."""
        if (sandbox := scenario.sandbox) is None:
            raise scenario.error("sandbox", "is required: its grains are what a soil is fitted to")
        grains, plot = sandbox.grains, plot_of(scenario, build_world(scenario), sandbox, "sandbox")
        self._size, self._gravity = sum(grains.radii) / 2, math.hypot(*plot.gravity)
        self._radius = self._depth = across * self._size
        self._solid = grains.density
        self._stress = 0.3 * grains.density * self._gravity * self._depth
        self._stress += grains.cohesion / (2 * self._size) ** 2
        if not self._stress:
            message = "is required with no gravity, for the grains would have no strength to fit"
            raise scenario.error("sandbox.grains.cohesion", message)
        self._sandbox = sandbox.model_dump(
            include={"grains", "iterations", "tolerance"}, exclude_none=True
        )
        self._sandbox |= {"radius": self._radius, "depth": self._depth, "wall_friction": 0}
        self._sandbox |= {"max_iterations": sandbox.max_iterations, "log_period": 1e9}
        self._frames = self._failures = 0

    def fit(self, tell: Callable[[str], None] = lambda text: None) -> Fit:
        curves = []
        for share in _PLATES:
            tell(f"Pressing a plate of {2 * share * self._radius:.3g} m")
            sim, *curve = self._press(share * self._radius)
            curves.append((share * self._radius, *curve))
        masses = sim.model.sandbox.bed.grains.array["mass"]
        density = float(masses.sum()) / (math.pi * self._radius**2 * self._depth)
        tests = []
        for load in _LOADS:
            tell(f"Shearing under {load * self._stress:.3g} Pa")
            tests.append(self._shear(load * self._stress, density))
        normals, strengths, moduli = np.transpose(tests)
        terms = np.column_stack([np.ones(len(normals)), normals / self._stress])
        cohesion, slope = line = nnls(terms, strengths)[0]
        bekker, error = _bekker(curves)
        soil = {"density": density, "cohesion": cohesion, **bekker}
        soil |= {"friction_angle": math.atan(slope / self._stress), "shear_modulus": moduli.mean()}
        miss = np.abs(terms @ line - strengths).max() / strengths.mean()
        return Fit(
            {key: float(value) for key, value in soil.items()},
            *(self._gravity, len(masses), error, normals.tolist(), strengths.tolist()),
            *(float(miss), self._failures / self._frames),
        )

    def _press(self, radius: float) -> tuple[Simulation, Reals, Reals]:
        """Gives sinkages, and the mean pressure about each."""
        speed, size = _SLOWNESS * math.sqrt(self._stress / self._solid), self._size
        plate = self._link(3 * size, 1.0) | {"joint": "prismatic", "initial_rate": -speed}
        plate["collider"] = {"cylinder": [radius, self._depth], "position": [0, 0, self._depth / 2]}
        devices = {"ram": {"type": "prescribed_slide", "link": "plate"}}
        sim = self._rig(speed, {"plate": plate}, devices)
        forces = self._loads(sim, 3 * size + _SINKAGE * self._depth, "force")
        sinkages = np.arange(len(forces)) * _STRIDE * size - 3 * size
        # The surface lies where the struck-off grains' mean top does, a little under the rim.
        sinkages -= 0.5 * size
        bins = np.array_split(np.flatnonzero(sinkages > 0), 8)
        pressures = np.array([forces[each].mean() for each in bins]) / (math.pi * radius**2)
        return sim, np.array([sinkages[each].mean() for each in bins]), pressures

    def _shear(self, pressure: float, density: float) -> tuple[float, float, float]:
        """Gives the normal stress at the vanes' tips, the strength there, and Janosi's K."""
        size, area = self._size, math.pi * self._radius**2
        speed, radius = _SLOWNESS * math.sqrt(pressure / self._solid), self._radius - 0.3 * size
        mass, height = self._solid * area * size, _VANE_HEIGHT * size
        head = self._link(0.0, mass) | {"joint": "revolute", "parent": "ram", "position": [0, 0, 0]}
        head["initial_rate"] = speed / radius
        head["colliders"] = {
            "lid": {"cylinder": [radius, 4 * size], "position": [0, 0, 2 * size], "sides": 48},
            "vane": {
                "box": [0.8 * radius, 0.5 * size, height],
                "position": [0.59 * radius, 0, -height / 2],
                "ring": {"count": _VANES},
            },
        }
        links = {"ram": self._link(-1.5 * size, mass) | {"joint": "prismatic"}, "head": head}
        devices = {
            "ram": {"type": "linear_motor", "link": "ram", "gear_ratio": 1, "bandwidth": 1e-9},
            "head": {"type": "prescribed_turn", "link": "head"},
        }
        sim = self._rig(speed, links, devices)
        sim.devices["rig.ram"].command(
            mode="torque", effort=2 * mass * self._gravity - pressure * area
        )
        stresses = -self._loads(sim, _SHEARED * size, "torque") / (2 / 3 * area * self._radius)
        travel = (np.arange(len(stresses)) + 0.5) * _STRIDE * size * 2 / 3
        strength = float(stresses[len(stresses) // 2 :].mean())
        found = minimize_scalar(
            lambda k: np.square(strength * np.expm1(-travel / k) + stresses).sum(),
            bounds=(0.1 * size, travel[-1]),
            options={"xatol": 1e-3 * size},
        )
        return pressure + density * self._gravity * height, strength, float(found.x)

    def _link(self, height: float, mass: float) -> dict[str, Any]:
        inertia = [mass * self._radius**2] * 3
        return {"mass": mass, "inertia": inertia, "position": [3 * self._radius, 0, height]}

    def _rig(self, speed: float, links: dict[str, Any], devices: dict[str, Any]) -> Simulation:
        """Its base stands beside the bed, and is too heavy to be moved by anything in it."""
        top, radius = _YARD * self._size, self._radius
        base = self._link(0.0, 1e9 * self._solid * radius**3) | {"position": [-3 * radius, 0, top]}
        base["collider"] = {"box": [radius, radius, radius / 2], "position": [0, 0, radius / 4]}
        body: dict[str, Any] = {"shape": "box", "extents": [2 * top] * 3, "spin_period": "none"}
        pull = {"gravity": "point", "gm": self._gravity * top**2}
        body |= pull if self._gravity else {"gravity": "none"}
        tables = {
            "sim": {"rate": speed / (_STRIDE * self._size), "duration": 1e9},
            "central_body": body,
            "contact": {"law": "rigid"},
            "sandbox": self._sandbox | {"position": [0, 0, top]},
            "vehicles": {"rig": base | {"links": links, "devices": devices}},
        }
        return Simulation(scenario_from(tables))

    def _loads(self, sim: Simulation, travel: float, which: str) -> Reals:
        """The grains' force or torque along z, in each frame."""
        box, loads = sim.model.sandbox, []
        for _ in range(round(travel / (_STRIDE * self._size))):
            failures = box.bed.progress.unconverged
            sim.step(1)
            loads.append(box.presses.array[which][:, 2].sum())
            self._frames += 1
            self._failures += box.bed.progress.unconverged > failures
        return np.array(loads)


def _bekker(curves: list[tuple[Any, ...]]) -> tuple[dict[str, float], float]:
    """The moduli that are not negative, at the exponent with which they fit best."""
    widths = np.concatenate([np.full(len(sinkages), radius) for radius, sinkages, _ in curves])
    sinkages, pressures = (np.concatenate([curve[k] for curve in curves]) for k in (1, 2))
    if not pressures.mean() > 0:
        raise RunError("the grains gave the plates no resistance, so no soil can stand for them")
    fits = []
    for exponent in np.arange(2, 51) / 20:
        terms = np.column_stack([1 / widths, np.ones(len(widths))]) * sinkages[:, None] ** exponent
        moduli, miss = nnls(terms / (scales := terms.max(axis=0)), pressures)
        fits.append((miss, exponent, *moduli / scales))
    miss, exponent, cohesive, frictional = min(fits)
    keys = {"exponent": exponent, "cohesive_modulus": cohesive, "frictional_modulus": frictional}
    return keys, float(miss / math.sqrt(len(pressures)) / pressures.mean())
