"""The kinds of model on offer. Each is a function from a training set to a fitted estimator."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.parameters import choice
from pyml_easy._examples import Examples
from pyml_easy._linear import train_linear
from pyml_easy._networks import train_networks

# The matrix, the coded target, the examples that they came from (for inner splits), randomness.
Learner = Callable[[NDArray[np.float32], NDArray[Any], Examples, np.random.Generator], Any]

MODELS = {"auto": train_networks, "mlp": train_networks, "linear": train_linear}


def choose_learner(model: object, hidden: Sequence[int] | None, activation: str | None) -> Learner:
    """Return the learner for a model's name, or for an estimator of the user's own."""
    if isinstance(model, str):
        return partial(MODELS[choice(model, "model", MODELS)], hidden=hidden, activation=activation)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"model must be a name or an estimator with fit and predict, got {model!r}"
        )
    if hidden is not None or activation is not None:
        raise InputError("hidden and activation shape pyml's own networks; set your estimator's")
    return partial(_train_copy, model)


def _train_copy(
    template: Any,
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
) -> Any:
    estimator = copy.deepcopy(template)
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = int(rng.integers(2**31))
    estimator.fit(X, y)
    return estimator
