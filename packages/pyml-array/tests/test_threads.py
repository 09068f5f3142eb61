import multiprocessing
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest

from pyml_array import InputError, set_threads
from pyml_array.threads import parallel_for, thread_count


@pytest.fixture(autouse=True)
def three_threads():
    set_threads(3)
    yield
    set_threads(None)


def threads_that_meet(count=3):
    barrier, seen = threading.Barrier(count, timeout=20), set()
    parallel_for(count, lambda _: (seen.add(threading.get_ident()), barrier.wait()))
    return len(seen)


def test_nested_loops_visit_each_index_once():
    visited = []
    parallel_for(30, lambda i: parallel_for(30, lambda j: visited.append(30 * i + j)))
    assert sorted(visited) == list(range(900))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_really_run_together_also_after_a_fork():
    assert threads_that_meet() == 3
    context = multiprocessing.get_context("fork")
    counts = context.SimpleQueue()
    child = context.Process(target=lambda: counts.put(threads_that_meet()))
    child.start()
    child.join(30)
    assert child.exitcode == 0
    assert counts.get() == 3


def test_one_thread_means_the_caller_alone():
    set_threads(1)
    seen = set()
    parallel_for(50, lambda _: seen.add(threading.get_ident()))
    assert (seen, thread_count()) == ({threading.get_ident()}, 1)


def test_the_error_of_the_lowest_index_reaches_the_caller():
    barrier = threading.Barrier(3, timeout=20)
    begun = []

    def fail(index):
        begun.append(index)
        barrier.wait()
        raise KeyError(index)

    for _ in range(20):
        with pytest.raises(KeyError, match="0"):
            parallel_for(100, fail)
    assert set(begun) == {0, 1, 2}


@pytest.mark.parametrize("n", [0, -1, 1.5, "2", 10**6])
def test_a_bad_limit_is_refused(n):
    with pytest.raises(InputError, match="n must be"):
        set_threads(n)


def test_a_thread_that_outlives_the_main_one_can_still_loop():
    code = """
import threading
import weakref
from pyml_array.threads import parallel_for, set_threads
set_threads(2)
threading.Thread(target=lambda: (threading.main_thread().join(), parallel_for(3, print))).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"0", b"1", b"2"]


def test_limiting_blas_does_not_deadlock_with_an_import_in_another_thread():
    code = """
import sys, threading
from pyml_array.threads import without_blas_threads
def limit():
    while threading.main_thread().is_alive():
        with without_blas_threads():
            pass
threading.Thread(target=limit).start()
import scipy.io, scipy.signal, scipy.stats
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0


def test_a_nested_loop_does_not_keep_its_arrays_while_the_pool_is_busy():
    both, kept = threading.Barrier(2, timeout=20), []

    def outer(index):
        both.wait()
        array = np.zeros(2)
        reference = weakref.ref(array)
        parallel_for(2, array.__getitem__)
        del array
        kept.append(reference() is not None)
        both.wait()

    try:
        set_threads(2)
        parallel_for(2, outer)
    finally:
        set_threads(None)
    assert kept == [False, False]
