"""What candidates are ranked by."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import choice
from pyml_array.scores import r_squared, surprise
from pyml_data import accuracy, balanced_accuracy, mae, rmse, roc_auc
from pyml_easy._learners.penalty_search import Floats

# The first for each task is its default.
METRICS = {
    "classification": ("accuracy", "balanced_accuracy", "cross_entropy", "roc_auc"),
    "regression": ("rmse", "mae", "r2"),
}
_LOSSES = "cross_entropy", "rmse", "mae"


def choose_metric(asked: object, task: str, classes: int) -> str:
    name = choice(
        METRICS[task][0] if asked is None else asked, f"metric, for {task},", METRICS[task]
    )
    if name == "roc_auc" and classes != 2:
        raise InputError(f"the metric roc_auc needs two classes, and the target has {classes:,}")
    return name


def tilted(shares: Floats, tilt: Floats) -> Floats:
    """Return the probabilities that would hold if each class were `tilt` times as common."""
    if not len(tilt):
        return shares
    return np.asarray(shares * tilt / (shares @ tilt)[:, np.newaxis])


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores answers for the validation rows. Balanced accuracy tilts towards rare classes."""

    metric: str
    truth: NDArray[Any]
    tilt: Floats

    @classmethod
    def of(cls, metric: str, y: NDArray[Any], rows: NDArray[np.intp]) -> Self:
        tilt = len(y) / np.bincount(y) if metric == "balanced_accuracy" else np.empty(0)
        return cls(metric, y[rows], tilt)

    def score(self, answers: Floats) -> float:
        truth = self.truth
        match self.metric:
            case "accuracy" | "balanced_accuracy":
                count = accuracy if self.metric == "accuracy" else balanced_accuracy
                return float(count(truth, tilted(answers, self.tilt).argmax(axis=1)))
            case "roc_auc":
                return float(roc_auc(truth, answers[:, 1])) if np.ptp(truth) else 0.5
            case "cross_entropy":
                return self.loss(answers)
        measure: Any = {"rmse": rmse, "mae": mae, "r2": r_squared}[self.metric]
        return float(measure(truth, answers[:, 0]))

    def badness(self, answers: Floats) -> tuple[float, float]:
        """Return what sorts the best first. The loss decides between equal scores."""
        return self.score(answers) * (1 if self.metric in _LOSSES else -1), self.loss(answers)

    def is_no_worse(self, answers: Floats, others: Floats) -> bool:
        return self.badness(answers) <= self.badness(others)

    def loss(self, answers: Floats) -> float:
        """Return a smooth stand-in for the metric, which is steadier for choosing weights."""
        if self.metric in METRICS["regression"]:
            errors = answers[:, 0] - self.truth
            return float(
                np.abs(errors).mean() if self.metric == "mae" else np.square(errors).mean()
            )
        shares = tilted(answers, self.tilt)
        given = shares[np.arange(len(shares)), self.truth]
        if self.metric == "cross_entropy":
            return float(surprise(given).mean())
        squares = np.square(shares).sum(axis=1) - 2 * given + 1
        return float(np.average(squares, weights=self.tilt[self.truth] if len(self.tilt) else None))
