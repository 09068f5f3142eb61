import _thread
import pickle
import threading
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, logit
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingRegressor
from sklearn.metrics import fbeta_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from pyml_array import InputError, load, save
from pyml_data import Ridge, cross_val_score
from pyml_easy import (
    BHSModel,
    CompositeModel,
    CrossValModel,
    HalfStackModel,
    NetworkModel,
    RVFLModel,
    StackingModel,
    build,
)
from pyml_easy._ensembles.rows import Rows
from pyml_easy._ensembles.target import Target
from pyml_reservoir import Reservoir, ReservoirRegressor

NET = NetworkModel(16, learning_rate=0.01, epochs=40)
MODELS = [
    NET,
    CrossValModel(NET, fold_ratio=0.34),
    StackingModel([NET, RVFLModel([30])], fold_ratio=0.34),
    HalfStackModel([NET], NET, route_input=True),
    BHSModel([NET]),
    RVFLModel([[20, {"size": 10, "activation": "sine"}], 20], route_input=True),
    CompositeModel([CrossValModel(NET, fold_ratio=0.5), RVFLModel([30], NET)]),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
X = np.random.default_rng(0).normal(size=(600, 3))
TARGETS = {
    "classes": np.array(["a", "b", "c"])[X.argmax(axis=1)],
    "flag": X[:, 0] > X[:, 1],
    "flags": (X[:, :2] > 0).astype(int),
    "number": 1e9 + X[:, 0] - 2 * X[:, 1],
    "numbers": X[:, :2] * [1e-9, 1e6],
}


def copy_of(model, **changes):
    return type(model)(**model.get_params(deep=False) | {"random_state": 0} | changes)


@each_model
@pytest.mark.parametrize("task", TARGETS)
def test_every_model_learns_every_task_and_is_saved(model, task, tmp_path):
    frame, y = pd.DataFrame(X + 1e9, columns=["u", "v", "w"]), TARGETS[task]
    fitted, new = copy_of(model).fit(frame[:400], y[:400]), frame[400:][["w", "u", "v"]]
    assert fitted.predict(new).shape == y[400:].shape
    assert fitted.score(new, y[400:]) > 0.88
    assert hasattr(fitted, "predict_proba") == ("number" not in task)
    for _, part in getattr(fitted, "parts", list)():
        assert part.score(new, y[400:]) > 0.8
    save(fitted, tmp_path / "model")
    method = "predict" if "number" in task else "predict_proba"
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(getattr(twin, method)(new), getattr(fitted, method)(new))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        copy_of(NET, task="classification"),
        CrossValModel(
            RVFLModel([60], route_input=True), fold_ratio=0.5, task="regression", n_jobs=1
        ),
    ],
    ids=["network", "ensemble"],
)
def test_scikit_learn_accepts_it(model):
    check_estimator(model)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(260) % 26, "classification"),
        (np.arange(260) % 2 * 1.0, "classification"),
        (np.arange(260) % 26 * 1.0, "regression"),
        (np.random.default_rng(0).poisson(5, 260), "regression"),
        (np.arange(260), "regression"),
        (np.eye(3)[np.arange(260) % 3], "classification"),
        (pd.Series([1.5, 2.5] * 130, dtype=object), "regression"),
    ],
)
def test_the_task_follows_from_y_unless_a_member_tells(y, task):
    assert CrossValModel().task_for(y) == task
    assert CrossValModel(StackingModel([Ridge()])).task_for(y) == "regression"


class Spy:
    """Its first input is the row's number. It notes the rows that it learns and is asked about."""

    def __init__(self, met):
        self.met = met

    def __deepcopy__(self, memo):
        return Spy(self.met)

    def fit(self, X, y):
        self.rows = X[:, 0].astype(int)

    def predict(self, X):
        self.met.append((self.rows, X[:, 0].astype(int)))
        return X[:, 1]


@pytest.mark.parametrize("tie", ["groups", "times"])
def test_no_split_at_any_depth_breaks_a_tie(tie):
    met, values = [], np.random.default_rng(0).permutation(600) // (6 if tie == "groups" else 1)
    spy = Spy(met)
    inner = [CrossValModel(spy, fold_ratio=0.5), BHSModel([spy], spy, route_input=True), spy]
    model = StackingModel([CompositeModel(inner)], fold_ratio=0.5, gap=5, random_state=0)
    model.fit(np.column_stack([np.arange(600), X]), X[:, 0], **{tie: values})
    assert len(met) > 30
    for learnt, asked in met:
        if tie == "groups":
            assert set(values[learnt]).isdisjoint(values[asked])
        else:
            assert values[learnt].max() + 5 < values[asked].min()


def test_a_network_stops_on_its_own_part_of_the_training_rows(monkeypatch):
    """Neither a fold that feeds the meta-learner nor the future may choose an epoch."""
    stopped_on, asked, feeds, outputs = {}, [], NetworkModel._feeds, NetworkModel.outputs

    def noting_feeds(self, rows, training):
        if rows is not training:
            assert training.times.max() + 3 < rows.times.min()
            stopped_on[self] = rows.X[:, 0]
        return feeds(self, rows, training)

    def noting_outputs(self, X):
        if not np.array_equal(X[:, 0], stopped_on[self]):
            asked.append(X[:, 0].min() > stopped_on[self].max())
        return outputs(self, X)

    monkeypatch.setattr(NetworkModel, "_feeds", noting_feeds)
    monkeypatch.setattr(NetworkModel, "outputs", noting_outputs)
    model = StackingModel([NET, BHSModel([NET])], fold_ratio=0.5, gap=3)
    model.fit(np.column_stack([np.arange(600), X]), X[:, 0], times=np.arange(600))
    assert len(asked) > 10
    assert all(asked)


@settings(max_examples=60)
@given(st.integers(2, 80), st.integers(1, 5), st.integers(0, 6), st.integers(2, 12), st.booleans())
def test_folds_keep_their_promises_or_are_refused(count, per_time, gap, wanted, has_groups):
    rng = np.random.default_rng(count)
    times = rng.permutation(count) // per_time
    groups = (times + rng.integers(2, size=count)) // 2 if has_groups else None
    rows = Rows(X[:count], X[:count, :1], Target("numbers", 1), None, groups, times, gap)
    try:
        folds = rows.folds(wanted, rng)
    except InputError:
        assert count < 40 * per_time
        return
    assert 1 <= len(folds) <= wanted
    for train, test in folds:
        between = (times > times[train].max()) & (times < times[test].min())
        assert times[train].max() < times[test].min()
        assert between.sum() >= gap
        assert not has_groups or set(groups[train]).isdisjoint(groups[test])


def test_averages_are_of_logits_and_weighed_by_f_half():
    y = np.array(["a", "b", "c"])[(X + np.random.default_rng(1).normal(size=X.shape)).argmax(1)]
    members = [linear_model.LogisticRegression(), DecisionTreeClassifier(max_depth=2)]
    model = CompositeModel(members, random_state=0).fit(X, y)
    trust = np.array([part.confidence_ for _, part in model.parts()])
    logits = [logit(part.predict_proba(X).clip(1e-6, 1 - 1e-6)) for _, part in model.parts()]
    expected = expit(np.einsum("mk,mnk->nk", trust / trust.sum(axis=0), logits))
    assert_allclose(model.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))
    rated = model.target_.confidence(model.predict_proba(X), np.searchsorted(model.classes_, y))
    assert_allclose(rated, fbeta_score(y, model.predict(X), beta=0.5, average=None))


def test_a_member_that_memorises_gains_no_weight():
    y = X[:, 0] + np.random.default_rng(1).normal(size=600)
    model = CompositeModel([DecisionTreeRegressor(), Ridge()], random_state=0).fit(X, y)
    assert [name for name, _ in model.parts()] == ["DecisionTreeRegressor", "Ridge"]
    assert model.weights_[0, 0] < 0.47
    stack = StackingModel([DecisionTreeRegressor(), Ridge()], random_state=0).fit(X[:400], y[:400])
    assert (
        stack.score(X[400:], y[400:]) > Ridge().fit(X[:400], y[:400]).score(X[400:], y[400:]) - 0.02
    )


def test_stacking_is_scikit_learns_when_each_row_is_a_fold():
    members, meta = (
        [linear_model.Ridge(5), DecisionTreeRegressor(max_depth=1)],
        linear_model.Ridge(),
    )
    rows, y = X[:25], X[:25, 0] ** 2 + X[:25, 1]
    ours = StackingModel(members, meta, fold_ratio=0.04, route_input=True).fit(rows, y)
    theirs = StackingRegressor(list(zip("ab", members, strict=True)), meta, cv=25, passthrough=True)
    assert_allclose(ours.predict(X), theirs.fit(rows, y).predict(X), atol=1e-9)


def test_any_estimator_can_be_a_member_even_if_its_rows_lack_a_class():
    y = TARGETS["classes"].copy()
    y[:30], y[-1] = "a", "z"
    members = [make_pipeline(StandardScaler(), SVC()), linear_model.RidgeClassifier()]
    model = CrossValModel(CompositeModel(members), random_state=0).fit(X, y, times=np.arange(600))
    assert model.classes_.tolist() == ["a", "b", "c", "z"]
    assert model.score(X, y) > 0.88
    never = np.column_stack([TARGETS["flag"], np.zeros(600, bool)])
    assert BHSModel(members).fit(X, never).score(X, never) > 0.9


def test_rvfl_is_its_formula_and_does_not_saturate():
    wide = np.random.default_rng(0).normal(5, 3, size=(100, 400))
    hidden = {"size": 7, "activation": "tanh", "use_output": False}
    layers = [[hidden, {"size": 5, "activation": "hardlim"}], {"size": 4, "activation": "sine"}]
    model = RVFLModel(layers, Ridge(), random_state=0).fit(wide, wide[:, 0])
    (first, second), (third,) = model.layers_
    z = StandardScaler().fit_transform(wide)
    a, b = np.tanh(z @ first.weights + first.biases), z @ second.weights + second.biases >= 0
    used = np.hstack([b, np.sin(np.hstack([a, b]) @ third.weights + third.biases)])
    assert_allclose(model.predict(wide), linear_model.Ridge().fit(used, wide[:, 0]).predict(used))
    assert np.mean(np.abs(a) > 0.99) < 0.01


@pytest.mark.parametrize("task", ["classes", "flags"])
def test_a_wide_readout_gives_usable_probabilities(task):
    y = TARGETS[task]
    model = RVFLModel([1300], random_state=0).fit(X[:200], y[:200])
    chances = model.predict_proba(X[200:])
    sure = chances.max(axis=1) if task == "classes" else np.maximum(chances, 1 - chances)
    assert abs(sure.mean() - np.mean(model.predict(X[200:]) == y[200:])) < 0.05


@each_model
def test_sparse_input_works(model):
    table, y = csr_array(np.maximum(X, 0)), TARGETS["flags"][:, 0]
    fitted = copy_of(model).fit(table, y)
    assert fitted.score(table, y) > 0.85
    assert_allclose(fitted.predict_proba(table), fitted.predict_proba(table.toarray()), atol=1e-4)


def test_threads_and_processes_give_the_same_model():
    def answers(n_jobs):
        model = CompositeModel(
            [MODELS[1], HalfStackModel([NET], NET)], n_jobs=n_jobs, random_state=3
        )
        return model.fit(X, TARGETS["number"]).predict(X)

    alone = answers(1)
    assert_array_equal(answers(2), alone)
    with joblib.parallel_config(backend="loky"):
        assert_array_equal(answers(2), alone)


def test_each_fold_has_its_own_seed():
    model = CrossValModel(copy_of(NET, epochs=1, learning_rate=1e-9)).fit(X, X[:, 0])
    assert len({round(float(part.coefs_[0][0, 0]), 4) for _, part in model.parts()}) > 8


class Endless(Spy):
    def __deepcopy__(self, memo):
        return self

    def fit(self, X, y):
        while True:
            time.sleep(0.01)


def test_an_interrupt_ends_the_members_and_keeps_the_old_model():
    model = CrossValModel(NET, n_jobs=2, random_state=0).fit(X, X[:, 0])
    before = model.predict(X)
    endless = NetworkModel(16, epochs=10**9, patience=10**9)
    model.set_params(member=CompositeModel([endless, Endless(None)], n_jobs=2))
    threads = set(threading.enumerate())
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X[:, 1])
    assert_array_equal(model.predict(X), before)
    deadline = time.monotonic() + 60
    while any(not t.name.startswith("pyml") for t in set(threading.enumerate()) - threads):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("model", "ties", "message"),
    [
        (CrossValModel(fold_ratio=0.6), {}, "fold_ratio must be"),
        (CompositeModel([]), {}, "members must be a list"),
        (CompositeModel([NET, Ridge]), {}, r"members\[1\] must be an estimator"),
        (BHSModel([Ridge(), SVC()]), {}, r"members\[1\] is a SVC for classification"),
        (CrossValModel(BHSModel(meta=Ridge(-1))), {}, "in member.meta: alpha"),
        (RVFLModel([{"use_output": False}]), {}, "use_output"),
        (RVFLModel([10**7, 10**7]), {}, "GiB"),
        (CrossValModel(), {"groups": np.zeros(600)}, "600 samples in 1 group"),
        (CrossValModel(), {"groups": [1, 2]}, "groups needs one value for each"),
        (NetworkModel(), {"times": ["1 May"] * 600}, "not text"),
        (NetworkModel(), {"times": [0, np.nan] * 300}, "no value at row 1"),
        (NetworkModel(gap=600), {"times": np.arange(600)}, "Lower gap"),
    ],
)
def test_mistakes_are_named(model, ties, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, X[:, 0], **ties)
    assert not hasattr(model, "n_features_in_")


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    model = copy_of(MODELS[2]).fit(X, X[:, 0])
    model.members_[0].coefs_[0] = np.ones((2, 16))
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="shape"):
        load(tmp_path / "model")


def test_cross_validation_stratifies_a_sorted_table():
    assert (
        cross_val_score(RVFLModel(random_state=0), *load_iris(return_X_y=True), cv=3).min() > 0.85
    )


class Tied:
    takes_ties = True

    def fit(self, X, y, groups=None, times=None):
        self.given = self.task, groups, times

    def predict(self, X):
        return X[:, 0]


def test_build_and_reservoirs_pass_on_the_task_and_the_ties(homes):
    frame = homes.assign(day=pd.date_range("2020", periods=120), street=np.arange(120) // 4)
    assert len(set(build(frame, "price", Tied(), group="street").estimator.given[1])) == 30
    model = build(frame, "rooms", CrossValModel(Tied()), task="regression", drop=["street"])
    task, _, times = model.estimator.members_[0].estimators_[0].given
    assert task == "regression"
    assert 50 < len(times) == times.max() + 1 < 70
    assert build(homes, "price", CrossValModel(), test=0.2).evaluation.metrics["r2"] > 0.97

    wave = np.sin(np.arange(301) / 5)[:, np.newaxis]
    reservoir = Reservoir(20, feeding="time_point")
    fitted = ReservoirRegressor(reservoir=reservoir, readout=Tied()).fit(wave[:-1], wave[1:, 0])
    assert np.all(np.diff(fitted.readout_.estimators[0].given[2]) > 0)
    fitted.set_params(readout=CrossValModel(RVFLModel([30])), random_state=0)
    assert fitted.fit(wave[:200], wave[1:201, 0]).score(wave[200:-1], wave[201:, 0]) > 0.99
