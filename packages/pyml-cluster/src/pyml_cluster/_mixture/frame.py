"""The coordinates in which the mixture is sampled."""

import numpy as np

from pyml_array.features import Features
from pyml_array.scaling import Scaling
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._mixture.moments import Moments

_FLAT = 1e-12  # a direction with so little variance holds only rounding
_FLAT_VARIANCE = 1e-6


class Frame:
    """Standardised columns, turned to their principal axes if there are directions with no spread.

    Those, such as a constant or a copied column, are left out. They would favour large clusters.
    """

    def __init__(self, rows: Floats) -> None:
        self._scaling = Scaling.of(Features(rows))
        standard = (rows - self._scaling.mean) * (self._scaling.factor * self._scaling.varies)
        scatter = Moments.of(standard, np.zeros(len(rows), np.int32), 1).scatters[0]
        variances, axes = np.linalg.eigh(scatter / len(rows))
        flat = min(np.count_nonzero(variances < _FLAT), len(variances) - 1)
        self._axes = axes[:, flat:] if flat else np.eye(len(axes))
        self._inward = self._axes * self._scaling.factor[:, np.newaxis]
        self._outward = self._axes * self._scaling.scale[:, np.newaxis]
        left_out = axes[:, :flat] * self._scaling.scale[:, np.newaxis]
        self._flat_covariance = _FLAT_VARIANCE * left_out @ left_out.T
        self.columns = self._axes.shape[1]
        self.spread = np.diag(np.maximum(variances[flat:], _FLAT)) if flat else scatter / len(rows)
        self.spread += _FLAT * np.eye(self.columns)

    def points_in(self, points: Floats) -> Floats:
        return (points - self._scaling.mean) @ self._inward

    def points_out(self, points: Floats) -> Floats:
        return points @ self._outward.T + self._scaling.mean

    def covariance_in(self, covariance: Floats) -> Floats:
        return self._inward.T @ covariance @ self._inward

    def covariances_out(self, covariances: Floats) -> Floats:
        full = self._outward @ covariances @ self._outward.T + self._flat_covariance
        return np.asarray((full + full.swapaxes(-1, -2)) / 2)
