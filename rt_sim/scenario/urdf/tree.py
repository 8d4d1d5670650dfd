"""A URDF file's links and joints, as a vehicle's keys. docs/vehicles.md gives the rules."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError
from rt_sim.geometry.mesh import Reals
from rt_sim.scenario.text import did_you_mean
from rt_sim.scenario.urdf.collisions import shape_of
from rt_sim.scenario.urdf.elements import Element, Pose, numbers, origin_of, robot_in

_JOINTS = {
    "revolute": "revolute",
    "continuous": "revolute",
    "prismatic": "prismatic",
    "fixed": "fixed",
    "floating": "free",
}
_NO_POSE = Pose(np.zeros(3), Rotation.identity())
_MOST_NAMED = 6


@dataclasses.dataclass(eq=False)
class _Link:
    name: str
    masses: list[tuple[Pose, float, Reals]]
    collisions: list[tuple[Pose, Element]]
    joint: Element | None = None
    pose: Pose = _NO_POSE
    children: list[_Link] = dataclasses.field(default_factory=list)

    @property
    def is_fixed(self) -> bool:
        return self.joint is not None and self.joint.get("type") == "fixed"

    @property
    def is_solid(self) -> bool:
        """Whether it has mass, and inertia about every axis."""
        return bool(self.masses) and np.linalg.eigvalsh(self.mass_keys()["inertia"])[0] > 0

    def absorb(self, child: _Link) -> None:
        self.children.remove(child)
        self.masses += [(child.pose.then(pose), *rest) for pose, *rest in child.masses]  # type: ignore[misc]
        self.collisions += [(child.pose.then(pose), shape) for pose, shape in child.collisions]
        for grandchild in child.children:
            grandchild.pose = child.pose.then(grandchild.pose)
            self.children.append(grandchild)

    def mass_keys(self) -> dict[str, Any]:
        total = sum(mass for _, mass, _ in self.masses)
        centre = np.sum([pose.position * (mass / total) for pose, mass, _ in self.masses], axis=0)
        inertia = np.zeros((3, 3))
        for pose, mass, own in self.masses:
            turn, arm = pose.turn.as_matrix(), pose.position - centre
            inertia += turn @ own @ turn.T + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return {"mass": total, "center_of_mass": centre.tolist(), "inertia": inertia.tolist()}


def vehicle_keys(path: Path) -> dict[str, Any]:
    notices: dict[str, list[str]] = collections.defaultdict(list)
    try:
        robot = robot_in(path)
        keys = _keys_of(_root_of(robot), path.parent, notices)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", file=path) from None
    except ValueError as error:
        raise InputError(str(error), file=path) from None
    log = logging.getLogger("neohil")
    if foreign := sorted({child.tag for child in robot} - {"link", "joint", "material"}):
        log.warning(f"{path.name}: ignoring {', '.join(f'<{tag}>' for tag in foreign)}")
    for what, names in notices.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        log.warning(f"{path.name}: these links {what}: {', '.join(names[:_MOST_NAMED])}{more}")
    return keys


@contextlib.contextmanager
def _within(element: Element) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f'{element.tag} "{element.get("name", "")}": {error}') from None


def _root_of(robot: Element) -> _Link:
    links: dict[str, _Link] = {}
    for element in robot.findall("link"):
        with _within(element):
            if (name := element.get("name", "")) in links or not name:
                raise ValueError("each link needs a name of its own")
            collisions = [(origin_of(each), each) for each in element.findall("collision")]
            links[name] = _Link(name, _masses_of(element), collisions)
    for joint in robot.findall("joint"):
        with _within(joint):
            parent, child = (_end_of(joint, end, links) for end in ("parent", "child"))
            if child.joint is not None:
                raise ValueError(f"{child.name} has a joint already; a URDF is a tree")
            child.joint, child.pose = joint, origin_of(joint)
            parent.children.append(child)
    roots = [link for link in links.values() if link.joint is None]
    if len(roots) != 1:
        names = ", ".join(link.name for link in roots[:_MOST_NAMED]) or "none"
        raise ValueError(f"just one link must have no parent, and these have none: {names}")
    reached = [*roots]
    for link in reached:
        reached += link.children
    if apart := links.keys() - {link.name for link in reached}:
        raise ValueError(f"the joints of {min(apart)} make a loop; a URDF is a tree")
    return roots[0]


def _end_of(joint: Element, end: str, links: dict[str, _Link]) -> _Link:
    name = next((each.get("link", "") for each in joint.findall(end)), "")
    if name not in links:
        raise ValueError(f'its {end}, "{name}", is not a link; {did_you_mean(name, links)}')
    return links[name]


def _masses_of(link: Element) -> list[tuple[Pose, float, Reals]]:
    if (inertial := link.find("inertial")) is None:
        return []
    if inertial.find("mass") is None:
        raise ValueError("its <inertial> has no <mass>")
    if (mass := numbers(inertial.find("mass"), "value", 1).item()) < 0:
        raise ValueError(f"its mass is {mass:g} kg, and cannot be below zero")
    tensor = inertial.find("inertia")
    entries = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
    inertia = np.reshape([numbers(tensor, entry, (0.0,)) for entry in entries], (3, 3))
    if not np.linalg.eigvalsh(inertia)[0] >= -1e-9 * np.abs(inertia).max():
        raise ValueError("its inertia is impossible: a principal moment is below zero")
    return [(origin_of(inertial), mass, inertia)] if mass else []


def _keys_of(root: _Link, folder: Path, notices: dict[str, list[str]]) -> dict[str, Any]:
    bodies: dict[str | None, dict[str, Any]] = {}
    queue: list[tuple[_Link, str | None, str | None]] = [(root, None, None)]
    for link, name, parent in queue:
        _fold(link, notices)
        keys = bodies[name] = link.mass_keys() | _collider_of(link, folder, notices)
        if link.joint is not None:
            with _within(link.joint):
                keys |= _joint_keys(link.joint) | link.pose.keys()
            keys |= {"parent": parent} if parent else {}
            if link.joint.find("mimic") is not None:
                notices["move freely, since <mimic> is not followed"].append(link.name)
        for child in link.children:
            queue.append((child, _name_for(child, [entry[1] for entry in queue], notices), name))
    own = bodies.pop(None)
    return own | {"links": bodies}


def _fold(link: _Link, notices: dict[str, list[str]]) -> None:
    """Take in the fixed links that are no bodies, and others too if this one is none without."""
    while True:
        fixed = [child for child in link.children if child.is_fixed]
        ghosts = [child for child in fixed if not child.is_solid]
        if not (taken := ghosts or ([] if link.is_solid else fixed)):
            break
        link.absorb(taken[0])
        notices["are merged into their parents, since one of each pair has no inertia"].append(
            taken[0].name
        )
    if not link.is_solid:
        lacks = "inertia about some axis" if link.masses else "mass"
        raise ValueError(
            f'link "{link.name}" can move, but has no {lacks}; give it an <inertial> with its '
            "<mass> and <inertia>"
        )


def _name_for(link: _Link, taken: list[str | None], notices: dict[str, list[str]]) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", link.name)
    name = stem = (stem if stem[0].isalpha() else f"link_{stem}")[:60]
    for copy in range(2, len(taken) + 2):
        name = f"{stem}_{copy}" if name in taken else name
    if name != link.name:
        notices["are renamed"].append(f"{link.name} as {name}")
    return name


def _collider_of(link: _Link, folder: Path, notices: dict[str, list[str]]) -> dict[str, Any]:
    found = []
    for pose, collision in link.collisions:
        try:
            shape, notice = shape_of(collision, folder)
        except ValueError as error:
            raise ValueError(f'link "{link.name}": {error}') from None
        found += [shape | pose.keys()] if shape else []
        if notice and link.name not in notices[notice]:
            notices[notice].append(link.name)
    if len(found) > 1:
        return {"colliders": {f"shape_{i}": keys for i, keys in enumerate(found, 1)}}
    return {"collider": found[0]} if found else {}


def _joint_keys(joint: Element) -> dict[str, Any]:
    if (kind := joint.get("type", "")) not in _JOINTS:
        raise ValueError(f'the type "{kind}" cannot be simulated; {did_you_mean(kind, _JOINTS)}')
    keys: dict[str, Any] = {"joint": _JOINTS[kind]}
    if kind in ("fixed", "floating"):
        return keys
    keys["axis"] = numbers(joint.find("axis"), "xyz", (1.0, 0.0, 0.0)).tolist()
    for key in ("damping", "friction"):
        keys[key] = numbers(joint.find("dynamics"), key, (0.0,)).item()
    limit = joint.find("limit")
    if kind != "continuous" and limit is not None:
        low, high = (numbers(limit, end, (0.0,)).item() for end in ("lower", "upper"))
        if low >= high:
            raise ValueError(
                f"its limits, {low:g} to {high:g}, leave it no room; widen them, or make it "
                '"fixed" or "continuous"'
            )
        keys |= {"limits": [low, high], "initial": min(max(0.0, low), high)}
    return keys
