import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import neighbors as theirs

from pyml_array import InputError, load, save
from pyml_array.schema import UnseenCategoryWarning
from pyml_cluster import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    register_distance,
)

ALGORITHMS = ("auto", "kd_tree", "brute")
HOMES = pd.DataFrame({"area": [0.0, 3, 4, 10], "kind": ["flat", "house", "flat", None]})


def assert_exact(X, queries, k, metric="euclidean", **options):
    matrix = cdist(queries, X, metric, **options)
    expected = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    for algorithm in ALGORITHMS:
        model = NearestNeighbors(k, algorithm=algorithm, metric=metric, **options).fit(X)
        distances, rows = model.kneighbors(queries)
        assert_array_equal(rows, expected)
        assert_allclose(distances, np.take_along_axis(matrix, expected, 1), 1e-10, 1e-14)


@settings(max_examples=60)
@given(
    rows=st.integers(1, 2500),
    columns=st.sampled_from([1, 2, 5, 17, 70]),
    k=st.sampled_from([1, 2, 8, 9, 40, 41, 100]),
    levels=st.sampled_from([1, 2, 5, 1000]),
    metric=st.sampled_from(["euclidean", "cityblock", "chebyshev", "hamming"]),
)
def test_neighbors_are_exact_and_ties_go_to_the_earlier_row(rows, columns, k, levels, metric):
    points = 1e9 + np.random.default_rng(rows).integers(0, levels, (rows + 40, columns))
    assert_exact(points[:rows], points[rows:], min(k, rows), metric)


@pytest.mark.parametrize(
    "metric", ["cosine", "correlation", "sqeuclidean", "canberra", "minkowski"]
)
def test_other_metrics_match_scipy(metric):
    X, queries = np.split(np.random.default_rng(0).normal(size=(730, 6)), [700])
    assert_exact(X, queries, 4, metric, **({"p": 3} if metric == "minkowski" else {}))


def test_a_deep_tree_with_many_queries_matches_scikit_learn(two_threads):
    X, queries = np.random.default_rng(0).normal(size=(2, 40_000, 3))
    model, peer = NearestNeighbors(3).fit(X), theirs.NearestNeighbors(n_neighbors=3).fit(X)
    assert_array_equal(model.kneighbors(queries)[1], peer.kneighbors(queries)[1])
    assert (model.kneighbors_graph() != peer.kneighbors_graph()).nnz == 0


@pytest.mark.parametrize("hazard", ["far clusters", "outliers", "tiny", "one large column"])
def test_the_float32_screen_changes_no_answer(hazard):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(1300, 20))
    if hazard == "far clusters":
        points += 1e7 * rng.integers(0, 3, (1300, 1))
    elif hazard == "outliers":
        points[[7, 501, 1290]] = 1e30 * rng.normal(size=(3, 20))
        points[1290] = points[7] * 1.01
    elif hazard == "tiny":
        points *= 1e-120
    else:
        points[:, 0] = 1e4 * rng.integers(0, 9, 1300)
    assert_exact(points[:1200], points[1200:], 1 if hazard == "outliers" else 5)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_distances_far_from_zero(algorithm):
    for base, gap, dtype in (20_000, 0.5, np.float32), (1.7e9, 1, np.float64):
        X = np.array([[base], [base + gap]], dtype)
        assert NearestNeighbors(1, algorithm=algorithm).fit(X).kneighbors()[0].max() == gap


def test_a_row_is_not_its_own_neighbor_even_among_duplicates():
    rows = NearestNeighbors(2).fit(np.zeros((5, 1))).kneighbors(return_distance=False)
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


def test_a_zero_row_is_at_cosine_distance_one():
    model = NearestNeighbors(2, metric="cosine").fit([[1e200, 0], [0, 1e-200]])
    assert_allclose(model.kneighbors([[0, 0], [2, 0]])[0], [[1, 1], [0, 1]])


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
def test_predictions_match_scikit_learn(weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.normal(size=(300, 2))
    queries = np.vstack([X[:5], rng.normal(size=(50, 4))])
    for ours, target, method in (
        (KNeighborsRegressor, y, "predict"),
        (KNeighborsClassifier, y[:, 0].round(), "predict_proba"),
        (KNeighborsClassifier, y > 0, "predict"),
    ):
        kinds = ours, getattr(theirs, ours.__name__)
        found = [getattr(kind(weights=weights).fit(X, target), method)(queries) for kind in kinds]
        assert_allclose(*found, atol=1e-12)


def test_sparse_and_precomputed_input_agree_with_dense():
    X = np.random.default_rng(0).normal(size=(60, 3)).clip(0).round(2)
    expected = KNeighborsRegressor(p=1).fit(X, np.arange(60)).kneighbors(X[:9])[0]
    assert_allclose(NearestNeighbors(p=1).fit(csr_array(X)).kneighbors(X[:9])[0], expected)
    matrix = cdist(X, X, "cityblock")
    model = NearestNeighbors(metric="precomputed").fit(matrix)
    assert_allclose(model.kneighbors(matrix[:9])[0], expected)


def test_weights_multiply_votes():
    X, y = [[0], [1], [2]], ["a", "a", "b"]
    assert KNeighborsClassifier(3, class_weight={"b": 3}).fit(X, y).predict([[0]]) == ["b"]
    frame = pd.DataFrame({"x": [0, 1, 2], "trust": [1, 0, 3]})
    model = KNeighborsRegressor(3).fit(frame, [4, 100, 8], vote_weight="trust")
    assert model.predict(frame[["x"]]).tolist() == [7, 7, 7]
    model = KNeighborsRegressor(3, weights="distance").fit(X, [4, 100, 8], vote_weight=[1, 0, 3])
    assert model.predict([[1]]) == 7


def test_a_tied_vote_goes_to_the_nearer_row():
    model = KNeighborsClassifier(2).fit([[0], [3]], ["a", "b"])
    assert model.predict([[1], [2]]).tolist() == ["a", "b"]
    assert model.predict_proba([[1], [2]]).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_labels_are_zero_or_one_apart(algorithm):
    model = NearestNeighbors(4, p=1, normalize=True, algorithm=algorithm).fit(HOMES)
    with pytest.warns(UnseenCategoryWarning, match="barn"):
        distances, rows = model.kneighbors(
            pl.DataFrame({"kind": ["flat", "barn", None], "area": [3, 3, 10]})
        )
    assert rows.tolist() == [[2, 0, 1, 3], [1, 2, 0, 3], [3, 2, 1, 0]]
    assert_allclose(distances[:2], [[0.1, 0.3, 1, 1.7], [1, 1.1, 1.3, 1.7]])


@pytest.mark.filterwarnings("ignore::pyml_array.schema.UnseenCategoryWarning")
@pytest.mark.parametrize(("p", "algorithm"), [(1, "kd_tree"), (2, "brute"), (2, "kd_tree")])
def test_value_difference_matches_its_definition(p, algorithm):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 5, 420), rng.random(420)])
    X, queries, y = X[:400], X[400:], rng.integers(0, 3, 400)
    queries[:5, 0] = 9
    shares = {label: np.bincount(y[X[:, 0] == label]) / sum(X[:, 0] == label) for label in range(5)}

    def distance(a, b):
        labels = np.sum(np.abs(shares[a[0]] - shares[b[0]]) ** p) if a[0] in shares else 1
        return (labels + abs(a[1] - b[1]) ** p) ** (1 / p)

    model = KNeighborsClassifier(
        p=p, categorical_features=[0], category_distance="value_difference", algorithm=algorithm
    )
    expected = np.sort(cdist(queries, X, distance))[:, :5]
    assert_allclose(model.fit(X, y).kneighbors(queries)[0], expected)


def test_the_manuals_example(shared_data):
    train = pd.read_csv(shared_data / "clml/learn.csv")
    ids = train.pop("id")
    model = KNeighborsClassifier(2, metric="manhattan", normalize=True).fit(train, ids)
    assert np.sum(model.predict(train) != ids) == 97
    estimates = model.predict(pd.read_csv(shared_data / "clml/estimate.csv"))
    assert estimates[:10].tolist() == [23, 26, 30, 33, 35, 48, 57, 60, 57, 86]


@pytest.mark.parametrize(
    ("files", "target", "options", "right"),
    [
        ("bc.{}.csv", "Class", {}, 336),
        ("spam.{}.csv.gz", "type", {"p": 1, "normalize": True}, 1893),
    ],
)
def test_accuracy_on_real_tables(shared_data, files, target, options, right):
    train, test = (pd.read_csv(shared_data / "clml" / files.format(s)) for s in ("train", "test"))
    labels = train.pop(target)
    model = KNeighborsClassifier(**options).fit(train, labels)
    assert abs(np.sum(model.predict(test) == test[target]) - right) <= 3


def test_a_users_distance_is_saved_by_name(tmp_path):
    def by_area(a, b, scale):
        return scale * abs(a[0] - b[0])

    model = KNeighborsRegressor(2, metric=by_area, metric_params={"scale": 2})
    model.fit(HOMES, [1, 2, 3, 4])
    with pytest.raises(InputError, match="register_distance"):
        save(model, tmp_path / "model")
    register_distance("tests.by_area")(by_area)
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").kneighbors(HOMES)[0][:, 1].tolist() == [6, 2, 2, 12]


def test_a_model_of_categories_survives_files_and_pickles(tmp_path):
    options = {"normalize": True, "category_distance": "value_difference"}
    model = KNeighborsClassifier(2, weights="distance", **options).fit(HOMES, list("abab"))
    save(model, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(None), model.predict_proba(None))


@pytest.mark.parametrize(
    ("name", "value"), [("codes_", np.array([0, 1, 0, 7])), ("rows_", np.zeros((4, 3)))]
)
def test_damaged_state_is_refused(name, value):
    saved = KNeighborsClassifier(2).fit(HOMES, list("abab")).to_saved()
    saved["learnt"][name] = value
    with pytest.raises(InputError, match=name):
        KNeighborsClassifier.from_saved(saved)


def test_one_model_serves_several_threads():
    X = np.random.default_rng(0).normal(size=(3000, 12))
    model = NearestNeighbors().fit(X)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.kneighbors, [X[:500]] * 4))
    for answer in answers:
        assert_array_equal(answer, NearestNeighbors(n_jobs=1).fit(X).kneighbors(X[:500]))


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_neighbors": 5}, HOMES, "n_neighbors is 5"),
        ({"metric": "euclidian"}, HOMES, "Did you mean 'euclidean'"),
        ({"metric": "cosine"}, HOMES, "category columns"),
        ({"metric": lambda a, b: np.nan}, HOMES, "finite distances"),
        ({"metric": "precomputed"}, np.ones((4, 2)), "square"),
        ({"weights": lambda d: d[0]}, HOMES, "weights must return"),
        ({"categorical_features": [2]}, HOMES, "categorical_features"),
        ({"p": 400}, HOMES, "unless it is infinity"),
        ({"normalize": True}, [[0], [1], [-1e308], [1e308]], "too large to normalize"),
        ({"n_jobs": 0}, HOMES, "n_jobs"),
        ({}, HOMES.assign(area=[1, 2, None, 4]), "row 2, column 'area'"),
        ({}, [[0], [1], [2], [1e200]], "too large"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        KNeighborsRegressor(**{"n_neighbors": 2} | options).fit(X, [1, 2, 3, 4]).predict(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [1, 2.0**70])
def test_normalizing_ignores_a_column_that_is_constant_but_for_rounding(size):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    column = size * np.where(np.arange(200) % 2, 0.3, 0.1 + 0.2)
    model = NearestNeighbors(normalize=True)
    expected = model.fit(rows).kneighbors()[1]
    assert_array_equal(model.fit(np.c_[rows, column]).kneighbors()[1], expected)
    assert_allclose(model.fit([[1e-12], [3e-12]]).kneighbors(None, 1)[0], 1)


@pytest.mark.parametrize(
    "change",
    [
        {"metric": "cosine"},
        {"p": 1},
        {"metric_params": {"p": 3}},
        {"algorithm": "none"},
        {"category_distance": "value_difference"},
    ],
)
def test_a_file_holds_the_measure_that_was_fitted(change, tmp_path):
    model = KNeighborsClassifier(3).fit(HOMES, [0, 1, 1, 0])
    expected = model.kneighbors(HOMES)
    save(model.set_params(**change), tmp_path / "model.pyml")
    loaded = load(tmp_path / "model.pyml")
    assert_array_equal(loaded.kneighbors(HOMES), expected)
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize(("p", "scale"), [(50, 1e-7), (50, 1e9), (8, 1e-45), (2, 1e-170)])
@pytest.mark.parametrize("options", [{}, {"w": np.arange(1.0, 6)}])
def test_powers_of_gaps_neither_vanish_nor_overflow(p, scale, options):
    rows = np.random.default_rng(0).normal(size=(300, 5))
    matrix = cdist(rows[:40], rows[40:], "minkowski", p=p, **options)
    for algorithm in ALGORITHMS:
        model = NearestNeighbors(p=p, algorithm=algorithm, metric_params=options)
        distances, found = model.fit(rows[40:] * scale).kneighbors(rows[:40] * scale)
        assert_allclose(distances, np.sort(matrix)[:, :5] * scale, rtol=1e-12)
        assert_allclose(np.take_along_axis(matrix, found, 1) * scale, distances, rtol=1e-12)


def test_a_steep_power_keeps_small_gaps_beside_large_ones():
    distances, rows = NearestNeighbors(2, p=50).fit([[3e-9], [1e-9], [5]]).kneighbors([[0]])
    assert_allclose(distances, [[1e-9, 3e-9]])
    assert rows.tolist() == [[1, 0]]
