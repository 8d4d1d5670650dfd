"""The cone-complementarity problem of one step, by projected Gauss-Seidel.

It is the fixed-point iteration of Anitescu and Tasora (2010), on Coulomb's true cone. The contacts
of one colour share no grain, so any number of threads gives the same bits.
"""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.phases import await_phase, claim, hand_in
from rt_sim.core.tables import Table
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.maths.linear import cross
from rt_sim.surface.grains.records import CONTAINER, Bed, Contact, Mover

_EXACT = 1e-4
"""Of the tolerance. Below it, further sweeps would change nothing that matters."""


@inline
def allowed_residual(bed: Bed) -> float:
    return bed.recipe.tolerance * bed.recipe.smallest / bed.grid.step


@threaded
def solve(bed: Bed, gates: Table[int], changes: Table[float], own: int, threads: int) -> None:
    """`changes` starts at zero, with room for each thread in each sweep."""
    recipe, colours, allowed = bed.recipe, bed.grid.colours, allowed_residual(bed)
    phase, residual, sweep = 0, 0.0, 0
    for sweep in range(recipe.max_iterations + 1):  # The first only applies the guesses.
        for colour in range(colours + 1):
            start, end = bed.colour_starts[colour], bed.colour_starts[colour + 1]
            for k in range(threads):
                share = (own + k) % threads
                if claim(gates, share, phase):
                    low, high = start, end if share == 0 else start
                    if colour < colours:
                        low = start + (end - start) * share // threads
                        high = start + (end - start) * (share + 1) // threads
                    at = sweep * threads + share
                    changes[at] = max(changes[at], _sweep(bed, low, high, sweep == 0))
                    hand_in(gates)
            await_phase(gates, phase, threads)
            phase += 1
        residual = 0.0
        for share in range(threads):
            residual = max(residual, math.sqrt(changes[sweep * threads + share]))
        if sweep > 0 and residual <= allowed * (1.0 if sweep >= recipe.iterations else _EXACT):
            break
    if own == 0:
        bed.progress.iterations, bed.progress.residual = sweep, residual


@kernel
def _sweep(bed: Bed, start: int, end: int, is_guessing: bool) -> float:
    """Gives the square of the largest change in a contact's velocity."""
    largest, movers = 0.0, bed.movers
    for k in range(start, end):
        contact = bed.contacts[k]
        if is_guessing:
            _exchange(bed, contact, contact.impulse, contact.couple)
            continue
        first, is_pair = movers[contact.first], contact.second != CONTAINER
        second = movers[contact.second if is_pair else contact.first]
        under = _velocity_at(second, contact.other_arm) if is_pair else contact.other_arm
        impulse, pressure = _within_cone(contact, _velocity_at(first, contact.arm) - under)
        change = impulse - contact.impulse
        size = change @ change
        if size > 0.0:
            contact.impulse = impulse
            largest = max(largest, size / (contact.normal_mass * contact.normal_mass))
            _exchange(bed, contact, change, ZERO)
        if contact.rolling > 0.0 and (pressure > 0.0 or size > 0.0):
            rolling = first.spin - second.spin if is_pair else first.spin
            couple = contact.couple - rolling * contact.rolling_inertia
            most, size = contact.rolling * pressure, couple @ couple
            couple *= most / math.sqrt(size) if size > most * most else 1.0
            _exchange(bed, contact, ZERO, couple - contact.couple)
            contact.couple = couple
    return largest


@inline
def _velocity_at(mover: Mover, arm: Vec3) -> Vec3:
    return mover.velocity + cross(mover.spin, arm)


@inline
def _within_cone(contact: Contact, velocity: Vec3) -> tuple[Vec3, float]:
    """The impulse that would stop it, projected in the metric of its masses; and its pressure.

    Cohesion moves the cone's tip back along the normal.
    """
    normal, friction = contact.normal, contact.friction
    pressure = normal @ contact.impulse - (normal @ velocity + contact.slack) * contact.normal_mass
    pressure += contact.cohesion
    shear = contact.impulse - velocity * contact.sliding_mass
    shear -= normal * (normal @ shear)
    size, most = shear @ shear, friction * pressure
    if pressure < 0.0 or size > most * most:
        size, weight = math.sqrt(size), friction * contact.normal_mass
        pressure = contact.sliding_mass * pressure + weight * size
        if pressure <= 0.0:
            return normal * -contact.cohesion, 0.0
        pressure /= contact.sliding_mass + weight * friction
        shear *= friction * pressure / size
    return shear + normal * (pressure - contact.cohesion), pressure


@inline
def _exchange(bed: Bed, contact: Contact, impulse: Vec3, couple: Vec3) -> None:
    _push_grain(bed, contact.first, impulse, cross(contact.arm, impulse) + couple)
    if contact.second != CONTAINER:
        twist = -(cross(contact.other_arm, impulse) + couple)
        if contact.second < len(bed.grains):
            _push_grain(bed, contact.second, -impulse, twist)
        else:
            _push_guest(bed, contact.second - len(bed.grains), -impulse, twist)


@inline
def _push_grain(bed: Bed, index: int, impulse: Vec3, twist: Vec3) -> None:
    mover = bed.movers[index]
    mover.velocity += impulse * mover.lightness
    mover.spin += twist * mover.agility if mover.agility > 0.0 else bed.agilities[index] @ twist


@kernel
def _push_guest(bed: Bed, index: int, impulse: Vec3, twist: Vec3) -> None:
    """Its joints carry the push to the other guests."""
    for k in range(bed.party.guests):
        mover, answer = (
            bed.movers[len(bed.grains) + k],
            bed.mobilities[k * bed.party.guests + index],
        )
        mover.velocity += answer.by_push @ impulse + answer.by_twist @ twist
        mover.spin += answer.spin_by_push @ impulse + answer.spin_by_twist @ twist
