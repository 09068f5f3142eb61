"""Prediction intervals from a model's errors on rows that it had not seen."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.errors import counted
from pyml_array.parameters import real
from pyml_array.schema import Record, require
from pyml_easy._learners.penalty_search import Floats

USUAL_LEVEL = 0.9
_ROWS_PER_BAND, _MOST_BANDS = 120, 12
ENOUGH_ROWS = _ROWS_PER_BAND * _MOST_BANDS  # which settle the usual level to within a point
_MOST_SCORES = 4000
_LEAST_SCALE = 0.01  # of the mean error


@register("easy.Intervals")
@dataclass(frozen=True, eq=False)
class Intervals(Record):
    """Conformal intervals, whose width follows the usual error for a prediction of that size.

    Attributes:
        knots: Ascending predictions, at which the mean absolute errors were `scales`.
        scores: The errors over their scales, ascending.
    """

    knots: Floats
    scales: Floats
    scores: Floats

    def __post_init__(self) -> None:
        arrays = self.knots, self.scales, self.scores
        is_valid = all(a.ndim == 1 and len(a) and np.isfinite(a).all() for a in arrays)
        require(is_valid and len(self.knots) == len(self.scales), "the intervals")

    @classmethod
    def learn(cls, predicted: Floats, truth: Floats) -> Self:
        errors = np.abs(truth - predicted)
        count = int(np.clip(len(errors) // _ROWS_PER_BAND, 1, _MOST_BANDS))
        # Equal predictions must share a band, since nothing will tell them apart later.
        edges = np.quantile(predicted, np.arange(1, count) / count)
        bands = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        knots, scales = (np.bincount(bands, a) / np.bincount(bands) for a in (predicted, errors))
        scales = np.maximum(scales, _LEAST_SCALE * errors.mean() or 1)
        scores = np.sort(errors / np.interp(predicted, knots, scales))
        return cls(knots, scales, scores[:: -math.ceil(len(scores) / _MOST_SCORES)][::-1].copy())

    def widened(self, predicted: Floats, truth: Floats) -> Self:
        """Return intervals that are also wide enough for these later rows, at the usual level."""
        scores = np.abs(truth - predicted) / np.interp(predicted, self.knots, self.scales)
        theirs, own = (np.quantile(each, USUAL_LEVEL) for each in (scores, self.scores))
        return replace(self, scales=self.scales * theirs / own) if theirs > own > 0 else self

    @property
    def highest_level(self) -> float:
        return len(self.scores) / (len(self.scores) + 1)

    def around(self, predicted: Floats, level: object) -> Floats:
        """Return the lower and upper ends, with shape (rows, 2)."""
        share = real(level, "level", 0, 1, "()")
        if share > self.highest_level:
            raise InputError(
                f"the model's errors are known from only {counted(len(self.scores), 'row')}, "
                f"which supports a level of up to {math.floor(1e4 * self.highest_level) / 1e4}"
            )
        rank = min(len(self.scores), math.ceil(share * (len(self.scores) + 1)))
        reach = self.scores[rank - 1] * np.interp(predicted, self.knots, self.scales)
        return np.stack([predicted - reach, predicted + reach], axis=1)
