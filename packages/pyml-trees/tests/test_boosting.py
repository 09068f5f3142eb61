import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble as peer
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_absolute_error, mean_pinball_loss, mean_squared_error
from threadpoolctl import threadpool_limits

from pyml_array import InputError
from pyml_trees import HistGradientBoostingClassifier, HistGradientBoostingRegressor


@pytest.fixture(autouse=True)
def _peer_on_one_thread():
    """OpenMP's threads crawl on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield


def coarse(rows=5000, seed=0):
    """Few enough values that no binning merges any."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-20, 60, (rows, 11)) * (rng.random((rows, 11)) < 0.8) / 20
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 9]) + (X[:, 10] * 20 % 3) + rng.normal(size=rows)
    return X, y, rng


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(
    "case",
    [
        {},
        {"weights": True, "l2_regularization": 5.0},
        {"gaps": True},
        {"max_leaf_nodes": None, "min_samples_leaf": 60},
        {"max_depth": 3, "learning_rate": 0.3},
        {"categorical_features": [10], "gaps": True, "max_leaf_nodes": 8},
    ],
    ids=lambda case: "-".join(case),
)
def test_predictions_are_scikit_learns(classes, case):
    (X, y, rng), case = coarse(), {"max_iter": 8, **case}
    X[:, 10] = np.round(X[:, 10] * 20) % 21
    weights = rng.uniform(1, 4, len(y)) if case.pop("weights", False) else None
    if case.pop("gaps", False):
        X[rng.random(X.shape) < 0.1 * (1 + (y[:, None] > 2))] = np.nan
    name, method = "HistGradientBoostingRegressor", "predict"
    if classes:
        name, method = "HistGradientBoostingClassifier", "predict_proba"
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / (classes + 1)))
    ours, theirs = (
        getattr(kind(**case).fit(X, y, weights), method)(X)
        for kind in (globals()[name], getattr(peer, name))
    )
    # The first trees of a classifier have gains that are equal but for rounding.
    assert np.quantile(np.abs(ours - theirs), 0.5 if classes else 1) < (2e-3 if classes else 1e-5)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 5000), st.sampled_from([2, 9, 255]), st.booleans())
def test_sparse_input_gives_the_dense_model_and_walks_repeat_training(seed, rows, bins, weighs):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6)) * (rng.random((rows, 6)) < [0, 0.02, 0.3, 0.6, 0.9, 1])
    y, weights = X.sum(axis=1) + rng.normal(size=rows), rng.random(rows) if weighs else None
    X[rng.random(X.shape) < 0.05] = np.nan
    model = HistGradientBoostingRegressor(
        max_iter=4, max_bins=bins, min_samples_leaf=3, early_stopping=True, validation_fraction=None
    )
    dense = model.fit(X, y, weights).predict(X)
    error = mean_squared_error(y, dense, sample_weight=weights)
    assert -2 * model.train_score_[-1] == pytest.approx(error, abs=1e-12)
    assert_array_equal(
        model.fit(sparse.csr_array(X), y, weights).predict(sparse.coo_array(X)), dense
    )


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_are_as_good_as_scikit_learns(quantile, weighs):
    X, y = make_friedman1(6000, noise=2, random_state=0)
    weights = 1 + 5 * X[:3000, 9] if weighs else None
    losses = []
    for kind in peer.HistGradientBoostingRegressor, HistGradientBoostingRegressor:
        model = kind("quantile", quantile=quantile, max_iter=40).fit(X[:3000], y[:3000], weights)
        losses.append(mean_pinball_loss(y[3000:], model.predict(X[3000:]), alpha=quantile))
    assert losses[1] < 1.03 * losses[0]
    assert np.mean(y[3000:] <= model.predict(X[3000:])) == pytest.approx(quantile, abs=0.05)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", 2, 3])
def test_early_stopping_reports_the_true_loss_and_stops_when_it_stalls(loss):
    X, y, rng = coarse(1200)
    weights, patient = rng.random(400), {"max_iter": 500, "n_iter_no_change": 5}
    if isinstance(loss, str):
        model, stages = HistGradientBoostingRegressor(loss, **patient), "staged_predict"
        measure, factor = (mean_squared_error, 0.5) if "sq" in loss else (mean_absolute_error, 1)
    else:
        model, stages = HistGradientBoostingClassifier(**patient), "staged_predict_proba"
        y, measure, factor = np.digitize(y, [1, 3][: loss - 1]), log_loss, 1
    model.fit(X[400:], y[400:], X_val=X[:400], y_val=y[:400], sample_weight_val=weights)
    losses = [measure(y[:400], p, sample_weight=weights) for p in getattr(model, stages)(X[:400])]
    assert_allclose(-model.validation_score_[1:], factor * np.array(losses), rtol=1e-6)
    assert np.argmin(losses) + 6 == model.n_iter_ < 500


def test_the_unit_of_the_targets_changes_nothing():
    X, y, _ = coarse(2000)
    model = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    usual = model.fit(X, y).predict(X)
    for unit in 2.0**-400, 2.0**400:
        assert_array_equal(model.fit(X, y * unit).predict(X) / unit, usual)
    assert_allclose(model.fit(X, y + 1e9).predict(X) - 1e9, usual, atol=0.3)


def test_very_rare_classes_do_not_make_it_diverge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4))
    y = np.select([X[:, 0] > 3.2, X[:, 1] > 3.2, X[:, 2] > 3, X[:, 3] > 0], [1, 2, 3, 4])
    model = HistGradientBoostingClassifier(early_stopping=False).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.995


def test_a_common_value_leaves_the_bins_to_the_others():
    rng = np.random.default_rng(0)
    x = rng.random(20_000) * (rng.random(20_000) < 0.02)
    model = HistGradientBoostingRegressor(min_samples_leaf=1, early_stopping=False)
    assert model.fit(x[:, None], np.sin(30 * x)).score(x[:, None], np.sin(30 * x)) > 0.99


def test_the_rarest_of_many_categories_share_a_bin():
    codes = np.repeat(np.arange(400), np.where(np.arange(400) < 254, 30, 2))
    frame, y = pd.DataFrame({"label": codes.astype(str)}), np.where(codes < 254, codes % 2, 5)
    assert_allclose(HistGradientBoostingRegressor().fit(frame, y).predict(frame), y, atol=1e-3)


def test_max_features_offers_each_split_a_share_of_the_columns():
    X = np.random.default_rng(0).normal(size=(500, 4))
    stumps = {"max_iter": 400, "max_depth": 1, "learning_rate": 1e-4, "random_state": 0}
    model = HistGradientBoostingRegressor(max_features=0.5, **stumps).fit(X, X[:, 3])
    assert np.mean([tree.feature[0] == 3 for tree in model.trees_]) == pytest.approx(0.5, abs=0.07)


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged at learning_rate=50"):
        HistGradientBoostingRegressor(learning_rate=50).fit(*coarse(300)[:2])


def test_five_million_rows_fill_bins_of_equal_size():
    x = np.random.default_rng(0).permutation(5_100_000)
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=None, early_stopping=False)
    tree = model.fit(x[:, None], x).trees_[0]
    assert tree.n_node_samples[tree.is_leaf].tolist() == [20_000] * 255


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bins_follow_the_weights(form):
    x = np.arange(-10_000, 10_001.0)
    model = HistGradientBoostingClassifier(class_weight="balanced", early_stopping=False)
    X = form(x[:, None])
    assert model.fit(X, x > 9970).score(X, x > 9970) == 1
