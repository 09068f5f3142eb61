"""Training networks well without asking the user anything.

Each network takes a number of steps that follows from the table's size, while its learning rate
falls to zero. Only the weight penalty is chosen by validation. Early stopping would cost a small
table rows that it can't spare, and would keep the newest rows of a dated one out of the model.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.folds import Split
from pyml_array.parameters import whole
from pyml_easy._average import AverageClassifier, AverageRegressor
from pyml_easy._examples import Examples
from pyml_easy._tasks import cross_entropy

# Penalties weigh against the loss summed over rows, so the same ones suit any number of rows.
_PENALTIES = tuple(2 * 4.0**power for power in range(-5, 5))
_USUAL_PENALTY = 2.0
_TINY_TABLE_PENALTY = 0.01
_FEWEST_ROWS_TO_VALIDATE = 10
_ENOUGH_VALIDATION_ROWS = 600
_WORTHWHILE_GAIN = 0.995
_STUCK_LOSS = 1.5  # times the best member's


@dataclass(frozen=True)
class _Recipe:
    classifies: bool
    hidden: tuple[int, ...]
    activation: str

    def fit(self, X: NDArray[np.float32], y: NDArray[Any], penalty: float, seed: int) -> Any:
        from pyml_bp import MLPClassifier, MLPRegressor

        rows, widest = len(X), max(64, X.shape[1], *self.hidden)
        batch = min(rows, 64 if rows < 4000 else 128 if rows < 100_000 else 256)
        steps = max(300, 30 * math.sqrt(rows))
        network = (MLPClassifier if self.classifies else MLPRegressor)(
            self.hidden,
            self.activation,
            alpha=penalty * batch / rows,
            batch_size=batch,
            learning_rate="cosine",
            learning_rate_init=0.08 / math.sqrt(widest),
            max_iter=max(10, round(steps / math.ceil(rows / batch))),
            standardize="targets",
            random_state=seed,
        )
        return network.fit(X, y)

    def loss(self, network: Any, X: NDArray[np.float32], y: NDArray[Any]) -> float:
        if self.classifies:
            # In a forward split, the early rows may lack a class.
            own = network.classes_ == y[:, np.newaxis]
            return cross_entropy((network.predict_proba(X) * own).sum(axis=1)[own.any(axis=1)])
        return float(np.mean((network.predict(X) - y) ** 2))


def train_networks(
    X: NDArray[np.float32],
    y: NDArray[Any],
    examples: Examples,
    rng: np.random.Generator,
    *,
    hidden: Sequence[int] | None,
    activation: str | None,
) -> AverageClassifier | AverageRegressor:
    """Return the average of a few networks that were each trained on all rows."""
    if hidden is None:
        hidden = (64, 64) if len(X) < 10_000 else (128, 64)
    sizes = tuple(whole(size, "each hidden layer's size", 1) for size in np.ravel(hidden))
    recipe = _Recipe(examples.target.kind == "category", sizes, activation or "relu")
    search_seed, *seeds = rng.integers(2**31, size=6 if len(X) < 2000 else 4).tolist()
    folds = _validation_folds(examples, rng)

    def validation_loss(penalty: float) -> float:
        return sum(
            recipe.loss(recipe.fit(X[train], y[train], penalty, search_seed), X[test], y[test])
            for train, test in folds
        )

    if len(X) < _FEWEST_ROWS_TO_VALIDATE:
        penalty = _TINY_TABLE_PENALTY
    else:
        penalty = _best_penalty(validation_loss) if folds else _USUAL_PENALTY
    networks = [recipe.fit(X, y, penalty, seed) for seed in seeds]
    # A narrow network sometimes gets stuck, and would drag the average with it.
    bar = _STUCK_LOSS * min(network.loss_ for network in networks)
    members = tuple(network for network in networks if network.loss_ <= bar)
    return AverageClassifier(members) if recipe.classifies else AverageRegressor(members)


def _validation_folds(examples: Examples, rng: np.random.Generator) -> list[Split]:
    """Return as many folds as a steady verdict takes; none if the rows can't be split."""
    for k in (5, 3, 2):
        with suppress(InputError):
            wanted = math.ceil(k * _ENOUGH_VALIDATION_ROWS / len(examples))
            return examples.folds(k, rng)[-wanted:]  # in time, the last are the most telling
    return []


def _best_penalty(validation_loss: Callable[[float], float]) -> float:
    """Walk from the usual penalty to stronger ones, or else weaker ones, while that helps."""
    loss = cache(lambda index: validation_loss(_PENALTIES[index]))
    best = _PENALTIES.index(_USUAL_PENALTY)
    for step in (1, -1):
        while 0 <= best + step < len(_PENALTIES) and (
            loss(best + step) < _WORTHWHILE_GAIN * loss(best)
        ):
            best += step
    return _PENALTIES[best]
