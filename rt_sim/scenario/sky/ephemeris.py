"""Each body's motion as seen from the central body, from whichever sources the scenario gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from rt_sim.geometry.mesh import Reals
from rt_sim.scenario.bodies import blaming, key_of
from rt_sim.scenario.epochs import ephemeris_time
from rt_sim.scenario.schema.celestial import Celestial
from rt_sim.scenario.schema.sky import CENTRAL, SUN
from rt_sim.scenario.sky.kepler import states_on
from rt_sim.scenario.sky.planets import SUN_GM, planet_states
from rt_sim.scenario.sky.turning import Motion

if TYPE_CHECKING:
    from rt_sim.scenario.schema.scenario import Scenario
    from rt_sim.scenario.sky.kernels import Kernels


class Ephemeris:
    """An orbit hangs a body from another. What hangs from nothing is placed by SPICE or ERFA.

    Legs that two bodies share are never added, so a moon is as exact as its own orbit.
    """

    def __init__(
        self, scenario: Scenario, kernels: Kernels | None, gms: Mapping[str, float], span: float
    ):
        self._scenario, self._kernels, self._gms = scenario, kernels, {SUN: SUN_GM, **gms}
        self._bodies: Mapping[str, Celestial] = scenario.celestials
        self._start = ephemeris_time(scenario.sim.epoch) if scenario.sim.epoch else 0.0
        self._span = self._start, self._start + span

    def seen_from_centre(self, name: str) -> Motion:
        theirs, ours = self._chain(name), self._chain(CENTRAL)
        while theirs and ours and theirs[-1] == ours[-1]:
            theirs.pop(), ours.pop()
        legs: list[tuple[int, Motion]] = []
        if theirs and ours and (direct := self._between(theirs[-1], ours[-1])):
            legs.append((1, direct))
            theirs.pop(), ours.pop()
        legs += [(1, self.leg(each)) for each in theirs if each != SUN]
        legs += [(-1, self.leg(each)) for each in ours if each != SUN]
        return lambda times: sum(
            (sign * leg(times) for sign, leg in legs), np.zeros((len(times), 6))
        )

    def leg(self, name: str) -> Motion:
        """From what it goes round; or else from the Sun."""
        body, key = self._bodies[name], key_of(name)
        if (orbit := body.orbit) is not None:
            gm = self._gms[orbit.around] + self._gms[name]
            if not gm > 0:
                raise self._scenario.error(f"{key}.orbit.around", "neither body has any mass")
            since = self._start - ephemeris_time(orbit.epoch) if orbit.epoch else 0.0
            return lambda times: states_on(orbit, gm, since + times)
        if body.planet is not None:
            return lambda times: self._of_planet(name, str(body.planet), times)
        if (direct := self._between(name, SUN)) is None:
            cure = "give it an orbit, a planet or a spice name"
            raise self._scenario.error(key, f"its place among the others is not known; {cure}")
        return direct

    def frame_of(self, name: str) -> Motion:
        assert self._kernels
        with blaming(self._scenario, f"{key_of(name)}.spice_frame"):
            turns = self._kernels.turns(str(self._bodies[name].spice_frame), self._span)
        return lambda times: turns(self._start + times)

    def _chain(self, name: str) -> list[str]:
        """The body, what it goes round, and so on."""
        orbit = None if name == SUN else self._bodies[name].orbit
        return [name, *(self._chain(orbit.around) if orbit else ())]

    def _between(self, target: str, observer: str) -> Motion | None:
        """If SPICE places both."""
        first, second = ("SUN" if n == SUN else self._bodies[n].spice for n in (target, observer))
        if first is None or second is None or self._kernels is None:
            return None
        with blaming(self._scenario, f"{key_of(observer if target == SUN else target)}.spice"):
            states = self._kernels.states(first, second, self._span)
        return lambda times: states(self._start + times)

    def _of_planet(self, name: str, planet: str, times: Reals) -> Reals:
        with blaming(self._scenario, f"{key_of(name)}.planet"):
            states = planet_states(planet, self._start + times)
            return (
                states + planet_states("earth", self._start + times) if planet == "moon" else states
            )
