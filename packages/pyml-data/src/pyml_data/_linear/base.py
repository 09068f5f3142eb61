"""What all linear models share: taking the training rows, predicting, and checking a saved one."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, Estimator, InputError
from pyml_array.checks import as_weights, saved_array
from pyml_array.errors import also_sklearn
from pyml_array.estimator import Classifier, Regressor
from pyml_array.features import Features
from pyml_array.parameters import flag
from pyml_array.targets import (
    as_targets,
    learn_classes,
    require_two_classes,
)
from pyml_array.threads import limited_to, without_blas_threads

if TYPE_CHECKING:
    from pyml_data._linear.design import Design

Floats = NDArray[np.float64]
_MOST_CELLS_FOR_ONE_THREAD = 2**21


class LinearModel(Estimator):
    """Scores are `X @ coef_.T + intercept_`."""

    fit_intercept: bool
    coef_: Floats
    intercept_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a dense or sparse table. A row of weight 2 counts as two rows."""
        with self._fitting(X) as features:
            self._fit(features, y, as_weights(sample_weight, features.shape[0]))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Features]:
        with self._all_or_nothing(), limited_to(getattr(self, "n_jobs", None)):
            self._forget()
            features = self._learn_columns(X)
            with _suitable_blas_threads(features):
                yield features

    def _fit(self, features: Features, y: Any, weights: Floats | None) -> None:
        raise NotImplementedError

    def _design(
        self, features: Features, y: NDArray[Any], weights: Floats | None
    ) -> tuple["Design", NDArray[Any]]:
        """Return the rows that have a weight, and their part of `y`."""
        from pyml_data._linear.design import Design

        if weights is not None and not weights.all():
            features.require_finite()
            rows = np.flatnonzero(weights)
            features, y, weights = Features(rows_at(features, rows)), y[rows], weights[rows]
        return Design(features, weights, flag(self.fit_intercept, "fit_intercept")), y

    def _scores(self, X: Any) -> Floats:
        features, coef = self._known_columns(X), self.coef_.T
        with np.errstate(all="ignore"):
            if features.sparse is not None:
                scores = features.sparse @ coef
            elif (table := features.as_matrix()).dtype == np.float64:
                scores = table @ coef
            else:  # block by block, which spares a float64 copy
                blocks = np.array_split(table, table.size // 2**16 + 1)
                scores = np.concatenate([block.astype(np.float64) @ coef for block in blocks])
            scores += self.intercept_
            # A gap shows in the scores, unless BLAS skips a coefficient of 0.
            is_finite = np.isfinite(scores.sum())
        if not (is_finite and coef.all()):
            features.require_finite()
        if not is_finite:
            raise InputError("X has values so large that the predictions overflow")
        return np.asarray(scores)

    def _warn_of_limit(
        self, max_iter: int, way_out: str = "Raise max_iter, tol or the penalty."
    ) -> None:
        warnings.warn(
            f"{type(self).__name__} stopped after {max_iter:,} iterations, before it converged. "
            + way_out,
            also_sklearn(ConvergenceWarning),
            stacklevel=4,
        )

    def _check_learnt(self) -> None:
        super()._check_learnt()
        outputs = (None,) * (np.ndim(self.coef_) > 1)
        self.coef_ = saved_array(self.coef_, "coef_", (*outputs, self.n_features_in_))
        shape = self.coef_.shape[:-1] if np.ndim(self.intercept_) else ()
        saved_array(np.atleast_1d(self.intercept_), "intercept_", shape or (1,))


class LinearRegressor(LinearModel, Regressor):
    def predict(self, X: Any) -> Floats:
        """Return a number for each row, or a row of them if `y` had columns."""
        return self._scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, rows: int, weights: Floats | None) -> tuple[Floats, Floats | None]:
        return as_targets(y, rows).astype(np.float64, copy=False), weights

    def _decided(self, scores: Floats) -> NDArray[Any]:
        return scores


class LinearClassifier(LinearModel, Classifier):
    class_weight: Any

    def decision_function(self, X: Any) -> Floats:
        """Return a score for each class; of two classes, only the second's."""
        scores = self._scores(X)
        return scores.reshape(-1) if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the highest score."""
        return self._decided(self.decision_function(X))

    def _decided(self, scores: Floats) -> NDArray[Any]:
        return self.classes_.take(scores.argmax(axis=1) if scores.ndim == 2 else scores > 0)

    def _codes(self, y: Any, rows: int, weights: Floats | None) -> tuple[NDArray[np.intp], Any]:
        """Learn the classes. Return each row's number among them, and its weight with theirs."""
        self.classes_, codes, weights = learn_classes(y, rows, weights, self.class_weight)
        require_two_classes(self.classes_, codes, weights)
        return codes, weights

    def _check_learnt(self) -> None:
        super()._check_learnt()
        classes = len(self.classes_)
        scores = len(self.coef_) if self.coef_.ndim == 2 else 1
        if self.classes_.ndim != 1 or classes < 2 or scores != (classes if classes > 2 else 1):
            raise InputError(f"coef_ has shape {self.coef_.shape} for {classes} classes")


def _suitable_blas_threads(features: Features) -> AbstractContextManager[None]:
    """Factoring a small matrix gains less from BLAS's threads than they cost the kernels."""
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded to be limited

    rows, columns = features.shape
    is_large = min(rows, columns) * columns > _MOST_CELLS_FOR_ONE_THREAD and features.sparse is None
    return nullcontext() if is_large else without_blas_threads()


def rows_at(features: Features, rows: NDArray[Any] | slice) -> Any:
    return (features.as_matrix() if features.sparse is None else features.sparse)[rows]
