from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics
from sklearn.datasets import make_blobs

import pyml_cluster as ours
from pyml_array import InputError

X, Y = make_blobs(700, 5, centers=4, random_state=0)


def test_values_of_the_manual(shared_data):
    rows = pd.read_csv(shared_data / "clml/syobu.csv").iloc[:, 1:]
    labels = pd.read_csv(shared_data / "clml/syobu-k5-labels.csv")["cluster"]
    for index, options, expected in [
        (ours.calinski_harabasz_score, {}, 444.9246915),
        (ours.hartigan_score, {}, 2.5074656539),
        (ours.ball_hall_score, {}, 1127.7702976),
        (ours.dunn_score, {"separation": "hausdorff", "diameter": "centroid"}, 1.2576613811),
        (ours.dunn_score, {}, 0.1365432818),
        (
            ours.davies_bouldin_score,
            {"separation": "average", "diameter": "complete"},
            1.8994154273,
        ),
        (ours.davies_bouldin_score, {}, 0.6504802976),
        (ours.silhouette_score, {}, 0.5011900922),
        (ours.silhouette_score, {"average": "clusters"}, 0.5581746642),
    ]:
        assert_allclose(index(rows, labels, **options), expected, rtol=1e-9)


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from(["euclidean", "cityblock", "cosine", "canberra"]))
def test_agrees_with_scikit_learn(seed, metric):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(50, 600), rng.integers(2, 50)))
    labels = rng.integers(rng.integers(2, 45), size=len(rows))
    expected = metrics.silhouette_samples(rows, labels, metric=metric)
    assert_allclose(ours.silhouette_samples(rows, labels, metric=metric), expected, atol=1e-12)
    for name in "calinski_harabasz_score", "davies_bouldin_score":
        assert_allclose(
            getattr(ours, name)(rows, labels), getattr(metrics, name)(rows, labels), 1e-6
        )


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "canberra"])
@pytest.mark.parametrize("table_cells", [2**24, 300])
def test_every_variant_against_its_definition(metric, table_cells, monkeypatch):
    monkeypatch.setattr("pyml_cluster._validity.pairs._TABLE_CELLS", table_cells)
    groups = [X[:300][Y[:300] == label] for label in range(4)]

    def to_mean(rows, of):
        return cdist(rows, [of.mean(axis=0)], metric).ravel()

    separations = {
        "single": lambda a, b: cdist(a, b, metric).min(),
        "complete": lambda a, b: cdist(a, b, metric).max(),
        "average": lambda a, b: cdist(a, b, metric).mean(),
        "centroid": lambda a, b: to_mean([a.mean(axis=0)], b)[0],
        "average-to-centroids": lambda a, b: np.r_[to_mean(a, b), to_mean(b, a)].mean(),
        "hausdorff": lambda a, b: max(cdist(a, b, metric).min(axis).max() for axis in (0, 1)),
    }
    diameters = {
        "complete": lambda a: pdist(a, metric).max(),
        "average": lambda a: pdist(a, metric).mean(),
        "centroid": lambda a: 2 * to_mean(a, a).mean(),
        "radius": lambda a: to_mean(a, a).mean(),
    }
    for (separation, gap), (diameter, width) in product(separations.items(), diameters.items()):
        gaps, sums = np.array(
            [(gap(a, b), width(a) + width(b)) for a, b in permutations(groups, 2)]
        ).T
        options = {"metric": metric, "separation": separation, "diameter": diameter}
        found = [
            f(X[:300], Y[:300], **options) for f in (ours.dunn_score, ours.davies_bouldin_score)
        ]
        worst = (sums / gaps).reshape(4, 3).max(axis=1)
        assert_allclose(found, [gaps.min() / max(map(width, groups)), worst.mean()])


@pytest.mark.parametrize("columns", [3, 40])
def test_close_rows_far_from_zero_and_a_matrix_of_distances(columns):
    rows = np.random.default_rng(0).normal(size=(400, columns))
    rows[200:] += 1.7e9
    labels, distances = np.arange(400) // 100, cdist(rows, rows)
    expected = metrics.silhouette_samples(distances, labels, metric="precomputed")
    assert_allclose(ours.silhouette_samples(rows, labels), expected, atol=1e-7)
    assert_allclose(ours.silhouette_samples(distances, labels, metric="precomputed"), expected)
    assert ours.dunn_score(distances, labels, metric="precomputed") == pytest.approx(
        ours.dunn_score(rows, labels)
    )


def test_no_matrix_of_pairs_is_held(peak_bytes):
    rows, labels = make_blobs(20_000, 2, random_state=0)
    sampled = ours.silhouette_score(rows, labels, sample_size=2000, random_state=0)
    assert ours.silhouette_score(rows, labels) == pytest.approx(sampled, abs=0.02)
    assert peak_bytes(lambda: ours.silhouette_score(rows, labels)) < 400 * len(rows)


def test_clusters_with_no_width_or_no_gap():
    rows = [[0.1]] * 3 + [[5.1]] * 3
    indices = ours.calinski_harabasz_score, ours.dunn_score, ours.davies_bouldin_score
    assert [index(rows, list("aaabbb")) for index in indices] == [np.inf, np.inf, 0]
    assert [index(rows[:3], list("aab")) for index in indices] == [0, 0, np.inf]
    assert ours.silhouette_score(rows[:3], list("aab")) == 0


@pytest.mark.parametrize("estimator", [None, ours.KMeans(standardize=True, n_init=5)])
def test_every_index_finds_the_planted_count(estimator):
    found = ours.compare_cluster_counts(X, range(2, 8), estimator=estimator, random_state=0)
    assert found.best == dict.fromkeys(found.scores, 4)
    assert [line.count("*") for line in str(found).splitlines()] == [0, 0, 0, 6, 0, 0, 0]
    rows = X if estimator is None else X / X.std(axis=0)
    expected = metrics.silhouette_score(rows, found.models[3].labels_)
    assert_allclose(found.scores["silhouette"][1], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.silhouette_score(X, Y * 0), "1 cluster for 700 rows"),
        (lambda: ours.hartigan_score(X, Y[1:]), "labels has shape"),
        (lambda: ours.dunn_score(X, Y, separation="ward"), "separation"),
        (lambda: ours.davies_bouldin_score(cdist(X, X), Y, metric="precomputed"), "no centroids"),
        (lambda: ours.compare_cluster_counts(X, 5), "counts"),
        (lambda: ours.compare_cluster_counts(X, estimator=ours.KMeans), "estimator"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_plot_shows_each_cluster_and_the_mean():
    from matplotlib.figure import Figure

    ax = ours.plot_silhouette(X, Y, ax=Figure().subplots())
    values = metrics.silhouette_samples(X, Y)
    widths = [shape.get_paths()[0].vertices[:, 0].max() for shape in ax.collections]
    assert_allclose(widths, [values[label == Y].max() for label in range(4)])
    assert_allclose(ax.lines[0].get_xdata(), values.mean())


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_keeps_a_tiny_cluster(seed):
    rows = np.r_[X, [[1e4] * 5]]
    found = ours.compare_cluster_counts(rows, [2], sample_size=50, random_state=seed)
    assert found.scores["silhouette"][0] == pytest.approx(0.98, abs=0.002)


def test_keywords_of_the_silhouette():
    assert_allclose(ours.silhouette_score(X, Y, n_jobs=2), metrics.silhouette_score(X, Y))
    assert_allclose(ours.silhouette_samples(X, Y, n_jobs=-1), metrics.silhouette_samples(X, Y))
    with pytest.raises(InputError, match=r"no parameter 'jobs'\. It takes 'w'$"):
        ours.silhouette_score(X, Y, jobs=2)
    with pytest.raises(InputError, match=r"metric failed[^\n]*$"):
        ours.silhouette_score(X, Y, w=[1, 2])


def test_tiny_values_are_measured_or_refused():
    for index in ours.silhouette_score, ours.dunn_score, ours.davies_bouldin_score:
        assert_allclose(index(X * 1e-170, Y), index(X, Y))
    for refused in ours.calinski_harabasz_score, lambda rows, _: ours.linkage(rows):
        with pytest.raises(InputError, match="too small"):
            refused(X * 1e-170, Y)
