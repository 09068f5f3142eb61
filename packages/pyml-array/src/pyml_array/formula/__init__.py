"""Element-wise formulas, written once for every back end.

A formula is a Python function of operators and the functions here, with no `if` on values. Called
on NumPy arrays, it computes. Called on `Expr` leaves, it returns the graph of its operations,
which can be differentiated and turned into machine code.

>>> def swish(x):
...     return x * sigmoid(x)
>>> float(swish(0.0))
0.0
>>> x = leaf("x")
>>> float(evaluate(gradients(swish(x), 1.0, [x])[0], {x: 0.0}))
0.5
"""

from pyml_array.formula._derivatives import gradients
from pyml_array.formula._expr import (
    COLUMN,
    ROW,
    Expr,
    Value,
    as_expr,
    evaluate,
    leaf,
    leaves,
    outline,
    substitute,
    walk,
)
from pyml_array.formula._functions import (
    cos,
    equal,
    exp,
    floor,
    log,
    maximum,
    minimum,
    power,
    sigmoid,
    sign,
    sin,
    softplus,
    sqrt,
    tanh,
    to_bits,
    to_real,
    where,
)
from pyml_array.formula._random import normal, uniform
from pyml_array.formula._reductions import nth_largest, total, without_reductions
from pyml_array.formula._traced import Formula, as_number, tracing

__all__ = [
    "COLUMN",
    "ROW",
    "Expr",
    "Formula",
    "Value",
    "as_expr",
    "as_number",
    "cos",
    "equal",
    "evaluate",
    "exp",
    "floor",
    "gradients",
    "leaf",
    "leaves",
    "log",
    "maximum",
    "minimum",
    "normal",
    "nth_largest",
    "outline",
    "power",
    "sigmoid",
    "sign",
    "sin",
    "softplus",
    "sqrt",
    "substitute",
    "tanh",
    "to_bits",
    "to_real",
    "total",
    "tracing",
    "uniform",
    "walk",
    "where",
    "without_reductions",
]
