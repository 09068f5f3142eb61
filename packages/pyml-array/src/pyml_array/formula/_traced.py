"""A user's formula as data, so that a model can be copied and saved without the user's code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from pyml_array.errors import InputError
from pyml_array.formula._expr import Expr, Value, apply, as_expr, leaf, substitute, walk
from pyml_array.parameters import choice, whole
from pyml_array.registry import register

# The kinds of each operation's operands, then of its result: "r" is real, "t" a truth.
_SIGNATURES = {
    **dict.fromkeys(("neg", "abs", "sqrt", "exp", "log", "tanh", "sin", "cos", "floor"), "rr"),
    **dict.fromkeys(("softplus", "sigmoid"), "rr"),
    **dict.fromkeys(("add", "sub", "mul", "truediv", "power", "maximum", "minimum"), "rrr"),
    **dict.fromkeys(("lt", "le", "equal"), "rrt"),
    **dict.fromkeys(("and_", "or_", "xor"), "ttt"),
    "where": "trrr",
}
_MOST_STEPS = 10_000


@contextmanager
def tracing(what: str) -> Iterator[None]:
    """Call a user's function on expressions in this block, to explain what it can't do."""
    try:
        yield
    except TypeError as error:
        raise InputError(
            f"{what} can't be compiled: {error}. It may use only numbers, operators and the "
            "functions of pyml_array.formula"
        ) from error


def as_number(result: Value) -> Expr:
    """Return what a formula gave, which must not be a condition."""
    if (expression := as_expr(result)).kind != "real":
        raise InputError("a formula must give a number: write where(condition, 1, 0)")
    return expression


@register("array.Formula")
class Formula:
    """An element-wise function of `arity` numbers, traced once. It keeps the function's name."""

    def __init__(self, function: Callable[..., Value], arity: int) -> None:
        self.__name__, self.arity = str(getattr(function, "__name__", "formula")), arity
        self._inputs = [leaf(index) for index in range(arity)]
        with tracing(f"{self.__name__}, with {arity} input(s),"):
            self._root = as_number(function(*self._inputs))
        nodes = walk([self._root])
        whole(len(nodes), "the number of operations in a formula", 1, _MOST_STEPS)
        for node in nodes:
            kinds = "".join(each.kind[0] for each in (*node.args, node))
            if node.args and _SIGNATURES.get(node.op) != kinds:
                raise InputError(f"an element-wise formula can't use {node.op} in this way")

    def __call__(self, *inputs: Expr) -> Expr:
        return substitute([self._root], dict(zip(self._inputs, inputs, strict=True)))[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_saved, (self.to_saved(),)  # a copied expression would not be interned

    def to_saved(self) -> dict[str, Any]:
        number = {node: index for index, node in enumerate(walk([self._root]))}
        steps = [
            [node.op, *([number[arg] for arg in node.args] or [node.label])] for node in number
        ]
        return {"name": self.__name__, "arity": self.arity, "steps": steps}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        def replay(*inputs: Expr) -> Expr:
            nodes: list[Expr] = []
            for op, *operands in saved["steps"]:
                if op in ("leaf", "constant"):
                    nodes.append(inputs[operands[0]] if op == "leaf" else as_expr(operands[0]))
                else:
                    is_truth = _SIGNATURES[choice(op, "an operation", _SIGNATURES)][-1] == "t"
                    arguments = [nodes[index] for index in operands]
                    nodes.append(apply(op, *arguments, kind="truth" if is_truth else "real"))
            return nodes[-1]

        replay.__name__ = saved["name"]
        return cls(replay, whole(saved["arity"], "a formula's inputs", 1, _MOST_STEPS))
