"""The problem, in the signed coefficients β that a model multiplies kernel values by.

Minimise ½ βᵀKβ - targets·β + epsilon·Σ|β|, within bounds, while Σβ keeps its starting value.
"""

import threading
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_svm._gram.points import Floats

# The rows of a state. The residual is targets - Kβ.
BETA, RESIDUAL, LOW, HIGH = range(4)
_DEFAULT_STEPS, _DEFAULT_STEPS_PER_ROW = 10**7, 100


class Problem(NamedTuple):
    targets: Floats
    low: Floats
    high: Floats
    epsilon: float = 0.0
    start: Floats | None = None


class Solution(NamedTuple):
    """The answer to a problem, or to several as arrays.

    Attributes:
        noise: If kernel values were float32, a bound on what that changes in a residual; else 0.
        coefficients: With the linear kernel, the weight of each column.
    """

    beta: Floats
    residual: Floats
    intercept: Any
    steps: Any
    has_converged: bool
    noise: float = 0.0
    coefficients: Any = None


@dataclass(frozen=True)
class Settings:
    """Setting `stopped` ends the work of all threads."""

    tol: float
    max_iter: int
    shrinking: bool
    cache_bytes: int
    stopped: threading.Event = field(default_factory=threading.Event)

    def most_steps(self, rows: int) -> int:
        default = max(_DEFAULT_STEPS, _DEFAULT_STEPS_PER_ROW * rows)
        return default if self.max_iter < 0 else self.max_iter


@inlined
def offsets(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """Return what makes a residual the gain of raising β, and the loss of lowering it."""
    up = -np.inf if beta >= high else -epsilon if beta >= 0 else epsilon
    down = np.inf if beta <= low else -epsilon if beta > 0 else epsilon
    return up, down


@inlined
def response(pull: float, band: float, low: float, high: float) -> tuple[float, bool]:
    """Return the best β for one row, and whether it follows small changes of the residual."""
    loose = pull - min(max(pull, -band), band)
    return min(max(loose, low), high), (low < loose) & (loose < high) & (abs(pull) >= band)


@kernel
def rate(state: Floats, epsilon: float, rates: Floats) -> tuple[float, float]:
    """Write each row's gain and loss. Return the best of each; at the optimum, gain <= loss."""
    top, bottom = -np.inf, np.inf
    for i in range(state.shape[1]):
        up, down = offsets(state[BETA, i], state[LOW, i], state[HIGH, i], epsilon)
        rates[0, i], rates[1, i] = state[RESIDUAL, i] + up, state[RESIDUAL, i] + down
        top, bottom = max(top, rates[0, i]), min(bottom, rates[1, i])
    return top, bottom


@kernel
def judged(state: Floats, epsilon: float) -> tuple[float, float]:
    """Return how far a state is from the optimum, and the intercept that goes with it."""
    top, bottom, total, on_margin = -np.inf, np.inf, 0.0, 0
    for i in range(state.shape[1]):
        up, down = offsets(state[BETA, i], state[LOW, i], state[HIGH, i], epsilon)
        top, bottom = max(top, state[RESIDUAL, i] + up), min(bottom, state[RESIDUAL, i] + down)
        if up == down:
            total, on_margin = total + (state[RESIDUAL, i] + up), on_margin + 1
    if not on_margin:
        for end in top, bottom:
            if abs(end) < np.inf:
                total, on_margin = total + end, on_margin + 1
    return top - bottom, total / max(on_margin, 1)
