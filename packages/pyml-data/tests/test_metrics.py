import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import pyml_data as D
from pyml_array import InputError

quick = settings(max_examples=60)
weighted = pytest.mark.parametrize("is_weighted", [False, True])
LABELS = [np.arange(4), np.array([-7, 0, 3, 10**12]), np.array(list("dcba")), np.arange(4.0)]


def weights_for(rows, is_weighted):
    return np.random.default_rng(9).integers(4, size=rows) / 3 if is_weighted else None


@weighted
@pytest.mark.parametrize("names", LABELS, ids=str)
def test_label_metrics_agree_with_scikit_learn(names, is_weighted):
    rng, w = np.random.default_rng(0), weights_for(300, is_weighted)
    truth, predicted = names[rng.integers(3, size=300)], names[rng.integers(1, 4, size=300)]
    assert_allclose(
        D.accuracy(truth, predicted, w), metrics.accuracy_score(truth, predicted, sample_weight=w)
    )
    with pytest.warns(UserWarning, match="not in y_true"):
        balanced = metrics.balanced_accuracy_score(truth, predicted, sample_weight=w)
    assert_allclose(D.balanced_accuracy(truth, predicted, w), balanced)
    counts = D.ConfusionMatrix(truth, predicted, w)
    assert_allclose(counts.matrix, metrics.confusion_matrix(truth, predicted, sample_weight=w))
    for average in (None, "macro", "weighted", "micro"):
        expected = metrics.precision_recall_fscore_support(
            truth, predicted, beta=0.5, average=average, sample_weight=w, zero_division=0
        )
        ours = [counts.precision(average=average), counts.recall(average=average)]
        assert_allclose([*ours, counts.f_score(beta=0.5, average=average)], expected[:3])


@weighted
@pytest.mark.parametrize("shape", [(70_000,), (50, 3)])
def test_regression_metrics_agree_with_scikit_learn_near_1e9(shape, is_weighted):
    rng, w = np.random.default_rng(0), weights_for(shape[0], is_weighted)
    truth = 1e9 + rng.normal(size=shape)
    predicted = truth + rng.normal(size=shape) / 2
    for ours, theirs in [
        (D.mae, metrics.mean_absolute_error),
        (D.mse, metrics.mean_squared_error),
        (D.rmse, metrics.root_mean_squared_error),
        (D.r2, metrics.r2_score),
    ]:
        expected = theirs(truth - 1e9, predicted - 1e9, sample_weight=w)
        assert_allclose(ours(truth, predicted, w), expected, rtol=1e-11)


def test_small_types_do_not_wrap_and_a_column_is_a_vector():
    assert D.mae(np.uint8([0, 200]), np.uint8([200, 0])) == 200
    assert D.mse([2, 4, 9], [[2], [4], [9]]) == 0
    assert (D.r2([0.1] * 3, [0.1] * 3), D.r2([0.1] * 3, [0.1, 0.1, 0.2])) == (1, 0)


@weighted
@pytest.mark.parametrize("classes", [2, 4])
def test_probability_metrics_agree_with_scikit_learn(classes, is_weighted):
    rng, w = np.random.default_rng(1), weights_for(200, is_weighted)
    truth, chances = LABELS[2][rng.integers(classes, size=200)], rng.dirichlet([1] * classes, 200)
    chances[:9] = np.eye(classes)[0]
    scores = chances[:, 1] if classes == 2 else chances
    loss = metrics.log_loss(truth, chances, sample_weight=w)
    area = metrics.roc_auc_score(truth, scores, sample_weight=w, multi_class="ovr")
    flags = pd.get_dummies(truth).to_numpy()
    for given_as in (scores, chances):
        assert_allclose(D.cross_entropy(truth, given_as, w), loss)
        assert_allclose(D.roc_auc(truth, given_as, w), area)
    assert_allclose(D.cross_entropy(flags, chances, w), loss)
    backwards = np.unique(truth)[::-1]
    assert_allclose(D.cross_entropy(truth, chances[:, ::-1], w, labels=backwards), loss)
    assert_allclose(
        D.average_precision(flags, chances, w),
        metrics.average_precision_score(flags, chances, sample_weight=w),
    )


@quick
@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3), st.integers(0, 3)), max_size=30))
def test_ranking_metrics_with_ties_and_weights(rows):
    truth, scores, w = map(np.array, zip(*rows, (True, 0, 1), (False, 1, 2), strict=True))
    repeated = truth.repeat(w), scores.repeat(w)
    gaps = np.subtract.outer(repeated[1][repeated[0]], repeated[1][~repeated[0]])
    precision = metrics.average_precision_score(*repeated)
    for arguments in (repeated, (truth, scores, w)):
        assert_allclose(D.roc_auc(*arguments), np.mean(np.sign(gaps) + 1) / 2, atol=1e-15)
        assert_allclose(D.average_precision(*arguments), precision)
    assert_allclose(D.roc_curve(*repeated), metrics.roc_curve(*repeated, drop_intermediate=False))
    assert_allclose(metrics.auc(*D.roc_curve(truth, scores, w)[:2]), D.roc_auc(*repeated))


@weighted
def test_many_rows_on_two_threads_and_the_input_is_unchanged(is_weighted):
    rng, w = np.random.default_rng(2), weights_for(60_000, is_weighted)
    truth = rng.integers(2, size=60_000)
    scores = truth + rng.normal(size=60_000)
    before = scores.copy()
    expected = metrics.roc_auc_score(truth, scores, sample_weight=w)
    assert_allclose(D.roc_auc(truth, scores, w), expected, rtol=1e-12)
    assert_array_equal(scores, before)


@pytest.mark.parametrize("spread", [1e-15, 1e-11, 1])
def test_weighted_scores_that_differ_only_in_their_last_bits(spread):
    rng = np.random.default_rng(0)
    truth, w = rng.integers(2, size=3000), rng.random(3000)
    scores = (1 + spread * rng.normal(size=3000)) * rng.choice([-1, 0, 1], 3000)
    expected = metrics.roc_auc_score(truth, scores, sample_weight=w)
    assert_allclose(D.roc_auc(truth, scores, 1e300 * w), expected, rtol=1e-12)


def test_r2_when_the_first_row_is_far_out():
    truth = np.append(1e9, np.sin(np.arange(99_999)))
    assert_allclose(D.r2(truth, truth / 2), metrics.r2_score(truth, truth / 2), rtol=1e-13)


@pytest.mark.parametrize("seed", range(6))
def test_tied_scores_in_any_row_order(seed):
    order = np.random.default_rng(seed).permutation(5)
    truth, scores = np.array([1, 0, 1, 0, 0])[order], np.array([0.8, 0.8, 0.4, 0.4, 0.4])[order]
    assert_allclose([D.roc_auc(truth, scores), D.average_precision(truth, scores)], [7 / 12, 0.45])
    assert_allclose([D.roc_auc(truth, [1] * 5), D.average_precision(truth, [1] * 5)], [0.5, 0.4])


@pytest.mark.parametrize(
    "kind", [list, pd.Series, pl.Series, lambda v: pd.Series(v, dtype="category")]
)
@pytest.mark.parametrize("pair", [("no", "yes"), (-1, 1), (False, True), (0.0, 1.0), (1.0, 2.0)])
def test_labels_of_any_kind(kind, pair):
    truth = kind([pair[k] for k in (0, 0, 1, 1)])
    assert D.roc_auc(truth, pd.Series([0.1, 0.4, 0.35, 0.8])) == 0.75
    assert D.accuracy(truth, [pair[0]] * 4) == 0.5
    assert D.ConfusionMatrix(truth, truth)[pair[1], pair[1]] == 2


@pytest.mark.parametrize(
    ("metric", "arguments", "cause"),
    [
        (D.roc_auc, (["no"] * 3, [1, 2, 3]), "only the class 'no'"),
        (D.roc_auc, ([1, 1], [1, 2]), "only the class '1'"),
        (D.roc_auc, ([0, 1, 2], [1, 2, 3]), "a column for each"),
        (D.roc_auc, ([0, 1], [np.nan, 2]), "y_score contains NaN .* row 0"),
        (D.roc_auc, ([0, np.nan, 1], [1, 2, 3]), "y_true contains NaN .* row 1"),
        (D.roc_auc, ([0, 1], [1, 2], [0, 1]), "0 for a whole class"),
        (D.roc_auc, ([0, 1, 1], [1, 2, 3], np.array([1, -1, 3.0])), "negative at row 1"),
        (D.roc_auc, ([0, 1], [1, 2], np.array([1, np.inf])), "infinity at row 1"),
        (D.roc_auc, ([0, 1], [1, np.inf], [1, 1]), "y_score contains infinity"),
        (D.roc_auc, ([0.2, 0.7], [0, 1]), "continuous"),
        (D.roc_auc, ([0, 1], ["a", "b"]), "y_score must hold numbers"),
        (D.roc_auc, ([0, 1, 1], np.eye(3)), "is for 3 classes, but y_true has 2"),
        (D.average_precision, ([0, 1], [1, 2, 3]), "2 rows, but y_score has 3"),
        (D.accuracy, ([], []), "at least one row"),
        (D.accuracy, (["1"], [1]), "text never equals a number"),
        (D.accuracy, (["a", None], ["a", "b"]), "row 1 is None"),
        (D.accuracy, (["a", np.nan], ["a", "b"]), "row 1 is nan"),
        (D.accuracy, ([0, 1], [0.3, 0.9]), "y_pred holds continuous"),
        (D.accuracy, ([0, 1], [0, 1], [1, -1]), "negative at row 1"),
        (D.cross_entropy, ([0, 1], [2.0, -1.0]), "from 0 to 1"),
        (D.cross_entropy, ([0, 1], [[0.5, 0.5], [0.9, 0.9]]), "row 1 has 1.8"),
        (D.cross_entropy, (["a", "b"], np.eye(3)[:2]), "Pass labels="),
        (D.cross_entropy, ([1, 2], np.eye(3)[:2]), "Pass labels="),
        (D.mae, ([1, 2], [1, np.inf]), "y_pred contains infinity at row 1"),
        (D.r2, ([1, 1], [1, np.inf]), "y_pred contains infinity at row 1"),
        (D.r2, ([1, np.nan], [1, 2]), "y_true contains NaN"),
        (D.r2, ([1], [1]), "one row"),
        (D.mse, ([1e300], [-1e300]), "too large"),
        (D.rmse, ([1, 2], [[1, 2], [3, 4]]), r"shape \(2,\), but y_pred has shape \(2, 2\)"),
        (D.ConfusionMatrix, (np.arange(10**6), np.arange(10**6)), "use mae or rmse"),
        (D.CategoricalErrors, ([[1, 1]], [[0.5, 0.5]]), "use BinaryErrors"),
        (D.BinaryErrors, ([0, 2], [0.5, 0.5]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(metric, arguments, cause):
    with pytest.raises(InputError, match=cause):
        metric(*arguments)


def test_the_least_probability():
    assert_allclose(D.cross_entropy([0], [[0, 1]], min_probability=1e-15), 15 * np.log(10))


def test_confusion_matrix_cells_filters_and_print():
    counts = D.ConfusionMatrix(list("aabbb"), list("abbba"), labels=list("bac"), data="test")
    assert_array_equal(counts.value, [[2, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert counts.to_frame().loc["b", "a"] == counts["b", "a"] == 1
    assert (
        counts.accuracy(lambda true, predicted: predicted == "b") == counts.precision("b") == 2 / 3
    )
    assert str(counts).splitlines()[::2] == [
        "test confusion: 60.00% right (5)",
        "b                     2      1     0   66.7%",
        "c                     0      0     0    0.0%",
    ]
    with pytest.raises(InputError, match="y_pred has 'z'"):
        counts.add(["a"], ["z"])
    counts.reset()
    assert counts.matrix.shape == (3, 3)
    assert np.isnan(counts.accuracy())


def test_confusion_matrix_takes_a_network_s_output():
    counts = D.ConfusionMatrix()
    counts.add(np.eye(3)[[0, 2]], [[3.0, 1, -2], [0, 5, 1]])
    counts.add([[1.0], [0.0]], [[0.5], [0.2]])
    assert_array_equal(counts.matrix, [[2, 0, 0], [0, 1, 0], [0, 1, 0]])


def test_regression_errors():
    rng = np.random.default_rng(0)
    truth, predicted, w = *rng.normal(size=(2, 40, 2)), weights_for(40, True)
    errors, gaps = D.RegressionErrors(truth, predicted, w), np.abs(truth - predicted)[w > 0]
    each = {"sample_weight": w, "multioutput": "raw_values"}
    assert_allclose(errors.mae, metrics.mean_absolute_error(truth, predicted, **each))
    assert_allclose(errors.r2, metrics.r2_score(truth, predicted, **each))
    assert_allclose(
        1 / errors.precision_score**2, metrics.mean_squared_error(truth, predicted, **each)
    )
    assert_allclose(errors.value**2, metrics.mean_squared_error(truth, predicted, sample_weight=w))
    assert_allclose([errors.min_error, errors.max_error], [gaps.min(axis=0), gaps.max(axis=0)])
    assert D.RegressionErrors(truth, truth).is_better_than(errors)
    assert not errors.is_better_than(errors)


def test_binary_errors():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(2, size=(60, 3)), rng.random((60, 3)).round(1).clip(0.1, 0.9)
    errors, raised = D.BinaryErrors(truth, chances), chances >= 0.5
    counts = metrics.multilabel_confusion_matrix(truth, raised)
    assert_array_equal(
        [errors.false_positives, errors.false_negatives], counts[:, [0, 1], [1, 0]].T
    )
    assert_allclose(errors.f_score(0.5), metrics.fbeta_score(truth, raised, beta=0.5, average=None))
    assert_allclose(errors.f_score(total=True), metrics.f1_score(truth, raised, average="micro"))
    assert_allclose(errors.value, 1 - metrics.hamming_loss(truth, raised))
    assert_allclose(errors.log_loss, list(map(metrics.log_loss, truth.T, chances.T)))
    ranked = [D.BinaryErrors([1, 1], pair) for pair in ([0.7, 0.7], [0.99, 0.5], [0.99, 0.49])]
    assert ranked[0].is_better_than(ranked[1])
    assert ranked[1].is_better_than(ranked[2])


def test_categorical_errors():
    chances = [[0.8, 0.1, 0.1], [0.3, 0.4, 0.3], [0.4, 0.2, 0.4], [0.1, 0.2, 0.7]]
    errors = D.CategoricalErrors([0, 1, 2, 0], chances)
    assert (errors.wrong, errors.low_probabilities, errors.value) == (2, 1, 0.5)
    assert_allclose(errors.cross_entropy, metrics.log_loss([0, 1, 2, 0], chances))
    sure, low = [0.5, 0.25, 0.25], [0.49, 0.3, 0.21]
    steady, swinging = (
        D.CategoricalErrors([0, 0], rows) for rows in ([sure] * 2, [[1, 0, 0], low])
    )
    assert steady.is_better_than(swinging)


FIGURES = {
    D.ConfusionMatrix: ["classes", "matrix"],
    D.RegressionErrors: ["min_error", "max_error", "mae", "mse", "r2"],
    D.BinaryErrors: ["false_positives", "false_negatives", "log_loss", "rmse"],
    D.CategoricalErrors: ["wrong", "low_probabilities", "cross_entropy", "accuracy"],
}


@pytest.mark.parametrize("kind", FIGURES)
@quick
@given(seed=st.integers(0, 999), cuts=st.lists(st.integers(0, 20), max_size=4))
def test_merged_statistics_equal_one_pass(kind, seed, cuts):
    rng = np.random.default_rng(seed)
    labels, chances = rng.integers(3, size=20), rng.dirichlet([1] * 3, 20)
    truth, predicted = {
        D.ConfusionMatrix: LABELS[2][rng.integers(4, size=(2, 20))],
        D.RegressionErrors: 1e9 + rng.normal(size=(2, 20, 2)),
        D.BinaryErrors: (np.eye(3)[labels], chances),
        D.CategoricalErrors: (labels, chances),
    }[kind]
    weights = rng.integers(3, size=20) + np.eye(20)[:3].sum(axis=0)
    whole, merged, added = kind(truth, predicted, weights), kind(), kind()
    for rows in np.split(np.arange(20), sorted(cuts)):
        part = kind()
        for counter in (part, added):
            counter.add(truth[rows], predicted[rows], weights[rows])
        merged.merge(pickle.loads(pickle.dumps(part)))
    for name in [*FIGURES[kind], "count", "value"]:
        same = assert_array_equal if name == "classes" else assert_allclose
        same(getattr(merged, name), getattr(whole, name))
        same(getattr(added, name), getattr(whole, name))
    assert repr(merged) == repr(whole) != repr(kind())


def test_labels_that_could_be_read_two_ways_are_refused():
    with pytest.raises(InputError, match="either 1 or 2"):
        D.average_precision([1, 2, 1], [0.9, 0.1, 0.8])
    assert D.average_precision([1, 2, 1], [0.9, 0.1, 0.8], labels=[2, 1]) == 1
    chances = [[0.05, 0.9, 0.05], [0.05, 0.05, 0.9]]
    with pytest.raises(InputError, match="Pass labels="):
        D.cross_entropy([0, 1], chances)
    assert D.cross_entropy([0, 1], chances, labels=[-1, 0, 1]) == pytest.approx(-np.log(0.9))


@pytest.mark.parametrize(("rows", "classes"), [(30_000, 3), (700, 300)])
def test_errors_of_many_blocks_of_rows(rows, classes):
    rng, w = np.random.default_rng(0), weights_for(rows, True)
    labels, chances = np.arange(rows) % classes, rng.dirichlet([1] * classes, rows)
    errors, flags = D.CategoricalErrors(labels, chances, w), np.eye(classes)[labels]
    assert_allclose(errors.cross_entropy, metrics.log_loss(labels, chances, sample_weight=w))
    assert_allclose(errors.wrong, w @ (chances.argmax(axis=1) != labels))
    assert_allclose(errors.max_error, np.abs(flags - chances)[w > 0].max(axis=0))
    each = {"sample_weight": w, "multioutput": "raw_values"}
    assert_allclose(errors.r2, metrics.r2_score(flags, chances, **each), atol=1e-12)
