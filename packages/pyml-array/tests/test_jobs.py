import _thread
import os
import threading

import joblib
import pytest
import sklearn
from joblib.parallel import ThreadingBackend, get_active_backend

from pyml_array.jobs import run_all


def on_threads(work, jobs, n_jobs=2, **options):
    return run_all(lambda _, job: work(job), None, zip(jobs), n_jobs, prefer="threads", **options)


def test_results_keep_their_order_and_are_announced_in_this_thread_as_they_come():
    heard, second_is_done = [], threading.Event()

    def done(result):
        heard.append((result, threading.current_thread()))
        second_is_done.set()

    results = on_threads(lambda job: (job or second_is_done.wait(60)) and job, [0, 1], done=done)
    assert results == [0, 1]
    assert heard == [(1, threading.current_thread()), (0, threading.current_thread())]


def test_jobs_are_made_only_when_a_thread_is_free():
    results, ahead = [], []

    def jobs():
        for number in range(20):
            ahead.append(number - len(results))
            yield number

    assert on_threads(abs, jobs(), 3, done=results.append) == list(range(20))
    assert max(ahead) == 2


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit])
def test_an_error_waits_for_no_job_and_begins_none(error):
    meeting, release, begun, ended = threading.Barrier(2, timeout=60), threading.Event(), [], []

    def work(job):
        begun.append(job)
        meeting.wait()
        if job:
            raise error
        ended.append(release.wait(60))

    with pytest.raises(error):
        on_threads(work, range(9))
    assert (sorted(begun), ended) == ([0, 1], [])
    release.set()


def test_ctrl_c_is_heard_while_all_jobs_are_busy():
    handed_out, release, ended = threading.Event(), threading.Event(), []

    def jobs():
        yield 0
        handed_out.set()

    def work(_):
        handed_out.wait(60)
        _thread.interrupt_main()  # as on Windows, it ends no wait
        ended.append(release.wait(60))

    with pytest.raises(KeyboardInterrupt):
        on_threads(work, jobs())
    assert not ended
    release.set()


def test_a_job_s_own_loops_start_no_processes():
    assert on_threads(lambda _: type(get_active_backend()[0]), "ab") == [ThreadingBackend] * 2


def test_a_chosen_backend_is_used():
    class Own(ThreadingBackend):
        def configure(self, *arguments, **options):
            used.append(self)
            return super().configure(*arguments, **options)

    used, meeting = [], threading.Barrier(3, timeout=60)
    with joblib.parallel_config(Own()):
        assert on_threads(abs, [-1, -2]) == [1, 2]
    assert used
    with joblib.parallel_config("sequential"):
        assert set(on_threads(lambda _: threading.get_ident(), "ab")) == {threading.get_ident()}
    with joblib.parallel_config("threading", n_jobs=3):
        assert sorted(run_all(threading.Barrier.wait, meeting, [()] * 3)) == [0, 1, 2]
    with joblib.parallel_config("loky"):
        assert os.getpid() not in on_threads(lambda _: os.getpid(), "ab")


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_jobs_follow_the_caller_s_settings_of_scikit_learn(backend):
    def output(_):
        return sklearn.get_config()["transform_output"]

    with joblib.parallel_config(backend):
        with sklearn.config_context(transform_output="pandas"):
            assert on_threads(output, "ab") == ["pandas"] * 2
        assert on_threads(output, "ab") == ["default"] * 2
