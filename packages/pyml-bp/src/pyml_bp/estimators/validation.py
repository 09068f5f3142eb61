"""The record of early stopping: each iteration's validation figures, and the best weights."""

import math
from typing import Any

from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_array.cuda.device import require_gpu
from pyml_bp._engine import Engine


class Validation:
    """Watches an engine's weights. `scoring` is "score" or "loss"."""

    def __init__(self, engine: Engine, scoring: str) -> None:
        self.scores: list[float] = []
        self.losses: list[float] = []
        self.best_iteration: int | None = None
        self.best_score: float | None = None
        self._engine, self._scoring = engine, scoring
        self._best_weights: Any = None
        self._lowest: tuple[float, ...] = (math.inf,)

    def note(self, score: float, loss: float) -> tuple[float, ...]:
        """Take an iteration's figures, and return them as errors, the deciding one first."""
        self.scores.append(score)
        self.losses.append(loss)
        errors = (-score, loss) if self._scoring == "score" else (loss,)
        if errors < self._lowest:
            weights = self._engine.current
            stays = on_gpu(weights) and require_gpu().has_room(weights.nbytes)
            self._lowest, self._best_weights = (
                errors,
                (weights if stays else to_host(weights)).copy(),
            )
            self.best_iteration, self.best_score = len(self.scores), score
        return errors

    def restore_best(self) -> None:
        self._engine.bring_home()
        if self._best_weights is not None:
            self._engine.vector[:] = to_host(self._best_weights)
