import itertools
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as peer

from pyml_array import InputError, load, save
from pyml_trees import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree

seeded = settings(max_examples=60)


def noisy(rows, seed=0, columns=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)).astype(np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=rows), rng.uniform(0.2, 3, rows)


def leaves_by_brute_force(X, y, rows, cost):
    """The plain definition, in exact arithmetic where the cost allows."""
    options = []
    for column in range(X.shape[1]):
        values = X[rows, column]
        gaps, levels = np.isnan(values), np.unique(values[~np.isnan(values)])
        sides = [gaps | (values <= cut) for cut in [-np.inf, *levels]]
        for left in [*sides, *(values <= cut for cut in levels)]:
            if 0 < left.sum() < len(rows):
                parts = rows[left], rows[~left]
                options.append((round(sum(cost(y[part]) for part in parts), 10), parts))
    if not options or len(set(y[rows])) == 1:
        return [tuple(rows)]
    parts = min(options, key=lambda option: option[0])[1]
    return [leaf for part in parts for leaf in leaves_by_brute_force(X, y, part, cost)]


COSTS = {
    "gini": lambda y: len(y) - Fraction(int(np.sum(np.bincount(y) ** 2)), len(y)),
    "entropy": lambda y: -sum(n * np.log2(n / len(y)) for n in np.bincount(y) if n),
    "squared_error": lambda y: int(y @ y) - Fraction(int(y.sum()) ** 2, len(y)),
}


@seeded
@given(
    st.integers(0, 2**32),
    st.integers(1, 70),
    st.sampled_from([2, 5, 40, 1000]),
    st.sampled_from(list(COSTS)),
    st.sampled_from([0, 0.2]),
    st.booleans(),
)
def test_splits_and_ties_agree_with_brute_force(seed, rows, levels, criterion, gaps, is_sparse):
    rng = np.random.default_rng(seed)
    X = rng.integers(-levels // 2, levels, (rows, 3)) * (rng.random((rows, 3)) > 0.3 * is_sparse)
    X, y = np.where(rng.random(X.shape) < gaps, np.nan, X), rng.integers(4, size=rows)
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    given_X = sparse.csr_array(X) if is_sparse else X
    reached = kind(criterion=criterion).fit(given_X, y).apply(given_X)
    leaves = [tuple(np.flatnonzero(reached == leaf)) for leaf in set(reached)]
    assert sorted(leaves) == sorted(leaves_by_brute_force(X, y, np.arange(rows), COSTS[criterion]))


@pytest.mark.parametrize("task", ["gini", "entropy", "one output", "two outputs"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 60},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.02},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.003},
        {"ccp_alpha": 0.002, "min_samples_leaf": 10},
    ],
    ids=lambda limits: next(iter(limits)),
)
def test_limits_and_weights_give_the_tree_of_scikit_learn(task, limits):
    X, y, weights = noisy(5000)
    name = "DecisionTreeRegressor"
    if task in ("gini", "entropy"):
        name, y, limits = (
            "DecisionTreeClassifier",
            np.digitize(y, [-1, 1]),
            {"criterion": task, **limits},
        )
    elif task == "two outputs":
        y = np.column_stack([y, X[:, 3] * 2])
    ours, theirs = (
        kind(**limits).fit(X, y, weights) for kind in (globals()[name], getattr(peer, name))
    )
    method = "predict_proba" if "criterion" in limits else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(
        ours.feature_importances_, theirs.feature_importances_, atol=5e-3
    )  # ties differ
    assert_array_equal(
        *(model.decision_path(X) @ model.tree_.n_node_samples for model in (ours, theirs))
    )
    for array in ("impurity", "n_node_samples", "weighted_n_node_samples", "value"):
        mine, other = (np.sort(getattr(model.tree_, array).ravel()) for model in (ours, theirs))
        assert_allclose(mine, other, atol=1e-9)


def test_the_pruning_path_is_scikit_learns_and_each_alpha_prunes_one_step():
    X, y, weights = noisy(400)
    path = DecisionTreeRegressor(min_samples_leaf=4).cost_complexity_pruning_path(X, y, weights)
    theirs = peer.DecisionTreeRegressor(min_samples_leaf=4).cost_complexity_pruning_path(
        X, y, weights
    )
    assert_allclose(path.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, theirs.impurities)
    for alpha, impurity in list(zip(path["ccp_alphas"], path["impurities"], strict=True))[::-5]:
        model = DecisionTreeRegressor(min_samples_leaf=4, ccp_alpha=alpha).fit(X, y, weights)
        assert np.average((model.predict(X) - y) ** 2, weights=weights) == pytest.approx(impurity)


def test_more_levels_than_two_bytes_hold_still_split_exactly():
    x = np.random.default_rng(0).permutation(70_000)
    tree = DecisionTreeClassifier().fit(x[:, None], x > 69_990).tree_
    assert (tree.node_count, tree.threshold[0]) == (3, 69_990.5)


@seeded
@given(st.integers(0, 2**32), st.sampled_from(["gini", "squared_error"]))
def test_categories_are_split_into_the_best_of_all_subsets(seed, criterion):
    rng = np.random.default_rng(seed)
    labels = np.array([*"abcdef", None])[rng.integers(7, size=60)]
    y, cost = rng.integers(2 if criterion == "gini" else 9, size=60), COSTS[criterion]
    kind = DecisionTreeClassifier if criterion == "gini" else DecisionTreeRegressor
    frame = pd.DataFrame({"label": labels})
    left = kind(max_depth=1).fit(frame, y).apply(frame) == 1
    codes = pd.factorize(labels, use_na_sentinel=False)[0]
    subsets = list(itertools.product([False, True], repeat=codes.max() + 1))[1:-1]
    sides = (np.array(subset)[codes] for subset in subsets)
    assert cost(y[left]) + cost(y[~left]) == min(cost(y[side]) + cost(y[~side]) for side in sides)


def test_a_split_without_gain_is_made_unless_min_gain_forbids_it():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1
    assert DecisionTreeClassifier(min_gain=0).fit(X, y).get_n_leaves() == 1


def test_a_tree_of_ten_thousand_levels_fits_prints_and_saves(tmp_path):
    X, y = np.arange(10_001)[:, None], np.arange(10_001) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 10_000
    lines = str(model).splitlines()
    assert (len(lines), lines[-1], max(map(len, lines))) == (10_001, "else: 0 (1 row)", 28)
    save(model, tmp_path / "deep.pyml")
    for copy in load(tmp_path / "deep.pyml"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(X), y)


def test_the_text_names_columns_labels_dates_and_gaps():
    frame = pd.DataFrame(
        {
            "kind": ["flat"] * 2 + ["barn", "house", "villa", "house"] * 2,
            "area": [30, 90, 50, 60, 70, np.nan, 10, 20, 20, 20],
            "sold": pd.to_datetime(["2020-01-01"] * 8 + ["2020-01-03"] * 2),
        }
    )
    model = DecisionTreeRegressor().fit(frame, [900, 900, 50, 50, 50, 50, 1, 1, 2.5, 2.5])
    assert str(model).splitlines() == [
        "if kind is flat: 900 (2 rows)",
        "elif area > 35 or missing: 50 (4 rows)",
        "elif sold <= 2020-01-02: 1 (2 rows)",
        "else: 2.5 (2 rows)",
    ]
    assert export_text(model, max_depth=1, feature_names="abc").splitlines() == [
        "if a is flat: 900 (2 rows)",
        "else: 25.875 (8 rows, split further)",
    ]
    assert str(DecisionTreeRegressor(max_depth=2)) == "DecisionTreeRegressor(max_depth=2)"


def test_the_plot_has_a_box_per_node_and_keeps_names_as_text():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    X, y, _ = noisy(2000)
    model = DecisionTreeClassifier().fit(X, np.where(y > 0, r"$\up$", "down"))
    axes = plot_tree(model, max_depth=2, feature_names=[r"$\a$", *"bcde"], ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [text.get_text() for text in axes.texts if text.get_bbox_patch()]
    assert len(boxes) == 7
    assert boxes[0].startswith("c <= ")
    with pytest.raises(InputError, match="too many to draw"):
        plot_tree(model, max_depth=None)


@pytest.mark.parametrize(
    "x",
    [
        139.69171 + 1e-5 * np.arange(4),
        1.7e9 + np.arange(4),
        1e-9 * np.arange(4),
        np.float32([1.9, 3, 3.1, 7]),
    ],
)
def test_printed_thresholds_part_the_values_and_are_short(x):
    lines = str(DecisionTreeClassifier().fit(x[:, None], [0, 1, 0, 1])).splitlines()
    printed = [line.split()[3].rstrip(":") for line in lines[:3]]
    assert np.searchsorted(x, np.array(printed, float)).tolist() == [1, 2, 3]
    assert max(map(len, printed)) <= 12


def test_times_a_microsecond_apart_are_split():
    frame = pd.DataFrame({"at": pd.Timestamp("2024-01-01") + pd.to_timedelta(range(4), unit="us")})
    assert DecisionTreeClassifier().fit(frame, [0, 0, 1, 1]).score(frame, [0, 0, 1, 1]) == 1


@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 400}])
@pytest.mark.parametrize("criterion", COSTS)
@pytest.mark.parametrize("seed", range(3))
def test_passing_over_columns_by_their_bins_loses_no_split(criterion, limits, seed):
    """The columns are nearly as good as each other, and sparse ones are never passed over."""
    rng = np.random.default_rng(seed)
    cause, weights = rng.normal(size=6000), rng.exponential(size=6000)
    X = cause[:, None] + rng.normal(size=(6000, 12)) * rng.choice([0.01, 0.02, 1], 12)
    X[rng.random(6000) < 0.01, 3] = np.nan
    y = np.digitize(cause + rng.normal(0, 0.3, 6000), [-1, 0.5, 1.5])
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = kind(criterion=criterion, max_depth=3, **limits)
    dense, unscreened = (model.fit(rows, y, weights).tree_ for rows in (X, sparse.csr_array(X)))
    assert_array_equal(dense.feature, unscreened.feature)
    assert_array_equal(dense.threshold, unscreened.threshold)
