"""The reference flight software's state, for checkpoints: all that has changed since its start."""

from typing import Any

from fsw_bridge.client import GroundCommand
from fsw_bridge.reference import deployment, estimation, guidance, health, manoeuvres
from fsw_bridge.reference.arms import Arms, Linkage, Move
from fsw_bridge.reference.cycles import Meter
from fsw_bridge.reference.driving import Rover, Wheel
from fsw_bridge.reference.fixes import FixEstimate
from fsw_bridge.reference.hop_search import HopSearch, Limits
from fsw_bridge.reference.hopping import Hopper, Leap
from fsw_bridge.reference.journey import Journey, Progress
from fsw_bridge.reference.manual import Stick
from fsw_bridge.reference.maths import Rotation, Vector
from fsw_bridge.reference.mission import Mission
from fsw_bridge.reference.modes import Mode, Steering
from fsw_bridge.reference.propulsion import Propulsion
from fsw_bridge.reference.sampling import Abort, Phase, Sampling
from fsw_bridge.reference.sampling_arm import SamplingArm
from fsw_bridge.reference.settings import Settings
from fsw_bridge.reference.sheet import Attractor, Craft, Part, Sheet
from fsw_bridge.reference.site_map import SiteMap
from fsw_bridge.reference.spacecraft import Spacecraft
from fsw_bridge.reference.terrain import TerrainEstimate
from fsw_bridge.reference.terrain_filter import TerrainFilter
from fsw_bridge.reference.thrusters import Thrusters
from fsw_bridge.reference.vision import CoarseShape
from fsw_bridge.reference.wheels import Wheels
from fsw_bridge.saving import Saver, changes

_FORMAT = 1
_KINDS = (
    *(Vector, Rotation, Mode, Meter, Stick, GroundCommand, Spacecraft, Wheels, Thrusters),
    *(estimation.AttitudeEstimate, estimation.PositionEstimate, guidance.Spiral),
    *(Steering, Propulsion, FixEstimate, Arms, Move, *manoeuvres.Manoeuvre.__subclasses__()),
    *(Sampling, Phase, Abort, SamplingArm, TerrainEstimate, TerrainFilter),
    *(health.WheelWatch, health.ThrusterWatch, Rover),
    *(deployment.Deployment, deployment.Reel, Hopper, Leap, Journey, Progress, HopSearch, Limits),
)


class KeptMission:
    """A mission that a checkpoint can replace."""

    def __init__(self, sheet: Sheet):
        self._sheet = sheet
        self._begin()

    def save(self) -> dict[str, Any]:
        return {"format": _FORMAT, "mission": changes(self._saver.save(self.mission), self._first)}

    def restore(self, saved: dict[str, Any]) -> None:
        if saved["format"] != _FORMAT:
            raise ValueError(f"it has format {saved['format']}, and we read {_FORMAT}")
        self._begin()
        self._saver.restore(self.mission, saved["mission"])

    def _begin(self) -> None:
        self.mission = Mission(self._sheet)
        self._saver = Saver(_KINDS, _fixtures_in(self.mission, {}))
        self._first = self._saver.save(self.mission)


def _fixtures_in(value: object, found: dict[str, object]) -> dict[str, object]:
    """All that comes from the data sheet."""
    if isinstance(
        value, Part | Craft | Settings | Attractor | CoarseShape | Linkage | SiteMap | Wheel
    ):
        name = f"{type(value).__name__} {getattr(value, 'name', '')}".strip()
        while found.setdefault(name, value) is not value:  # Each vehicle has its own Asteroid.
            name += "'"
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            _fixtures_in(part, found)
    elif isinstance(value, (Mission, *_KINDS)) and not isinstance(value, tuple | int):
        _fixtures_in(vars(value), found)
    return found
