import os
from collections import Counter
from itertools import count, islice

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model, model_selection

import pyml_data as D
from pyml_array import InputError

quick = settings(max_examples=60)
TEN = list(range(10))
labels = st.lists(st.integers(0, 3), max_size=30)
ratios = st.integers(1, 6) | st.lists(st.integers(0, 5), min_size=1, max_size=4).filter(any)


def is_even(number):
    return number % 2 == 0


def both(*arguments):
    return arguments


def test_the_manual_s_partitions():
    assert D.fracture(5, TEN) == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    assert D.fracture([2, 3], TEN) == [[0, 1, 2, 3], [4, 5, 6, 7, 8, 9]]
    assert D.stratify(TEN, is_even) == [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]]
    assert D.fracture_stratified(2, TEN, is_even) == [[0, 2, 1, 3], [4, 6, 8, 5, 7, 9]]
    assert D.spread_strata([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], is_even) == TEN
    assert_array_equal(
        D.spread_strata(np.array([0, 2, 3, 5, 6, 1, 4]), lambda x: x in (1, 4)), TEN[:7]
    )
    assert D.zip_evenly([[0, 2, 4], [1, 3]]) == [0, 1, 2, 3, 4]


def test_the_manual_s_cross_validation():
    assert D.cross_validate(TEN[:5], lambda test, training: (test, training), 5) == [
        ([k], [row for row in range(5) if row != k]) for k in range(5)
    ]
    named = D.cross_validate(
        TEN[:5], lambda fold, test, train: (fold, test, train), folds=[2, 3], pass_fold=True
    )
    assert named == [(2, [2], [0, 1, 3, 4]), (3, [3], [0, 1, 2, 4])]
    assert D.cross_validate(TEN[:4], both, 2) == [([1, 3], [0, 2]), ([0, 2], [1, 3])]
    assert D.cross_validate(TEN[:4], both, 2, split="contiguous")[0] == ([2, 3], [0, 1])
    assert D.cross_validate([0, 2, 1, 3], both, 2, key=is_even)[0] == ([2, 3], [0, 1])
    rounds = D.bag_cv(TEN[:5], both, 3, 2, random_state=0)
    for (train, test), second in rounds:
        assert (sorted(train + test), len(test), second) == (TEN[:5], 3, (test, train))
    assert len(set(map(str, rounds))) == 3
    assert list(islice(D.bag_cv(TEN[:5], both, n_folds=2, random_state=0), 3)) == rounds


def test_the_manual_s_samplers():
    assert list(D.map_datasets(both, [[0, 1, 2], ["a", "b"]])) == [(0, "a"), (1, "b")]
    assert list(D.map_datasets(both, [[0, 1, 2], ["a", "b"]], impute=None))[2] == (2, None)
    mixed = [[0, 1, 2], D.SequenceSampler(["a", "b"], max_samples=2)]
    assert list(D.map_datasets(both, mixed)) == [(0, "a"), (1, "b")]
    sampler = D.FunctionSampler(count().__next__, max_samples=5, name="counting")
    assert (sampler.take(2), sampler.finished) == ([0, 1], False)
    assert (sampler.take(10), sampler.finished, sampler.n_samples) == ([2, 3, 4], True, 5)
    assert repr(sampler) == "<FunctionSampler 'counting': 5 drawn>"


def test_the_manual_s_samples():
    half = D.sample_from(0.5, TEN[:6], random_state=0)
    assert len(set(half)) == len(half) == 3
    for seed in range(20):
        assert abs(sum(D.sample_from(0.5, TEN, weight=float, random_state=seed)) - 22.5) <= 4.5
    again = D.sample_from(1, TEN[:6], replacement=True, random_state=0)
    assert len(set(again)) < len(again) == 6


def test_samplers_pass_over_all_rows():
    assert list(D.SequenceSampler([1, 2, 3], 7, epochs=None)) == [1, 2, 3, 1, 2, 3, 1]
    assert list(D.SequenceSampler([1, 2, 3], 7)) == [1, 2, 3]
    assert list(D.RandomSampler([])) == []
    first, second = D.batches(D.RandomSampler(TEN, 20, random_state=0), 10)
    assert sorted(first) == sorted(second) == TEN != first != second
    assert list(D.RandomSampler(TEN, epochs=2, random_state=0)) == first + second
    assert D.RandomSampler(["a", "b"], reorder=np.sort).take(3) == ["a", "b", "a"]


def test_batches():
    assert list(D.batches(iter(TEN), 4, drop_last=True)) == [TEN[:4], TEN[4:8]]
    assert next(D.batches(count(), 3)) == [0, 1, 2]
    X, y = np.arange(10).reshape(5, 2), np.arange(5)
    assert [(len(a), b.tolist()) for a, b in D.batches((X, y), 3)] == [(3, [0, 1, 2]), (2, [3, 4])]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: np.c_[n],
        lambda n: pd.DataFrame({"n": n}, index=n[::-1]),
        lambda n: pl.DataFrame({"n": n}),
        lambda n: pd.Series(n, index=n[::-1]),
        lambda n: sparse.csr_array(np.c_[n]),
        tuple,
    ],
)
def test_each_kind_of_data_comes_back_as_it_went_in(make):
    def values(part):
        return np.ravel(part.toarray() if sparse.issparse(part) else part).tolist()

    data = make(TEN)
    first, second = D.fracture([3, 2], data)
    assert (type(first), values(second)) == (type(data), TEN[6:])
    (part, y), _ = D.fracture(2, (data, np.array(TEN)), shuffle=True, random_state=0)
    assert values(part) == y.tolist() != TEN[:5]
    assert values(D.zip_evenly([make([0, 2, 4]), make([1, 3])])) == TEN[:5]
    assert len(list(D.SequenceSampler(data))) == 10


@pytest.mark.parametrize("library", [pd, pl])
def test_keys_of_frames(library):
    frame = library.DataFrame({"Kind": ["a", None, "b", "a", None], "n": TEN[:5]})
    for key in ("kind", frame["Kind"], lambda row: row["Kind"]):
        assert [list(part["n"]) for part in D.stratify(frame, key)] == [[0, 3], [1, 4], [2]]


@quick
@given(labels, ratios, st.booleans(), st.booleans())
def test_partitions_lose_and_repeat_no_row(keys, fractions, shuffle, is_weighted):
    rows = list(range(len(keys)))
    weight = np.array(keys) + (np.array(rows) == 0) if is_weighted else np.ones(len(rows))
    options = {"weight": weight, "shuffle": shuffle, "random_state": 0 if shuffle else None}
    shares = np.ones(fractions) if isinstance(fractions, int) else np.array(fractions)
    plain = D.fracture(fractions, rows, **options)
    stratified = D.fracture_stratified(fractions, rows, keys, **options)
    for parts in (plain, stratified, D.stratify(rows, keys), [D.spread_strata(rows, keys)]):
        assert sorted(row for part in parts for row in part) == rows
    for share, part, mixed in zip(shares / shares.sum(), plain, stratified, strict=True):
        assert part == sorted(part)
        assert abs(weight[part].sum() - share * weight.sum()) <= weight.max(initial=0) + 1e-9
        for key in () if is_weighted else set(keys):
            assert abs(sum(keys[row] == key for row in mixed) - share * keys.count(key)) <= 1


@quick
@given(st.lists(st.integers(0, 5), max_size=30), st.integers(2, 6), st.booleans())
def test_folds_test_each_row_once(keys, folds, shuffle):
    keys = np.array([*keys, *range(6), 0])
    options = {"shuffle": shuffle, "random_state": 1 if shuffle else None}
    kinds = D.ModuloFolds, D.ContiguousFolds, D.StratifiedFolds
    grouped = list(D.GroupedFolds(folds).split(keys, groups=keys))
    for splits in [*(list(kind(folds, **options).split(keys, keys)) for kind in kinds), grouped]:
        assert len(splits) == folds
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(keys)))
        assert all(sorted([*train, *test]) == list(range(len(keys))) for train, test in splits)
    assert all(set(keys[train]).isdisjoint(keys[test]) for train, test in grouped)


def test_folds_equal_scikit_learn_s():
    y = np.random.default_rng(0).choice(list("cab"), 53)
    for ours, theirs in [
        (D.ContiguousFolds(4), model_selection.KFold(4)),
        (D.StratifiedFolds(4), model_selection.StratifiedKFold(4)),
    ]:
        np.testing.assert_equal(list(ours.split(y, y)), list(theirs.split(y, y)))
    ours, theirs = D.ForwardFolds(4, gap=3), model_selection.TimeSeriesSplit(4, gap=3)
    np.testing.assert_equal(list(ours.split(y[:50])), list(theirs.split(y[:50])))


def test_forward_folds_follow_a_column_and_weighted_strata_their_weights():
    frame = pd.DataFrame({"day": pd.to_datetime(np.random.default_rng(0).integers(9, size=40))})
    splits = D.cross_validate(frame, both, split=D.ForwardFolds(3, times="day"))
    assert all(train["day"].max() < test["day"].min() for train, test in splits)
    splitter = D.StratifiedFolds(2, weight=[3, 1, 1, 1, 1, 1])
    assert [test.tolist() for _, test in splitter.split(TEN[:6], list("aaaabb"))] == [
        [0, 4],
        [1, 2, 3, 5],
    ]


@pytest.mark.parametrize(
    "splitter",
    [
        D.ModuloFolds(3),
        D.ContiguousFolds(3),
        D.StratifiedFolds(3),
        D.GroupedFolds(3),
        D.ForwardFolds(3),
    ],
)
def test_splitters_work_in_scikit_learn(splitter):
    X, y = datasets.make_classification(90, random_state=0)
    groups = np.arange(90) // 5 if isinstance(splitter, D.GroupedFolds) else None
    search = model_selection.GridSearchCV(D.RidgeClassifier(), {"alpha": [1]}, cv=splitter)
    ours = D.cross_val_score(D.RidgeClassifier(), X, y, cv=splitter, groups=groups)
    assert_allclose(search.fit(X, y, groups=groups).best_score_, ours.mean())


def test_folds_and_bags_run_through_joblib():
    with joblib.parallel_config(backend="loky", n_jobs=2):
        results = D.cross_validate(TEN, lambda train, test: (os.getpid(), test))
        bags = D.bag(TEN, sum, 4, random_state=0)
    assert os.getpid() not in {pid for pid, _ in results}
    assert [test for _, test in results] == [[k, k + 5] for k in range(5)]
    assert bags == list(islice(D.bag(TEN, sum, random_state=0), 4))


def test_bags_are_uniform_and_keep_the_mix():
    samples = D.bootstrap(np.arange(50), 400, random_state=0)
    assert {len(sample) for sample in samples} == {50}
    assert_allclose(np.mean([len(set(sample)) / 50 for sample in samples]), 0.636, atol=0.01)
    assert_allclose(np.bincount(np.concatenate(samples)), 400, rtol=0.2)
    classes = ["a"] * 30 + ["b"] * 10
    assert Counter(D.sample_stratified(0.2, classes, random_state=0)) == {"a": 6, "b": 2}
    assert D.bag(classes, Counter, 3, ratio=2, key=str) == [{"a": 60, "b": 20}] * 3
    assert len(D.sample_from(0.07, range(100))) == 7


@pytest.mark.parametrize(
    "scoring", [None, "roc_auc", "average_precision", "neg_log_loss", "f1", "recall_macro"]
)
def test_scores_equal_scikit_learn_s(scoring):
    X, y = datasets.make_classification(120, random_state=0)
    model = linear_model.LogisticRegression()
    expected = model_selection.cross_val_score(model, X, y, scoring=scoring)
    assert_allclose(D.cross_val_score(model, X, y, scoring=scoring), expected)
    assert not hasattr(model, "coef_")


@pytest.mark.filterwarnings("ignore:.*(least populated|Number of classes)")
def test_pooled_predictions_equal_scikit_learn_s():
    X, y = datasets.make_classification(60, random_state=0)
    y[7] = -1
    model, options = linear_model.LogisticRegression(), {"method": "predict_proba", "cv": 3}
    expected = model_selection.cross_val_predict(model, X, y, **options)
    assert_allclose(D.cross_val_predict(model, X, y, **options), expected, atol=1e-12)


def test_a_fold_with_one_class_is_never_scored():
    X, y = np.arange(20.0).reshape(-1, 1), ["no"] * 18 + ["yes"] * 2
    with pytest.raises(InputError, match=r"'yes' \(2 rows in all\). Use at most 2"):
        D.cross_val_score(D.LogisticRegression(), X, y, scoring="roc_auc", cv=5)
    with pytest.raises(InputError, match="only the class 'no'"):
        D.cross_validate((X, y), lambda train, test: D.roc_auc(test[1], test[0]), key=y)
    assert D.cross_val_score(D.LogisticRegression(), X, y, scoring="roc_auc", cv=2).tolist() == [
        1,
        1,
    ]
    pooled = D.cross_val_predict(D.LogisticRegression(), X, y, method="predict_proba")
    assert D.roc_auc(y, pooled) > 0.9


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: D.fracture(TEN, 2), "data must be a list"),
        (lambda: D.fracture(0.8, TEN), r"such as \[4, 1\]"),
        (lambda: D.fracture([1, -1], TEN), "none negative"),
        (lambda: D.fracture(2, TEN, random_state=0), "without shuffle"),
        (lambda: D.fracture(2, iter(TEN)), "Make a list"),
        (lambda: D.fracture(2, (np.ones(3), np.ones(4))), r"got \[3, 4\]"),
        (lambda: D.stratify(TEN, [1, 2]), "key has 2 values"),
        (lambda: D.stratify(pd.DataFrame({"kind": [1]}), "kinds"), "Did you mean 'kind'"),
        (lambda: D.stratify([[1], [2]]), "hashed"),
        (lambda: D.cross_validate(TEN, both, 11), "11 folds from 10 rows"),
        (lambda: D.cross_validate(TEN, both, split="stratified"), "each row's class"),
        (lambda: D.cross_validate(TEN, both, split="modulo", groups=TEN), "split the groups"),
        (lambda: D.cross_validate(TEN, both, groups=[0, 1] * 5), "too few groups"),
        (lambda: D.cross_validate(TEN, both, split=[([0], [10])]), "from 0 to 9"),
        (lambda: D.cross_validate(TEN, both, split=D.ForwardFolds(gap=5)), "gap=5 leaves none"),
        (lambda: D.cross_validate(TEN, both, folds=[5]), "at most 4"),
        (lambda: D.cross_validate(D.Ridge(), TEN, TEN), "cross_val_score"),
        (lambda: D.bag_cv(TEN, both, 1, split="forward"), "shuffles"),
        (lambda: D.cross_val_predict(D.Ridge(), np.c_[TEN], TEN, cv=D.ForwardFolds()), "once"),
        (lambda: D.cross_val_score(D.Ridge(), np.c_[TEN], TEN, cv=10, scoring="r2"), "in fold"),
        (lambda: D.sample_from(2, TEN), "without replacement"),
        (lambda: D.sample_from(1e9, range(10**4), replacement=True), "GiB"),
        (lambda: D.RandomSampler(TEN, reorder=lambda rows: []).take(1), "reorder must"),
        (lambda: D.batches(TEN, 0), "size must"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize("fractions", [[4, 1], [8, 1, 1], [1] * 5, [99, 0, 1]])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
def test_many_small_classes_still_split_by_the_ratio(fractions, size):
    parts = D.fracture_stratified(fractions, range(300 * size), lambda row: row // size)
    shares = np.array(fractions) / sum(fractions)
    assert np.abs([len(part) for part in parts] - 300 * size * shares).max() <= 2
    for part, share in zip(parts, shares, strict=True):
        assert (
            np.abs(np.bincount(np.array(part, int) // size, minlength=300) - size * share).max()
            <= 1
        )


@pytest.mark.parametrize("ratio", [0.1, 0.5, 0.7])
@pytest.mark.parametrize("replacement", [False, True])
def test_many_small_classes_are_sampled_by_the_ratio(ratio, replacement):
    sample = D.sample_stratified(
        ratio, range(1000), lambda row: row // 2, replacement=replacement, random_state=0
    )
    assert abs(len(sample) - 1000 * ratio) <= 1
    assert np.mean(sample) == pytest.approx(500, abs=100)


def test_a_tuple_of_lists_is_split_by_rows():
    assert D.fracture([2, 1], ([[0], [1], [2]], [5, 6, 7])) == [([[0], [1]], [5, 6]), ([[2]], [7])]


def test_seeds_deal_groups_of_unequal_size_differently():
    groups = np.repeat(np.arange(10), np.arange(5, 15))
    deals = {
        frozenset(
            frozenset(groups[test])
            for _, test in D.GroupedFolds(3, random_state=seed).split(groups, groups=groups)
        )
        for seed in range(5)
    }
    assert len(deals) >= 4


@pytest.mark.parametrize("scoring", ["f1", "recall", "precision", "average_precision", "roc_auc"])
def test_scorers_agree_with_scikit_learn_on_the_labels_1_and_2(scoring):
    from sklearn.model_selection import KFold, cross_val_score

    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = 1 + (X[:, 0] + rng.normal(size=300) > -1)
    ours, theirs = (
        score(D.LogisticRegression(), X, y, cv=KFold(3), scoring=scoring)
        for score in (D.cross_val_score, cross_val_score)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.usefixtures("two_threads")
def test_threads_gather_the_rows_of_a_large_table():
    table = np.arange(30_001 * 12.0).reshape(-1, 3, 4)
    ((rows, numbers),) = D.bootstrap((table, np.arange(len(table))), 1, random_state=0)
    assert_array_equal(rows, table[numbers])
    assert_array_equal(D.bag(table, np.asarray, 1, random_state=0), [rows])


@pytest.mark.parametrize("folds", [255, 256, 257])
def test_more_parts_than_a_byte_can_number(folds):
    y = np.arange(3 * folds) % 2
    ours, theirs = D.StratifiedFolds(folds), model_selection.StratifiedKFold(folds)
    for (_, test), (_, expected) in zip(ours.split(y, y), theirs.split(y, y), strict=True):
        assert_array_equal(test, expected)
    assert_array_equal(D.fracture(folds, np.arange(len(y))), np.arange(len(y)).reshape(-1, 3))
