"""A body's shape with all that is derived from it, made once and then read from the cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rt_sim.core.cache import source_digest
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, field, row_of
from rt_sim.core.tables import Bundle
from rt_sim.core.vectors import Vec3
from rt_sim.environment.gravity_setup import prepare_gravity
from rt_sim.environment.gravity_tables import Gravity
from rt_sim.geometry.formats import mesh_from, read_source, report
from rt_sim.geometry.made import ellipsoid, roughened, rubble_pile
from rt_sim.geometry.mending import Mended
from rt_sim.geometry.mesh import Mesh
from rt_sim.geometry.patches import Patch, with_patch
from rt_sim.geometry.primitives import box
from rt_sim.geometry.shape import Shape, digest_of, mesh_of, prepare_shape
from rt_sim.geometry.store import Arrays, stored
from rt_sim.maths.linear import as_vec3


class OpenMeshError(InputError):
    """Gravity was asked of a mesh that bounds no volume."""


class Measures(Record):
    closed: bool = field("", "Whether the shape bounds a volume")
    volume: float = field("m^3", "That volume")
    centroid: Vec3 = field("m", "Its centroid")
    radius: float = field("m", "The greatest distance of the surface from the origin")


class Prepared(Bundle):
    measures: Measures
    shape: Shape
    gravity: Gravity
    """Empty for an open shape."""


def prepare(mesh: Mesh, recentre: bool = False) -> Prepared:
    """With `recentre`, a closed mesh is first moved so that its centroid is the origin."""
    measures = Measures(closed=mesh.closed)
    if mesh.closed:
        measures.volume = mesh.solid.volume
        if recentre:
            mesh = Mesh(mesh.vertices - mesh.solid.centroid, mesh.facets)
        else:
            measures.centroid = as_vec3(mesh.solid.centroid)
    measures.radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
    shape = prepare_shape(mesh)
    gravity = prepare_gravity(shape) if measures.closed else Gravity()
    return Prepared(measures=measures, shape=shape, gravity=gravity)


def prepared_rubble_pile(seed: int, facets: int | None = None) -> Prepared:
    return _made(rubble_pile, seed, facets)


def prepared_ellipsoid(extents: tuple[float, float, float], facets: int | None = None) -> Prepared:
    return _made(ellipsoid, extents, facets)


def prepared_box(extents: tuple[float, float, float]) -> Prepared:
    return _made(box, extents, None)


def _made(make: Callable[..., Mesh], terms: object, facets: int | None) -> Prepared:
    size = {"facets": facets} if facets else {}
    return prepared_mesh(f"{make.__name__} {terms!r} {size}", lambda: make(terms, **size))


def prepared_mesh(recipe: str, make: Callable[[], Mesh]) -> Prepared:
    return Prepared.from_arrays(_cached(recipe, lambda: Mended(make(), [])))


def prepared_file(
    path: Path, metres_per_unit: float, recentre: bool = False, *, terrain: bool = False
) -> Prepared:
    """Keyed by the file's content, not its name. What was mended is reported every time.

    An open mesh raises `OpenMeshError`, unless it is to be `terrain`.
    """
    source = read_source(path)
    digests = [hashlib.sha256(part).hexdigest() for part in source.contents]
    recipe = f"{digests} {float(metres_per_unit)!r} {recentre}"
    entry = _cached(recipe, lambda: mesh_from(source, metres_per_unit), recentre)
    opening, *notices = entry["remarks"].tolist()
    report(path, notices)
    if opening and not terrain:
        message = f"{opening}. An open mesh is terrain, never a source of gravity: close it"
        raise OpenMeshError(message, file=path)
    return Prepared.from_arrays(entry)


def prepared_patch(ground: Prepared, patch: Patch, measured: Shape | None) -> Prepared:
    """The ground with the patch set in. Raises ValueError to refuse it."""
    return prepared_refinement(
        ground,
        f"{patch} {measured and digest_of(measured)}",
        lambda mesh: with_patch(mesh, patch, mesh_of(measured) if measured else None),
    )


def prepared_subdivision(ground: Prepared, times: int, roughness: float, seed: int) -> Prepared:
    """Raises ValueError to refuse it."""
    recipe = f"subdivided {times} {roughness!r} {seed}"
    return prepared_refinement(ground, recipe, lambda mesh: roughened(mesh, times, roughness, seed))


def prepared_refinement(ground: Prepared, recipe: str, refine: Callable[[Mesh], Mesh]) -> Prepared:
    """It has no gravity."""

    def arrays() -> Arrays:
        mesh, measures = (
            refine(mesh_of(ground.shape)),
            Measures.view(row_of(ground.measures).copy()),
        )
        measures.radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
        return Prepared(measures=measures, shape=prepare_shape(mesh)).arrays()

    sources = f"{digest_of(ground.shape)} {source_digest(Path(__file__))}"
    return Prepared.from_arrays(stored(f"{recipe} {sources}", arrays))


def _cached(recipe: str, make: Callable[[], Mended], recentre: bool = False) -> Arrays:
    def arrays() -> Arrays:
        mended = make()
        remarks = np.array([mended.opening, *mended.notices])
        return {**prepare(mended.mesh, recentre).arrays(), "remarks": remarks}

    # The digest covers every module that has a hand in an entry, so none is ever stale.
    return stored(f"{recipe} {source_digest(Path(__file__))}", arrays)
