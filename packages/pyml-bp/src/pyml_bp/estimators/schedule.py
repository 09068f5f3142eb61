"""The learning rate of each epoch, and when to stop."""

import math

from pyml_bp.estimators.settings import SEARCHES, Settings

_ADAPTIVE_DIVISOR, _ADAPTIVE_FLOOR = 5, 1e-6


class Schedule:
    """Follows one run of training."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kind = "constant" if settings.solver in SEARCHES else settings.learning_rate
        self._rate = float(settings.learning_rate_init)
        self._lowest: list[float] = []
        self._stale_epochs = 0

    def rate(self, epoch: int, rows_seen: int) -> float:
        """Return the learning rate for an epoch, counted from 0."""
        settings = self._settings
        if self._kind == "cosine":
            return self._rate * (1 + math.cos(math.pi * epoch / settings.max_iter)) / 2
        if self._kind == "invscaling" and settings.solver == "sgd":
            return self._rate * math.pow(rows_seen + 1, -settings.power_t)
        return self._rate

    def has_converged(self, *errors: float) -> bool:
        """Take an epoch's measures of error. Progress in any of them keeps training going."""
        settings = self._settings
        pairs = list(zip(errors, self._lowest or [math.inf] * len(errors), strict=True))
        improved = any(error <= lowest - settings.tol for error, lowest in pairs)
        self._lowest = [min(pair) for pair in pairs]
        self._stale_epochs = 0 if improved else self._stale_epochs + 1
        # The cosine's gain comes from its last epochs, so it always runs to the end.
        if self._stale_epochs <= settings.n_iter_no_change or self._kind == "cosine":
            return False
        if self._kind != "adaptive" or self._rate <= _ADAPTIVE_FLOOR:
            return True
        self._rate /= _ADAPTIVE_DIVISOR
        self._stale_epochs = 0
        return False
