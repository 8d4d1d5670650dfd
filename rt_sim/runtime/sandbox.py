"""What the frame asks of Python for its sandbox: steps on all cores, ejecta, and the log's rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rt_sim.core.jobs import python_address
from rt_sim.core.records import row_of
from rt_sim.engine.model import now
from rt_sim.engine.regolith_rows import BallRow, ChainRow, SandboxRow
from rt_sim.maths.linear import transpose
from rt_sim.scenario.assembly.rows import MOST_CHAINS
from rt_sim.surface.ejecta import adopt
from rt_sim.surface.grains.moving import place_balls
from rt_sim.surface.grains.records import BEDDED, GATHERED, LEAVING, THROWN, WHEREABOUTS
from rt_sim.surface.grains.stepping import Stepper

if TYPE_CHECKING:
    from rt_sim.runtime.simulation import Simulation
    from rt_sim.scenario.schema.bench import Bench
    from rt_sim.scenario.schema.scenario import Scenario


def refuse_a_clock(scenario: Scenario, bench: Bench) -> None:
    if scenario.sandbox and bench.paced:
        raise scenario.error(
            "sandbox",
            f"cannot keep up with the wall clock, which the bench {bench.name} follows. Run it "
            "with --set bench.speed=unpaced in lockstep; or put in its place the soil that "
            f"`neohil fit-soil {scenario.name}` gives",
        )


def unconverged_text(count: int, residual: float) -> str:
    return (
        f"has not converged in {count} step{'s' * (count > 1)}: its residual was {residual:.3g} "
        "m/s; raise sandbox.max_iterations, or lower sandbox.step"
    )


class SandboxKeeper:
    def __init__(self, sim: Simulation):
        assert sim.scenario.sandbox
        self._sim, self._box, self.bed = sim, sim.model.sandbox, sim.model.sandbox.bed
        self._period = max(1, round(sim.scenario.sandbox.log_period * sim.scenario.sim.rate))
        self.stepper = Stepper(self.bed, sim.model.collisions)
        self._calls = [*map(python_address, (self._step, self._end_frame))]
        self._box.venue.step, self._box.venue.log = (address for address, _ in self._calls)

    def balls(self) -> NDArray[Any]:
        """Those that are in the bed, as rows of the log."""
        place_balls(self.bed)
        balls = self.bed.balls.array[self.bed.balls.array["radius"] > 0]
        rows = BallRow.rows(len(balls))
        rows["t"] = self._sim.time
        for key in ("grain", "radius", "position"):
            rows[key] = balls[key]
        return rows

    def _step(self) -> None:
        party = self.bed.party
        self._throw_leavers(party.t + self.stepper.step(party.span))

    def _throw_leavers(self, t: float) -> None:
        grains, plot, ejecta = self.bed.grains, self._box.venue.plot, self._sim.model.ejecta
        for index in np.flatnonzero(grains.array["whereabouts"] == LEAVING).tolist():
            grain, R_AG = grains[index], transpose(plot.axes)
            motion = plot.origin + R_AG @ grain.position, R_AG @ grain.velocity
            adopt(self._sim.world, ejecta, len(ejecta.particles) - len(grains) + index, t, *motion)
            grain.whereabouts = THROWN

    def _end_frame(self) -> None:
        """Of each frame in which it has a visitor, of that in which the last goes, and at first."""
        sim, grains, logged = self._sim, self.bed.grains.array, self._box.logged
        is_empty = self._box.occupancy.visitors == 0
        if is_empty and sim.tick > 0:  # The bed now stands still, and what is in flight flies on.
            is_aloft = (self.bed.marks.array == 0) & (grains["position"][:, 2] > grains["size"])
            grains["whereabouts"][is_aloft & (grains["whereabouts"] == BEDDED)] = LEAVING
            self._throw_leavers(now(sim.model))
        is_an_end = is_empty or sim.tick == sim.total_frames
        if is_an_end or sim.tick % sim.model.settings.log_period == 0:
            self._log_state()
        is_due = logged.pictured_tick < 0 or sim.tick >= logged.pictured_tick + self._period
        if is_due or (is_an_end and sim.tick > logged.pictured_tick):
            sim.streams["sandbox/grains"].append(self.balls())
            sim.streams["sandbox/chains"].append(self._chains())
            logged.pictured_tick = sim.tick

    def _log_state(self) -> None:
        progress, logged, grains = self.bed.progress, self._box.logged, self.bed.grains.array
        counts, row = np.bincount(grains["whereabouts"], minlength=len(WHEREABOUTS)), SandboxRow()
        row.t, row.visitors = self._sim.time, self._box.occupancy.visitors
        row.grains, row.thrown, row.gathered = counts[[BEDDED, THROWN, GATHERED]]
        for key in ("contacts", "step", "iterations", "residual", "unconverged", "overlap"):
            setattr(row, key, getattr(progress, key))
        squares = np.einsum("ij,ij->i", grains["velocity"], grains["velocity"])
        row.energy = 0.5 * (grains["mass"] * squares)[grains["whereabouts"] == BEDDED].sum()
        if (elapsed := progress.t - logged.t) > 0:
            row.floor_force = (progress.floor_impulse - logged.floor_impulse) / elapsed
            row.wall_force = (progress.wall_impulse - logged.wall_impulse) / elapsed
        logged.t, logged.floor_impulse = progress.t, progress.floor_impulse
        logged.wall_impulse = progress.wall_impulse
        self._sim.streams["sandbox/state"].append(row_of(row))

    def _chains(self) -> NDArray[Any]:
        """The strongest of the contacts that bear more than the mean. The balls must be placed."""
        memories, balls = self.bed.memories.array, self.bed.balls.array
        owners = np.arange(len(balls)).repeat(np.diff(self.bed.shelves.array["first"]))
        forces, others = np.linalg.norm(memories["force"], axis=1), memories["other"]
        forces *= (balls["radius"][owners] > 0) & (
            (others < 0) | (balls["radius"][others.clip(0)] > 0)
        )
        strong = np.flatnonzero(forces > forces.sum() / max(np.count_nonzero(forces), 1))
        strong = strong[np.argsort(-forces[strong], kind="stable")[:MOST_CHAINS]]
        rows, own, others = ChainRow.rows(len(strong)), balls[owners[strong]], others[strong]
        rows["t"], rows["force"], rows["start"] = self._sim.time, forces[strong], own["position"]
        beside = memories["force"][strong] * (own["radius"] / forces[strong])[:, None]
        ends = balls["position"][others.clip(0)]
        rows["end"] = np.where(others[:, None] < 0, own["position"] - beside, ends)
        return rows
