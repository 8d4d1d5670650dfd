"""The decorators that compile a function, and the disk cache behind them.

numba's own cache runs stale code after a callee in another file changes, or an option does. Ours
is keyed by a digest of the module's import closure and of the options.
"""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import types
from numba.core import caching
from numba.core.registry import CPUDispatcher

from rt_sim.core.cache import cache_folder, source_digest

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function of the frame. It cannot allocate, and so counts no references."""
    return cast(F, Kernel(function))


def inline(function: F) -> F:
    """A small kernel that is inlined in its callers. Called from Python, it is plain Python."""
    return cast(F, _Inline(function, forceinline=True))


class Kernel:
    """A function that is compiled on first use, for other kernels and for Python."""

    def __init__(self, function: Callable[..., Any], **options: Any):
        functools.update_wrapper(self, function)
        self.function = function
        file = Path(inspect.getfile(function))
        # A closure's code depends on values that no digest of the source covers.
        cacheable = file.is_file() and function.__closure__ is None
        self._digest = source_digest(file) if cacheable else None
        # numba hands a caller's options down to a callee that does not state its own.
        self._options = {
            "nopython": True,
            "error_model": "numpy",
            "no_cfunc_wrapper": True,
            "_nrt": False,
            "fastmath": False,
            "forceinline": False,
            **options,
        }

    @functools.cached_property
    def for_kernels(self) -> Any:
        """The dispatcher that other kernels call. With no Python wrapper it compiles sooner."""
        return _Dispatcher(
            self.function, self._digest, {**self._options, "no_cpython_wrapper": True}
        )

    @functools.cached_property
    def for_python(self) -> Any:
        return _Dispatcher(
            self.function, self._digest, {**self._options, "no_cpython_wrapper": False}
        )

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.for_kernels)

    def __call__(self, *arguments: Any) -> Any:
        return self.for_python(*arguments)


class _Inline(Kernel):
    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], digest: str | None, options: dict[str, Any]):
        super().__init__(function, targetoptions=options)
        if digest:
            settings = {k: sorted(v) if isinstance(v, set) else v for k, v in options.items()}
            self._cache = _Cache(function, f"{digest} {settings}")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Else each integer constant that a caller passes is compiled for separately.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _Locator:
    """Tells numba's cache where our compiled code lives."""

    def __init__(self, function: Callable[..., Any]):
        self._py_file = inspect.getfile(function)
        self._line = function.__code__.co_firstlineno

    def get_cache_path(self) -> str:
        return str(cache_folder("kernels"))

    def ensure_cache_path(self) -> None:
        cache_folder("kernels").mkdir(parents=True, exist_ok=True)


class _Format(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]):
        self._locator = _Locator(function)
        self._lineno = function.__code__.co_firstlineno


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """One entry for each key, so that two processes that compile at once cannot mix theirs."""

    def __init__(self, function: Callable[..., Any], digest: str):
        self._py_func = function
        self._name = f"{function.__module__}.{function.__qualname__}".replace("<locals>", "")
        self._digest = f"{digest} {function.__code__.co_firstlineno}"
        self._impl = _Format(function)
        self._cache_path = self._impl.locator.get_cache_path()
        self._cache_file = self
        self.enable()

    def _index_key(self, signature: Any, codegen: Any) -> str:
        arguments = tuple(map(str, getattr(signature, "args", signature)))
        key = f"{self._digest} {arguments} {codegen.magic_tuple()}"
        return hashlib.sha256(key.encode()).hexdigest()[:20]

    def _entry(self, key: str) -> Any:
        return caching.IndexDataCacheFile(self._cache_path, f"{self._name[-120:]}-{key}", key)

    def load(self, key: str) -> Any:
        try:
            return self._entry(key).load(key)
        except Exception:  # A damaged entry, whatever its unpickling raises, is a miss.
            return None

    def save(self, key: str, data: Any) -> None:
        entry = self._entry(key)
        with contextlib.suppress(OSError):  # A full disk costs the next start only time.
            entry.flush()
            entry.save(key, data)
