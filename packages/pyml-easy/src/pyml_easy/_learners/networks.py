"""Training networks well without asking the user anything.

Each network takes a number of steps that follows from the table's size, while its learning rate
falls to zero. Only the weight penalty is chosen by validation. Early stopping would cost a small
table rows that it can't spare, and would keep the newest rows of a dated one out of the model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import is_sparse
from pyml_array.folds import Split
from pyml_array.parameters import whole
from pyml_easy._examples.examples import Examples
from pyml_easy._learners.average import AverageClassifier, AverageRegressor
from pyml_easy._learners.penalty_search import (
    FIRST_PENALTIES,
    USUAL_PENALTY,
    Floats,
    Trial,
    best_penalty,
    class_trial,
    validation_folds,
)
from pyml_easy._learners.recipes import Cost, Recipe, Size
from pyml_easy._learners.side_by_side import side_by_side

_TINY_TABLE_PENALTY = 0.01
_FEWEST_ROWS_TO_VALIDATE = 10
_STUCK_LOSS = 1.5  # times the best member's


@dataclass(frozen=True)
class Design:
    """A network's shape. All else follows from the size of the table."""

    classifies: bool
    hidden: tuple[int, ...]
    activation: str

    def fit(self, X: Any, y: NDArray[Any], penalty: float, seed: int) -> Any:
        from pyml_bp import MLPClassifier, MLPRegressor

        rows, widest = len(y), max(64, X.shape[1], *self.hidden)
        batch, epochs = _schedule(rows)
        network = (MLPClassifier if self.classifies else MLPRegressor)(
            self.hidden,
            self.activation,
            alpha=penalty * batch / rows,
            batch_size=batch,
            learning_rate="cosine",
            learning_rate_init=0.08 / math.sqrt(widest),
            max_iter=epochs,
            standardize="targets",
            random_state=seed,
        )
        return network.fit(X, y)

    def answers(self, network: Any, X: Any, y: NDArray[Any]) -> Floats:
        """Return the predicted number, or the probability given to the true class."""
        if self.classifies:
            own = network.classes_ == y[:, np.newaxis]  # a forward split's early rows may lack it
            return np.asarray((network.predict_proba(X) * own).sum(axis=1))
        return np.asarray(network.predict(X))


def choose_networks(
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
    *,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
) -> Recipe:
    """Choose the penalty for the average of a few networks."""
    hidden = _usual_layers(len(y), is_sparse(X)) if hidden is None else hidden
    sizes = tuple(whole(size, "each hidden layer's size", 1) for size in np.ravel(hidden))
    design = Design(examples.target.kind == "category", sizes, activation or "relu")
    search_seed, *seeds = rng.integers(2**31, size=1 + _network_count(len(y))).tolist()
    shares = np.bincount(y) / len(y) if design.classifies else np.empty(0)

    penalty, trust = USUAL_PENALTY, 1.0
    if len(y) < _FEWEST_ROWS_TO_VALIDATE:
        penalty = _TINY_TABLE_PENALTY
    elif folds := validation_folds(examples, rng):
        truth = np.concatenate([y[test] for _, test in folds])

        def validated(penalty: float, fold: Split) -> Floats:
            train, test = fold
            network = design.fit(X[train], y[train], penalty, search_seed)
            return design.answers(network, X[test], y[test])

        @cache
        def trial(penalty: float) -> Trial:
            answers = np.concatenate(side_by_side(partial(validated, penalty), folds, X))
            if design.classifies:
                return class_trial(answers, shares[truth])
            return Trial((answers - truth) ** 2)

        side_by_side(trial, FIRST_PENALTIES, X)
        penalty = best_penalty(trial)
        trust = trial(penalty).trust

    def fit(X: Any, y: NDArray[Any], examples: Examples) -> AverageClassifier | AverageRegressor:
        networks = side_by_side(partial(design.fit, X, y, penalty), seeds, X)
        # A narrow network sometimes gets stuck, and would drag the average with it.
        bar = _STUCK_LOSS * min(network.loss_ for network in networks)
        members = tuple(network for network in networks if network.loss_ <= bar)
        if design.classifies:
            return AverageClassifier(members, trust, np.bincount(y) / len(y))
        return AverageRegressor(members)

    return Recipe(f"{len(seeds)} networks, hidden={sizes}, penalty={penalty:.3g}", fit)


def networks_cost(size: Size) -> Cost:
    first, second = _usual_layers(size.rows, size.width < size.columns)
    batch, epochs = _schedule(size.rows)
    row = (size.width * first + first * second + second * size.classes) * 3e-11
    step = 5e-6 + batch * row + size.columns * first * 6e-10
    network = 0.01 + epochs * size.rows / batch * step
    return Cost(4 * network, _network_count(size.rows) * network)


def _usual_layers(rows: int, has_words: bool) -> tuple[int, int]:
    """Over thousands of words, a wider first layer takes far longer and gains nothing."""
    return (64, 64) if rows < 10_000 or has_words else (128, 64)


def _network_count(rows: int) -> int:
    return 5 if rows < 2000 else 3


def _schedule(rows: int) -> tuple[int, int]:
    """Return the batch size and the epochs. A short last batch would be penalised far harder."""
    batches = math.ceil(rows / (64 if rows < 4000 else 128 if rows < 100_000 else 256))
    return math.ceil(rows / batches), max(10, round(max(300, 30 * math.sqrt(rows)) / batches))
