"""Formulas that look along a whole row or column. Update rules and mixins may use them.

The reduced axis stays, with length 1, so that the result combines with its operand.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pyml_array.formula._expr import NUMPY_RULES, Expr, Value, apply, substitute, walk

REDUCTIONS = frozenset({"total", "nth_largest"})


def total(x: Value, axis: int | None = None) -> Value:
    """Return the sum of each column (axis 0), of each row (axis -1), or of everything."""
    if isinstance(x, Expr):
        return apply("total", x, label=(axis,))
    return np.add.reduce(x, None) if axis is None else np.add.reduce(x, axis, keepdims=True)


def nth_largest(x: Value, n: int, axis: int) -> Value:
    """Return the `n`-th largest value along an axis, or the least if there are fewer."""
    if isinstance(x, Expr):
        return apply("nth_largest", x, label=(n, axis))
    x = np.atleast_1d(x)
    place = max(x.shape[axis] - n, 0)
    return np.partition(x, place, axis).take([place], axis)


NUMPY_RULES.update(total=total, nth_largest=nth_largest)


def without_reductions(roots: Sequence[Expr], compute: Callable[[Expr], Expr]) -> list[Expr]:
    """Return `roots` with each reduction replaced by `compute(reduction)`, innermost first."""
    computed: dict[Expr, Expr] = {}
    for node in walk(roots):
        if node.op in REDUCTIONS:
            computed[node] = compute(*substitute([node], computed))
    return substitute(roots, computed) if computed else list(roots)
