"""Building the tree of merges."""

import warnings
from typing import Any

import numpy as np

from pyml_array.checks import as_array, as_floats, is_sparse
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.parameters import choice
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import require_distance_matrix, require_nonnegative
from pyml_cluster._distances.sources import rows_of_pairs, stored
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._hierarchy.centres import centre_merges
from pyml_cluster._hierarchy.merges import linkage_matrix
from pyml_cluster._hierarchy.spanning import spanning_merges
from pyml_cluster._hierarchy.updates import SQUARED, updated_merges
from pyml_cluster._inputs import LARGEST

METHODS = ("single", "complete", "average", "weighted", *SQUARED, "ward_unsquared")


def linkage(
    X: Any,
    method: str = "single",
    metric: Any = "euclidean",
    *,
    metric_params: dict[str, Any] | None = None,
) -> Floats:
    """Return SciPy's linkage matrix: for each merge its two clusters, its height and its size.

    Args:
        X: Rows of numbers, a condensed matrix of distances as from `pdist`, or with
            `metric="precomputed"` a square one.
        method: "single", "complete", "average", "weighted", "ward", "centroid" or "median"; or
            "ward_unsquared", which applies Ward's update to the distances and not their squares.

    >>> linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    method = choice(method, "method", METHODS)
    measure, data, count = read_points(X, Metric.of(metric, parameters=metric_params))
    if method in SQUARED and not measure.is_precomputed:
        if measure.name != "euclidean" or not measure.is_compiled:
            raise InputError(
                f"{method} linkage is defined for Euclidean distances only, got metric={metric!r}"
            )
        merges = centre_merges(data, method)
    elif method == "single":
        merges = spanning_merges(measure, data, count)
    else:
        merges = updated_merges(measure, data, count, method)
    if method in SQUARED:
        np.sqrt(np.maximum(merges.heights, 0), out=merges.heights)
    return linkage_matrix(merges, by_height=method not in ("centroid", "median"))


def read_points(X: Any, metric: Metric) -> tuple[Metric, Floats, int]:
    """Return the metric that applies, prepared rows or checked distances, and how many rows."""
    if not is_sparse(X) and not hasattr(X, "columns") and (X := as_array(X, "X")).ndim == 1:
        count = rows_of_pairs(len(X))
        if not len(X) or count * (count - 1) // 2 != len(X):
            raise InputError(
                f"a flat X must be a condensed matrix, but no number of rows has {len(X):,} "
                "pairs. For points on a line, use reshape(-1, 1)"
            )
        metric, data = Metric.of("precomputed"), np.asarray(as_floats(X, "X"), np.float64)
        require_nonnegative(data)
    else:
        data = metric.read(Features(X))
        if len(data) < 2:
            raise InputError("X has 1 sample, and it takes 2 rows to merge any")
        if not metric.is_precomputed:
            _warn_if_distances(data)
            return metric, metric.prepared(data), len(data)
        require_distance_matrix(data)
    if data.max() > LARGEST:
        raise InputError(f"X holds the distance {data.max():g}, which is too large. Scale it")
    return metric, data, stored(data).rows


def _warn_if_distances(rows: Floats) -> None:
    is_hollow = rows.shape[0] == rows.shape[1] and not rows.diagonal().any()
    if is_hollow and rows[0].any() and rows.min() >= 0 and np.allclose(rows[0], rows[:, 0]):
        warnings.warn(
            "X looks like a matrix of distances, but its rows are taken as points. If it is one, "
            "pass metric='precomputed'.",
            stacklevel=4,
        )
