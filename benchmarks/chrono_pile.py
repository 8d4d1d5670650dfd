"""Steps a pile of spheres in Chrono. It runs in Chrono's own Python, which has nothing of ours."""

import json
import math
import sys
import time
from typing import Any

import pychrono as chrono

_WALLS = 48
_RECOVERY_SPEED = 0.6
"""Chrono's default, in metres a second."""


def _fixed_box(system: Any, material: Any, edges: Any, place: Any, turn: float) -> None:
    box = chrono.ChBodyEasyBox(*edges, 1000, False, True, material)
    box.SetPos(chrono.ChVector3d(*place))
    box.SetRot(chrono.QuatFromAngleZ(turn))
    box.SetFixed(True)
    system.Add(box)


def main() -> None:
    pile, system = json.load(sys.stdin), chrono.ChSystemNSC()
    # Lengths are in grains' radii. In metres, Bullet's fixed padding of each box pairs every
    # grain with thousands of others, and 10,000 of them take more than 8 GB.
    unit = max(pile["sizes"])
    radius, depth, size = pile["radius"] / unit, pile["depth"] / unit, 1.0
    system.SetCollisionSystemType(chrono.ChCollisionSystem.Type_BULLET)
    system.SetNumThreads(1, 1, 1)
    system.SetGravitationalAcceleration(chrono.ChVector3d(0, 0, -pile["gravity"] / unit))
    system.SetMaxPenetrationRecoverySpeed(_RECOVERY_SPEED / unit)
    system.SetSolverType(chrono.ChSolver.Type_PSOR)
    system.GetSolver().AsIterative().SetMaxIterations(pile["iterations"])
    system.GetSolver().AsIterative().EnableWarmStart(True)
    chrono.ChCollisionModel.SetDefaultSuggestedEnvelope(0.02 * size)
    chrono.ChCollisionModel.SetDefaultSuggestedMargin(0.02 * size)
    material = chrono.ChContactMaterialNSC()
    material.SetFriction(pile["friction"])
    _fixed_box(system, material, (3 * radius, 3 * radius, 2 * size), (0, 0, -depth - size), 0.0)
    for k in range(_WALLS):
        turn, out = math.tau * k / _WALLS, radius + size
        place = out * math.cos(turn), out * math.sin(turn), -depth / 2
        _fixed_box(system, material, (2 * size, math.tau * out / _WALLS, depth), place, turn)
    balls, density = [], pile["density"] * unit**3
    for place, own in zip(pile["places"], pile["sizes"], strict=True):
        balls.append(chrono.ChBodyEasySphere(own / unit, density, False, True, material))
        balls[-1].SetPos(chrono.ChVector3d(*place) / unit)
        system.Add(balls[-1])
    costs = []
    for _ in range(pile["steps"]):
        began = time.process_time()
        system.DoStepDynamics(pile["step"])
        costs.append(time.process_time() - began)
    places = [[p.x, p.y, p.z] for p in (ball.GetPos() * unit for ball in balls)]
    print(json.dumps({"costs": costs, "places": places, "contacts": system.GetNumContacts()}))


if __name__ == "__main__":
    main()
