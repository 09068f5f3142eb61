"""The functions that formulas may call."""

from collections.abc import Callable

import numpy as np

from pyml_array.formula._expr import NUMPY_RULES, Expr, Kind, Value, apply


def _function(
    name: str, numpy_rule: Callable[..., Value], kind: Kind | None = None
) -> Callable[..., Value]:
    def function(*operands: Value) -> Value:
        if any(isinstance(operand, Expr) for operand in operands):
            return apply(name, *operands, kind=kind)
        return numpy_rule(*operands)

    function.__name__ = function.__qualname__ = name
    NUMPY_RULES[name] = numpy_rule
    return function


where = _function("where", np.where)
equal = _function("equal", np.equal, "truth")
# Compiled, these two pass on a NaN only from their first operand.
maximum = _function("maximum", np.maximum)
minimum = _function("minimum", np.minimum)
sqrt = _function("sqrt", np.sqrt)
exp = _function("exp", np.exp)
log = _function("log", np.log)
power = _function("power", np.power)
tanh = _function("tanh", np.tanh)
sin = _function("sin", np.sin)
cos = _function("cos", np.cos)
floor = _function("floor", np.floor)
softplus = _function("softplus", lambda x: np.logaddexp(x, 0))
sigmoid = _function("sigmoid", lambda x: np.exp(-np.logaddexp(-x, 0)))
# Both hold for whole numbers from 0 to below 2**31.
to_real = _function("to_real", lambda bits: np.asarray(bits, np.float64), "real")
to_bits = _function("to_bits", lambda x: np.asarray(x).astype(np.uint32), "bits")


def sign(x: Value) -> Value:
    """Return -1, 0 or 1, and pass on a NaN."""
    return where(x > 0, 1.0, where(x < 0, -1.0, x * 0)) if isinstance(x, Expr) else np.sign(x)
