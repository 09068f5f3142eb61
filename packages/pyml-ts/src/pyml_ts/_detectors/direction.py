"""Direction-based detection: the angle between a row and the pattern of those before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import register
from pyml_array.jit import kernel
from pyml_array.parameters import choice, flag, real, whole
from pyml_ts._detectors.base import Detector, Outputs, Shapes
from pyml_ts._detectors.windows import slide, unit_length
from pyml_ts._series import Floats

_ROUNDING = 1e-26  # rows that point the same way score below this


@register("ts.DirectionDetector")
@dataclass(eq=False, repr=False)
class DirectionDetector(Detector):
    """Score a row by one minus its cosine with the typical direction of the rows before it.

    It watches the proportions among columns, whatever their total. A row of zeros has no
    direction, and counts as missing. The details are "threshold", above which a score is an
    anomaly, and "pattern", the typical direction.

    Args:
        window: How many rows make the pattern; by default as many as `fit` is given.
        discount: The newest score's weight in the threshold; by default `1 / window`.
        typical: "svd" takes the window's leading singular vector, and "mean" its mean.
        tail: The chance that an ordinary score passes the threshold.
        normalize: Let rows count alike in the pattern, and not by their length.
    """

    window: int | None = None
    discount: float | None = None
    typical: str = "svd"
    tail: float = 0.005
    normalize: bool = True

    _fewest_columns = 2

    def _settings(self) -> dict[str, Any]:
        rate = self.discount
        return {
            "window": None if self.window is None else whole(self.window, "window", 2),
            "discount": None if rate is None else real(rate, "discount", 0, 1, "()"),
            "typical": choice(self.typical, "typical", ("svd", "mean")),
            "tail": real(self.tail, "tail", 0, 1, "()"),
            "normalize": flag(self.normalize, "normalize"),
        }

    def _fewest_rows(self) -> int:
        return self.settings_["window"] or 2

    def _usual_rows(self, length: int) -> int:
        return self.settings_["window"] or super()._usual_rows(length)

    def _row_cost(self) -> int:
        smaller, larger = sorted(self.state_["window"].shape)
        return int(smaller * larger * (2 + smaller // 64))

    def _shapes(self) -> Shapes:
        return {"window": (self.settings_["window"], self.n_features_in_), "moments": (2,)}

    def _usable(self, rows: Floats) -> Any:
        return super()._usable(rows) & rows.any(axis=1)

    def _start(self, rows: Floats) -> None:
        own = self.settings_
        own["window"] = own["window"] or len(rows)
        window = self._weighted(rows[-own["window"] :])
        first = _scores(self._patterns(window[:-1].T[np.newaxis]), window[-1:])[0]
        self.state_ = {"window": np.array(window), "moments": np.array([first, 0.0])}

    def _advance(self, rows: Floats) -> Outputs:
        from scipy.special import gammainccinv

        own = self.settings_
        pattern = self._patterns(slide(self.state_, self._weighted(rows))[:-1])
        score, moments = _scores(pattern, rows), np.empty((2, len(rows)))
        _track(score, own["discount"] or 1 / own["window"], self.state_["moments"], moments)
        mean, variance = moments
        with np.errstate(all="ignore"):  # a gamma distribution with the scores' moments
            threshold = gammainccinv(mean * mean / variance, own["tail"]) * (variance / mean)
        threshold = np.where(np.isfinite(threshold), threshold, mean)
        return {"score": score, "threshold": threshold, "pattern": pattern}

    def _weighted(self, rows: Floats) -> Floats:
        return unit_length(rows) if self.settings_["normalize"] else rows

    def _patterns(self, windows: Floats) -> Floats:
        windows = np.divide(windows, np.abs(windows).max((1, 2), keepdims=True) + 1e-300, order="C")
        total = windows.sum(axis=2)
        if self.settings_["typical"] == "mean":
            return unit_length(total)
        if windows.shape[1] <= windows.shape[2]:
            leading = np.linalg.eigh(windows @ windows.mT)[1][..., -1]
        else:
            leading = (windows @ np.linalg.eigh(windows.mT @ windows)[1][..., -1:])[..., 0]
        leading = unit_length(leading)
        return np.where((leading * total).sum(axis=1, keepdims=True) < 0, -leading, leading)


def _scores(patterns: Floats, rows: Floats) -> Floats:
    """Half the squared distance is one minus the cosine, without its cancellation."""
    scores = ((patterns - unit_length(rows)) ** 2).sum(axis=1) / 2
    return np.where(scores < _ROUNDING, 0, scores)


@kernel
def _track(scores: Floats, rate: float, latest: Floats, moments: Floats) -> None:
    """Record the discounted mean and variance after each score."""
    for t in range(len(scores)):
        step = scores[t] - latest[0]
        latest[0] += rate * step
        latest[1] = (1 - rate) * (latest[1] + rate * step * step)
        moments[0, t], moments[1, t] = latest[0], latest[1]
