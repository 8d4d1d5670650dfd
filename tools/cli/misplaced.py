"""What to say of a campaign that is given where a run or a scenario belongs."""

import os
from pathlib import Path

from rt_sim.core.errors import InputError
from tools.campaign.folder import CASES_TABLE, results_in

_ONLY_IN_A_CAMPAIGN = {"cases", "inputs", "metrics", "criteria", "envelopes", "rows"}


def unless_results(run: Path) -> Path:
    """The same path, if it is not of a campaign's results."""
    from rt_sim.runtime.log_format import FILE_NAME

    if (results := results_in(run)) and not (run / FILE_NAME).exists():
        folder = results.parent
        raise InputError(
            f"is a campaign's results: `neohil campaign {folder}` finishes it and writes its "
            f"report.html and {CASES_TABLE}; with `--case N` it flies one case as a run, in "
            f"{folder / 'cases' / 'N'}",
            file=run,
        )
    return run


def unless_a_campaign(name: str) -> str:
    """The same name or path, if it is not of a campaign or its results."""
    from rt_sim.scenario.toml_files import read_toml, shipped

    if not name or name in (*shipped("scenarios"), *shipped("lessons")):
        return name
    is_campaign, path = name in shipped("campaigns"), Path(os.path.expanduser(name))  # noqa: PTH111
    if os.path.exists(path) and unless_results(path).is_file():  # noqa: PTH110 (Path's can raise)
        table = read_toml(path)
        is_campaign = str(table.get("extends")) in shipped("campaigns") or bool(
            table.keys() & {"scenario", "checkpoint"} and table.keys() & _ONLY_IN_A_CAMPAIGN
        )
    if is_campaign:
        raise InputError(
            f"is a campaign: `neohil campaign {name}` checks it and then flies it; with "
            "`--case 0` it flies only one case",
            file=name,
        )
    return name
