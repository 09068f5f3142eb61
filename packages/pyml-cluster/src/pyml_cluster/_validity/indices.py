"""Indices that weigh the clusters' widths against the gaps between them."""

import math
from typing import Any

import numpy as np

from pyml_array.parameters import choice
from pyml_cluster._validity.extents import DIAMETERS, SEPARATIONS, Extents
from pyml_cluster._validity.partition import Partition


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """Return B (n - k) / (W (k - 1)), of the squares between and within clusters. Higher is better.

    >>> calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    return calinski_harabasz(Partition.of(X, labels))


def hartigan_score(X: Any, labels: Any) -> float:
    """Return ln(B / W). It rises with the number of clusters, so look for where it levels off."""
    return hartigan(Partition.of(X, labels))


def ball_hall_score(X: Any, labels: Any) -> float:
    """Return W / k. It falls with the number of clusters, so look for where it levels off."""
    return ball_hall(Partition.of(X, labels))


def dunn_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    separation: str = "single",
    diameter: str = "complete",
    **kwds: Any,
) -> float:
    """Return the least separation of two clusters over the greatest diameter. Higher is better.

    Args:
        separation: "single", "complete" and "average" are the least, greatest and mean distance
            between a row of each. "centroid" is the distance between their means,
            "average-to-centroids" the mean distance from the rows of both to the other's mean,
            and "hausdorff" the farthest that any of those rows is from the other cluster.
        diameter: "complete" and "average" are the greatest and mean distance between two of a
            cluster's rows. "radius" is the mean distance to its mean, and "centroid" twice that.
        kwds: Parameters of `metric`.

    >>> dunn_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    4.0
    """
    return dunn(Partition.of(X, labels, metric, **kwds), separation, diameter)


def davies_bouldin_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    separation: str = "centroid",
    diameter: str = "radius",
    **kwds: Any,
) -> float:
    """Return the mean over clusters of their worst summed diameters over separation.

    Lower is better. The arguments are those of `dunn_score`.
    """
    return davies_bouldin(Partition.of(X, labels, metric, **kwds), separation, diameter)


def calinski_harabasz(partition: Partition) -> float:
    rows, clusters = len(partition.rows), len(partition.sizes)
    return _ratio(partition.between * (rows - clusters), partition.within * (clusters - 1))


def hartigan(partition: Partition) -> float:
    ratio = _ratio(partition.between, partition.within)
    return math.log(ratio) if ratio else -math.inf


def ball_hall(partition: Partition) -> float:
    return partition.within / len(partition.sizes)


def dunn(partition: Partition, separation: str = "single", diameter: str = "complete") -> float:
    gaps, widths = _gaps_and_widths(partition, separation, diameter)
    return _ratio(float(gaps.min()), float(widths.max()))


def davies_bouldin(
    partition: Partition, separation: str = "centroid", diameter: str = "radius"
) -> float:
    gaps, widths = _gaps_and_widths(partition, separation, diameter)
    ratios = np.full_like(gaps, np.inf)
    np.divide(np.add.outer(widths, widths), gaps, out=ratios, where=gaps > 0)
    return float(ratios.max(axis=1).mean())


def _gaps_and_widths(partition: Partition, separation: str, diameter: str) -> tuple[Any, Any]:
    """Return the separations, in which a cluster is infinitely far from itself, and diameters."""
    separation = choice(separation, "separation", SEPARATIONS)
    extents = Extents(partition)
    widths = extents.diameters(choice(diameter, "diameter", DIAMETERS))
    gaps = extents.separations(separation).copy()
    np.fill_diagonal(gaps, np.inf)
    return gaps, widths


def _ratio(apart: float, wide: float) -> float:
    """Clusters that are not apart score 0. Others score infinity if they have no width."""
    return apart / wide if wide else math.inf if apart else 0.0
