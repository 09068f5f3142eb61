"""The graph that a traced formula leaves behind."""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

Kind: TypeAlias = Literal["real", "bits", "truth"]  # "bits" are 32-bit, unsigned and wrap around
Value: TypeAlias = Any  # a number, an array, an Expr or, inside a kernel, a vector

# How NumPy computes each operation. `_functions` adds the named ones.
NUMPY_RULES: dict[str, Callable[..., Any]] = {
    name: getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "neg", "abs", "lt", "le", "and_", "or_", "xor")
} | {"rshift": operator.rshift}


def _operator(op: str, kind: Kind | None = None, swap: bool = False) -> Callable[..., Expr]:
    def method(*operands: Value) -> Expr:
        return apply(op, *(operands[::-1] if swap else operands), kind=kind)

    return method


class Expr:
    """One operation and its operands. Equal expressions are the same object."""

    __slots__ = ("__weakref__", "args", "kind", "label", "op")
    __array_ufunc__ = None  # NumPy's scalars defer to our operators
    op: str
    args: tuple[Expr, ...]
    kind: Kind
    label: Any  # a constant's value, what a leaf stands for, or a reduction's parameters

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swap=True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", swap=True)
    __neg__, __abs__ = _operator("neg"), _operator("abs")
    __lt__, __gt__ = _operator("lt", "truth"), _operator("lt", "truth", swap=True)
    __le__, __ge__ = _operator("le", "truth"), _operator("le", "truth", swap=True)
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __rshift__ = _operator("rshift")

    def __pow__(self, exponent: Value) -> Expr:
        if isinstance(exponent, int | float) and exponent in range(1, 17):
            return functools.reduce(operator.mul, [self] * int(exponent))  # also below zero
        return apply("power", self, exponent)

    def __rpow__(self, base: Value) -> Expr:
        return apply("power", base, self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, numbers.Number):
            raise TypeError("in a formula, write equal(a, b) for a == b")
        return self is other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("a formula can't branch on a value: use where(condition, a, b)")


_interned: WeakValueDictionary[Hashable, Expr] = WeakValueDictionary()


def _node(op: str, args: tuple[Expr, ...], kind: Kind, label: Hashable = None) -> Expr:
    key = (op, args, kind, label)
    node = _interned.get(key)
    if node is None:
        node = Expr()
        node.op, node.args, node.kind, node.label = key
        node = _interned.setdefault(key, node)
    return node


def leaf(label: Hashable, kind: Kind = "real") -> Expr:
    """Return an input of a formula."""
    return _node("leaf", (), kind, label)


ROW, COLUMN = leaf("row", "bits"), leaf("column", "bits")  # where a compiled formula is at work


def as_expr(value: Value, kind: Kind = "real") -> Expr:
    """Return a number as a constant, which takes the precision of the code that it lands in."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool):  # what == and != give for two expressions
        raise TypeError("in a formula, write equal(a, b) for a == b")
    if not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"a formula can't use a {type(value).__name__}")
    number: Any = value
    return _node("constant", (), kind, float(number) + 0.0 if kind == "real" else int(number))


def apply(op: str, *operands: Value, kind: Kind | None = None, label: Hashable = None) -> Expr:
    """Return the node for an operation. Numbers take the kind of the other operands."""
    if op == "where" and getattr(operands[0], "kind", None) != "truth":
        raise TypeError("where needs a comparison first, such as a > b or equal(a, b)")
    alike = operands[1:] if op == "where" else operands
    kinds = {operand.kind for operand in alike if isinstance(operand, Expr)}
    if len(kinds) > 1:
        raise TypeError(f"{op} can't mix {' and '.join(sorted(kinds))}: use where or to_real")
    shared: Kind = kinds.pop() if kinds else "real"
    args = tuple([as_expr(operand, shared) for operand in operands])
    return _node(op, args, kind or shared, label)


def walk(roots: Iterable[Expr], stop: Container[Expr] = ()) -> list[Expr]:
    """Return each node once, operands first, without going below those in `stop`."""
    order: dict[Expr, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded or not node.args or node in stop:
            order[node] = None
        elif node not in order:
            stack.append((node, True))
            stack.extend([(arg, False) for arg in reversed(node.args)])
    return list(order)


def leaves(roots: Iterable[Expr]) -> list[Expr]:
    """Return the inputs that `roots` depend on."""
    return [node for node in walk(roots) if node.op == "leaf"]


def substitute(roots: Iterable[Expr], replacements: Mapping[Expr, Expr]) -> list[Expr]:
    """Return `roots` with some of their nodes replaced."""
    roots = list(roots)
    new: dict[Expr, Expr] = {}
    for node in walk(roots, replacements):
        if node in replacements or not node.args:
            new[node] = replacements.get(node, node)
        else:
            args = tuple([new[arg] for arg in node.args])
            new[node] = _node(node.op, args, node.kind, node.label)
    return [new[root] for root in roots]


def evaluate(root: Expr, inputs: Mapping[Expr, Value]) -> Value:
    """Compute an expression with NumPy."""
    values = dict(inputs)
    for node in walk([root], inputs):
        if node.op == "constant":
            values[node] = node.label
        elif node not in inputs:
            operands = [values[arg] for arg in node.args]
            value = NUMPY_RULES[node.op](*operands, *(node.label or ()))
            # CuPy's arrays combine with NumPy's scalars, but not with its arrays of no dimension.
            values[node] = value[()] if getattr(value, "ndim", None) == 0 else value
    return values[root]


def outline(roots: Iterable[Expr]) -> str:
    """Return a text that is the same, in any process, for the same expressions."""
    roots = list(roots)
    number = {node: index for index, node in enumerate(walk(roots))}
    lines = [
        (node.op, node.kind, node.label, [number[arg] for arg in node.args]) for node in number
    ]
    return repr((lines, [number[root] for root in roots]))
