"""A campaign, joined to its scenario: every case that it stands for."""

from __future__ import annotations

import hashlib
import importlib.metadata
import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rt_sim.core.errors import InputError
from rt_sim.runtime.checkpoints.file import Checkpoint
from rt_sim.runtime.checkpoints.overrides import HOME, bench_of, scenario_of
from rt_sim.scenario import loading
from rt_sim.scenario.maps.files import files_beside
from rt_sim.scenario.schema.base import read_direction
from rt_sim.scenario.schema.document import SET
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.toml_files import find
from tools.campaign.parcel import Base, Case, Parcel, gathered
from tools.campaign.sampling import Sampler
from tools.campaign.schema import KEY, Campaign

_MOST_BASES = 256
_OF_THE_DRAWS = {"seed", "sampling", "strata", "inputs", "correlations"}


class Plan:
    def __init__(self, name: str, settings: Sequence[str] = ()):
        self.origin = {"campaign": str(find_campaign(name)), "settings": [*settings]}
        stack = loading.stack_of(Campaign, name, "campaigns")
        own, of_the_bench = loading.parse_settings(settings)
        loading.override(stack, own | {f"bench.{k}": v for k, v in of_the_bench.items()})
        self.campaign = campaign = loading.validated(Campaign, stack)
        self._changes = dict(_dotted(stack.table().get("changes", {})))
        self._table, self.sampler = stack.table(), Sampler(campaign)
        self._checkpoint = Checkpoint.read(campaign.checkpoint) if campaign.checkpoint else None
        options = {name: range(len(each)) for name, each in self.sampler.options.items()}
        if math.prod(map(len, options.values())) > _MOST_BASES:
            message = f"those that are not numbers may combine in at most {_MOST_BASES} ways"
            raise campaign.error("inputs", message)
        self._as_written: dict[tuple[int, ...], dict[str, Any]] = {}
        self._bases = {picks: self._base(picks) for picks in itertools.product(*options.values())}
        self._places = {picks: place for place, picks in enumerate(self._bases)}
        self._tables = {picks: _table_of(base) for picks, base in self._bases.items()}
        bases, start = tuple(self._bases.values()), self._checkpoint.time if self._checkpoint else 0
        self.parcel = Parcel(
            bases,
            campaign.checkpoint.read_bytes() if campaign.checkpoint else b"",
            {
                name: each.model_dump(exclude_defaults=True)
                for name, each in campaign.metrics.items()
            },
            dict(campaign.envelopes),
            (start, max(table["sim"]["duration"] for table in self._tables.values())),
            campaign.envelope_points,
            HOME,
            *gathered(itertools.chain(*bases), [*campaign.files, *self._files_of_maps()], HOME),
        )

    @property
    def fingerprint(self) -> str:
        """Of all that decides a case. The count of cases and the criteria do not."""
        draws = self.campaign.model_dump(include=_OF_THE_DRAWS), self.sampler.listed
        words = f"{self.parcel.digest} {draws} {importlib.metadata.version('neohil')}"
        return hashlib.sha256(words.encode(errors="replace")).hexdigest()

    def case(self, number: int) -> Case:
        values, options = self.sampler.values(number), self.sampler.options
        picks = tuple(int(values[name]) for name in options)
        stated = [*self._changes, *(key for name in options for key in self._keys_of(name))]
        settings: dict[str, Any] = {}
        if "sim.seed" not in stated:
            settings["sim.seed"] = self.sampler.seed_of(number)
        varied = [(n, key) for n in values if n not in options for key in self._keys_of(n)]
        # A part of a list comes last, or the whole list would undo it.
        for name, key in sorted(varied, key=lambda pair: pair[1].endswith("]")):
            written = self.sampler.written(name, values[name])
            whole, part = KEY.fullmatch(key).groups()  # type: ignore[union-attr]
            if part is None:
                for axis_key, axis in self._attitude_about(picks, name, whole).items():
                    settings.setdefault(axis_key, axis)
                settings[whole] = written
            else:
                parts = settings.get(whole, self._list_at(picks, name, whole))
                if not isinstance(parts, list) or int(part) >= len(parts):
                    raise self.campaign.error(f"inputs.{name}.key", f"there is no {key}")
                settings[whole] = [written if k == int(part) else x for k, x in enumerate(parts)]
        return Case(number, self._places[picks], settings)

    def blamed(self, error: InputError) -> InputError:
        """An error of the scenario's, as one of the input or the change that caused it."""
        key = error.key or ""
        for name in self.campaign.inputs:
            for own in (own.partition("[")[0] for own in self._keys_of(name)):
                if key and (f"{own}.".startswith(f"{key}.") or key.startswith(f"{own}.")):
                    return self.campaign.error(f"inputs.{name}", f"{key}: {error.message}")
        return self.campaign.error(f"changes.{key}", error.message) if error.file == SET else error

    def _files_of_maps(self) -> Iterator[Path]:
        """A label and its image are named as one."""
        for table in self._tables.values():
            if file := table.get("central_body", {}).get("terrain", {}).get("file"):
                yield from files_beside(Path(file))

    def _keys_of(self, name: str) -> tuple[str, ...]:
        return self.campaign.inputs[name].key

    def _attitude_about(self, picks: tuple[int, ...], name: str, key: str) -> dict[str, Any]:
        """A resolved attitude is a quaternion, so to vary its angle its axis must be restated.

        The axis that was written comes first: the quaternion's is reversed by a negative angle.
        """
        attitude, _, last = key.rpartition(".")
        if not (last == "angle" and attitude.endswith(".attitude")):
            return {}
        if written := _value_at(self._as_written.get(picks), f"{attitude}.axis"):
            return {f"{attitude}.axis": [*read_direction(written)]}
        axis = self._list_at(picks, name, attitude)[1:]
        return {f"{attitude}.axis": axis} if any(axis) else {}

    def _list_at(self, picks: tuple[int, ...], name: str, key: str) -> list[Any]:
        if not isinstance(found := _value_at(self._tables[picks], key), list):
            message = f"the scenario has no list {key}; check its spelling, or give it in [changes]"
            raise self.campaign.error(f"inputs.{name}.key", message)
        return [*found]

    def _base(self, picks: tuple[int, ...]) -> Base:
        settings, origin = dict(self._changes), self._checkpoint
        for (name, options), pick in zip(self.sampler.options.items(), picks, strict=True):
            # The file's own strings know its folder.
            given = self._table["inputs"][name].get(self.campaign.inputs[name].law)
            value = next((v for v in given or () if v == options[pick]), options[pick])
            if self.campaign.inputs[name].column and isinstance(self.campaign.rows, Path):
                value = loading.read_setting(
                    name, {"TRUE": "true", "FALSE": "false"}.get(value, value)
                )
            settings |= dict.fromkeys(self._keys_of(name), value)
        own, of_the_bench = loading.keys_under("bench.", settings)
        try:
            bench = bench_of(origin, of_the_bench) if origin and not self.campaign.bench else None
            bench = bench or loading.load_bench(self._table.get("bench", "sil"), of_the_bench)
            if origin and not self.campaign.scenario:
                return Base(scenario_of(origin, own).resolved_toml(), bench.resolved_toml())
            stack = loading.stack_of(Scenario, self._table["scenario"], "scenarios")
            scenario = loading.scenario_of_stack(stack, own)
            self._as_written[picks] = stack.table()
        except InputError as error:
            if error.file is None and error.key is None:
                key = "bench" if "bench" in error.message else "scenario"
                raise self.campaign.error(key, error.message) from None
            raise self.blamed(error) from None
        return Base(scenario.resolved_toml(), bench.resolved_toml())


def find_campaign(name: str) -> Path:
    try:
        return find(name, "campaigns").absolute()
    except ValueError as error:
        raise InputError(str(error)) from None


def _value_at(table: Any, key: str) -> Any:
    for step in key.split("."):
        table = table.get(step) if isinstance(table, dict) else None
    return table


def _table_of(base: Base) -> dict[str, Any]:
    return tomllib.loads(base.scenario) | {"bench": tomllib.loads(base.bench)}


def _dotted(changes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """`sim` and `bench` by their own keys; each other table whole."""
    for key, value in changes.items():
        if key in ("sim", "bench") and isinstance(value, dict):
            yield from ((f"{key}.{inner}", part) for inner, part in value.items())
        else:
            yield key, value
