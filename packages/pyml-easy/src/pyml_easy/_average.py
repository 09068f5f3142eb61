"""Several fitted estimators that answer as one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.schema import Record, require


@dataclass(frozen=True, eq=False)
class _Average(Record):
    members: tuple[Any, ...]

    def __post_init__(self) -> None:
        predicts = all(hasattr(member, "predict") for member in self.members)
        require(predicts and len(self.members) > 0, "the ensemble")

    def _mean(self, method: str, X: NDArray[np.float32]) -> NDArray[np.float64]:
        total = sum(getattr(member, method)(X) for member in self.members)
        return np.asarray(total / len(self.members), np.float64)


@register("easy.AverageRegressor")
class AverageRegressor(_Average):
    """The mean of the members' predictions."""

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return self._mean("predict", X)


@register("easy.AverageClassifier")
class AverageClassifier(_Average):
    """The mean of the members' probabilities, for classes numbered from 0."""

    def predict_proba(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return self._mean("predict_proba", X)

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.asarray(self.predict_proba(X).argmax(axis=1))
