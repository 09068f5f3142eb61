import contextvars
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble as peer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.inspection import permutation_importance
from sklearn.metrics import f1_score

from pyml_array import InputError, save
from pyml_trees import RandomForestClassifier, RandomForestRegressor


def halves(X, y):
    return (X[::2], y[::2]), (X[1::2], y[1::2])


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([1, 2, 3, 16, 17, 129, 700]),
    columns=st.sampled_from([1, 7, 16, 17, 40]),
    levels=st.sampled_from([2, 17, 10**6]),
    form=st.sampled_from(["dense", "gaps", "sparse", "categories"]),
    max_features=st.sampled_from([1, "sqrt", None]),
    min_leaf=st.sampled_from([1, 1, 4]),
    classifies=st.booleans(),
)
def test_leaves_hold_the_means_of_their_rows_and_none_could_be_split(
    seed, rows, columns, levels, form, max_features, min_leaf, classifies
):
    rng = np.random.default_rng(seed)
    X = (rng.integers(levels, size=(rows, columns)) - 1.0) * (rng.random((rows, columns)) < 0.7)
    X[rng.random(X.shape) < 0.1 * (form != "dense")] = np.nan
    y, given_X = rng.integers(3, size=rows), sparse.csc_array(X) if form == "sparse" else X
    forest = (RandomForestClassifier if classifies else RandomForestRegressor)(
        2,
        bootstrap=False,
        max_features=max_features,
        min_samples_leaf=min_leaf,
        categorical_features=[0] if form == "categories" else None,
        random_state=seed,
    ).fit(given_X, y)
    for member, reached in zip(forest.estimators_, forest.apply(given_X).T, strict=True):
        tree = member.tree_
        assert len(set(reached)) == tree.n_leaves
        for leaf in set(reached):
            own = reached == leaf
            mean = (y[own, None] == np.unique(y)).mean(axis=0) if classifies else y[own].mean()
            assert_allclose(tree.value[leaf, 0], mean)
            assert tree.n_node_samples[leaf] == own.sum() >= min(min_leaf, rows)
            is_alike = len(np.unique(np.nan_to_num(X[own], nan=0.5), axis=0)) == 1
            assert min_leaf > 1 or is_alike or len(set(y[own])) == 1


@pytest.mark.parametrize("rows", [12, 100, 3000])
@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_on_columns_of_few_values_the_split_is_the_exact_one(rows, name):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.integers(12, size=(rows, 8))
        y = rng.integers(4, size=rows) if name.endswith("Classifier") else rng.normal(size=rows)
        stump = {"n_estimators": 1, "bootstrap": False, "max_features": None, "max_depth": 1}
        trees = (
            kind(**stump).fit(X, y).estimators_[0].tree_
            for kind in (globals()[name], getattr(peer, name))
        )
        ours, theirs = (tree.impurity[1:] @ tree.n_node_samples[1:] for tree in trees)
        assert ours == pytest.approx(theirs, rel=1e-4)


def skewed(rng, rows):
    X = rng.lognormal(0, 2, (rows, 3))
    return X, X[:, 0] + rng.normal(size=rows)


def rare_tail(rng, rows):
    X = rng.normal(size=(rows, 4))
    return X, 30 * (X[:, 0] > 2.9) + rng.normal(size=rows)


def rare_value(rng, rows):
    X = rng.normal(size=(rows, 4))
    X[rng.random(rows) < 0.003, 0] = 0.25
    return X, 30 * (X[:, 0] == 0.25) + rng.normal(size=rows)


def mostly_zero(rng, rows):
    X = rng.exponential(size=(rows, 4)) * (rng.random((rows, 4)) < 0.02)
    return X, 10 * (X[:, 0] > 0) + 5 * X[:, 1] + rng.normal(size=rows)


def fine_wave(rng, rows):
    X = rng.random((rows, 1))
    return X, np.sin(1000 * X[:, 0])


@pytest.mark.parametrize("make", [skewed, rare_tail, rare_value, mostly_zero, fine_wave])
def test_binning_loses_nothing_on_skewed_columns_and_rare_values(make):
    train, (X, y) = halves(*make(np.random.default_rng(0), 16_000))
    ours, theirs = (
        np.abs(kind(20, random_state=0).fit(*train).predict(X) - y).mean()
        for kind in (RandomForestRegressor, peer.RandomForestRegressor)
    )
    assert ours < 1.03 * theirs


def test_a_column_of_meaningless_labels_does_little_harm():
    X, y = make_friedman1(4000, 5, noise=1, random_state=0)
    labels = np.random.default_rng(0).integers(400, size=4000).astype(str)
    scores = []
    for frame in pd.DataFrame(X), pd.DataFrame(X).assign(label=labels):
        train, test = halves(frame, y)
        scores.append(RandomForestRegressor(40, random_state=0).fit(*train).score(*test))
    assert scores[1] > scores[0] - 0.015


@pytest.mark.filterwarnings("ignore:Column")
def test_accuracy_out_of_bag_score_and_importances_agree_with_scikit_learn():
    train, test = halves(
        *make_classification(6000, 8, n_informative=5, n_classes=3, random_state=0)
    )
    ours, theirs = (
        kind(oob_score=True, random_state=0).fit(*train)
        for kind in (RandomForestClassifier, peer.RandomForestClassifier)
    )
    assert ours.score(*test) == pytest.approx(theirs.score(*test), abs=0.006)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.01)
    assert np.abs(ours.oob_decision_function_ - theirs.oob_decision_function_).mean() < 0.06
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.015)
    expected = permutation_importance(ours, *test, random_state=0).importances_mean
    for X in test[0], sparse.csr_array(test[0]):
        found = ours.permutation_importance(X, test[1], random_state=0)
        assert_allclose(found.importances_mean, expected, atol=0.01)


def test_out_of_bag_rows_were_really_unseen():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    classifier = RandomForestClassifier(oob_score=f1_score, random_state=0).fit(X, y)
    assert classifier.score(X, y) == 1
    assert (
        classifier.oob_score_
        == f1_score(y, classifier.oob_decision_function_.argmax(axis=1))
        < 0.55
    )
    assert RandomForestRegressor(oob_score=True, random_state=0).fit(X, y).oob_score_ < 0
    with pytest.warns(UserWarning, match="leaves out"):
        few = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, y)
    assert np.isnan(few.oob_prediction_).mean() == pytest.approx(0.632**2, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "weights", "share"),
    [
        ({}, None, 0.1),
        ({}, [1, 3], 0.25),
        ({}, [1, 0], 0),
        ({"bootstrap": False}, [1e-200, 3e-200], 0.25),
        ({"class_weight": {1: 3}}, [1, 3], 0.5),
        ({"class_weight": "balanced"}, [1, 3], 0.5),
        ({"class_weight": "balanced_subsample"}, None, 0.5),
    ],
)
def test_weights_set_the_classes_shares(settings, weights, share):
    y = (np.arange(1000) % 10 == 3).astype(int)
    forest = RandomForestClassifier(random_state=0, **settings)
    forest.fit(np.zeros((1000, 1)), y, weights and np.array(weights)[y])
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize("min_leaf", [1, 30])
def test_intervals_cover_what_they_promise_and_follow_the_noise(min_leaf):
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 3))
    is_loud = X[:, 1] > 0.5
    train, (X, y) = halves(
        X, 5 * X[:, 0] + 4 * is_loud + np.where(is_loud, 3, 0.5) * rng.normal(size=len(X))
    )
    forest = RandomForestRegressor(min_samples_leaf=min_leaf, random_state=0).fit(*train)
    for coverage in 0.5, 0.9:
        low, high = forest.predict_interval(X, coverage).T
        for part in is_loud[1::2], ~is_loud[1::2]:
            assert np.mean(((low <= y) & (y <= high))[part]) == pytest.approx(coverage, abs=0.05)
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.02)
    with pytest.raises(InputError, match=r"at most 0\.9995"):
        forest.predict_interval(X, 0.9999)


def test_identical_columns_share_their_importance():
    X, y = make_friedman1(500, 5, random_state=0)
    forest = RandomForestRegressor(200, random_state=0).fit(np.tile(X, 2), y)
    assert_allclose(*forest.feature_importances_.reshape(2, 5), rtol=0.3)


def test_the_forest_is_the_mean_of_its_trees():
    X, y = make_friedman1(300, random_state=0)
    forest = RandomForestRegressor(7, max_leaf_nodes=9, random_state=0).fit(X, np.c_[y, -y])
    assert {tree.get_n_leaves() for tree in forest.estimators_} == {9}
    assert_allclose(forest.predict(X), np.mean([tree.predict(X) for tree in forest.estimators_], 0))
    assert_array_equal(forest.predict(X[:1]), forest.predict(X)[:1])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_a_saved_forest_is_at_most_half_of_scikit_learns_pickle(name, tmp_path):
    X, y = make_friedman1(1000, random_state=0)
    y = y > 14 if name.endswith("Classifier") else y
    save(globals()[name](20, random_state=0).fit(X, y), tmp_path / "forest")
    theirs = pickle.dumps(getattr(peer, name)(20, random_state=0).fit(X, y))
    assert (tmp_path / "forest").stat().st_size < len(theirs) / 2


def test_a_telling_column_of_many_labels_is_used():
    rng = np.random.default_rng(0)
    codes, frame = rng.integers(500, size=4000), pd.DataFrame(rng.normal(size=(4000, 4)))
    train, test = halves(
        frame.assign(label=codes.astype(str)), rng.normal(size=500)[codes] + frame[0]
    )
    assert (
        RandomForestRegressor(30, random_state=0).fit(*train).score(*test) > 0.7
    )  # 0.5 without it


def test_heavy_rows_have_an_out_of_bag_score():
    X, y = np.random.default_rng(0).normal(size=(2000, 4)), np.arange(2000) < 40
    forest = RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0).fit(
        X, y
    )
    assert np.isfinite(forest.oob_decision_function_).all()
    assert forest.oob_score_ <= 0.98


@pytest.mark.parametrize("trees", [5, 20])
def test_few_trees_give_intervals_of_a_sensible_width(trees):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    train, (X, y) = halves(X, X[:, 0] + rng.normal(size=6000))
    low, high = RandomForestRegressor(trees, random_state=0).fit(*train).predict_interval(X).T
    assert 0.88 < np.mean((low <= y) & (y <= high)) < 0.97
    assert np.median(high - low) < 1.5 * 3.29  # the width of the noise alone


@pytest.mark.usefixtures("two_threads")
def test_n_jobs_binds_fitting_and_every_kind_of_answer(monkeypatch):
    monkeypatch.setattr("pyml_array.threads._pool", None)  # so asking for a thread fails
    X = np.random.default_rng(0).normal(size=(40_000, 10))
    forest = RandomForestRegressor(30, max_depth=3, oob_score=True, n_jobs=1).fit(X, X[:, 0])
    answers = forest.predict, forest.apply, forest.predict_interval
    for answer in answers:
        answer(X)
    forest.set_params(n_jobs=None)
    for answer in answers:
        with pytest.raises(TypeError, match="not callable"):
            answer(X)


@pytest.mark.usefixtures("two_threads")
def test_n_jobs_binds_the_tasks_of_a_cluster(monkeypatch):
    def run_elsewhere(work, shared, jobs, done):
        return [contextvars.Context().run(work, shared, *job) for job in jobs]

    monkeypatch.setattr("pyml_array.threads._pool", None)  # so asking for a thread fails
    monkeypatch.setattr("pyml_trees._forest_growth.cluster_threads", lambda: 1)
    monkeypatch.setattr("pyml_trees._forest_growth.run_all", run_elsewhere)
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    assert len(RandomForestRegressor(30, max_depth=2, n_jobs=1).fit(X, X[:, 0]).trees_) == 30
