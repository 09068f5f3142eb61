"""Nearest neighbours, linkage and OPTICS, against their usual and their fastest peers.

A search is timed with the building of its index. quitefastmst only finds the spanning tree, which
is most of single linkage.
"""

import importlib
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import Comparison, Job
from pyml_array.threads import thread_count

Make = Callable[[], Any]
_FROM_VECTORS = ("single", "ward", "centroid", "median")  # for which fastcluster needs no matrix
_NEIGHBORS = 10


def blobs(rows: int, columns: int, centres: int, spread: float, dtype: str = "float64") -> Any:
    from sklearn.datasets import make_blobs

    X = make_blobs(rows, columns, centers=centres, cluster_std=spread, random_state=0)[0]
    return X.astype(dtype)


def uniform(rows: int, columns: int) -> Any:
    return np.random.default_rng(0).random((rows, columns))


def real(name: str, rows: int) -> Any:
    return tables.read(name)[0][:rows]


def search(who: str, make: Make, known: int) -> Job:
    X, queries = np.split(make(), [known])

    def run() -> Any:
        if who == "pykdtree":
            return importlib.import_module("pykdtree.kdtree").KDTree(X).query(queries, _NEIGHBORS)
        kind = importlib.import_module(who).NearestNeighbors
        return kind(n_neighbors=_NEIGHBORS, n_jobs=thread_count()).fit(X).kneighbors(queries)

    return Job(run, lambda found: float(found[0].mean()))


def products(make: Make, known: int) -> float:
    """Time BLAS on the products of all queries and rows, in the best of some shapes of block."""
    X, queries = np.split(make(), [known])

    def multiply(out: Any) -> None:
        for left in range(0, len(X), out.shape[1]):
            for top in range(0, len(queries), len(out)):
                a, b = queries[top : top + len(out)], X[left : left + out.shape[1]]
                np.matmul(a, b.T, out=out[: len(a), : len(b)])

    blocks = (np.zeros(shape, X.dtype) for shape in ((500, 500), (2000, 2000)))
    return min(timeit.timeit(partial(multiply, out), number=1) for out in blocks)


def link(who: str, method: str, make: Make) -> Job:
    X, module = make(), importlib.import_module(who.partition(",")[0])
    if who == "quitefastmst":
        return Job(partial(module.mst_euclid, X), lambda edges: float(edges[0].sum()))
    function = module.linkage_vector if who == "fastcluster, vectors" else module.linkage
    warm_up = None if who == "pyml_cluster" else partial(function, X[:50], method)
    return Job(partial(function, X, method), lambda Z: float(Z[:, 2].sum()), warm_up)


def optics(who: str, make: Make) -> Job:
    X, model = make(), importlib.import_module(who).OPTICS(min_samples=10)

    def quality(fitted: Any) -> float:
        return float(np.sum(fitted.reachability_[fitted.ordering_[1:]]))

    return Job(partial(model.fit, X), quality, partial(model.fit, X[:300]))


def _contenders(job: Callable[..., Job], peers: list[str], *args: Any) -> dict[str, Any]:
    names = {
        "pyml_cluster": "pyml",
        "sklearn": "scikit-learn",
        "sklearnex": "intelex",
        "scipy": "SciPy",
    }
    everyone = "pyml_cluster", *peers
    return {names.get(who.partition(".")[0], who): partial(job, who, *args) for who in everyone}


def _searches() -> Iterator[Comparison]:
    trees, brutes = ["pykdtree"], ["sklearnex.neighbors"]
    inputs: dict[str, tuple[Make, int, list[str]]] = {
        "2,000 x 3": (partial(uniform, 4000, 3), 2000, trees),
        "300,000 x 3": (partial(uniform, 600_000, 3), 300_000, trees),
        "50,000 x 8": (partial(uniform, 70_000, 8), 50_000, trees),
        "50,000 x 32, float32": (partial(blobs, 60_000, 32, 64, 6, "float32"), 50_000, brutes),
        "50,000 x 32, float64": (partial(blobs, 60_000, 32, 64, 6), 50_000, brutes),
        "30,000 x 256, float32": (partial(blobs, 35_000, 256, 64, 6, "float32"), 30_000, brutes),
    }
    if tables.is_fetched("Letter"):
        inputs["Letter"] = partial(real, "Letter", 16_000), 12_000, brutes
    for title, (make, known, peers) in inputs.items():
        limit = partial(products, make, known) if "float" in title else None
        usual = ["sklearn.neighbors"] * (title == "50,000 x 32, float32")
        contenders = _contenders(search, peers + usual, make, known)
        yield Comparison(f"k-NN: {title}", "mean distance", contenders, limit=limit)


def _linkages() -> Iterator[Comparison]:
    methods = (*_FROM_VECTORS, "complete", "average")
    inputs: dict[str, tuple[Make, tuple[str, ...]]] = {
        "10,000 x 10": (partial(blobs, 10_000, 10, 20, 2), methods),
        "1,000 x 4": (partial(blobs, 1000, 4, 5, 2), ("single", "ward", "average")),
        "4,000 x 200": (partial(blobs, 4000, 200, 20, 6), ("ward",)),
        "100,000 x 2": (partial(blobs, 100_000, 2, 20, 2), ("single",)),
    }
    for title, (make, some) in inputs.items():
        for method in some:
            is_narrow = method in _FROM_VECTORS and title != "4,000 x 200"
            peers = ["fastcluster, vectors" if is_narrow else "fastcluster"] * ("100," not in title)
            peers += ["quitefastmst"] * (method == "single")
            peers += ["scipy.cluster.hierarchy"] * (title == "1,000 x 4" and method == "ward")
            contenders = _contenders(link, peers, method, make)
            yield Comparison(f"{method} linkage: {title}", "sum of heights", contenders)


def comparisons() -> Iterator[Comparison]:
    yield from _searches()
    yield from _linkages()
    for rows in 300, 3000:
        contenders = _contenders(optics, ["sklearn.cluster"], partial(blobs, rows, 8, 10, 1.5))
        yield Comparison(f"OPTICS: {rows:,} x 8", "sum of reachabilities", contenders)
