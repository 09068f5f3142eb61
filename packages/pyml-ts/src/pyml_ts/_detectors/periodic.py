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
from pyml_ts._forecasting.base import period_of
from pyml_ts._series import Floats, Form


@register("ts.PeriodicDetector")
@dataclass(eq=False, repr=False)
class PeriodicDetector(Detector):
    """Score a row by its Mahalanobis distance from the rows at the same place in earlier cycles.

    Its detail "local" is each column's signed standard score, given the other columns.

    Args:
        period: The number of rows in a cycle; by default the usual one for the dates.
        discount: The weight of the newest cycle.
        standardize: Measure each column in standard deviations of the rows given to `fit`.
        stabilizer: The first variance, which is also added to every later one.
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
        self.settings_["period"] = period_of(self.period, form)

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
        }

    def _start(self, rows: Floats) -> None:
        own = self.settings_
        self.state_ = {name: np.zeros(shape) for name, shape in self._shapes().items()}
        self.state_ |= learn_units(rows, own["standardize"])
        self.state_["covariances"] += own["stabilizer"] * np.eye(rows.shape[1])
        for part in self._slices(rows):
            self._advance(part)
            self.n_rows_seen_ += len(part)

    def _advance(self, rows: Floats) -> Outputs:
        own, state, size = self.settings_, self.state_, rows.shape[1]
        local, score = in_units(rows, state), np.full(len(rows), np.nan)
        phases = state["seen"], state["means"], state["covariances"]
        rates, scratch = (own["discount"], own["stabilizer"]), np.empty(size * (size + 3))
        _score_rows(local, self.n_rows_seen_ % own["period"], phases, rates, scratch, score)
        return {"score": score, "local": local}


@kernel
def _score_rows(
    rows: Floats,
    first_phase: int,
    phases: tuple[Floats, Floats, Floats],
    rates: tuple[float, float],
    scratch: Floats,
    scores: Floats,
) -> None:
    """Replace `rows` by their local scores."""
    (seen, means, covariances), (rate, stabilizer), size = phases, rates, rows.shape[1]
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
        factorize(covariance, stabilizer, lower, size)
        for i in range(size):
            white[i] = rows[t, i] - means[phase, i]
            means[phase, i] += rate * white[i]
            offset[i] = rows[t, i] - means[phase, i]
        blend_product(covariance, rate, offset, offset, size)
        scores[t] = math.sqrt(whiten(lower, white, size))
        for i in range(size):
            for j in range(size):
                axis[j] = i == j
            precision, along = whiten(lower, axis, size), 0.0
            for j in range(size):
                along += axis[j] * white[j]
            rows[t, i] = along / math.sqrt(precision)
