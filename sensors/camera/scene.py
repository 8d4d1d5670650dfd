"""What an imager sees at one instant: up to five shapes, each with the imager placed in it."""

import numpy as np

from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import NO_ROTATION, ZERO, Mat3, Quat, Vec3
from rt_sim.environment.appearance import LAMBERT, Appearance, Look
from rt_sim.environment.world import World
from rt_sim.geometry.mesh import Indices, Mesh, Reals, area_vectors, unit_vectors
from rt_sim.geometry.packets import cast
from rt_sim.geometry.shape import Shape, prepare_shape
from rt_sim.maths.linear import cross, transpose
from rt_sim.maths.rotations import compose, from_rotation_vector, matrix
from sensors.camera.pose import Pose

BODY, OTHER, VEHICLES, LOOSE, HULL = range(5)
"""The loose ground is the body's soil and grains. The hull is whatever the imager lies inside: it
casts its shadow, but is not seen."""
SEEN = (BODY, OTHER, VEHICLES, LOOSE)
NOTHING = -1
_TOUCHING = 1e-6

Hits = tuple[Reals, Indices, Indices]
"""For each ray: the distance in lengths of its direction, which thing, and its facet."""


class Placed(Record):
    """The imager, S, in a thing's frame."""

    eye: Vec3 = field("m", "Its pinhole")
    velocity: Vec3 = field("m/s", "The rate of that")
    rotation: Mat3 = field("", "From S to that frame")
    turning: Vec3 = field("rad/s", "Of S in that frame, expressed in S")
    sun: Vec3 = field("", "The unit vector toward the Sun")


class Thing(Bundle):
    shape: Shape
    appearance: Appearance
    placed: Placed
    albedos: Table[float]
    """If there are any, a factor for each vertex."""


class Scene(Bundle):
    body: Thing
    other: Thing
    vehicles: Thing
    loose: Thing
    hull: Thing


@inline
def thing_of(scene: Scene, which: int) -> Thing:
    if which < VEHICLES:
        return scene.body if which == BODY else scene.other
    if which == VEHICLES:
        return scene.vehicles
    return scene.loose if which == LOOSE else scene.hull


def scene_at(world: World, pose: Pose, sun: Vec3, later: float = 0.0) -> Scene:
    """So long after the pose, with everything keeping its velocity and its turning."""
    eye = pose.position + pose.velocity * later
    R_WS = matrix(compose(from_rotation_vector(pose.turning * later), pose.attitude))

    def place(position: Vec3, velocity: Vec3, attitude: Quat, turning: Vec3) -> Placed:
        back = transpose(matrix(compose(from_rotation_vector(turning * later), attitude)))
        offset = eye - position - velocity * later
        return Placed(
            eye=back @ offset,
            velocity=back @ (pose.velocity - velocity - cross(turning, offset)),
            rotation=back @ R_WS,
            turning=transpose(R_WS) @ (pose.turning - turning),
            sun=back @ sun,
        )

    companion = pose.other_position, pose.other_velocity, pose.other_attitude, pose.other_turning
    # Vehicles are drawn about the imager, with which they mostly move.
    alongside = place(pose.position, pose.velocity, NO_ROTATION, ZERO)
    alongside.turning = ZERO
    vehicles, hull = _props_at(world, eye, later, alongside)
    over_body = place(ZERO, ZERO, pose.body_attitude, pose.body_turning)
    return Scene(
        body=Thing(shape=world.shape, appearance=world.appearance, placed=over_body),
        loose=Thing(shape=world.loose.shape, appearance=world.appearance, placed=over_body),
        other=Thing(
            shape=world.companion.shape,
            appearance=world.companion.appearance,
            placed=place(*companion),
        ),
        vehicles=vehicles,
        hull=hull,
    )


def _props_at(world: World, eye: Vec3, later: float, placed: Placed) -> tuple[Thing, Thing]:
    props = world.props.array[world.props.array["albedo"] > 0]
    if not len(props):
        return Thing(), Thing()
    corners = props["corners"]
    swung = np.cross(props["turning"][:, None], corners - corners[:, :1])
    corners = corners + later * (props["velocity"][:, None] + swung) - eye
    is_outside = (unit_vectors(area_vectors(corners)) * corners[:, 0]).sum(axis=1) < -_TOUCHING
    is_seen = np.isin(props["solid"], props["solid"][is_outside])
    seen, hull = (
        Thing(
            shape=prepare_shape(
                Mesh(corners[part].reshape(-1, 3), np.arange(3 * part.sum()).reshape(-1, 3))
            ),
            appearance=Appearance(look=Look(albedo=1.0, law=LAMBERT)),
            placed=placed,
            albedos=Table(float, props["albedo"][part].repeat(3)),
        )
        for part in (is_seen, ~is_seen)
    )
    return seen, hull


def rays_in(placed: Placed, ways_S: Reals, later: Reals | None) -> tuple[Reals, Reals]:
    """The origins and the directions in a thing's frame, of rays that each leave so much later."""
    rotation, origins = np.array(placed.rotation), np.array(placed.eye)
    if later is not None:
        rate = float(np.linalg.norm(placed.turning))
        axis, angle = np.divide(placed.turning, rate or 1.0), rate * later[:, None]
        aside = np.cross(axis, ways_S)
        ways_S = ways_S + aside * np.sin(angle) + np.cross(axis, aside) * (1 - np.cos(angle))
        origins = origins + later[:, None] * placed.velocity
    return origins, ways_S @ rotation.T


def first_hits(scene: Scene, ways_S: Reals, later: Reals | None = None) -> Hits:
    nearest, owners, facets = np.full(len(ways_S), np.inf), *np.full((2, len(ways_S)), NOTHING)
    for which in SEEN:
        thing = thing_of(scene, which)
        if len(thing.shape.facets) and len(ways_S):
            distances, found = cast(thing.shape, *rays_in(thing.placed, ways_S, later))
            nearer = distances < nearest
            np.copyto(nearest, distances, where=nearer)
            np.copyto(facets, found, where=nearer)
            owners[nearer] = which
    return nearest, owners, facets


def surface_at(
    scene: Scene, ways_S: Reals, later: Reals | None, hits: Hits
) -> tuple[Reals, Reals, Reals]:
    """The points and the normals in each thing's own frame, and the normals in S; else NaN."""
    points, normals, normals_S = np.full((3, *ways_S.shape), np.nan)
    distances, owners, facets = hits
    for which in SEEN:
        thing, met = thing_of(scene, which), owners == which
        origins, ways = rays_in(thing.placed, ways_S[met], None if later is None else later[met])
        points[met] = origins + ways * distances[met, None]
        normals[met] = thing.shape.facets.array["normal"][facets[met]]
        normals_S[met] = normals[met] @ np.array(thing.placed.rotation)
    return points, normals, normals_S
