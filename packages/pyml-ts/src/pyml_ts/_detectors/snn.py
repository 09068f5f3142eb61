"""Stochastic nearest neighbours: how far each column's strongest ties have moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.parameters import real, whole
from pyml_ts._detectors.base import Detector, Outputs, Shapes
from pyml_ts._detectors.windows import slide, strengths
from pyml_ts._series import Floats

_USUAL_WINDOW = 50
_FEWEST_ROWS = 3  # two rows always correlate perfectly


@register("ts.SNNDetector")
@dataclass(eq=False, repr=False)
class SNNDetector(Detector):
    """Compare each column's ties to its nearest neighbours with those in the rows given to `fit`.

    A row's score is the largest E-score, from 0 to 1, of the window that ends with it. The detail
    "local" holds every column's.

    Args:
        n_neighbors: How many of the most correlated columns count, if there are so many.
        sigma: A tie is the absolute correlation to the power `1 / sigma`.
        window: The rows in a window; by default 50, or as many as `fit` is given if that is fewer.
    """

    n_neighbors: int = 3
    sigma: float = 1.0
    window: int | None = None

    _fewest_columns, _most_columns = 2, 2000

    def e_scores(self, X: Any) -> Any:
        """Return each column's E-score for all the rows `X` together. The stream does not move."""
        panel = self._read(X)
        rows = panel.table[self._usable(panel.table)]
        if len(rows) < _FEWEST_ROWS:
            raise InputError(f"X needs {_FEWEST_ROWS} complete rows or more, got {len(rows)}")
        scores = self._e_scores(rows.T)
        if panel.form.names is None:
            return scores
        import pandas as pd

        return pd.Series(scores, pd.Index(panel.form.names), name="e_score")

    def _settings(self) -> dict[str, Any]:
        return {
            "n_neighbors": whole(self.n_neighbors, "n_neighbors", 1),
            "sigma": real(self.sigma, "sigma", 0, ends="()"),
            "window": None if self.window is None else whole(self.window, "window", _FEWEST_ROWS),
        }

    def _fewest_rows(self) -> int:
        return self.settings_["window"] or _FEWEST_ROWS

    def _row_cost(self) -> int:
        length, size = self.state_["window"].shape
        return int(size * (2 * length + size * (4 + length // 64)))

    def _shapes(self) -> Shapes:
        size = self.n_features_in_
        square = {"couplings": (size, size), "neighbors": (size, size)}
        return {"window": (self.settings_["window"], size), **square}

    def _start(self, rows: Floats) -> None:
        own = self.settings_
        own["window"] = own["window"] or min(len(rows), _USUAL_WINDOW)
        couplings, neighbors = self._graphs(rows.T)
        window = np.array(rows[-own["window"] :])
        self.state_ = {"window": window, "couplings": couplings, "neighbors": neighbors}

    def _advance(self, rows: Floats) -> Outputs:
        local = self._e_scores(slide(self.state_, rows)[1:])
        return {"score": local.max(axis=1), "local": local}

    def _e_scores(self, windows: Floats) -> Floats:
        couplings, neighbors = self._graphs(windows)
        change = couplings - self.state_["couplings"]
        now, then = ((change * among).sum(-1) for among in (neighbors, self.state_["neighbors"]))
        return np.asarray(np.maximum(np.abs(now), np.abs(then)))

    def _graphs(self, windows: Floats) -> tuple[Floats, Floats]:
        """Return the coupling probabilities, and a matrix that has ones for the neighbours."""
        own, size, ties = self.settings_, self.n_features_in_, strengths(windows)
        order = np.argsort(2 * np.eye(size) - ties, axis=-1, kind="stable")  # a column itself last
        neighbors = np.zeros_like(ties)
        np.put_along_axis(neighbors, order[..., : min(own["n_neighbors"], size - 1)], 1, axis=-1)
        weights = neighbors * ties ** (1 / own["sigma"])
        return weights / (1 + weights.sum(axis=-1, keepdims=True)), neighbors
