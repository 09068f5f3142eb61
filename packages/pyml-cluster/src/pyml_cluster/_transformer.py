"""What scikit-learn's pipelines ask of a model that makes new columns."""

import importlib
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.estimator import Estimator
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice
from pyml_cluster._algebra.tables import dense_table


class Transformer(Estimator):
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

    def set_output(self, *, transform: str | None = None) -> Self:
        """Let `transform` return a "pandas" or "polars" frame, or by "default" an array."""
        if transform is not None:
            kind = choice(transform, "transform", ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}  # `clone` copies this name
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags

    def _output(self, result: NDArray[Any], X: Any) -> Any:
        """Return `result`, made from `X`, in the form that the user has asked for."""
        sklearn = sys.modules.get("sklearn")
        kind = sklearn.get_config()["transform_output"] if sklearn else "default"
        kind = getattr(self, "_sklearn_output_config", {}).get("transform", kind)
        if kind == "default":
            return result
        frame, names = importlib.import_module(kind).DataFrame, list(self.get_feature_names_out())
        if kind == "polars":
            return frame(result, schema=names, orient="row")
        return frame(result, columns=names, index=X.index if isinstance(X, frame) else None)

    def _read_scores(self, X: Any) -> NDArray[Any]:
        """Check the input of `inverse_transform`."""
        self._require_fitted()
        scores = dense_table(Features(X))
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components"
            )
        require_memory(
            8 * len(scores) * self.n_features_in_, "The result", "Pass fewer rows at a time."
        )
        return scores
