"""What holds for trees, forests and boosting alike."""

import copy
import pickle
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pyml_trees as trees
from pyml_array import InputError, load, save, set_threads
from pyml_array.schema import UnseenCategoryWarning

FOREST, BOOSTING = (
    {"n_estimators": 15},
    {"max_iter": 15, "min_samples_leaf": 1, "learning_rate": 0.5},
)
KINDS = [
    trees.DecisionTreeClassifier,
    trees.DecisionTreeRegressor,
    partial(trees.RandomForestClassifier, **FOREST),
    partial(trees.RandomForestRegressor, **FOREST),
    partial(trees.HistGradientBoostingClassifier, **BOOSTING),
    partial(trees.HistGradientBoostingRegressor, **BOOSTING),
]


@pytest.fixture(params=KINDS, ids=lambda kind: type(kind()).__name__)
def model(request):
    return request.param(random_state=0)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def houses(rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "kind": rng.choice(np.array(["flat", "house", "villa", None]), rows),
            "street": pd.Categorical(rng.integers(90, size=rows)),
            "area": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "sold": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(99, size=rows), "D"),
        }
    )
    signs = frame.kind.isna(), frame.street.astype(int) % 2 == 1, frame.area.isna()
    return frame, np.sum(signs, axis=0)


@pytest.mark.parametrize(
    "x",
    [
        1.7e9 + np.arange(4),
        1e-9 * np.arange(4),
        1 + np.arange(4) * 2.0**-52,
        np.array([-1.7e308, -1e308, 1.6e308, 1.7e308]),
    ],
)
def test_close_values_are_told_apart(model, x, tmp_path):
    X, y = x[:, None], [0, 0, 1, 1]
    if hasattr(model, "bootstrap"):
        model.set_params(bootstrap=False)
    save(model.fit(X, y), tmp_path / "model")
    assert model.trees_[0].node_count == 3
    for fitted in model, load(tmp_path / "model"):
        assert_allclose(fitted.predict(X), y, atol=1e-3)


def test_frames_with_text_gaps_and_dates_need_no_preparation(model, tmp_path):
    frame, y = houses()
    model.fit(frame[:1200], y[:1200])
    assert model.score(frame[1200:], y[1200:]) > 0.93
    assert model.feature_importances_.argmin() == 3
    expected = answers(model, frame)
    save(model, tmp_path / "model")
    for same in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_array_equal(answers(same, frame), expected)
        assert_array_equal(same.feature_importances_, model.feature_importances_)
    shuffled = pl.from_pandas(frame.astype({"street": int}).iloc[:, ::-1].assign(note="x"))
    assert_array_equal(answers(model, shuffled), expected)
    with pytest.warns(UnseenCategoryWarning, match="'barn' .1,500 rows"):
        unseen = answers(model, frame.assign(kind="barn"))
    assert_array_equal(unseen, answers(model, frame.assign(kind=None)))
    with pytest.raises(InputError, match="'area' is missing"):
        model.predict(frame.drop(columns="area"))


@pytest.mark.parametrize("wish", [[0], [True, False], ["x0"]])
def test_lists_and_arrays_can_hold_categories(model, wish):
    rows, y = [["red", 1.0], ["blue", 1.0], [None, 1.0], ["nan", 1.0]] * 20, [0, 1, 1, 0] * 20
    model.set_params(categorical_features=wish).fit(rows, y)
    assert_allclose(model.predict(np.array(rows, object)), y, atol=1e-3)


def test_gaps_that_training_never_saw_go_with_the_majority(model):
    X, y = np.arange(100.0)[:, None], np.arange(100) < 20
    assert_allclose(model.fit(X, y).predict([[np.nan]]), 0, atol=1e-3)
    assert_allclose(model.fit(-X, y).predict([[np.nan]]), 0, atol=1e-3)


def test_sparse_input_stays_sparse(model, peak_bytes):
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 100_000), density=5e-5, rng=rng, format="csr")
    y = rng.integers(2, size=4000)
    X = sparse.hstack([X, y[:, None]], format="csr")
    if hasattr(model, "bootstrap"):
        model.set_params(max_features=None)
    model.fit(X[:50], y[:50]).predict(X[:50])  # compiling takes memory too
    peak = peak_bytes(lambda: model.fit(X, y).predict(X))
    assert model.score(X, y) > 0.99
    assert peak < 4000 * 100_000 / 3  # a byte for each cell would be three times that


def test_the_number_of_threads_changes_nothing(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 30))
    y = np.digitize(X[:, 0] * X[:, 29] + rng.normal(size=len(X)), [0, 1])
    X.setflags(write=False)
    results = []
    try:
        for threads in 1, 3:
            set_threads(threads)
            results.append(answers(model.fit(X, y), X))
    finally:
        set_threads(None)
    assert_array_equal(*results)


@pytest.mark.parametrize(
    "endless",
    [
        trees.RandomForestRegressor(10**5, min_samples_leaf=500),
        trees.HistGradientBoostingRegressor(max_iter=10**7, early_stopping=False),
    ],
)
def test_ctrl_c_stops_all_threads_and_keeps_the_earlier_model(endless, assert_stops_on_ctrl_c):
    X = np.random.default_rng(0).normal(size=(20_000, 20))
    size = "n_estimators" if hasattr(endless, "bootstrap") else "max_iter"
    vars(endless).update(
        vars(copy.copy(endless).set_params(**{size: 2}).fit(X, X[:, 0]))
        | {size: getattr(endless, size)}
    )
    before = endless.predict(X)
    assert_stops_on_ctrl_c(lambda: endless.fit(X, X[:, 1]))
    busy = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - busy < 0.25
    assert_array_equal(endless.predict(X), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1.0], [np.inf]]}, "infinity at row 1"),
        ({"X": sparse.csr_array([[np.nan], [np.inf]])}, "infinity at row 1"),
        ({"X": [["a"], ["b"]]}, "must hold numbers"),
        ({"y": [0, np.nan]}, "NaN"),
        ({"y": [0]}, r"shape \(2,\)"),
        ({"sample_weight": [1, -1]}, "negative at row 1"),
        ({"max_depth": 0}, "max_depth"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf"),
        ({"max_features": "auto"}, "max_features"),
        ({"categorical_features": [1]}, "position from 0 to 0"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model_unfitted(model, change, message):
    arguments = {"X": [[1.0], [2.0]], "y": [0, 1], "sample_weight": None}
    model.set_params(**{name: change[name] for name in change if name not in arguments})
    with pytest.raises(InputError, match=message):
        model.fit(**{name: change.get(name, usual) for name, usual in arguments.items()})
    assert not hasattr(model, "n_features_in_")


@pytest.fixture(scope="module")
def fitted():
    frame, y = houses(400)
    return frame, [kind(random_state=0).fit(frame, y) for kind in KINDS]


@settings(max_examples=300)
@given(data=st.data())
def test_altered_trees_are_refused_or_stay_within_their_memory(fitted, data):
    frame, models = fitted
    model = data.draw(st.sampled_from(models))
    saved, arrays = model.to_saved(), model.trees_.to_saved()
    name = data.draw(st.sampled_from(sorted(arrays)))
    odd = data.draw(st.sampled_from([-2, -1, 0, 1, 3, 64, 1000, 2**31, np.nan, None]))
    array = np.array(arrays[name], np.result_type(arrays[name], np.array(odd or 0)))
    if odd is None:
        array = array.ravel()[1:]
    else:
        array.flat[data.draw(st.integers(0, array.size - 1))] = odd
    try:
        saved["learnt"]["trees_"] = type(model.trees_).from_saved(arrays | {name: array[()]})
        altered = type(model).from_saved(saved)
    except InputError:
        return
    assert len(altered.predict(frame)) == len(frame)
