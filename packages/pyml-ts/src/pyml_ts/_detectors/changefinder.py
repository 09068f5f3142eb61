"""ChangeFinder: an autoregression of the series, and a second one of the first's surprise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.parameters import choice, flag, real, whole
from pyml_ts._detectors.base import Detector, Outputs, Shapes
from pyml_ts._detectors.discounting import Stage, first_stage, run_stage, stage_shapes
from pyml_ts._detectors.units import in_units, learn_units, stabilizer_of
from pyml_ts._series import Floats

_MOST_UNKNOWNS = 1000  # in the equations that each row solves
_KEYS = [[f"{stage}_{field}" for field in Stage._fields] for stage in ("first", "second")]


@register("ts.ChangeFinder")
@dataclass(eq=False, repr=False)
class ChangeFinder(Detector):
    """Score how much a series of one or several columns has just changed.

    Its details are "outlier", the first stage's score of the single row, and "unsmoothed", the
    second stage's.

    Args:
        order: How many past rows each autoregression uses.
        discount: The weight of the newest row; about `1 / discount` rows are remembered.
        outlier_window: How many first-stage scores are averaged for the second stage.
        score_window: How many second-stage scores are averaged for the result.
        score_type: "log" is minus the log density of the row. "hellinger" is the squared
            distance, from 0 to 2, between the predictions before and after learning from it.
        standardize: Measure each column in standard deviations of the rows given to `fit`.
        stabilizer: Added to every variance.

    >>> t = np.arange(400)
    >>> scores = ChangeFinder().detect(np.sin(0.7 * t) + 0.3 * np.sin(2.3 * t) + 5 * (t >= 200))
    >>> int(np.nanargmax(scores))
    204
    """

    order: int = 4
    discount: float = 0.005
    outlier_window: int = 5
    score_window: int = 5
    score_type: str = "log"
    standardize: bool = True
    stabilizer: float = 0.01

    _follows_gaps = True

    def _settings(self) -> dict[str, Any]:
        return {
            "order": whole(self.order, "order", 1, _MOST_UNKNOWNS),
            "discount": real(self.discount, "discount", 0, 1, "()"),
            "outlier_window": whole(self.outlier_window, "outlier_window", 1),
            "score_window": whole(self.score_window, "score_window", 1),
            "score_type": choice(self.score_type, "score_type", ("log", "hellinger")),
            "standardize": flag(self.standardize, "standardize"),
            "stabilizer": stabilizer_of(self.stabilizer),
        }

    def _fewest_rows(self) -> int:
        own = self.settings_
        return int(2 * own["order"] + own["outlier_window"] + own["score_window"] - 1)

    def _usual_rows(self, length: int) -> int:
        unknowns = self.settings_["order"] * self.n_features_in_
        return max(super()._usual_rows(length), int(min(5 * unknowns, length // 4)))

    def _row_cost(self) -> int:
        own, size = self.settings_, self.n_features_in_
        windows = own["outlier_window"] + own["score_window"]
        return int(((own["order"] + 1) * size) ** 3 // 128 + windows // 16 + 4 * size)

    def _shapes(self) -> Shapes:
        own, size = self.settings_, self.n_features_in_
        if size * own["order"] > _MOST_UNKNOWNS:
            raise InputError(
                f"order times the number of columns must be at most {_MOST_UNKNOWNS:,}, got "
                f"{own['order']} times {size}. Lower the order, or use fewer columns"
            )
        first = stage_shapes(size, own["order"], own["outlier_window"])
        second = stage_shapes(1, own["order"], own["score_window"])
        stages = zip(_KEYS[0] + _KEYS[1], first + second, strict=True)
        return {"center": (size,), "scale": (size,), **dict(stages)}

    def _start(self, rows: Floats) -> None:
        own, order = self.settings_, self.settings_["order"]
        self.state_ = learn_units(rows, own["standardize"])
        rows = in_units(rows, self.state_)
        for stage, window in enumerate((own["outlier_window"], own["score_window"])):
            rows = rows[np.argmin(np.isnan(rows[:, 0])) :]
            arrays = first_stage(rows, order, window, own["stabilizer"])
            self.state_.update(zip(_KEYS[stage], arrays, strict=True))
            means = np.concatenate(
                [self._run(stage, part)[1] for part in self._slices(rows[order:])]
            )
            means[np.flatnonzero(~np.isnan(means))[: window - 1]] = np.nan  # of too few scores
            rows = means[:, np.newaxis]

    def _advance(self, rows: Floats) -> Outputs:
        first = self._run(0, in_units(rows, self.state_))
        second = self._run(1, first[1].reshape(-1, 1))
        return {"score": second[1], "outlier": first[0], "unsmoothed": second[0]}

    def _run(self, stage: int, rows: Floats) -> Floats:
        own, arrays = self.settings_, Stage._make(map(self.state_.get, _KEYS[stage]))
        hellinger = own["score_type"] == "hellinger"
        return run_stage(arrays, rows, own["discount"], own["stabilizer"], hellinger)
