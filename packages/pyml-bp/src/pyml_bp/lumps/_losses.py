"""Losses. A network's cost is the sum of a loss's columns, averaged over the batch."""

from collections.abc import Callable
from typing import ClassVar

from pyml_array import InputError
from pyml_array.formula import Expr, Value, as_expr, equal, softplus, to_real, where
from pyml_bp.lumps._base import Elementwise, Input, Lump, shapes
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, COLUMN

_MAX_CLASSES = 2**24  # class numbers travel as float32


def squared_difference(x: Value, target: Value) -> Value:
    return (x - target) * (x - target)


def binary_cross_entropy(logit: Value, target: Value) -> Value:
    return softplus(logit) - logit * target


class _PairedLoss(Elementwise):
    function: ClassVar[Callable[..., Value]]

    def __init__(self, x: Lump, target: Lump, *, name: str | None = None) -> None:
        if len(set(shapes(x, target))) > 1:
            raise InputError(f"{x!r} and its target {target!r} must have the same shape")
        super().__init__(type(self).function, x, target, name=name)


class SquaredDifference(_PairedLoss):
    """(x - target)²."""

    function = squared_difference


class BinaryCrossEntropy(_PairedLoss):
    """The cross-entropy between `sigmoid(x)` and targets from 0 to 1."""

    function = binary_cross_entropy


class SoftmaxCrossEntropy(Lump):
    """Minus the log of `softmax(logits)` at the class that `labels` numbers from 0."""

    def __init__(self, logits: Lump, labels: Input, *, name: str | None = None) -> None:
        (rows, classes), _ = shapes(logits, labels)
        if not isinstance(labels, Input) or labels.size != 1:
            raise InputError(f"labels must be an Input of size 1, got {labels!r}")
        if rows != BATCH or classes > _MAX_CLASSES:
            raise InputError(f"logits must be (batch, up to {_MAX_CLASSES:,}), got {logits!r}")
        super().__init__((logits, labels), labels.shape, name)
        self.labels, self.classes = labels, classes

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        logits, labels = inputs
        return plan.cross_entropy(logits, self.inputs[0].shape, labels)

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        logits, labels = inputs
        probability = plan.softmax(logits, self.inputs[0].shape)
        is_label = equal(to_real(COLUMN), labels)
        return as_expr(slope * where(is_label, probability - 1, probability))
