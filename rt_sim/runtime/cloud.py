"""Keeps the ejecta abreast of the frames, on all cores, and logs them.

Nothing in a frame depends on them, so they move between frames.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.tables import Table
from rt_sim.core.threads import share_out
from rt_sim.engine.ejecta_rows import CountRow, ParticleRow, describe_particles
from rt_sim.environment.appearance import Puff
from rt_sim.surface import ejecta

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation

_STEPS_A_THREAD = 16
"""Fewer would not pay for waking one."""


class Cloud:
    def __init__(self, sim: Simulation):
        assert sim.scenario.all_ejecta
        self._sim, self._ejecta = sim, sim.model.ejecta
        self._period = sim.scenario.all_ejecta.frames_a_row(sim.scenario.sim.rate)
        self._puffs = Table.blank(Puff, len(self._ejecta.particles))
        self.catch_up()  # With the next two, so that nothing is left to compile.
        self.puffs()
        self._log()

    def frames_to_next_row(self) -> int:
        tick, last = self._sim.tick, self._sim.total_frames
        frames = self._period - tick % self._period
        return min(frames, last - tick) if tick < last else frames

    def follow(self) -> None:
        """After some frames, none of which but the last was due a row."""
        sim = self._sim
        if due := ejecta.count_due(self._ejecta, sim.time):
            self.catch_up(due // _STEPS_A_THREAD)
        if sim.tick % self._period == 0 or sim.tick == sim.total_frames:
            self._log()

    def catch_up(self, threads: int = 1) -> None:
        work = functools.partial(ejecta.catch_up, self._sim.world, self._ejecta, self._sim.time)
        share_out(work, threads)

    def puffs(self) -> NDArray[Any]:
        ejecta.fill_puffs(self._ejecta, self._sim.time, self._puffs)
        return self._puffs.array

    def _log(self) -> None:
        t, streams, account = self._sim.time, self._sim.streams, self._ejecta.account
        fates, dues = (self._ejecta.particles.array[key] for key in ("fate", "due"))
        flying = np.flatnonzero((fates != ejecta.WAITING) & (dues > t))
        ended = np.flatnonzero((dues > account.logged_until) & (dues <= t))
        ended = ended[np.argsort(dues[ended], kind="stable")]
        streams["ejecta/particles"].append(self._described(flying, t))
        streams["ejecta/fates"].append(self._described(ended, dues[ended]))
        counts = np.bincount(fates[dues <= t], minlength=len(ejecta.FATES))
        row = (t, len(flying), counts[ejecta.LANDED], counts[ejecta.ESCAPED])
        streams["ejecta/counts"].append(np.array([row], CountRow.dtype))
        account.logged_until = t

    def _described(self, particles: NDArray[np.intp], t: Any) -> NDArray[Any]:
        rows = ParticleRow.rows(len(particles))
        rows["t"], rows["particle"] = t, particles
        describe_particles(self._sim.world, self._ejecta, Table(ParticleRow, rows))
        return rows
