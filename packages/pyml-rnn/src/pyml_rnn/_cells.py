"""The usual recurrent layers, made of lumps and lags."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.formula import Formula
from pyml_array.parameters import flag, whole
from pyml_bp.extending import MAX_SIZE, Activation, Composite, batch_norm_weights, owned
from pyml_bp.lumps import BatchNorm, Concat, Elementwise, Lump, Sigmoid, Tanh
from pyml_rnn._lag import Lag
from pyml_rnn.steps import First, Last, axis_of

Inputs = Lump | Sequence[Lump]


class Cell(Composite):
    """Attributes: `weights`, a dict of `Weight`s by their roles."""

    def _begin(
        self, given: Inputs, size: int, reverse: bool, weights: Any, name: str | None
    ) -> Lump:
        """Return the input as one lump."""
        x = Concat(*given) if isinstance(given, Sequence) else given
        self._axis, self._size = axis_of(x), whole(size, "size", 1, MAX_SIZE // 4)
        if not isinstance(weights, Mapping | None):
            raise InputError("weights must be the weights attribute of another such cell")
        self._reverse, self._shared, self._owner = flag(reverse, "reverse"), weights, name
        self.weights: dict[str, Lump] = {}
        self._formulas: dict[str, Formula] = {}
        return x

    @property
    def final(self) -> Lump:
        """The output after each whole sequence."""
        return self.at_end(self)

    def at_end(self, x: Lump) -> Lump:
        """Return `x` at the step that this cell takes last."""
        return First(x) if self._reverse else Last(x)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | self._formulas | {"weights": self.weights}

    def _previous(self, initial: Any) -> Lag:
        return Lag(self._size, -1 if self._reverse else 1, initial, self._axis)

    def _weight(self, role: str, rows: int, blocks: int, initial: Any, **options: Any) -> Lump:
        return self._held(role, (rows, blocks * self._size), initial=initial, **options)

    def _held(self, role: str, shape: tuple[int, int], **options: Any) -> Lump:
        if self._shared is not None and role not in self._shared:
            raise InputError(f"the weights to share have no {role!r}")
        given = self._shared and self._shared[role]
        self.weights[role] = owned(given, shape, self._owner, role, **options)
        return self.weights[role]

    def _products(self, x: Lump, previous: Lump, blocks: int, bias: Any = 0.0) -> tuple[Lump, Lump]:
        """Return what the input and the bias add to all blocks, and what the last output does."""
        incoming = self._weight("weights", x.size, blocks, _uniform(6 / (x.size + self._size)))
        recurrent = self._weight("recurrent", self._size, blocks, _uniform(1 / self._size))
        fed = x @ incoming
        if bias is not None:
            fed = fed + self._weight("bias", 1, blocks, bias, penalised=False)
        return fed, previous @ recurrent

    def _normalised(self, block: str, x: Lump, shift: float = 0.0) -> Lump:
        """Return a `BatchNorm` of one block, whose weights are among the cell's."""
        weights = [
            self._held(f"{block}_{role}", shape, **options)
            for role, (shape, options) in batch_norm_weights(x.size, shift).items()
        ]
        return BatchNorm(x, weights=weights)

    def _blocks(self, wide: Lump) -> list[Lump]:
        return [wide[:, start : start + self._size] for start in range(0, wide.size, self._size)]

    def _function(self, role: str, given: Any) -> Callable[[Lump], Lump]:
        if isinstance(given, type) and issubclass(given, Activation):
            given = given.function
        if isinstance(given, type) or not callable(given):
            raise InputError(f"{role} must be such as lumps.Tanh, or a formula, got {given!r}")
        self._formulas[role] = formula = Formula(given, 1)
        return lambda x: Elementwise(formula, x)


def _uniform(square: float) -> Any:
    return lambda rng, shape: (2 * rng.random(shape, np.float32) - 1) * math.sqrt(square)


@register("rnn.PlainCell")
class PlainCell(Cell):
    """`activation(x @ weights + previous @ recurrent + bias)`.

    Args:
        x: A lump with steps, or a list of them.
        size: The number of units.
        activation: A kind of lump such as `lumps.ReLU`, or a formula.
        initial: The output before the first step, as in `lag`.
        reverse: Run from each sequence's last step to its first.
        weights: Another such cell's, to share them.
    """

    def __init__(
        self,
        x: Inputs,
        size: int,
        *,
        activation: Any = Tanh,
        initial: Any = None,
        reverse: bool = False,
        weights: Mapping[str, Lump] | None = None,
        name: str | None = None,
    ) -> None:
        x = self._begin(x, size, reverse, weights, name)
        fed, recalled = self._products(x, previous := self._previous(initial), 1)
        previous.follows(output := self._function("activation", activation)(fed + recalled))
        super().__init__(output, name)


@register("rnn.GRU")
class GRU(Cell):
    """The gated recurrent unit, in PyTorch's form. The arguments are those of `PlainCell`.

    Its weights' columns are those of the reset gate, the update gate and the candidate.

    Args:
        gate: The function of the two gates.
    """

    def __init__(
        self,
        x: Inputs,
        size: int,
        *,
        gate: Any = Sigmoid,
        activation: Any = Tanh,
        initial: Any = None,
        reverse: bool = False,
        weights: Mapping[str, Lump] | None = None,
        name: str | None = None,
    ) -> None:
        x = self._begin(x, size, reverse, weights, name)
        gated, previous = self._function("gate", gate), self._previous(initial)
        fed, recalled = map(self._blocks, self._products(x, previous, 3))
        reset, update = gated(fed[0] + recalled[0]), gated(fed[1] + recalled[1])
        memory = recalled[2] + self._weight("recurrent_bias", 1, 1, 0.0, penalised=False)
        candidate = self._function("activation", activation)(fed[2] + reset * memory)
        previous.follows(output := candidate + update * (previous - candidate))
        super().__init__(output, name)


@register("rnn.LSTM")
class LSTM(Cell):
    """Long short-term memory. The arguments are those of `PlainCell`, and these.

    Its weights' columns are those of the input gate, the forget gate, the candidate and the output
    gate, as in PyTorch. The forget gate's bias starts at 1.

    Args:
        peepholes: Let each gate see its own cell's state: the output gate the new one.
        batch_norm: Pass what each gate and the candidate get through a `BatchNorm`, whose shift
            is then their bias. All steps share its statistics.
        gate: The function of the three gates.
        activation: That of the candidate.
        output_activation: That of the state, on its way out.
        initial_state: The cells' state before the first step.
    """

    def __init__(
        self,
        x: Inputs,
        size: int,
        *,
        peepholes: bool = False,
        batch_norm: bool = False,
        gate: Any = Sigmoid,
        activation: Any = Tanh,
        output_activation: Any = Tanh,
        initial: Any = None,
        initial_state: Any = None,
        reverse: bool = False,
        weights: Mapping[str, Lump] | None = None,
        name: str | None = None,
    ) -> None:
        x = self._begin(x, size, reverse, weights, name)
        gated = self._function("gate", gate)
        previous, held = self._previous(initial), self._previous(initial_state)
        bias = None if flag(batch_norm, "batch_norm") else np.repeat([0.0, 1, 0, 0], size)
        fed, recalled = self._products(x, previous, 4, bias)
        admit, forget, candidate, release = self._blocks(fed + recalled)
        peeping = (
            self._blocks(self._weight("peephole", 1, 3, 0.0))
            if flag(peepholes, "peepholes")
            else []
        )
        if peeping:
            admit, forget = admit + held * peeping[0], forget + held * peeping[1]
        if batch_norm:
            admit, forget = self._normalised("input", admit), self._normalised("forget", forget, 1)
            candidate = self._normalised("candidate", candidate)
        candidate = self._function("activation", activation)(candidate)
        held.follows(state := gated(forget) * held + gated(admit) * candidate)
        release = release + state * peeping[2] if peeping else release
        release = gated(self._normalised("output", release) if batch_norm else release)
        previous.follows(
            output := release * self._function("output_activation", output_activation)(state)
        )
        super().__init__(output, name)
        self._state = state

    @property
    def state(self) -> Lump:
        """The cells' state at each step."""
        return CellState(self)


@register("rnn.CellState")
class CellState(Composite):
    def __init__(self, cell: LSTM, *, name: str | None = None) -> None:
        super().__init__(cell._state, name)
