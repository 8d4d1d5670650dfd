"""A URDF link's `<collision>`, as the keys of a collider."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rt_sim.scenario.urdf.elements import Element, numbers

_MESHES = (".obj", ".stl", ".ply")


def shape_of(collision: Element, folder: Path) -> tuple[dict[str, Any] | None, str]:
    """The keys of its shape, if it can have one; and what a notice should say of it."""
    shape = next(iter(collision.findall("geometry/*")), None)
    if shape is None:
        return None, "have a collision with no geometry"
    match shape.tag:
        case "box":
            return {"box": numbers(shape, "size", 3).tolist()}, ""
        case "sphere":
            return {"sphere": numbers(shape, "radius", 1).item()}, ""
        case "cylinder":
            sizes = [numbers(shape, key, 1).item() for key in ("radius", "length")]
            return {"cylinder": sizes}, ""
        case "mesh":
            file, scale = (
                _find(shape.get("filename", ""), folder),
                numbers(shape, "scale", (1.0,) * 3),
            )
            if file is None:
                return None, "have no collider, since their meshes are absent"
            if file.suffix.lower() not in _MESHES or not 0 < scale.min() == scale.max():
                return None, "have no collider: a mesh must be OBJ, STL or PLY, with one scale"
            return {"mesh": str(file), "mesh_units": scale[0].item(), "hull": True}, ""
    return None, f"have no collider, since <{shape.tag}> is not a shape of URDF"


def _find(name: str, folder: Path) -> Path | None:
    """Beside the URDF, or for package://NAME/PATH under a folder that holds the URDF."""
    scheme, _, rest = unquote(name).replace("\\", "/").rpartition("://")
    places = [folder / re.sub("^/(?=[A-Za-z]:/)", "", rest)]  # As in file:///C:/meshes/bus.stl
    if scheme == "package":
        within = rest.partition("/")[2]
        places += [above / tail for above in (folder, *folder.parents) for tail in (rest, within)]
    return next((place for place in places if place.is_file()), None)
