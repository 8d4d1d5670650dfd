"""Thermal networks and the ground's temperature, against closed forms and SciPy."""

import math

import numpy as np
import pytest
from scipy.constants import Stefan_Boltzmann as SIGMA
from scipy.integrate import solve_ivp

from rt_sim.core.errors import InputError
from tests.devices.rig import SKEW, probe, quaternion, record
from tests.operations.moon import flown, globe, rows, standing, toward

SUN = np.array([2.0, -1.0, 2.0]) / 3
GROUND = {"inertia": 55, "emissivity": 0.95, "bond_albedo": 0.12}
MONTH = 29.53 * 86400


def face(direction, area=1.0, absorptivity=0.6, emissivity=0.8):
    return {
        "direction": list(direction),
        "area": area,
        "absorptivity": absorptivity,
        "emissivity": emissivity,
    }


def node(capacity=900.0, temperature=250.0, **keys):
    return {"capacity": capacity, "temperature": temperature, **keys}


@pytest.mark.parametrize("step", [1, 3600])
def test_a_lone_plate_reaches_its_radiative_equilibrium(step):
    faces = {"front": face([0, 0, 1], 2), "back": face([0, 0, -1], 2, emissivity=0.3)}
    sun = {"direction": SKEW.apply(SUN).tolist(), "distance": "1.3 au"}
    sim = probe(
        {},
        rate=1 / step,
        attitude=quaternion(SKEW),
        thermal={"plate": node(faces=faces)},
        tables={"sun": sun},
    )
    wanted = (0.6 * 1361 / 1.3**2 * SUN[2] / (1.1 * SIGMA)) ** 0.25
    assert record(sim, 14_400, "heat/probe/plate")["temperature"][-1] == pytest.approx(
        wanted, abs=1e-6
    )


def test_a_stiff_network_follows_scipy_and_keeps_its_books():
    thermal = {
        "box": node(4000, 300, dissipation=7, conductors={"foil": 0.3}, radiative={"shell": 0.2}),
        "foil": node(0.02, 120, conductors={"shell": 5}, faces={"out": face([0, 1, 0], 0.4)}),
        "shell": node(
            9000, 210, heater={"power": 90, "below": 200}, faces={"out": face([1, 0, 0])}
        ),
    }
    devices = {"radio": {"type": "thermometer", "power": 11, "node": "shell"}}
    battery = {"capacity": 1e9, "base_load": 4}
    sim = probe(devices, rate=1 / 600, thermal=thermal, battery=battery)
    *nodes, power, read = record(
        sim, 60_000, *(f"heat/probe/{n}" for n in thermal), "power/probe", "radio"
    )

    def rates(t, state):
        box, foil, shell, _ = state
        inward, across, glow = (
            0.3 * (box - foil),
            5 * (foil - shell),
            0.2 * SIGMA * (box**4 - shell**4),
        )
        heater = 90 * np.clip(200 - shell, 0, 1)
        return [
            (7 + 4 - inward - glow) / 4000,
            (inward - across - 0.32 * SIGMA * foil**4) / 0.02,
            (11 + heater + across + glow - 0.8 * SIGMA * shell**4) / 9000,
            heater,
        ]

    exact = solve_ivp(rates, (0, 60_000), [300, 120, 210, 0], "Radau", power["t"], rtol=1e-9).y
    assert np.array([each["temperature"] for each in nodes]) == pytest.approx(exact[:3], abs=0.1)
    assert nodes[2]["heater_energy"][-1] == pytest.approx(exact[3, -1], rel=2e-3)
    stored = sum(
        n["capacity"] * (r["temperature"] - n["temperature"])
        for n, r in zip(thermal.values(), nodes, strict=True)
    )
    assert stored == pytest.approx(sum(each["gained"] for each in nodes), abs=1e-4)
    assert power["consumed"] == pytest.approx(15 * power["t"] + nodes[2]["heater_energy"])
    assert (read["temperature"] == nodes[2]["temperature"]).all()


def test_a_battery_balances_through_days_and_brown_outs(tmp_path):
    panel = {"type": "solar_panel", "width": 1, "height": 0.5, "efficiency": 0.25}
    battery = {
        "capacity": "1 kWh",
        "charge": 0.2,
        "base_load": 30,
        "efficiency": 0.8,
        "max_charging": 90,
    }
    thermal = {"all": node(1e6)}
    vehicles = {"v": standing(5, 180, devices={"panel": panel}, battery=battery, thermal=thermal)}
    sim = flown(
        globe(tmp_path),
        vehicles,
        {"spin_period": "100 h"},
        sun={"direction": [1, 0, 0]},
        frames=400,
    )
    power, events = rows(sim, "power/v"), [e for e in sim.take_events() if e.kind == "brown_out"]
    kept = power["generated"] - power["consumed"] - power["wasted"]
    assert power["energy"] - 0.2 * 3.6e6 == pytest.approx(kept, abs=1e-5)
    assert len(events) == 4 and events[0].t == pytest.approx(0.2 * 3.6e6 / 30)
    made = rows(sim, "devices/v/panel")["power"]
    assert power["generated"][-1] == pytest.approx(3600 * made[:-1].sum())
    assert power["generated"][-1] == pytest.approx(
        170.1 * math.cos(0.0873) * 1.44e6 / math.pi, rel=2e-3
    )
    charged = np.diff(power["energy"]).clip(0).sum()
    warmed = 1e6 * (rows(sim, "heat/v/all")["temperature"][-1] - 250)
    assert warmed == pytest.approx(power["consumed"][-1] + charged / 4, rel=1e-6)


@pytest.mark.parametrize("height", [4e5, 3e6])
def test_a_plate_in_orbit_takes_a_planets_light_and_heat_by_its_view_factor(height):
    """A planet with no end of inertia glows evenly, if its pole is to the Sun's side."""
    body = {"shape": "point", "radius": 1e6, "gm": 1e6, "spin_period": "none"}
    body["thermal"] = {"bond_albedo": 0.3, "heat_flow": 200}
    thermal = {"plate": node(faces={"down": face([-1, 0, 0], 2)})}
    ratio = 1e6 / (1e6 + height)
    for sun in ([-1, 0, 0], [1, 0, 0]):
        tables = {"central_body": body, "sun": {"direction": sun}}
        sim = probe({}, position=[1e6 + height, 0, 0], thermal=thermal, tables=tables)
        # Over the noon point, the integral of the lit cap's cosines.
        angle = np.linspace(0, math.acos(ratio), 20_001)
        c, span = np.cos(angle), 1 + ratio**2 - 2 * ratio * np.cos(angle)
        lit = np.trapezoid(
            2 * ratio**2 * c * (c - ratio) * (1 - ratio * c) * np.sin(angle) / span**2, angle
        )
        wanted = 1.6 * 200 * ratio**2 + (sun[0] > 0) * 1361 * lit * (1.6 * 0.7 + 1.2 * 0.3)
        assert rows(sim, "heat/probe/plate")["surroundings"][0] == pytest.approx(wanted, rel=2e-3)


def test_on_level_ground_a_face_sees_all_half_or_none_of_it(tmp_path):
    thermal = {
        n: node(faces={"f": face(d)})
        for n, d in (("down", [0, 0, -1]), ("north", [0, 1, 0]), ("up", [0, 0, 1]))
    }
    sun = {"direction": toward(20, 50, 180, 40)}
    sim = flown(
        globe(tmp_path), {"v": standing(20, 50, thermal=thermal)}, {"thermal": GROUND}, sun=sun
    )
    light = 1361 * math.sin(math.radians(40))
    whole = light * (0.88 * 0.8 + 0.12 * 0.6)
    found = [rows(sim, f"heat/v/{name}")[0] for name in (*thermal, "ground")]
    assert [row["surroundings"] for row in found[:3]] == pytest.approx(
        [whole, whole / 2, 0], abs=0.01 * whole
    )
    assert [row["sunlight"] for row in found[:3]] == pytest.approx([0, 0, 0.6 * light])
    assert found[3]["temperature"] == pytest.approx((0.88 * light / 0.95 / SIGMA) ** 0.25, abs=0.1)


@pytest.mark.parametrize(("inertia", "day"), [(55, MONTH), (700, 43_000)])
def test_the_ground_follows_a_fine_solution_of_the_heat_equation(tmp_path, inertia, day):
    """In depths of the day's wave, from the periodic state that Fourier's method gives."""
    count, rate = 1024, math.tau / day
    absorbed = 0.88 * 1361 * np.cos(rate * np.arange(count) * day / count + 1).clip(0)
    conduction = inertia * np.sqrt(1j * rate * np.arange(count // 2 + 1))
    kernel = np.fft.irfft(conduction)[(np.arange(count)[:, None] - np.arange(count)) % count]
    exact = np.full(count, 300.0)
    for _ in range(20):
        lacking = absorbed - 0.95 * SIGMA * exact**4 - kernel @ exact
        exact += np.linalg.solve(kernel + np.diag(3.8 * SIGMA * exact**3), lacking)
    body = {"spin_period": day, "pole": [0, 0, 1], "thermal": GROUND | {"inertia": inertia}}
    vehicle = standing(
        0, math.degrees(1), thermal={"n": node(faces={"f": face([0, 0, -1], absorptivity=0)})}
    )
    high = standing(
        0,
        math.degrees(1),
        500,
        thermal={"n": node(faces={"f": face(toward(0, math.degrees(1), 0, -90), absorptivity=0)})},
    ) | {"motion": "dynamic"}
    sun = {"direction": [1, 0, 0]}
    sim = flown(globe(tmp_path), {"v": vehicle}, body, day / 512, day, sun=sun, frames=511)
    errors = rows(sim, "heat/v/ground")["temperature"] - exact[::2]
    assert np.abs(errors).mean() < 1.5 and abs(errors[0]) < 1 and abs(errors[175]) < 1
    midnight = flown(
        globe(tmp_path), {"v": high}, body, sun={"direction": toward(0, math.degrees(1), 0, -90)}
    )
    glow = rows(midnight, "heat/v/n")["surroundings"][0] / 0.8
    assert (glow / 0.95 / SIGMA) ** 0.25 == pytest.approx(exact[349], rel=0.08)


@pytest.mark.parametrize(
    ("thermal", "devices", "key", "words"),
    [
        ({"a": node(conductors={"b": 1})}, {}, "thermal.a.conductors.b", "no node"),
        (
            {"a": node(conductors={"b": 1}), "b": node(conductors={"a": 1})},
            {},
            "thermal.a.conductors.b",
            "only one",
        ),
        ({"ground": node()}, {}, "thermal.ground", "another name"),
        ({"a": node(temperature="20 degC")}, {}, "thermal.a.temperature", "in SI"),
        ({}, {"t": {"type": "thermometer"}}, "devices.t.node", "no thermal node"),
    ],
)
def test_a_mistake_is_named(thermal, devices, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        probe(devices, thermal=thermal)
    assert refusal.value.key == f"vehicles.probe.{key}"
