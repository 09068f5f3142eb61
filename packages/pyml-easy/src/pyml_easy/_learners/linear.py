"""Linear models: ridge for numbers and logistic regression for classes.

The penalty is chosen among the training rows alone, by splits that respect their groups and times.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning
from pyml_array.checks import is_sparse
from pyml_array.folds import Split
from pyml_array.scores import surprise
from pyml_data import LogisticRegression, Ridge, RidgeCV
from pyml_easy._examples.examples import Examples
from pyml_easy._learners.penalty_search import (
    USUAL_PENALTY,
    Floats,
    Trial,
    best_penalty,
    validation_folds,
)
from pyml_easy._learners.recipes import Cost, Recipe, Size

_PENALTIES = np.geomspace(1e4, 1e-3, 15)  # of equally good ones, the strongest comes first
_MOST_STEPS = 1000
_ROUNDING = (
    float(np.finfo(np.float32).eps) ** 2
)  # the most variance that it adds to a scaled column
_FAINT = 0.1  # summed squares that the usual penalties can't be relied on to let through
_STANDARD_ERRORS = 3.0


def choose_linear(
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
) -> Recipe:
    """Choose the penalty."""
    classifies = examples.target.kind == "category"
    if not classifies and examples.groups is None and examples.times is None and not is_sparse(X):

        def leaving_one_out(penalty: float) -> Trial:
            return Trial(RidgeCV([penalty], store_cv_results=True).fit(X, y).cv_results_.ravel())

        usual = RidgeCV(_PENALTIES).fit(X, y).alpha_
        return Recipe.of(Ridge(_weakened(usual, cache(leaving_one_out), X)), "alpha")
    folds = validation_folds(examples, rng)
    folds = [fold for fold in folds if not classifies or np.ptp(y[fold[0]])]

    @cache
    def trial(penalty: float) -> Trial:
        model = _model(classifies, penalty)
        return Trial(np.concatenate([_losses(model, X, y, fold) for fold in folds]))

    penalty = _weakened(best_penalty(trial), trial, X) if folds else USUAL_PENALTY
    return Recipe.of(_model(classifies, penalty), "C" if classifies else "alpha")


def linear_cost(size: Size) -> Cost:
    gram = size.rows * size.width**2 * 3e-11 + min(size.rows, size.columns, 2000) ** 3 * 1e-10
    fitting = 0.002 + gram + size.rows * (size.width + 10) * size.classes * 1e-8
    return Cost(6 * fitting, fitting)


def _weakened(usual: float, trial: Callable[[float], Trial], X: NDArray[np.float32]) -> float:
    """Go far weaker if the target follows a small difference of columns, such as end less start.

    The gain must be beyond doubt, as the large coefficients magnify a new row's oddities.
    """
    best = usual
    for penalty in _faint_penalties(X):
        if penalty < best:
            gains = trial(best).losses - trial(penalty).losses
            if gains.mean() > _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)):
                best = penalty
    return best


def _faint_penalties(X: NDArray[np.float32]) -> list[float]:
    """Return falling penalties that let through the directions in which the rows barely vary."""
    if is_sparse(X):  # words are too many to decompose
        return []
    centred = X - X.mean(axis=0, dtype=np.float64)
    squares = np.linalg.eigvalsh(
        centred.T @ centred if len(X) > X.shape[1] else centred @ centred.T
    )
    faint = squares[(squares > len(X) * _ROUNDING) & (squares < _FAINT)]
    powers = {math.floor(math.log(each, 100)) - below for each in faint for below in (1, 2)}
    return [100.0**power for power in sorted(powers, reverse=True)]


def _model(classifies: bool, penalty: float) -> LogisticRegression | Ridge:
    return LogisticRegression(C=1 / penalty, max_iter=_MOST_STEPS) if classifies else Ridge(penalty)


def _losses(
    model: LogisticRegression | Ridge, X: NDArray[np.float32], y: NDArray[Any], fold: Split
) -> Floats:
    train, test = fold
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X[train], y[train])
    if isinstance(model, Ridge):
        return np.asarray(np.square(model.predict(X[test]) - y[test]))
    own = model.classes_ == y[test, np.newaxis]  # a forward split's early rows may lack it
    return surprise((model.predict_proba(X[test]) * own).sum(axis=1))
