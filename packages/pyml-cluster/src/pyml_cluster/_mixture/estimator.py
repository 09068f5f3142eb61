"""The Dirichlet-process mixture estimator."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, saved_array
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import generator, real, whole
from pyml_array.progress import progress
from pyml_array.registry import register
from pyml_array.threads import without_blas_threads
from pyml_cluster._bases import Clusterer
from pyml_cluster._centres.assignment import Labels
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._inputs import not_tiny, saved_integers, squarable
from pyml_cluster._mixture.frame import Frame
from pyml_cluster._mixture.levels import closed_up, unrounded, without_copies
from pyml_cluster._mixture.moments import Moments, compacted
from pyml_cluster._mixture.prior import Prior, PriorWishes
from pyml_cluster._mixture.search import sample_partition

_BLOCK_CELLS = 2**16
_LEAST_PRIOR_VARIANCE = 1e-12  # of a standardised column; less would be lost in rounding


@register("cluster.DirichletProcessMixture")
class DirichletProcessMixture(Clusterer):
    """A mixture of full-covariance Gaussians that finds their number, by Gibbs sampling.

    The parts of the prior that are left at None are estimated from the data. A number in place of
    a matrix is the variance of every column.

    Args:
        n_sweeps: How often each row's cluster is drawn, after a burn-in that splits and merges
            whole clusters. The likeliest partition among the draws is kept.
        weight_concentration_prior: The tendency to open new clusters.
        mean_prior: The mean of the clusters' means.
        mean_spread_prior: The covariance of the clusters' means. Only its size beside
            `covariance_prior` counts.
        covariance_prior: The expected covariance of a cluster.
        degrees_of_freedom_prior: How firmly that is expected; more than the columns plus 1.

    Attributes:
        n_components_: The number of clusters. They are numbered by falling weight.
        weights_, means_, covariances_: The Gaussians, as their posterior means.
        labels_: The likeliest cluster of each training row.
        cluster_sizes_, cluster_means_, cluster_covariances_: Those of each label's rows. The
            covariances divide by n - 1, and are 0 for a single row.
        n_components_trace_, log_posterior_trace_: The number of clusters after each sweep, and
            the log probability of that partition up to a constant.
    """

    n_components_: int
    weights_: Floats
    means_: Floats
    covariances_: Floats
    labels_: Labels

    def __init__(
        self,
        *,
        n_sweeps: int = 100,
        weight_concentration_prior: float = 1.0,
        mean_prior: Any = None,
        mean_spread_prior: Any = None,
        covariance_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_sweeps = n_sweeps
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_prior = mean_prior
        self.mean_spread_prior = mean_spread_prior
        self.covariance_prior = covariance_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters. `y` is ignored."""
        with self._all_or_nothing(), without_blas_threads():
            self._forget()
            sweeps, rng = whole(self.n_sweeps, "n_sweeps", 1), generator(self.random_state)
            rows = not_tiny(_dense(self._learn_columns(X)))
            if len(rows) < 2:
                raise InputError("a mixture needs at least 2 rows, but X has 1 sample")
            require_memory(64 * rows.size + 96 * len(rows), "sampling X", "Use fewer rows.")
            closed, pieces = closed_up(rows)
            frame, (kept, stand_ins) = Frame(closed), without_copies(closed)
            # A row alone in its piece is a cluster anyway, and would only widen the prior.
            has_company = np.bincount(pieces[kept])[pieces[kept]] > 1
            is_drawn = has_company | ~has_company.any()
            points = frame.points_in(unrounded(closed[kept[is_drawn]], rng))
            with progress(sweeps, "mixture", "sweep") as advance:
                draw = sample_partition(points, self._wishes(frame), sweeps, rng, advance)
            labels = np.zeros(len(kept), np.int32)
            labels[is_drawn] = draw.labels
            labels = labels[stand_ins]
            if pieces.any():
                pairs = pieces * len(rows) + labels
                labels = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
            self._describe(rows, closed, frame, labels, draw.prior)
            self.n_components_trace_ = np.array(draw.counts) + np.count_nonzero(~is_drawn)
            self.log_posterior_trace_ = draw.log_posteriors
        return self

    def predict(self, X: Any) -> Labels:
        """Return each row's likeliest cluster."""
        return np.asarray(self._log_densities(self._rows(X)).argmax(axis=1), np.int32)

    def predict_proba(self, X: Any) -> Floats:
        """Return each cluster's probability for each row."""
        from scipy.special import softmax

        return np.asarray(softmax(self._log_densities(self._rows(X)), axis=1))

    def score_samples(self, X: Any) -> Floats:
        """Return the mixture's log density at each row."""
        from scipy.special import logsumexp

        return np.asarray(logsumexp(self._log_densities(self._rows(X)), axis=1))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Floats, NDArray[np.intp]]:
        """Draw rows from the mixture, and return them with their clusters."""
        self._require_fitted()
        count, rng = whole(n_samples, "n_samples", 1), generator(self.random_state)
        require_memory(32 * count * self.n_features_in_, f"drawing {count:,} rows", "Draw fewer.")
        labels = rng.choice(len(self.weights_), count, p=self.weights_)
        rows = rng.normal(size=(count, self.n_features_in_))
        for label, root in enumerate(np.linalg.cholesky(self.covariances_)):
            own = labels == label
            rows[own] = self.means_[label] + rows[own] @ root.T
        return rows, labels

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        for name, value in saved["parameters"].items():
            if hasattr(value, "to_numpy"):  # a prior such as frame.mean() or frame.cov()
                saved["parameters"][name] = value.to_numpy()
        return saved

    def _rows(self, X: Any) -> Floats:
        return _dense(self._known_columns(X))

    def _wishes(self, frame: Frame) -> PriorWishes:
        columns, freedom = self.n_features_in_, self.degrees_of_freedom_prior
        mean = np.zeros(frame.columns)
        if self.mean_prior is not None:
            mean = frame.points_in(saved_array(self.mean_prior, "mean_prior", (columns,)))
        if freedom is not None:
            real(freedom, "degrees_of_freedom_prior", columns + 1, 1e9, "(]")
            freedom = float(freedom - columns + frame.columns)
        spread, covariance = (
            None if given is None else frame.covariance_in(_covariance(given, name, columns))
            for name in ("mean_spread_prior", "covariance_prior")
            for given in [getattr(self, name)]
        )
        if covariance is not None and np.linalg.eigvalsh(covariance)[0] < _LEAST_PRIOR_VARIANCE:
            raise InputError("covariance_prior is too small beside the data's variance. Raise it")
        wish = real(self.weight_concentration_prior, "weight_concentration_prior", 0, ends="()")
        return PriorWishes(
            wish, mean, frame.spread if spread is None else spread, covariance, freedom
        )

    def _describe(
        self, rows: Floats, closed: Floats, frame: Frame, labels: Labels, prior: Prior
    ) -> None:
        """Set the learnt state. A cluster that is the likeliest for no row is left out."""
        points, (labels, count) = frame.points_in(closed), compacted(labels)
        while True:
            moments = Moments.of(points, labels, count)
            order = np.argsort(-moments.sizes, kind="stable")
            moments = moments.take(order)
            means, scales = prior.updated(moments)
            divisors = prior.freedom + moments.sizes - frame.columns - 1
            self.n_components_, self.weights_ = count, moments.sizes / len(rows)
            self.means_ = frame.points_out(means)
            if closed is not rows:
                self.means_ += Moments.of(rows - closed, labels, count).means[order]
            self.covariances_ = frame.covariances_out(scales / divisors[:, None, None])
            labels, count = compacted(self._log_densities(rows).argmax(axis=1))
            if count == self.n_components_:
                break
        sizes, self.cluster_means_, scatters = Moments.of(rows, labels, count)
        self.labels_, self.cluster_sizes_ = labels, sizes.astype(np.int64)
        self.cluster_covariances_ = scatters / np.maximum(sizes - 1, 1)[:, None, None]
        self.mean_prior_ = frame.points_out(prior.mean)
        self.covariance_prior_ = frame.covariances_out(prior.covariance)
        self.mean_spread_prior_ = self.covariance_prior_ / prior.precision
        self.degrees_of_freedom_prior_ = prior.freedom + rows.shape[1] - frame.columns

    def _log_densities(self, rows: Floats) -> Floats:
        """Return the log of each cluster's weight times its density, shape (rows, clusters)."""
        count, columns = self.means_.shape
        require_memory(32 * len(rows) * count, "the clusters' densities", "Pass fewer rows.")
        roots = _roots(self.covariances_, "the clusters' covariances")
        levels = np.log(self.weights_) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        levels -= columns / 2 * math.log(2 * math.pi)
        forms, step = np.empty((count, len(rows))), 1 + _BLOCK_CELLS // columns
        for own, mean, whitening in zip(forms, self.means_, np.linalg.inv(roots), strict=True):
            for start in range(0, len(rows), step):
                gaps = (rows[start : start + step] - mean) @ whitening.T
                own[start : start + step] = np.einsum("ij,ij->i", gaps, gaps)
        return np.asarray(levels - np.fmin(forms.T, np.finfo(float).max) / 2)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        count, columns = whole(self.n_components_, "n_components_", 1), self.n_features_in_
        shapes = {
            "weights_": (count,),
            "means_": (count, columns),
            "covariances_": (count, columns, columns),
        }
        for name, shape in shapes.items():
            setattr(self, name, saved_array(getattr(self, name), name, shape).astype(np.float64))
        if self.weights_.min() <= 0 or not math.isclose(self.weights_.sum(), 1):
            raise InputError("weights_ must be above 0, and add up to 1")
        _roots(self.covariances_, "covariances_")
        saved_integers(self.labels_, "labels_", None, (0, count))


def _dense(features: Features) -> Floats:
    if features.sparse is not None:
        raise InputError("a mixture needs dense X, not a sparse matrix. Reduce it with PCA first")
    return squarable(features.dense(np.float64), "X")


def _covariance(given: Any, name: str, columns: int) -> Floats:
    if as_array(given, name).ndim == 0:
        return real(given, name, 0, ends="()") * np.eye(columns)
    matrix = saved_array(given, name, (columns, columns)).astype(np.float64)
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError(f"{name} must be symmetric")
    _roots(matrix, name)
    return matrix


def _roots(covariances: Floats, name: str) -> Floats:
    try:
        return np.asarray(np.linalg.cholesky(covariances))
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite, within float64's range") from None
