"""The forms that a reservoir's input may take."""

import warnings
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.checks import as_array
from pyml_array.errors import DataConversionWarning, counted
from pyml_array.features import Features, require_table_shape
from pyml_array.parameters import choice, whole
from pyml_array.scaling import Scaling
from pyml_array.schema import Record, require
from pyml_array.sequences import Sequences
from pyml_reservoir.flat import SCHEMAS, unflattened

PATTERN_MODES = ("const_length", "var_length")
MODES = (*PATTERN_MODES, "time_point")
_CELLS_AT_ONCE = 2**17


@register("reservoir.Feeding")
@dataclass(frozen=True)
class Feeding(Record):
    """The form of the training input, which later input must have too.

    Attributes:
        length: Every sequence's number of steps, or 1 unless the mode is "const_length".
        schema: How a flat row holds several variables, or None if they never come flat.
        columns: The names of a frame that has a flat sample in each row.
        names: The variables' names, if they came as the columns of frames.
    """

    mode: str
    variables: int
    length: int = 1
    schema: str | None = None
    columns: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        choice(self.mode, "feeding", MODES)
        choice(self.schema, "schema", (None, *SCHEMAS))
        whole(self.length, "length", 1)
        variables = whole(self.variables, "variables", 1)
        require(self.names is None or len(self.names) == variables, "the input")

    @classmethod
    def of_patterns(
        cls, X: Any, mode: str, variables: object, schema: object
    ) -> tuple[Self, Sequences]:
        """Learn the form from training input. The `mode` may also be "auto"."""
        count = None if variables is None else whole(variables, "variables", 1)
        order = choice(schema, "schema", SCHEMAS)
        columns = Features(X).names if hasattr(X, "columns") else None
        sequences = Sequences(_samples(X, count or 1, order, None), "X", count)
        lengths = sequences.lengths
        if lengths.max() == 1 and sequences.variables > 1 and count is None:
            warnings.warn(
                f"each sample of X is 1 time step of {sequences.variables:,} variables. If its "
                "axes are (samples, variables, time), as in aeon and sktime, pass X.swapaxes(1, 2)",
                DataConversionWarning,
                stacklevel=4,
            )
        if mode == "auto":
            mode = "const_length" if lengths.min() == lengths.max() else "var_length"
        feeding = cls(
            mode,
            sequences.variables,
            int(lengths[0]) if mode == "const_length" else 1,
            order if count else None,
            columns and tuple(columns) if mode == "const_length" else None,  # type: ignore[arg-type]
            sequences.names and tuple(sequences.names),  # type: ignore[arg-type]
        )
        feeding._require_length(sequences, "the reservoir")
        return feeding, sequences

    @classmethod
    def of_points(cls, X: Any, variables: object, name: str) -> tuple[Self, Features]:
        """Learn the form from one long series."""
        first = _points(X, name, None)
        count = first.shape[1] if variables is None else whole(variables, "variables", 1)
        feeding = cls("time_point", count)
        feeding._require_variables(first)
        return replace(feeding, names=tuple(first.names) if first.names else None), first

    def patterns(self, X: Any, owner: str) -> Sequences:
        """Check later sequences."""
        samples = _samples(X, self.variables if self.schema else 1, self.schema, self.columns)
        sequences = Sequences(samples, "X", self.variables, self.names)
        self._require_length(sequences, owner)
        return sequences

    def points(self, X: Any, name: str = "X") -> Features:
        """Check later steps of the series."""
        points = _points(X, name, self.names)
        self._require_variables(points)
        return points

    def _require_variables(self, points: Features) -> None:
        if points.shape[1] != self.variables:
            raise InputError(
                f"{points.name} has {counted(points.shape[1], 'variable')}, but it must have "
                f"{self.variables}: a row for each time point, and a column for each variable"
            )

    def _require_length(self, sequences: Sequences, owner: str) -> None:
        wrong = np.flatnonzero(sequences.lengths != self.length)
        if self.mode == "const_length" and len(wrong):
            length = int(sequences.lengths[wrong[0]])
            raise InputError(
                f"X has {length * self.variables} features, but {owner} is expecting "
                f"{self.length * self.variables} features as input: sample {wrong[0]} has "
                f"{counted(length, 'step')}, not {self.length:,}. For sequences of any length, fit "
                "with feeding='var_length'"
            )


def scaling_of(sequences: Sequences) -> Scaling:
    """Learn each variable's mean and deviation over all steps, with no copy of the whole."""
    count, longest, variables = sequences.shape
    stretch = max(1, _CELLS_AT_ONCE // variables)
    together = max(1, stretch // longest)
    batches = (
        np.arange(first, min(first + together, count)) for first in range(0, count, together)
    )
    parts = (
        sequences.steps(Scaling.of, batch, slice(start, start + stretch))
        for batch in batches
        for start in range(0, int(sequences.lengths[batch].max()), stretch)
    )
    scaling = reduce(Scaling.merged, parts)
    if not np.isfinite(scaling.spread).all():
        raise InputError("the values of X are too large to be squared")
    return scaling


def _points(X: Any, name: str, names: tuple[str, ...] | None) -> Features:
    if not hasattr(X, "columns"):
        X = as_array(X, name)
        X = X[:, np.newaxis] if X.ndim == 1 else X
    return Features(X, name, names)


def _samples(X: Any, variables: int, schema: str | None, columns: tuple[str, ...] | None) -> Any:
    """Return X with an axis of variables in each flat sample. Arrays are not copied."""
    if hasattr(X, "columns"):
        X = Features(X, "X", columns).as_matrix()
    elif not isinstance(X, list | tuple):
        X = as_array(X, "X")
        if X.ndim == 1 and len(X) and np.ndim(X[0]):
            X = list(X)
        elif X.ndim < 3:
            require_table_shape(X.shape, "X")
    if variables == 1:
        return X
    if isinstance(X, np.ndarray):
        return unflattened(X, variables, schema, "each row of X") if X.ndim == 2 else X
    samples = list(X)
    for index, sample in enumerate(samples):
        name = f"X, sample {index},"
        if not hasattr(sample, "columns") and (values := as_array(sample, name)).ndim == 1:
            samples[index] = unflattened(values, variables, schema, name)
    return samples
