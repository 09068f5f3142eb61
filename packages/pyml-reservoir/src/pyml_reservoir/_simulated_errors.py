"""Errors for simulated futures, drawn from those that a forecaster made on held-out rows."""

import numpy as np

from pyml_reservoir._wiring import Floats

KEPT_ERRORS = 256


class ErrorDraws:
    """`errors` has shape (origins, horizon, variables), for origins that follow each other."""

    def __init__(self, errors: Floats, rows_learnt: int) -> None:
        count, horizon = errors.shape[:2]
        # They are few, overlap, and have chosen the penalty, so they understate what is to come.
        self._errors = errors * np.sqrt(1 + 4 / max(1, count / np.sqrt(horizon)))
        self._rng = np.random.default_rng(0)
        sizes = np.sqrt(np.mean(errors**2, axis=0))
        self._doubt = sizes / np.sqrt(rows_learnt)
        scaled = errors / np.where(sizes > 0, sizes, 1)
        alike = np.sum(scaled[horizon:] * scaled[:-horizon], axis=(0, 1)) / (count * horizon)
        # Errors that are the model's own, and no noise, come in runs.
        self._keeps_runs = np.abs(alike).max() > 2.5 / np.sqrt(count)

    def __call__(self, blocks: int) -> Floats:
        """Return the errors of one future, made of so many direct forecasts."""
        count, horizon = self._errors.shape[:2]
        origins = self._rng.integers(count, size=blocks)
        if self._keeps_runs:
            origins = (origins[0] + horizon * np.arange(blocks)) % count
            signs = self._rng.choice([-1, 1])
        else:
            signs = self._rng.choice([-1, 1], (blocks, 1, 1))
        # The intercept is an estimate too, and its error adds up along a trend.
        return np.asarray(signs * self._errors[origins] + self._rng.normal() * self._doubt)
