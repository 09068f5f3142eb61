"""Metrics of how well scores rank the rows. Equal scores are one threshold, in any row order."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_floats, as_weights
from pyml_array.errors import counted, quoted
from pyml_array.targets import coded
from pyml_array.threads import parallel_for
from pyml_data._metrics.inputs import columns_of, labels_of, require_same_rows, rows_of

Floats = NDArray[np.float64]
_ROWS_WORTH_THREADS = 50_000
_KERNEL_SCORES = frozenset(map(np.dtype, ["float32", "float64", "int64"]))
_KERNEL_LABELS = frozenset(map(np.dtype, ["bool", "uint8", "int32", "int64"]))


class _Ranked(NamedTuple):
    """The ascending scores of each class, and their weights if there are any."""

    positives: NDArray[Any]
    negatives: NDArray[Any]
    positive_weights: Floats | None
    negative_weights: Floats | None
    positive_total: float
    negative_total: float


def roc_auc(y_true: Any, y_score: Any, sample_weight: Any = None, *, labels: Any = None) -> float:
    """Return the chance that a positive row scores above a negative one; a tie counts half.

    Args:
        y_true: A label for each row, or a row of 0/1 flags. The greater of two labels is positive.
        y_score: The positive class's score, or a column for each class or flag. Each column is
            then measured against the rest, and the mean is returned.
        sample_weight: A row of weight 2 counts as two rows.
        labels: The class of each column, or the negative and the positive class.

    Raises:
        InputError: A class has no rows, so that the area is undefined.

    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    return _mean_over_columns(_area, y_true, y_score, sample_weight, labels)


def average_precision(
    y_true: Any, y_score: Any, sample_weight: Any = None, *, labels: Any = None
) -> float:
    """Return the mean of the precision at each positive row's score. Arguments are `roc_auc`'s."""
    truth = rows_of(y_true, "y_true")
    if labels is None and truth.dtype.kind in "iuf" and truth.min() == 1:
        others = np.unique(truth[truth != 1])
        if len(others) == 1:
            raise InputError(
                f"either 1 or {others[0]} could be the positive class. Pass labels=[negative, "
                "positive], and the positive class's scores"
            )
    return _mean_over_columns(_mean_precision, y_true, y_score, sample_weight, labels)


def roc_curve(
    y_true: Any, y_score: Any, sample_weight: Any = None, *, labels: Any = None
) -> tuple[Floats, Floats, Floats]:
    """Return false positive rates, true positive rates and thresholds, for two classes.

    A row is called positive if its score is at least the threshold. The first is infinite.
    """
    problems = _binary_problems(y_true, y_score, labels)
    if len(problems) > 1:
        raise InputError("a ROC curve is for two classes. Pass y_true == label and its scores")
    ranked = _ranked(*problems[0], _weights(sample_weight, len(problems[0][0])))
    thresholds = np.unique(np.concatenate([ranked.positives, ranked.negatives]))[::-1]

    def rates(scores: NDArray[Any], weights: Floats | None) -> Floats:
        from_top = np.cumsum(np.ones(len(scores)) if weights is None else weights[::-1])
        reached = len(scores) - np.searchsorted(scores, thresholds)
        return np.append(0, np.append(0, from_top / from_top[-1])[reached])

    return (
        rates(ranked.negatives, ranked.negative_weights),
        rates(ranked.positives, ranked.positive_weights),
        np.append(np.inf, thresholds),
    )


@cache
def _kernels() -> Any:
    from pyml_data._metrics import ranking_kernels

    return ranking_kernels


def _area(ranked: _Ranked) -> float:
    pairs = _kernels().ordered_pairs(*ranked[:4])
    return min(1.0, float(pairs / ranked.positive_total / ranked.negative_total))


def _mean_precision(ranked: _Ranked) -> float:
    return min(1.0, float(_kernels().summed_precision(*ranked[:4]) / ranked.positive_total))


def _mean_over_columns(
    measure: Callable[[_Ranked], float], y_true: Any, y_score: Any, sample_weight: Any, labels: Any
) -> float:
    problems = _binary_problems(y_true, y_score, labels)
    weights = _weights(sample_weight, len(problems[0][0]))
    total = 0.0
    for column, (truth, scores) in enumerate(problems):
        try:
            total += measure(_ranked(truth, scores, weights))
        except InputError as error:
            if len(problems) == 1:
                raise
            raise InputError(f"for column {column} of y_score against the rest, {error}") from None
    return total / len(problems)


def _binary_problems(y_true: Any, y_score: Any, labels: Any) -> list[tuple[Any, Any]]:
    """Return labels and scores, for one class against the rest or for each."""
    truth, scores = rows_of(y_true, "y_true"), rows_of(y_score, "y_score")
    require_same_rows(truth, scores, "y_score")
    if truth.ndim == scores.ndim == 1 and labels is None:
        if truth.dtype.kind == "f" and ((flags := truth == 1) | (truth == 0)).all():
            truth = flags if flags.any() and not flags.all() else truth
        return [(truth if truth.dtype in _KERNEL_LABELS else labels_of(y_true, "y_true"), scores)]
    truth = labels_of(y_true, "y_true")
    if truth.ndim == 2:
        if truth.shape != scores.shape:
            raise InputError(f"y_true has shape {truth.shape}, but y_score has {scores.shape}")
        return list(zip(truth.T, scores.T, strict=True))
    scores = scores.reshape(len(scores), -1)
    columns = columns_of(truth, max(2, scores.shape[1]), labels, "y_score")
    if scores.shape[1] <= 2:
        return [(columns == 1, scores[:, -1])]
    return [(columns == column, own) for column, own in enumerate(scores.T)]


def _ranked(truth: NDArray[Any], scores: NDArray[Any], weights: Floats | None) -> _Ranked:
    if truth.dtype not in _KERNEL_LABELS:
        truth = _two_classes(truth)
    if scores.dtype not in _KERNEL_SCORES:
        scores = as_floats(scores, "y_score")
    scores = keys = _plain(scores)
    kernels, rows = _kernels(), len(scores)
    if weights is not None:  # sorting values that carry their row is far faster than an argsort
        kernels.tag_rows(scores, keys := np.empty(rows))
    separated = np.empty(rows, keys.dtype)
    cut = kernels.separate(_plain(truth), keys, separated)
    if cut < 0:
        _two_classes(truth)
        as_floats(scores, "y_score")
    sides = separated[cut:], separated[:cut]
    if rows < _ROWS_WORTH_THREADS:
        sides[0].sort()
        sides[1].sort()
    else:
        parallel_for(2, lambda side: sides[side].sort())
    if weights is None:
        return _Ranked(*sides, None, None, rows - cut, cut)

    ranked = np.empty(rows, scores.dtype)
    negative, positive, is_sorted = kernels.gather(separated, cut, scores, weights, ranked)
    if not (negative > 0 and positive > 0):
        as_weights(weights, rows)
        raise InputError("sample_weight is 0 for a whole class, so the ranking is undefined")
    for side in () if is_sorted else (slice(cut), slice(cut, rows)):
        order = ranked[side].argsort()
        ranked[side], separated[side] = ranked[side][order], separated[side][order]
    return _Ranked(ranked[cut:], ranked[:cut], *sides, positive, negative)


def _weights(sample_weight: Any, rows: int) -> Floats | None:
    """The values of a plain vector are checked in the kernel, on its way through them."""
    is_plain = type(sample_weight) is np.ndarray and sample_weight.dtype == np.float64
    if is_plain and sample_weight.shape == (rows,):
        return _plain(sample_weight)
    weights = as_weights(sample_weight, rows)
    return None if weights is None else _plain(weights)


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    """A read-only array, as a frame's column is, would need kernels of its own."""
    return values if values.flags.carray else values.copy()


def _two_classes(truth: NDArray[Any]) -> NDArray[np.intp]:
    classes, codes = coded(truth)
    if len(classes) == 1:
        raise InputError(
            f"y_true has only the class {quoted(classes)} ({counted(len(truth), 'row')}), so the "
            "ranking is undefined. Measure on rows of both classes"
        )
    if len(classes) > 2:
        raise InputError(
            f"y_true has {len(classes):,} classes ({quoted(classes)}), so y_score needs a column "
            "for each, as predict_proba gives"
        )
    return codes
