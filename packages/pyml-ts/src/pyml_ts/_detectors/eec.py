"""Eigen equation compression: changes in the correlations among columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import register
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.parameters import real, whole
from pyml_ts._detectors.base import Detector, Outputs, Shapes
from pyml_ts._detectors.gaussian import factorize, log_loss, whiten
from pyml_ts._detectors.units import stabilizer_of
from pyml_ts._detectors.windows import slide, strengths, unit_length
from pyml_ts._series import Floats

_GROUPS = 3  # a column itself, those tied strongly to it, and the rest
_ROUNDING = 1e-12  # in an eigenvector


@register("ts.EECDetector")
@dataclass(eq=False, repr=False)
class EECDetector(Detector):
    """Score the correlations in the window that ends with a row against all earlier windows.

    The score is minus the log density of their largest eigenvalues. The detail "local" is the same
    for each column's own view of the correlations, and tells which columns moved.

    Args:
        window: The rows in a window.
        strong: The absolute correlation from which two columns count as tied.
        n_eigenvalues: How many eigenvalues are watched, if there are so many columns.
        stabilizer: Added to every variance.
    """

    window: int = 20
    strong: float = 0.8
    n_eigenvalues: int = 3
    stabilizer: float = 0.01

    _fewest_columns, _most_columns = 2, 1000

    def _settings(self) -> dict[str, Any]:
        return {
            "window": whole(self.window, "window", 3),
            "strong": real(self.strong, "strong", 0, 1, "()"),
            "n_eigenvalues": whole(self.n_eigenvalues, "n_eigenvalues", 1),
            "stabilizer": stabilizer_of(self.stabilizer),
        }

    def _fewest_rows(self) -> int:
        return int(self.settings_["window"] + 1)

    def _usual_rows(self, length: int) -> int:
        return int(min(3 * self.settings_["window"], length // 2))

    def _row_cost(self) -> int:
        length, size = self.settings_["window"], self.n_features_in_
        return int(size * (2 * length + 32 + size * (12 + (length + size) // 64)))

    def _shapes(self) -> Shapes:
        size = self.n_features_in_
        shapes: Shapes = {"window": (self.settings_["window"], size), "count": (1,)}
        watched = min(size, self.settings_["n_eigenvalues"])
        for name, shape in {"global": (1, watched), "local": (size, _GROUPS**2)}.items():
            shapes |= {f"{name}_means": shape, f"{name}_scatter": (*shape, shape[1])}
        return shapes

    def _start(self, rows: Floats) -> None:
        length = self.settings_["window"]
        self.state_ = {name: np.zeros(shape) for name, shape in self._shapes().items()}
        self.state_["window"][1:] = rows[: length - 1]
        for part in self._slices(rows[length - 1 :]):
            self._advance(part)

    def _advance(self, rows: Floats) -> Outputs:
        ties = strengths(slide(self.state_, rows)[1:])
        values, vectors = np.linalg.eigh(ties)
        largest = values[:, np.newaxis, ::-1][..., : self.settings_["n_eigenvalues"]]
        score = self._surprise("global", largest)[:, 0]
        local = self._surprise("local", self._compressed(ties, np.abs(vectors[..., -1])))
        self.state_["count"] += len(rows)
        return {"score": score, "local": local}

    def _compressed(self, ties: Floats, leading: Floats) -> Floats:
        """Return, for each window and column, the ties among that column's three groups."""
        count, size = leading.shape
        itself, strong = np.eye(size, dtype=bool), ties >= self.settings_["strong"]
        weights = np.where(leading > _ROUNDING, leading, 0)[:, np.newaxis]
        groups = (
            np.broadcast_to(itself, ties.shape),
            weights * (strong & ~itself),
            weights * ~strong,
        )
        bases = unit_length(np.stack(groups, axis=2))
        images = (bases.reshape(count, size * _GROUPS, size) @ ties).reshape(bases.shape)
        return np.asarray(images @ bases.mT).reshape(count, size, _GROUPS**2)

    def _surprise(self, name: str, features: Floats) -> Floats:
        state, size = self.state_, features.shape[2]
        scores, scratch = np.empty(features.shape[:2]), np.empty(size * (size + 1))
        moments = state["count"][0], state[f"{name}_means"], state[f"{name}_scatter"]
        stabilizer = self.settings_["stabilizer"]
        _score_features(np.array(features, order="C"), moments, stabilizer, scratch, scores)
        return scores


@kernel
def _score_features(
    features: Floats,
    moments: tuple[float, Floats, Floats],
    stabilizer: float,
    scratch: Floats,
    scores: Floats,
) -> None:
    """Score each window's features by the mean and covariance so far, and then count them in."""
    (seen, means, scatter), size = moments, features.shape[2]
    offset, lower = advance(scratch, 0), advance(scratch, size)
    for t in range(len(features)):
        count = seen + t
        share, weight = 1 / (count - 1), count / (count + 1)
        for own in range(len(means)):
            for i in range(size):
                offset[i] = features[t, own, i] - means[own, i]
                means[own, i] += offset[i] / (count + 1)
            for i in range(size):
                for j in range(size):
                    lower[i * size + j] = scatter[own, i, j] * share
                    scatter[own, i, j] += offset[i] * offset[j] * weight
            scores[t, own] = math.nan
            if count > 1:
                log_determinant = factorize(lower, stabilizer, lower, size)
                scores[t, own] = log_loss(log_determinant, whiten(lower, offset, size), size)
