"""`evaluate`, `diagnose` and `column_importances`, against scikit-learn."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

from pyml_array import InputError, load, save
from pyml_easy import build, column_importances, diagnose, evaluate

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
NUMBERS = X @ [[3, 0], [1, 2], [0, 1], [0, 0]] + RNG.normal(size=(300, 2))
LABELS = np.array(["low", "mid", "top"])[np.digitize(NUMBERS[:, 0], [-1, 1])]
FLAGS = (NUMBERS > 0.5).astype(int)


class Fixed:
    """Gives the answers that it was made with."""

    def __init__(self, answers, **members):
        self.answers, self.members = np.array(answers, float), members

    def predict(self, X):
        return self.answers

    def parts(self):
        return self.members.items()


class Chances:
    def __init__(self, classes, shares):
        self.classes_, self.shares = np.array(classes), np.array(shares)

    def predict(self, X):
        return self.classes_[self.shares.argmax(axis=1)]

    def predict_proba(self, X):
        return self.shares


def column(evaluation, figure):
    return [figures[figure] for figures in evaluation.outputs.values()]


@settings(max_examples=25)
@given(st.integers(2, 6), st.integers(1, 40), st.integers(0, 2**32))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_classes_agree_with_scikit_learn(size, rows, seed):
    rng, classes = np.random.default_rng(seed), np.array(list("abcdef"[:size]))
    model = Chances(classes, rng.dirichlet(np.ones(size), rows))
    y, predicted = rng.choice(classes, rows), model.predict(None)
    found = evaluate(model, np.zeros((rows, 1)), y)
    assert found.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "cross_entropy": metrics.log_loss(y, model.shares, labels=classes),
        }
    )
    expected = metrics.precision_recall_fscore_support(
        y, predicted, beta=0.5, labels=classes, average=None
    )
    for figure, values in zip(("precision", "recall", "f0.5", "rows"), expected, strict=True):
        assert_allclose(column(found, figure), values)
    matrix = metrics.confusion_matrix(y, predicted, labels=classes)
    assert_array_equal(found.confusion.matrix, matrix)
    assert found.statistics["wrong"] == found.errors.wrong == rows - matrix.trace()
    assert found.statistics["low_probabilities"] == found.errors.low_probabilities
    assert_array_equal(found.results.prediction, predicted)
    assert_array_equal(found.results.probability_b, model.shares[:, 1])


def test_two_classes_have_an_area_and_a_model_without_probabilities_no_loss():
    model = LogisticRegression().fit(X, FLAGS[:, 0])
    area = metrics.roc_auc_score(FLAGS[:, 0], model.decision_function(X))
    assert evaluate(model, X, FLAGS[:, :1]).statistics["roc_auc"] == pytest.approx(area)
    found = evaluate(RidgeClassifier().fit(X, LABELS), X, list(LABELS))
    assert list(found.metrics) == ["accuracy", "balanced_accuracy"]
    assert found.errors.class_accuracy == pytest.approx(found.metrics["accuracy"])


@pytest.mark.parametrize(
    "model", [MultiOutputClassifier(LogisticRegression()), KNeighborsClassifier(15)]
)
def test_flags(model):
    model.fit(X[:200], FLAGS[:200])
    y, raised = FLAGS[200:], model.predict(X[200:])
    found = evaluate(model, X[200:], pd.DataFrame(y, columns=["hot", "wet"]))
    shares = np.column_stack([each[:, 1] for each in model.predict_proba(X[200:])])
    assert (found.task, list(found.outputs)) == ("flags", ["hot", "wet"])
    assert found.metrics == pytest.approx(
        {
            "accuracy": 1 - metrics.hamming_loss(y, raised),
            "exact_match": metrics.accuracy_score(y, raised),
            "cross_entropy": metrics.log_loss(y.ravel(), shares.ravel().clip(1e-15, 1 - 1e-15)),
        },
        rel=1e-4,
    )
    counts = metrics.multilabel_confusion_matrix(y, raised)
    assert_array_equal(column(found, "false_positives"), counts[:, 0, 1])
    assert_array_equal(found.errors.false_negatives, counts[:, 1, 0])
    pooled = metrics.fbeta_score(y, raised, beta=0.5, average="micro")
    assert found.statistics["f0.5"] == pytest.approx(pooled)
    assert_array_equal(found.results.probability_wet, shares[:, 1])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e9), (1e-9, 0)])
def test_several_outputs(scale, shift):
    y = NUMBERS * scale + shift
    model = LinearRegression().fit(X, y)
    found, predicted = evaluate(model, X, y), model.predict(X)
    assert found.metrics == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(y, predicted),
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        },
        rel=1e-9,
        abs=0,
    )
    assert_allclose(found.statistics["total_rmse"] ** 2, metrics.mean_squared_error(y, predicted))
    assert_allclose(column(found, "max_error"), np.abs(y - predicted).max(axis=0))
    assert_allclose(found.baseline["rmse"], y.std(axis=0).mean())
    assert_allclose(found.results.error_y1, (predicted - y)[:, 1])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (LinearRegression().fit(X, NUMBERS), NUMBERS[:, 0], r"shape \(300,\).*shape \(300, 2\)"),
        (LinearRegression().fit(X, NUMBERS), NUMBERS[:9], "y has shape"),
        (LinearRegression().fit(X, NUMBERS), None, "needs X and y"),
        (RidgeClassifier().fit(X, LABELS), FLAGS[:, 0], "text never equals a number"),
        (RidgeClassifier().fit(X, FLAGS[:, 0]), FLAGS, "y has shape"),
        (KNeighborsClassifier().fit(X, FLAGS), FLAGS[:, 0], "y has shape"),
        (Fixed(np.full(300, np.nan)), NUMBERS[:, 0], "the model's answers"),
        ("forest", LABELS, "must be from build, or a fitted estimator"),
    ],
)
def test_mistakes_are_named(model, y, message):
    with pytest.raises(InputError, match=message):
        evaluate(model, X, y)


def test_results_point_at_their_rows(homes):
    homes.loc[::7, "price"] = np.nan
    model = build(homes, "price", "linear", test=0.25)
    for results in model.evaluation.results, evaluate(model, homes).results:
        assert_array_equal(results.truth, homes.price.iloc[results.index])
    assert_allclose(results.prediction, model.predict(homes)[results.index], rtol=1e-6)
    assert evaluate(model) is model.evaluation


def test_a_class_that_training_never_saw_keeps_its_name(homes):
    model = build(homes, "kind", "linear")
    found = evaluate(model, homes.assign(kind=["barn", 7, *homes.kind[2:]]))
    assert list(found.results.truth[:2]) == ["barn", 7]
    assert found.outputs["barn"]["false_negatives"] == found.confusion.matrix[-1].sum() == 1
    assert found.errors.class_accuracy == pytest.approx(found.metrics["accuracy"])


def test_test_rows_are_neither_saved_nor_pickled(homes, tmp_path):
    many = pd.concat([homes] * 100)
    small, large = (build(homes, "price", "linear", test=rows) for rows in (homes, many))
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100
    save(large, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(large)):
        assert copy.evaluation == large.evaluation
        with pytest.raises(InputError, match="holds no test rows"):
            diagnose(copy)


def test_diagnose_marks_members_that_beat_their_own_parent():
    inner = Fixed([3, 3], near=Fixed([2, 2]), far=Fixed([4, 4]))
    tree = diagnose(Fixed([1, 1], inner=inner, exact=Fixed([0, 0])), X[:2], [0, 0])
    assert [(at, n.name, n.metrics["mae"], n.beats_parent) for at, n in tree.walk()] == [
        (0, "Fixed", 1, False),
        (1, "inner", 3, False),
        (2, "near", 2, True),
        (2, "far", 4, False),
        (1, "exact", 0, True),
    ]
    assert "\n    near *" in str(tree)


def test_a_member_may_know_fewer_classes_or_only_their_numbers():
    model = Chances(["a", "b", "c"], [[0.4, 0.3, 0.3], [0.3, 0.3, 0.4]])
    shares = [[0.9, 0.1], [0.2, 0.8]]
    model.parts = lambda: [("few", Chances(["a", "c"], shares)), ("coded", Chances([0, 2], shares))]
    for member in diagnose(model, X[:2], ["a", "c"]).members:
        assert member.metrics["cross_entropy"] == pytest.approx(-np.log([0.9, 0.8]).mean())
        assert member.beats_parent


def test_diagnose_opens_the_networks_of_each_target(homes):
    model = build(homes, ["price", "kind"], "mlp", test=0.25)
    for target, tree in diagnose(model).items():
        assert tree.metrics == model.models[target].evaluation.metrics
        assert len({member.errors.total_rmse for member in tree.members}) > 1


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_importances_agree_with_scikit_learn(form):
    table = form(X.copy())
    model = LinearRegression().fit(table, NUMBERS[:, 0])
    found = column_importances(model, table, NUMBERS[:, 0], repeats=80)
    expected = permutation_importance(
        LinearRegression().fit(X, NUMBERS[:, 0]),
        X,
        NUMBERS[:, 0],
        scoring="neg_root_mean_squared_error",
        n_repeats=80,
        random_state=0,
    )
    names = sorted(found.mean)
    assert_allclose([found.mean[n] for n in names], expected.importances_mean, 0.03, 0.002)
    assert_allclose([found.spread[n] for n in names], expected.importances_std, 0.3, 0.002)
    assert list(found.mean)[:2] == names[:2]
    assert_array_equal(np.asarray(table), X)


def test_a_column_that_was_only_learnt_by_heart_does_not_matter(homes):
    homes["noise"] = np.random.default_rng(0).normal(size=len(homes))
    model = build(homes.assign(big=homes.area > 100), "big", "tree", drop=["price"], test=0.4)
    found = column_importances(model, metric="accuracy")
    assert found.mean["area"] > 0.3
    assert abs(found.mean["noise"]) < 0.05
    assert found == column_importances(model, metric="accuracy")
    with pytest.raises(InputError, match="metric must be one of 'accuracy'"):
        column_importances(model, metric="mae")


def test_the_command(pyml, homes):
    homes.insert(0, "tag", [f"=A{row}" for row in range(len(homes))])
    homes.to_csv("homes.csv", index=False)
    homes.loc[0, "price"] = np.nan
    homes.loc[1, ["price", "kind"]] = np.nan
    homes.to_csv("later.csv", index=False)
    assert not pyml("fit homes.csv --target price --target kind --model linear -o m").status
    line = "evaluate m later.csv --details --diagnose --importances -o rows.csv --keep tag"
    assert all(word in pyml(line).out for word in ("max_error", "no members", "Shuffling"))
    price = pyml(line, "--json").json["targets"]["price"]
    assert next(iter(price["column_importances"]["mean"])) == "area"
    assert price["diagnosis"]["metrics"] == price["metrics"]
    first, second, *_ = rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert (len(rows), first["tag"], first["truth_price"]) == (119, "'=A0", "")
    assert (second["row"], float(second["truth_price"])) == ("3", homes.price[2])
    assert first["correct_kind"] in ("True", "False")
    for wrong, message in (
        ("--keep tag", "--keep needs -o"),
        ("--report later.csv", "overwrite an input"),
        ("-o same --report ./same", "two of the outputs"),
    ):
        refused = pyml(f"evaluate m later.csv {wrong}")
        assert (refused.status, message in refused.err) == (2, True)


@pytest.mark.parametrize("rows", [2, 7, 100, 299, 300])
@pytest.mark.parametrize("origin", [0, 1e9])
def test_the_baseline_is_the_best_constant_and_no_constant_beats_it(rows, origin):
    y = NUMBERS[:rows] + origin
    means, medians = (np.tile(centre(y, axis=0), (rows, 1)) for centre in (np.mean, np.median))
    mae, rmse = metrics.mean_absolute_error(y, medians), metrics.root_mean_squared_error(y, means)
    for constant in means, medians:
        found = evaluate(Fixed(constant), X[:rows], y)
        assert found.baseline == pytest.approx({"mae": mae, "rmse": rmse, "r2": 0}, rel=1e-9)
        assert "does no better" in found.notes[-1]


def test_the_baseline_of_a_built_model_comes_from_the_training_rows():
    frame = pd.DataFrame({"x": X[:, 0], "y": NUMBERS[:, 0]})
    known, y = frame["y"][:200], frame["y"][200:]
    found = build(frame[:200], "y", "linear", test=frame[200:]).evaluation
    assert found.baseline == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(y, [known.median()] * 100),
            "rmse": metrics.root_mean_squared_error(y, [known.mean()] * 100),
            "r2": metrics.r2_score(y, [known.mean()] * 100),
        }
    )


def test_adding_to_the_errors_leaves_the_evaluation_alone():
    found = evaluate(Fixed([1, 2, 4]), X[:3], [1, 2, 3.0])
    found.errors.add([0], [100])
    assert found.errors.max_error == [1]
