"""Error statistics for each kind of task, which are added up batch by batch and can be merged."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.counting import Counter
from pyml_array.predictions import as_distributions, number_rows, of_class_1, paired, row_weights
from pyml_array.scores import explained_share, surprise
from pyml_data._metrics.confusion import f_denominator, ratio

Floats = NDArray[np.float64]
_SMALLEST_RMSE = 1e-15  # keeps the precision score of a perfect fit finite
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 2**15, 64  # so that the terms stay in the cache


class RegressionErrors(Counter):
    """The errors of predicted numbers. Each array has a figure for each output.

    Args:
        y_true: The first rows to `add`, with `y_pred` and `sample_weight`.
        attributes: Words that label it when it is printed among other counters.

    Attributes:
        count: The weight of the rows added.
        min_error: The smallest absolute error.
        max_error: The largest absolute error.

    >>> RegressionErrors([1, 2, 6], [1, 5, 2]).max_error
    array([4.])
    """

    kind = "errors"

    def __init__(
        self, y_true: Any = None, y_pred: Any = None, sample_weight: Any = None, **attributes: Any
    ) -> None:
        super().__init__(**attributes)
        if y_true is not None or y_pred is not None:
            self.add(y_true, y_pred, sample_weight)

    def reset(self) -> None:
        self.count = 0.0
        self.min_error = self.max_error = np.full(1, np.nan)
        self._sums: dict[str, Any] = {}
        self._origin = self._mean = self._variance = np.zeros(1)

    def add(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Add rows. The last axis of a table is its outputs."""
        truth, predicted = self._checked(y_true, y_pred)
        weights = row_weights(sample_weight, len(truth))
        if not (truth.size and weights.any()):
            return
        width = truth.shape[-1] if truth.ndim > 1 else 1
        weights = np.repeat(weights, truth[0].size // width)
        counts = slice(None) if weights.all() else weights > 0
        truth, predicted = (each.reshape(-1, width)[counts] for each in (truth, predicted))
        weights, whole = weights[counts], type(self)()
        step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // width)
        for top in range(0, len(weights), step):
            rows = slice(top, top + step)
            whole._absorb(self._of_block(truth[rows], predicted[rows], weights[rows]))
        self._absorb(whole)

    def _of_block(self, truth: NDArray[Any], predicted: NDArray[Any], weights: Floats) -> Self:
        # NumPy is quick only along a long axis, so that one must be contiguous.
        order: Any = "F" if len(truth) > truth.shape[1] else "C"
        truth, predicted = (np.asarray(each, np.float64, order) for each in (truth, predicted))
        batch = type(self)()
        batch.count, terms = float(weights.sum()), self._terms(truth, predicted)
        batch._sums = {name: np.einsum("i,i...", weights, term) for name, term in terms.items()}
        errors = terms["absolute"]
        batch.min_error, batch.max_error = errors.min(axis=0), errors.max(axis=0)
        # Means are held apart from an origin, so that values near 1e9 keep their digits.
        batch._origin = truth[0].copy()
        deviations = truth - truth[0]
        batch._mean = np.einsum("i,ij", weights, deviations) / batch.count
        deviations -= batch._mean
        batch._variance = np.einsum("i,ij", weights, deviations**2) / batch.count
        return batch

    @property
    def value(self) -> float:
        """The RMSE over all outputs."""
        return self.total_rmse

    @property
    def mae(self) -> Floats:
        """The mean absolute error."""
        return self._average("absolute")

    @property
    def mse(self) -> Floats:
        """The mean squared error."""
        return self._average("squared")

    @property
    def rmse(self) -> Floats:
        """The root of `mse`."""
        return np.sqrt(self.mse)

    @property
    def total_rmse(self) -> float:
        """The root of the mean of all outputs' squared errors."""
        return math.sqrt(self.mse.mean())

    @property
    def r2(self) -> Floats:
        """The share of the variance that is explained."""
        return explained_share(self.mse, self._variance)

    @property
    def precision_score(self) -> Floats:
        """The reciprocal of `rmse`, as a weight for a member of an ensemble."""
        return 1 / (_SMALLEST_RMSE + self.rmse)

    def is_better_than(self, other: Self) -> bool:
        """Compare with another model's errors, as the class's description says.

        Counts are compared as shares of the rows, so the two need not have equally many.
        """
        if type(other) is not type(self) or not (self.count and other.count):
            raise InputError(f"only two {type(self).__name__} with rows in them can be compared")
        return self._badness() < other._badness()

    def _badness(self) -> tuple[float, ...]:
        return (self.total_rmse,)

    def _checked(self, y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        return paired(number_rows(y_true, "y_true"), number_rows(y_pred, "y_pred"))

    def _terms(self, truth: Floats, predicted: Floats) -> dict[str, NDArray[Any]]:
        """Return, by name, what each row adds to the sums."""
        error = np.abs(truth - predicted)
        return {"absolute": error, "squared": error**2}

    def _sum(self, name: str) -> Floats:
        return np.atleast_1d(self._sums.get(name, 0.0))

    def _average(self, name: str) -> Floats:
        return self._sum(name) / (self.count or math.nan)

    def _absorb(self, other: Self) -> None:
        if not other.count:
            return
        if not self.count:
            self._origin = other._origin
        elif self._origin.shape != other._origin.shape:
            raise InputError(
                f"rows with {len(other._origin)} outputs can't join rows with {len(self._origin)}"
            )
        theirs = other.count / (self.count + other.count)
        gap = (other._origin - self._origin) + (other._mean - self._mean)
        mine = (1 - theirs) * (self._variance + theirs * gap**2)
        self._mean, self._variance = self._mean + theirs * gap, mine + theirs * other._variance
        self._sums = {name: self._sums.get(name, 0) + each for name, each in other._sums.items()}
        self.min_error = np.fmin(self.min_error, other.min_error)
        self.max_error = np.fmax(self.max_error, other.max_error)
        self.count += other.count

    def _summary(self) -> str:
        return (
            f"rmse {self.total_rmse:.4g}, mae {self.mae.mean():.4g}, r2 {self.r2.mean():.4g}, "
            f"worst {self.max_error.max():.4g} ({self.count:,.10g})"
        )


class BinaryErrors(RegressionErrors):
    """The errors of one or more 0/1 flags, each predicted by a probability and raised from 0.5.

    Each array has a figure for each flag. Better means fewer wrong flags, and then a lower root
    mean square of the log losses.

    >>> BinaryErrors([0, 0, 1], [0.2, 0.7, 0.9]).false_positives
    array([1.])
    """

    @property
    def value(self) -> float:
        """The accuracy over all flags."""
        return self.total_accuracy

    @property
    def false_positives(self) -> Floats:
        """The weight of the rows in which a flag was raised wrongly."""
        return self._sum("false positive")

    @property
    def false_negatives(self) -> Floats:
        """The weight of the rows in which a flag was missed."""
        return self._sum("false negative")

    @property
    def accuracy(self) -> Floats:
        """The share of rows in which a flag is right."""
        return 1 - self._average("false positive") - self._average("false negative")

    @property
    def log_loss(self) -> Floats:
        """The mean of minus the log of the probability given to the truth."""
        return self._average("flag loss")

    @property
    def total_accuracy(self) -> float:
        """The share of all flags that are right."""
        return float(self.accuracy.mean())

    @property
    def total_log_loss(self) -> float:
        """The mean log loss of all flags."""
        return float(self.log_loss.mean())

    def f_score(self, beta: float = 1.0, *, total: bool = False) -> Any:
        """Return each flag's F-score or, with `total`, that of their pooled counts."""
        counts = np.stack([self._sum("hit"), self.false_negatives, self.false_positives])
        hits, missed, alarms = counts.sum(axis=1, keepdims=True) if total else counts
        scores = ratio(hits, f_denominator(hits + missed, hits + alarms, beta))
        return float(scores[0]) if total else scores

    def _badness(self) -> tuple[float, ...]:
        wrong = float(np.mean(self.false_positives + self.false_negatives)) / self.count
        return wrong, float(self._average("squared flag loss").mean())

    def _checked(self, y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        truth, predicted = of_class_1(y_true, y_pred)
        return truth, predicted

    def _terms(self, truth: Floats, predicted: Floats) -> dict[str, NDArray[Any]]:
        is_true, is_raised = truth >= 0.5, predicted >= 0.5
        loss = truth * surprise(predicted) + (1 - truth) * surprise(1 - predicted)
        return super()._terms(truth, predicted) | {
            "hit": is_true & is_raised,
            "false positive": is_raised & ~is_true,
            "false negative": is_true & ~is_raised,
            "flag loss": loss,
            "squared flag loss": loss**2,
        }

    def _summary(self) -> str:
        return (
            f"{self.total_accuracy:.2%} of flags right, log loss {self.total_log_loss:.4g} "
            f"({self.count:,.10g})"
        )


class CategoricalErrors(BinaryErrors):
    """The errors of probabilities over classes. Truths are class numbers, or rows with one 1.

    The arrays of `BinaryErrors` treat each class as a flag. Better means fewer wrong rows, then
    fewer low probabilities, and then a lower root mean square of the cross-entropies.

    >>> CategoricalErrors([0, 2], [[0.4, 0.3, 0.3], [0.5, 0.0, 0.5]]).class_accuracy
    0.5
    """

    @property
    def value(self) -> float:
        """The share of rows whose class is right."""
        return self.class_accuracy

    @property
    def wrong(self) -> float:
        """The weight of the rows whose class did not come first. A tie for first is wrong."""
        return float(self._sum("wrong")[0])

    @property
    def low_probabilities(self) -> float:
        """The weight of the rows whose class came first with a probability below 0.5."""
        return float(self._sum("low")[0])

    @property
    def class_accuracy(self) -> float:
        """The share of rows whose class came first, alone."""
        return 1 - float(self._average("wrong")[0])

    @property
    def cross_entropy(self) -> float:
        """The mean of minus the log of the true class's probability."""
        return float(self._average("loss")[0])

    def _badness(self) -> tuple[float, ...]:
        return tuple(float(self._average(name)[0]) for name in ("wrong", "low", "squared loss"))

    def _checked(self, y_true: Any, y_pred: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        shares, predicted = as_distributions(y_true, y_pred)
        # Flags that were made from class numbers are right, but given ones come as floats.
        if shares.dtype != bool and not np.allclose(np.einsum("...j->...", shares), 1):
            raise InputError("each row of y_true must sum to 1. For flags, use BinaryErrors")
        return shares, predicted

    def _terms(self, truth: Floats, predicted: Floats) -> dict[str, NDArray[Any]]:
        places = np.arange(len(truth)), truth.argmax(axis=1)
        own = predicted[places][:, np.newaxis]
        is_wrong = np.count_nonzero(predicted >= own, axis=1) > 1
        loss = np.einsum("ij,ij->i", truth, surprise(predicted))
        return super()._terms(truth, predicted) | {
            "wrong": is_wrong,
            "low": ~is_wrong & (own[:, 0] < 0.5),
            "loss": loss,
            "squared loss": loss**2,
        }

    def _summary(self) -> str:
        return (
            f"{self.class_accuracy:.2%} right, cross-entropy {self.cross_entropy:.4g} "
            f"({self.count:,.10g})"
        )
