import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDRegressor
from sklearn.svm import LinearSVC

from pyml_array import InputError, load, save
from pyml_easy import build, evaluate

pytestmark = pytest.mark.filterwarnings("error")


def quick(frame, target="price", **options):
    return build(frame, target, LinearRegression(), **options)


def test_an_estimator_decides_the_task_and_starts_afresh(homes):
    assert quick(homes, "rooms").task == "regression"
    warm = SGDRegressor(warm_start=True, max_iter=1, tol=None, random_state=0)
    fresh = build(homes, "price", warm).predict(homes)
    warm.fit(np.ones((9, 4)), np.full(9, 1e6))
    assert_array_equal(build(homes, "price", warm).predict(homes), fresh)


def test_columns_are_matched_by_name(homes):
    model = build(homes, "price")
    reordered = homes[["kind", "rooms", "area"]].assign(note="anything")
    assert_array_equal(model.predict(reordered), model.predict(homes))
    with pytest.raises(InputError, match="'area'"):
        model.predict(homes.drop(columns="area"))


def test_an_unseen_category_predicts_with_one_warning(homes):
    model = build(homes, "price")
    with pytest.warns(UserWarning, match=r"'kind'.*'barn' \(3 rows\)") as caught:
        barn = model.predict(homes[:3].assign(kind="barn"))
    assert len(caught) == 1
    assert np.all(model.predict(homes[:3].assign(kind="flat")) < barn)
    assert np.all(barn < model.predict(homes[:3].assign(kind="house")))


def test_a_class_seen_once_is_learnt_and_never_tested(homes):
    homes.loc[7, "kind"] = "barn"
    model = build(homes, "kind", test=0.2)
    assert model.classes_.tolist() == ["barn", "flat", "house"]
    assert model.evaluation.metrics["balanced_accuracy"] > 0.9


@pytest.mark.parametrize("target", ["price", "kind"])
def test_polars_saving_and_pickling_change_nothing(homes, target, tmp_path):
    model = build(homes, target, test=0.2)
    save(model, tmp_path / "model.pyml")
    copies = load(tmp_path / "model.pyml"), pickle.loads(pickle.dumps(model))
    for other in (*copies, build(pl.from_pandas(homes), target, test=0.2)):
        assert_array_equal(other.predict(pl.from_pandas(homes)), model.predict(homes))
        assert other.evaluation == model.evaluation


def test_the_seed_decides_the_model_and_the_frame_is_left_alone(homes):
    before = homes.copy()
    first, other = (build(homes, "price", random_state=seed).predict(homes) for seed in (0, 1))
    assert_array_equal(build(homes, "price").predict(homes), first)
    assert not np.array_equal(first, other)
    pd.testing.assert_frame_equal(homes, before)


def test_regression_figures_match_scikit_learn(homes):
    train, test = homes[:80], homes[80:]
    result = evaluate(quick(train), test)
    X = pd.get_dummies(homes.drop(columns="price"), drop_first=True)
    predicted = LinearRegression().fit(X[:80], train.price).predict(X[80:])
    median, mean = np.full(40, train.price.median()), np.full(40, train.price.mean())
    for figures, for_mae, for_rest in (
        (result.metrics, predicted, predicted),
        (result.baseline, median, mean),
    ):
        expected = {
            "mae": metrics.mean_absolute_error(test.price, for_mae),
            "rmse": metrics.root_mean_squared_error(test.price, for_rest),
            "r2": metrics.r2_score(test.price, for_rest),
        }
        assert figures == pytest.approx(expected, rel=1e-4)


def test_classification_figures_match_scikit_learn(homes):
    train, test = homes[:70], homes[70:]
    model = build(train, "rooms", LogisticRegression(), test=test)
    predicted = model.predict(test)
    assert model.evaluation.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(test.rooms, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(test.rooms, predicted),
            "cross_entropy": metrics.log_loss(test.rooms, np.float32(model.predict_proba(test))),
        },
        rel=1e-5,
    )
    assert model.evaluation.baseline["accuracy"] == np.mean(test.rooms == train.rooms.mode()[0])


def test_a_class_that_training_never_saw_counts_as_wrong(homes):
    model = build(homes, "kind", LinearSVC())
    result = evaluate(model, homes[:4].assign(kind="barn"))
    assert result.metrics == {"accuracy": 0, "balanced_accuracy": 0}
    assert "'barn'" in str(result)
    assert "no better than the baseline" in str(result)
    with pytest.raises(InputError, match="no probabilities"):
        model.predict_proba(homes)


def test_evaluating_on_training_rows_is_pointed_out(homes):
    model = quick(homes[:80])
    assert "About 100% of these rows" in str(evaluate(model, homes[:80]))
    assert "About 50% of these rows" in str(evaluate(model, homes[40:]))
    assert "training table" not in str(evaluate(model, homes[80:]))


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], [0.0, 1.0]])
def test_answers_come_in_the_targets_own_values(homes, labels):
    frame = homes.assign(big=np.array(labels)[(homes.area > 100).astype(int)])
    model = build(frame, "big")
    assert model.classes_.tolist() == labels
    assert np.mean(model.predict(frame) == frame.big) > 0.95
    probabilities = model.predict_proba(frame)
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(frame))


@pytest.mark.parametrize(
    ("target", "options", "task"),
    [
        ("price", {}, "regression"),
        ("kind", {}, "classification"),
        ("rooms", {}, "classification"),
        ("rooms", {"task": "regression"}, "regression"),
    ],
)
def test_the_task_is_inferred_and_said(homes, target, options, task):
    model = build(homes, target, "linear", **options)
    assert model.task == task
    assert f"Task: {task} of {target!r}" in model.notes[0]


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        ("Unnamed: 0", np.arange(120), True),
        ("ticket", 50_001 + np.arange(120)[::-1], True),
        ("PassengerId", np.arange(120) ** 2, True),
        ("order no.", 7 + np.arange(120) ** 2, True),
        ("owner", [f"owner {row}" for row in range(120)], True),
        ("ID_client", np.arange(120) ** 2, True),
        ("CUSTOMERID", np.arange(120) ** 2, True),
        ("pupil", 101 + np.arange(120), True),
        ("country", "France", True),
        ("comment", None, True),
        ("paid", 7 + np.arange(120) ** 2, False),
        ("year", 1900 + np.arange(120), False),
        ("store_id", np.arange(120) % 5, False),
    ],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_columns_that_cannot_help_are_named_and_left_out(homes, name, values, left_out, copies):
    model = quick(pd.concat([homes.assign(**{name: values})] * copies))
    assert (name not in model.inputs) == left_out
    assert any(note.startswith(f"Left out {name!r}") for note in model.notes) == left_out


def test_the_user_has_the_last_word_on_columns(homes):
    frame = homes.assign(id=np.arange(120), junk=[[1]] * 120)
    model = quick(frame, " PRICE", use=["id"], drop=["Area", "junk"], categorical="rooms")
    assert model.inputs == {"rooms": "category", "kind": "category", "id": "number"}
    shops = homes.assign(shop_id=np.arange(120) % 30)
    assert quick(shops, use=["shop_id"]).inputs["shop_id"] == "category"


def test_rows_without_a_target_are_named_and_left_out(homes):
    homes.loc[[4, 9], "price"] = np.nan
    model = quick(homes)
    assert model.training_rows == evaluate(model, homes).rows == 118
    assert model.notes[0].endswith("5, 10.")
    assert len(model.predict(homes)) == 120


@pytest.mark.parametrize("rows", [2, 3, 5, 9])
def test_tiny_tables_train(rows):
    frame = pd.DataFrame({"x": np.arange(rows), "y": 2.5 * np.arange(rows)})
    assert np.all(np.diff(build(frame, "y").predict(frame)) > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prise"}, "Did you mean 'price'"),
        ({"drop": ["room"]}, "Did you mean 'rooms'"),
        ({"drop": ["price"]}, "can't also be dropped"),
        ({"drop": ["area", "rooms", "kind"]}, "no column is left"),
        ({"target": "kind", "task": "regression"}, "'kind' must hold numbers, but row 1"),
        ({"task": "classification"}, "too many to learn as classes"),
        ({"task": "ranking"}, "task must be one of"),
        ({"model": "oracle"}, "model must be one of"),
        ({"model": LinearRegression}, "an estimator with fit and predict"),
        ({"model": LinearRegression(), "hidden": [3]}, "own networks"),
        ({"activation": "wiggle"}, "activation"),
        ({"time": "kind"}, "'kind' must hold dates"),
        ({"test": 1.5}, "between 0 and 1"),
        ({"test": pd.DataFrame({"area": [1]})}, "'rooms'"),
        ({"random_state": -1}, "random_state"),
        ({"frame": pd.DataFrame({"x": [1, 2], "price": [3, 3]})}, "nothing to learn"),
        ({"frame": pd.DataFrame({"x": [], "price": []})}, "no row has a value"),
    ],
)
def test_mistakes_are_named(homes, options, message):
    with pytest.raises(InputError, match=message):
        build(**{"frame": homes, "target": "price"} | options)


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
def test_trees_choose_settings_that_do_not_fit_noise(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 4)), columns=list("abcy"))
    assert build(frame[:500], "y", model, test=frame[500:]).evaluation.metrics["r2"] > -0.06


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
@pytest.mark.parametrize("target", [[1.5, 2.5, 7.1], ["a", "b", "b"]])
def test_trees_learn_from_three_rows(model, target):
    frame = pd.DataFrame({"x": [1.5, 2.0, 9.0], "y": target})
    assert len(build(frame, "y", model).predict(frame)) == 3
