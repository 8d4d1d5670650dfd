"""`neohil shape`: what a shape file holds."""

from collections.abc import Iterable

from tools.cli import output
from tools.cli.shape_options import ShapeFile, ShapeUnits, length_unit


def shape(file: ShapeFile, units: ShapeUnits, as_json: output.Json = False) -> None:
    """Read a shape, mend it, and measure it in SI units.

    The inertia is about the centroid, at a density of 1 kg/m^3. An open mesh has no volume,
    centroid or inertia.
    """
    from rt_sim.geometry import formats

    metres_per_unit = length_unit(units, "--units")
    mended = formats.mesh_from(formats.read_source(file), metres_per_unit)
    formats.report(file, filter(None, [*mended.notices, mended.opening]))
    mesh = mended.mesh
    solid = mesh.solid if mesh.closed else None
    if as_json:
        output.print_json(
            {
                "facets": len(mesh.facets),
                "vertices": len(mesh.vertices),
                "closed": mesh.closed,
                "volume": solid and solid.volume,
                "area": mesh.area,
                "centroid": solid and solid.centroid,
                "extents": mesh.extents,
                "inertia": solid and solid.inertia,
            }
        )
        return
    rows = [
        ("facets", str(len(mesh.facets))),
        ("vertices", str(len(mesh.vertices))),
        ("closed", "yes" if solid else "no: terrain, with no volume and no gravity"),
        ("extents (m)", _numbers(mesh.extents)),
        ("area (m^2)", _numbers([mesh.area])),
    ]
    if solid:
        rows.append(("volume (m^3)", _numbers([solid.volume])))
        rows.append(("centroid (m)", _numbers(solid.centroid)))
        labels = "inertia (kg*m^2)", "  about the centroid,", "  at 1 kg/m^3"
        rows += zip(labels, map(_numbers, solid.inertia), strict=True)
    output.say_table(rows)


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:<16.9g}" for value in values)
