"""What models that give each row to one of their centres have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_cluster._bases import Clusterer, NumberedColumns
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._inputs import float_rows


class CentreModel(Clusterer, NumberedColumns):
    """A clusterer whose `transform` gives the distances to its centres."""

    init: Any
    cluster_centers_: Floats
    labels_: NDArray[np.int32]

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
        tags.input_tags.sparse = True
        return tags
