"""Flies lesson-1.toml and stores its log and a checkpoint, for a new version of either format.

python -m tests.training.store_exercise VERSION
"""

import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import rt_sim
from rt_sim.runtime import log_header
from rt_sim.runtime.checkpoints import engine

HERE = Path(__file__).parent

if __name__ == "__main__":
    log_header.HOME = engine.HOME = "/opt/neohil"
    with tempfile.TemporaryDirectory() as folder:
        with rt_sim.train(HERE / "lesson-1.toml", out=Path(folder, "run")) as desk:
            desk.run_for(4)
            desk.acknowledge()
            desk.command("safe")
            desk.run_for(1.03)
            shutil.copy(desk.checkpoint(), HERE / f"checkpoint-{sys.argv[1]}.ckpt")
            desk.run_for(12 - desk.time)
        log = Path(folder, "run/run.h5").read_bytes().replace(b"/tmp/", b"/run/")
    (HERE / f"exercise-{sys.argv[1]}.h5.gz").write_bytes(gzip.compress(log, mtime=0))
