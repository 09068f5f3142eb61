"""Checks of what metrics take. Rows are paired by position, and nothing is broadcast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array
from pyml_array.errors import quoted
from pyml_array.targets import as_labels, class_codes, coded, distinct


def rows_of(values: Any, name: str) -> NDArray[Any]:
    """Return an array of shape (rows,) or (rows, columns). A single column is flattened."""
    array = values if type(values) is np.ndarray else as_array(values, name)
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind == "c":
        raise InputError(
            f"{name} must have a real value, or a row of them, for each of at least one row; "
            f"got shape {array.shape} of {array.dtype}"
        )
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def labels_of(values: Any, name: str) -> NDArray[Any]:
    """Return a label for each row, or a row of 0/1 flags."""
    array = rows_of(values, name)
    kind = array.dtype.kind
    if array.ndim == 1 and kind in "biu":
        return array
    is_listed_text = kind == "U" and isinstance(values, list | tuple) and np.ndim(values[0]) == 0
    return as_labels(values if is_listed_text else array, len(array), name)


def require_same_rows(truth: NDArray[Any], other: NDArray[Any], name: str) -> None:
    if len(truth) != len(other):
        raise InputError(f"y_true has {len(truth):,} rows, but {name} has {len(other):,}")


def require_same_shape(truth: NDArray[Any], predicted: NDArray[Any]) -> None:
    if truth.shape != predicted.shape:
        raise InputError(f"y_true has shape {truth.shape}, but y_pred has shape {predicted.shape}")


def require_comparable(first: NDArray[Any], second: NDArray[Any]) -> None:
    if (first.dtype.kind in "OUS") != (second.dtype.kind in "OUS"):
        raise InputError(
            f"labels such as {first[:1].tolist()} can't be compared with labels such as "
            f"{second[:1].tolist()}: text never equals a number"
        )


def listed_classes(labels: Any) -> NDArray[Any]:
    """Return the classes that a caller has listed, in their order."""
    classes = labels_of(labels, "labels")
    if classes.ndim != 1 or len(distinct(classes)) != len(classes):
        raise InputError(f"labels must list each class once, got {quoted(classes)}")
    return classes


def positions_in(classes: NDArray[Any], labels: NDArray[Any], name: str) -> NDArray[np.intp]:
    """Return each label's position among `classes`, which need not be sorted."""
    require_comparable(labels, classes)
    order = np.argsort(classes)
    return order[class_codes(labels, classes[order], name)]


def columns_of(truth: NDArray[Any], width: int, labels: Any, name: str) -> NDArray[np.intp]:
    """Return the column of each row's class, in a table that has `width` of them."""
    found, codes = coded(truth)
    if labels is not None:
        classes = listed_classes(labels)
        if len(classes) != width:
            raise InputError(f"labels has {len(classes)} classes, but {name} is for {width}")
        return positions_in(classes, found, "y_true")[codes]
    if len(found) == width:
        return codes
    if width == 2 and found.dtype.kind in "biuf" and found[0] in (0, 1) and len(found) == 1:
        return truth.astype(np.intp)
    raise InputError(
        f"{name} is for {width} classes, but y_true has {len(found)}: {quoted(found)}. Pass "
        "labels= with the class of each column, such as the model's classes_"
    )
