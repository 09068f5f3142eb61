"""Ordinary least squares, with its tests of significance."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.errors import counted, quoted
from pyml_array.features import Features
from pyml_array.parameters import flag, real, whole
from pyml_array.schema import require
from pyml_array.scores import explained_share
from pyml_data._linear.base import Floats, LinearRegressor
from pyml_data._linear.ridge import MOST_ITERATIONS, SquaresModel
from pyml_data._text import aligned

if TYPE_CHECKING:
    from pyml_data._linear.least_squares import Solution
    from pyml_data._linear.problem import Problem

_MOST_DIRECT_SPARSE_COLUMNS = 1000
_MOST_TOLD_GROUPS = 3
_INTERCEPT = "intercept"


class CollinearityWarning(UserWarning):
    """Some columns follow from others, so the data does not determine their coefficients."""


class _NoInferenceError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works on the figures that a fit lacks."""


@register("data.LinearRegression")
class LinearRegression(LinearRegressor, SquaresModel):
    """Least squares as scikit-learn's, with the standard errors and tests of statsmodels' OLS.

    If columns are collinear, it takes the shortest of the best coefficients, and warns with their
    names. Their standard errors are NaN. With several targets, each figure has a row for each.

    Args:
        fit_intercept: Whether to learn a constant term. Without one, R² and F compare with 0.
        copy_X: X is never changed, whatever this says.
        tol: The relative residual at which conjugate gradients stop. They solve sparse input with
            more than 1,000 columns, which gets no standard errors.
        n_jobs: The most threads that pass over the rows.
        positive: Keep all coefficients at 0 or above. There are no standard errors then.

    Attributes:
        rank_: The rank of the centred X, and `singular_` its singular values.
        collinear_: The names of each group of columns that depend on each other.
        std_errors_: The standard error of each of `terms_`.
        df_residual_: The number of rows that have a weight, less that of independent terms.
        residual_squares_: The weighted sum of the squared residuals.
        total_squares_: That of the differences from the mean.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @property
    def terms_(self) -> list[str]:
        """The intercept, if there is one, and the columns' names."""
        self._require_inference()
        return [_INTERCEPT] * self._intercepts() + self._names()

    @property
    def params_(self) -> Floats:
        """The coefficient of each of `terms_`."""
        self._require_inference()
        return np.insert(self.coef_, 0, self.intercept_, -1) if self._intercepts() else self.coef_

    @property
    def t_values_(self) -> Floats:
        """Each term's coefficient over its standard error."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params_ / self.std_errors_

    @property
    def p_values_(self) -> Floats:
        """Each term's two-sided p-value, against a coefficient of 0."""
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self._degrees(), -np.abs(self.t_values_)))

    @property
    def residual_std_(self) -> Any:
        """The estimated standard deviation of the noise."""
        degrees = self._degrees()
        return np.sqrt(self.residual_squares_ / degrees)

    @property
    def r2_(self) -> Any:
        """The share of the training rows' variance that is explained."""
        self._require_inference()
        shares = explained_share(*np.atleast_1d(self.residual_squares_, self.total_squares_))
        return shares if self.coef_.ndim == 2 else shares[0]

    @property
    def adjusted_r2_(self) -> Any:
        """R², less what as many columns of noise would explain."""
        return 1 - (1 - self.r2_) * (1 + self.rank_ / self._degrees())

    @property
    def f_value_(self) -> Any:
        """The F statistic, against all coefficients being 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = self.residual_std_**2
            explained = np.maximum(self.total_squares_ - self.residual_squares_, 0)
            return explained / (self.rank_ or np.nan) / noise

    @property
    def f_p_value_(self) -> Any:
        """The p-value of `f_value_`."""
        from scipy.special import fdtrc

        degrees = self._degrees()
        return fdtrc(self.rank_, degrees, self.f_value_)

    def confidence_intervals(self, level: float = 0.95) -> Floats:
        """Return each term's lower and upper bound, along the last axis."""
        from scipy.special import stdtrit

        tail = (1 - real(level, "level", 0, 1, "()")) / 2
        reach = -stdtrit(self._degrees(), tail) * self.std_errors_
        return np.stack([self.params_ - reach, self.params_ + reach], axis=-1)

    def summary(self, level: float = 0.95) -> str:
        """Return the coefficients with their tests and intervals, and the fit's figures."""
        bounds = np.moveaxis(self.confidence_intervals(level), -1, 0)
        cells = [self.params_, self.std_errors_, self.t_values_, self.p_values_, *bounds]
        tables = np.stack(cells, axis=-1).reshape(-1, len(self.terms_), len(cells))
        figures = self.residual_std_, self.r2_, self.adjusted_r2_, self.f_value_, self.f_p_value_
        rows = counted(self.df_residual_ + self.rank_ + self._intercepts(), "row")
        heads = [
            "coefficient",
            "std error",
            "t",
            "p",
            f"{(1 - level) / 2:.1%}",
            f"{(1 + level) / 2:.1%}",
        ]
        parts = []
        for target, (table, own) in enumerate(zip(tables, np.vstack(figures).T, strict=True)):
            lines = [
                [term, *(f"{cell:.{3 if k == 3 else 6}g}" for k, cell in enumerate(row))]
                for term, row in zip(self.terms_, table, strict=True)
            ]
            noise, r2, adjusted, f, p = own
            parts.append(
                f"Least squares{f' for target {target}' * (len(tables) > 1)} on {rows}\n\n"
                f"{aligned([['', *heads], *lines])}\n\n"
                f"Residual standard deviation {noise:.6g}, with {self.df_residual_:,} degrees of "
                f"freedom\nR² {r2:.4f}, adjusted {adjusted:.4f}\n"
                f"F({self.rank_}, {self.df_residual_}) = {f:.6g}, p = {p:.3g}"
            )
        return "\n\n".join([*parts, *[self._collinearity(None)] * bool(self.collinear_)])

    def _fit(self, features: Features, y: Any, weights: Floats | None) -> None:
        from pyml_data._linear import least_squares, penalised

        tol, is_positive = real(self.tol, "tol", 0), flag(self.positive, "positive")
        targets, weights = self._targets(y, features.shape[0], weights)
        is_narrow = features.shape[1] <= _MOST_DIRECT_SPARSE_COLUMNS
        is_direct = is_positive or features.sparse is None or is_narrow
        problem = self._problem(features, targets, weights, is_direct)
        no_penalty = np.zeros(targets[0].size)
        if is_positive:
            coef = penalised.solve_positive(problem, no_penalty)
        elif is_direct:
            solution = least_squares.solve(problem)
            coef = solution.coef
            self._infer(problem, solution, targets.ndim == 1)
        else:
            coef, _, converged = penalised.solve_iteratively(
                problem, no_penalty, tol, MOST_ITERATIONS
            )
            if not converged:
                self._warn_of_limit(MOST_ITERATIONS, "Raise tol, or use Ridge.")
        self._adopt(problem, coef, targets.ndim == 1)
        if getattr(self, "collinear_", None):
            warnings.warn(self._collinearity(_MOST_TOLD_GROUPS), CollinearityWarning, stacklevel=3)

    def _infer(self, problem: "Problem", solution: "Solution", is_vector: bool) -> None:
        design, whitener = problem.design, solution.whitener
        self.rank_ = whitener.shape[1]
        self.singular_ = np.zeros(min(design.rows, design.columns))
        self.singular_[: self.rank_] = solution.singular
        self.df_residual_ = design.rows - self.rank_ - design.is_centred
        variances = problem.widened(np.square(whitener).sum(axis=1), np.nan)
        groups: list[Any] = [(problem.kept[own], joins) for own, joins in solution.groups]
        groups += [([j], problem.x_mean[j] != 0) for j in np.flatnonzero(np.isnan(variances))]
        names = self._names() if groups else []
        self.collinear_: list[list[str]] = []
        for own, joins in groups:
            variances[own] = np.nan
            self.collinear_.append([_INTERCEPT] * bool(joins) + [names[j] for j in own])
        if design.is_centred:
            of_mean = np.square(problem.x_mean[problem.kept] @ whitener).sum()
            is_open = any(joins for _, joins in groups)
            variances = np.append(
                np.nan if is_open else 1 / design.total_weight + of_mean, variances
            )
        target = 0 if is_vector else slice(None)
        self.residual_squares_: Any = np.maximum(solution.residual_squares, 0)[target]
        self.total_squares_: Any = np.maximum(problem.y_squares, 0)[target]
        noise = self.residual_squares_ / (self.df_residual_ or np.nan)
        self.std_errors_: Floats = np.multiply.outer(np.sqrt(noise), np.sqrt(variances))

    def _collinearity(self, most: int | None) -> str:
        told = [
            f"{quoted(group)} {'depend on each other' if len(group) > 1 else 'is always 0'}"
            for group in self.collinear_[:most]
        ]
        if rest := len(self.collinear_) - len(told):
            told.append(f"and {rest:,} more in collinear_")
        return (
            f"Collinear columns: {'; '.join(told)}. The data does not determine their "
            "coefficients, so the shortest best fit was taken. "
            + ("Drop one of each group" if self.df_residual_ else "Add rows")
            + ", or use Ridge."
        )

    def _names(self) -> list[str]:
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _intercepts(self) -> int:
        return int(self.std_errors_.shape[-1]) - self.n_features_in_

    def _degrees(self) -> float:
        self._require_inference()
        return self.df_residual_ or np.nan

    def _require_inference(self) -> None:
        self._require_fitted()
        if not hasattr(self, "std_errors_"):
            raise _NoInferenceError(
                "there are no standard errors with positive=True, or for sparse input of more than "
                f"{_MOST_DIRECT_SPARSE_COLUMNS:,} columns"
            )

    def _check_learnt(self) -> None:
        super()._check_learnt()
        if hasattr(self, "std_errors_"):
            whole(self.rank_, "rank_", 0, self.n_features_in_)
            whole(self.df_residual_, "df_residual_", 0)
            parts = self.residual_squares_, self.total_squares_, self.std_errors_[..., 0]
            agree = all(np.shape(part) == self.coef_.shape[:-1] for part in parts)
            are_groups = all(isinstance(group, list) for group in self.collinear_)
            require(agree and are_groups and self._intercepts() in (0, 1), "the standard errors")
