"""The bases of the models that take any `metric`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.estimator import Estimator
from pyml_cluster._distances.metrics import saved_metric


class MetricModel(Estimator):
    """An estimator whose `metric` is a name, "precomputed" or a function."""

    metric: Any

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        saved["parameters"]["metric"] = saved_metric(self.metric)
        return saved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


class DistanceClusterer(MetricModel):
    """An estimator whose `fit` gives each row a label in `labels_`."""

    labels_: NDArray[np.int64]

    def fit(self, X: Any, y: Any = None) -> Any:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Cluster `X`, and return `labels_`."""
        self.fit(X)
        return self.labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags
