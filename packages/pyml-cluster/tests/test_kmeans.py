from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from pyml_array import InputError
from pyml_cluster import KMeans

SCIPY = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}
X, Y = make_blobs(6000, 6, centers=5, cluster_std=0.5, random_state=0)


def squares(strength, **more):
    return SimpleNamespace(
        strength=strength, score=lambda m: np.sum(m**2), compute=lambda m: 2 * m, **more
    )


@pytest.mark.parametrize(("shape", "count"), [((150, 4), 3), ((3000, 2), 7), ((2500, 37), 100)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_takes_scikit_learns_steps(shape, count, dtype):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=shape).astype(dtype), rng.random(shape[0])
    start = rows[:count].astype(float)
    ours = KMeans(count, init=start, tol=0).fit(rows, sample_weight=weights)
    theirs = cluster.KMeans(count, init=start, tol=0).fit(rows.astype(float), sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


@settings(max_examples=60)
@given(st.integers(0, 999), st.sampled_from(list(SCIPY)), st.sampled_from([0, 1e4, 1e9]))
def test_rows_belong_to_their_nearest_centre(seed, metric, gap):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(70, 300), rng.integers(2, 40)))
    rows[::2] += 0 if metric == "cosine" else gap
    rows *= 10.0 ** rng.integers(-60, 60)
    model = KMeans(rng.integers(1, 60), metric=metric, random_state=seed).fit(rows)
    distances = cdist(rows, model.cluster_centers_, SCIPY[metric])
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_array_equal(model.predict(rows), model.labels_)
    assert_allclose(model.transform(rows), distances, atol=1e-14 * (metric == "cosine"))
    inertia = np.sum(distances.min(axis=1) ** (2 if metric == "euclidean" else 1))
    assert_allclose([model.inertia_, -model.score(rows)], inertia)


@pytest.mark.parametrize("metric", SCIPY)
def test_centres_of_planted_clusters(metric):
    model = KMeans(5, metric=metric, random_state=0, tol=0).fit(X)
    assert adjusted_rand_score(Y, model.labels_) == 1
    own = X[model.labels_ == 0]
    direction = (own / np.linalg.norm(own, axis=1, keepdims=True)).sum(axis=0)
    expected = {"manhattan": np.median(own, 0), "cosine": direction / np.linalg.norm(direction)}
    assert_allclose(model.cluster_centers_[0], expected.get(metric, own.mean(axis=0)))


@pytest.mark.parametrize("metric", SCIPY)
def test_weights_count_as_copies(metric):
    weights = np.arange(400) % 3
    model = KMeans(5, init=X[:5], metric=metric, standardize=True, tol=0)
    expected = model.fit(X[:400].repeat(weights, axis=0)).cluster_centers_
    assert_allclose(model.fit(X[:400], sample_weight=weights).cluster_centers_, expected)


def test_standardizing_uses_the_sample_deviation_and_keeps_the_units():
    rows = X * [1, 1e6, 1, 1, 1, 1e-3]
    mean, deviation = rows.mean(axis=0), rows.std(axis=0, ddof=1)
    ours = KMeans(5, standardize=True, random_state=0).fit(rows)
    plain = KMeans(5, random_state=0).fit((rows - mean) / deviation)
    assert_allclose(ours.cluster_centers_, plain.cluster_centers_ * deviation + mean)
    assert_allclose(ours.inertia_, plain.inertia_)


@pytest.mark.parametrize(
    ("inertia", "sizes"), [(12632.824143, [38, 50, 62]), (5638.851488, [2, 28, 32, 40, 48])]
)
def test_irises_of_the_manual(shared_data, inertia, sizes):
    flowers = pd.read_csv(shared_data / "clml/syobu.csv").iloc[:, 1:]
    model = KMeans(len(sizes), n_init=100, random_state=0).fit(flowers)
    assert (model.inertia_, sorted(model.cluster_weights_)) == (pytest.approx(inertia), sizes)


def test_seeding_many_rows_is_as_good_as_scikit_learns_and_finds_rare_ones():
    rows = make_blobs(6000, 5, centers=30, random_state=0)[0]
    rows[:2] += 1e4
    ours, theirs = (
        [kind(31, random_state=seed, max_iter=1).fit(rows).inertia_ for seed in range(15)]
        for kind in (KMeans, cluster.KMeans)
    )
    assert np.mean(ours) < 1.05 * np.mean(theirs)


@pytest.mark.parametrize("init", ["k-means++", "random", [[0], [1], [2]]])
def test_duplicates_give_fewer_clusters(init):
    with pytest.warns(UserWarning, match="only 2 distinct points"):
        model = KMeans(3, init=init).fit([[0], [0], [0], [5], [5], [5]])
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0], [5]], 0)
    assert model.partial_fit([[5], [9]]).cluster_centers_.tolist() == [[0], [5], [9]]


@pytest.mark.parametrize(("dtype", "low", "gap"), [(np.float32, 2e4, 0.5), (np.float64, 1.7e9, 1)])
def test_distances_far_from_zero(dtype, low, gap):
    rows = np.array([[0], [low], [low + gap]], dtype)
    model = KMeans(3, random_state=0).fit(rows)
    assert model.transform(rows)[1, model.labels_[2]] == gap


@pytest.mark.parametrize("metric", SCIPY)
def test_empty_clusters_are_refilled(metric):
    model = KMeans(5, init=np.ones((5, 6)), metric=metric).fit(X)
    assert len(np.unique(model.cluster_centers_, axis=0)) == len(set(model.labels_)) == 5


def test_a_row_of_zeros_has_no_direction():
    model = KMeans(2, metric="cosine").fit([[0, 0], [0, 2], [3, 0], [4, 0]])
    assert (sorted(model.cluster_centers_.tolist()), model.inertia_) == ([[0, 1], [1, 0]], 1)


@pytest.mark.parametrize(
    ("metric", "tolerance"), [("euclidean", 1e-12), ("manhattan", 0.05), ("cosine", 1e-3)]
)
def test_chunks_reach_the_centres_of_one_fit(metric, tolerance):
    model = KMeans(5, metric=metric, random_state=0)
    for chunk in np.split(X, 20):
        model.partial_fit(chunk)
    whole = KMeans(5, metric=metric, init=model.cluster_centers_).fit(X)
    assert_allclose(model.cluster_centers_, whole.cluster_centers_, atol=tolerance)
    assert model.cluster_weights_.tolist() == [1200] * 5


@pytest.mark.parametrize("strength", [0.01, lambda step: 0.01])
def test_a_mixin_shrinks_centres_as_its_formula_says(strength):
    plain = KMeans(5, random_state=0).fit(X).cluster_centers_
    model = KMeans(5, init=plain, mixins=[squares(strength)], tol=1e-12)
    for chunk in np.split(X, 20):
        model.partial_fit(chunk)
    assert_allclose(model.cluster_centers_, plain * 0.2 / 0.21, atol=0.03)
    assert_allclose(model.fit(X).cluster_centers_, plain * 0.2 / 0.21, atol=1e-6)


def test_a_strong_mixin_does_not_diverge_and_one_not_due_does_nothing():
    assert abs(KMeans(5, mixins=squares(1e3)).partial_fit(X).cluster_centers_).max() < 0.1
    idle = KMeans(5, mixins=squares(1e3, every=2), random_state=0).partial_fit(X)
    assert_allclose(idle.inertia_, KMeans(5, random_state=0).fit(X).inertia_)


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({}, X[:3], "n_samples=3 should be >= n_clusters=8"),
        ({}, X * 1e200, "too large"),
        ({}, X * 1e-200, "too small"),
        ({"n_init": 0}, X, "n_init"),
        ({"init": X[:3]}, X, r"init must have shape \(8, 6\)"),
        ({"metric": "cosine"}, X * 0, "no direction"),
        ({"mixins": "L1"}, X, "mixins must hold"),
        ({"mixins": squares(1), "metric": "manhattan"}, X, "smooth"),
    ],
)
def test_bad_input(options, rows, message):
    with pytest.raises(InputError, match=message):
        KMeans(**options).fit(rows)


def magnitudes(strength):
    return SimpleNamespace(strength=strength, score=lambda m: abs(m).sum(), compute=np.sign)


@pytest.mark.parametrize("strength", [0.05, 0.3, 1])
def test_l1_reaches_the_soft_threshold(strength):
    groups = np.arange(600) % 3
    rows = np.random.default_rng(0).normal(size=(600, 6)) + 10 * np.eye(6)[groups]
    means = np.array([rows[groups == group].mean(axis=0) for group in range(3)])
    expected = np.sign(means) * np.maximum(abs(means) - 1.5 * strength, 0)
    for fit in KMeans.fit, KMeans.partial_fit:
        model = fit(KMeans(3, init=rows[:3], mixins=magnitudes(strength), tol=0), rows)
        assert_allclose(model.cluster_centers_, expected, rtol=1e-9)
    strong = KMeans(3, init=rows[:3], metric="cosine", mixins=magnitudes(9 * strength)).fit(rows)
    assert_allclose(strong.cluster_centers_, np.eye(6)[:3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_multiples_are_one_direction(dtype):
    lengths = np.random.default_rng(0).uniform(1, 9, (120, 1))
    rows = (lengths * X[np.arange(120) % 3]).astype(dtype)
    with pytest.warns(Warning, match="only 3 distinct points"):
        model = KMeans(4, metric="cosine", random_state=0).fit(rows)
    assert np.bincount(model.labels_).tolist() == [40] * 3
    assert len(model.partial_fit(rows * 3).cluster_centers_) == 3
    assert len(model.partial_fit(X[:9]).cluster_centers_) == 4
    repeated = KMeans(3, metric="cosine", init=rows[[0, 3, 1]]).fit(rows)
    assert np.bincount(repeated.labels_).tolist() == [40] * 3


@pytest.mark.parametrize("weight", [1, 0.1, 1 / 6, 0.3, 0.7, 1 / 600])
def test_the_size_of_equal_weights_changes_nothing(weight):
    for rows in np.c_[[0.0, 1, 2, 10, 11, 12]], X:
        weights = np.full(len(rows), weight)
        model = KMeans(1, metric="manhattan").fit(rows, sample_weight=weights)
        assert_allclose(model.cluster_centers_[0], np.median(rows, axis=0))
        model = KMeans(1, standardize=True).fit(rows, sample_weight=weights)
        scores = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
        assert_allclose(model.transform(rows)[:, 0], np.linalg.norm(scores, axis=1))
