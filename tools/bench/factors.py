"""PCA, NMF and spectral clustering, against scikit-learn with its solvers and its Intel extension.

All get the same array and the same parameters, and keep their other defaults.
"""

import importlib
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from bench.harness import Comparison, Job

Make = Callable[[], Any]
_KL = {"beta_loss": "kullback-leibler", "solver": "mu", "max_iter": 100}
_NEIGHBORS = {"affinity": "nearest_neighbors", "n_neighbors": 15}


@cache
def low_rank(rows: int, columns: int, dtype: str = "float64") -> Any:
    """A Gaussian matrix of rank 50, plus unit noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 50)) @ rng.normal(size=(50, columns))
    X += rng.normal(size=X.shape)
    return X.astype(dtype, copy=False)


def poisson(rows: int) -> Any:
    """A thousand columns of counts, around a product of rank 20."""
    rng = np.random.default_rng(0)
    means = rng.gamma(0.5, size=(4000, 20)) @ rng.gamma(0.5, size=(20, 1000))
    return rng.poisson(means)[:rows].astype(float)


def documents(rows: int) -> Any:
    """Eighty words a row out of 10,000: two in five common ones, the rest from 3 of 20 topics."""
    from scipy.sparse import csr_matrix

    rng, chances, shape = np.random.default_rng(0), 1 / np.arange(1, 10_001), (rows, 80)
    orders = np.array([rng.permutation(10_000) for _ in range(21)])
    own = np.take_along_axis(rng.integers(20, size=(rows, 3)), rng.integers(3, size=shape), 1)
    topics = np.where(rng.random(shape) < 0.4, 20, own)
    words = orders[topics, rng.choice(10_000, shape, p=chances / chances.sum())].ravel()
    return csr_matrix((np.ones(len(words)), (np.arange(len(words)) // 80, words)), (rows, 10_000))


def dataset(name: str, *args: Any, **options: Any) -> Any:
    return getattr(importlib.import_module("sklearn.datasets"), name)(*args, **options)


def digits() -> Any:
    return np.ascontiguousarray(dataset("load_digits").data)


def job(kind: str, make: Make, count: int, options: dict[str, Any]) -> Job:
    module, _, name = kind.rpartition(".")
    model = getattr(importlib.import_module(module), name)(count, random_state=0, **options)
    if name == "PCA":
        return Job(partial(model.fit, make()), lambda m: m.explained_variance_ratio_.sum())
    if name == "NMF":
        return Job(partial(model.fit, make()), lambda m: m.reconstruction_err_)
    from sklearn.metrics import adjusted_rand_score

    X, y = make()
    return Job(partial(model.fit_predict, X), partial(adjusted_rand_score, y))


def product_seconds(make: Make) -> float:
    X, start = make(), time.perf_counter()
    X.T @ X
    return time.perf_counter() - start


def pca(title: str, make: Make, count: int, is_tall: bool = False) -> Comparison:
    kinds = {"pyml": "pyml_cluster", "scikit-learn": "sklearn.decomposition"}
    kinds |= {"intelex": "sklearnex.decomposition"} if is_tall else {}
    jobs: dict[str, Callable[[], Job]] = {
        who: partial(job, f"{module}.PCA", make, count, {}) for who, module in kinds.items()
    }
    limit = partial(product_seconds, make) if is_tall else None
    return Comparison(f"PCA: {count} components, {title}", "variance explained", jobs, limit=limit)


def nmf(title: str, make: Make, count: int, **options: Any) -> Comparison:
    kinds = {"pyml": "pyml_cluster.NMF", "scikit-learn": "sklearn.decomposition.NMF"}
    jobs: dict[str, Callable[[], Job]] = {
        who: partial(job, kind, make, count, options) for who, kind in kinds.items()
    }
    return Comparison(f"NMF: {count} components, {title}", "error", jobs)


def spectral(title: str, make: Make, count: int, *solvers: str, **options: Any) -> Comparison:
    jobs: dict[str, Callable[[], Job]] = {
        "pyml": partial(job, "pyml_cluster.SpectralClustering", make, count, options)
    }
    for solver in solvers:
        theirs = {"eigen_solver": solver, "n_jobs": -1, **options}
        jobs[f"scikit-learn {solver}"] = partial(
            job, "sklearn.cluster.SpectralClustering", make, count, theirs
        )
    return Comparison(f"spectral: {count} clusters, {title}", "adjusted Rand index", jobs)


def comparisons() -> Iterator[Comparison]:
    yield pca("100,000 x 500", partial(low_rank, 100_000, 500), 20, is_tall=True)
    yield pca(
        "100,000 x 500, float32", partial(low_rank, 100_000, 500, "float32"), 20, is_tall=True
    )
    yield pca("digits", digits, 10, is_tall=True)
    yield pca("3,000 x 6,000", partial(low_rank, 3000, 6000), 20)
    yield nmf("4,000 x 1,000 counts", partial(poisson, 4000), 20)
    yield nmf("KL, 2,000 x 1,000 counts", partial(poisson, 2000), 20, **_KL)
    yield nmf("digits", digits, 10)
    yield nmf("10,000 sparse documents", partial(documents, 10_000), 20)
    yield nmf("KL, 1,000 sparse documents", partial(documents, 1000), 20, **_KL)

    def blobs(rows: int) -> Make:
        return partial(dataset, "make_blobs", rows, 10, centers=8, cluster_std=3.5, random_state=0)

    moons = partial(dataset, "make_moons", 30_000, noise=0.08, random_state=0)
    yield spectral(
        "neighbours, 5,000 blobs", blobs(5000), 8, "arpack", "lobpcg", "amg", **_NEIGHBORS
    )
    yield spectral("neighbours, 30,000 moons", moons, 2, "arpack", "amg", **_NEIGHBORS)
    yield spectral("RBF, 3,000 blobs", blobs(3000), 8, "arpack", "lobpcg", gamma=0.02)
