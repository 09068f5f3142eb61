"""Linear models: ridge for numbers and logistic regression for classes.

The penalty is chosen among the training rows alone, by splits that respect their groups and times.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, InputError
from pyml_array.folds import Split
from pyml_array.scores import surprise
from pyml_data import LogisticRegression, Ridge, RidgeCV
from pyml_easy._examples import Examples
from pyml_easy._penalty_search import USUAL_PENALTY, validation_folds

_PENALTIES = np.geomspace(1e4, 1e-3, 15)  # of equally good ones, the strongest comes first
_PATIENCE = 3  # penalties in a row that are no better
_MOST_STEPS = 1000


def train_linear(
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
    *,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
) -> LogisticRegression | Ridge:
    """Return a model that was fitted on all rows."""
    if hidden is not None or activation is not None:
        raise InputError("hidden and activation shape networks, and a linear model has neither")
    classifies = examples.target.kind == "category"
    if not classifies and examples.groups is None and examples.times is None:
        return Ridge(RidgeCV(_PENALTIES).fit(X, y).alpha_).fit(X, y)  # leaves out single rows
    folds = validation_folds(examples, rng)
    folds = [fold for fold in folds if not classifies or np.ptp(y[fold[0]])]
    best, least, misses = USUAL_PENALTY, np.inf, 0
    for penalty in _PENALTIES if folds else ():
        loss = sum(_validation_loss(_model(classifies, penalty), X, y, fold) for fold in folds)
        best, least, misses = (penalty, loss, 0) if loss < least else (best, least, misses + 1)
        if misses >= _PATIENCE and penalty < USUAL_PENALTY:
            break
    return _model(classifies, best).fit(X, y)


def _model(classifies: bool, penalty: float) -> LogisticRegression | Ridge:
    return LogisticRegression(C=1 / penalty, max_iter=_MOST_STEPS) if classifies else Ridge(penalty)


def _validation_loss(
    model: LogisticRegression | Ridge, X: NDArray[np.float32], y: NDArray[Any], fold: Split
) -> float:
    train, test = fold
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X[train], y[train])
    if isinstance(model, Ridge):
        return float(np.square(model.predict(X[test]) - y[test]).sum())
    own = model.classes_ == y[test, np.newaxis]  # a forward split's early rows may lack it
    return float(surprise((model.predict_proba(X[test]) * own).sum(axis=1)).sum())
