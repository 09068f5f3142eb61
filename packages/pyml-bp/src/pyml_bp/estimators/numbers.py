"""The targets and predictions of a regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, scores
from pyml_array.estimator import Regressor
from pyml_array.features import Features
from pyml_array.scaling import Scaling
from pyml_array.targets import as_targets
from pyml_bp.estimators.rows import Rows, Weights
from pyml_bp.estimators.training import NetworkEstimator


class NetworkRegressor(NetworkEstimator, Regressor):
    """Predicts one or several numbers, by least squares."""

    target_scaling_: Scaling | None

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows."""
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Any:
        """Return shape (rows,) for one output, else (rows, outputs)."""
        outputs, regroup = self._outputs(X)
        predictions = self._unscaled(outputs)
        return regroup(predictions[:, 0] if self.n_outputs_ == 1 else predictions)

    def _unscaled(self, outputs: NDArray[Any]) -> NDArray[np.float64]:
        scaling = self.target_scaling_
        if scaling is None:
            return outputs.astype(np.float64)
        # With the spread rather than the scale, a constant target comes back exactly.
        return np.asarray(outputs * scaling.spread + scaling.mean)

    def _checked_targets(self, y: Any, rows: int, name: str) -> NDArray[Any]:
        return as_targets(y, rows, name)

    def _learn_targets(self, y: NDArray[Any], classes: None) -> None:
        self.n_outputs_, self.out_activation_ = y[0].size, "identity"
        self.target_scaling_ = None

    def _encoded(self, y: NDArray[Any], name: str) -> NDArray[Any]:
        if y[0].size != self.n_outputs_:
            expected = (len(y), self.n_outputs_)
            raise InputError(f"{name} has shape {y.shape}, but the model needs {expected}")
        return y.reshape(len(y), -1)

    def _learn_target_scaling(self, targets: NDArray[Any], weights: Weights) -> Scaling | None:
        self._check_scaling(self.target_scaling_, "target_scaling_", self.n_outputs_)
        is_wanted = self.t_ == 0 and self.standardize in (True, "targets")
        if is_wanted or self.target_scaling_ is not None:
            self.target_scaling_ = self._extended(
                self.target_scaling_, Features(targets, "y"), weights
            )
        return self.target_scaling_

    def _validation_score(self, rows: Rows, outputs: NDArray[Any]) -> float:
        return scores.r_squared(rows.targets, self._unscaled(outputs), rows.weights)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._check_scaling(self.target_scaling_, "target_scaling_", self.n_outputs_)
        if self.out_activation_ != "identity":
            raise InputError("a regressor's out_activation_ must be 'identity'")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
