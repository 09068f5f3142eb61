"""Where k-means measures: after standardising, and for cosines on the unit sphere."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.scaling import Scaling
from pyml_cluster._centres.assignment import Assignment, nearest
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.scaling import ROUNDING
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._inputs import float_rows, squarable, unchecked_rows


@dataclass(frozen=True)
class Space:
    """Between unit vectors, 1 - cos is half the squared distance, so one search serves both.

    A row of zeros has no direction. It stays zero, moves no centre, and is 1 away from each.
    """

    METRICS: ClassVar = "euclidean", "manhattan", "cosine"
    metric: str
    scaling: Scaling | None

    @property
    def is_manhattan(self) -> bool:
        return self.metric == "manhattan"

    @property
    def is_cosine(self) -> bool:
        return self.metric == "cosine"

    @property
    def cost_of_square(self) -> float:
        """What the metric charges for each unit that the search measures."""
        return 0.5 if self.is_cosine else 1.0

    @property
    def _is_as_given(self) -> bool:
        return self.scaling is None and not self.is_cosine

    def rows(self, features: Features) -> NDArray[Any]:
        """Return rows as they are measured."""
        rows = float_rows(features)
        if self._is_as_given:
            return rows
        require_memory(24 * rows.size, "a scaled copy of X", "Use partial_fit on chunks of it.")
        return self.centres_in(rows)

    def centres_in(self, centres: NDArray[Any]) -> Floats:
        """Return points, given in the data's units, as they are measured."""
        if self.scaling is not None:
            centres = squarable(self.scaling.apply(Features(centres), np.float64), "X, scaled,")
        return self.projected(np.asarray(centres, np.float64))

    def centres_out(self, centres: Floats) -> Floats:
        """Return points in the data's units."""
        return centres if self.scaling is None else centres * self.scaling.scale + self.scaling.mean

    def projected(self, points: Floats) -> Floats:
        """Return the nearest points that may be centres."""
        if not self.is_cosine:
            return points
        return Metric.of("cosine").prepared(points)[:, :-1].copy()

    def training_rows(self, features: Features) -> NDArray[Any]:
        """Return `rows`, with directions that differ only by rounding made the same."""
        rows = self.rows(features)
        if self.is_cosine:
            _unify(rows, _slack(features))
        return rows

    def coincide(self, row: NDArray[Any], centre: Floats, features: Features) -> bool:
        """Return whether one of these measured rows differs from a centre only by rounding."""
        size = np.abs(centre)
        if self.scaling is not None:
            size = size + np.abs(self.scaling.mean) * self.scaling.factor
        slack = _slack(features) if self.is_cosine else ROUNDING
        return bool(np.all(np.abs(row - centre) <= slack * size))

    def counted(self, rows: NDArray[Any], weights: Floats) -> Floats:
        """Return the weights with which rows pull on centres."""
        return weights * rows.any(axis=1) if self.is_cosine else weights

    def inertia(self, cost: float, rows: NDArray[Any], weights: Floats) -> float:
        """Return the metric's total, given what the search measured for the rows that count."""
        return cost / 2 + float(weights[~rows.any(axis=1)].sum()) if self.is_cosine else cost

    def nearest(self, features: Features, centres: Floats) -> Assignment:
        """Assign rows to centres, both given in the data's units."""
        centres = self.centres_in(centres)
        if self._is_as_given:
            found = nearest(unchecked_rows(features), centres, self.is_manhattan)
            if found.is_sound():
                return found
        return nearest(self.rows(features), centres, self.is_manhattan)

    def distances(self, features: Features, centres: Floats) -> Floats:
        """Return the distances from rows to centres, both given in the data's units."""
        metric = Metric.of(self.metric)
        centres = metric.prepared(self.centres_in(centres), whole=False)
        if self._is_as_given:
            found = distance_block(metric, np.asarray(unchecked_rows(features), float), centres)
            if np.isfinite(found[:, 0]).all():
                return found
        rows = np.asarray(self.rows(features), np.float64)
        return distance_block(metric, metric.prepared(rows, whole=False), centres)


def _slack(features: Features) -> float:
    """Return by what share the entries of two unit vectors can differ for one direction."""
    given = 2 * float(np.finfo(features.block(0, 1).dtype).eps)
    return float(given + ROUNDING * (1 + features.shape[1] ** 0.5 / 8))


def _unify(units: Floats, slack: float) -> None:
    """Give unit vectors that are alike within `slack` the same values, in place."""
    axis = np.random.default_rng(0).normal(size=units.shape[1])
    shadows = np.einsum("ij,j->i", units, axis / np.linalg.norm(axis))
    is_near = np.diff(np.sort(shadows)) <= 2 * slack
    if not is_near.any():
        return
    order, places = np.argsort(shadows), np.flatnonzero(is_near) + 1
    firsts = np.maximum.accumulate(np.where(np.r_[False, is_near], 0, np.arange(len(order))))
    some, leaders = order[places], units[order[firsts[places]]]
    is_alike = np.all(np.abs(units[some] - leaders) <= slack * np.abs(leaders), axis=1)
    units[some[is_alike]] = leaders[is_alike]
