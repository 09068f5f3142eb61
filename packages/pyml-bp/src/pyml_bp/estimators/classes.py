"""The targets and predictions of a classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, scores
from pyml_array.checks import as_array
from pyml_array.errors import quoted
from pyml_array.estimator import Classifier
from pyml_array.parameters import flag
from pyml_array.targets import as_labels, class_codes, distinct
from pyml_bp.cpu.largest import first_largest
from pyml_bp.estimators.rows import Rows
from pyml_bp.estimators.training import NetworkEstimator

_MANY_ROWS, _FEW_CLASSES = 1000, 16  # NumPy's argmax pays for a call on each row


class NetworkClassifier(NetworkEstimator, Classifier):
    """Predicts a class, or several 0/1 flags."""

    multilabel_: bool

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch on these rows. The first call needs all `classes`."""
        if not hasattr(self, "classes_") and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        if classes is not None:
            given = as_array(classes, "classes")
            classes = distinct(as_labels(given.ravel(), given.size, "classes"))
            if not np.array_equal(classes, getattr(self, "classes_", classes)):
                raise InputError(
                    f"classes is {quoted(classes)}, but the model has {quoted(self.classes_)}"
                )
        return self._partial_fit(X, y, sample_weight, classes)

    def predict(self, X: Any) -> Any:
        """Return each row's most probable class."""
        outputs, regroup = self._outputs(X)
        decisions = self._decisions(outputs)
        return regroup(decisions if self.multilabel_ else self.classes_.take(decisions[:, 0]))

    def predict_proba(self, X: Any) -> Any:
        """Return a probability for each of `classes_`, shape (rows, classes)."""
        outputs, regroup = self._outputs(X, probabilities=True)
        return regroup(self._probabilities(outputs.astype(np.float64)))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        outputs, regroup = self._outputs(X, probabilities=True)
        with np.errstate(divide="ignore"):
            return regroup(np.log(self._probabilities(outputs.astype(np.float64))))

    def _probabilities(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.out_activation_ == "softmax":
            outputs /= np.einsum("ij->i", outputs)[:, np.newaxis]
            return outputs
        logits = outputs if self.multilabel_ else np.hstack([-outputs, outputs])
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-logits)))

    def _decisions(self, outputs: NDArray[Any]) -> NDArray[np.intp]:
        if self.out_activation_ == "softmax":
            if len(outputs) < _MANY_ROWS or outputs.shape[1] > _FEW_CLASSES:
                return np.asarray(outputs.argmax(axis=1, keepdims=True))
            return first_largest(outputs)
        return (outputs > 0).astype(np.intp)

    def _checked_targets(self, y: Any, rows: int, name: str) -> NDArray[Any]:
        return as_labels(y, rows, name)

    def _learn_targets(self, y: NDArray[Any], classes: NDArray[Any] | None) -> None:
        self.multilabel_ = y.ndim == 2
        if self.multilabel_:
            self.classes_ = np.arange(y.shape[1])
        else:
            self.classes_ = distinct(y) if classes is None else classes
        self.n_outputs_, self.out_activation_ = self._output_layer()

    def _output_layer(self) -> tuple[int, str]:
        if self.multilabel_ or len(self.classes_) != 2:
            return len(self.classes_), "logistic" if self.multilabel_ else "softmax"
        return 1, "logistic"

    def _encoded(self, y: NDArray[Any], name: str) -> NDArray[Any]:
        expected = (len(y), self.n_outputs_) if self.multilabel_ else (len(y),)
        if y.shape != expected:
            raise InputError(f"{name} has shape {y.shape}, but the model needs {expected}")
        codes = y if self.multilabel_ else class_codes(y, self.classes_, name)[:, np.newaxis]
        return np.ascontiguousarray(codes, np.float32)

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        return None if self.multilabel_ else targets[:, 0]

    def _validation_score(self, rows: Rows, outputs: NDArray[Any]) -> float:
        return scores.accuracy(rows.targets, self._decisions(outputs), rows.weights)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        flag(self.multilabel_, "multilabel_")
        is_list = isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1
        if not is_list or self._output_layer() != (self.n_outputs_, self.out_activation_):
            raise InputError("classes_ does not fit the output layer")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
