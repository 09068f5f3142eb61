"""The rows that an estimator trains or validates on."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_bp._feeds import Feed, Feeds, unscaled
from pyml_bp.estimators.model import IMPORTANCE, TARGET

Weights = NDArray[np.float64] | None


def rows_that_count(weights: Weights, count: int) -> NDArray[np.int64]:
    """Return the rows whose weight is not zero."""
    return np.arange(count, dtype=np.int64) if weights is None else np.flatnonzero(weights)


def repeated(weights: Weights, lengths: NDArray[np.int64] | None) -> Weights:
    """Return each sample's weight for each of its rows."""
    return weights if weights is None or lengths is None else np.repeat(weights, lengths)


def distinct_rows(
    table: NDArray[Any], order: NDArray[np.int64], weights: Weights
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return one of each set of equal rows in `order`, sorted, and weights that stand for all.

    In a single batch this is the same cost, but its rounding no longer depends on how the rows
    were ordered, or on whether they were repeated or weighted. float32 would show that.
    """
    rows = np.ascontiguousarray(table[order] + 0.0)  # the bytes of -0.0 are not those of 0.0
    as_bytes = rows.view(f"V{rows[0].nbytes}")[:, 0]
    _, firsts, twins = np.unique(as_bytes, return_index=True, return_inverse=True)
    merged = np.zeros(len(table))
    merged[order[firsts]] = np.bincount(twins, None if weights is None else weights[order])
    return order[firsts], merged


class Rows:
    """The rows of `feeds` that `order` lists.

    They get importances that average 1 over their targets, so that the unit of the sample weights
    doesn't matter.
    """

    def __init__(self, feeds: Feeds, order: NDArray[np.int64], weights: Weights) -> None:
        self.order, self._all_weights, count = order, weights, feeds.rows
        self.mean_weight = 1.0 if weights is None else float(weights[order].mean())
        importances, lengths = np.broadcast_to(1.0, count), feeds.lengths(TARGET)
        if weights is not None:
            targets = None if lengths is None else lengths[order]
            importances = weights / np.average(weights[order], weights=targets)
        self.feeds = copy.copy(feeds)
        self.feeds[IMPORTANCE] = Feed(importances, count, unscaled(1))

    @cached_property
    def targets(self) -> NDArray[Any]:
        """The rows' targets, before any scaling."""
        return np.asarray(self.feeds.shown(self.order)[TARGET])

    @cached_property
    def weights(self) -> Weights:
        """Each of those targets' sample weight."""
        lengths, weights = self.feeds.lengths(TARGET), self._all_weights
        if weights is None:
            return None
        return repeated(weights[self.order], None if lengths is None else lengths[self.order])
