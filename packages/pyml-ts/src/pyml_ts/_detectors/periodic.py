"""A normal distribution for each place in a cycle."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import register
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.parameters import flag, real, whole
from pyml_ts._detectors.base import Detector, Outputs, Shapes
from pyml_ts._detectors.gaussian import blend_product, factorize, whiten
from pyml_ts._detectors.units import in_units, learn_units, stabilizer_of
from pyml_ts._series import Floats, Form

_SLOWER = 16  # a variance takes so many times more cycles to learn than a mean
_POOLED_CYCLES = 10  # the errors at all places weigh as much as so many cycles of one place's own
_FARTHEST_LEARNT = 3  # standard deviations beyond an ordinary row's distance


@register("ts.PeriodicDetector")
@dataclass(eq=False, repr=False)
class PeriodicDetector(Detector):
    """Score a row by its Mahalanobis distance from the rows at the same place in earlier cycles.

    Its detail "local" is each column's signed standard score, given the other columns.

    Args:
        period: The number of rows in a cycle; by default the usual one for the dates.
        discount: The weight of the newest cycle in the means.
        standardize: Measure each column in standard deviations of the rows given to `fit`, and
            learn the variances slowly and from all places, so that "local" is a standard score.
            Otherwise each place's variance starts at `stabilizer`, and follows `discount`.
        stabilizer: Added to every variance.
    """

    period: int | None = None
    discount: float = 0.5
    standardize: bool = True
    stabilizer: float = 0.01

    _follows_gaps = True
    _most_columns = 500

    def _settings(self) -> dict[str, Any]:
        return {
            "period": None if self.period is None else whole(self.period, "period", 1),
            "discount": real(self.discount, "discount", 0, 1, "()"),
            "standardize": flag(self.standardize, "standardize"),
            "stabilizer": stabilizer_of(self.stabilizer),
        }

    def _complete(self, form: Form) -> None:
        self.settings_["period"] = form.period(self.period)

    def _fewest_rows(self) -> int:
        return int(self.settings_["period"])

    def _usual_rows(self, length: int) -> int:
        return int(2 * self.settings_["period"])

    def _row_cost(self) -> int:
        return self.n_features_in_**3 // 16 + 4 * self.n_features_in_

    def _shapes(self) -> Shapes:
        period, size = self.settings_["period"], self.n_features_in_
        units = {"center": (size,), "scale": (size,)}
        return units | {
            "seen": (period,),
            "means": (period, size),
            "covariances": (period, size, size),
            "was_far": (period,),
            "pooled": (size, size),
            "pooled_rows": (1,),
        }

    def _start(self, rows: Floats) -> None:
        own = self.settings_
        self.state_ = {name: np.zeros(shape) for name, shape in self._shapes().items()}
        self.state_ |= learn_units(rows, own["standardize"])
        self.state_["covariances"] += own["stabilizer"] * np.eye(rows.shape[1])
        self.state_["pooled"] += np.eye(rows.shape[1])
        for part in self._slices(rows):
            self._advance(part)
            self.n_rows_seen_ += len(part)

    def _advance(self, rows: Floats) -> Outputs:
        own, state, size = self.settings_, self.state_, rows.shape[1]
        local, score = in_units(rows, state), np.full(len(rows), np.nan)
        phases = state["seen"], state["means"], state["covariances"]
        pool = state["was_far"], state["pooled"], state["pooled_rows"]
        rates, scratch = (own["discount"], own["stabilizer"]), np.empty(size * (size + 3))
        first_phase = self.n_rows_seen_ % own["period"]
        _score_rows(local, first_phase, phases, pool, own["standardize"], rates, scratch, score)
        return {"score": score, "local": local}


@kernel
def _score_rows(
    rows: Floats,
    first_phase: int,
    phases: tuple[Floats, Floats, Floats],
    pool: tuple[Floats, Floats, Floats],
    is_pooled: bool,
    rates: tuple[float, float],
    scratch: Floats,
    scores: Floats,
) -> None:
    """Replace `rows` by their local scores."""
    (seen, means, covariances), (rate, stabilizer), size = phases, rates, rows.shape[1]
    was_far, pooled, pooled_rows = pool[0], advance(pool[1], 0), pool[2]
    offset, white = advance(scratch, 0), advance(scratch, size)
    axis, lower = advance(scratch, 2 * size), advance(scratch, 3 * size)
    for t in range(len(rows)):
        if math.isnan(rows[t, 0]):
            continue
        phase = (first_phase + t) % len(seen)
        seen[phase] += 1
        if seen[phase] == 1:
            for i in range(size):
                means[phase, i], rows[t, i] = rows[t, i], math.nan
            continue
        covariance = advance(covariances, phase * size * size)
        own = min(seen[phase] - 2, _SLOWER / rate)
        share = own / (own + _POOLED_CYCLES + size) if is_pooled else 1.0
        for i in range(size * size):
            lower[i] = share * covariance[i] + (1 - share) * pooled[i]
        factorize(lower, stabilizer, lower, size)
        for i in range(size):
            white[i] = offset[i] = rows[t, i] - means[phase, i]
        scores[t] = math.sqrt(whiten(lower, white, size))
        if is_pooled:
            # A far row teaches no more than one at the limit, unless the last cycle's was far too.
            part = 1 / max(scores[t] / (math.sqrt(size) + _FARTHEST_LEARNT), 1.0)
            for i in range(size):
                means[phase, i] += rate * offset[i] * (1.0 if was_far[phase] else part)
                offset[i] *= part
            was_far[phase] = part < 1
            pooled_rows[0] = min(pooled_rows[0] + 1, len(seen) * _SLOWER / rate)
            blend_product(covariance, 1 / (own + 1), offset, offset, size)
            blend_product(pooled, 1 / (pooled_rows[0] + 1), offset, offset, size)
        else:
            for i in range(size):
                means[phase, i] += rate * offset[i]
                offset[i] = rows[t, i] - means[phase, i]
            blend_product(covariance, rate, offset, offset, size)
        for i in range(size):
            for j in range(size):
                axis[j] = i == j
            precision, along = whiten(lower, axis, size), 0.0
            for j in range(size):
                along += axis[j] * white[j]
            rows[t, i] = along / math.sqrt(precision)
