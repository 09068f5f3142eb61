"""Putting the questions in `X` and `y` to an estimator, which knows nothing of tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.schema import column_names, is_frame
from pyml_array.targets import as_labels, as_targets, coded
from pyml_easy._assessing.answers import Answers, ClassAnswers, FlagAnswers, NumberAnswers


def array_answers(estimator: Any, X: Any, y: Any) -> Answers:
    """Return the estimator's answers. The task follows from them and from its `classes_`."""
    predicted = estimator.predict(X)
    if isinstance(predicted, dict):
        raise InputError(f"a {type(estimator).__name__} has several tasks; call its own evaluate")
    predicted = as_array(predicted, "the model's answers")
    rows, kind = len(predicted), predicted.dtype.kind
    places, asked = np.arange(rows), _Asked(estimator, predicted)
    is_whole = kind in "iu" and hasattr(estimator, "predict_proba")
    if not (hasattr(estimator, "classes_") or kind in "bOUS" or is_whole):
        numbers = as_targets(y, rows).astype(np.float64).reshape(rows, -1)
        return NumberAnswers(_names(y, numbers), places, numbers, numbers).of(asked, X)
    labels = as_labels(flattened(y), rows)
    if labels.ndim > 1 or (predicted.ndim > 1 and not hasattr(estimator, "classes_")):
        flags = labels.astype(np.int64).reshape(rows, -1)
        return FlagAnswers(_names(y, flags), places, flags, flags).of(asked, X)
    found, codes = coded(labels)
    if hasattr(estimator, "classes_"):
        known = np.asarray(estimator.classes_).tolist()
    else:
        known = sorted({*predicted.ravel().tolist(), *found.tolist()}, key=_text_last)
    if isinstance(known[0], list):
        raise InputError(f"y has shape {labels.shape}, the predictions {predicted.shape}")
    if (found.dtype.kind in "OUS") != (kind in "OUS"):
        raise InputError(
            f"y has labels such as {found[:1].tolist()}, but the model's are such as "
            f"{predicted[:1].tolist()}: text never equals a number"
        )
    position = {name: at for at, name in enumerate(dict.fromkeys([*known, *found.tolist()]))}
    truth = np.array([position[label] for label in found.tolist()])[codes]
    blank = ClassAnswers(tuple(position), places, truth, truth, known=tuple(known))
    return blank.of(asked, X)


def flattened(y: Any) -> Any:
    """Return a single column as a vector, which spares the warning that `fit` has given."""
    return as_array(y, "y")[:, 0] if np.shape(y)[1:] == (1,) and not is_sparse(y) else y


def rows_of(values: Any, rows: NDArray[Any]) -> Any:
    """Return some rows of an estimator's `X` or `y`, in the same form."""
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    if isinstance(values, np.ndarray) and values.flags.c_contiguous:
        return values.take(rows, axis=0)  # quicker than indexing, but would copy other arrays whole
    return getattr(values, "iloc", values)[rows]


class _Asked:
    """The estimator, except that it does not predict a second time."""

    def __init__(self, estimator: Any, predicted: NDArray[Any]) -> None:
        self._estimator, self.predict = estimator, lambda _: predicted

    def __getattr__(self, name: str) -> Any:
        return getattr(self._estimator, name)


def _names(y: Any, table: NDArray[Any]) -> tuple[str, ...]:
    names = column_names(y) if is_frame(y) else []
    if len(set(names)) == table.shape[1]:
        return tuple(names)
    return tuple(f"y{place}" for place in range(table.shape[1])) if table.shape[1] > 1 else ("y",)


def _text_last(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label
