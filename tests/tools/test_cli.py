import json
import logging
import math
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tools.cli.doctor
from rt_sim.core.errors import RunError
from rt_sim.scenario.loading import load_scenario, scenario_from
from tools.cli import output
from tools.cli.main import COMMANDS

BODY = "mass=1, inertia=[1, 1, 1]"
TOO_STIFF = f"{{{BODY}, links.arm={{{BODY}, joint='revolute', stiffness=1e18}}}}"
NEOHIL = [sys.executable, "-c", "from tools.cli.main import main; main()"]


def test_help_names_every_command_and_imports_nothing_heavy():
    code = (
        "import sys; from tools.cli.main import execute; execute([]);"
        "print({'numba', 'numpy', 'pint', 'pydantic', 'h5py', 'zmq'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(f"\n  {name} " in printed for name in COMMANDS)
    assert printed.endswith("set()\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["chek"], "'check'"),
        (["check"], "neohil check --help"),
        (["check", "drop", "--bnech", "sil"], "--bench"),
        (["check", "prox-ops"], 'did you mean "prox_ops"'),
        (["check", "[bold]x[/red]\x1b[2J.toml"], "[bold]x[/red]\\x1b[2J.toml"),
        (["check", "drop", "--set", "sim.rate"], "KEY=VALUE"),
        (
            ["check", "drop", "--set", "bench.sped=1"],
            'bench.sped: unknown key; did you mean "speed"',
        ),
    ],
)
def test_bad_input_is_a_message_and_status_2_and_one_json_object(neohil, arguments, words):
    status, out, err = neohil(*arguments)
    assert (status, out, words in err, "Traceback" in err) == (2, "", True, False)
    status, out, _ = neohil(*arguments, "--json")
    assert status == json.loads(out)["exit_status"] == 2


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (RunError("the link is lost"), 3, "error: the link is lost"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (PermissionError(13, "Permission denied", "out.h5"), 2, "out.h5: Permission denied"),
        (ZeroDivisionError("oops"), 3, "unexpected ZeroDivisionError in"),
    ],
)
@pytest.mark.parametrize("printed_first", [False, True])
def test_however_a_command_ends_there_is_one_json_object(
    neohil, monkeypatch, error, status, words, printed_first
):
    def failing(json: output.Json = False):
        print("a user's device talks")
        logging.getLogger("neohil").warning("mended %s", "[a facet]")
        if printed_first:
            output.print_json({"exit_status": status})
        raise error

    monkeypatch.setattr(tools.cli.doctor, "doctor", failing)
    got, out, err = neohil("doctor", "--json")
    assert got == json.loads(out)["exit_status"] == status
    assert words in err
    assert "a user's device talks\nnotice: mended [a facet]\n" in err


@pytest.mark.parametrize(
    ("commands", "given", "campaign"),
    [
        ("report export debrief movie replay recover packets check run", "rain", "rain"),
        ("report export check", "rain/results.h5", "rain"),
        ("check run margin icd", "cubesat_rain", "cubesat_rain"),
        ("check run", "own.toml", "own.toml"),
        ("check", "finer.toml", "finer.toml"),
    ],
)
def test_a_campaign_in_the_wrong_place_is_told_what_to_run(neohil, commands, given, campaign):
    Path("rain").mkdir()
    Path("rain/results.h5").touch()
    Path("own.toml").write_text('scenario = "drop"\ncases = 3')
    Path("finer.toml").write_text('extends = "cubesat_rain"')
    for command in commands.split():
        status, _, err = neohil(command, given)
        assert (status, f"`neohil campaign {campaign}`" in err) == (2, True)


def test_json_has_no_nan(capsys):
    output.print_json(
        {"a": np.array([1.5, math.nan]), "b": (np.bool_(1), -math.inf), "c": Path("x")}
    )
    assert capsys.readouterr().out == '{"a": [1.5, null], "b": [true, null], "c": "x"}\n'


def test_a_closed_pipe_is_quiet_and_is_not_a_failed_check(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    for options in (["a.toml"], ["b.toml", "--json"]):
        command = [*NEOHIL, "new", tmp_path / options[0], *options[1:]]
        done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (141, b"")
    os.close(writing)


def test_list_describes_all_that_ships(neohil):
    found = json.loads(neohil("list", "--json")[1])
    names = {shelf: [entry["name"] for entry in entries] for shelf, entries in found.items()}
    assert "prox_ops" in names["scenarios"]
    assert {"sil", "realtime", "serial"} <= set(names["benches"])
    assert all(entry["description"] for entries in found.values() for entry in entries)
    assert all(entry["keys"] for entry in found["devices"])
    text = neohil("list")[1]
    assert all(f"\n  {name} " in text for shelf in names.values() for name in shelf)


def test_a_new_scenario_checks_and_runs_and_is_never_overwritten(neohil):
    status, out, _ = neohil("new", "my runs/first try.toml")
    assert (status, "neohil run 'my runs/first try.toml'" in out) == (0, True)
    file = Path("my runs/first try.toml")
    status, out, _ = neohil("check", str(file), "--json")
    assert (status, json.loads(out)["vehicles"]) == (0, ["probe"])
    status, out, _ = neohil("run", str(file), "--json", "--no-report")
    assert (status, [check["passed"] for check in json.loads(out)["checks"]]) == (0, [True, True])
    file.write_text("my work")
    assert (neohil("new", str(file))[0], file.read_text()) == (2, "my work")
    assert neohil("new", str(file / "inside.toml"))[0] == 2


def test_check_prints_the_resolved_scenario(neohil):
    status, out, _ = neohil("check", "wheel_turn", "--resolved", "--set", "sim.seed=7")
    assert status == 0
    assert scenario_from(tomllib.loads(out)) == load_scenario("wheel_turn", {"sim.seed": 7})


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        (["wheel_turn", "--set", "checks.x.always=truth.nobody.mass > 0"], "checks.x.always"),
        (["wheel_turn", "--set", f"vehicles.stiff={TOO_STIFF}"], "links.arm.stiffness"),
        (["prox_ops", "--bench", "serial", "--set", "bench.link.baud=9600"], "link.baud"),
    ],
)
def test_check_finds_what_only_a_built_model_or_a_bench_shows(neohil, arguments, key):
    status, out, _ = neohil("check", *arguments, "--json")
    assert (status, json.loads(out)["key"].endswith(key)) == (2, True)


def test_doctor_measures_this_machine_and_names_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    environment = {**os.environ, "NEOHIL_CACHE": str(tmp_path / "file")}
    found = json.loads(subprocess.check_output([*NEOHIL, "doctor", "--json"], env=environment))
    lateness = found["timer"]["lateness"]
    assert 0 <= lateness["p50"] <= lateness["p99"] <= lateness["max"] > 0
    assert (found["pty"]["ok"], found["cache"]["ok"]) == (True, False)
    assert "NEOHIL_CACHE" in found["cache"]["text"]
    assert all(finding["text"] for finding in found.values())
