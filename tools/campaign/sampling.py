"""The inputs of each case, which depend on nothing but the seed and the case's number."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.transform import Rotation

from rt_sim.geometry.mesh import Reals
from rt_sim.geometry.patches import tangents
from rt_sim.maths.random import stream_key
from rt_sim.scenario.criteria import si_unit_of
from rt_sim.scenario.unit_names import measure_of
from rt_sim.scenario.units import shown, to_si
from tools.campaign.schema import MOST_CASES, Campaign, Input, unit_of
from tools.campaign.sheet import read_columns

_FREEDOMS = {"direction": 2, "attitude": 3, "grid": 0, "each": 0, "column": 0}
_SHAPES = {"direction": (3,), "attitude": (4,)}
_BLOCK = 1024


@dataclasses.dataclass(frozen=True)
class Column:
    """An input or a metric. With `choices`, a value is the place of one of those."""

    unit: str = ""
    shape: tuple[int, ...] = ()
    choices: tuple[str, ...] = ()
    meaning: str = ""


class Sampler:
    def __init__(self, campaign: Campaign):
        self._campaign, inputs = campaign, campaign.inputs
        headings = {each.column for each in inputs.values() if each.column}
        rows = campaign.rows or {}
        sheet = rows if isinstance(rows, dict) else read_columns(rows, sorted(headings))
        self.listed = {
            name: [*(each.choice or each.each or sheet[each.column or ""])]
            for name, each in inputs.items()
            if each.choice or each.each or each.column
        }
        """The values of each choice, and of each column."""
        self.options = {
            name: [*{repr(value): value for value in values}.values()]
            for name, values in self.listed.items()
            if not _are_amounts(values)
        }
        """Of those that are not quantities, the distinct ones."""
        self._units = {name: self._unit_of(name, each) for name, each in inputs.items()}
        self._row_count = len(next(iter(sheet.values()), [0]))
        self.cases = campaign.cases or self._row_count * math.prod(
            each.points or 1 for each in inputs.values()
        )
        if self.cases > MOST_CASES:
            raise campaign.error(
                "cases", f"would be {self.cases:,}, and {MOST_CASES:,} is the most"
            )
        self._block = campaign.strata if campaign.sampling == "latin_hypercube" else _BLOCK
        self._values_in = functools.lru_cache(4)(self._draw_block)

    @property
    def columns(self) -> dict[str, Column]:
        return {
            name: Column(
                si_unit_of(measure_of(self._units[name])) if self._units[name] else "",
                _SHAPES.get(each.law, ()),
                tuple(v if isinstance(v, str) else shown(v) for v in self.options.get(name, ())),
                ", ".join(each.key),
            )
            for name, each in self._campaign.inputs.items()
        }

    def values(self, case: int) -> dict[str, Any]:
        """In SI; or the place of an option."""
        block = self._values_in(case // self._block)
        return {name: values[case % self._block].tolist() for name, values in block.items()}

    def written(self, name: str, value: Any) -> Any:
        """As the scenario is given it, with a unit for it to judge."""
        if not self._units[name]:
            return value
        unit = si_unit_of(measure_of(self._units[name]))
        return f"{value!r} {unit}".strip()

    def seed_of(self, case: int) -> int:
        return stream_key(self._campaign.seed, f"case {case}") >> 1

    def _unit_of(self, name: str, each: Input) -> str:
        if name in self.options:
            return ""
        amounts: Any = self.listed.get(name) or each.uniform or each.normal or each.log_normal or ()
        amounts = [each.direction.length] if each.direction else each.grid or amounts
        units = [*dict.fromkeys(filter(None, map(unit_of, amounts)))]
        if len({measure_of(unit).powers for unit in units}) > 1:
            raise self._campaign.error(f"inputs.{name}", f"mixes units: {', '.join(units)}")
        return next(iter(units), "")

    def _draw_block(self, block: int) -> dict[str, Reals]:
        shares, values = self._shares(block), {}
        cases = block * self._block + np.arange(self._block)
        rows, cells = cases % self._row_count, cases // self._row_count
        for name, each in self._campaign.inputs.items():
            places, cells = cells % (each.points or 1), cells // (each.points or 1)
            if each.grid:
                low, high = _si(each.grid[:2])
                values[name] = np.linspace(low, high, each.points)[places]
            elif each.choice:
                values[name] = self._numbers_of(name)[_picked(each, shares[name][0])]
            elif name in self.listed:
                values[name] = self._numbers_of(name)[rows if each.column else places]
            else:
                values[name] = _drawn(each, shares[name])
        return values

    def _numbers_of(self, name: str) -> Reals:
        if name not in self.options:
            return np.array(_si(self.listed[name]))
        places = {repr(value): k for k, value in enumerate(self.options[name])}
        return np.array([places[repr(value)] for value in self.listed[name]], float)

    def _shares(self, block: int) -> dict[str, Reals]:
        """For each input, a row of numbers between 0 and 1 for each of its freedoms."""
        campaign, size = self._campaign, self._block
        counts = {name: _FREEDOMS.get(each.law, 1) for name, each in campaign.inputs.items()}
        shares = {}
        for name, count in counts.items():
            rng = np.random.default_rng(stream_key(campaign.seed, f"{name} {block}"))
            shares[name] = rng.random((count, size))
            if campaign.sampling == "latin_hypercube":
                strata = rng.permuted(np.tile(np.arange(size), (count, 1)), axis=1)
                shares[name] = (strata + shares[name]) / size
        if campaign.sampling == "sobol" and any(counts.values()):
            from scipy.stats import qmc

            sobol = qmc.Sobol(sum(counts.values()), rng=stream_key(campaign.seed, "sobol"))
            points = (sobol.fast_forward(block * size) if block else sobol).random(size).T
            shares = dict(
                zip(counts, np.split(points, np.cumsum([*counts.values()])), strict=False)
            )
        shares = {name: each.clip(1e-16, 1 - 1e-16) for name, each in shares.items()}
        for group in campaign.correlations.values():  # A Gaussian copula.
            normals = [special.ndtri(shares[name]) for name in group.inputs]
            for name, weights in zip(group.inputs, np.linalg.cholesky(group.matrix), strict=True):
                shares[name] = special.ndtr(np.tensordot(weights, normals, 1))
        return shares


def _si(amounts: Any) -> list[float]:
    return [to_si(amount, None) for amount in amounts]


def _are_amounts(values: list[Any]) -> bool:
    try:
        return all(abs(amount) < 2**53 for amount in _si(values))
    except ValueError:
        return False


def _picked(each: Input, shares: Reals) -> Any:
    edges = np.cumsum(each.weights or [1.0] * len(each.choice or ()))
    return np.searchsorted(edges / edges[-1], shares)


def _drawn(each: Input, shares: Reals) -> Any:
    """By each law's inverse distribution, so that even shares give even cover."""
    if each.uniform:
        return np.interp(shares[0], (0, 1), _si(each.uniform))
    if each.log_normal:
        return to_si(each.log_normal[0], None) * np.exp(
            each.log_normal[1] * special.ndtri(shares[0])
        )
    if each.normal:
        mean, deviation = _si(each.normal)
        if not each.limits:
            return mean + deviation * special.ndtri(shares[0])
        from scipy.stats import truncnorm

        low, high = (np.array(_si(each.limits)) - mean) / deviation
        return truncnorm.ppf(shares[0], low, high, mean, deviation)
    if cone := each.direction:
        frame = np.vstack([tangents(np.array(cone.about)), cone.about])
        return _in_cone(shares, cone.within) @ frame * to_si(cone.length, None)
    assert each.attitude
    # Among even attitudes, the share that is within an angle goes as the angle less its sine.
    angles = np.linspace(0, each.attitude.within, 4097)
    turns = np.interp(shares[2] * (angles - np.sin(angles))[-1], angles - np.sin(angles), angles)
    turned = Rotation.from_rotvec(_in_cone(shares, math.pi) * turns[:, None])
    return (Rotation.from_quat(each.attitude.about, scalar_first=True) * turned).as_quat(
        scalar_first=True
    )


def _in_cone(shares: Reals, half_angle: float) -> Reals:
    z, around = 1 - shares[0] * (1 - math.cos(half_angle)), math.tau * shares[1]
    ring = np.sqrt(1 - z * z)
    return np.column_stack([ring * np.cos(around), ring * np.sin(around), z])
