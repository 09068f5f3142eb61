import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import TimeSeriesSplit

from pyml_array import InputError
from pyml_array.folds import holdout, k_folds

seeded = settings(max_examples=200)
# Each row is (class, group, time).
tables = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 15), st.integers(0, 9)), min_size=2, max_size=60
).map(lambda rows: np.array(rows).T)


def rng(seed=0):
    return np.random.default_rng(seed)


def some_splits(k, n_rows, **ties):
    """Return a holdout for k = 1, otherwise folds, and nothing where that is refused."""
    try:
        if k == 1:
            return [holdout(n_rows, 0.3, rng(), **ties)]
        return list(k_folds(n_rows, k, rng(), **ties))
    except InputError:
        return []


@seeded
@given(tables, st.integers(1, 4))
def test_shuffled_splits_keep_groups_whole_and_every_class_in_training(table, k):
    labels, groups, _ = table
    tested = []
    for train, test in some_splits(k, len(labels), strata=labels, groups=groups):
        assert train.dtype == test.dtype == np.int64
        assert len(test) > 0
        assert sorted([*train, *test]) == list(range(len(labels)))
        assert not set(groups[train]) & set(groups[test])
        assert set(labels[train]) == set(labels)
        tested += test.tolist()
    assert len(tested) == len(set(tested))


@seeded
@given(tables, st.integers(1, 4), st.booleans())
def test_timed_splits_test_only_later_rows_of_unseen_groups(table, k, grouped):
    _, groups, times = table
    splits = some_splits(k, len(times), times=times, groups=groups if grouped else None)
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert not (grouped and set(groups[train]) & set(groups[test]))
    if not grouped:
        assert len(splits) == (k if len(set(times)) > k else 0)


def test_holdout_is_shuffled_and_depends_only_on_the_generator():
    first, again, other = (holdout(100, 0.2, rng(seed))[1] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert len(first) == 20
    assert set(first) != set(other)
    assert first.min() < 50 < first.max()


def test_each_class_gets_its_share():
    labels = np.repeat(["a", "b", "c"], [500, 50, 10])
    _, test = holdout(560, 0.2, rng(), strata=labels)
    assert np.unique(labels[test], return_counts=True)[1].tolist() == [100, 10, 2]
    for _, test in k_folds(560, 5, rng(), strata=labels):
        assert np.unique(labels[test], return_counts=True)[1].tolist() == [100, 10, 2]


def test_many_small_classes_still_fill_the_test_part():
    assert len(holdout(200, 0.2, rng(), strata=np.arange(200) // 2)[1]) == pytest.approx(40, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_one_huge_group_does_not_become_the_test_part(seed):
    _, test = holdout(200, 0.2, rng(seed), groups=np.maximum(np.arange(200), 119))
    assert len(test) == 40


def test_a_label_seen_once_does_not_break_cross_validation():
    labels = np.array(["flat"] * 6 + ["house"] * 6 + ["barn"])
    tested = np.concatenate([test for _, test in k_folds(13, 3, rng(), strata=labels)])
    assert sorted(tested) == list(range(12))


def test_forward_folds_match_scikit_learn():
    days = np.datetime64("2024-01-01") + np.arange(60)
    ours = k_folds(60, 5, rng(), times=days)
    for split, expected in zip(ours, TimeSeriesSplit(5).split(days), strict=True):
        assert_array_equal(split[0], expected[0])
        assert_array_equal(split[1], expected[1])


@pytest.mark.parametrize(
    ("n_rows", "fraction", "ties", "message"),
    [
        (1, 0.5, {}, "at least 2"),
        (9, 1.0, {}, "between 0 and 1"),
        (9, float("nan"), {}, "between 0 and 1"),
        (3, 0.5, {"groups": [7, 7, 7]}, "too few groups"),
        (3, 0.5, {"strata": [1, 2, 3]}, "one of each class"),
        (3, 0.5, {"times": [5, 5, 5]}, "2 different times"),
        (3, 0.5, {"times": [5, np.nan, 6]}, "no value at row 1"),
        (3, 0.5, {"groups": [1, 2]}, "each of 3 rows"),
        (3, 0.5, {"strata": ["a", None, 1]}, "can't be compared"),
    ],
)
def test_impossible_holdouts_are_refused(n_rows, fraction, ties, message):
    with pytest.raises(InputError, match=message):
        holdout(n_rows, fraction, rng(), **ties)


def test_impossible_folds_are_refused_before_iterating():
    with pytest.raises(InputError, match="from 2 to the 3 rows"):
        k_folds(3, 4, rng())
    with pytest.raises(InputError, match="can't make 3 folds"):
        k_folds(4, 3, rng(), groups=[1, 1, 2, 2])


@pytest.mark.parametrize(("rows", "k"), [(3, 2), (6, 5), (10, 3), (101, 7), (1000, 5)])
def test_times_in_order_are_cut_like_the_same_times_out_of_order(rows, k):
    rng = np.random.default_rng(0)
    order = np.roll(np.arange(rows), 1)
    plain, mixed = (list(k_folds(rows, k, rng, times=times)) for times in (np.arange(rows), order))
    for index, (ours, theirs) in enumerate(zip(plain, mixed, strict=True)):
        assert [part.tolist() for part in ours] == [sorted(order[part]) for part in theirs]
        assert abs(len(ours[0]) - rows * (index + 1) / (k + 1)) <= 0.5
