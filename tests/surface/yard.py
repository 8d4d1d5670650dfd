"""Rigs on level ground under the Moon's gravity, for the tests of soil, grains and anchors."""

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import rt_sim
from tests.rigs import record, simulate

TOP, G = 1e4, 1.62


def yard(rate=100, gravity=G, **tables):
    pull = {"gm": gravity * TOP**2} if gravity else {"gravity": "none", "gm": False}
    return simulate(rate, central_body={"extends": "lunar_yard", **pull}, **tables)


def soil(name="lunar", radius=2.0, cell=0.01, **keys):
    place = {"position": [0, 0, TOP], "radius": radius, "cell": cell}
    return {"bin": {"extends": name, **place, **keys}}


def sled(collider, position, velocity, spin=(0, 0, 0), mass=1e9):
    """So heavy that nothing changes its motion, where there is no gravity."""
    return {
        "mass": mass,
        "inertia": [mass] * 3,
        "collider": collider,
        "position": np.add(position, [0, 0, TOP]).tolist(),
        "velocity": list(velocity),
        "angular_velocity": list(spin),
    }


def force_of_soil(sim):
    return sim.model.soils.presses.array["force"].sum(axis=0)


def smooth_wheel(slip, seconds=8, changes=()):
    """The rig of single_wheel with no grousers. Gives it, its pull and its sinkage."""
    keys = {
        "vehicles.rig.links.wheel.colliders.grouser": False,
        "vehicles.rig.links.wheel.colliders.rim.sides": 96,
        "vehicles.rig.links.wheel.position": [0, 0, -0.375],
        "vehicles.rig.devices.balance.rate": 0.5,
        "events": {f"slip_{each}": False for each in (0, 20, 40, 60)},
        "events.slip_10": {"at": 0, "command": {"rate": 0.4 / (1 - slip)}},
    }
    sim = rt_sim.load("single_wheel", keys | dict(changes))
    pull = record(sim, "devices/rig/balance", 100 * seconds)["force"][-2:, 0].mean()
    return sim, pull, -sim.streams["links/rig/ram"].read()["joint"][-20:].mean()


def wong_reece(load, slip, ground, peak=(0.4, 0.15), r=0.125, b=0.1):
    """A rigid wheel's pull and sinkage. The stress peaks at (c1 + c2 slip) of the entry angle."""
    k, n = ground.cohesive_modulus / b + ground.frictional_modulus, ground.exponent

    def integrals(entry):
        top = (peak[0] + peak[1] * slip) * entry

        def stresses(angle):
            like = angle if angle >= top else entry - angle / top * (entry - top)
            sigma = k * (r * max(np.cos(like) - np.cos(entry), 0)) ** n
            shear = r * (entry - angle - (1 - slip) * (np.sin(entry) - np.sin(angle)))
            strength = ground.cohesion + sigma * ground.friction
            return sigma, strength * -np.expm1(-shear / ground.shear_modulus)

        up = quad(lambda a: np.dot(stresses(a), [np.cos(a), np.sin(a)]), 0, entry, points=[top])
        on = quad(lambda a: np.dot(stresses(a), [-np.sin(a), np.cos(a)]), 0, entry, points=[top])
        return r * b * up[0], r * b * on[0]

    entry = brentq(lambda angle: integrals(angle)[0] - load, 0.01, 1.5)
    return integrals(entry)[1], r * (1 - np.cos(entry))
