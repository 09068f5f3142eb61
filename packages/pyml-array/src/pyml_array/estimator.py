"""The base of every model: scikit-learn's conventions, without importing scikit-learn."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import scores
from pyml_array.checks import as_weights
from pyml_array.cuda.arrays import to_host
from pyml_array.errors import InputError, NotFittedError, also_sklearn, suggestion
from pyml_array.features import Features
from pyml_array.parameters import whole
from pyml_array.targets import as_labels, as_targets


class _UnknownParameterError(InputError, TypeError):
    """A constructor raises `TypeError` for this, and scikit-learn's `set_params` `ValueError`."""


class Estimator:
    """A model whose constructor only stores its parameters, and whose learnt state ends in `_`."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    _sign_of_fitting = "n_features_in_"
    _takes_gaps = False  # whether NaN in X is a missing value, and not an error

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with `deep`, also those of inner estimators, as `outer__inner`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, named as in `get_params`."""
        known = self._defaults()
        for key in params:
            if key.partition("__")[0] not in known:
                raise _UnknownParameterError(
                    f"{type(self).__name__} has no parameter {key!r}. {suggestion(key, known)}"
                )
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return any(map(_is_learnt, vars(self)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def to_saved(self) -> dict[str, Any]:
        """Return the parameters and the learnt state, for `save`."""
        learnt = {name: value for name, value in vars(self).items() if _is_learnt(name)}
        return {"parameters": self.get_params(deep=False), "learnt": learnt}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Rebuild a model from what `to_saved` returned, and check it."""
        model = cls(**saved["parameters"])
        if saved["learnt"]:
            if not all(map(_is_learnt, saved["learnt"])):
                raise InputError("its learnt state has a name that no model uses")
            vars(model).update(saved["learnt"])
            model._check_learnt()
        return model

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: entry.default for name, entry in inspect.signature(cls).parameters.items()}

    def _check_learnt(self) -> None:
        """Raise unless the state from a file is safe and whole. Subclasses add their arrays."""
        if hasattr(self, "n_features_in_"):
            columns = whole(self.n_features_in_, "n_features_in_", 1)
            if np.shape(getattr(self, "feature_names_in_", range(columns))) != (columns,):
                raise InputError(f"feature_names_in_ must hold {columns} names")

    def _forget(self) -> None:
        for name in list(filter(_is_learnt, vars(self))):
            delattr(self, name)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Put the model back as it was, if the block fails or is interrupted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    def _learn_columns(self, X: Any) -> Features:
        """Check training input, and remember its width and names."""
        features = Features(X, gaps=self._takes_gaps)
        self.n_features_in_ = features.shape[1]
        if features.names is not None:
            self.feature_names_in_ = np.array(features.names, dtype=object)
        return features

    def _require_fitted(self) -> None:
        if not hasattr(self, self._sign_of_fitting):
            raise also_sklearn(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet: call fit first"
            )

    def _known_columns(self, X: Any, name: str = "X") -> Features:
        """Check later input against what `_learn_columns` saw. Frames are matched by name."""
        self._require_fitted()
        features = Features(X, name, getattr(self, "feature_names_in_", None), self._takes_gaps)
        self._require_width(features.shape[1], name)
        return features

    def _require_width(self, columns: int, name: str = "X") -> None:
        if columns != self.n_features_in_:
            raise InputError(
                f"{name} has {columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )


class _Supervised(Estimator):
    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """Return the targets, the predictions and their weights, row for row."""
        return y, to_host(self.predict(X)), sample_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Classifier(_Supervised):
    """An estimator that predicts labels."""

    classes_: NDArray[Any]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict(X)`."""
        y, predicted, sample_weight = self._scored(X, y, sample_weight)
        truth = as_labels(y, len(predicted))
        if (truth.dtype.kind in "OUS") != (predicted.dtype.kind in "OUS"):
            raise InputError(
                f"y has labels such as {truth[:1].tolist()}, but the model's are such as "
                f"{predicted[:1].tolist()}: text never equals a number"
            )
        return scores.accuracy(truth, predicted, as_weights(sample_weight, len(truth)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


class Regressor(_Supervised):
    """An estimator that predicts numbers."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² of `predict(X)`."""
        y, predicted, sample_weight = self._scored(X, y, sample_weight)
        truth = as_targets(y, len(predicted))
        return scores.r_squared(truth, predicted, as_weights(sample_weight, len(truth)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _is_learnt(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
