"""The record of early stopping: each iteration's validation figures, and the best weights."""

import math
from typing import Any

from numpy.typing import NDArray


class Validation:
    """Watches the live vector `weights`. `scoring` is "score" or "loss"."""

    def __init__(self, weights: NDArray[Any], scoring: str) -> None:
        self.scores: list[float] = []
        self.losses: list[float] = []
        self.best_iteration: int | None = None
        self.best_score: float | None = None
        self._weights, self._best_weights, self._scoring = weights, weights, scoring
        self._lowest: tuple[float, ...] = (math.inf,)

    def note(self, score: float, loss: float) -> tuple[float, ...]:
        """Take an iteration's figures, and return them as errors, the deciding one first."""
        self.scores.append(score)
        self.losses.append(loss)
        errors = (-score, loss) if self._scoring == "score" else (loss,)
        if errors < self._lowest:
            self._lowest, self._best_weights = errors, self._weights.copy()
            self.best_iteration, self.best_score = len(self.scores), score
        return errors

    def restore_best(self) -> None:
        self._weights[:] = self._best_weights
