"""The fully connected layer."""

import operator

from pyml_bp.lumps._base import Elementwise, Lump, Weight, shapes


class Dense(Elementwise):
    """`x @ weights + bias`, with `size` outputs.

    Attributes:
        weights: A `Weight` with a row per input, named "NAME.weights".
        bias: A `Weight` with one row, named "NAME.bias". It starts at zero.
    """

    def __init__(self, x: Lump, size: int, *, name: str | None = None) -> None:
        ((_, inputs),) = shapes(x)
        self.weights = Weight(inputs, size, name=name and f"{name}.weights")
        self.bias = Weight(1, size, initial=0.0, penalised=False, name=name and f"{name}.bias")
        super().__init__(operator.add, x @ self.weights, self.bias, name=name)
