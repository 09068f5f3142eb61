"""Prediction intervals for a regression forest, by conformal prediction on out-of-bag rows.

An error is measured in units of the spread of the targets in the leaves that the row reaches.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.registry import register
from pyml_array.schema import Record, require
from pyml_trees._ensemble import Trees
from pyml_trees._table import Table
from pyml_trees._walking import EVERY_ROW, MOMENTS

CALIBRATION_ROWS = 4000  # which fix a coverage of 90% to within half a point
_PRIOR_TREES = 2  # that are taken to have shown the usual variance
_LEAST_VARIANCE = 1e-24  # of targets scaled to about 1


@register("trees.Calibration")
@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """The sorted out-of-bag errors, each over its row's spread; and the `usual` variance."""

    errors: NDArray[np.float32]
    usual: float

    @classmethod
    def learn(
        cls, trees: Trees, table: Table, targets: NDArray[Any], in_bag: NDArray[np.bool_]
    ) -> Self | None:
        seen = np.flatnonzero(~in_bag.all(axis=0))
        if not len(seen):
            return None
        counts, means, variances = _moments(trees, table.take(seen), in_bag[:, seen])
        errors = targets[seen] / trees.scale - means
        # Trees may agree by chance, most of all when they are few.
        usual = max(float(np.median(errors**2)), 1e-4 * float(np.mean(errors**2)), _LEAST_VARIANCE)
        spreads = _spreads(counts, variances, usual)
        return cls(np.sort(errors / spreads).astype(np.float32), usual)

    def check(self, trees: Trees) -> None:
        is_sound = self.errors.ndim == 1 and np.isfinite(self.errors).all() and self.usual > 0
        fits = trees.width == 1 and trees[0].stats.dtype == np.float32
        require(bool(is_sound) and fits, "the intervals")

    def bounds(self, trees: Trees, table: Table, coverage: float) -> NDArray[np.float64]:
        beyond = math.floor((len(self.errors) + 1) * (1 - coverage) / 2 + 1e-9)
        if beyond < 1:
            most = (len(self.errors) - 1) / (len(self.errors) + 1)
            raise InputError(
                f"{len(self.errors):,} out-of-bag rows allow a coverage of at most "
                f"{math.floor(most * 1e4) / 1e4}, not {coverage}"
            )
        counts, means, variances = _moments(trees, table, EVERY_ROW)
        spreads = _spreads(counts, variances, self.usual)
        # Where the forest is biased, the bounds still hold its own prediction.
        ends = min(self.errors[beyond - 1], 0), max(self.errors[-beyond], 0)
        return np.asarray((means[:, None] + np.outer(spreads, ends)) * trees.scale)


def _moments(trees: Trees, table: Table, skipped: NDArray[np.bool_]) -> tuple[Any, Any, Any]:
    count, origin, first, second = trees.walk(
        table, np.zeros((table.shape[0], 4)), MOMENTS, skipped
    ).T
    return count, origin + first / count, np.maximum(second / count - (first / count) ** 2, 0)


def _spreads(counts: NDArray[Any], variances: NDArray[Any], usual: float) -> NDArray[Any]:
    return np.asarray(
        np.sqrt((counts * variances + _PRIOR_TREES * usual) / (counts - 1 + _PRIOR_TREES))
    )
