"""The real shape that the benchmarks share."""

import os
from pathlib import Path

from rt_sim.geometry.formats import read_mesh
from rt_sim.geometry.made import rubble_pile
from rt_sim.geometry.mesh import Mesh

_ITOKAWA = Path(__file__).resolve().parents[2] / "shared/data/shapes/ItokawaHayabusa.obj"


def itokawa(stand_in_facets: int) -> tuple[str, Mesh]:
    """The Hayabusa model, from $NEOHIL_ITOKAWA (in km) if that is set; else a stand-in."""
    path = Path(os.environ.get("NEOHIL_ITOKAWA", _ITOKAWA))
    if path.exists() or path != _ITOKAWA:
        return "real Itokawa", read_mesh(path, 1000.0)
    return "the made shape (Itokawa's file is absent)", rubble_pile(facets=stand_in_facets)
