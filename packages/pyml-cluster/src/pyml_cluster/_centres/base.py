"""What models that give each row to one of their centres have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_weights
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._transformer import Transformer

_LARGEST = 1e140  # its square can be summed over any table
_SMALLEST = np.float64(1e-140)


class CentreModel(Transformer):
    """A clusterer whose `transform` gives the distances to its centres."""

    init: Any
    cluster_centers_: Floats
    labels_: NDArray[np.int32]

    def fit(self, X: Any, y: Any = None) -> Any:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> NDArray[np.int32]:
        """Fit, and return `labels_`."""
        self.fit(X, y, **options)
        return self.labels_

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Any:
        """Fit, and return `transform(X)`."""
        self.fit(X, y, **options)
        return self.transform(X)

    def transform(self, X: Any) -> Any:
        """Return the distance from each row to each centre, shape (rows, centres)."""
        features = self._known_columns(X)
        cells = features.shape[0] * len(self.cluster_centers_)
        require_memory(8 * cells, f"a table of {cells:,} distances", "Pass fewer rows at a time.")
        return self._output(self._distances(features), X)

    @property
    def n_components_(self) -> int:  # type: ignore[override]
        """The number of centres."""
        return len(self.cluster_centers_)

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        if saved["learnt"]:
            saved["parameters"]["init"] = self._in_column_order(self.init)
        return saved

    def _in_column_order(self, init: Any) -> Any:
        """Return a frame of centres as an array, matched to the fitted columns by name."""
        return float_rows(self._known_columns(init, "init")) if hasattr(init, "columns") else init

    def _distances(self, features: Features) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.sparse = "clusterer", True
        return tags


def float_rows(features: Features) -> NDArray[Any]:
    """Return finite rows, whose distances can be squared. Plain float32 is not copied."""
    rows = None if features.is_on_gpu else features.in_place()
    return squarable(
        features.dense(np.float64) if rows is None else np.asarray(rows), features.name
    )


def squarable(rows: NDArray[Any], name: str) -> NDArray[Any]:
    """Return finite rows, unless one is so large that squared distances would overflow."""
    if rows.dtype == np.float64 and not np.einsum("ij,ij", rows, rows) < _LARGEST**2:
        row, column = np.unravel_index(np.abs(rows).argmax(), rows.shape)
        raise InputError(
            f"{name} holds {rows[row, column]:g} at row {row}, column {column}, which is too "
            "large to be squared. Scale the data"
        )
    return rows


def not_tiny(rows: NDArray[Any]) -> NDArray[Any]:
    """Return training rows, unless all are so small that squared distances would vanish."""
    if np.abs(rows[0]).max() < _SMALLEST and 0 < np.abs(rows).max() < _SMALLEST:
        raise InputError("the values of X are too small to be squared. Scale the data")
    return rows


def row_weights(sample_weight: Any, rows: int) -> Floats:
    """Return checked weights, which are all 1 by default."""
    weights = as_weights(sample_weight, rows)
    return np.ones(rows) if weights is None else weights
