"""The silhouette: how much nearer each row is to its own cluster than to the next."""

from typing import Any

import numpy as np

from pyml_array.parameters import choice, generator, whole
from pyml_array.threads import limited_to
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._validity.pairs import SUM, to_clusters
from pyml_cluster._validity.partition import Partition


def silhouette_samples(
    X: Any, labels: Any, *, metric: Any = "euclidean", n_jobs: int | None = None, **kwds: Any
) -> Floats:
    """Return each row's (b - a) / max(a, b), from -1 to 1. A row alone in its cluster has 0.

    `a` is its mean distance to the rest of its cluster, and `b` the least such mean for another
    cluster. `metric` may be "precomputed" or a function, and `kwds` are its parameters.

    >>> silhouette_samples([[0], [1], [4]], ["a", "a", "b"]).round(2)
    array([0.75, 0.67, 0.  ])
    """
    with limited_to(n_jobs):
        return silhouettes(Partition.of(X, labels, metric, **kwds))


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    average: str = "rows",
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """Return the mean of `silhouette_samples`. Higher is better.

    Args:
        sample_size: Use only so many random rows. Time grows with the square of their number.
        average: "clusters" takes the mean of the clusters' means, so that small ones count alike.
        n_jobs: The most threads to use.
    """
    by_cluster = choice(average, "average", ("rows", "clusters")) == "clusters"
    with limited_to(n_jobs):
        partition = sampled(Partition.of(X, labels, metric, **kwds), sample_size, random_state)
        values = silhouettes(partition)
    if by_cluster:
        values = np.bincount(partition.codes, values) / partition.sizes
    return float(values.mean())


def sampled(partition: Partition, sample_size: int | None, random_state: Any) -> Partition:
    """Return the partition of so many random rows, with one of each cluster if there is room."""
    rows, metric = partition.rows, partition.metric
    if sample_size is None or whole(sample_size, "sample_size", 3) >= len(rows):
        return partition
    rng = generator(random_state)
    some, sizes = rng.choice(len(rows), sample_size, replace=False), partition.sizes
    present, firsts = np.unique(partition.codes[some], return_index=True)
    if len(present) < len(sizes) < sample_size:
        absent = np.delete(np.arange(len(sizes)), present)
        spare = np.delete(np.arange(sample_size), firsts)[: len(absent)]
        some[spare] = partition.order[partition.bounds[absent] + rng.integers(sizes[absent])]
    kept = rows[np.ix_(some, some)] if metric.is_precomputed else rows[some]
    return Partition(kept, partition.codes[some], metric)


def silhouettes(partition: Partition) -> Floats:
    """Return each row's silhouette, in the caller's order."""
    values, sizes = np.empty(len(partition.rows)), partition.sizes
    for some, sums in to_clusters(partition, SUM):
        rows = partition.order[some]
        own = partition.codes[rows], np.arange(len(rows))
        peers = sizes[own[0]] - 1
        inner = sums[own] / np.maximum(peers, 1)
        sums[own] = np.inf
        outer = np.divide(sums, sizes[:, np.newaxis], out=sums).min(axis=0)
        larger = np.maximum(inner, outer)
        values[rows] = np.where(peers > 0, outer - inner, 0) / np.where(larger > 0, larger, 1)
    return values
