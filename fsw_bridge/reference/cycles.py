"""The cycles that each step declares: a model of this software written in C for a LEON3.

They are counted from the work done, never timed, so equal runs declare equal cycles. The counts
of operations are estimates from the algorithms, and were not measured on a processor.
"""

_FLOP = 12
"""Cycles for a double-precision operation, with its loads and stores."""

CYCLES = {
    "step": 20_000,
    "packet": 600,
    "gyro_sample": 10 * _FLOP,
    "attitude_propagation": 300 * _FLOP,
    "tracker_update": 2_000 * _FLOP,
    "position_propagation": 60 * _FLOP,
    "position_update": 8_000 * _FLOP,
    "fix_update": 150 * _FLOP,
    "arm_joint": 150 * _FLOP,
    "slew_plan": 300_000 * _FLOP,
    "pixel": 12,
    "facet_ray": 40 * _FLOP,
    "facet_pull": 20 * _FLOP,
    "facet_outline": 350 * _FLOP,  # With facets binned, so that a point is tried against a few.
    "inertial_propagation": 1_500 * _FLOP,
    "map_cell": 120 * _FLOP,
    "shadow_step": 12 * _FLOP,
    "correlation": 2 * _FLOP,
    "guidance": 400 * _FLOP,
    "wheel": 60 * _FLOP,
    "watch": 40 * _FLOP,
    "thruster": 600 * _FLOP,
    "sequence": 100 * _FLOP,
}


class Meter:
    def __init__(self) -> None:
        self._cycles = 0

    def count(self, work: str, times: int = 1) -> None:
        self._cycles += CYCLES[work] * times

    def take(self) -> int:
        cycles, self._cycles = self._cycles, 0
        return cycles
