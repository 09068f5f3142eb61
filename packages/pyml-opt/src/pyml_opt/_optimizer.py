"""What all first-order optimizers share."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.formula import Value
from pyml_array.parameters import real


@dataclass
class OptimizerState:
    """What an optimizer remembers: the steps taken, and for each slot a value per weight."""

    slots: dict[str, NDArray[Any]] = field(default_factory=dict)
    steps: int = 0


@dataclass(frozen=True)
class Optimizer:
    """An update rule and its settings.

    `rule` is a formula (see `pyml_array.formula`), so that `update` can run it with NumPy and a
    network can compile it into its plan. Fields annotated `float` are read at run time: changing
    them compiles nothing.
    """

    slots: ClassVar[tuple[str, ...]] = ()
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        real(self.learning_rate, "learning_rate", 0)

    def rule(self, weight: Value, gradient: Value, step: Value, *slots: Value) -> tuple[Value, ...]:
        """Return the new weight and slots. `step` counts from 1, and slots start at 0."""
        raise NotImplementedError

    def update(self, weights: NDArray[Any], gradient: NDArray[Any], state: OptimizerState) -> None:
        """Take one step, changing `weights` and `state` in place."""
        if not isinstance(weights, np.ndarray) or weights.dtype.kind != "f":
            raise InputError("weights must be a NumPy array of floats, since it changes in place")
        before = [state.slots.get(name, np.zeros_like(weights)) for name in self.slots]
        for name, given in [("gradient", gradient), *(("state", slot) for slot in before)]:
            if np.shape(given) != weights.shape:
                raise InputError(
                    f"the {name} has shape {np.shape(given)}, but the weights {weights.shape}"
                )
        weights[...], *after = self.rule(weights, np.asarray(gradient), state.steps + 1, *before)
        state.slots.update(zip(self.slots, after, strict=True))
        state.steps += 1

    def settings(self) -> dict[str, float]:
        """Return the settings that are read at run time."""
        numeric = (entry.name for entry in fields(self) if entry.type in (float, "float"))
        return {name: float(getattr(self, name)) for name in numeric}

    def with_settings(self, settings: Mapping[str, Value]) -> Self:
        """Return a copy with other settings, unchecked, so that they may be a formula's leaves."""
        twin = copy.copy(self)
        vars(twin).update(settings)
        return twin
