"""Classification and regression by the nearest rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, as_weights, match_columns, saved_array
from pyml_array.errors import InputError
from pyml_array.estimator import Classifier, Regressor
from pyml_array.jit import kernel
from pyml_array.memory import require_memory
from pyml_array.parameters import choice
from pyml_array.registry import register
from pyml_array.schema import column_names, require
from pyml_array.targets import as_labels, as_targets, class_codes, class_weights, distinct
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._neighbors.base import NeighborsModel
from pyml_cluster._neighbors.columns import class_profiles
from pyml_cluster._neighbors.tree import Ints


class _Voting(NeighborsModel):
    weights: Any
    vote_weights_: Floats | None

    def _learn_voters(self, X: Any, vote_weight: Any) -> None:
        if not callable(self.weights):
            choice(self.weights, "weights", ("uniform", "distance", None))
        if isinstance(vote_weight, str):
            import narwhals

            (place,) = match_columns([vote_weight], column_names(X))
            frame = narwhals.from_native(X, eager_only=True)
            name = frame.columns[place]
            X, vote_weight = frame.drop([name]).to_native(), frame.get_column(name).to_numpy()
        self._learn_rows(X)
        self.vote_weights_ = as_weights(vote_weight, len(self.rows_), "vote_weight")

    def _votes(self, X: Any) -> tuple[Ints, Floats]:
        """Return each row's neighbours, and their votes, which have a positive sum."""
        distances, rows = self.kneighbors(X)
        own = None if self.vote_weights_ is None else self.vote_weights_[rows]
        if own is not None:
            own[~own.any(axis=1)] = 1  # with nobody to listen to, all count alike
        if callable(self.weights):
            votes = _checked_votes(self.weights(distances), rows.shape)
        elif self.weights == "distance":
            with np.errstate(divide="ignore", over="ignore"):
                votes = 1 / distances
        else:
            return rows, np.ones(rows.shape) if own is None else own
        if own is not None:
            votes = np.where(own > 0, votes, 0)
        exact = np.isinf(votes)
        votes = np.where(exact.any(axis=1, keepdims=True), exact, votes)
        for row in np.flatnonzero(~votes.any(axis=1))[:1]:
            raise InputError(f"weights gives all neighbours of row {row} a weight of 0")
        return rows, votes if own is None else votes * own

    def _check_targets(self) -> None:
        self.vote_weights_ = as_weights(self.vote_weights_, len(self.rows_), "vote_weights_")


@register("cluster.KNeighborsRegressor")
class KNeighborsRegressor(_Voting, Regressor):
    """Predict the weighted mean of the exact nearest training rows.

    Args:
        weights: "uniform", "distance" for 1 / distance, or a function of an array of distances.
        algorithm: "auto", "kd_tree" (or "ball_tree") or "brute". All give the same answers.
        metric: A name, "precomputed", or a function of two rows.
        normalize: Whether to scale each numeric column by its range in the training rows.
        categorical_features: Columns in which labels are 0 or 1 apart, by name, position or mask.
            A frame's text and category columns always are.

    >>> KNeighborsRegressor(2).fit([[0], [4], [5]], [0, 10, 20]).predict([[6]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        normalize: bool = False,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.algorithm, self.n_jobs = algorithm, n_jobs
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.normalize, self.categorical_features = normalize, categorical_features

    def fit(self, X: Any, y: Any, vote_weight: Any = None) -> Self:
        """Remember the rows. `vote_weight` is a factor for each, or the name of a column of X."""
        with self._all_or_nothing():
            self._learn_voters(X, vote_weight)
            self.targets_ = as_targets(y, len(self.rows_)).astype(np.float64)
            self._build_index()
        return self

    def predict(self, X: Any) -> Floats:
        """Return a prediction per row. `None` predicts each training row from the others."""
        rows, votes = self._votes(X)
        votes /= votes.sum(axis=1, keepdims=True)
        outputs = self.targets_.reshape(len(self.targets_), -1).T
        means = np.column_stack([np.einsum("ij,ij->i", votes, each[rows]) for each in outputs])
        return means.reshape(len(rows), *self.targets_.shape[1:])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_targets(self) -> None:
        super()._check_targets()
        self.targets_ = as_targets(self.targets_, len(self.rows_), "targets_").astype(np.float64)


@register("cluster.KNeighborsClassifier")
class KNeighborsClassifier(_Voting, Classifier):
    """Predict the class with the most votes among the exact nearest training rows.

    A tied vote goes to the class of the nearer row. See `KNeighborsRegressor` for the parameters.

    Args:
        class_weight: A factor for each class's votes, as a dict, or "balanced".
        category_distance: With "value_difference", two labels are as far apart as the shares of
            the classes among their rows, and an unseen label is 1 from all.

    >>> KNeighborsClassifier(2).fit([[0], [4], [5]], ["a", "b", "c"]).predict([[6]])
    array(['c'], dtype='<U1')
    """

    _measure_parameters = (*_Voting._measure_parameters, "category_distance")

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        normalize: bool = False,
        categorical_features: Any = "from_dtype",
        category_distance: str = "overlap",
        class_weight: Any = None,
    ) -> None:
        self.n_neighbors, self.weights, self.class_weight = n_neighbors, weights, class_weight
        self.algorithm, self.n_jobs = algorithm, n_jobs
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.normalize, self.categorical_features = normalize, categorical_features
        self.category_distance = category_distance

    def fit(self, X: Any, y: Any, vote_weight: Any = None) -> Self:
        """Remember the rows. `vote_weight` is a factor for each, or the name of a column of X.

        `y` holds a label per row, or a row of 0/1 flags.
        """
        with self._all_or_nothing():
            choice(self.category_distance, "category_distance", ("overlap", "value_difference"))
            self._learn_voters(X, vote_weight)
            labels = as_labels(y, len(self.rows_))
            if labels.ndim == 2 and self.class_weight is not None:
                raise InputError("class_weight needs one label per row, but y holds flags")
            self.classes_ = distinct(labels) if labels.ndim == 1 else np.array([0, 1], labels.dtype)
            self.codes_ = class_codes(labels, self.classes_).astype(np.int64)
            self.vote_weights_ = class_weights(
                self.class_weight, self.classes_, self.codes_, self.vote_weights_
            )
            self._build_index()
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a class per row. `None` predicts each training row from the others."""
        rows, votes = self._votes(X)
        outputs, tally = self.codes_.reshape(len(self.codes_), -1).T, np.zeros(len(self.classes_))
        winners = np.column_stack([_winners(each[rows], votes, tally) for each in outputs])
        return self.classes_[winners.reshape(len(rows), *self.codes_.shape[1:])]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes; for flags, a list with an array for each."""
        rows, votes = self._votes(X)
        width, outputs = len(self.classes_), self.codes_.reshape(len(self.codes_), -1).T
        job = f"the shares of {width:,} classes for {len(rows):,} rows"
        require_memory(16 * len(rows) * width * len(outputs), job, "Predict fewer rows at a time.")
        shares = [_shares(each[rows], votes, width) for each in outputs]
        return shares if self.codes_.ndim == 2 else shares[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _label_profiles(self, metric: Metric) -> list[Floats]:
        if self.measure_["category_distance"] == "overlap":
            return []
        if self.codes_.ndim == 2 or not metric.is_compiled or metric.name == "hamming":
            raise InputError(
                "category_distance='value_difference' needs one label per row and a Minkowski "
                "metric, such as 'euclidean' or 'manhattan'"
            )
        return [class_profiles(codes, self.codes_) for codes in self.rows_.T[self._is_category()]]

    def _check_targets(self) -> None:
        super()._check_targets()
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "classes_")
        shape = (len(self.rows_), None)[: max(1, np.ndim(self.codes_))]
        codes = saved_array(self.codes_, "codes_", shape)
        require(0 <= codes.min() <= codes.max() < len(self.classes_), "codes_")
        require(codes.ndim == 1 or len(self.classes_) == 2, "the flags")
        self.codes_ = codes.astype(np.int64)


def _checked_votes(votes: Any, shape: tuple[int, ...]) -> Floats:
    array = as_array(votes, "what weights returns")
    if array.shape != shape or array.dtype.kind not in "biuf" or not np.all(array >= 0):
        raise InputError(f"weights must return numbers of at least 0, in the shape {shape}")
    return array.astype(np.float64, order="C")


def _shares(classes: Ints, votes: Floats, width: int) -> Floats:
    rows = np.arange(len(classes))
    cells = (width * rows[:, np.newaxis] + classes).ravel()
    shares = np.bincount(cells, votes.ravel(), len(rows) * width).reshape(-1, width)
    shares = shares / votes.sum(axis=1, keepdims=True)
    # The winner of a tie gains one unit of rounding, so that the largest share is the prediction.
    winners = _winners(classes, votes, np.zeros(width))
    tied = np.flatnonzero(shares.argmax(axis=1) != winners)
    shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
    return np.asarray(shares)


@kernel
def _winners(classes: Ints, votes: Floats, tally: Floats) -> Ints:
    winners = np.empty(len(classes), np.int64)
    for row in range(len(classes)):
        for place in range(classes.shape[1]):
            tally[classes[row, place]] += votes[row, place]
        most, winner = -1.0, 0
        for place in range(classes.shape[1]):
            code = classes[row, place]
            if tally[code] > most:
                most, winner = tally[code], code
            tally[code] = 0
        winners[row] = winner
    return winners
