"""The cone-complementarity problem of one step, by projected Gauss-Seidel.

It is the fixed-point iteration of Anitescu and Tasora (2010), on Coulomb's true cone, with momentum
for as long as its changes shrink. The contacts of one colour share no grain, so any number of
threads gives the same bits.
"""

import math

from rt_sim.core.kernel import inline, kernel
from rt_sim.core.phases import await_phase, claim, hand_in
from rt_sim.core.tables import Table
from rt_sim.core.threads import threaded
from rt_sim.core.vectors import ZERO, Vec3
from rt_sim.maths.lanes import prefetch_bytes
from rt_sim.maths.linear import cross
from rt_sim.surface.grains.records import CONTAINER, Bed, Contact, Mover, Tally, Trail

_PLAIN_SWEEPS, _SHARES_A_THREAD = 8, 6
_COUNTS, _MOST_COUNTS = 1e6, 1e12
"""For the square of the tolerance, and at most. A sum of whole numbers is the same in any order."""
_EXACT = 1e-4
"""Of the tolerance. Below it, further sweeps would change nothing that matters."""
_AHEAD = 8
"""Contacts, whose sweep takes about as long as memory does to answer."""
_CONTACT_BYTES, _MOVER_BYTES, _TRAIL_BYTES = (k.dtype.itemsize for k in (Contact, Mover, Trail))


@inline
def allowed_residual(bed: Bed) -> float:
    return bed.recipe.tolerance * bed.recipe.smallest / bed.grid.step


@inline
def shares_for(threads: int) -> int:
    """Loaded contacts cost more than slack ones, so a thread that is done helps the next."""
    return 1 if threads == 1 else _SHARES_A_THREAD * threads


@threaded
def solve(bed: Bed, gates: Table[int], tallies: Table[Tally], own: int, threads: int) -> None:
    """The tallies start at zero, with one for each thread in each sweep."""
    recipe, colours, allowed = bed.recipe, bed.grid.colours, allowed_residual(bed)
    shares = shares_for(threads)
    phase, residual, sweep, run, last_sum = 0, 0.0, 0, 0, 0
    for sweep in range(recipe.max_iterations + 1):  # The first only applies the guesses.
        momentum = run / (run + 3.0)
        for colour in range(-1 if sweep > _PLAIN_SWEEPS else 0, colours + 1):
            for k in range(shares):
                share = (own * shares // threads + k) % shares
                if claim(gates, share, phase):
                    if colour < 0:
                        _coast(bed, momentum, share, shares)
                    else:
                        start, end = _share_of(bed, colour, share, shares)
                        _sweep(bed, start, end, sweep, momentum, tallies[sweep * threads + own])
                    hand_in(gates)
            await_phase(gates, phase, shares)
            phase += 1
        residual, total = 0.0, 0
        for k in range(sweep * threads, (sweep + 1) * threads):
            residual, total = max(residual, math.sqrt(tallies[k].largest)), total + tallies[k].total
        if sweep > 0 and residual <= allowed * (1.0 if sweep >= recipe.iterations else _EXACT):
            break
        run, last_sum = run + 1 if sweep > _PLAIN_SWEEPS and total < last_sum else 0, total
    if own == 0:
        bed.progress.iterations, bed.progress.residual = sweep, residual


@inline
def _share_of(bed: Bed, colour: int, share: int, shares: int) -> tuple[int, int]:
    start, end = bed.colour_starts[colour], bed.colour_starts[colour + 1]
    if colour == bed.grid.colours:
        return start, end if share == 0 else start
    return start + (end - start) * share // shares, start + (end - start) * (share + 1) // shares


@kernel
def _coast(bed: Bed, momentum: float, share: int, shares: int) -> None:
    """Go on the way that the last sweep went (Nesterov, 1983). Velocities are linear in impulses.

    Each impulse follows when its contact is next swept, which saves a pass through memory.
    """
    count, movers = len(bed.contacts), len(bed.grains) + bed.party.guests
    for k in range(movers * share // shares, movers * (share + 1) // shares):
        mover = bed.movers[k]
        mover.velocity, mover.spin = _beyond(
            bed.trails[count + k], mover.velocity, mover.spin, momentum
        )


@inline
def _beyond(trail: Trail, linear: Vec3, angular: Vec3, momentum: float) -> tuple[Vec3, Vec3]:
    last_linear, last_angular = trail.linear, trail.angular
    trail.linear, trail.angular = linear, angular
    if momentum == 0.0:
        return linear, angular
    return linear + (linear - last_linear) * momentum, angular + (angular - last_angular) * momentum


@kernel
def _sweep(bed: Bed, start: int, end: int, sweep: int, momentum: float, tally: Tally) -> None:
    largest, total, movers, scale = (
        tally.largest,
        tally.total,
        bed.movers,
        _COUNTS / allowed_residual(bed) ** 2,
    )
    for k in range(start, end):
        contact = bed.contacts[k]
        _fetch_ahead(bed, k, end)
        if sweep == 0:
            _exchange(bed, contact, contact.impulse, contact.couple)
            continue
        if sweep > _PLAIN_SWEEPS:
            contact.impulse, contact.couple = _beyond(
                bed.trails[k], contact.impulse, contact.couple, momentum
            )
        first, is_pair = movers[contact.first], contact.second != CONTAINER
        second = movers[contact.second if is_pair else contact.first]
        under = _velocity_at(second, contact.other_arm) if is_pair else contact.other_arm
        impulse, pressure = _within_cone(contact, _velocity_at(first, contact.arm) - under)
        change = impulse - contact.impulse
        size = change @ change
        if size > 0.0:
            contact.impulse, size = impulse, size / (contact.normal_mass * contact.normal_mass)
            largest, total = max(largest, size), total + int(min(size * scale, _MOST_COUNTS))
            _exchange(bed, contact, change, ZERO)
        if contact.rolling > 0.0 and (pressure > 0.0 or contact.couple @ contact.couple > 0.0):
            rolling = first.spin - second.spin if is_pair else first.spin
            couple = contact.couple - rolling * contact.rolling_inertia
            most, size = contact.rolling * pressure, couple @ couple
            couple *= most / math.sqrt(size) if size > most * most else 1.0
            _exchange(bed, contact, ZERO, couple - contact.couple)
            contact.couple = couple
    tally.largest, tally.total = largest, total


@inline
def _fetch_ahead(bed: Bed, k: int, end: int) -> None:
    """A large bed outgrows the cache, and a mover may lie in that of the other thread's core."""
    far, near = k + 3 * _AHEAD, bed.contacts[min(k + _AHEAD, end - 1)]
    prefetch_bytes(bed.contacts, far * _CONTACT_BYTES, (far + 1) * _CONTACT_BYTES)
    prefetch_bytes(bed.trails, far * _TRAIL_BYTES, (far + 1) * _TRAIL_BYTES)
    for mover in (near.first, near.second):
        prefetch_bytes(bed.movers, mover * _MOVER_BYTES, (mover + 1) * _MOVER_BYTES)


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
