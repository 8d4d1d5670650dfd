"""The scenario and the bench that a checkpoint holds, and which of their keys can still change."""

from __future__ import annotations

import dataclasses
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import Overrides, stored_bench, stored_scenario
from rt_sim.scenario.toml_files import SHIPPED

if TYPE_CHECKING:
    from rt_sim.runtime.checkpoints.file import Checkpoint
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario

HOME = str(SHIPPED.parent)
"""Where neohil is installed. Stored scenarios name shipped sources by their whole paths."""

_SEPARATOR = r"/|\\\\"
"""Of a path, as TOML holds it."""
_NAME, _REST = r"[^.]+", r"(\..+)?"
_OF_THE_MOUNT = "type|link|tether|payload|tank|collider|rate|latency|position|attitude|direction"
_OF_A_SURFACE = "friction|restitution|.+_resistance|adhesion|stiffness|foundation.*|mesh"
_OF_THE_FLIGHT = re.compile(
    rf"name|description|(log|checks|checkpoints|events){_REST}|sim\.(duration|planned_duration|seed)"
    rf"|(vehicles\.{_NAME}\.)?flight_software\.(?!rate$).+"
)
_OF_THE_PHYSICS = re.compile(
    r"sim\.(max_substeps|gravity_tolerance)|sun\.(direction|distance)|sky\.kernels"
    r"|central_body\.(shape|density|mass|gm|gravity|gravity_shape|harmonics\.file|surface\..+)"
    r"|central_body\.(albedo.*|mottling.*|reflectance|hapke.*)"
    rf"|vehicles\.{_NAME}\.(forces{_REST}|devices\.{_NAME}\.(?!({_OF_THE_MOUNT})$).+)"
    r"|central_body\.regions.*|contact\.(least_speed|(foundation|between_vehicles)\..+)"
    rf"|vehicles\.{_NAME}\.(links\.{_NAME}\.)?collider(s\.{_NAME})?\.({_OF_A_SURFACE})"
    r"|sandbox\.(range|step|(max_)?iterations|tolerance|wall_friction|grains\.cohesion)"
    r"|ejecta\.(least_speed|albedo|width|spreading|range|step)"
    rf"|endings\.{_NAME}\.(speed|rate|lasting|range)"
    rf"|vehicles\.{_NAME}\.links\.{_NAME}\.(stiffness|damping|rest|friction)"
    rf"|vehicles\.{_NAME}\.modes\.{_NAME}\.(frequency|damping_ratio)"
    rf"|tethers\.{_NAME}\.((axial|bending)_(stiffness|damping)|breaking_tension)"
)


@dataclasses.dataclass
class Changes:
    """How a scenario differs from a checkpoint's."""

    events: set[str] = dataclasses.field(default_factory=set)
    devices: set[str] = dataclasses.field(default_factory=set)
    physics: bool = False
    seed: bool = False


def scenario_of(checkpoint: Checkpoint, overrides: Overrides | None = None) -> Scenario:
    text = moved_here(checkpoint.scenario_toml, checkpoint.document.get("home"))
    return stored_scenario(text, checkpoint.source, overrides)


def bench_of(checkpoint: Checkpoint, overrides: Overrides | None = None) -> Bench | None:
    text = moved_here(checkpoint.bench_toml, checkpoint.document.get("home"))
    return stored_bench(text, checkpoint.source, overrides) if text else None


def moved_here(toml: str, home: Any) -> str:
    """With the paths into another installation, on any system, turned into paths into this one."""
    if not isinstance(home, str) or home == HOME:
        return toml

    def here(found: re.Match[str]) -> str:
        return _quoted(str(Path(HOME, *re.split(_SEPARATOR, found[1]))))

    inside = f'(?:{_SEPARATOR})((?:fsw_bridge|hil_configs)(?:{_SEPARATOR})[^"]*)"'
    return re.sub(re.escape(_quoted(home)[:-1]) + inside, here, toml)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def changes_from(checkpoint: Checkpoint, scenario: Scenario) -> Changes:
    """Refuses any that the saved state would quietly overrule."""
    with checkpoint.refusing():
        old = tomllib.loads(moved_here(checkpoint.scenario_toml, checkpoint.document["home"]))
    new, changes = tomllib.loads(scenario.resolved_toml()), Changes()
    if [*old.get("vehicles", {})] != [*new["vehicles"]]:
        raise checkpoint.refusal(
            f"it is of the scenario {old.get('name')}, with other vehicles than {scenario.name}"
        )
    for key in _differing_keys(old, new, "", scenario):
        parts = key.split(".")
        if parts[0] == "events":
            changes.events.add(parts[1])
        changes.seed |= key == "sim.seed"
        if _OF_THE_FLIGHT.fullmatch(key):
            continue
        device = f"{parts[1]}.{parts[3]}" if parts[2:3] == ["devices"] and parts[4:] else None
        spec = scenario.devices.get(str(device))
        is_start = spec is not None and parts[4] in spec.kind.unpublished
        if is_start or not _OF_THE_PHYSICS.fullmatch(key):
            raise InputError(
                f"differs from the checkpoint's, and cannot change in mid-flight; leave it as it "
                f"was, or run {scenario.name} from its start",
                file=checkpoint.source,
                key=key,
            )
        changes.physics = True
        changes.devices |= {device} if device else set()
    return changes


def _differing_keys(old: Any, new: Any, key: str, scenario: Scenario) -> Iterator[str]:
    """A key that the checkpoint lacks counts if it was stated.

    Any other may be one that a later release has added, with its default.
    """
    is_table = isinstance(old, dict), isinstance(new, dict)
    if all(is_table) or (any(is_table) and key in ("events", "checks")):
        old, new = old or {}, new or {}
        for name in {**old, **new}:
            inner = f"{key}.{name}".lstrip(".")
            if name in old or scenario.states(inner):
                yield from _differing_keys(old.get(name), new.get(name), inner, scenario)
    elif old != new:
        yield key
