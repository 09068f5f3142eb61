"""The kinds of model on offer. Each is a function from a training set to a fitted estimator."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import choice
from pyml_easy._examples import Examples
from pyml_easy._linear import train_linear
from pyml_easy._networks import train_networks
from pyml_easy._trees import train_boosting, train_forest, train_tree


@dataclass(frozen=True)
class Learner:
    """A way to train.

    Attributes:
        train: Takes the inputs, the coded target, the examples that they came from (for inner
            splits) and a source of randomness, and returns a fitted estimator.
        takes_columns: Whether it wants the columns as they are, and not a scaled matrix.
        takes_sparse: Whether that matrix may be sparse, which lets it hold many more words.
    """

    train: Callable[..., Any]
    takes_columns: bool = False
    takes_sparse: bool = False


MODELS = {
    "auto": Learner(train_networks, takes_sparse=True),
    "mlp": Learner(train_networks, takes_sparse=True),
    "linear": Learner(train_linear, takes_sparse=True),
    "tree": Learner(train_tree, takes_columns=True),
    "forest": Learner(train_forest, takes_columns=True),
    "boosting": Learner(train_boosting, takes_columns=True),
}


def choose_learner(model: object, hidden: Sequence[int] | None, activation: str | None) -> Learner:
    """Return the learner for a model's name, or for an estimator of the user's own."""
    if isinstance(model, str):
        learner = MODELS[choice(model, "model", MODELS)]
    elif isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"model must be a name or an estimator with fit and predict, got {model!r}"
        )
    else:
        learner = Learner(partial(_train_copy, model), takes_columns(model))
    if learner.train is train_networks:
        return replace(learner, train=partial(train_networks, hidden=hidden, activation=activation))
    if hidden is not None or activation is not None:
        raise InputError(f"hidden and activation shape pyml's own networks, not {model!r}")
    return learner


def takes_columns(estimator: object) -> bool:
    """Return whether an estimator handles categories and gaps by itself."""
    return bool(getattr(estimator, "takes_columns", False))


def _train_copy(
    template: Any,
    X: Any,
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
) -> Any:
    estimator = copy.deepcopy(template)
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = int(rng.integers(2**31))
    estimator.fit(X, y)
    return estimator
