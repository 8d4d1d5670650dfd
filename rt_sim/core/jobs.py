"""Jobs: compiled functions that are called through a pointer.

numba copies a callee into each of its callers and optimises it there again. A job is compiled
once, and only when a scenario uses it. Devices and force models are called in the same way, by
address. An exception in a job reaches Python as it would from any kernel.
"""

import ctypes
import functools
import typing
from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate
from numba.extending import intrinsic, lower_builtin

from rt_sim.core.kernel import F, Kernel, kernel
from rt_sim.core.records import native_type

_POINTER = ir.IntType(8).as_pointer()
_JOBS: dict[int, "Job"] = {}
_pending_errors: list[BaseException] = []


class PythonJobError(Exception):
    """Python code that a kernel called has raised. `take_error` gives the exception."""


def job(function: F) -> F:
    """A kernel that is called through a pointer. Its annotations fix its types."""
    return cast(F, Job(function))


def link(*jobs: Callable[..., Any]) -> None:
    """Compile or load these jobs now, rather than in the first frame that needs them."""
    for each in jobs:
        cast(Job, each).link()


def take_error() -> BaseException:
    return _pending_errors.pop()


class Job(Kernel):
    def __init__(self, function: Callable[..., Any]):
        super().__init__(function)
        *arguments, result = typing.get_type_hints(function, include_extras=True).values()
        returned = types.none if result is type(None) else native_type(result)
        self._signature = returned(*map(native_type, arguments))
        self._symbol = f"neohil.job.{function.__module__}.{function.__qualname__}"
        self._slot = ctypes.c_void_p()
        _JOBS[ctypes.addressof(self._slot)] = self
        binding.add_symbol(self._symbol, ctypes.addressof(self._slot))
        lower_builtin(self, *self._signature.args)(self._lower_call)

    @property
    def linked(self) -> bool:
        return bool(self._slot)

    def link(self) -> None:
        if not self.linked:
            self._slot.value = _entry_point(self, self._signature)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        template = type(
            self._symbol, (ConcreteTemplate,), {"key": self, "cases": [self._signature]}
        )
        return types.Function(template)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def _lower_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = builder.module.globals.get(self._symbol)
        slot = slot or ir.GlobalVariable(builder.module, _POINTER, self._symbol)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            shape = ir.FunctionType(_POINTER, [slot.type])
            late = cgutils.get_or_insert_function(builder.module, shape, "neohil.link_late")
            builder.call(late, [slot])
            with builder.if_then(cgutils.is_null(builder, builder.load(slot))):
                context.call_conv.return_user_exc(builder, PythonJobError, ())
        return _call(context, builder, builder.load(slot), signature, values)


def _link_late(slot: int) -> None:
    try:
        _JOBS[slot].link()
    except BaseException as error:  # ctypes would print it and go on.
        _pending_errors.append(error)


_LINK_LATE = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(_link_late)
binding.add_symbol("neohil.link_late", ctypes.cast(_LINK_LATE, ctypes.c_void_p).value)


def _entry_point(compiled: Kernel, signature: Any) -> int:
    compiled.for_kernels.compile(signature)
    result = compiled.for_kernels.overloads[signature.args]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _call(context: Any, builder: Any, pointer: Any, signature: Any, values: Any) -> Any:
    convention = context.call_conv
    shape = convention.get_function_type(signature.return_type, signature.args)
    callee = builder.bitcast(pointer, shape.as_pointer())
    status, result = convention.call_function(
        builder, callee, signature.return_type, signature.args, values
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def compiled_address(function: Callable[..., Any], kinds: list[Any]) -> tuple[int, object]:
    """Compile a function of records and bundles. Gives its address, and what keeps that valid."""
    compiled = _kernel_of(function)
    return _entry_point(compiled, types.none(*map(native_type, kinds))), compiled


_kernel_of = functools.cache(Kernel)


def python_address(function: Callable[[], None]) -> tuple[int, object]:
    """An address at which a kernel can call Python, and what keeps that valid."""
    # numba's calling convention: a status, from pointers to the result and to the exception.
    shape = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
    fail = shape(_entry_point(cast(Kernel, _fail), types.none()))

    def guarded(result: int, exception: int) -> int:
        try:
            function()
        except BaseException as error:
            _pending_errors.append(error)
            return int(fail(result, exception))
        return 0

    callback = shape(guarded)
    return cast(int, ctypes.cast(callback, ctypes.c_void_p).value), callback


@kernel
def _fail() -> None:
    raise PythonJobError


def _call_address(typing_context: Any, address: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], _POINTER)
        parts = cgutils.unpack_tuple(builder, values[1])
        _call(context, builder, pointer, types.none(*arguments), parts)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), lower


call_address: Callable[[int, tuple[Any, ...]], None] = intrinsic(_call_address)
"""Call the function at an address. An integer address may stand in for a record."""
