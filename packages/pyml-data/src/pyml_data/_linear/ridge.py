"""Ridge regression and classification, at a given penalty."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_array
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, real, whole
from pyml_data._linear.base import Floats, LinearClassifier, LinearModel, LinearRegressor

if TYPE_CHECKING:
    from pyml_data._linear.problem import Problem

MOST_ITERATIONS = 10_000
_MOST_DIRECT_SPARSE_COLUMNS = 400
_DIRECT, _ITERATIVE = ("cholesky", "svd"), ("sparse_cg", "lsqr", "sag", "saga", "lbfgs")


class SquaresModel(LinearModel):
    """A model that is fitted by least squares."""

    def _targets(self, y: Any, rows: int, weights: Floats | None) -> tuple[Floats, Floats | None]:
        """Return the numbers to fit, and their weights."""
        raise NotImplementedError

    def _problem(
        self, features: Features, targets: Floats, weights: Floats | None, is_direct: bool
    ) -> "Problem":
        """A direct solver works on the shorter side of a dense table."""
        from pyml_data._linear.problem import Problem

        design, Y = self._design(features, targets.reshape(len(targets), -1), weights)
        has_gram = is_direct if design.is_sparse else design.rows > design.columns
        return Problem(design, Y, has_gram)

    def _adopt(self, problem: "Problem", coef: Floats, is_vector: bool) -> None:
        """Take the kept columns' coefficients, and add the intercept that goes with them."""
        coef = problem.widened(coef)
        intercept = problem.y_mean - problem.x_mean @ coef
        if not np.isfinite(intercept).all():
            raise InputError("the coefficients overflow. Scale y down, or the columns of X up")
        self.coef_ = np.ascontiguousarray(coef[:, 0] if is_vector else coef.T)
        self.intercept_ = intercept[0] if is_vector else intercept
        if not self.fit_intercept:
            self.intercept_ = 0.0


class SignClassifier(LinearClassifier):
    """Fits 1 for a row's own class and -1 for the others."""

    def _targets(self, y: Any, rows: int, weights: Floats | None) -> tuple[Floats, Floats | None]:
        codes, weights = self._codes(y, rows, weights)
        classes = len(self.classes_)
        job = f"a target for each of {classes:,} classes"
        require_memory(16 * rows * classes, job, "If y holds quantities, use Ridge.")
        is_own = codes[:, np.newaxis] == np.arange(int(classes == 2), classes)
        return 2.0 * is_own - 1, weights


class _Ridge(SquaresModel):
    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _fit(self, features: Features, y: Any, weights: Floats | None) -> None:
        from pyml_data._linear import penalised

        tol, is_positive = real(self.tol, "tol", 0), flag(self.positive, "positive")
        limit = MOST_ITERATIONS if self.max_iter is None else whole(self.max_iter, "max_iter", 1)
        solver = choice(self.solver, "solver", ("auto", *_DIRECT, *_ITERATIVE))
        targets, weights = self._targets(y, features.shape[0], weights)
        alphas, outputs = as_penalties(self.alpha, "alpha", "[)"), targets[0].size
        if len(alphas) not in (1, outputs):
            raise InputError(f"alpha has {len(alphas)} values, but there are {outputs} targets")
        alphas = np.repeat(alphas, outputs // len(alphas))
        is_direct = is_positive or solver in _DIRECT or suits_direct_solver(features)
        problem = self._problem(features, targets, weights, is_direct)
        steps = [1] * outputs
        if is_direct:
            coef = (penalised.solve_positive if is_positive else penalised.solve)(problem, alphas)
        else:
            coef, steps, converged = penalised.solve_iteratively(problem, alphas, tol, limit)
            if not converged:
                self._warn_of_limit(limit)
        self.n_iter_ = np.array(steps)
        self._adopt(problem, coef, targets.ndim == 1)
        self.coef_ = self.coef_.reshape(-1) if outputs == 1 else self.coef_


@register("data.Ridge")
class Ridge(LinearRegressor, _Ridge):
    """Least squares plus `alpha` times the squared coefficients, as scikit-learn's.

    Args:
        alpha: The penalty, or one for each target. The intercept has none.
        fit_intercept: Whether to learn a constant term.
        copy_X: X is never changed, whatever this says.
        max_iter: The limit of conjugate gradients, which solve sparse input with more than 400
            columns. All other input is solved directly.
        tol: The relative residual at which they stop.
        solver: "cholesky" and "svd" also solve such input directly. scikit-learn's other names
            mean "auto", as they all seek the same minimum.
        positive: Keep all coefficients at 0 or above.
        random_state: No solver is random.
    """


@register("data.RidgeClassifier")
class RidgeClassifier(SignClassifier, _Ridge):
    """`Ridge` on targets of 1 and -1 for each class, as scikit-learn's.

    Args:
        class_weight: A weight by class, or "balanced" to give all classes the same total.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            solver=solver,
            positive=positive,
            random_state=random_state,
        )
        self.class_weight = class_weight


def suits_direct_solver(features: Features) -> bool:
    return features.sparse is None or features.shape[1] <= _MOST_DIRECT_SPARSE_COLUMNS


def as_penalties(values: Any, name: str, ends: str) -> NDArray[np.float64]:
    """Return one or more numbers from 0 on, where `ends` says whether 0 is allowed."""
    listed = np.atleast_1d(as_array(values, name))
    if listed.ndim != 1 or not len(listed):
        raise InputError(f"{name} must be a number or a list of them, got shape {listed.shape}")
    return np.array([real(value, name, 0, ends=ends) for value in listed.tolist()])
