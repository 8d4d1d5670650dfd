"""`neohil check`: find a scenario's mistakes without running it."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tools.cli import output

if TYPE_CHECKING:
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.training.lesson import Lesson


def check(
    scenario: output.ScenarioName,
    bench: output.BenchName = "sil",
    settings: output.Settings = None,
    resolved: Annotated[
        bool, typer.Option("--resolved", help="Print the scenario as one TOML file, in SI.")
    ] = False,
    json: output.Json = False,
) -> None:
    """Check a scenario or a lesson, and a bench, without running them.

    It reads the shape and compiles the models, so the run that follows starts sooner.
    """
    from rt_sim.scenario.loading import load_bench, parse_settings
    from rt_sim.training.lesson import load_lesson

    scenario_overrides, bench_overrides = parse_settings(settings)
    with contextlib.redirect_stdout(sys.stderr):  # A user's own device may print.
        lesson, loaded = load_lesson(scenario, scenario_overrides)
        wiring = load_bench(bench, bench_overrides)
        _prepare(lesson, loaded, wiring)
    if json:
        toml = {"resolved": loaded.resolved_toml()} if resolved else {}
        output.print_json({"valid": True, **_summary(loaded, wiring), **toml})
    elif resolved:
        sys.stdout.buffer.write(loaded.resolved_toml().encode(errors="replace"))  # In any locale.
    else:
        _describe(loaded, wiring)


def _prepare(lesson: "Lesson", scenario: "Scenario", bench: "Bench") -> None:
    """All that a run does before its clock starts, short of writing a log or opening a link."""
    from rt_sim.runtime import checks
    from rt_sim.runtime.avionics.capacity import check_capacity
    from rt_sim.runtime.avionics.firmware import check_target
    from rt_sim.runtime.avionics.plan import Plan
    from rt_sim.runtime.avionics.raw_links import make_codec
    from rt_sim.runtime.log_header import tables_of
    from rt_sim.runtime.priority import check_core
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.training.validation import refuse_mistakes
    from tools.cli.progress import Progress

    check_core(bench)
    check_capacity(plan := Plan(scenario, bench))
    for computer in plan.computers.values():
        check_target(plan, computer)
    for link in plan.links.values():
        if link.terms.codec:
            make_codec(bench, link)
    with Progress() as progress:
        checks.validate(sim := Simulation(scenario, progress.preparing))
    refuse_mistakes(lesson, tables_of(sim), has_all=not scenario.computers)


def _summary(scenario: "Scenario", bench: "Bench") -> dict[str, object]:
    return {
        "scenario": scenario.name,
        "bench": bench.name,
        "rate": scenario.sim.rate,
        "duration": scenario.sim.duration,
        "vehicles": list(scenario.vehicles),
        "devices": list(scenario.devices),
        "tethers": list(scenario.tethers),
        "events": list(scenario.events),
        "checks": list(scenario.checks),
        "flight_software": bool(scenario.computers),
    }


def _describe(scenario: "Scenario", bench: "Bench") -> None:
    body = scenario.central_body
    rates = [f"{n} at {software.rate:.9g} Hz".strip() for n, software in scenario.computers.items()]
    shapes = {"rubble_pile": "a made shape (rubble pile)", "point": "a point mass"}
    if body and body.terrain:
        shapes["terrain"] = f"the map {body.source}" if body.source else "made polar terrain"
    rows = [
        ("time", f"{scenario.sim.duration:.9g} s at {scenario.sim.rate:.9g} Hz"),
        ("central body", shapes.get(str(body.shape), str(body.shape)) if body else "none"),
        *(
            ("vehicle", f"{name}: {vehicle.mass:.9g} kg, {_devices(len(vehicle.devices))}")
            for name, vehicle in scenario.vehicles.items()
        ),
        ("tethers", ", ".join(scenario.tethers)),
        ("events", ", ".join(scenario.events)),
        ("flight software", ", ".join(rates) or "none: open loop"),
        ("checks", ", ".join(scenario.checks) or "none"),
    ]
    output.say(f"{scenario.name} is valid on the bench {bench.name}.")
    output.say_table([row for row in rows if row[1]], "  ")


def _devices(count: int) -> str:
    return "1 device" if count == 1 else f"{count} devices"
