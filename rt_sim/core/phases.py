"""Work in phases, each of which must be done before the next begins, inside `@threaded` kernels.

A thread claims its own share of a phase, and then any that is still unclaimed. So none ever waits
for a thread that has not begun, and one thread alone would finish it all.
"""

import os
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rt_sim.core.kernel import inline
from rt_sim.core.tables import Table

_LINE = 16
"""Words between two counters, so that they share no cache line."""
_SPINS = 4000
_WORD = ir.IntType(64)


def _place(builder: Any, table: Any, index: Any) -> Any:
    return builder.gep(
        builder.bitcast(builder.extract_value(table, 0), _WORD.as_pointer()), [index]
    )


def _read_now(typing_context: Any, table: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_place(builder, *values), "acquire", 8)

    return types.int64(table, types.int64), lower


def _raise_by_one(typing_context: Any, table: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _place(builder, *values), _WORD(1), "acq_rel")

    return types.int64(table, types.int64), lower


def _raise_from(typing_context: Any, table: Any, index: Any, old: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, new = _place(builder, *values[:2]), builder.add(values[2], _WORD(1))
        outcome = builder.cmpxchg(place, values[2], new, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(table, types.int64, types.int64), lower


def _let_others_run(typing_context: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if hasattr(os, "sched_yield"):
            shape = ir.FunctionType(ir.IntType(32), [])
            builder.call(cgutils.get_or_insert_function(builder.module, shape, "sched_yield"), [])
        return context.get_dummy_value()

    return types.none(), lower


_read: Callable[[Table[int], int], int] = intrinsic(_read_now)
_increment: Callable[[Table[int], int], int] = intrinsic(_raise_by_one)
_increment_from: Callable[[Table[int], int, int], bool] = intrinsic(_raise_from)
_yield: Callable[[], None] = intrinsic(_let_others_run)


def new_gates(shares: int) -> Table[int]:
    """For one call of a kernel, whose phases count from zero."""
    return Table.blank(int, _LINE * (shares + 1))


@inline
def claim(gates: Table[int], share: int, phase: int) -> bool:
    """True for just one thread, which must do that share and then `hand_in`."""
    ticket = _LINE * (share + 1)
    return _read(gates, ticket) == phase and _increment_from(gates, ticket, phase)


@inline
def hand_in(gates: Table[int]) -> None:
    _increment(gates, 0)


@inline
def await_phase(gates: Table[int], phase: int, shares: int) -> None:
    spins = 0
    while _read(gates, 0) < (phase + 1) * shares:
        spins += 1
        if spins > _SPINS:
            _yield()
