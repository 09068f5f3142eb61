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

    def parts(self) -> list[tuple[str, Any]]:
        return [(f"{type(each).__name__} {at}", each) for at, each in enumerate(self.members, 1)]

    def _mean(self, method: str, X: NDArray[np.float32]) -> NDArray[np.float64]:
        total = sum(getattr(member, method)(X) for member in self.members)
        return np.asarray(total / len(self.members), np.float64)


@register("easy.AverageRegressor")
class AverageRegressor(_Average):
    """The mean of the members' predictions."""

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return self._mean("predict", X)


@register("easy.AverageClassifier")
@dataclass(frozen=True, eq=False)
class AverageClassifier(_Average):
    """The mean of the members' probabilities, for classes numbered from 0.

    That mean has the weight `trust`. The rest goes to the classes' `shares` of the training rows.
    """

    trust: float
    shares: NDArray[np.float64]

    def __post_init__(self) -> None:
        super().__post_init__()
        alike = all(member.classes_.shape == self.shares.shape for member in self.members)
        require(alike and 0 < self.trust <= 1, "the ensemble")

    def predict_proba(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return self.trust * self._mean("predict_proba", X) + (1 - self.trust) * self.shares

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.asarray(self.predict_proba(X).argmax(axis=1))
