"""Compiling a loop only once that pays.

Loading numba takes most of a second, in which NumPy matches dozens of clips. So a kernel is plain
Python over a few array operations, and numba takes it over when the work has proved long. Both
ways do the same arithmetic in the same order, and give the same bits.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any, Generic, ParamSpec

Arguments = ParamSpec("Arguments")

_PATIENCE = 0.25  # seconds of its own thread's work in NumPy, after which a kernel is compiled
_OPTIONS: Any = {"_nrt": False}  # without reference counts, taking a slice costs nothing


class Kernel(Generic[Arguments]):
    """`function` allocates nothing. `loops` spell out its array operations for numba."""

    def __init__(
        self,
        function: Callable[Arguments, None],
        loops: dict[Callable[..., Any], Callable[..., Any]],
    ) -> None:
        self.plain, self._loops = function, loops
        self._compiled: Callable[Arguments, None] | None = None
        self._spent, self._lock = 0.0, Lock()

    def __call__(self, *arguments: Arguments.args, **names: Arguments.kwargs) -> None:
        if self._compiled or self._spent > _PATIENCE:
            self.compiled()(*arguments, **names)
            return
        start = time.thread_time()
        self.plain(*arguments, **names)
        self._spent += time.thread_time() - start

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def compiled(self) -> Callable[Arguments, None]:
        """The compiled form, which every later call uses too."""
        with self._lock:
            self._compiled = self._compiled or self._compile()
            return self._compiled

    def _compile(self) -> Callable[Arguments, None]:
        import numba
        from numba.extending import overload

        for operation, loop in self._loops.items():
            register = overload(operation, strict=False, jit_options=_OPTIONS)
            register(lambda *types, loop=loop: loop)
        kernel = numba.njit(nogil=True, **_OPTIONS)(self.plain)
        with suppress(RuntimeError):  # there is no folder that can be written
            kernel.enable_caching()
            kernel._cache = _Forgiving(kernel._cache)
        return kernel


class _Forgiving:
    """numba's own cache fails the call when the disk is full or one of its files is torn."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._cache.load_overload(*arguments)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self._cache.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._cache.save_overload(*arguments)
