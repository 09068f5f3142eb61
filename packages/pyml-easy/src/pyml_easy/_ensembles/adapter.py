"""Any estimator as a member."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.copies import seeded
from pyml_array.schema import require
from pyml_array.targets import class_codes
from pyml_easy._ensembles.base import Model
from pyml_easy._ensembles.halt import Halt
from pyml_easy._ensembles.rows import Rows
from pyml_easy._ensembles.target import LEAST_PROBABILITY, Floats, normalised, softmax

_FLAG = np.array([0, 1])


@register("easy.Adapter")
@dataclass(repr=False, eq=False)
class Adapter(Model):
    """Gives an estimator all tasks, and the ensemble's classes even if its own rows lack some.

    Attributes:
        estimators_: A fitted copy for the classes, or one for each flag or number. Where the rows
            had only one class, it is that class's number.
    """

    estimator: Any = None
    estimators_: tuple[Any, ...] = field(init=False)

    def outputs(self, X: Any) -> Floats:
        target = self.target_
        if target.classes is not None:
            outputs = _probabilities(self.estimators_[0], X, target.classes)
        elif target.kind == "flags":
            outputs = np.column_stack([_probabilities(e, X, _FLAG)[:, 1] for e in self.estimators_])
        else:
            outputs = np.column_stack([np.asarray(e.predict(X), float) for e in self.estimators_])
        if outputs.shape != (X.shape[0], target.width) or not np.isfinite(outputs).all():
            raise InputError(f"the member {self.estimator!r} must give one finite answer per row")
        return outputs

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        columns = rows.y.reshape(len(rows), -1).T
        self.estimators_ = tuple(self._fitted(rows, column, rng) for column in columns)

    def _fitted(self, rows: Rows, y: NDArray[Any], rng: np.random.Generator) -> Any:
        target = rows.target
        if target.kind != "numbers" and not np.ptp(y):
            return int(y[0])
        estimator, ties = seeded(self.estimator, int(rng.integers(2**31))), {}
        if getattr(estimator, "takes_ties", False):
            estimator.task, ties = target.task, {"groups": rows.groups, "times": rows.times}
        with (rows.halt or Halt()).interruptible():
            estimator.fit(rows.X, y if target.classes is None else target.classes[y], **ties)
        return estimator

    def _check_learnt(self) -> None:
        super()._check_learnt()
        target = self.target_
        count, classes = (1, target.width) if target.kind == "classes" else (target.width, 2)
        sole = range(0 if target.kind == "numbers" else classes)
        valid = all(hasattr(each, "predict") or each in sole for each in self.estimators_)
        require(valid and len(self.estimators_) == count, "a member")


def _probabilities(estimator: Any, X: Any, classes: NDArray[Any]) -> Floats:
    chances = np.full((X.shape[0], len(classes)), LEAST_PROBABILITY)
    if isinstance(estimator, int):
        chances[:, estimator] = 1
        return normalised(chances)
    known = np.asarray(getattr(estimator, "classes_", classes))
    if hasattr(estimator, "predict_proba"):
        own = np.asarray(estimator.predict_proba(X), np.float64)
    else:
        own = softmax(_margins(estimator, X, known))
    chances[:, class_codes(known, classes, "a member's classes_")] = own
    return normalised(chances)


def _margins(estimator: Any, X: Any, classes: NDArray[Any]) -> Floats:
    """Scores on the scale of an SVM's. Certainty would outvote all members that have doubts."""
    by_pairs = len(classes) > 2 and getattr(estimator, "decision_function_shape", "") == "ovo"
    if hasattr(estimator, "decision_function") and not by_pairs:
        margins = np.asarray(estimator.decision_function(X), np.float64)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins
    answers = class_codes(np.ravel(estimator.predict(X)), classes, "a member's prediction")
    return np.where(answers[:, np.newaxis] == np.arange(len(classes)), np.log(9 * len(classes)), 0)
