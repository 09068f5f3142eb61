"""Writing CUDA C by running Python.

A kernel is a Python function that works on `Term`s and calls the methods of a `Code`. Python's own
loops and conditions run while it is written, so they unroll and specialise it.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from pyml_array.formula import Expr, walk
from pyml_array.machine._elementary import EXPANSIONS

THREADS = 512  # in every block
SHARED_BYTES = 48 * 1024  # the most that a block can have without asking the driver
QUAD = 4  # values that one instruction can load or store, if their address is a multiple of 16


def _operator(symbol: str, swap: bool = False) -> Callable[[Any, Any], Term]:
    def method(own: Any, other: Any) -> Term:
        left, right = (other, own) if swap else (own, other)
        return Term(f"({text(left)} {symbol} {text(right)})")

    return method


class Term:
    """A C expression. It is evaluated wherever it is used, unless `Code.let` pins its value."""

    __add__, __radd__ = _operator("+"), _operator("+", swap=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swap=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swap=True)
    __truediv__ = __floordiv__ = _operator("/")
    __mod__, __and__, __or__ = _operator("%"), _operator("&"), _operator("|")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    equals, differs = _operator("=="), _operator("!=")

    def __init__(self, text: str) -> None:
        self.text = text

    def __getitem__(self, index: Any) -> Term:
        return Term(f"{self.text}[{text(index)}]")

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is written: use Code.when")


THREAD, BLOCK = Term("int(threadIdx.x)"), Term("int(blockIdx.x)")


def text(value: Any) -> str:
    """Return a term or a number as C. A float takes the kernel's precision."""
    if isinstance(value, Term):
        return value.text
    if not isinstance(value, float):
        return str(int(value))
    if math.isfinite(value):
        return f"real({value!r})"
    return f"real(__longlong_as_double({struct.unpack('q', struct.pack('d', value))[0]}LL))"


def cast(kind: str, value: Any) -> Term:
    return Term(f"(({kind}){text(value)})")


def call(function: str, *arguments: Any) -> Term:
    return Term(f"{function}({', '.join(map(text, arguments))})")


def choose(condition: Term, yes: Any, no: Any) -> Term:
    """Return `yes` or `no`. Only the chosen one is evaluated."""
    return Term(f"({text(condition)} ? {text(yes)} : {text(no)})")


def least(first: Any, second: Any) -> Any:
    """Return the smaller of two whole numbers of type int."""
    is_known = isinstance(first, int) and isinstance(second, int)
    return min(first, second) if is_known else call("min", first, second)


def module_text(kernels: Iterable[str], dtype: np.dtype) -> str:
    """Return the source of some kernels, in which `real` is `dtype`."""
    real = "float" if dtype == np.float32 else "double"
    quad = f"struct alignas(16) quad {{ real part[{QUAD}]; }};"
    return "\n".join([f"typedef {real} real;", quad, *kernels])


_SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "lt": "<",
    "le": "<=",
    "equal": "==",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "rshift": ">>",
}
_FORMS: dict[str, Callable[..., Term]] = {
    **{op: _operator(symbol) for op, symbol in _SYMBOLS.items()},
    "neg": lambda x: call("-", x),
    "abs": lambda x: call("fabs", x),
    "where": choose,
    "to_real": lambda x: cast("real", cast("int", x)),
    "to_bits": lambda x: cast("unsigned", cast("int", x)),
}
_LIBRARY = frozenset({"sqrt", "exp", "log", "tanh", "sin", "cos", "floor", "rint"})
_TYPES = {"real": "real", "bits": "unsigned", "truth": "bool"}


class Code:
    """The body of one kernel."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names = self._shared = 0

    def kernel(self, name: str, parameters: Sequence[str]) -> str:
        """Return the whole kernel. Each of `parameters` is a type and a name."""
        # Told that one block per processor will do, the compiler keeps many loads under way.
        head = f"__global__ void __launch_bounds__({THREADS}, 1) {name}({', '.join(parameters)})"
        shared = [f"__shared__ quad shared[{math.ceil(self._shared / QUAD)}];"] * (self._shared > 0)
        return "\n".join([f'extern "C" {head} {{', *shared, *self._lines, "}"])

    def let(self, value: Any) -> Any:
        """Return the value that a term has at this point."""
        return self.variable("const auto", value) if isinstance(value, Term) else value

    def variable(self, kind: str, value: Any) -> Term:
        self._lines.append(f"{kind} {(name := self._name()).text} = {text(value)};")
        return name

    def set(self, target: Term, value: Any) -> None:
        self._lines.append(f"{target.text} = {text(value)};")

    def load(self, address: Term, count: int = 1) -> list[Term]:
        """Return one value, or a `QUAD` of them."""
        if count == 1:
            return [self.let(address[0])]
        quad = self.let(cast("const quad*", address)[0])
        return [Term(f"{quad.text}.part[{index}]") for index in range(count)]

    def store(self, address: Term, values: Sequence[Any]) -> None:
        """Write one value, or a `QUAD` of them."""
        if len(values) == 1:
            self.set(address[0], values[0])
        else:
            self.set(cast("quad*", address)[0], Term(f"quad{{{{{', '.join(map(text, values))}}}}}"))

    def shared(self, count: int) -> Term:
        """Return room that the block's threads share, once all are done with the last such room."""
        self._shared = max(self._shared, count)
        self.barrier()
        return cast("real*", Term("shared"))

    def barrier(self) -> None:
        """Wait for the block's other threads, and see what they wrote. All must come here."""
        self._lines.append("__syncthreads();")

    def when(self, condition: Term | bool) -> AbstractContextManager[None]:
        return self._braces(f"if ({text(condition)})")

    def otherwise(self) -> AbstractContextManager[None]:
        return self._braces("else")

    @contextmanager
    def loop(
        self, start: Any, stop: Any, step: int = 1, unroll: int = 0, kind: str = "int"
    ) -> Iterator[Term]:
        """Count as `range` does, upwards."""
        index, stop = self._name().text, self.let(stop)
        self._lines += [f"#pragma unroll {unroll}"] * (unroll > 0)
        test = f"{index} < {text(stop)}"
        with self._braces(f"for ({kind} {index} = {text(start)}; {test}; {index} += {step})"):
            yield Term(index)

    def formula(self, roots: Iterable[Expr], values: dict[Expr, Term]) -> list[Term]:
        """Compute expressions. `values` has a term for each leaf, and gains one for each node."""
        roots = list(roots)
        for node in walk(roots, values):
            if node in values:
                continue
            if node.op in EXPANSIONS and node.op not in _LIBRARY:
                expanded = EXPANSIONS[node.op](*node.args, 0)  # these are alike at any precision
                values[node] = self.formula([expanded], values)[0]
            else:
                values[node] = self.variable(f"const {_TYPES[node.kind]}", _form(node, values))
        return [values[root] for root in roots]

    def _name(self) -> Term:
        self._names += 1
        return Term(f"v{self._names}")

    @contextmanager
    def _braces(self, head: str) -> Iterator[None]:
        self._lines.append(f"{head} {{")
        yield
        self._lines.append("}")


def _form(node: Expr, values: Mapping[Expr, Term]) -> Any:
    if node.op == "constant":
        return node.label
    operands = [values[each] for each in node.args]
    return call(node.op, *operands) if node.op in _LIBRARY else _FORMS[node.op](*operands)
