"""OPTICS as an estimator."""

import numbers
import warnings
from typing import Any, Self

import numpy as np

from pyml_array.errors import InputError
from pyml_array.parameters import choice, flag, real, whole
from pyml_array.registry import register
from pyml_array.schema import require
from pyml_array.threads import limited_to
from pyml_cluster._bases import Clusterer
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.model import MetricModel
from pyml_cluster._distances.pairwise import require_distance_matrix
from pyml_cluster._distances.scaling import column_ranges, in_ranges
from pyml_cluster._inputs import saved_integers
from pyml_cluster._neighbors.index import ALGORITHMS, Index
from pyml_cluster._optics.extraction import Labels, leaf_labels, steep_valleys, threshold_labels
from pyml_cluster._optics.ordering import density_order


@register("cluster.OPTICS")
class OPTICS(Clusterer, MetricModel):
    """Order rows by density, and find clusters of any shape as valleys. Noise has the label -1.

    Args:
        min_samples: How many rows, or what share of them, a core row has within `max_eps`. The
            row itself counts.
        cluster_method: "xi" takes valleys with sides steeper than `xi`, and "dbscan" those below
            the height `eps`, which is `max_eps` unless it is given.
        normalize: Whether to scale each column by its range first.

    Attributes:
        labels_: Each row's cluster.
        ordering_: The rows in the order visited. Ties go to the earlier row.
        reachability_, core_distances_: By row; infinite where there is none within `max_eps`.
        predecessor_: The row from which each was reached, or -1.
        cluster_hierarchy_: With "xi", each valley's first and last place in `ordering_`.

    >>> model = OPTICS(min_samples=2, cluster_method="dbscan", eps=1)
    >>> model.fit_predict([[0], [1], [5], [8], [9]])
    array([ 0,  0, -1,  1,  1])
    """

    def __init__(
        self,
        *,
        min_samples: float = 5,
        max_eps: float = np.inf,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        normalize: bool = False,
    ) -> None:
        self.min_samples, self.max_eps, self.normalize = min_samples, max_eps, normalize
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.cluster_method, self.eps, self.xi = cluster_method, eps, xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size, self.algorithm, self.n_jobs = min_cluster_size, algorithm, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster rows, or with `metric="precomputed"` a square matrix of their distances."""
        max_eps = real(self.max_eps, "max_eps", 0, np.inf, "[]")
        by_xi = choice(self.cluster_method, "cluster_method", ("xi", "dbscan")) == "xi"
        eps = max_eps if by_xi or self.eps is None else self._checked_eps(self.eps)
        xi = real(self.xi, "xi", 0, 1, "[]")
        corrects = flag(self.predecessor_correction, "predecessor_correction")
        with self._all_or_nothing(), limited_to(self.n_jobs):
            self._forget()
            index = self._indexed(X)
            min_samples = smallest = _size(self.min_samples, "min_samples", len(index.rows))
            if self.min_cluster_size is not None:
                smallest = _size(self.min_cluster_size, "min_cluster_size", len(index.rows))
            visits, self.core_distances_ = density_order(index, min_samples, max_eps)
            self.ordering_, self.reachability_, self.predecessor_ = visits
            if np.isinf(self.core_distances_).all():
                warnings.warn(
                    f"No row has {min_samples} rows within max_eps={max_eps:g}, so all are noise. "
                    "Raise max_eps.",
                    stacklevel=2,
                )
            if by_xi:
                self.cluster_hierarchy_ = steep_valleys(visits, xi, min_samples, smallest, corrects)
                self.labels_ = leaf_labels(self.ordering_, self.cluster_hierarchy_)
            else:
                self.labels_ = self.labels_at(eps)
        return self

    def labels_at(self, eps: float) -> Labels:
        """Return the labels that `cluster_method="dbscan"` gives for `eps`, with no new fit."""
        self._require_fitted()
        plot = self.ordering_, self.reachability_, self.core_distances_
        return threshold_labels(*plot, self._checked_eps(eps))

    def _checked_eps(self, eps: object) -> float:
        checked = real(eps, "eps", 0, np.inf, "[]")
        if checked > self.max_eps:
            raise InputError(f"eps must be at most max_eps, which is {self.max_eps}, got {eps}")
        return checked

    def _indexed(self, X: Any) -> Index:
        metric = Metric.of(self.metric, self.p, self.metric_params)
        rows = metric.read(self._learn_columns(X))
        if flag(self.normalize, "normalize"):
            if metric.is_precomputed:
                raise InputError("normalize needs rows of numbers, not metric='precomputed'")
            rows = in_ranges(rows, column_ranges(rows))
        elif metric.is_precomputed:
            require_distance_matrix(rows)
        return Index(metric, metric.prepared(rows), choice(self.algorithm, "algorithm", ALGORITHMS))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        rows = np.size(self.ordering_)
        order = saved_integers(self.ordering_, "ordering_", rows, (0, rows))
        require(np.array_equal(np.sort(order), np.arange(rows)), "ordering_")
        for name in "predecessor_", "labels_":
            saved_integers(getattr(self, name), name, rows, (-1, rows))
        for name in "reachability_", "core_distances_":
            heights = getattr(self, name)
            is_whole = heights.shape == (rows,) and heights.dtype.kind == "f"
            require(is_whole and bool(np.all(heights >= 0)), name)


def _size(value: object, name: str, rows: int) -> int:
    """Read a count of rows, or a share of them."""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        size = max(2, int(real(value, f"{name}, as a share,", 0, 1, "[]") * rows))
    else:
        size = whole(value, name, 2)
    if size > rows:
        raise InputError(f"{name} is {size:,}, but X has only n_samples = {rows:,}")
    return size
