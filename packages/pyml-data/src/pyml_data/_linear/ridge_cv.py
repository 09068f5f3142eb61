"""Ridge regression and classification that choose their penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.features import Features
from pyml_array.parameters import flag
from pyml_data._linear.base import Floats, LinearRegressor, rows_at
from pyml_data._linear.ridge import (
    Ridge,
    SignClassifier,
    SquaresModel,
    as_penalties,
)
from pyml_data._metrics.scoring import NEED_EVERY_CLASS, scorer
from pyml_data._sampling.dataset import Dataset
from pyml_data._sampling.models import estimator_splits, require_every_class


@dataclass
class _Given:
    """Stands in for the model before a scorer, which is handed its scores in place of X."""

    predict: Callable[[Floats], Any]
    classes_: Any

    def decision_function(self, scores: Floats) -> Floats:
        return scores


class _RidgeCV(SquaresModel):
    alphas: Any
    scoring: Any
    cv: Any
    store_cv_results: bool
    _decided: Callable[[Floats], Any]

    def _fit(self, features: Features, y: Any, weights: Floats | None) -> None:
        targets, weights = self._targets(y, features.shape[0], weights)
        is_column = targets.shape[1:] == (1,)
        targets = targets[:, 0] if is_column else targets
        is_apart = flag(getattr(self, "alpha_per_target", False), "alpha_per_target")
        stores = flag(self.store_cv_results, "store_cv_results")
        if self.cv is None:
            self._leave_one_out(features, targets, weights, is_apart and targets.ndim == 2, stores)
        elif is_apart or stores:
            raise InputError("alpha_per_target and store_cv_results need cv=None")
        else:
            self._cross_validate(features, targets, weights)
        if is_column and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)

    def _leave_one_out(
        self,
        features: Features,
        targets: Floats,
        weights: Floats | None,
        is_apart: bool,
        stores: bool,
    ) -> None:
        from pyml_data._linear.leave_one_out import path

        alphas = as_penalties(self.alphas, "alphas", "()")
        used = slice(None) if weights is None else weights > 0
        truth = targets[used]
        if len(truth) < 2:
            raise InputError("leaving one row out takes at least 2, but there is only 1 sample")
        problem = self._problem(features, targets, weights, len(truth) > features.shape[1])
        squares, errors, coef = path(problem, alphas, stores or self.scoring is not None)
        if self.scoring is None:
            scores = -(squares if is_apart else squares.mean(axis=0, keepdims=True)) / len(targets)
            results = np.square(errors, out=errors)
        else:
            roots = np.expand_dims(problem.roots(), -1)
            results = truth.reshape(len(truth), -1, 1) - errors / roots
            own = None if weights is None else weights[used]
            pairs = zip(truth.T, results.swapaxes(0, 1), strict=True) if is_apart else None
            scores = np.array(
                [
                    [self._score(real, each[..., a], own) for a in range(len(alphas))]
                    for real, each in pairs or [(truth, results.reshape(*truth.shape, -1))]
                ]
            )
        self._choose(alphas, scores, is_apart)
        self._adopt(problem, coef(np.atleast_1d(self.alpha_)), targets.ndim == 1)
        if stores:
            self.cv_results_ = np.zeros((*targets.shape, len(alphas)))
            self.cv_results_[used] = results.reshape(*truth.shape, -1)

    def _cross_validate(self, features: Features, targets: Floats, weights: Floats | None) -> None:
        alphas = as_penalties(self.alphas, "alphas", "[)")
        features.require_finite()
        X, labels = rows_at(features, slice(None)), self._decided(targets)
        splits = estimator_splits(self, Dataset({"X": X, "y": labels}), self.cv, None)
        if isinstance(self.scoring, str) and self.scoring in NEED_EVERY_CLASS:
            require_every_class(labels, splits, self.scoring)

        def fitted(alpha: float, rows: Any) -> Ridge:
            own = None if weights is None else weights[rows]
            return Ridge(alpha, fit_intercept=self.fit_intercept).fit(X[rows], targets[rows], own)

        def score(alpha: float, train: Any, test: Any) -> float:
            own = None if weights is None else weights[test]
            return self._score(targets[test], fitted(alpha, train).predict(X[test]), own)

        scores = [np.mean([score(alpha, *split) for split in splits]) for alpha in alphas]
        self._choose(alphas, np.array([scores]), is_apart=False)
        best = fitted(self.alpha_, slice(None))
        self.coef_, self.intercept_ = best.coef_, best.intercept_

    def _score(self, targets: Floats, scores: Floats, weights: Floats | None) -> float:
        classes = getattr(self, "classes_", None)
        if self.scoring == "neg_log_loss":
            raise InputError(
                "ridge gives no probabilities for neg_log_loss. Use LogisticRegression"
            )
        score: Any = scorer(self.scoring or ("r2" if classes is None else "accuracy"))
        weighing = {} if weights is None else {"sample_weight": weights}
        return float(
            score(_Given(self._decided, classes), scores, self._decided(targets), **weighing)
        )

    def _choose(self, alphas: Floats, scores: Floats, is_apart: bool) -> None:
        """Take the first of the best penalties, for each row of `scores`."""
        scores = np.where(np.isnan(scores), -np.inf, scores)
        best, score = alphas[scores.argmax(axis=1)], scores.max(axis=1)
        if np.isneginf(score).any():
            raise InputError("none of alphas has a defined score. Try larger ones")
        self.alpha_: Any = best if is_apart else float(best[0])
        self.best_score_: Any = score if is_apart else float(score[0])


@register("data.RidgeCV")
class RidgeCV(LinearRegressor, _RidgeCV):
    """`Ridge` with the best of `alphas`, as scikit-learn's. Leave-one-out costs about one fit.

    Args:
        alphas: The penalties to try.
        fit_intercept: Whether to learn a constant term.
        scoring: As in `cross_val_score`. By default minus the mean squared error, or with `cv` R².
        cv: Folds, as in `cross_val_score`, in place of leaving out each row.
        store_cv_results: Keep each row's squared error, or with `scoring` its prediction, for each
            penalty in `cv_results_`.
        alpha_per_target: Choose for each target apart.

    Attributes:
        alpha_: The chosen penalty.
        best_score_: Its score.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target


@register("data.RidgeClassifierCV")
class RidgeClassifierCV(SignClassifier, _RidgeCV):
    """`RidgeClassifier` with the best of `alphas`. Parameters are its own and `RidgeCV`'s."""

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
