"""The one-class machine, which learns where the rows lie."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.parameters import real
from pyml_svm._gram.points import Floats
from pyml_svm._machines.base import Machine, bounds_of
from pyml_svm._solving.problem import Problem

_ROUNDING = 1e-12


@register("svm.OneClassSVM")
class OneClassSVM(Machine):
    """Finds outliers, with scikit-learn's parameters and attributes.

    At most the share `nu` of the training rows lie outside. Rows on the boundary count as inside,
    whatever their rounding. The other parameters are those of `SVC`.

    >>> OneClassSVM(nu=0.1).fit([[0], [1], [2], [3]]).predict([[0], [9]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.nu = tol, nu
        self.shrinking, self.cache_size, self.max_iter = shrinking, cache_size, max_iter

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows that are mostly normal. `y` is ignored."""
        share = real(self.nu, "nu", 0, 1, "(]")
        with self._training(X) as trainer:
            bounds = bounds_of(1.0, self._row_weights(sample_weight))
            start = np.clip(share * bounds.sum() - (bounds.cumsum() - bounds), 0, bounds)
            zeros = np.zeros(len(bounds))
            solution = trainer.solve(Problem(zeros, zeros, bounds, start=start))
            inside = solution.residual[solution.beta < bounds]
            if solution.has_converged and len(inside):
                # Any intercept within `tol` is as good, and this one has no row just outside.
                slack = 4 * solution.noise + _ROUNDING * np.abs(solution.residual).max()
                solution = solution._replace(
                    intercept=max(solution.intercept, inside.max()) + slack
                )
            self._keep(trainer.rows, solution)
            self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return a value per row, which is below 0 for an outlier."""
        return self._decided(X, lambda sums: sums[0])

    def score_samples(self, X: Any) -> Floats:
        """Return `decision_function` plus `offset_`."""
        return self.decision_function(X) - self.intercept_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Return 1 for a normal row, and -1 for an outlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.intp]:
        """Fit, and return `predict` for the same rows."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        return tags
