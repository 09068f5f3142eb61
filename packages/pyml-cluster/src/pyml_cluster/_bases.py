"""The bases of the models that label rows, and of those that make new columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.estimator import Estimator
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.transformer import Transformer


class Clusterer(Estimator):
    """An estimator whose `fit` gives each row a label in `labels_`."""

    labels_: NDArray[Any]

    def fit(self, X: Any, y: Any = None) -> Any:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, **options: Any) -> NDArray[Any]:
        """Fit, and return `labels_`. `options` go to `fit`."""
        self.fit(X, y, **options)
        return self.labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class NumberedColumns(Transformer):
    """An estimator whose `transform` returns `n_components_` columns, named after the class."""

    n_components_: int

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the new columns, such as "pca0" and "pca1"."""
        self._require_fitted()
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise InputError("input_features is not equal to feature_names_in_")
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self.n_components_)], dtype=object)

    def _read_scores(self, X: Any) -> NDArray[Any]:
        """Check the input of `inverse_transform`. Columns with the output's names go by name."""
        features, names = Features(X), self.get_feature_names_out().tolist()
        if features.names and sorted(features.names) == sorted(names):
            features = Features(X, columns=names)
        scores = features.dense()
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components"
            )
        require_memory(
            8 * len(scores) * self.n_features_in_, "The result", "Pass fewer rows at a time."
        )
        return scores
