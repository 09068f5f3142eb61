import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster as theirs
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from pyml_array import InputError, load, save, set_threads
from pyml_cluster import (
    OPTICS,
    AgglomerativeClustering,
    NearestNeighbors,
    cophenetic_correlation,
    cophenetic_distances,
    cut_tree,
    linkage,
    plot_dendrogram,
)

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
SEISEKI = {
    "ward_unsquared": ([34.402076909, 51.656910816, 66.0315204, 150.951714112], None),
    "ward": ([33.911649916, 47.979162144, 62.481997407, 115.918690715], 0.8793246),
    "single": ([28.478061732, 38.105117767, 47.106262853, 54.313902456], 0.8915767),
    "complete": ([33.778691508, 45.58508528, 60.133185514, 91.531415372], 0.8944869),
    "average": ([31.12837662, 41.845101523, 53.30590571, 69.922956492], 0.9001071),
    "centroid": ([29.368350311, 41.551173269, 51.016337253, 62.603248052], 0.8973998),
    "median": ([29.368350311, 41.551173269, 52.764808348, 64.659444399], 0.8977227),
}


@pytest.mark.parametrize("method", SEISEKI)
def test_the_manuals_example(shared_data, method):
    marks = pd.read_csv(shared_data / "clml/seiseki.csv", index_col=0)
    Z, (heights, correlation) = linkage(marks, method), SEISEKI[method]
    assert_allclose(Z[:, 2], [12.409673646, 21.3072757527, *heights])
    assert cut_tree(Z, 3).tolist() == [0, 1, 0, 2, 0, 1, 1]
    if correlation:
        assert cophenetic_correlation(Z, marks) == pytest.approx(correlation)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (33, 100), (700, 30), (2500, 2)])
def test_vectors_and_matrices_match_scipy(method, shape):
    X = 1.7e9 + np.random.default_rng(0).normal(size=shape) * 100
    distances = pdist(X)
    expected = hierarchy.linkage(distances, method)
    assert_allclose(linkage(X, method), expected, 1e-10)
    assert_allclose(linkage(distances, method), expected, 1e-10)
    assert_allclose(linkage(squareform(distances), method, "precomputed"), expected, 1e-10)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    "metric", ["cityblock", "cosine", "braycurtis", lambda a, b: abs(a - b).max()]
)
def test_other_metrics_match_scipy(method, metric):
    X = np.random.default_rng(0).random((50, 4))
    assert_allclose(linkage(X, method, metric), hierarchy.linkage(X, method, metric), 1e-9)


def height_by_definition(method, a, b):
    gaps = np.linalg.norm(a[:, np.newaxis] - b, axis=2)
    between = np.linalg.norm(a.mean(axis=0) - b.mean(axis=0))
    ward = between * np.sqrt(2 * gaps.size / (len(a) + len(b)))
    heights = {"single": gaps.min(), "complete": gaps.max(), "average": gaps.mean()}
    return (heights | {"centroid": between, "ward": ward})[method]


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=2, max_size=12),
    method=st.sampled_from(["single", "complete", "average", "ward", "centroid"]),
    form=st.sampled_from(["narrow", "wide", "condensed"]),
)
def test_with_ties_each_merge_joins_a_closest_pair(rows, method, form):
    X = np.tile(np.array(rows, float), 10 if form == "wide" else 1)
    clusters = dict(enumerate(X[:, np.newaxis]))
    for name, (a, b, height, size) in enumerate(
        linkage(pdist(X) if form == "condensed" else X, method), len(X)
    ):
        heights = {
            (i, j): height_by_definition(method, clusters[i], clusters[j])
            for i in clusters
            for j in clusters
            if i < j
        }
        assert_allclose([heights[a, b], min(heights.values())], height, atol=1e-7)
        clusters[name] = np.vstack([clusters.pop(a), clusters.pop(b)])
        assert size == len(clusters[name])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("columns", [1, 20])
def test_a_chain_of_ever_closer_neighbors(method, columns):
    X = np.tile(1.02 ** np.arange(600.0, 0, -1)[:, np.newaxis], columns)
    assert_allclose(linkage(X, method), hierarchy.linkage(X, method), 1e-8)


def test_a_tied_spanning_tree_is_minimal_and_the_same_on_any_threads():
    X = np.random.default_rng(0).integers(0, 130, (6000, 2)).astype(float)
    try:
        trees = [set_threads(count) or linkage(X) for count in (1, 4)]
    finally:
        set_threads(None)
    assert_array_equal(*trees)
    assert_allclose(trees[0][:, 2], hierarchy.linkage(X)[:, 2])


@pytest.mark.parametrize("method", ["single", "ward"])
def test_many_equal_rows(method):
    X = np.repeat([[0.0], [5]], 30_000, axis=0)
    Z = linkage(X, method)
    assert not Z[:-1, 2].any()
    assert_array_equal(cut_tree(Z, 2), X[:, 0] > 0)


@pytest.mark.parametrize(
    "work",
    [
        lambda X: linkage(X, "ward"),
        lambda X: linkage(X, "single"),
        lambda X: NearestNeighbors().fit(X).kneighbors(),
        lambda X: OPTICS().fit(X[: len(X) // 4]),
    ],
)
def test_no_matrix_of_all_pairs_is_held(work, peak_bytes):
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    work(X[:8000])
    assert peak_bytes(lambda: work(X)) < 50 * 2**20


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match=r"average linkage of 2,000,000 rows needs .* GiB"):
        linkage(np.zeros((2_000_000, 1)), "average")


@pytest.mark.parametrize("method", ["average", "centroid"])
def test_cophenetic_distances_and_cuts_match_scipy(method):
    X = np.random.default_rng(0).normal(size=(1600, 5))
    Z, distances = linkage(X, method), pdist(X)
    correlation, expected = hierarchy.cophenet(Z, distances)
    assert_array_equal(cophenetic_distances(Z), expected)
    assert_array_equal(cophenetic_distances(Z, square=True), squareform(expected))
    for given_as in (X,), (distances,), (squareform(distances), "precomputed"):
        assert cophenetic_correlation(Z, *given_as) == pytest.approx(correlation, 1e-9)
    for height in Z[[0, 900, 1500, -1], 2]:
        flat = hierarchy.fcluster(Z, height, "distance")
        assert_array_equal(cut_tree(Z, height=height), pd.factorize(flat)[0])
    assert [cut_tree(Z, k).max() + 1 for k in (1, 7, 1600)] == [1, 7, 1600]


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("cut", [{"n_clusters": 6}, {"n_clusters": None, "distance_threshold": 1}])
def test_the_estimator_matches_scikit_learn(method, cut, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3))
    save(AgglomerativeClustering(linkage=method, **cut).fit(X), tmp_path / "model")
    ours = load(tmp_path / "model")
    peer = theirs.AgglomerativeClustering(linkage=method, compute_distances=True, **cut).fit(X)
    assert adjusted_rand_score(ours.labels_, peer.labels_) == 1
    assert ours.n_clusters_ == peer.n_clusters_
    assert_array_equal(ours.children_, np.sort(peer.children_))
    assert_allclose(ours.distances_, peer.distances_)


def test_clusters_at_the_threshold_stay_apart():
    for threshold, count in (0, 3), (1, 2), (1.01, 1):
        model = AgglomerativeClustering(None, linkage="single", distance_threshold=threshold)
        assert model.fit([[0], [0], [1]]).n_clusters_ == count


@pytest.mark.parametrize("method", [*METHODS, "ward_unsquared"])
def test_planted_clusters_are_recovered(method):
    X, planted = make_blobs(400, 8, centers=5, random_state=0)
    labels = AgglomerativeClustering(5, linkage=method).fit_predict(X)
    assert adjusted_rand_score(labels, planted) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linkage([[1, 2]]), "2 rows"),
        (lambda: linkage([1, 2, 3, 4]), "condensed"),
        (lambda: linkage([1, -2, 3]), r"X\[1\] is -2"),
        (lambda: linkage([[0], [np.nan]]), "NaN"),
        (lambda: linkage([[0], [1]], "ward", "manhattan"), "Euclidean"),
        (lambda: linkage([[0, 1], [2, 0]], metric="precomputed"), "symmetric"),
        (lambda: linkage([[1, 0], [0, 1]], metric="precomputed"), "similarities"),
        (lambda: cut_tree([[0, 1, 1, 2]]), "either"),
        (lambda: cut_tree([[0, 1, 1, 2]], 3), "only 2 rows"),
        (lambda: cut_tree([[0, 3, 1, 2], [1, 2, 2, 3]], 1), "not a linkage matrix"),
        (lambda: cophenetic_correlation([[0, 1, 1, 2]], [[0], [1]]), "equal"),
        (lambda: cophenetic_correlation([[0, 1, 1, 2]], [1, 2, 3]), "X has 3"),
        (lambda: AgglomerativeClustering(distance_threshold=1).fit([[0], [1]]), "exactly one"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_matrix_of_distances_taken_for_points_gets_a_warning():
    with pytest.warns(UserWarning, match="precomputed"):
        linkage(squareform([1, 2, 3]))


def test_the_dendrogram_matches_scipys():
    Z = linkage(np.random.default_rng(0).normal(size=(90, 2)), "ward")
    ax = plot_dendrogram(Z, n_clusters=3, max_leaves=30, ax=Figure().subplots())
    expected = hierarchy.dendrogram(Z, 30, "lastp", no_plot=True)
    assert [label.get_text() for label in ax.get_xticklabels()] == expected["ivl"]
    (lines,) = ax.collections
    drawn = sorted(line[:, 1].tolist() for line in lines.get_segments())
    assert_allclose(drawn, sorted(expected["dcoord"]))
    assert len(np.unique(lines.get_colors(), axis=0)) == 4


@pytest.mark.parametrize(("columns", "rows"), [(1, 40), (3, 40), (3, 8)])
def test_dendrogram_labels_are_literal_and_fit_the_axes(columns, rows):
    Z, figure = linkage(np.random.default_rng(0).normal(size=(rows, 2))), Figure((9, 4))
    names = ["$5-$10"] * (rows - 1) + ["$a^^b$"]
    ax = plot_dendrogram(Z, labels=names, ax=figure.add_subplot(1, columns, 1))
    figure.draw_without_rendering()
    assert not any(label.get_parse_math() for label in ax.get_xticklabels())
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) == rows
    assert all(boxes[i].x1 <= boxes[i + 1].x0 + 1 for i in range(rows - 1))
