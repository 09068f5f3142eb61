"""What scikit-learn's pipelines ask of a model that has `transform`."""

import importlib
import sys
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.estimator import Estimator
from pyml_array.parameters import choice


class Transformer(Estimator):
    """An estimator whose results can come as data frames."""

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        raise NotImplementedError

    def set_output(self, *, transform: str | None = None) -> Self:
        """Let `transform` return a "pandas" or "polars" frame, or by "default" an array."""
        if transform is not None:
            kind = choice(transform, "transform", ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}  # `clone` copies this name
        return self

    def to_saved(self) -> dict[str, Any]:
        chosen = getattr(self, "_sklearn_output_config", {})
        return super().to_saved() | ({"output": chosen["transform"]} if chosen else {})

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return super().from_saved(saved).set_output(transform=saved.get("output"))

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
        library, names = importlib.import_module(kind), list(self.get_feature_names_out())
        if kind == "polars":
            return library.DataFrame(result, schema=names, orient="row")
        index = X.index if isinstance(X, library.DataFrame | library.Series) else None
        return library.DataFrame(result, columns=names, index=index)
