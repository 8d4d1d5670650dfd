"""A campaign from its start, or from where it stopped, to its results."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rt_sim.core.errors import InputError
from rt_sim.scenario.units import Refusal
from tools.campaign import maps
from tools.campaign.flight import Pilot
from tools.campaign.folder import JOURNAL, RESULTS
from tools.campaign.plan import Plan
from tools.campaign.results import CASE, Results, Sheet
from tools.campaign.store import Journal, read_results

_TRIALS = 10
"""A campaign is refused if none of its first cases can even start."""


@dataclasses.dataclass(frozen=True)
class Cluster:
    workers: int = 1
    scheduler: str | None = None
    dashboard: Callable[[str], None] | None = None
    """Is told the link, if one is wanted."""


class Coordinator:
    """Making one finds every mistake that can be found before a case is flown."""

    def __init__(self, plan: Plan):
        self.plan, campaign, count = plan, plan.campaign, plan.sampler.cases
        layout, self._sim = self._inspect()
        sheets = {"inputs": plan.sampler.columns, **layout}
        facts = {"campaign": campaign.model_dump(mode="json", exclude_none=True)}
        facts |= {"origin": plan.origin, "fingerprint": plan.fingerprint, "span": plan.parcel.span}  # type: ignore[dict-item]
        self.results = results = Results(
            facts, np.zeros(count, CASE), {k: Sheet.blank(c, count) for k, c in sheets.items()}
        )
        for number in range(count):
            for name, value in plan.sampler.values(number).items():
                results.sheets["inputs"].values[name][number] = value
        try:
            results.judge(campaign.criteria)
            maps.check_map(results)
        except Refusal as refusal:
            raise campaign.error(refusal.key, str(refusal)) from None

    def resume_from(self, folder: Path) -> None:
        if not (folder / RESULTS).exists():
            return
        earlier = read_results(folder / RESULTS)
        refuse_changes(self.plan, earlier, folder)
        if len(earlier.cases) > len(self.results.cases):
            message = f"holds {len(earlier.cases)} cases; ask for as many, or choose another --out"
            raise InputError(message, file=folder)
        self.results.take_over(earlier)

    def fly(self, folder: Path, cluster: Cluster, tell: Callable[[Results], None]) -> None:
        """However it ends, results.h5 holds each case that was flown."""
        journal, results, plan = Journal(folder / JOURNAL), self.results, self.plan
        journal.fold_into(results)

        def take(rows: list[dict[str, Any]]) -> None:
            journal.add(rows)
            for row in rows:
                results.enter(row)
            tell(results)

        try:
            if len(pending := np.flatnonzero(~results.is_flown)):
                from tools.campaign.cluster import connected, fly_all

                workers = min(cluster.workers, len(pending))
                with connected(cluster.scheduler, workers, bool(cluster.dashboard)) as client:
                    if cluster.dashboard:
                        cluster.dashboard(client.dashboard_link)
                    cases = (plan.case(int(number)) for number in pending)
                    fly_all(client, plan.parcel, cases, len(pending), plan.campaign.timeout, take)
        finally:
            results.judge(plan.campaign.criteria)
            results.terrain = maps.terrain_under(results, self._sim.world.shape)
            journal.fold_into(results)

    def _inspect(self) -> tuple[dict[str, Any], Any]:
        plan, errors = self.plan, []
        pilot = Pilot(plan.parcel)
        for number in range(min(_TRIALS, plan.sampler.cases)):
            case = plan.case(number)
            try:
                return pilot.inspect(case)
            except InputError as error:
                errors.append(error)
            except Refusal as refusal:
                raise plan.campaign.error(refusal.key, str(refusal)) from None
        raise plan.blamed(errors[0])


def refuse_changes(plan: Plan, earlier: Results, folder: Path) -> None:
    if earlier.facts["fingerprint"] == plan.fingerprint:
        return
    then, now = earlier.facts["campaign"], plan.campaign.model_dump(mode="json", exclude_none=True)
    free = ("name", "description", "cases", "criteria", "map", "timeout")
    changed = [key for key in {**then, **now} if key not in free and then.get(key) != now.get(key)]
    what = (
        f"its {', '.join(changed)}" if changed else "its scenario, a file that it reads, or neohil"
    )
    with contextlib.suppress(ValueError):
        folder = folder.relative_to(Path.cwd())
    raise InputError(
        f"holds a campaign with other inputs: {what} changed; undo that, or give another --out",
        file=folder,
    )
