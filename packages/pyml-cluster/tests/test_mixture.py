from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

from pyml_array import InputError
from pyml_cluster import DirichletProcessMixture
from pyml_cluster._mixture.gibbs import Chain
from pyml_cluster._mixture.moments import Moments, compacted
from pyml_cluster._mixture.prior import Prior

X, Y = make_blobs(900, 3, centers=4, cluster_std=0.6, random_state=1)
NOISE, SIDE = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 2
CELL = np.arange(2000) % 25
GRID, ONE = np.round(NOISE[:1000] * 1.5), np.zeros(1000, int)
ODD, DRAWN = SIDE[:1000, None], np.random.default_rng(0).integers(150, size=1000)
OVERSAMPLED = np.repeat(np.arange(300), np.where(Y[:300] == 0, 12, 1))
PLANTED = {
    "blobs": (X, Y),
    "few rows": (X[:40], Y[:40]),
    "one": (NOISE, SIDE * 0),
    "many columns": make_blobs(400, 20, centers=4, random_state=0),
    "a grid": (np.c_[CELL // 5, CELL % 5] + NOISE / 12, CELL),
    "side by side": ((NOISE * [1, 30] + np.outer(SIDE, [9, 0])) @ [[1, 1], [-1, 1]], SIDE),
    "tight and wide": (np.where(SIDE[:, None], NOISE / 100 + 8, NOISE), SIDE),
    "rounded": (X.round(), Y),
    "flat columns, far from zero": (np.c_[X, 2 * X[:, 0], np.ones(900)] + 1.7e9, Y),
    "an outlier": (np.r_[X, [[1e4, 0, 0]]], np.r_[Y, 4]),
    "a row off the grid": (np.r_[GRID[1:], [GRID.mean(axis=0)]], ONE),
    "a tenth off the grid": (np.r_[GRID[:900], NOISE[900:1000] * 1.5], ONE),
    "rounded in two ways": (np.where(ODD, GRID * 0.1, GRID / 10), ONE),
    "half through float32": (np.where(ODD, np.float32(GRID / 10), GRID / 10), ONE),
    "rounded differences": ((GRID / 10 + NOISE[1000:] * 50) - NOISE[1000:] * 50, ONE),
    "each row 5 times": (NOISE[:100].repeat(5, axis=0), ONE[:500]),
    "one column 5 times": (NOISE[:100, :1].repeat(5, axis=0), ONE[:500]),
    "rounded, 10 times": (GRID[:100].repeat(10, axis=0), ONE),
    "resampled": (X[DRAWN], Y[DRAWN]),
    "one cluster oversampled": (X[OVERSAMPLED], Y[OVERSAMPLED]),
    "a spike": (np.r_[NOISE[:600], np.ones((300, 2))], np.arange(900) >= 600),
    "a sentinel": (np.r_[X, [[999999999] * 3]], np.r_[Y, 4]),
    "two sentinels": (np.r_[X, [[3e38] * 3, [0, -1e9, 0]]], np.r_[Y, 4, 5]),
    "far groups": (np.r_[X, X + 1e9], np.r_[Y, Y + 4]),
    "duplicates": ([[0], [0], [0], [5], [5], [5]], [0, 0, 0, 1, 1, 1]),
}


@pytest.mark.parametrize("name", PLANTED)
def test_finds_planted_clusters(name):
    rows, truth = PLANTED[name]
    model = DirichletProcessMixture(n_sweeps=30, random_state=0).fit(rows)
    assert model.n_components_ == len(set(truth))
    assert adjusted_rand_score(truth, model.labels_) > 0.98


def test_overlapping_clusters_are_told_apart():
    model = DirichletProcessMixture(random_state=0).fit(NOISE + np.outer(SIDE, [3, 0]))
    assert_allclose(np.sort(model.means_[:, 0]), [0, 3], atol=0.2)


def test_the_chain_visits_partitions_as_often_as_they_are_probable():
    rows, rng = NOISE[:4], np.random.default_rng(0)
    prior = Prior(1.5, np.array([0.3, 0]), 0.4, np.array([[0.5, 0.2], [0.2, 0.3]]), 5.0)

    def canonical(labels):
        return tuple(map(list(labels).index, labels))

    def probability(labels):
        chance, seen = 1.0, {}
        for row, label in zip(rows, labels, strict=True):
            size, mean, scale = seen.get(label, (0, prior.mean, 2 * prior.covariance))
            weight, freedom = 0.4 + size, 4 + size
            shape = scale * (weight + 1) / weight / freedom
            chance *= (size or 1.5) * multivariate_t.pdf(row, mean, shape, freedom)
            grown = scale + np.outer(row - mean, row - mean) * weight / (weight + 1)
            seen[label] = size + 1, mean + (row - mean) / (weight + 1), grown
        return chance

    exact = {p: probability(p) for p in set(map(canonical, product(range(4), repeat=4)))}
    for partition, chance in exact.items():
        moments = Moments.of(rows, *compacted(np.array(partition)))
        assert_allclose(prior.evidence(moments).sum(), np.log(chance))
    chain, visits = Chain(rows, np.zeros(4, np.int32), prior), Counter()
    for _ in range(20_000):
        chain.sweep(rng)
        visits[canonical(chain.labels.tolist())] += 1 / 20_000
    expected = np.array(list(exact.values())) / sum(exact.values())
    assert_allclose([visits[p] for p in exact], expected, atol=0.01)
    assert_allclose(chain.standing()[0], np.log(exact[canonical(chain.labels.tolist())]))


@pytest.mark.filterwarnings("ignore:Best performing")
def test_describes_its_clusters_and_predicts_as_well_as_scikit_learn():
    model = DirichletProcessMixture(random_state=0).fit(X[:600])
    own = X[:600][model.labels_ == 1]
    assert model.cluster_sizes_[1] == len(own)
    assert_allclose(model.cluster_means_[1], own.mean(axis=0))
    assert_allclose(model.cluster_covariances_[1], np.cov(own.T))
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    densities = np.array([w * multivariate_normal.pdf(X, m, c) for w, m, c in parts]).T
    assert_allclose(model.score_samples(X), np.log(densities.sum(axis=1)))
    assert_allclose(model.predict_proba(X), densities / densities.sum(axis=1)[:, None], atol=1e-12)
    theirs = BayesianGaussianMixture(n_components=10, random_state=0).fit(X[:600])
    assert model.score(X[600:]) > theirs.score(X[600:])
    drawn, labels = model.sample(20_000)
    assert_allclose(np.cov(drawn[labels == 0].T), model.covariances_[0], atol=0.03)


def test_a_given_prior_is_used():
    given = {"mean_prior": [1, 2, 3], "covariance_prior": 0.5, "mean_spread_prior": 50}
    model = DirichletProcessMixture(degrees_of_freedom_prior=1e7, random_state=0, **given).fit(X)
    assert_allclose(model.covariances_, [0.5 * np.eye(3)] * 4, atol=1e-4)
    sizes = model.cluster_sizes_[:, None]
    expected = (sizes * model.cluster_means_ + [0.01, 0.02, 0.03]) / (sizes + 0.01)
    assert_allclose(model.means_, expected)


def test_concentration_opens_clusters():
    model = DirichletProcessMixture(weight_concentration_prior=300, n_sweeps=5, random_state=0)
    assert model.fit(NOISE[:60]).n_components_trace_.min() > 30


@pytest.mark.parametrize(
    "options",
    [
        {"n_sweeps": 0},
        {"mean_prior": [0]},
        {"covariance_prior": -np.eye(3)},
        {"covariance_prior": 1e-30},
        {"mean_spread_prior": np.tri(3)},
        {"degrees_of_freedom_prior": 4},
        {"weight_concentration_prior": 0},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DirichletProcessMixture(**options).fit(X)


def test_resampled_irises_have_the_clusters_of_the_irises():
    rows, model = load_iris().data, DirichletProcessMixture(random_state=0)
    expected = model.fit_predict(rows)[DRAWN]
    assert adjusted_rand_score(expected, model.fit_predict(rows[DRAWN])) > 0.9
    assert model.cluster_sizes_.sum() == 1000


def test_equal_rows_still_count_where_rounding_explains_them():
    rows = np.round(2 * (NOISE + np.outer(SIDE, [3, 0])))
    model = DirichletProcessMixture(random_state=0).fit(rows)
    assert_allclose(np.sort(model.means_[:, 0]), [0, 6], atol=0.4)


@pytest.mark.parametrize("wild", [np.outer([1e3, 1e5, 1e7, 1e9], [1, 1, 1]), X[:30] * 1e9])
def test_wild_rows_at_many_distances_leave_the_clusters_apart(wild):
    model = DirichletProcessMixture(n_sweeps=10, random_state=0).fit(np.r_[X, wild])
    assert adjusted_rand_score(Y, model.labels_[:900]) == 1


def test_far_clusters_are_described_where_they_are():
    model = DirichletProcessMixture(n_sweeps=10, random_state=0).fit(np.r_[X, X[:450] - 1e9])
    assert_allclose(model.means_, model.cluster_means_, rtol=0, atol=0.01)
    assert_allclose(model.covariances_, [0.36 * np.eye(3)] * 8, atol=0.1)
