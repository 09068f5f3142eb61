"""The kinds of model on offer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.copies import seeded
from pyml_array.parameters import choice
from pyml_easy._ensembles.base import require_supervised
from pyml_easy._examples.coding import takes_columns
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.text_schema import Form
from pyml_easy._learners import kernel_machines, linear, networks, trees
from pyml_easy._learners.recipes import Recipe
from pyml_easy._preparing.prepare import EstimatorError


@dataclass(frozen=True)
class Learner:
    """A kind of model.

    Attributes:
        choose: Takes the inputs, the coded target, the examples that they came from (for inner
            splits) and a source of randomness.
        form: Whether it wants the columns as they are, or a scaled matrix. One that may be sparse
            can hold many more words.
    """

    choose: Callable[[Any, NDArray[Any], Examples, np.random.Generator], Recipe]
    form: Form


AUTO = "auto"
MODELS = {
    "mlp": Learner(networks.choose_networks, "sparse"),
    "linear": Learner(linear.choose_linear, "sparse"),
    "tree": Learner(trees.choose_tree, "columns"),
    "forest": Learner(trees.choose_forest, "columns"),
    "boosting": Learner(trees.choose_boosting, "columns"),
    "svm": Learner(kernel_machines.choose_svm, "sparse"),
    "gp": Learner(kernel_machines.choose_process, "dense"),
}
# What automatic choice tries, with their costs. The likeliest come early, in case it is stopped.
CANDIDATES = {
    "linear": linear.linear_cost,
    "boosting": trees.boosting_cost,
    "forest": trees.forest_cost,
    "mlp": networks.networks_cost,
    "svm": kernel_machines.svm_cost,
}
# For other processes, on a first run. This one begins with boosting, whose code forests then share.
COMPILING_ORDER = "svm", "forest", "boosting", "mlp"


def choose_learner(
    model: object, hidden: Sequence[int] | None, activation: str | None
) -> Learner | None:
    """Return the learner for a model's name or for a user's estimator; None is automatic choice."""
    if isinstance(model, str):
        name = choice(model, "model", (AUTO, *MODELS))
    elif isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"model must be a name or an estimator with fit and predict, got {model!r}"
        )
    else:
        name = None
        with _blaming_estimator():
            require_supervised(model)
    if hidden is not None or activation is not None:
        if name not in (AUTO, "mlp"):
            raise InputError(f"hidden and activation shape pyml's own networks, not {model!r}")
        shaped = partial(networks.choose_networks, hidden=hidden, activation=activation)
        return Learner(shaped, MODELS["mlp"].form)
    if name is None:
        return Learner(partial(_own_recipe, model), "columns" if takes_columns(model) else "dense")
    return MODELS.get(name)


def _own_recipe(
    template: Any, X: Any, y: NDArray[Any], examples: Examples, rng: np.random.Generator
) -> Recipe:
    recipe = Recipe.of(seeded(template, int(rng.integers(2**31))))
    return recipe._replace(fit=_blaming_estimator()(recipe.fit))


@contextmanager
def _blaming_estimator() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise EstimatorError(str(error)) from None
