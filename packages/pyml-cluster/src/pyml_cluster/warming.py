"""Small runs that between them compile every kernel, for `pyml warm`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import pyml_cluster as cluster
from pyml_array.memory import read_only


def _rows(count: int, columns: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).random((count, columns))


def _in_each_form(count: int, columns: int) -> Iterator[NDArray[Any]]:
    for dtype in np.float64, np.float32:
        yield (rows := _rows(count, columns).astype(dtype))
        yield read_only(rows)


def centres() -> None:
    for X in _in_each_form(40, 3):
        for metric in "euclidean", "manhattan":
            cluster.KMeans(3, metric=metric, random_state=0).fit_transform(X)
    cluster.DirichletProcessMixture(n_sweeps=1, random_state=0).fit(_rows(20, 2))


def maps() -> None:
    som = cluster.SelfOrganizingMap((2, 3), algorithm="online", n_epochs=1, random_state=0)
    som.fit(_rows(20, 3)).sammon_map(max_iter=2)


def neighbours() -> None:
    many = _rows(2**14, 2)  # so many that queries are sorted by leaf
    cluster.KNeighborsClassifier(1).fit(many, many[:, 0] > 0.5).predict(many)
    model = cluster.NearestNeighbors(1, algorithm="brute").fit(wide := _rows(200, 8))
    model.kneighbors(wide)
    model.kneighbors(wide[:1])


def hierarchies() -> None:
    cluster.linkage(_rows(20_000, 2), "single")  # enough for a tree to pay
    X = _rows(20, 20)
    for method in "single", "average", "centroid", "ward":
        model = cluster.AgglomerativeClustering(linkage=method).fit(X)
    cluster.cophenetic_correlation(model, X)
    cluster.linkage(cluster.cophenetic_distances(model), "centroid")
    cluster.OPTICS().fit(X)


def validity() -> None:
    cluster.compare_cluster_counts(_rows(20, 2), [2], random_state=0)


def principal_components() -> None:
    for X in _in_each_form(2**16, 32):  # the least that is multiplied in float32
        pca = cluster.PCA(4).fit(X)
        pca.inverse_transform(pca.transform(X[:5000]))
    cluster.PCA(2).fit_transform(csr_array(_rows(20, 4)))


def factors() -> None:
    for size in 8, 256:  # from 256 by 256 on, the iterations run in float32
        X = _rows(size, size)
        for table in X, X.astype(np.float32), csr_array(X):
            for solver, loss in (
                ("cd", "frobenius"),
                ("mu", "frobenius"),
                ("mu", "kullback-leibler"),
            ):
                cluster.NMF(2, solver=solver, beta_loss=loss, max_iter=2, random_state=0).fit(table)


def spectral() -> None:
    for affinity in "rbf", "nearest_neighbors":
        cluster.SpectralClustering(2, affinity=affinity, random_state=0).fit(_rows(300, 3))


JOBS = centres, maps, neighbours, hierarchies, validity, principal_components, factors, spectral
