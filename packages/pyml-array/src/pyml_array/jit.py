"""Compiling Python to machine code, with a disk cache that never returns outdated code.

numba's own `cache=True` checks only the caller's file, can file code under another signature's
key when two processes race, and raises at import when there is nowhere to write.
"""

import hashlib
import importlib.util
import logging
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {
    "error_model": "numpy",  # division by zero gives inf, with no check in the loop
    "no_cfunc_wrapper": True,  # only `c_function` needs one, and makes it anyway
}
_c_functions: dict[tuple[Any, str], Any] = {}


def kernel(function: _Function) -> _Function:
    """Compile `function` on its first call. It runs without the GIL and checks no bounds."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    if not numba.config.DISABLE_JIT and function.__closure__ is None:
        _use_disk_cache(compiled, function)
    return cast(_Function, compiled)


def subroutine(function: _Function) -> _Function:
    """Let kernels call `function`. It is compiled into them, and must not be a closure."""
    return cast(_Function, register_jitable(**_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """Like `subroutine`, but the code is copied into each caller, so that a call costs nothing."""
    return cast(_Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def c_function(function: Callable[..., Any], signature: Any, variant: str) -> Any:
    """Compile `function` now, as a C function whose `.address` kernels can call.

    `variant` must tell apart all closures made from the same code: it names the cache entry and
    the symbol.
    """
    with global_compiler_lock:  # threads that train side by side ask for the same ones at once
        if (key := (function.__code__, variant)) not in _c_functions:
            function.__qualname__ += "_" + hashlib.sha256(variant.encode()).hexdigest()[:20]
            compiled = CFunc(function, sigutils.normalize_signature(signature), {}, dict(_OPTIONS))
            _use_disk_cache(compiled, function)
            compiled.compile()
            _c_functions[key] = compiled
        return _c_functions[key]


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Counts the time in which any thread holds the compiler's lock, or waits for it."""

    def __init__(self) -> None:
        self.seconds, self._depth, self._start, self._lock = 0.0, 0, 0.0, threading.Lock()

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._start, self._depth = (
                self._start if self._depth else time.monotonic(),
                self._depth + 1,
            )

    def on_end(self, _: Any) -> None:
        with self._lock:
            self.seconds += time.monotonic() - self._start if self._depth == 1 else 0
            self._depth = max(0, self._depth - 1)


_stopwatch = _Stopwatch()
event.register("numba:compiler_lock", _stopwatch)


def compiling_seconds() -> float:
    """Return how long this process has spent on compiling kernels and on loading them."""
    return _stopwatch.seconds


def _use_disk_cache(compiled: Any, function: Callable[..., Any]) -> None:
    stamp = _source_digest(function.__module__.partition(".")[0])
    if stamp is not None:
        try:
            compiled._cache = _Cache(function, stamp)
        except RuntimeError:  # nowhere to write
            compiled._cache.load_overload = lambda *_: _announce_compiling(kept=False)


@cache
def _source_digest(package: str) -> bytes | None:
    """Hash a package and the pyml packages that it imports. A lone script gets None."""
    loaded = sys.modules.get(package)
    spec = loaded.__spec__ if loaded else importlib.util.find_spec(package)
    if spec is None or spec.origin is None or not spec.submodule_search_locations:
        return None
    source = b"".join(file.read_bytes() for file in sorted(Path(spec.origin).parent.rglob("*.py")))
    imported = {name.decode() for name in re.findall(rb"\n(?:from|import) (pyml_\w+)", source)}
    siblings = b"".join(_source_digest(name) or b"" for name in sorted(imported - {package}))
    return hashlib.sha256(source + siblings).digest()


@cache
def _announce_compiling(kept: bool) -> None:
    later = "Later runs reuse it." if kept else "Set NUMBA_CACHE_DIR to a folder to keep it."
    logging.getLogger("pyml").warning(
        "pyml is compiling code for this processor, which takes some seconds. %s", later
    )


class _Entries(CompileResultCacheImpl):  # type: ignore[misc]
    """Leaves out the empty environments of numba's NumPy functions, which no code reads.

    Restoring one imports its module, and with some of those all of `scipy.linalg`.
    """

    def reduce(self, compiled: Any) -> tuple[Any, ...]:
        *rest, environments = super().reduce(compiled)
        return *rest, tuple(
            each
            for each in environments
            if each.consts or not each.globals["__name__"].startswith("numba.np.")
        )


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Entries

    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)
        self._cache_file = _LabelledFile(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load all its lowering rules, and SciPy with them; only compiling
        # needs those.
        numba.core.runtime.rtsys.initialize(context)
        with suppress(Exception):  # an unreadable entry is compiled anew
            if compiled := self._load_overload(signature, context):
                return compiled
        _announce_compiling(kept=True)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            pass  # a full disk costs only the next run's time
        except RuntimeError as error:
            # The code arrives through a callback from LLVM, in which ctypes swallows a Ctrl-C.
            if "no compiled object" in str(error):
                raise KeyboardInterrupt from None
            raise


class _LabelledFile(IndexDataCacheFile):  # type: ignore[misc]
    """Each entry records what it was compiled for, so one under the wrong key is noticed."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, self._source_stamp, data))

    def _load_index(self) -> Any:
        with suppress(Exception):  # a damaged index is written anew
            return super()._load_index()
        return {}

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[2] if entry and entry[:2] == (key, self._source_stamp) else None
