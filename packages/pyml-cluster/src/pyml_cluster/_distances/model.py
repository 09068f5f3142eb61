"""The base of the models that take any `metric`."""

from typing import Any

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
