"""The linear kernel's problem, in time that is linear in the number of rows.

This is the proximal point method. Each subproblem is piecewise quadratic in the columns' weights,
and only rows on the margin give it curvature, so Newton's method solves it in few, cheap steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_svm._gram.points import Floats
from pyml_svm._gram.sparse import squared_lengths
from pyml_svm._solving.newton import newton_direction
from pyml_svm._solving.problem import Problem, Settings, Solution, judged, response

_MOST_STEPS = 1000
_INEXACTNESS = 0.03  # how far a subproblem may be from its optimum, against what it has gained
_STIFFEST = 1e7  # beyond it, the rounding of a residual would show in β
_PROBES = 60


def solve_linear(
    X: Any, problem: Problem, settings: Settings, report: Callable[[int], object]
) -> Solution:
    """Solve a problem on dense or sparse rows. A step is one of Newton's."""
    targets, low, high, epsilon, start = problem
    anchor = np.zeros(len(targets)) if start is None else start.copy()
    total, length = anchor.sum(), max(squared_lengths(X).mean(), np.finfo(float).tiny)
    natural = (high - low).max() / (np.abs(targets).mean() or length)
    stiffness = min(natural, 1 / length)
    weights, intercept, residual = np.zeros(X.shape[1]), 0.0, targets.copy()
    beta, combined = np.zeros(len(targets)), np.zeros(X.shape[1])
    most = _MOST_STEPS if settings.max_iter < 0 else settings.max_iter
    steps, lately, shift, has_converged = 0, 0, np.inf, False
    while True:
        rows = anchor, residual, low, high
        previous, (beta, is_free) = beta, _responses(rows, stiffness, epsilon)
        changed = np.flatnonzero(beta != previous)
        if 8 * len(changed) > len(beta):
            combined = beta @ X
        else:
            combined += (beta - previous)[changed] @ X[changed]
        gap = judged(np.stack([beta, residual, low, high]), epsilon)[0] if lately else np.inf
        is_balanced = abs(total - beta.sum()) <= 1e-9 * np.abs(beta).sum()
        has_converged = gap < settings.tol and shift < settings.tol / 100 and is_balanced
        if has_converged or steps >= most or settings.stopped.is_set():
            break
        slope, imbalance = weights - combined, total - beta.sum()
        way, lift = newton_direction(X[np.flatnonzero(is_free)], stiffness, slope, imbalance)
        descent = float(slope @ way + imbalance * lift)
        moved = np.square(beta - anchor).sum() / stiffness
        if lately and gap >= settings.tol and -descent <= _INEXACTNESS * moved:
            growth = 10 if lately <= 3 else 3 if lately <= 10 else 1.5
            anchor, stiffness, lately = beta, min(stiffness * growth, _STIFFEST * natural), 0
            continue
        change = X @ way + lift
        base = weights @ way + total * lift
        size = _best_step(rows, stiffness, epsilon, change, base, float(way @ way), descent)
        weights += size * way
        residual -= size * change
        intercept, shift = intercept + size * lift, np.abs(change).max()
        steps, lately = steps + 1, lately + 1
        report(1)
    residual += intercept
    intercept = (
        judged(np.stack([beta, residual, low, high]), epsilon)[1] if has_converged else intercept
    )
    return Solution(beta, residual, intercept, steps, has_converged, coefficients=weights)


@kernel
def _responses(rows: tuple[Floats, ...], stiffness: float, epsilon: float) -> tuple[Floats, Any]:
    anchor, residual, low, high = rows
    beta, is_free = np.empty(len(anchor)), np.empty(len(anchor), np.bool_)
    for i in range(len(anchor)):
        pull = anchor[i] + stiffness * residual[i]
        beta[i], is_free[i] = response(pull, stiffness * epsilon, low[i], high[i])
    return beta, is_free


@kernel
def _best_step(
    rows: tuple[Floats, ...],
    stiffness: float,
    epsilon: float,
    change: Floats,
    base: float,
    bend: float,
    descent: float,
) -> float:
    """Find where the slope along a direction, which is piecewise linear and rises, is near 0."""
    anchor, residual, low, high = rows
    short, long, size = 0.0, np.inf, 1.0
    for _ in range(_PROBES):
        slope, squares = base + size * bend, 0.0
        for i in range(len(anchor)):
            pull = anchor[i] + stiffness * (residual[i] - size * change[i])
            beta, is_free = response(pull, stiffness * epsilon, low[i], high[i])
            slope -= beta * change[i]
            squares += is_free * change[i] * change[i]
        if abs(slope) <= -0.05 * descent or descent >= 0:
            return size
        short, long = (size, long) if slope < 0 else (short, size)
        size -= slope / (bend + stiffness * squares)
        if not short < size < min(long, 100 * max(short, 1.0)):
            size = (short + long) / 2 if long < np.inf else 4 * short
    return short
