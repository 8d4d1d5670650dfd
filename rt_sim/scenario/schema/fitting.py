"""Whether a vehicle's devices, tanks and modes fit its bodies and one another."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rt_sim.scenario.schema.base import look_up, under
from rt_sim.scenario.units import Refusal

if TYPE_CHECKING:
    from rt_sim.scenario.schema.vehicles import Vehicle


def check_joint_devices(vehicle: Vehicle) -> None:
    drives: dict[str, str] = {}
    for name, device in vehicle.devices.items():
        if not device.kind.joints or device.link is None:
            continue
        with under("devices", name, "link"):
            if (joint := vehicle.links[device.link].joint) not in device.kind.joints:
                needs = " or ".join(device.kind.joints)
                raise ValueError(
                    f'{device.link} has a {joint} joint; "{device.type}" needs a {needs} one'
                )
            if device.kind.gear and drives.setdefault(device.link, name) != name:
                raise ValueError(f"that joint has a drive already: {drives[device.link]}")


def check_supplies(vehicle: Vehicle) -> None:
    are_all_named = vehicle.tanks and not vehicle.common_tanks
    for name, device in vehicle.devices.items():
        with under("devices", name, "tank"):
            if device.tank is not None:
                look_up(device.tank, vehicle.tanks, "tank")
            elif are_all_named and device.kind.burns_propellant(device.parameters):
                raise ValueError("is required, since other devices have named every tank")


def check_inertias(vehicle: Vehicle) -> None:
    """A body's inertia includes its rotors' and its modes', so some must be left without them."""
    for link in (None, *vehicle.links):
        body = vehicle.body(link)
        left = np.array(body.inertia)
        for name, device in vehicle.devices.items():
            if device.link == link and (rotor := device.kind.rotor_inertia(device.parameters)):
                w, x, y, z = device.attitude
                axis = [2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)]
                left -= rotor * np.outer(axis, axis)
                if np.linalg.eigvalsh(left)[0] <= 0:
                    raise Refusal(
                        f"impossible: it includes the rotors' inertia, but is too small to hold "
                        f"the {rotor:g} kg*m^2 of {name}",
                        f"links.{link}.inertia" if link else "inertia",
                    )
        share = np.zeros((6, 6))
        for name, mode in vehicle.modes.items():
            if mode.link == link:
                about_centre = mode.rotation - np.cross(body.center_of_mass, mode.translation)
                turning = np.linalg.solve(np.linalg.cholesky(left), about_centre)
                moved = np.r_[np.divide(mode.translation, body.mass**0.5), turning]
                share += np.outer(moved, moved)
                if (most := np.linalg.eigvalsh(share)[-1]) > 1 - 1e-9:
                    raise Refusal(
                        f"impossible: with this one, the modes move {most:.1%} of their body's "
                        "inertia in some direction. They must be of unit modal mass, and taken "
                        "about that body's origin",
                        f"modes.{name}",
                    )


def check_couplings(vehicle: Vehicle) -> None:
    coupled: set[str] = set()
    for name, link in vehicle.links.items():
        if (coupling := link.coupling) is None:
            continue
        with under("links", name, "coupling"):
            with under("link"):
                other = look_up(coupling.link, vehicle.links, "link")
            if other is link or {link.joint, other.joint} != {"revolute"}:
                raise ValueError("couples two revolute joints; name another that is one")
            if coupled & {name, coupling.link}:
                raise ValueError("a joint can be coupled only once; state it on one of the two")
            if not coupling.ratio:
                raise Refusal("cannot be zero; a differential's is -1", "ratio")
        coupled |= {name, coupling.link}
