import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pyml_array import set_threads
from pyml_bp import MLPClassifier
from pyml_bp.cpu.runner import Runner

pytestmark = [
    pytest.mark.cpu,
    pytest.mark.filterwarnings("ignore:.*max_iter", "ignore:.*fork:DeprecationWarning"),
]

X = np.random.default_rng(0).normal(size=(3001, 150))
Y = X[:, :3].argmax(axis=1)


def fitted(inputs=X, layers=(300, 140)):
    model = MLPClassifier(layers, max_iter=2, dropout=0.1, early_stopping=True, random_state=0)
    return model.fit(inputs, Y)


@pytest.fixture(autouse=True)
def default_threads_afterwards():
    yield
    set_threads(None)


@pytest.mark.parametrize("inputs", [X, sparse.csr_array(X * (X > 1))], ids=["dense", "sparse"])
@pytest.mark.parametrize("layers", [(300, 140), (900, 500)], ids=["stripes", "whole"])
def test_the_number_of_threads_changes_no_bit(inputs, layers, monkeypatch):
    teams, run_slice = set(), Runner._run_slice
    monkeypatch.setattr(
        Runner, "_run_slice", lambda self, n, *at: (teams.add(n), run_slice(self, n, *at))
    )
    results = []
    for threads in (1, 2, 3, 4, 9):
        set_threads(threads)
        results.append(fitted(inputs, layers).predict_proba(inputs))
    assert len(teams) >= 3
    for result in results[1:]:
        assert_array_equal(result, results[0])


def test_pitfall_2_threads_and_forks_give_the_serial_result():
    set_threads(2)
    model = fitted()
    expected = model.predict_proba(X)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: fitted().predict_proba(X), range(4)))
        results += threads.map(model.predict_proba, [X] * 12)

    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    for _ in range(2):
        context.Process(target=lambda: queue.put(fitted().predict_proba(X)), daemon=True).start()
    results += [queue.get(timeout=120) for _ in range(2)]
    for result in results:
        assert_array_equal(result, expected)


ENDLESS = """
import numpy as np
from pyml_bp import MLPRegressor
X = np.random.default_rng(0).random((5000, 200))
MLPRegressor((300,), max_iter=10**9, n_iter_no_change=np.inf, verbose=True).fit(X, X[:, 0])
"""


def test_ctrl_c_ends_training():
    with subprocess.Popen(
        [sys.executable, "-u", "-c", ENDLESS],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline().startswith(b"Iteration 1")
            os.kill(child.pid, signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
