"""Calling a kernel from Python as cheaply as can be."""

from collections.abc import Callable
from typing import Any, cast

import numba

from rt_sim.core.kernel import F, Kernel


def compiled_for(function: F, *examples: Any) -> F:
    """Compile a kernel now, for arguments like these. The result checks no types: pass the same."""
    kinds = tuple(numba.typeof(example) for example in examples)
    entry: Callable[..., Any] = cast(Kernel, function).for_python.compile(kinds)
    return cast(F, entry)
