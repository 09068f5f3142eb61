"""pyml-cluster's functions, and the answers of its fitted models, beside SciPy and scikit-learn."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster, decomposition, metrics, neighbors, pipeline
from sklearn.feature_extraction.text import TfidfTransformer

import pyml_cluster as pc
from bench.calls import at_two_sizes
from bench.factors import documents
from bench.harness import Comparison

_SCORE = "score", lambda score, *_: float(score)
_MEAN = "mean", lambda values, *_: float(np.mean(values))
_ACCURACY = "accuracy", lambda predicted, X, y: float(np.mean(predicted == y[1::2]))


def _blobs(rows: int, columns: int = 10) -> tuple[Any, Any]:
    rng, labels = np.random.default_rng(0), np.arange(rows) // 2 % 8
    return 2 * rng.normal(size=(8, columns))[labels] + rng.normal(size=(rows, columns)), labels


def _dunn(X: Any, labels: Any) -> Any:
    distances, together = pdist(X), pdist(labels[:, np.newaxis]) == 0
    return distances[~together].min() / distances[together].max()


def _compare_counts(X: Any, _: Any) -> Any:
    indices = metrics.calinski_harabasz_score, metrics.davies_bouldin_score
    found = [cluster.KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in (6, 8, 10)]
    table = [
        [index(X, labels) for index in (metrics.silhouette_score, *indices)] for labels in found
    ]
    return max(table)[0]


def _our_counts(X: Any, _: Any) -> Any:
    indices = "silhouette", "calinski_harabasz", "davies_bouldin"
    found = pc.compare_cluster_counts(X, (6, 8, 10), indices=indices, random_state=0)
    return found.scores["silhouette"].max()


def _validity() -> Iterator[Comparison]:
    # hartigan_score and ball_hall_score take the same sums of squares as the first.
    for name in "calinski_harabasz_score", "davies_bouldin_score":
        both = {"pyml": getattr(pc, name), "scikit-learn": getattr(metrics, name)}
        yield from at_two_sizes(name + ", {:,} x 10", 20_000, _blobs, both, _SCORE)
    both = {"pyml": pc.dunn_score, "SciPy": _dunn}
    yield from at_two_sizes("dunn_score, {:,} x 10", 500, _blobs, both, _SCORE, 2)
    both = {"pyml": _our_counts, "scikit-learn": _compare_counts}
    yield from at_two_sizes("compare_cluster_counts, {:,} x 10", 400, _blobs, both, _SCORE, 2)


def _tree(rows: int) -> tuple[Any, Any]:
    X = _blobs(rows, 3)[0]
    return pc.linkage(X, "ward"), X


def _hierarchies() -> Iterator[Comparison]:
    both: dict[str, Any] = {
        "pyml": lambda X, _: pc.AgglomerativeClustering(8).fit_predict(X),
        "scikit-learn": lambda X, _: cluster.AgglomerativeClustering(8).fit_predict(X),
    }
    agreement = "adjusted Rand index", lambda found, _, y: metrics.adjusted_rand_score(y, found)
    yield from at_two_sizes("AgglomerativeClustering, {:,} x 10", 400, _blobs, both, agreement, 2)
    both = {
        "pyml": lambda Z, _: pc.cut_tree(Z, 8),
        "SciPy": lambda Z, _: hierarchy.fcluster(Z, 8, "maxclust"),
    }
    largest = "largest cluster", lambda labels, *_: np.bincount(labels).max()
    yield from at_two_sizes("cut_tree, {:,} rows", 5000, _tree, both, largest)
    both = {
        "pyml": lambda Z, _: pc.cophenetic_distances(Z),
        "SciPy": lambda Z, _: hierarchy.cophenet(Z),
    }
    yield from at_two_sizes("cophenetic_distances, {:,} rows", 400, _tree, both, _MEAN, 2)
    both = {
        "pyml": pc.cophenetic_correlation,
        "SciPy": lambda Z, X: hierarchy.cophenet(Z, pdist(X))[0],
    }
    yield from at_two_sizes("cophenetic_correlation, {:,} rows", 400, _tree, both, _SCORE, 2)


def _classify(model: Any, X: Any, y: Any) -> Any:
    return model.fit(X[::2], y[::2]).predict(X[1::2])


def _subspaces(X: Any, y: Any) -> Any:
    models = [decomposition.PCA(3).fit(X[::2][y[::2] == label]) for label in range(8)]
    rebuilt = (model.inverse_transform(model.transform(X[1::2])) for model in models)
    return np.argmin([np.square(rows - X[1::2]).sum(axis=1) for rows in rebuilt], axis=0)


def _classifiers() -> Iterator[Comparison]:
    # KNeighborsRegressor differs only in how it averages the same neighbours.
    both: dict[str, Any] = {
        "pyml": partial(_classify, pc.KNeighborsClassifier()),
        "scikit-learn": partial(_classify, neighbors.KNeighborsClassifier(algorithm="brute")),
    }
    yield from at_two_sizes("KNeighborsClassifier, {:,} x 10", 2000, _blobs, both, _ACCURACY, 2)
    wide = partial(_blobs, columns=100)
    theirs = pipeline.make_pipeline(decomposition.PCA(10), neighbors.NearestCentroid())
    both = {
        "pyml": partial(_classify, pc.EigenfaceClassifier(10)),
        "scikit-learn": partial(_classify, theirs),
    }
    yield from at_two_sizes("EigenfaceClassifier, {:,} x 100", 4000, wide, both, _ACCURACY)
    both = {"pyml": partial(_classify, pc.SubspaceClassifier(3)), "scikit-learn": _subspaces}
    yield from at_two_sizes("SubspaceClassifier, {:,} x 100", 4000, wide, both, _ACCURACY)


def _answers() -> Iterator[Comparison]:
    def data(rows: int) -> tuple[Any]:
        return (np.abs(_blobs(rows, 32)[0]),)

    @cache
    def fitted(library: Any, name: str) -> Any:
        return getattr(library, name)(8, random_state=0).fit(*data(1000))

    def answer(library: Any, name: str, method: str, X: Any) -> Any:
        return getattr(fitted(library, name), method)(X)

    # SelfOrganizingMap answers through the same code as KMeans.
    spread = "largest", lambda values, _: float(np.max(values))
    for peer, name, method, rows in (
        (cluster, "KMeans", "predict", 20_000),
        (cluster, "KMeans", "transform", 20_000),
        (decomposition, "PCA", "transform", 20_000),
        (decomposition, "NMF", "transform", 2000),
    ):
        both = {"pyml": pc, "scikit-learn": peer}
        calls = {who: partial(answer, library, name, method) for who, library in both.items()}
        yield from at_two_sizes(f"{name}.{method}, {{:,}} x 32", rows, data, calls, spread)


def _sammon(X: Any, _: Any) -> Any:
    wanted = squareform(pdist(X))
    weights = 1 / (wanted + np.eye(len(X))) / wanted.sum()

    def stress(flat: Any) -> tuple[Any, Any]:
        apart = cdist(places := flat.reshape(-1, 2), places)
        pulls = weights * (apart - wanted) / (apart + np.eye(len(X)))
        slope = 4 * (pulls.sum(axis=1, keepdims=True) * places - pulls @ places)
        return np.sum(weights * (apart - wanted) ** 2), slope.ravel()

    start = decomposition.PCA(2).fit_transform(X).ravel()
    return minimize(stress, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).fun


def _rho(X: Any) -> Any:
    options = {"init": "random", "solver": "mu", "max_iter": 100, "tol": 0}
    runs = [
        decomposition.NMF(4, random_state=seed, **options).fit_transform(X) for seed in range(10)
    ]
    parted = pdist(np.argmax(runs, axis=2).T, "hamming")
    return hierarchy.cophenet(hierarchy.linkage(parted, "average"), parted)[0]


def _search(counts: Any) -> Any:
    """Several times as fast as `svds`, by good starts, a small basis and loose tolerances."""
    size, back = counts.shape[0], counts.T
    sums, query = counts @ np.ones(counts.shape[1]), np.eye(1, size)[0]
    scales = 1 - query

    def apply(vector: Any) -> Any:
        return scales * (counts @ (back @ (scales * vector)))

    gram = LinearOperator((size, size), apply, dtype=float)
    lead = 4 / 3 * np.sqrt(eigsh(gram, 1, v0=sums, ncv=4, tol=0.01)[0][0])
    scales[0] = max(1.7 * sums.max() / sums[0], lead / np.linalg.norm(counts[0].data))
    scores = np.sort(np.abs(eigsh(gram, 1, v0=query, ncv=4, tol=1e-4)[1][:, 0]))
    return scores[-2] / scores[-1]


def _sparseness(X: Any, _: Any) -> Any:
    root = np.sqrt(X.shape[1])
    return (root - np.abs(X).sum(axis=1) / np.linalg.norm(X, axis=1)) / (root - 1)


def _factors() -> Iterator[Comparison]:
    def counts(rows: int) -> tuple[Any]:
        return (documents(rows),)

    def positive(rows: int) -> tuple[Any]:
        return (np.abs(_blobs(rows, 50)[0]),)

    both: dict[str, Any] = {
        "pyml": lambda X, _: pc.sammon_map(X, max_iter=50).stress,
        "SciPy": _sammon,
    }
    yield from at_two_sizes("sammon_map, {:,} x 10", 80, _blobs, both, ("stress", _SCORE[1]), 2)
    both = {"pyml": lambda X: pc.rho_k(X, 4, repeats=10, random_state=0), "scikit-learn": _rho}
    yield from at_two_sizes("rho_k, 10 runs, {:,} x 50", 200, positive, both, _SCORE, 2)
    # Corpus.search is this search on its weights, and Corpus.topics is NMF.
    both = {"pyml": lambda X: pc.nmf_search(X, row=0).rows[1][1], "SciPy": _search}
    yield from at_two_sizes("nmf_search, {:,} documents", 2000, counts, both, _SCORE)
    both = {
        "pyml": lambda X: pc.Corpus(X).weights,
        "scikit-learn": TfidfTransformer().fit_transform,
    }
    length = "squared length", lambda weights, _: weights.power(2).sum() / weights.shape[0]
    yield from at_two_sizes("Corpus, {:,} documents", 2000, counts, both, length)
    both = {"pyml": lambda X, _: pc.sparseness(X), "NumPy": _sparseness}
    yield from at_two_sizes(
        "sparseness, {:,} x 200", 1000, partial(_blobs, columns=200), both, _MEAN
    )


def comparisons() -> Iterator[Comparison]:
    for part in _validity, _hierarchies, _classifiers, _answers, _factors:
        yield from part()
