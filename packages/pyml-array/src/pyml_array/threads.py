"""The one parallel loop. It runs on Python threads, so its work must release the GIL.

numba's `parallel=True` can abort or hang when called from several threads or after a fork.
"""

import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, TypeVar

from pyml_array.errors import InputError
from pyml_array.parameters import whole

_Result = TypeVar("_Result")
_limit: int | None = None
_blas_limits: list[Any] = []  # the same limiter, once for each block that is under way
_blas_lock = threading.Lock()
_share: ContextVar[int | None] = ContextVar("share", default=None)  # of the threads, for here


def set_threads(n: int | None) -> None:
    """Use at most `n` threads, in pyml and in the BLAS libraries loaded so far.

    `None` restores the default: every core, or `OMP_NUM_THREADS` if that is fewer.
    """
    from threadpoolctl import threadpool_limits

    global _limit
    _limit = None if n is None else whole(n, "n", 1, 1024)
    threadpool_limits(thread_count(), user_api="blas")


def thread_count() -> int:
    """Return how many threads a parallel loop may use."""
    return _limit or _default_count()


def free_threads() -> int:
    """Return how many threads a loop that starts here can expect to get."""
    return min(_share.get() or thread_count(), thread_count())


@contextmanager
def limited_to(n_jobs: object) -> Iterator[None]:
    """Keep the loops in this block to as many threads as an `n_jobs` parameter allows."""
    limit = thread_limit(n_jobs)
    token = _share.set(min(limit, free_threads()) if limit else _share.get())
    try:
        yield
    finally:
        _share.reset(token)


def thread_limit(n_jobs: object) -> int | None:
    """Return the most threads that an `n_jobs` parameter allows, where -1 is all of them."""
    if n_jobs is None:
        return None
    jobs = whole(n_jobs, "n_jobs", -1024)
    if not jobs:
        raise InputError("n_jobs must not be 0; None or -1 uses all cores")
    return max(1, jobs if jobs > 0 else thread_count() + 1 + jobs)


def threads_for(work: float, worth_a_thread: float) -> int:
    """Return how many threads to share `work` among, so that each gets enough to gain."""
    wanted = int(work // worth_a_thread)
    return min(wanted, free_threads()) if wanted > 1 else 1


def parallel_for(count: int, body: Callable[[int], object], threads: int | None = None) -> None:
    """Call `body(index)` for each index below `count`, on up to `threads` threads, or on all.

    `threads` is how many this loop's work is worth. A user's limit goes to `limited_to` instead.

    The calling thread takes part and waits only for calls that have begun. So loops may nest, or
    run from many threads at once, but `body` must never wait for another index to begin.
    """
    if count == 1:
        body(0)
        return
    free = free_threads()
    helpers = min(count, threads or count, free) - 1
    # While this loop has work for every thread, an inner one would gain nothing by sharing.
    crowded_below = count - 2 * free if helpers + 1 == free else 0
    indices = itertools.count()
    failures: dict[int, Exception] = {}
    bodies, stopped = [body], False

    def work() -> None:
        while not stopped and not failures and (index := next(indices)) < count:
            token = _share.set(1 if index < crowded_below else free)
            try:
                bodies[0](index)
            except Exception as error:
                failures[index] = error
            finally:
                _share.reset(token)

    futures = []
    try:
        with suppress(RuntimeError):  # once the main thread has ended, the caller works alone
            for _ in range(helpers):
                futures.append(_pool(thread_count() - 1).submit(work))
        work()
    finally:
        stopped = True
        for future in futures:
            if not future.cancel():
                future.result()
        bodies.clear()  # a cancelled call stays in a busy pool's queue, and would keep its arrays
    if failures:
        raise failures[min(failures)]  # the one that a serial loop would have met


def interruptible(work: Callable[[], _Result]) -> _Result:
    """Return `work()`, which must release the GIL. After a Ctrl-C it runs out unheeded."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


@contextmanager
def without_blas_threads() -> Iterator[None]:
    """Keep BLAS to one thread in this block, for work that alternates between it and kernels.

    Its idle threads would spin on the cores that the kernels need. Blocks may overlap in time.
    """
    with _blas_lock:
        blas = _blas_libraries(len(sys.modules))
        _blas_limits.append(_blas_limits[0] if _blas_limits else blas.limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limits = _blas_limits.pop()
            if not _blas_limits:
                limits.restore_original_limits()


@lru_cache(1)
def _blas_libraries(imported_modules: int) -> Any:
    """Finding them takes a millisecond, and only an import can bring a new one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _default_count() -> int:
    from joblib import cpu_count  # knows of affinity masks and containers' quotas

    # joblib's workers set this variable to their share of the cores.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores: int = cpu_count()
    return min(cores, int(share)) if share.isdecimal() and int(share) > 0 else cores


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="pyml")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads don't survive a fork
