"""One image and the truth behind it, drawn in this process."""

from __future__ import annotations

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.errors import InputError
from rt_sim.maths.linear import transpose
from rt_sim.maths.rotations import compose, conjugate, matrix
from rt_sim.runtime.log_header import numbers_of
from rt_sim.runtime.scenery import scenery_of, seen_of
from rt_sim.scenario.schema.scenario import Scenario
from rt_sim.scenario.text import did_you_mean

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation


@dataclasses.dataclass(frozen=True)
class Photograph:
    """docs/camera.md lists what `truth` and `pose` hold."""

    camera: str
    t: float
    pixels: NDArray[Any]
    truth: dict[str, NDArray[Any]]
    pose: dict[str, Any]
    parameters: dict[str, float]


def camera_named(scenario: Scenario, name: str | None) -> str:
    """A device's own name will do if no other has it. With none, the first."""
    cameras = [path for path, spec in scenario.devices.items() if spec.kind.imager]
    if not cameras:
        raise scenario.error("vehicles", 'none has a camera; add a device with type = "camera"')
    found = [path for path in cameras if name in (path, path.partition(".")[2])]
    if name is not None and len(found) != 1:
        cure = f"choose from {', '.join(found)}" if found else did_you_mean(name, cameras)
        raise InputError(f"{name!r} is not one camera; {cure}", key="camera")
    return (found or cameras)[0]


def photograph(sim: Simulation, camera: str | None = None) -> Photograph:
    """The very image that a run gives for this frame, which must be one of the camera's own."""
    name = camera_named(sim.scenario, camera)
    device, scenery = sim.devices[name], scenery_of(sim)
    rows: Any = device.stream.read(max(device.stream.count - 1, 0)) if device.stream else []
    if not len(rows) or round(rows[-1]["t"] * sim.scenario.sim.rate) != sim.tick:
        period = device.period_ticks / sim.scenario.sim.rate
        raise InputError(
            f"takes no image at {sim.time:g} s; it takes one every {period:g} s while it is on",
            key=name,
        )
    world, exposure = seen_of(sim.world, scenery), device.output
    assert device.kind.imager
    try:
        imager: Any = device.kind.imager(copy.copy(device.parameters), world)
    except InputError as error:
        key = f"vehicles.{device.vehicle}.devices.{device.name}.{error.key}"
        raise sim.scenario.error(key, error.message) from None
    scenery.pose(scenery.snapshot(sim), world)
    truth = imager.truth(exposure) if hasattr(imager, "truth") else {}
    pose = _pose_of(exposure) if truth else {}
    return Photograph(name, sim.time, imager(exposure), truth, pose, numbers_of(device.parameters))


def _pose_of(exposure: Any) -> dict[str, Any]:
    back = transpose(matrix(exposure.body_attitude))
    vectors = {
        "position": back @ exposure.position,
        "attitude": compose(conjugate(exposure.body_attitude), exposure.attitude),
        "sun": back @ exposure.sun,
        "body_attitude": exposure.body_attitude,
    }
    return {key: np.array(v).tolist() for key, v in vectors.items()} | {
        "exposure": float(exposure.exposure)
    }
