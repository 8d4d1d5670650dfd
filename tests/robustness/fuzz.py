"""Fuzzes one parser with atheris: `python -m tests.robustness.fuzz NAME SECONDS FOLDER`."""

import sys
from pathlib import Path

import atheris

# numba cannot compile instrumented code, so these are the parsers' own modules.
PARSERS = ["fsw_bridge", "rt_sim.scenario.expressions", "rt_sim.scenario.terms"]
PARSERS += ["rt_sim.scenario.units", "rt_sim.geometry.formats", "rt_sim.geometry.readers"]

if __name__ == "__main__":
    from tests.robustness import parsers

    for name, module in list(sys.modules.items()):
        for owner in (module, *vars(module).values()) if name.startswith(tuple(PARSERS)) else ():
            is_own = owner is module or (isinstance(owner, type) and owner.__module__ == name)
            for part in vars(owner).values() if is_own else ():
                if hasattr(part, "__code__") and part.__module__ == name:
                    atheris.instrument_func(part)
    target, folder = getattr(parsers, sys.argv[1]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(parsers.SEEDS[target]):
        (folder / f"seed-{number}").write_bytes(seed)
        target(seed)
    options = [f"-max_total_time={sys.argv[2]}", "-timeout=20", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(folder), "-max_len=2048", *options], target)
    atheris.Fuzz()
