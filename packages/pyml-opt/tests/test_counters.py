import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from pyml_array import InputError
from pyml_opt.counters import RMSE, Accuracy, Concatenation, CrossEntropy, Mean, table

RNG = np.random.default_rng(0)
LABELS, WEIGHTS, P = RNG.integers(3, size=40), RNG.random(40), RNG.dirichlet([1, 1, 1], 40)
FLAGS, BY = LABELS == 1, {"sample_weight": WEIGHTS}
CASES = [
    (Mean, (P[:, :2],), np.average(P[:, :2].mean(axis=1), weights=WEIGHTS)),
    (RMSE, (LABELS, P[:, :1]), metrics.root_mean_squared_error(LABELS, P[:, 0], **BY)),
    (Accuracy, (LABELS, P), metrics.accuracy_score(LABELS, P.argmax(axis=1), **BY)),
    (Accuracy, (FLAGS, P[:, :1]), metrics.accuracy_score(FLAGS, P[:, 0] > 0.5, **BY)),
    (Accuracy, (LABELS.astype(str), np.full(40, "1")), np.average(FLAGS, weights=WEIGHTS)),
    (
        Accuracy,
        (np.c_[LABELS, LABELS], np.stack([P, P], 1)),
        metrics.accuracy_score(LABELS, P.argmax(axis=1), **BY),
    ),
    (CrossEntropy, (np.c_[LABELS, LABELS], np.stack([P, P], 1)), metrics.log_loss(LABELS, P, **BY)),
    (CrossEntropy, (LABELS, P), metrics.log_loss(LABELS, P, **BY)),
    (CrossEntropy, (np.eye(3)[LABELS], P), metrics.log_loss(LABELS, P, **BY)),
    (CrossEntropy, (FLAGS, P[:, 0]), metrics.log_loss(FLAGS, P[:, 0], **BY)),
]


@settings(max_examples=80)
@given(case=st.sampled_from(CASES), cuts=st.lists(st.integers(0, 40), max_size=4).map(sorted))
def test_any_batches_added_or_merged_give_scikit_learn_s_value(case, cuts):
    kind, arrays, expected = case
    added, merged = kind(), kind()
    for rows in np.split(np.arange(40), cuts):
        part = kind()
        for counter in (added, part):
            counter.add(*(array[rows] for array in arrays), WEIGHTS[rows])
        merged.merge(part)
    assert_allclose([added.value, merged.value], expected)
    added.reset()
    assert np.isnan(added.value)


def test_the_manual_s_examples():
    mean, rmse, entropy, rows = Mean(), RMSE(), CrossEntropy(), Concatenation()
    mean.add_total(6.5, 3)
    mean.add_total(3.5, 2)
    rmse.add([0, 0], [3, 4])
    entropy.add([[0, 1, 0]], [[0.1, 0.7, 0.2]])
    assert (mean.value, rmse.value, entropy.value) == pytest.approx((2, 3.53553, 0.356675), 1e-5)
    assert_allclose(entropy.by_class, [np.nan, entropy.value, np.nan])
    rows.add([1, 2, 3], [4, 5])
    assert_array_equal(Concatenation().merge(rows).merge(rows).value, [1, 2, 3, 4, 5] * 2)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, bool, str])
def test_sums_are_in_float64_whatever_the_type(dtype):
    low, high = (np.full(5000, value).astype(dtype) for value in (0, 200))
    mean, rmse = Mean(), RMSE()
    mean.add(high)
    rmse.add(low, high)
    assert mean.value == rmse.value == float(high[0])


def test_a_sure_mistake_costs_a_finite_amount():
    counter = CrossEntropy()
    counter.add([0], [[0, 1]])
    assert counter.value == pytest.approx(-np.log(1e-15))


def test_a_table_aligns_attributes_and_shows_other_counters_as_they_are():
    first, second = Mean(a=1, b=23, type="cost"), Accuracy(b=4, a=123, c="x")
    first.add(np.full(1200, 0.5))
    second.add([1, 2], [1, 1])
    assert table([first, second, "other"]).splitlines() == [
        "1   23   cost    : 5.0000e-01 (1,200)",
        "123 4  x accuracy: 50.00% (2)",
        "other",
    ]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: RMSE().add([1, 2], [[1, 2]]), r"\(2,\).*\(1, 2\)"),
        (lambda: RMSE().add([1, np.inf], [1, np.inf]), "truths contains infinity at row 1"),
        (lambda: RMSE().add([1, 2], [[1], [np.nan]]), "predictions contains NaN.* at row 1"),
        (lambda: RMSE().add(["a"], [1]), "truths must hold numbers"),
        (lambda: Accuracy().add([0, 1], [-0.3, 2.5]), "Softmax or Sigmoid"),
        (lambda: CrossEntropy().add([0], [[-1, 2]]), "Apply Softmax"),
        (lambda: CrossEntropy().add([2], [[0.5, 0.5]]), "from 0 to 1"),
        (lambda: CrossEntropy().add([2], [0.5]), "from 0 to 1"),
        (lambda: Mean().add([1, 2], [1]), "weights must have shape"),
        (lambda: Accuracy().add(["a", "b"], np.eye(2)), "must hold numbers"),
        (lambda: Accuracy().add(["1", "0"], [1, 0]), "both be text"),
        (lambda: Accuracy().add([1, 2], np.eye(2)), "from 0 to 1"),
        (lambda: Accuracy().add([-1, 1], [0.1, 0.9]), "from 0 to 1"),
        (lambda: Accuracy().add([[1, 1]], [[0.6, 0.9]]), "sum to 1"),
        (lambda: CrossEntropy().add([[0, 2], [2, 1]], np.full((2, 2), 0.5)), "or probabilities"),
        (lambda: Mean().merge(RMSE()), "can't merge"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(InputError, match=message):
        action()


@pytest.mark.parametrize(
    ("gappy", "whole"),
    [
        ([1, np.nan], [1, 1]),
        ([1, None], [1, 1]),
        (["a", np.nan], ["a", "a"]),
        (["a", None], ["a", "a"]),
        (np.array(["2020", "NaT"], "M8[Y]"), np.array(["2020", "2020"], "M8[Y]")),
    ],
)
def test_a_missing_label_is_refused_and_not_counted_as_a_mistake(gappy, whole):
    with pytest.raises(InputError, match=r"truths.*row 1"):
        Accuracy().add(gappy, whole)
    with pytest.raises(InputError, match=r"predictions.*row 1"):
        Accuracy().add(whole, gappy)


def test_soft_truths_count_alike_when_every_probability_is_saturated():
    counter = Accuracy()
    counter.add([0.9, 0.1, 0.2], [1.0, 0.0, 1.0])
    assert counter.value == pytest.approx(2 / 3)
