"""A kind of model with its settings chosen, and what choosing and fitting it should cost."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from pyml_easy._examples.examples import Examples


class Recipe(NamedTuple):
    """`fit` takes coded inputs, the coded target and their examples, and returns an estimator."""

    settings: str
    fit: Callable[[Any, NDArray[Any], Examples], Any]

    @classmethod
    def of(cls, template: Any, *shown: str) -> Self:
        """Fit copies of an estimator. Its parameters `shown` describe it."""

        def fit(X: Any, y: NDArray[Any], examples: Examples) -> Any:
            estimator, ties = copy.deepcopy(template), {}
            if getattr(estimator, "takes_ties", False):
                has_classes = examples.target.kind == "category"
                estimator.task = "classification" if has_classes else "regression"
                ties = {"groups": examples.groups, "times": examples.times}
            estimator.fit(X, y, **ties)
            return estimator

        values = {name: getattr(template, name) for name in shown}
        words = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in values.items())
        return cls(", ".join(words), fit)


class Size(NamedTuple):
    """A coded table. `width` counts a row's stored values, and `classes` is 1 for a number."""

    rows: int
    width: float
    columns: int
    classes: int


class Cost(NamedTuple):
    """Seconds on two fast cores: of choosing settings on one fold, and of one fit."""

    choosing: float
    fitting: float
