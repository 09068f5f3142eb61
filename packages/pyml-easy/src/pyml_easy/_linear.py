"""Linear models: ridge for numbers and logistic regression for classes.

The penalty is chosen among the training rows alone, by splits that respect their groups and times.
"""

import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning
from pyml_array.folds import Split
from pyml_array.scores import surprise
from pyml_data import LogisticRegression, Ridge, RidgeCV
from pyml_easy._examples import Examples
from pyml_easy._penalty_search import USUAL_PENALTY, Floats, Trial, best_penalty, validation_folds

_PENALTIES = np.geomspace(1e4, 1e-3, 15)  # of equally good ones, the strongest comes first
_MOST_STEPS = 1000


def train_linear(
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
) -> LogisticRegression | Ridge:
    """Return a model that was fitted on all rows."""
    classifies = examples.target.kind == "category"
    if not classifies and examples.groups is None and examples.times is None:
        return Ridge(RidgeCV(_PENALTIES).fit(X, y).alpha_).fit(X, y)  # leaves out single rows
    folds = validation_folds(examples, rng)
    folds = [fold for fold in folds if not classifies or np.ptp(y[fold[0]])]

    @cache
    def trial(penalty: float) -> Trial:
        model = _model(classifies, penalty)
        return Trial(np.concatenate([_losses(model, X, y, fold) for fold in folds]))

    return _model(classifies, best_penalty(trial) if folds else USUAL_PENALTY).fit(X, y)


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
