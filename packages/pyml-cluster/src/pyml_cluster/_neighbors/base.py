"""What the neighbour models share: remembering rows, and finding the nearest."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import InputError
from pyml_array.parameters import choice, flag, whole
from pyml_array.registry import register
from pyml_array.schema import Schema, array_columns, is_frame, mixed_columns, require
from pyml_array.threads import limited_to, thread_limit
from pyml_cluster._distances.metrics import Metric, saved_metric
from pyml_cluster._distances.model import MetricModel
from pyml_cluster._distances.pairwise import require_nonnegative
from pyml_cluster._distances.scaling import column_ranges, in_ranges
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._neighbors.columns import coded, with_profiles
from pyml_cluster._neighbors.index import ALGORITHMS, Index

_FOR_CATEGORIES = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "hamming")


class NeighborsModel(MetricModel):
    """A model that keeps its training rows.

    Attributes:
        rows_: The training rows, with a code for each label.
        schema_: If any column holds categories or dates, how they are numbered; else None.
        ranges_: With `normalize`, the least value and the span of each column; else None.
        measure_: The parameters that say how rows are measured, as they were at `fit`.
    """

    n_neighbors: int
    algorithm: str
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    normalize: bool
    categorical_features: Any
    rows_: Floats
    schema_: Schema | None
    ranges_: Floats | None
    measure_: dict[str, Any]
    _measure_parameters: tuple[str, ...] = ("metric", "p", "metric_params", "algorithm")

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and row numbers of the nearest training rows, nearest first.

        Both have shape (rows, n_neighbors), and ties go to the earlier row. Without `X`, the
        training rows ask, and none is its own neighbour.
        """
        self._require_fitted()
        k = whole(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors", 1)
        queries = None if X is None else self._queries(X)
        if k > self.n_samples_fit_ - (X is None):
            raise InputError(
                f"n_neighbors is {k}, but the model was fitted on only n_samples = "
                f"{self.n_samples_fit_}" + ", and a row is not its own neighbour" * (X is None)
            )
        with limited_to(self.n_jobs):
            if flag(return_distance, "return_distance"):
                return self._index.query(queries, k)
            return self._index.reduced_query(queries, k)[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones, or with `mode="distance"` of distances."""
        from scipy.sparse import csr_matrix

        choice(mode, "mode", ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        cells = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return csr_matrix((cells, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows."""
        self._require_fitted()
        return len(self.rows_)

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        if measure := saved["learnt"].get("measure_"):
            saved["learnt"]["measure_"] = measure | {"metric": saved_metric(measure["metric"])}
        return saved

    def _metric(self) -> Metric:
        return Metric.of(*(self.measure_[name] for name in ("metric", "p", "metric_params")))

    def _learn_rows(self, X: Any) -> None:
        self._forget()
        thread_limit(self.n_jobs)
        whole(self.n_neighbors, "n_neighbors", 1)
        self.schema_ = self.ranges_ = None
        self.measure_ = {name: getattr(self, name) for name in self._measure_parameters}
        self.measure_["metric_params"] = copy(self.metric_params)
        if (columns := mixed_columns(X, self.categorical_features)) is None:
            self.rows_ = self._metric().read(self._learn_columns(X), copy=True)
        else:
            self.schema_, self.n_features_in_ = Schema.learn(columns, raw_only=True), len(columns)
            if is_frame(X):
                self.feature_names_in_ = np.array(list(self.schema_.kinds), dtype=object)
            self.rows_ = coded(self.schema_, columns)
        if flag(self.normalize, "normalize"):
            self.ranges_ = column_ranges(self.rows_)
            self.ranges_[:, self._is_category()] = [[0], [1]]

    def _build_index(self) -> None:
        metric = self._metric()
        categories = int(self._is_category().sum())
        if metric.is_precomputed:
            if self.rows_.shape[0] != self.rows_.shape[1] or self.ranges_ is not None:
                raise InputError(
                    "with metric='precomputed', X must be a square matrix and normalize False; "
                    f"got shape {self.rows_.shape}"
                )
            require_nonnegative(self.rows_)
        is_fit = metric.is_compiled and metric.name in _FOR_CATEGORIES
        if categories and not is_fit and metric.name != "function":
            raise InputError(
                f"metric={self.metric!r} can't measure category columns. Use 'euclidean', "
                "'manhattan' or another Minkowski metric without metric_params, or a function"
            )
        self._profiles = self._label_profiles(metric) if categories else []
        metric = replace(metric, categories=categories)
        algorithm = choice(self.measure_["algorithm"], "algorithm", ALGORITHMS)
        rows = self._placed(metric, self.rows_)
        self._index = Index(metric.suited_to(rows), rows, algorithm)

    def _label_profiles(self, metric: Metric) -> list[Floats]:
        """Return, for each category column, the numbers that stand for its labels, if any do."""
        return []

    def _is_category(self) -> NDArray[np.bool_]:
        return self.schema_.is_category if self.schema_ else np.zeros(self.n_features_in_, bool)

    def _placed(self, metric: Metric, rows: Floats) -> Floats:
        """Return coded rows as the index takes them."""
        if self.ranges_ is not None:
            rows = in_ranges(rows, self.ranges_)
        if metric.categories and metric.is_compiled:
            codes = rows[:, self._is_category()]
            codes = with_profiles(codes, self._profiles) if self._profiles else codes
            rows = np.ascontiguousarray(np.hstack([rows[:, ~self._is_category()], codes]))
        return metric.prepared(rows, whole=False)

    def _queries(self, X: Any) -> Floats:
        if (schema := self.schema_) is None:
            rows = self._index.metric.read(self._known_columns(X))
        elif is_frame(X) and hasattr(self, "feature_names_in_"):
            rows = coded(schema, schema.read(X))
        else:
            schema.warn_of_unseen(columns := array_columns(X, schema.kinds, "X"))
            rows = coded(schema, columns)
        if self._index.metric.is_precomputed:
            require_nonnegative(rows)
        return self._placed(self._index.metric, rows)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        width = self.n_features_in_
        self.rows_ = saved_array(self.rows_, "rows_", (None, width)).astype(np.float64)
        require(isinstance(self.schema_, Schema | None), "the model's columns")
        require(len(self._is_category()) == width, "the model's columns")
        if self.ranges_ is not None:
            self.ranges_ = saved_array(self.ranges_, "ranges_", (2, width))
            require(bool(np.all(self.ranges_[1] > 0)), "ranges_")
        codes = self.rows_[:, self._is_category()]
        require(bool(np.all((codes >= -1) & (codes < len(codes)))), "the labels' codes")
        is_dict = isinstance(self.measure_, dict)
        require(is_dict and set(self.measure_) == set(self._measure_parameters), "measure_")
        self._check_targets()
        self._build_index()

    def _check_targets(self) -> None:
        """Raise unless what a file says about `y` is whole."""


@register("cluster.NearestNeighbors")
class NearestNeighbors(NeighborsModel):
    """Find the exact nearest training rows. The parameters are `KNeighborsRegressor`'s.

    >>> NearestNeighbors(n_neighbors=2).fit([[0], [4], [5]]).kneighbors([[6]])
    (array([[1., 2.]]), array([[2, 1]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        normalize: bool = False,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.n_neighbors, self.algorithm, self.n_jobs = n_neighbors, algorithm, n_jobs
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.normalize, self.categorical_features = normalize, categorical_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the rows of `X`."""
        with self._all_or_nothing():
            self._learn_rows(X)
            self._build_index()
        return self
