"""A real Dask cluster of separate processes, on loopback."""

import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score as their_cross_val_score

import pyml
from pyml_array.jobs import run_all
from pyml_easy.cli import _cluster, main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 5))
NUMBER = X[:, 0] * X[:, 1] + X[:, 2] + RNG.normal(0, 0.3, len(X))
LABEL = np.where(NUMBER > 0.5, "high", "low")
FRAME = pd.DataFrame(X[:200], columns=list("abcde")).assign(y=NUMBER[:200])


@contextmanager
def local_cluster(workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Without a dashboard, the scheduler would still serve its status pages, on all interfaces.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, processes=True, **options) as own,
        Client(own, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@contextmanager
def on_workers(client):
    """Send the block's work to the cluster, and then count the finished tasks by their names."""
    client.wait_for_workers(2)
    counts = Counter()
    earlier = len(client.get_task_stream())  # which also starts the record
    with joblib.parallel_config(backend="dask", client=client):
        yield counts
    for task in client.get_task_stream()[earlier:]:
        key = task["key"] if isinstance(task["key"], str) else task["key"][0]
        counts[key.split("-")[1]] += 1


def folds():
    model = pyml.RandomForestClassifier(5, random_state=0)
    return pyml.cross_val_predict(model, X, LABEL, method="predict_proba")


def own_folds():
    return pyml.cross_validate((X, NUMBER), lambda train, test: train[1].sum() + test[0].max(), 4)


def bags():
    return pyml.bag(FRAME, lambda sample: sample.y.mean(), 30, random_state=0)


def forest(trees=24):
    model = pyml.RandomForestRegressor(trees, oob_score=True, random_state=0).fit(X, NUMBER)
    return np.c_[model.predict(X), model.oob_prediction_, model.predict_interval(X)]


def weighted_forest():
    model = pyml.RandomForestClassifier(6, class_weight="balanced_subsample", random_state=0)
    return model.fit(X, LABEL, sample_weight=np.abs(X[:, 3])).predict_proba(X)


def ensemble():
    inner = pyml.CrossValModel(pyml.NetworkModel(8, epochs=5), fold_ratio=0.5)
    members = [inner, pyml.RandomForestRegressor(5)]
    return pyml.StackingModel(members, fold_ratio=0.5, random_state=0).fit(X, NUMBER).predict(X)


def automatic_choice():
    model = pyml.build(FRAME, "y")
    return np.r_[model.predict(FRAME), [entry.score for entry in model.ranking.entries]]


@pytest.mark.filterwarnings("ignore:The out-of-bag score leaves out")
@pytest.mark.parametrize(
    ("work", "task", "tasks", "sendings"),
    [
        (folds, "fold", 5, 1),
        (own_folds, "fold", 4, 1),
        (bags, "on_sample", 30, 1),
        (forest, "on_threads", 6, 1),
        (weighted_forest, "on_threads", 6, 1),
        (ensemble, "_final_or_fold", 6, 1),
        (automatic_choice, "_try_kind", 5, 2),  # and once more to fit the choice
    ],
)
def test_workers_get_the_data_once_and_give_the_local_result(client, work, task, tasks, sendings):
    local = work()
    with on_workers(client) as counts:
        assert_array_equal(work(), local)
    assert (counts[task], counts["data"]) == (tasks, sendings)


def test_jobs_run_in_both_processes_and_carry_no_data(client):
    class Table(list):
        sent = 0

        def __reduce__(self):
            Table.sent += 1
            return list, (list(self),)

    def place(train, test):
        time.sleep(0.1)
        return os.getpid()

    with on_workers(client):
        places = pyml.cross_validate(Table(range(100)), place, 10)
    assert set(places) == set(client.run(os.getpid).values()) - {os.getpid()}
    assert Table.sent == 1


@contextmanager
def killing_a_worker(client):
    """As soon as jobs are under way, kill each worker that holds their data."""

    def holders_in_mid_job(dask_scheduler):
        tasks = dask_scheduler.tasks.values()
        sent = [task for task in tasks if str(task.key).startswith("pyml-data")]
        jobs = {job.state for task in sent for job in task.dependents}
        is_time = "processing" in jobs and len(sent[0].who_has or ()) > 0
        return [worker.address for worker in sent[0].who_has] if is_time else []

    def kill():
        while not ended.wait(0.002):
            if holders := client.run_on_scheduler(holders_in_mid_job):
                killed.extend(processes[address] for address in holders)
                for process in killed:
                    os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM))
                return

    client.wait_for_workers(2)
    processes, killed, ended = client.run(os.getpid), [], threading.Event()
    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield
    finally:
        ended.set()
        killer.join()
    assert killed


@pytest.mark.parametrize("work", [lambda: forest(150), ensemble], ids=["forest", "ensemble"])
def test_the_result_survives_the_loss_of_every_worker_that_has_the_data(client, work):
    local = work()
    with killing_a_worker(client), joblib.parallel_config(backend="dask", client=client):
        assert_array_equal(work(), local)


def test_a_failure_is_the_local_one_and_ends_the_other_jobs(client):
    with (
        on_workers(client),
        pytest.raises(pyml.InputError, match=r"in members\[0\]: alpha") as error,
    ):
        pyml.StackingModel([pyml.Ridge(-1)]).fit(X, NUMBER)
    deadline = time.monotonic() + 10
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline, error
        time.sleep(0.05)


def test_inside_another_library_s_task_a_loop_stays_in_its_worker(client):
    model = pyml.CrossValModel(pyml.RandomForestRegressor(3), fold_ratio=0.5, random_state=0)
    local = their_cross_val_score(model, X, NUMBER, cv=3)
    with on_workers(client) as counts:
        assert_array_equal(their_cross_val_score(model, X, NUMBER, cv=3, n_jobs=-1), local)
    assert "data" not in counts


def test_a_large_table_causes_no_warning(client, recwarn):
    with on_workers(client):
        assert run_all(np.take, np.arange(2_000_000), [(7,), (3,)]) == [7, 3]
    assert not recwarn.list


@pytest.fixture
def fit(capsys, tmp_path):
    """Run `pyml fit`, and return its status, output and errors."""
    FRAME.to_csv(tmp_path / "table.csv", index=False)

    def run(*options):
        with pytest.raises(SystemExit) as ending:
            main(["fit", str(tmp_path / "table.csv"), "--target", "y", "--json", *options])
        return ending.value.code, *capsys.readouterr()

    return run


def test_the_command_gives_the_local_result(client, fit, tmp_path):
    (tmp_path / "forest.toml").write_text('class = "RandomForestRegressor"')
    options = "--config", str(tmp_path / "forest.toml")
    local = fit(*options)[1]
    with on_workers(client) as counts, joblib.parallel_config("threading"):
        status, out, err = fit(*options, "--scheduler", client.scheduler.address)
    assert (status, json.loads(out)) == (0, json.loads(local))
    assert "which has 2 workers with 2 threads" in err
    assert counts["on_threads"] == 6 * counts["data"] > 0


def refusal(fit, *options):
    status, out, err = fit(*options)
    assert (status, out, "Traceback" in err) == (2, "", False)
    return err.splitlines()[-1]


def test_a_scheduler_that_does_not_answer(fit, monkeypatch):
    monkeypatch.setattr(_cluster, "_CONNECTING_SECONDS", 0.3)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in refusal(fit, "--scheduler", address)
        taken.listen()  # now it accepts the call, and says nothing
        assert f"no Dask scheduler answers at {address}" in refusal(fit, "--scheduler", address)
        assert "train on one machine" in refusal(fit, "--scheduler", address, "--model", "svm")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "extra [dask]" in refusal(fit, "--scheduler", address)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port"])
def test_an_address_needs_a_host_and_a_port(fit, monkeypatch, address):
    monkeypatch.setattr(
        "distributed.comm.connect", lambda *_, **__: pytest.fail("it tried to connect")
    )
    assert "such as tcp://HOST:8786" in refusal(fit, "--scheduler", address)


def test_a_scheduler_without_workers(fit, monkeypatch):
    monkeypatch.setattr(_cluster, "_JOINING_SECONDS", 0.2)
    with local_cluster(0) as empty:
        assert "has no workers" in refusal(fit, "--scheduler", empty.scheduler.address)


def test_a_scheduler_that_goes_away_in_mid_job(tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    with local_cluster(1) as own:
        address, scheduler = own.scheduler.address, own.cluster.scheduler
        command = [sys.executable, "-c", "from pyml_easy.cli import main; main()", "fit"]
        command += [tmp_path / "table.csv", "--target", "y", "--scheduler", address]
        run = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        while not scheduler.tasks and run.poll() is None:
            time.sleep(0.01)
    message = f"Error: lost the connection to the scheduler at {address}\n"
    assert run.communicate(timeout=60)[1].endswith(message)  # after any word on compiling
    assert run.returncode == 2


def test_a_worker_without_pyml(client, fit):
    def hide(dask_worker):
        dask_worker.hidden, sys.modules["pyml_easy"] = importlib.import_module("pyml_easy"), None

    def restore(dask_worker):
        sys.modules["pyml_easy"] = dask_worker.hidden

    client.wait_for_workers(2)
    worker = min(client.nthreads())
    client.run(hide, workers=[worker])
    try:
        message = refusal(fit, "--scheduler", client.scheduler.address)
    finally:
        client.run(restore, workers=[worker])
    assert f"pyml is not installed on 1 of 2 workers: {worker!r}" in message


def test_a_worker_with_another_version(client, fit, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    (folder := tmp_path / "pyml_trees-99.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: pyml-trees\nVersion: 99\n")
    monkeypatch.syspath_prepend(tmp_path)
    message = refusal(fit, "--scheduler", client.scheduler.address)
    assert "has pyml-trees " in message
    assert "and this machine has 99." in message
