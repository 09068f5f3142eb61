"""Small fits on several threads, and compiling in other processes."""

import _thread
import os
import threading
import time
from functools import partial

import numba
import numpy as np
import pytest

from pyml_array import set_threads
from pyml_easy._auto.rehearsal import Rehearsal
from pyml_easy._learners.side_by_side import side_by_side


@pytest.fixture(autouse=True)
def two_threads():
    set_threads(2)
    yield
    set_threads(None)


def test_only_small_fits_run_side_by_side():
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(side_by_side(lambda _: meeting.wait(), "ab", np.ones((1000, 3)))) == [0, 1]
    threads = side_by_side(lambda _: threading.get_ident(), range(50), np.ones((10**5, 1)))
    assert set(threads) == {threading.get_ident()}


def test_a_lone_last_fit_runs_where_the_other_threads_can_help():
    def fit(place):
        meeting = threading.Barrier(2 if place == 2 else 1, timeout=30)
        side_by_side(lambda _: meeting.wait(), "ab", X)
        return place, threading.get_ident()

    X = np.ones((1000, 3))
    places, threads = zip(*side_by_side(fit, range(3), X), strict=True)
    assert places == (0, 1, 2)
    assert threads[2] == threading.get_ident()


def test_ctrl_c_ends_the_fits_on_all_threads():
    meeting, ended = threading.Barrier(2, _thread.interrupt_main, timeout=30), []

    def long_fit(name):
        try:
            meeting.wait()
            for _ in range(3000):
                time.sleep(0.01)
        except KeyboardInterrupt:
            ended.append(name)
            raise

    with pytest.raises(KeyboardInterrupt):
        side_by_side(long_fit, "abc", np.ones((1000, 3)))
    assert sorted(ended) == ["a", "b"]


SCENE = """
import os, time
for _ in range(3000):
    if path.name != "a" or path.with_name("b").exists():
        break
    time.sleep(0.01)
path.write_text(str(os.getpid()))
"""


def test_scenes_run_in_another_process_once_this_one_compiles(tmp_path):
    made = threading.Event()

    def scene(name):
        made.set()
        return partial(exec, SCENE, {"path": tmp_path / name})

    with Rehearsal({name: partial(scene, name) for name in ("early", "a", "b")}) as rehearsal:
        rehearsal.finish("early")
        assert not made.is_set()
        numba.njit(lambda: 1)()
        assert made.wait(30)
        rehearsal.finish("a")
        assert (tmp_path / "a").read_text() != str(os.getpid())
    assert not (tmp_path / "early").exists()
    assert (tmp_path / "b").read_text() == str(os.getpid())  # while it waited


@pytest.mark.parametrize("obstacle", ["one thread", "no cache", "another program"])
def test_no_process_starts_where_it_would_not_help(obstacle, monkeypatch):
    if obstacle == "one thread":
        set_threads(1)
    elif obstacle == "no cache":
        monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    else:
        monkeypatch.setattr("sys.executable", "/opt/editor")
    started = []
    monkeypatch.setattr("pyml_array.helpers._process", lambda: started.append(1))
    with Rehearsal({"a": lambda: int}) as rehearsal:
        numba.njit(lambda: 1)()
        rehearsal.finish("a")
    assert not started
