"""Checks of `y`: class labels, and numbers to predict."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, as_floats, as_weights, is_sparse
from pyml_array.errors import DataConversionWarning, InputError, also_sklearn, quoted
from pyml_array.parameters import real

_MOST_COUNTED_VALUES = 2**16
_NUMBER = int | float | np.bool_ | np.integer | np.floating


def as_targets(y: Any, rows: int, name: str = "y") -> NDArray[Any]:
    """Return finite numbers of shape (rows,) or (rows, outputs)."""
    return as_floats(_one_per_row(y, rows, name), name)


def as_target(y: Any, rows: int, name: str = "y") -> NDArray[Any]:
    """Return one finite number per row. A single column is flattened."""
    target = _flattened(as_targets(y, rows, name), name)
    if target.ndim > 1:
        raise InputError(f"{name} must hold one number per row, but has shape {target.shape}")
    return target


def as_labels(y: Any, rows: int, name: str = "y") -> NDArray[Any]:
    """Return a label per row, or a row of 0/1 flags per row. A single column is flattened."""
    labels = _flattened(_one_per_row(y.toarray() if is_sparse(y) else y, rows, name), name)
    labels = without_gaps(labels, name)
    if labels.dtype.kind == "f" and np.any(labels % 1):
        raise InputError(
            f"Unknown label type: {name} holds continuous values, such as "
            f"{labels[labels % 1 != 0][0]}. Use a regressor to predict numbers"
        )
    if labels.ndim == 2 and not np.isin(labels, (0, 1)).all():
        raise InputError(
            f"{name} has shape {labels.shape}: it must have shape ({rows},), or hold 0/1 flags"
        )
    return labels


def as_given(labels: Any, name: str) -> NDArray[Any]:
    """Return an array in which no number of a list, not even NaN, has been turned into text."""
    array = as_array(labels, name)
    if array.dtype.kind == "U" and isinstance(labels, list | tuple):
        given = np.array(labels, dtype=object)
        return array if set(map(type, given.flat)) == {str} else given
    return array


def without_gaps(labels: NDArray[Any], name: str) -> NDArray[Any]:
    """Return labels that are all of one type, and refuse them if any is missing."""
    if labels.dtype.kind in "OT":
        labels = _of_one_type(labels.astype(object, copy=False), name)
    if labels.dtype.kind == "f":
        as_floats(labels, name)
    if labels.dtype.kind in "Mm" and np.isnat(labels).any():
        raise InputError(f"{name} is missing at row {np.argwhere(np.isnat(labels))[0, 0]}")
    return labels


def distinct(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the classes among `labels`, sorted."""
    if labels.dtype == object:  # sorting Python strings is slow, so sort few
        return np.array(sorted(set(labels)), dtype=object)
    return np.unique(labels)


def class_codes(labels: NDArray[Any], classes: NDArray[Any], name: str = "y") -> NDArray[np.intp]:
    """Return each label's position in the sorted `classes`."""
    if labels.dtype == object or classes.dtype == object:
        position = {label: code for code, label in enumerate(classes)}
        codes = np.fromiter((position.get(label, 0) for label in labels), np.intp, len(labels))
    else:
        codes = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    unknown = classes[codes] != labels
    if unknown.any():
        raise InputError(
            f"{name} has {quoted(distinct(labels[unknown]))}, not among the classes "
            f"{quoted(classes)}"
        )
    return codes


def coded(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, and each label's position among them."""
    if labels.dtype.kind != "O" and np.can_cast(labels.dtype, np.intp):
        low, high = int(labels.min()), int(labels.max())
        if high - low < _MOST_COUNTED_VALUES:
            codes: Any = labels.astype(np.intp, copy=False)
            codes = codes - low if low else codes
            is_used = np.bincount(codes) > 0 if high - low > 1 else np.ones(high - low + 1, bool)
            classes = (np.flatnonzero(is_used) + low).astype(labels.dtype)
            return classes, codes if is_used.all() else (np.cumsum(is_used) - 1)[codes]
    classes = distinct(labels)
    return classes, class_codes(labels, classes)


def class_weights(
    wish: object, classes: NDArray[Any], codes: NDArray[Any], weights: NDArray[Any] | None
) -> NDArray[np.float64] | None:
    """Return each row's weight times that of its class, given a `class_weight` parameter."""
    if wish is None:
        return weights
    if isinstance(wish, str) and wish == "balanced":
        sizes = np.bincount(codes, weights, len(classes))
        factors = sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf)
    elif isinstance(wish, Mapping):
        labels = classes.tolist()
        strays = set(wish) - set(labels)
        if strays and not set(labels) <= set(wish):  # a fold may lack a class, but not swap one
            raise InputError(
                f"class_weight names {quoted(strays)}, not among the classes {quoted(labels)}"
            )
        factors = np.array([real(wish.get(c, 1), f"class_weight[{c!r}]", 0) for c in labels])
    else:
        raise InputError(f"class_weight must be None, 'balanced' or a dict, got {wish!r}")
    combined = factors[codes] if weights is None else factors[codes] * weights
    return as_weights(combined, len(codes), "sample_weight times class_weight")


def learn_classes(
    y: Any, rows: int, sample_weight: Any, class_weight: Any
) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.float64] | None]:
    """Return the classes, each row's number among them, and its whole weight."""
    labels = as_labels(y, rows)
    if labels.ndim > 1:
        raise InputError(f"y must hold one label per row, but has shape {labels.shape}")
    classes, codes = coded(labels)
    return (
        classes,
        codes,
        class_weights(class_weight, classes, codes, as_weights(sample_weight, rows)),
    )


def require_two_classes(
    classes: NDArray[Any], codes: NDArray[Any], weights: NDArray[Any] | None
) -> None:
    """Raise `InputError` unless at least two classes have rows that count."""
    counted = classes if weights is None else classes[np.bincount(codes, weights) > 0]
    if len(counted) < 2:
        raise InputError(
            f"y has only one class{'' if weights is None else ' with a weight'}, "
            f"{quoted(counted)}, and a classifier needs at least two"
        )


def _flattened(array: NDArray[Any], name: str) -> NDArray[Any]:
    if array.ndim == 1 or array.shape[1] > 1:
        return array
    warnings.warn(
        f"A column-vector {name} was passed when a 1d array was expected.",
        also_sklearn(DataConversionWarning),
        stacklevel=5,
    )
    return array[:, 0]


def _one_per_row(y: Any, rows: int, name: str) -> NDArray[Any]:
    if y is None:
        raise InputError(f"this model requires {name} to be passed, but the target {name} is None")
    array = as_given(y, name)
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        raise InputError(
            f"{name} has shape {array.shape}, but it must have shape ({rows},) or ({rows}, outputs)"
        )
    return array


def _of_one_type(labels: NDArray[Any], name: str) -> NDArray[Any]:
    """Return Python objects as all text or all numbers."""
    kinds = set(map(type, labels.flat))
    if all(issubclass(kind, str) for kind in kinds):
        return labels
    if all(issubclass(kind, _NUMBER) for kind in kinds):
        return np.array(labels.tolist())
    usual = str if any(issubclass(kind, str) for kind in kinds) else _NUMBER
    index, odd = next(cell for cell in np.ndenumerate(labels) if not isinstance(cell[1], usual))
    raise InputError(
        f"Unknown label type: {name} must be all text or all numbers, with none missing, but row "
        f"{index[0]} is {odd!r}"
    )
