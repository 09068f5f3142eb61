"""Reverse-mode derivatives of expressions."""

from collections.abc import Callable, Sequence

from pyml_array.formula._expr import Expr, Value, as_expr, walk
from pyml_array.formula._functions import cos, log, power, sigmoid, sin, where


def _to_either(d: Expr, is_first: Expr) -> tuple[Value, Value]:
    return where(is_first, d, 0), where(is_first, 0, d)


def _in_place_of(a: Expr, y: Expr, b: Expr) -> Expr:
    # A kept y can equal only a constant exactly: any other b may round differently next time.
    return y if b.op == "constant" else a


# (d, y, *operands) -> what each operand gets of d, the derivative by the result y. Rules use y
# where they can, since a network has usually kept it.
_RULES: dict[str, Callable[..., tuple[Value, ...]]] = {
    "add": lambda d, y, a, b: (d, d),
    "sub": lambda d, y, a, b: (d, -d),
    "mul": lambda d, y, a, b: (d * b, d * a),
    "truediv": lambda d, y, a, b: (d / b, -d * y / b),
    "neg": lambda d, y, a: (-d,),
    "abs": lambda d, y, a: (where(a < 0, -d, where(a > 0, d, 0)),),
    "where": lambda d, y, test, a, b: (None, *_to_either(d, test)),
    "maximum": lambda d, y, a, b: _to_either(d, _in_place_of(a, y, b) > b),
    "minimum": lambda d, y, a, b: _to_either(d, _in_place_of(a, y, b) < b),
    "sqrt": lambda d, y, a: (0.5 * d / y,),
    "exp": lambda d, y, a: (d * y,),
    "log": lambda d, y, a: (d / a,),
    "power": lambda d, y, a, b: (d * b * power(a, b - 1), where(a > 0, d * y * log(a), 0)),
    "tanh": lambda d, y, a: (d * (1 - y * y),),
    "sin": lambda d, y, a: (d * cos(a),),
    "cos": lambda d, y, a: (-d * sin(a),),
    "floor": lambda d, y, a: (None,),
    "sigmoid": lambda d, y, a: (d * y * (1 - y),),
    "softplus": lambda d, y, a: (d * sigmoid(a),),
    "to_real": lambda d, y, bits: (None,),
}


def gradients(root: Expr, seed: Value, inputs: Sequence[Expr]) -> list[Expr]:
    """Return `seed` times the derivative of `root` by each of the leaves `inputs`."""
    totals = {root: as_expr(seed)}
    for node in reversed(walk([root])):
        if node.args and node in totals:
            shares = _RULES[node.op](totals[node], node, *node.args)
            for arg, share in zip(node.args, shares, strict=True):
                if share is not None:
                    totals[arg] = totals[arg] + share if arg in totals else share
    return [totals.get(node, as_expr(0.0)) for node in inputs]
