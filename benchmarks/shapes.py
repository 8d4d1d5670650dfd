"""The real shape that the benchmarks share."""

import os
from pathlib import Path
from typing import Any

from rt_sim.geometry.formats import read_mesh
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh

_ITOKAWA = Path(__file__).resolve().parents[2] / "shared/data/shapes/ItokawaHayabusa.obj"
_REAL, _MADE = "real Itokawa", "the made shape (Itokawa's file is absent)"


def _real_file() -> Path | None:
    path = Path(os.environ.get("NEOHIL_ITOKAWA", _ITOKAWA))
    return path if path.exists() or path != _ITOKAWA else None


def itokawa(stand_in_facets: int) -> tuple[str, Mesh]:
    """The Hayabusa model, from $NEOHIL_ITOKAWA (in km) if that is set; else a stand-in."""
    if path := _real_file():
        return _REAL, read_mesh(path, 1000.0)
    return _MADE, rubble_pile(facets=stand_in_facets)


def itokawa_table() -> tuple[str, dict[str, Any]]:
    """The same, as a scenario's central body of 49,152 facets."""
    body = {"mass": 3.58e10, "spin_period": "12.132 h", "facets": 49_152}
    if path := _real_file():
        return _REAL, body | {"shape": str(path), "shape_units": "km"}
    return _MADE, body
