"""A Python function as something to minimise."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_array.cuda.arrays import Mirror, any_on_gpu, on_gpu, to_host
from pyml_array.cuda.device import Gpu, require_gpu
from pyml_array.errors import quoted
from pyml_opt._batches import Batch
from pyml_opt._differences import STEP, differences
from pyml_opt.stepping import Observer

Arrays: TypeAlias = dict[str, NDArray[Any]]
LONE = "x"  # the name of an array that is not in a dict


@dataclass(frozen=True)
class DiffFunction:
    """A function to minimise, with its gradient if that is known.

    Each function gets the weights, as an array or a dict of arrays, and then the batch: one array,
    a tuple's arrays by position or a dict's by name.

    Args:
        f: Returns the batch's mean cost, or a cost for each row.
        gradient: Returns the gradient of the mean cost, laid out like the weights. True means that
            `f` returns both. None takes central differences, at two calls of `f` per weight.
        uses: Returns how many of the batch's rows used each weight, for `NormalizedBatch` and
            `PerWeight`. By default all did.
    """

    f: Callable[..., Any]
    gradient: Callable[..., Any] | bool | None = None
    _: KW_ONLY
    uses: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        functions = self.f, self.f if self.gradient is True else self.gradient, self.uses
        for name, function in zip(("f", "gradient", "uses"), functions, strict=True):
            if not callable(function) and (name == "f" or function is not None):
                raise InputError(f"{name} must be a function, got {function!r}")


class Objective:
    """A `DiffFunction` on the weights `x`, whose answers are checked.

    Attributes:
        x: A copy of the weights that were given, by name.
        gpu: If there is one, the function gets its arrays there, and gradients stay there.
        mirrors: Those of `x`.
        slots: Those of an optimizer's state.
    """

    def __init__(
        self, function: DiffFunction | Callable[..., Any], x: Any, gpu: Gpu | None = None
    ) -> None:
        self._given = function if isinstance(function, DiffFunction) else DiffFunction(function)
        self._is_dict = isinstance(x, Mapping)
        self.x: Arrays = {name: _weights(values, name) for name, values in self._named(x).items()}
        if not self.x or not all(isinstance(name, str) for name in self.x):
            raise InputError("a dict of weights must have at least one entry, and text as its keys")
        self.gpu, self.mirrors = gpu, {name: Mirror(values) for name, values in self.x.items()}
        self.slots: dict[str, Mirror] = {}

    @property
    def current(self) -> Arrays:
        """The latest weights, wherever they are."""
        return (
            {name: mirror.current for name, mirror in self.mirrors.items()} if self.gpu else self.x
        )

    def bring_home(self) -> None:
        for mirror in (*self.mirrors.values(), *self.slots.values()) if self.gpu else ():
            mirror.bring_home()

    def as_given(self, arrays: Arrays) -> Any:
        """Return arrays in the form in which the caller gave the weights."""
        return arrays if self._is_dict else arrays[LONE]

    def costs(self, batch: Batch, x: Arrays | None = None) -> NDArray[np.float64]:
        """Return one cost, or one for each row."""
        answer = self._call(self._given.f, batch, x)
        return _costs(_pair(answer)[0] if self._given.gradient is True else answer, batch)

    def evaluate(self, batch: Batch) -> tuple[NDArray[np.float64], Arrays]:
        """Return the costs, and the gradient of their mean."""
        gradient = self._given.gradient
        if gradient is True:
            cost, slopes = _pair(self._call(self._given.f, batch))
            return _costs(cost, batch), self._like_x(slopes, "the gradient")
        costs = self.costs(batch)
        if not math.isfinite(mean(costs)):  # outside its domain, the gradient might raise
            return costs, {name: np.full_like(each, np.nan) for name, each in self.x.items()}
        if callable(gradient):
            return costs, self._like_x(self._call(gradient, batch), "the gradient")
        return costs, self.differences(batch)[0]

    @property
    def counts_uses(self) -> bool:
        return self._given.uses is not None

    def uses(self, batch: Batch) -> Arrays:
        return self._like_x(self._call(self._given.uses, batch), "what uses returns")

    def show(self, batch: Batch, costs: NDArray[Any], monitors: Sequence[Observer]) -> None:
        """Pass a batch and its costs to the monitors."""
        if not monitors:
            return
        results = {
            "cost": np.broadcast_to(costs, batch.rows),
            "weights": self.as_given(
                {name: to_host(each.copy()) for name, each in self.current.items()}
            ),
        }
        if taken := results.keys() & batch.tables.keys():
            raise InputError(f"monitors get their own {quoted(taken)}, so rename that in the data")
        for monitor in monitors:
            monitor(results | {key: to_host(table) for key, table in batch.tables.items()})

    def differences(
        self, batch: Batch, step: float = STEP, wanted: Arrays | None = None
    ) -> tuple[Arrays, Arrays]:
        x = {name: to_host(values) for name, values in self.current.items()}
        return differences(lambda x: mean(self.costs(batch, dict(x))), x, step, wanted)

    def _call(self, function: Any, batch: Batch, x: Arrays | None = None) -> Any:
        """Give a user's function a copy of the weights, which it may change or keep."""
        copy, batch = (
            (self.gpu.duplicate, batch.on(self.gpu)) if self.gpu else (np.ndarray.copy, batch)
        )
        weights = {name: copy(values) for name, values in (x or self.current).items()}
        return batch.passed_to(function, self.as_given(weights))

    def _named(self, values: Any) -> Mapping[str, Any]:
        return values if self._is_dict else {LONE: values}

    def _like_x(self, answer: Any, what: str) -> Arrays:
        if self._is_dict and not (isinstance(answer, Mapping) and answer.keys() == self.x.keys()):
            raise InputError(f"{what} must be a dict with the keys {quoted(self.x)}")
        arrays = {}
        for name, weights in self.x.items():
            array = self._named(answer)[name]
            if (
                type(array) is np.ndarray
                and array.shape == weights.shape
                and array.dtype == weights.dtype
            ):
                arrays[name] = array
                continue
            array = array if self.gpu and on_gpu(array) else as_array(array, what)
            fits = array.shape == weights.shape or array.size == weights.size == 1
            if not fits or array.dtype.kind not in "biuf":
                raise InputError(
                    f"{what} must be numbers of shape {weights.shape}, like {name!r}, but it is "
                    f"{array.dtype} of shape {array.shape}"
                )
            arrays[name] = array.reshape(weights.shape).astype(weights.dtype, copy=False)
        return arrays


def mean(costs: NDArray[np.float64]) -> float:
    return costs.item() if costs.size == 1 else float(np.einsum("i->", costs)) / costs.size


@np.errstate(all="ignore")
def check_gradient(objective: DiffFunction, x: Any, batch: Any = None) -> float:
    """Return how far the objective's gradient at `x` is from central differences.

    That is the largest relative error of any entry, beyond what the differences can tell. A right
    gradient gives 0 or nearly so, and a wrong sign gives 2.

    >>> check_gradient(DiffFunction(lambda x: (x**2).sum(), lambda x: 2 * x), [1, 2])
    0.0
    """
    gpu = require_gpu() if any_on_gpu(x) else None
    bound, rows = Objective(objective, x, gpu), Batch.of(batch).on(gpu)
    if not isinstance(objective, DiffFunction) or objective.gradient is None:
        raise InputError("check_gradient needs a DiffFunction with a gradient to check")
    precise = {name: values.astype(np.float64) for name, values in bound.x.items()}
    bound = Objective(objective, bound.as_given(precise), gpu)
    # A copy, since the function may write each gradient into the same array.
    claimed = {name: np.array(to_host(each)) for name, each in bound.evaluate(rows)[1].items()}
    slopes, rounding = bound.differences(rows)
    # A wider step tells how far the differences themselves are off, which can only excuse a gap.
    doubtful = {name: abs(claimed[name] - slopes[name]) > rounding[name] for name in claimed}
    found = claimed, slopes, rounding, bound.differences(rows, 3 * STEP, doubtful)[0]
    given, fine, noise, coarse = (np.concatenate([*each.values()], None) for each in found)
    if not np.isfinite([given, fine, coarse]).all():
        raise InputError("the cost or its gradient is not finite at x, or right beside it")
    excess = np.abs(given - fine) - noise - 2 * np.abs(coarse - fine)
    return float(np.max(excess / np.abs([given, fine]).max(axis=0), where=excess > 0, initial=0))


def _weights(values: Any, name: str) -> NDArray[Any]:
    array = as_array(values, name)
    if not array.size:
        raise InputError(f"{name!r} is empty, so there is nothing to change")
    as_floats(np.atleast_1d(array), name)
    return np.array(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")


def _pair(answer: Any) -> tuple[Any, Any]:
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise InputError("with gradient=True, f must return the cost and the gradient")
    return answer


def _costs(answer: Any, batch: Batch) -> NDArray[np.float64]:
    if isinstance(answer, float):
        return np.array([answer])
    if isinstance(answer, tuple):
        raise InputError("f returned a tuple. If that is the cost and gradient, pass gradient=True")
    costs = np.asarray(to_host(answer))
    if costs.dtype.kind not in "biuf" or (costs.size != 1 and costs.shape not in batch.cost_shapes):
        wanted = "one real number" + (f", or one for each of {batch.rows} rows" * (batch.rows > 1))
        got = f"{costs.dtype} of shape {costs.shape}" if costs.ndim else repr(answer)
        raise InputError(f"f must return {wanted}, but it returned {got}")
    return costs.reshape(-1).astype(np.float64)
