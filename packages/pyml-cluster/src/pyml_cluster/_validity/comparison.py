"""Fitting a clusterer for each of several counts, and judging each result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyml_array.copies import seeded
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.parameters import choice, generator, whole
from pyml_array.progress import progress
from pyml_cluster._centres.kmeans import KMeans
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._validity import indices as formulas
from pyml_cluster._validity.partition import Partition, checked_rows
from pyml_cluster._validity.silhouette import sampled, silhouettes


def _elbow(counts: Any, rising: Floats) -> int | None:
    """Return where a rising curve loses most of its slope."""
    if len(counts) < 3 or not np.isfinite(rising).all():
        return None
    return 1 + int(np.argmin(np.diff(np.diff(rising) / np.diff(counts))))


class _Index(NamedTuple):
    compute: Callable[[Partition], float]
    best: Callable[[Any, Floats], Any]
    visits_pairs: bool = False


_INDICES = {
    "silhouette": _Index(lambda p: float(silhouettes(p).mean()), lambda _, v: v.argmax(), True),
    "calinski_harabasz": _Index(formulas.calinski_harabasz, lambda _, v: v.argmax()),
    "davies_bouldin": _Index(formulas.davies_bouldin, lambda _, v: v.argmin()),
    "dunn": _Index(formulas.dunn, lambda _, v: v.argmax(), True),
    "hartigan": _Index(formulas.hartigan, _elbow),
    "ball_hall": _Index(formulas.ball_hall, lambda k, v: _elbow(k, -np.log(v * k))),
}


@dataclass(frozen=True, eq=False, repr=False)
class ClusterCounts:
    """What `compare_cluster_counts` found. It prints as a table.

    Attributes:
        counts: The numbers of clusters, rising.
        scores: For each index, its value at each count.
        best: For each index, the count that it prefers. For Hartigan and Ball-Hall that is the
            elbow of the logarithm of their sums of squares, which takes three counts to find.
        models: The fitted model for each count.
    """

    counts: tuple[int, ...]
    scores: dict[str, Floats]
    best: dict[str, int]
    models: dict[int, Any]

    def __repr__(self) -> str:
        columns = [["k", *map(str, self.counts)]]
        for name, values in self.scores.items():
            marks = ["*" if count == self.best.get(name) else " " for count in self.counts]
            columns.append([f"{name} ", *map("{:#.4g}{}".format, values, marks)])
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def compare_cluster_counts(
    X: Any,
    counts: Iterable[int] = range(2, 11),
    *,
    estimator: Any = None,
    indices: Sequence[str] = tuple(_INDICES),
    metric: Any = None,
    sample_size: int | None = 20_000,
    random_state: Any = None,
) -> ClusterCounts:
    """Cluster `X` into each of `counts` clusters, and compute the validity indices of each result.

    Args:
        estimator: Any clusterer with the parameter `n_clusters`; by default `KMeans(n_init=10)`.
            It is copied. If it standardises, the indices are of the standardised rows.
        metric: For the silhouette, Dunn and Davies-Bouldin; by default the estimator's.
        sample_size: The silhouette and Dunn visit all pairs of at most so many random rows.
        random_state: For that sample, and for an estimator that has no seed of its own.
    """
    estimator = KMeans(n_init=10) if estimator is None else estimator
    is_model = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    settings = estimator.get_params() if is_model else {}
    if "n_clusters" not in settings:
        raise InputError(f"estimator must be a clusterer with n_clusters, got {estimator!r}")
    listed = [indices] if isinstance(indices, str) else indices
    names = [choice(name, "each of indices", _INDICES) for name in listed]
    if metric is None:
        own = settings.get("metric", "euclidean")
        measure = Metric.of(own, settings.get("p", 2), settings.get("metric_params"))
    else:
        measure = Metric.of(metric)
    rows = checked_rows(X, measure)
    if measure.is_precomputed and not all(_INDICES[name].visits_pairs for name in names):
        raise InputError("with metric='precomputed', indices can be only 'silhouette' and 'dunn'")
    if not isinstance(counts, Iterable):
        raise InputError(f"counts must be several numbers, such as range(2, 11), got {counts!r}")
    tried = tuple(sorted({whole(count, "each of counts", 2, len(rows) - 1) for count in counts}))
    if not tried:
        raise InputError("counts is empty")
    seed = int(generator(random_state).integers(2**31))
    scores, models = {name: np.empty(len(tried)) for name in names}, {}
    with progress(len(tried), "counts", "fit") as advance:
        for place, count in enumerate(tried):
            model = models[count] = seeded(estimator, seed).set_params(n_clusters=count)
            labels, scaling = model.fit_predict(X), getattr(model, "scaling_", None)
            points = rows if scaling is None else scaling.apply(Features(rows), np.float64)
            partition = Partition(points, labels, measure)
            some = sampled(partition, sample_size, seed)
            for name, values in scores.items():
                index = _INDICES[name]
                values[place] = index.compute(some if index.visits_pairs else partition)
            advance(1)
    with np.errstate(divide="ignore"):
        places = {name: _INDICES[name].best(np.array(tried), scores[name]) for name in names}
    best = {name: tried[place] for name, place in places.items() if place is not None}
    return ClusterCounts(tried, scores, best, models)
