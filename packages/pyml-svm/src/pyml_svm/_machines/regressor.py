"""Support vector regression."""

from typing import Any, Self

import numpy as np

from pyml_array import register
from pyml_array.estimator import Regressor
from pyml_array.parameters import real
from pyml_array.targets import as_target
from pyml_svm._gram.points import Floats
from pyml_svm._machines.base import Machine, bounds_of
from pyml_svm._solving.problem import Problem


@register("svm.SVR")
class SVR(Machine, Regressor):
    """A support vector regressor, with scikit-learn's parameters and attributes.

    Errors up to `epsilon` are free, and each unit beyond costs `C`. Both are in the units of `y`,
    as `tol` is. The other parameters are those of `SVC`.

    >>> model = SVR(kernel="linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(3)
    array([7.])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        max_iter: int = -1,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.C, self.epsilon = tol, C, epsilon
        self.shrinking, self.cache_size, self.max_iter = shrinking, cache_size, max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one number per row. A row's weight multiplies its C."""
        penalty, epsilon = real(self.C, "C", 0, ends="()"), real(self.epsilon, "epsilon", 0)
        with self._training(X) as trainer:
            targets = as_target(y, self.shape_fit_[0]).astype(np.float64)
            bounds = bounds_of(penalty, self._row_weights(sample_weight))
            level = float(np.median(targets[bounds > 0]))
            solution = trainer.solve(Problem(targets - level, -bounds, bounds, epsilon))
            self._keep(trainer.rows, solution._replace(intercept=solution.intercept + level))
        return self

    def predict(self, X: Any) -> Floats:
        """Return one number per row."""
        return self._decided(X, lambda sums: sums[0])
