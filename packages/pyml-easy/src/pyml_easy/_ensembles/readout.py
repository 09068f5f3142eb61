"""The default last stage: ridge or logistic regression that chooses its own penalty."""

from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.features import Features
from pyml_array.parameters import real
from pyml_array.schema import require
from pyml_array.scores import surprise
from pyml_data import LogisticRegression, Ridge
from pyml_easy._ensembles.adapter import Adapter
from pyml_easy._ensembles.base import Model
from pyml_easy._ensembles.rows import Rows, scaling_of
from pyml_easy._ensembles.target import Floats, logistic, softmax
from pyml_easy._learners.penalty_search import USUAL_PENALTY, Trial, best_penalty, fold_count

if TYPE_CHECKING:
    from pyml_array.scaling import Scaling

_FOLDS = 5
_MOST_LOGISTIC_WEIGHTS = 2500  # with more, it takes minutes where ridge takes a second
_WEAKEST_LOGISTIC = 0.1  # below this, separable rows keep it from converging
_MOST_STEPS, _TOLERANCE = 1000, 1e-3
_SHARPNESSES = np.geomspace(0.5, 20, 24)


@register("easy.Readout")
@dataclass(repr=False, eq=False)
class Readout(Model):
    """A linear model on z-scores.

    Attributes:
        linear_: A logistic regression, or a `Ridge`. For classes and flags, that fits 1 and -1.
        sharpness_: The factor that turns such a fit into the likeliest logits.
    """

    scaling_: "Scaling" = field(init=False)
    penalty_: float = field(init=False)
    linear_: Any = field(init=False)
    sharpness_: float = field(init=False)

    def outputs(self, X: Any) -> Floats:
        return self._finished(_answers(self.linear_, self._scaled(X)), self.sharpness_)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        self.scaling_ = scaling_of(rows.X)
        rows = rows.reading(self._scaled(rows.X))
        self.penalty_, self.sharpness_ = USUAL_PENALTY, 2.0
        try:
            folds = rows.folds(_FOLDS, rng)[-fold_count(len(rows), k=_FOLDS) :]
        except InputError:
            self.linear_ = self._fitted(rows, self.penalty_)
            return
        held = rows.take(np.concatenate([test for _, test in folds]))
        scale = scaling_of(_quantities(rows), "y").scale

        @cache
        def answers(penalty: float) -> Floats:
            each = (_answers(self._fitted(rows.take(a), penalty), rows.X[b]) for a, b in folds)
            return np.concatenate(list(each))

        def trial(penalty: float) -> Trial:
            if self._is_logistic():
                return Trial(_surprises(answers(max(penalty, _WEAKEST_LOGISTIC)), held))
            return Trial(np.square((answers(penalty) - _quantities(held)) / scale).sum(axis=1))

        self.penalty_ = best_penalty(trial)
        best = answers(self.penalty_)
        if rows.target.kind != "numbers" and not self._is_logistic():
            losses = [_surprises(self._finished(best, s), held).sum() for s in _SHARPNESSES]
            self.sharpness_ = float(_SHARPNESSES[np.argmin(losses)])
        self.confidence_ = rows.target.confidence(self._finished(best, self.sharpness_), held.y)
        self.linear_ = self._fitted(rows, self.penalty_)

    def _is_logistic(self) -> bool:
        weights = self.n_features_in_ * self.target_.width
        return self.target_.kind != "numbers" and weights <= _MOST_LOGISTIC_WEIGHTS

    def _fitted(self, rows: Rows, penalty: float) -> Any:
        if not self._is_logistic():
            return Ridge(penalty).fit(rows.X, _quantities(rows))
        strength = max(penalty, _WEAKEST_LOGISTIC)
        model = LogisticRegression(C=1 / strength, max_iter=_MOST_STEPS, tol=_TOLERANCE)
        return Adapter(model, random_state=0).learn(rows)

    def _finished(self, answers: Floats, sharpness: float) -> Floats:
        if self.target_.kind == "numbers" or self._is_logistic():
            return answers
        return (softmax if self.target_.kind == "classes" else logistic)(sharpness * answers)

    def _scaled(self, X: Any) -> Floats:
        return self.scaling_.apply(Features(X), np.float64)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        inputs = self.n_features_in_
        require(self.scaling_.mean.shape == (inputs,), "the scaling")
        real(self.sharpness_, "sharpness_", 0)
        if self._is_logistic():
            self._require_member(self.linear_, inputs)
        else:
            require(np.size(self.linear_.coef_) == inputs * self.target_.width, "the readout")


def _answers(linear: Any, X: Floats) -> Floats:
    if isinstance(linear, Model):
        return linear.outputs(X)
    return np.asarray(linear.predict(X)).reshape(len(X), -1)


def _quantities(rows: Rows) -> Floats:
    """Return what ridge regression fits."""
    if rows.target.kind == "classes":
        return np.where(rows.y[:, np.newaxis] == np.arange(rows.target.width), 1.0, -1.0)
    return rows.y if rows.target.kind == "numbers" else 2.0 * rows.y - 1


def _surprises(outputs: Floats, rows: Rows) -> Floats:
    if rows.target.kind == "classes":
        return surprise(outputs[np.arange(len(rows)), rows.y])
    return np.asarray(surprise(np.where(rows.y, outputs, 1 - outputs)).sum(axis=1))
