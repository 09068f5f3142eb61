"""A model's answers for the test rows beside the truth, and the figures that follow from them."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_array.errors import quoted
from pyml_array.scores import surprise
from pyml_array.targets import coded
from pyml_data import BinaryErrors, CategoricalErrors, RegressionErrors, balanced_accuracy, roc_auc

Figures = dict[str, float]
Floats = NDArray[np.float64]

LOSSES = frozenset({"cross_entropy", "mae", "rmse"})  # the metrics of which less is better
_BLOCK_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Answers:
    """Each array has a row for each test row.

    Attributes:
        names: The classes, the flags or the outputs.
        places: Each row's position in the table that it came from.
    """

    task: ClassVar[str]
    names: tuple[Any, ...]
    places: NDArray[np.intp]
    truth: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats | None = None

    def of(self, estimator: Any, X: Any, quickly: bool = False) -> Self:
        """Return an estimator's answers. `quickly` lets its probabilities decide, if it has any."""
        raise NotImplementedError

    def metrics(self) -> Figures:
        """Return the few figures that models are compared by."""
        raise NotImplementedError

    def errors(self) -> RegressionErrors:
        raise NotImplementedError

    def details(self) -> tuple[Figures, dict[str, Figures]]:
        """Return further figures for all rows, and those of each name."""
        raise NotImplementedError

    def table(self) -> dict[str, NDArray[Any]]:
        """Return the results of each row, as columns."""
        raise NotImplementedError

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(
            self,
            places=self.places[rows],
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    def _shaped(self, values: Any) -> NDArray[Any]:
        array = as_array(values, "the model's answers")
        if array.shape[:1] != self.truth.shape[:1] or array.size != self.truth.size:
            shape = self.truth.shape[: 1 + (self.truth[0].size > 1)]
            raise InputError(f"y has shape {shape}, but the predictions have shape {array.shape}")
        return array.reshape(self.truth.shape)

    def _by_name(self, figures: dict[str, NDArray[Any]]) -> dict[str, Figures]:
        rows = zip(*(values.tolist() for values in figures.values()), strict=True)
        pairs = zip(self.names, rows, strict=True)
        return {str(name): dict(zip(figures, row, strict=True)) for name, row in pairs}

    def _side_by_side(self, tables: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {
            f"{kind}_{name}" if len(self.names) > 1 else kind: table[:, place]
            for place, name in enumerate(self.names)
            for kind, table in tables.items()
        }


class NumberAnswers(Answers):
    """There is a column for each output."""

    task = "regression"

    def of(self, estimator: Any, X: Any, quickly: bool = False) -> Self:
        numbers = as_floats(self._shaped(estimator.predict(X)), "the model's answers")
        return replace(self, predicted=numbers.astype(np.float64))

    def metrics(self) -> Figures:
        return {name: float(getattr(self._errors, name).mean()) for name in ("mae", "rmse", "r2")}

    @cached_property
    def _errors(self) -> RegressionErrors:
        return RegressionErrors(self.truth, self.predicted)

    def errors(self) -> RegressionErrors:
        return copy.deepcopy(self._errors)  # callers can add to it

    def details(self) -> tuple[Figures, dict[str, Figures]]:
        errors, bias = self._errors, np.mean(self.predicted - self.truth, axis=0)
        totals = {
            "total_rmse": errors.total_rmse,
            "mse": float(errors.mse.mean()),
            "min_error": float(errors.min_error.min()),
            "max_error": float(errors.max_error.max()),
        }
        names = "mae", "rmse", "r2", "min_error", "max_error"
        return totals, self._by_name({n: getattr(errors, n) for n in names} | {"bias": bias})

    def table(self) -> dict[str, NDArray[Any]]:
        error = self.predicted - self.truth
        return self._side_by_side(
            {"truth": self.truth, "prediction": self.predicted, "error": error}
        )


class FlagAnswers(Answers):
    """There is a column of 0 and 1 for each flag."""

    task = "flags"

    def of(self, estimator: Any, X: Any, quickly: bool = False) -> Self:
        if not hasattr(estimator, "predict_proba"):
            return replace(self, predicted=self._decisions(estimator, X), probabilities=None)
        given = estimator.predict_proba(X)
        if isinstance(given, list):  # scikit-learn has a table of classes for each flag
            pairs = zip(given, estimator.classes_, strict=True)
            given = np.column_stack([table @ (classes == 1) for table, classes in pairs])
        shares = _probabilities(self._shaped(given))
        raised = (shares >= 0.5).astype(np.int64) if quickly else self._decisions(estimator, X)
        return replace(self, predicted=raised, probabilities=shares)

    def metrics(self) -> Figures:
        hits = self.truth == self.predicted
        metrics = {"accuracy": float(hits.mean()), "exact_match": float(hits.all(axis=1).mean())}
        if self.probabilities is not None:
            metrics["cross_entropy"] = self.errors().total_log_loss
        return metrics

    def errors(self) -> BinaryErrors:
        shares = self.predicted if self.probabilities is None else self.probabilities
        return BinaryErrors(self.truth, shares)

    def details(self) -> tuple[Figures, dict[str, Figures]]:
        truth, raised = self.truth == 1, self.predicted == 1
        counts = [each.sum(axis=0) for each in (truth, raised, truth & raised)]
        pooled = _detection(*(count.sum(keepdims=True) for count in counts))
        totals = {name: value.item() for name, value in pooled.items() if name != "rows"}
        figures = _detection(*counts) | {"accuracy": np.mean(truth == raised, axis=0)}
        if self.probabilities is not None:
            figures["cross_entropy"] = self.errors().log_loss
        return totals, self._by_name(figures)

    def table(self) -> dict[str, NDArray[Any]]:
        shares = {} if self.probabilities is None else {"probability": self.probabilities}
        tables = self._side_by_side({"truth": self.truth, "prediction": self.predicted} | shares)
        return tables | {"correct": np.all(self.truth == self.predicted, axis=1)}

    def _decisions(self, estimator: Any, X: Any) -> NDArray[np.int64]:
        raised = self._shaped(estimator.predict(X))
        if not np.isin(raised, (0, 1)).all():
            raise InputError("the model's answers for flags must be 0 or 1")
        return raised.astype(np.int64)


@dataclass(frozen=True, eq=False)
class ClassAnswers(Answers):
    """Truths and predictions are positions in `names`.

    Attributes:
        known: What the estimator calls the first of `names`. It has never seen the others.
    """

    task = "classification"
    known: tuple[Any, ...] = ()

    def of(self, estimator: Any, X: Any, quickly: bool = False) -> Self:
        own = np.asarray(getattr(estimator, "classes_", self.known)).tolist()
        # A member may have met only some of the classes, and may know them by their numbers.
        known = self.known if set(own) <= set(self.known) else range(len(self.known))
        shares = None
        if hasattr(estimator, "predict_proba"):
            shares = np.zeros((len(self.truth), len(self.names)))
            shares[:, _positions(own, known)] = _probabilities(estimator.predict_proba(X))
        if quickly and shares is not None:
            return replace(self, predicted=shares.argmax(axis=1), probabilities=shares)
        labels, codes = coded(self._shaped(estimator.predict(X)))
        predicted = _positions(labels.tolist(), known)[codes]
        return replace(self, predicted=predicted, probabilities=shares)

    def metrics(self) -> Figures:
        metrics = {
            "accuracy": float(np.mean(self.truth == self.predicted)),
            "balanced_accuracy": balanced_accuracy(self.truth, self.predicted),
        }
        if self.probabilities is not None:
            metrics["cross_entropy"] = float(surprise(self.of_truth()).mean())
        return metrics

    def of_truth(self) -> Floats:
        """Return the probability that each row's true class was given."""
        if self.probabilities is None:
            return np.asarray(self.truth == self.predicted, np.float64)
        return np.asarray(self.probabilities[np.arange(len(self.truth)), self.truth])

    def errors(self) -> CategoricalErrors:
        errors = CategoricalErrors()
        for block in self._blocks():
            chosen = block.predicted[:, np.newaxis] == np.arange(len(self.names))
            errors.add(block.truth, chosen if block.probabilities is None else block.probabilities)
        return errors

    def details(self) -> tuple[Figures, dict[str, Figures]]:
        is_right = self.truth == self.predicted
        totals: Figures = {"wrong": int(np.sum(~is_right))}
        if self.probabilities is not None:
            totals["low_probabilities"] = int(np.sum(is_right & (self.of_truth() < 0.5)))
            if self.has_roc_curve:
                totals["roc_auc"] = roc_auc(self.truth, self.probabilities[:, 1])
        kinds = self.truth, self.predicted, self.truth[is_right]
        counts = (np.bincount(each, minlength=len(self.names)) for each in kinds)
        return totals, self._by_name(_detection(*counts))

    @property
    def has_roc_curve(self) -> bool:
        is_binary = len(self.names) == 2 and bool(np.ptp(self.truth))
        return is_binary and self.probabilities is not None

    @property
    def labels(self) -> NDArray[Any]:
        return np.array(self.names, object if any(isinstance(n, str) for n in self.names) else None)

    def table(self) -> dict[str, NDArray[Any]]:
        table = {
            "truth": self.labels[self.truth],
            "prediction": self.labels[self.predicted],
            "correct": self.truth == self.predicted,
        }
        if self.probabilities is not None:
            names = (f"probability_{name}" for name in self.names[: len(self.known)])
            table |= zip(names, self.probabilities.T, strict=False)
        return table

    def among(self, names: Sequence[Any]) -> Self:
        """Return the same answers in terms of a longer list of classes."""
        new, shares = _positions(self.names, names), None
        if self.probabilities is not None:
            shares = np.zeros((len(self.truth), len(names)))
            shares[:, new] = self.probabilities
        truth, predicted = new[self.truth], new[self.predicted]
        return type(self)(tuple(names), self.places, truth, predicted, shares, tuple(names))

    def _blocks(self) -> Iterator[Self]:
        step = max(2, _BLOCK_CELLS // len(self.names))
        return (self.take(slice(row, row + step)) for row in range(0, len(self.truth), step))


def _positions(labels: Sequence[Any], known: Sequence[Any]) -> NDArray[np.intp]:
    position = {label: place for place, label in enumerate(known)}
    if strays := [label for label in labels if label not in position]:
        raise InputError(f"the model answers {quoted(strays)}, which is none of its classes")
    return np.array([position[label] for label in labels], np.intp)


def _probabilities(values: Any) -> Floats:
    """A mean of probabilities can pass 1 by a rounding error."""
    name = "the model's probabilities"
    return np.asarray(np.clip(as_floats(as_array(values, name), name), 0, 1, dtype=np.float64))


def _detection(true: Any, raised: Any, hits: Any) -> dict[str, NDArray[Any]]:
    """Return the figures of classes or flags, from how often each is true, answered, and both."""
    return {
        "rows": true,
        "false_positives": raised - hits,
        "false_negatives": true - hits,
        "precision": hits / np.maximum(raised, 1),
        "recall": hits / np.maximum(true, 1),
        "f0.5": 5 * hits / np.maximum(true + 4 * raised, 1),
    }
