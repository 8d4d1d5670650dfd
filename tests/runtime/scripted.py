"""A stand-in for a simulation whose every row is a known function of time. It compiles nothing."""

import types

import numpy as np

from rt_sim.runtime.recorder import Recorder
from rt_sim.scenario.loading import scenario_from
from sensors.camera.parameters import CameraParameters

RING = 1000
TRUTH = {
    "t": ("f8", "s"),
    "position": ("3f8", "m"),
    "velocity": ("3f8", "m/s"),
    "attitude": ("4f8", ""),
    "angular_velocity": ("3f8", "rad/s"),
    "mass": ("f8", "kg"),
    "body_fixed.position": ("3f8", "m"),
    "touching": ("?", ""),
}
START = np.array([30.0, -40.0, 120.0])
VELOCITY = np.array([0.3, -0.4, 1.2])
AXIS = np.array([2.0, 3.0, 6.0]) / 7
RATE = 0.05


def coasting(t):
    """Straight away from the origin at 1.3 m/s from 130 m, turning about a skew axis."""
    position = START + t[:, None] * VELOCITY
    half = RATE * t[:, None] / 2
    return {
        "position": position,
        "body_fixed.position": position,
        "velocity": VELOCITY,
        "attitude": np.hstack([np.cos(half), np.sin(half) * AXIS]),
        "angular_velocity": RATE * AXIS,
        "mass": 12 - 0.01 * t,
        "touching": (t >= 3) & (t < 4),
    }


class Stream:
    def __init__(self, columns, values, every=1, ticks=None):
        self.dtype = np.dtype([(name, kind) for name, (kind, _) in columns.items()], align=True)
        self.units = {name: unit for name, (_, unit) in columns.items()}
        self.meanings = {name: f"The {name}" for name in columns}
        self.choices = {}
        self.ring = np.zeros(RING // every + 1, self.dtype)
        self.count = 0
        self._values, self._every, self._ticks = values, every, ticks

    def rows(self, ticks, rate):
        due = ticks % self._every == 0 if self._ticks is None else np.isin(ticks, self._ticks)
        rows = np.zeros(due.sum(), self.dtype)
        rows["t"] = ticks[due] / rate
        for name, column in self._values(rows["t"]).items():
            rows[name] = column
        return rows

    def write(self, ticks, rate):
        rows = self.rows(ticks, rate)
        self.ring[(self.count + np.arange(len(rows))) % len(self.ring)] = rows
        self.count += len(rows)


class Scripted:
    max_unread_frames = RING

    def __init__(self, streams=None, cameras=None, scenario=None, **tables):
        probe = {"mass": 12, "inertia": [0.13, 0.10, 0.05], "position": START.tolist()}
        defaults = {"sim": {"rate": 100, "duration": 10, "seed": 7}, "vehicles": {"probe": probe}}
        self.scenario = scenario or scenario_from(defaults | tables)
        self.streams = {"truth/probe": Stream(TRUTH, coasting), **(streams or {})}
        self.devices = {
            name: types.SimpleNamespace(
                kind=types.SimpleNamespace(imager=object()),
                parameters=CameraParameters(height=height, width=width, bit_depth=bits),
            )
            for name, (height, width, bits) in (cameras or {}).items()
        }
        self.world = types.SimpleNamespace(sun=types.SimpleNamespace(present=False), soils=[])
        self.sandbox = None
        self.layout = types.SimpleNamespace(colliders=[])
        self.events, self.real, self.journal = [], [], types.SimpleNamespace()
        self.tick = -1
        self.step(1)

    @property
    def time(self):
        return self.tick / self.scenario.sim.rate

    def step(self, frames):
        ticks = np.arange(self.tick + 1, self.tick + 1 + frames)
        for stream in self.streams.values():
            stream.write(ticks, self.scenario.sim.rate)
        self.tick += frames

    def take_events(self):
        events, self.events = self.events, []
        return events


def image(device, t, pixels, late=False):
    return types.SimpleNamespace(
        device=device, t_ns=round(t * 1e9), exposure=0.002, pixels=pixels, late=late
    )


def fly(sim, recorder, frames, batch=None):
    batch = batch or recorder.max_batch
    for done in range(0, frames, batch):
        sim.step(min(batch, frames - done))
        recorder.pump()


def record(sim, path, frames=None):
    """Log a whole run, or some frames of it."""
    recorder = Recorder(path, sim)
    recorder.start()
    whole = round(sim.scenario.sim.duration * sim.scenario.sim.rate)
    fly(sim, recorder, whole if frames is None else frames)
    recorder.close({"outcome": "completed"})
    return path
