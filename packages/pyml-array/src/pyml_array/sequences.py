"""The one way in for sequences: an array of them, or a list of any lengths."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, is_sparse
from pyml_array.errors import InputError, counted
from pyml_array.features import Features

_Result = TypeVar("_Result")


class Sequences:
    """An array (samples, time) or (samples, time, variables), or a list of such samples.

    Values are converted and checked only as parts are taken, so no copy of the whole is needed.

    Attributes:
        lengths: Each sample's number of steps, at least 1.
        variables: The number of values in a step.
        names: The column names, if the samples are data frames.
        is_array: Whether they came as one array.
    """

    def __init__(
        self,
        values: Any,
        name: str = "X",
        variables: int | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        """Of samples that are data frames, take `columns` by name. By default the first decides."""
        self.name, self.names = name, None if columns is None else list(columns)
        values = _listed_or_array(values, name)
        self.is_array = isinstance(values, np.ndarray)
        if not len(values):
            raise InputError(f"{name} has 0 samples")
        if self.is_array:
            self._samples: Any = values if values.ndim == 3 else values[:, :, np.newaxis]
            shapes = np.array([self._samples.shape[1:]])
        else:
            self._samples = [self._sample(each, index) for index, each in enumerate(values)]
            shapes = np.array([each.shape for each in self._samples])
        self.variables = int(shapes[0, 1]) if variables is None else variables
        self.lengths = np.broadcast_to(shapes[:, 0], len(values)).astype(np.int64)
        if not shapes.all():
            raise InputError(f"{name}, sample {np.argmin(shapes.all(axis=1))}, is empty")
        if (wrong := np.flatnonzero(shapes[:, 1] != self.variables)).size:
            hint = ". An array must be (samples, time, variables)" * self.is_array
            raise InputError(
                f"{name}, sample {wrong[0]}, has {counted(shapes[wrong[0], 1], 'variable')}, but "
                f"it must have {self.variables}{hint}"
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The samples, the most steps and the variables."""
        return len(self), int(self.lengths.max()), self.variables

    def __len__(self) -> int:
        return len(self.lengths)

    def steps(
        self,
        convert: Callable[[Features], _Result],
        samples: NDArray[np.intp] | None = None,
        times: slice = slice(None),
    ) -> _Result:
        """Return `convert` of the steps at `times` of some rising `samples`, one after the other.

        If it raises an `InputError`, that is raised again so that it names the sample.
        """
        chosen = range(len(self)) if samples is None else samples.tolist()
        if not self.is_array:
            parts = [self._samples[index][times] for index in chosen]
            flat = parts[0] if len(parts) == 1 else np.concatenate(parts)
        elif chosen[-1] - chosen[0] < len(chosen):
            flat = self._samples[chosen[0] : chosen[-1] + 1, times]
        else:
            flat = self._samples[chosen, times]
        try:
            return convert(Features(flat.reshape(-1, self.variables), self.name))
        except InputError:
            for index in chosen:
                convert(Features(self._samples[index], f"{self.name}, sample {index},"))
            raise

    def _sample(self, values: Any, index: int) -> NDArray[Any]:
        if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
            name = f"{self.name}, sample {index},"
            if hasattr(values, "columns") and len(values):
                try:
                    frame = Features(values, name, self.names)
                except InputError as error:
                    raise InputError(f"{self.name}, sample {index}: {error}") from None
                self.names, values = frame.names, frame.block(0, len(values))
            values = as_array(values, name)
            if values.dtype.kind not in "biuf" and values.size and values.ndim in (1, 2):
                values = Features(values.reshape(len(values), -1), name).block(0, len(values))
        if values.ndim not in (1, 2):
            raise InputError(
                f"{self.name}, sample {index}, must be (time,) or (time, variables), got shape "
                f"{values.shape}. For a single sequence, pass a list of one"
            )
        return values if values.ndim == 2 else values[:, np.newaxis]  # type: ignore[no-any-return]


def _listed_or_array(values: Any, name: str) -> Any:
    if isinstance(values, list | tuple):
        return values
    if is_sparse(values):
        raise InputError(f"{name} must be dense, not a sparse matrix")
    array = as_array(values, name)
    if array.ndim == 1 and array.dtype == object:
        return list(array)
    if array.ndim not in (2, 3):
        raise InputError(
            f"{name} must be (samples, time), (samples, time, variables) or a list of samples, got "
            f"shape {array.shape}. For a single sequence, pass a list of one"
        )
    return array


def regrouped(steps: NDArray[Any], lengths: NDArray[np.int64], as_array: bool) -> Any:
    """Undo `Sequences.steps`: return an array (samples, time, ...), or else a list of views."""
    if as_array:
        return steps.reshape(len(lengths), -1, *steps.shape[1:])
    ends = np.cumsum(lengths).tolist()
    return [steps[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def step_numbers(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return `start, start + 1, ...` for each of some sequences, one after the other.

    >>> step_numbers(np.array([7, 0]), np.array([2, 3])).tolist()
    [7, 8, 0, 1, 2]
    """
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
