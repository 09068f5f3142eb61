"""k-means, the silhouette, maps and mixtures, against scikit-learn, intelex, faiss and somoclu.

k-means either starts from the first rows, or is seeded by each library's k-means++ with several
seeds. somoclu takes part if it is installed with its native module, which pip may fail to build.
"""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.distances import blobs, uniform
from bench.harness import Comparison, Job

Make = Callable[[], Any]
_KMEANS = {
    "pyml": "pyml_cluster",
    "scikit-learn": "sklearn.cluster",
    "intelex": "sklearnex.cluster",
}
_ITERATIONS = 50
_EPOCHS = 5


def digits() -> Any:
    from sklearn.datasets import load_digits

    return load_digits().data


def _nearest_squares(X: Any, centres: Any) -> Any:
    from sklearn.metrics import pairwise_distances_argmin_min

    return pairwise_distances_argmin_min(X.astype(float), centres.astype(float))[1] ** 2


def k_means(who: str, make: Make, count: int, seeds: int) -> Job:
    X = make()
    if who == "faiss":
        faiss, X = importlib.import_module("faiss"), X.astype(np.float32)

        def fit(rows: Any) -> list[Any]:
            model = faiss.Kmeans(
                X.shape[1], count, niter=_ITERATIONS, max_points_per_centroid=10**6
            )
            model.train(rows, init_centroids=rows[:count])
            return [model.centroids]
    else:
        kind = importlib.import_module(_KMEANS[who]).KMeans
        models = [kind(count, n_init=1, random_state=seed) for seed in range(seeds)]
        models = models or [kind(count, n_init=1, init=X[:count], max_iter=_ITERATIONS)]

        def fit(rows: Any) -> list[Any]:
            return [model.fit(rows).cluster_centers_ for model in models]

    return Job(
        partial(fit, X),
        lambda found: float(np.mean([_nearest_squares(X, centres).sum() for centres in found])),
        partial(fit, X[:5000]),
    )


def silhouette(module: str, make: Make, dtype: str) -> Job:
    """silhouette_score is the mean of silhouette_samples."""
    from pyml_cluster import KMeans

    X, score = make(), importlib.import_module(module).silhouette_score
    labels, X = KMeans(10, random_state=0).fit_predict(X), X.astype(dtype)
    return Job(partial(score, X, labels), float, partial(score, X[:300], labels[:300]))


def som(who: str, make: Make, side: int) -> Job:
    """Gaussian maps on a rectangular grid. pyml and somoclu end at a deviation of half a step.

    pyml's batch map takes twice the epochs, which it needs to reach somoclu's error.
    """
    X = make()
    X = ((X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)).astype(np.float32)

    def fit(rows: Any) -> Any:
        if who == "somoclu":  # its deviation is half its radius
            theirs = importlib.import_module("somoclu").Somoclu(side, side)
            theirs.train(rows, epochs=_EPOCHS)
            return theirs.codebook
        if who == "MiniSom":
            theirs = importlib.import_module("minisom").MiniSom(side, side, X.shape[1], sigma=3)
            theirs.train(rows, _EPOCHS, use_epochs=True)
            return theirs.get_weights()
        from pyml_cluster import SelfOrganizingMap

        algorithm = "online" if "online" in who else "batch"
        model = SelfOrganizingMap((side, side), topology="rectangular", algorithm=algorithm)
        epochs = _EPOCHS * (2 if algorithm == "batch" else 1)
        model.set_params(n_epochs=epochs, final_radius=0.5, random_state=0)
        return model.fit(rows).cluster_centers_

    def error(codebook: Any) -> float:
        return float(np.sqrt(_nearest_squares(X, codebook.reshape(-1, X.shape[1]))).mean())

    return Job(partial(fit, X), error, partial(fit, X[:300]))


def mixture(who: str, rows: int, columns: int, count: int) -> Job:
    X = blobs(2 * rows, columns, count, 2)
    model: Any
    if who == "pyml":
        model = importlib.import_module("pyml_cluster").DirichletProcessMixture(random_state=0)
    else:
        from sklearn.mixture import BayesianGaussianMixture

        model = BayesianGaussianMixture(n_components=20, max_iter=30, random_state=0)
    return Job(
        partial(model.fit, X[:rows]),
        lambda fitted: float(fitted.score(X[rows:])),
        partial(model.fit, X[:300]),
    )


def _k_means_comparisons() -> Iterator[Comparison]:
    single = partial(blobs, 200_000, 32, 64, 6, "float32")
    inputs: list[tuple[str, Make, int, int]] = [
        ("200,000 blobs, float32", single, 64, 0),
        ("200,000 uniform rows, float64", partial(uniform, 200_000, 32), 64, 0),
        ("200,000 blobs, float32", single, 64, 1),
        ("300 blobs", partial(blobs, 300, 4, 3, 1), 3, 20),
        ("5,000 blobs", partial(blobs, 5000, 10, 8, 3), 8, 20),
        ("digits", digits, 10, 20),
        ("10,000 blobs of 512 columns", partial(blobs, 10_000, 512, 20, 30, "float32"), 20, 2),
    ]
    for place, (title, make, count, seeds) in enumerate(inputs):
        peers = [*_KMEANS, *["faiss"] * (place == 0)]
        jobs: dict[str, Any] = {who: partial(k_means, who, make, count, seeds) for who in peers}
        start = "k-means++" if seeds else "a given start"
        yield Comparison(f"k-means from {start}, {title}", "inertia", jobs, max(seeds, 1))


def comparisons() -> Iterator[Comparison]:
    yield from _k_means_comparisons()
    inputs: dict[str, Make] = {
        "15,000 blobs": partial(blobs, 15_000, 16, 10, 3),
        "300 blobs": partial(blobs, 300, 4, 10, 1),
        "digits": digits,
        "4,000 blobs of 512 columns": partial(blobs, 4000, 512, 10, 3),
    }
    for title, make in inputs.items():
        jobs: dict[str, Any] = {
            "pyml": partial(silhouette, "pyml_cluster", make, "float64"),
            "scikit-learn": partial(silhouette, "sklearn.metrics", make, "float64"),
            "scikit-learn, float32": partial(silhouette, "sklearn.metrics", make, "float32"),
        }
        yield Comparison(f"silhouette, {title}", "score", jobs)
    native = ["somoclu"] if importlib.util.find_spec("somoclu") else []
    maps = ("10,000 blobs", partial(blobs, 10_000, 16, 20, 2), 20), ("digits", digits, 10)
    for title, source, side in maps:
        jobs = {
            who: partial(som, who, source, side)
            for who in ("pyml", "pyml, online", *native, "MiniSom")
        }
        yield Comparison(f"map of {side} by {side}, {title}", "quantisation error", jobs)
    for shape in (20_000, 8, 8), (500, 4, 4), (3000, 30, 5):
        jobs = {who: partial(mixture, who, *shape) for who in ("pyml", "scikit-learn")}
        title = "mixture, {:,} rows of {} columns in {} blobs".format(*shape)
        yield Comparison(title, "held-out log density", jobs)
