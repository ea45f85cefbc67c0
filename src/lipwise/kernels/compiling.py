"""Compiling a loop only once that pays.

Loading numba takes a fifth of a second, in which NumPy matches dozens of clips. So a kernel is
plain Python over a few array operations, and numba takes it over when the work has proved long.
Both ways do the same arithmetic in the same order, and give the same bits.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any, Generic, ParamSpec

Arguments = ParamSpec("Arguments")

_PATIENCE = 0.25  # seconds of its own thread's work in NumPy, after which a kernel is compiled
_SURELY = 3  # times that, for a guess from one call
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
        self._spent, self._latest, self._lock = 0.0, 0.0, Lock()

    def __call__(self, *arguments: Arguments.args, **names: Arguments.kwargs) -> None:
        if self._compiled or self._spent > _PATIENCE:
            self.compiled()(*arguments, **names)
            return
        start = time.thread_time()
        self.plain(*arguments, **names)
        self._latest = time.thread_time() - start
        self._spent += self._latest

    def expect(self, calls: int) -> None:
        """So many more calls like the last are to come. If they are surely long, wait no more."""
        if self._latest * calls > _SURELY * _PATIENCE:
            self.compiled()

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
    """numba's cache, quicker to load from, and unharmed by a full disk or a torn file."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            # The public method first imports numba's whole compiler, and SciPy where there is one.
            # That takes twice as long as numba itself, and finished code needs none of it.
            return self._cache._load_overload(*arguments)
        except Exception:  # unpickling may raise anything
            with suppress(OSError):
                self._cache.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._cache.save_overload(*arguments)
