"""A navigation camera. At each sample it notes all that decides a picture.

The picture itself is made from that note in the renderer's process. See docs/camera.md.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import NDArray

from rt_sim.core.constants import ASTRONOMICAL_UNIT
from rt_sim.core.device import Device, Site
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import ZERO
from rt_sim.environment.world import World, toward_sun
from rt_sim.geometry.lens import lens_of
from sensors.camera.parameters import CameraParameters, check, derive
from sensors.camera.pose import Pose, note_pose

# Toward the limb the reflectance rises above the albedo, so a preset exposure leaves headroom.
_PRESET_SHARE_OF_FULL_WELL = 0.6


class Window(Record):
    column: int = field("", "The first to be read out", minimum=0, maximum=32767)
    row: int = field("", "The first to be read out", minimum=0, maximum=32767)
    width: int = field("", "In columns; 0 for all the rest", minimum=0, maximum=32768)
    height: int = field("", "In rows; 0 for all the rest", minimum=0, maximum=32768)


class CameraCommand(Window):
    exposure: float = field("s", "0 for that of its keys", minimum=0.0, maximum=3600.0)


class CameraState(CameraCommand):
    pattern_key: int = field("", "The seed of this unit's fixed patterns")


class Exposure(Pose):
    """The truth behind one picture. With the same scenery, equal ones give equal pixels."""

    white_level: float = field("", "Electrons in a pixel whose radiance factor is 1")
    window: Window = field("", "What was read out")
    pattern_key: int = field("", "The seed of this unit's fixed patterns")


class Camera(Device):
    Parameters = CameraParameters
    State = CameraState
    Command = CameraCommand
    Output = Exposure
    default_rate: ClassVar[float] = 1.0
    """Pictures a second when the scenario gives no rate: one every frame would swamp a run."""

    @staticmethod
    def derive(parameters: CameraParameters) -> None:
        derive(parameters)

    @staticmethod
    def prepare(parameters: CameraParameters, state: CameraState, site: Site) -> None:
        check(parameters)
        lens_of(parameters)
        state.pattern_key = site.random.key >> 12

    @staticmethod
    def act(
        parameters: CameraParameters,
        state: CameraState,
        command: CameraCommand,
        site: Site,
        world: World,
    ) -> None:
        state.column, state.row, state.exposure = command.column, command.row, command.exposure
        state.width, state.height = command.width, command.height

    @staticmethod
    def sample(
        parameters: CameraParameters, state: CameraState, output: Exposure, site: Site, world: World
    ) -> None:
        p, window, white_rate = parameters, output.window, 0.0
        note_pose(output, site, world)
        distance = toward_sun(world, site.t, ZERO)[1]
        if world.sun.present:
            white_rate = p.sensitivity * (ASTRONOMICAL_UNIT / distance) ** 2
        output.exposure = state.exposure if state.exposure > 0.0 else p.exposure
        ground_rate = white_rate * world.appearance.look.albedo
        if output.exposure == 0.0 and ground_rate > 0.0:
            output.exposure = _PRESET_SHARE_OF_FULL_WELL * p.full_well / ground_rate
        output.white_level, output.pattern_key = white_rate * output.exposure, state.pattern_key
        window.column, window.row = min(state.column, p.width - 1), min(state.row, p.height - 1)
        window.width = min(state.width or p.width, p.width - window.column)
        window.height = min(state.height or p.height, p.height - window.row)

    @staticmethod
    def imager(parameters: CameraParameters, world: World) -> Callable[[Exposure], NDArray[Any]]:
        # Imported here so that only the renderer's process loads it.
        from sensors.camera.imager import Imager

        return Imager(parameters, world)
