"""Losses. A network's cost is the sum of a loss's columns, averaged over the batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, saved_array
from pyml_array.formula import Expr, Value, as_expr, equal, log, softplus, where
from pyml_array.parameters import whole
from pyml_bp.lumps._arithmetic import Elementwise
from pyml_bp.lumps._base import MAX_NUMBERED, Composite, Constant, Domain, Lump, shape_text, shapes
from pyml_bp.lumps._embedding import Embedding
from pyml_bp.lumps._groups import Grouped, LogSoftmax, Sum
from pyml_bp.plan.builder import Builder, column_numbers
from pyml_bp.plan.operations import BATCH


class _Total(Lump):
    def __init__(self, x: Lump) -> None:
        super().__init__((x,), (min(x.shape[0], 1), 1))

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.sum_to(inputs[0], self.inputs[0].shape, self.shape)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return slope


class Loss(Composite):
    """Each instance's sum of `x`, times its `importance` if given.

    If `x` depends on weights alone, it is summed whole, and so acts as a penalty.
    """

    def __init__(self, x: Lump, importance: Lump | None = None, *, name: str | None = None) -> None:
        column = min(shapes(x)[0][0], BATCH), 1
        if importance is not None and shapes(importance) != [column]:
            raise InputError(
                f"the importance of {x!r} must be {shape_text(column)}, got {importance!r}"
            )
        super().__init__(_Total(x) if importance is None else _Total(x) * importance, name)


def _require_alike(x: Lump, target: Lump) -> None:
    if len(set(shapes(x, target))) > 1:
        raise InputError(f"{x!r} and its target {target!r} must have the same shape")


class SquaredDifference(Elementwise):
    """(x - target)²."""

    def __init__(self, x: Lump, target: Lump, *, name: str | None = None) -> None:
        _require_alike(x, target)
        super().__init__(lambda x, target: (x - target) ** 2, x, target, name=name)


def _binary_cross_entropy(logit: Value, target: Value, *weights: Value) -> Value:
    if weights:
        return weights[0] * (1 - target) * softplus(logit) + weights[1] * target * softplus(-logit)
    return softplus(logit) - logit * target


class BinaryCrossEntropy(Elementwise):
    """The cross-entropy between `sigmoid(x)` and targets from 0 to 1.

    Args:
        class_weights: The weights of the classes 0 and 1: two numbers, or two for each column.
    """

    def __init__(
        self, x: Lump, target: Lump, *, class_weights: Any = None, name: str | None = None
    ) -> None:
        _require_alike(x, target)
        weights = []
        if class_weights is not None:
            shape = (x.size, 2) if np.ndim(class_weights) == 2 else (2,)
            weights = [Constant(each) for each in _class_weights(class_weights, shape).T]
        super().__init__(_binary_cross_entropy, x, target, *weights, name=name)

    def domain(self) -> Domain:
        return Domain(self.inputs[1], 0, 1, whole=False)


class _LabelledEntropy(Grouped):
    is_narrow = True

    def __init__(self, x: Lump, labels: Lump, group_size: int) -> None:
        super().__init__(x, group_size)
        self.inputs = x, labels

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        _, sums, margins = plan.softmax(inputs[0], self.wide, self.group_size, inputs[1])
        return as_expr(log(sums) + margins)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        logits, labels = inputs
        probability = plan.softmax(logits, self.wide, self.group_size, labels)[0]
        if self.size == 1:
            is_label = equal(column_numbers(self.wide), labels)
        else:
            is_label = self._stretched(plan, as_expr(1.0), labels) > 0
        return as_expr(self._stretched(plan, slope) * where(is_label, probability - 1, probability))

    def domain(self) -> Domain:
        hint = ". For one logit, use BinaryCrossEntropy" * (self.group_size == 1)
        return Domain(self.inputs[1], 0, self.group_size - 1, whole=True, hint=hint)


class SoftmaxCrossEntropy(Composite):
    """The cross-entropy between `Softmax(x, group_size)` and the target, for each group.

    Args:
        x: The logits.
        target: A class number from 0 for each group, as an `Input` or some of its columns. Or any
            lump like `x` with each class's probability; the data for that may be sparse.
        class_weights: A weight for each class, which multiplies the loss of its instances.
    """

    def __init__(
        self,
        x: Lump,
        target: Lump,
        group_size: int | None = None,
        *,
        class_weights: Any = None,
        name: str | None = None,
    ) -> None:
        logs = LogSoftmax(x, group_size)
        classes, groups = logs.group_size, logs.narrow[1]
        weights = None if class_weights is None else _class_weights(class_weights, (classes,))
        body: Lump
        if x.shape[0] > 0 or shapes(target)[0] not in (logs.narrow, logs.wide):
            raise InputError(
                f"the target of {x!r} must be {shape_text(logs.narrow)} for class numbers, or "
                f"{shape_text(logs.wide)} for probabilities, got {target!r}"
            )
        if target.shape == logs.narrow:
            body = _LabelledEntropy(x, target, classes)
            if weights is not None:
                body = body * Embedding(target, table=Constant(weights[:, np.newaxis]))
        else:
            mass = target if weights is None else target * np.tile(weights, groups)
            body = -Sum(mass * logs, classes)
        super().__init__(body, name)
        self._target = target

    def domain(self) -> Domain:
        return Domain(self._target, 0, np.inf, whole=False)


def balanced_weights(labels: Any, classes: int | None = None) -> NDArray[np.float64]:
    """Return `class_weights` that give rare classes more say. They sum to the number of classes.

    A class with n of N rows weighs (1 - β) / (1 - βⁿ), with β = (N - 1) / N, before that scaling.
    One that never comes weighs nothing.

    >>> balanced_weights([0, 0, 0, 1]).round(2)
    array([0.6, 1.4])

    Args:
        labels: Class numbers from 0. A table of 0/1 flags gives two weights for each column.
        classes: Their number. By default the largest label tells.
    """
    array = as_floats(np.atleast_1d(as_array(labels, "labels")), "labels")
    if not array.size or array.ndim > 2 or array.min() < 0 or (array % 1).any():
        raise InputError("labels must be class numbers from 0, or a table of 0/1 flags")
    if array.ndim == 2 and array.shape[1] > 1:
        return np.stack([balanced_weights(flags, 2) for flags in array.T])
    needed = whole(int(array.max()) + 1, "the number of classes", 1, MAX_NUMBERED)
    classes = max(2, needed) if classes is None else whole(classes, "classes", needed, MAX_NUMBERED)
    counts = np.bincount(array.reshape(-1).astype(np.intp), minlength=classes)
    effective = 1 - (1 - 1 / len(array)) ** counts
    weights = np.divide(1, effective, out=np.zeros(classes), where=counts > 0)
    return np.asarray(weights * (classes / weights.sum()))


def _class_weights(given: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    weights = saved_array(given, "class_weights", shape)
    if weights.min() < 0:
        raise InputError("class_weights must not be negative")
    return weights
