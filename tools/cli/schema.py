"""`neohil schema`: for an editor's completion."""

import enum
import json
from typing import Annotated, Any

import typer


class Kind(enum.StrEnum):
    SCENARIO = "scenario"
    BENCH = "bench"
    CAMPAIGN = "campaign"
    LESSON = "lesson"


def schema(
    kind: Annotated[Kind, typer.Argument(help="The kind of file.")] = Kind.SCENARIO,
) -> None:
    """Print the JSON Schema of a kind of file, with which an editor completes its keys."""
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.training.lesson import Lesson
    from tools.campaign.schema import Campaign
    from tools.reference.json_schema import schema_of

    documents: dict[str, Any] = {d.__name__.lower(): d for d in (Scenario, Bench, Campaign, Lesson)}
    print(json.dumps(schema_of(documents[kind]), indent=1))
