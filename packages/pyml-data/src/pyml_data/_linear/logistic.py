"""Logistic regression."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.features import Features
from pyml_array.parameters import choice, real, whole
from pyml_array.threads import without_blas_threads
from pyml_data._linear.base import Floats, LinearClassifier

_NEWTON_SOLVERS = "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"
_SOLVERS = "auto", "lbfgs", "liblinear", *_NEWTON_SOLVERS, "sag", "saga"


@register("data.LogisticRegression")
class LogisticRegression(LinearClassifier):
    """Logistic regression, multinomial for more than two classes, as scikit-learn's.

    It converges on columns of any scale. The penalty still depends on their scales.

    Args:
        penalty: "l2", "l1", "elasticnet" or None. By default `l1_ratio` decides.
        alpha: The weight of the penalty against the summed loss. 0 means no penalty.
        C: The same as `alpha=1 / C`. Change only one of the two.
        l1_ratio: The penalty's share of absolute values; the rest is half the squares.
        tol: It stops when a further step would lower the mean loss by less than about its square.
        fit_intercept: Whether to learn a constant term, which is never penalised.
        class_weight: A weight by class, or "balanced" to give all classes the same total.
        random_state: The solver is not random.
        solver: Any of scikit-learn's names. One solver finds the minimum that they seek.
        max_iter: The most steps to take; ten times as many with a share of absolute values.
        n_jobs: The most threads to use.

    Attributes:
        coef_: A row for each class; of two classes, only the second's.
        n_iter_: The number of steps taken, as an array of one.
    """

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_`."""
        odds = np.exp(self._log_odds(X))
        odds /= odds.sum(axis=0)
        return np.asarray(odds.T)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logs of `predict_proba`, which stay finite where that rounds to 0."""
        logs = self._log_odds(X)
        return np.asarray((logs - np.log(np.exp(logs).sum(axis=0))).T)

    def _log_odds(self, X: Any) -> Floats:
        """Return a row for each class, against the likeliest. NumPy reduces such rows quickly."""
        scores = self.decision_function(X)
        logs = np.stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores.T.copy()
        logs -= logs.max(axis=0)
        return logs

    def _fit(self, features: Features, y: Any, weights: Floats | None) -> None:
        from pyml_data._linear.likelihood import Objective
        from pyml_data._linear.minimum import minimise

        choice(self.solver, "solver", _SOLVERS)
        tol, limit = real(self.tol, "tol", 0), whole(self.max_iter, "max_iter", 1)
        strength, ratio = self._penalty()
        design, codes = self._design(features, *self._codes(y, features.shape[0], weights))
        strength /= design.total_weight
        ridge, lasso = strength * (1 - ratio), strength * ratio
        objective = Objective(design, codes, len(self.classes_), ridge, lasso)
        with nullcontext() if objective.is_narrow else without_blas_threads():  # a small Hessian
            coef, steps, converged = minimise(objective, tol, 10 * limit if lasso else limit)
        if not converged:
            self._warn_of_limit(steps)
        self.coef_, self.n_iter_ = coef[:-1].T.copy(), np.array([steps])
        self.intercept_ = coef[-1] - self.coef_ @ design.shift
        if len(self.coef_) > 1:
            self.intercept_ -= self.intercept_.mean()

    def _penalty(self) -> tuple[float, float]:
        """Return its strength, and its share of absolute values."""
        penalty = choice(self.penalty, "penalty", ("auto", "l2", "l1", "elasticnet", None))
        alpha = real(self.alpha, "alpha", 0, 1e300, "[)")
        inverse = 1 / real(self.C, "C", 1e-300, math.inf, "(]")
        if 1 not in (alpha, inverse):
            raise InputError(
                f"alpha={alpha:g} and C={self.C:g} both set the penalty. Give only one"
            )
        strength = alpha * inverse
        ratio = real(self.l1_ratio or 0, "l1_ratio", 0, 1, "[]")
        if penalty in ("auto", "elasticnet"):
            return strength, ratio
        if ratio not in (0, penalty == "l1"):
            raise InputError(f"l1_ratio={ratio} contradicts penalty={penalty!r}. Give only one")
        return strength * (penalty is not None), float(penalty == "l1")
