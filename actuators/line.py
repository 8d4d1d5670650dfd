"""What the harpoon and the anchors share: a massless line on a winch, and a shot's recoil."""

from rt_sim.core.device import Site
from rt_sim.core.errors import InputError
from rt_sim.core.kernel import inline
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Z_AXIS
from rt_sim.maths.linear import clamp

_SHOT_NS = 1_000_000
"""A recoil is spread over this."""


class LineParameters(Record):
    length: float = field("m", "Of the line, which all runs out", required=True, positive=True)
    stiffness: float = field("N/m", "Of the line, when taut", required=True, positive=True)
    rewind_speed: float = field("m/s", "Of the motor", required=True, positive=True)
    max_tension: float = field("N", "The drum slips above this", required=True, positive=True)


def check_line(line: LineParameters, site: Site) -> None:
    """Its force is held through each frame, which must be short beside its period."""
    if line.stiffness * site.dt**2 > 0.01 * site.mass:
        most = 0.01 * site.mass / site.dt**2
        raise InputError(f"must be at most {most:.3g} N/m, or raise its rate", key="stiffness")


@inline
def wound(line: LineParameters, length: float, span: float, tension: float, dt: float) -> float:
    """The unstretched length, once the motor has sought that tension and the drum has slipped."""
    if tension > 0.0:
        wanted = span - min(tension, line.max_tension) / line.stiffness
        length = clamp(wanted, length - line.rewind_speed * dt, length)
    return clamp(max(length, span - line.max_tension / line.stiffness), 0.0, line.length)


@inline
def recoil(site: Site, fired_ns: int, impulse: float) -> None:
    left = (fired_ns + _SHOT_NS - site.t_ns) / 1e9
    if left > 0.0:
        site.wake_ns = fired_ns + _SHOT_NS
        # A shot that goes off as a misfire ends is in a span that was not cut for it.
        site.force = Z_AXIS * (-impulse / (_SHOT_NS * 1e-9) * (left / max(site.dt, left)))
