import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from pyml_array import InputError, NotFittedError, load, save
from pyml_rnn import RNNClassifier, RNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*max_iter")
RNG = np.random.default_rng(0)
X = [RNG.normal(size=(n, 2)) * [1, 1000] + [0, 1e6] for n in RNG.integers(2, 12, 600)]
ORDER = np.array(["rises" if x[-1, 1] > x[-2, 1] else "falls" for x in X])
SUMS = [100 + 10 * x[:, 0].cumsum() for x in X]
QUICK = {"hidden_size": 16, "learning_rate_init": 0.01, "max_iter": 25, "random_state": 0}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cell": "gru", "num_layers": 2, "dropout": 0.1},
        {"cell": "plain", "bidirectional": True, "clip_norm": 1},
        {"cell": "peephole", "truncate": 6, "early_stopping": True},
        {"solver": "lbfgs"},
    ],
)
def test_a_classifier_learns_the_order_of_steps(options):
    model = RNNClassifier(**QUICK | options).fit(X[:450], ORDER[:450])
    assert model.score(X[450:], ORDER[450:]) > 0.85
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


@pytest.mark.parametrize("truncate", [None, 5])
def test_a_regressor_learns_a_running_sum_at_each_step(truncate):
    model = RNNRegressor(per_step=True, truncate=truncate, **QUICK)
    model.fit(X[:450], SUMS[:450], X_val=X[450:], y_val=SUMS[450:])
    predicted = model.predict(X[450:])
    assert [each.shape for each in predicted] == [each.shape for each in SUMS[450:]]
    assert model.score(X[450:], SUMS[450:]) == pytest.approx(model.best_validation_score_)
    assert model.best_validation_score_ > 0.97


def test_a_bidirectional_tagger_sees_the_future():
    x = RNG.integers(3, size=(300, 8))
    y = np.roll(x, -1, axis=1)
    model = RNNClassifier(per_step=True, bidirectional=True, **QUICK).fit(x, y)
    assert model.predict_proba(x).shape == (300, 8, 3)
    assert np.mean(model.predict(x)[:, :-1] == y[:, :-1]) > 0.98


@pytest.mark.parametrize(("per_step", "y"), [(False, [each[-1] for each in SUMS]), (True, SUMS)])
def test_a_weight_equals_repeating_a_sample(per_step, y):
    options = QUICK | {
        "per_step": per_step,
        "max_iter": 3,
        "dtype": "float64",
        "alpha": 0,
        "solver": "lbfgs",
    }
    weighted = RNNRegressor(**options).fit(X[:3], y[:3], [2, 0, 1])
    repeated = RNNRegressor(**options).fit([X[0], X[0], X[2]], [y[0], y[0], y[2]])
    assert_allclose(
        np.hstack(weighted.predict(X[:9])), np.hstack(repeated.predict(X[:9])), rtol=1e-7
    )


def test_saving_keeps_the_model_and_its_optimizer(tmp_path):
    model = RNNClassifier("gru", 5, bidirectional=True, random_state=0)
    save(model.partial_fit(X, ORDER, classes=["falls", "rises"]), tmp_path / "model")
    twins = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = model.partial_fit(X, ORDER).predict_proba(X)
    for twin in twins:
        assert_array_equal(twin.partial_fit(X, ORDER).predict_proba(X), expected)


def test_it_works_in_a_grid_search_and_takes_frames_by_name():
    frames = [pd.DataFrame(x, columns=["noise", "level"]) for x in X[:200]]
    search = GridSearchCV(RNNClassifier(**QUICK), {"max_iter": [1, 25]}, cv=2).fit(
        frames, ORDER[:200]
    )
    assert search.best_params_ == {"max_iter": 25}
    assert_array_equal(
        search.predict([each[["level", "noise"]] for each in frames]), search.predict(X[:200])
    )


@pytest.mark.parametrize(
    ("options", "x", "y", "message"),
    [
        ({}, [X[0], X[1][:0]], [0, 1], "X, sample 1, is empty"),
        ({}, [X[0], X[1][:, :1]], [0, 1], "X, sample 1, has 1 variable, but it must have 2"),
        ({}, [X[0], X[1] * np.nan], [0, 1], "X, sample 1, contains NaN"),
        ({}, [1, 2], [0, 1], "pass a list of one"),
        ({}, X, SUMS, "set per_step=True"),
        ({"per_step": True}, X[:2], [SUMS[0], SUMS[1][1:]], "y, sample 1, must have shape"),
        ({"per_step": True}, X[:2], [SUMS[0], SUMS[1] * np.nan], "y, sample 1, contains NaN"),
        ({"per_step": True}, X[:2], 3.0, "y has 0 samples"),
        ({}, [pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], [0, 1], "sample 1: column 'a'"),
        ({"cell": "rnn"}, X, ORDER, "cell must be one of"),
        ({"truncate": 3, "bidirectional": True}, X, ORDER, "truncate"),
    ],
)
def test_mistakes_are_named_and_leave_it_unfitted(options, x, y, message):
    model = RNNRegressor(**options)
    with pytest.raises(InputError, match=message):
        model.fit(x, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_missing_label_at_a_step_is_no_class():
    with pytest.raises(InputError, match="y, sample 0,"):
        RNNClassifier(per_step=True).fit([[1, 2, 3], [4, 5]], [["a", "b", np.nan], ["a", "b"]])


def test_targets_in_frames_go_by_name():
    y = [pd.DataFrame({"a": each, "b": -each}) for each in SUMS[:9]]
    model = RNNRegressor(per_step=True, max_iter=1, random_state=0)
    expected = model.fit(X[:9], y).loss_
    assert model.fit(X[:9], [*y[:8], y[8][["b", "a"]]]).loss_ == expected


def test_a_weight_counts_as_repeating_a_sequence_of_any_length():
    x, y = [np.ones(1), np.arange(7.0)], [np.ones(1), -np.arange(7.0)]
    options = {"solver": "sgd", "alpha": 1, "max_iter": 3, "dtype": "float64", "random_state": 0}
    weighted = RNNRegressor(per_step=True, **options).fit(x, y, [20, 1])
    repeated = RNNRegressor(per_step=True, **options).fit(x[:1] * 19 + x, y[:1] * 19 + y)
    assert_allclose(weighted.loss_curve_, repeated.loss_curve_)
