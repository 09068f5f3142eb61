"""The lump itself, and the three that a graph starts from."""

from __future__ import annotations

import inspect
import itertools
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

import pyml_bp.lumps as kinds
from pyml_array import InputError
from pyml_array.checks import as_array, saved_array
from pyml_array.cuda.arrays import to_host
from pyml_array.formula import Expr
from pyml_array.parameters import flag, whole
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Shape

MAX_SIZE = 2**30  # positions are 32-bit inside formulas
MAX_NUMBERED = 2**24  # class and row numbers travel as float32
_ROW_NAMES, _AXIS_NUMBERS = {"batch": BATCH}, itertools.count(BATCH - 1, -1)
Initializer: TypeAlias = Callable[[np.random.Generator, Shape], Any] | NDArray[Any] | float | None


def _operator(kind: str, swap: bool = False) -> Callable[..., Lump]:
    def method(self: Lump, other: Any) -> Lump:
        operand = other if isinstance(other, Lump) else Constant(other)
        lump: Lump = getattr(kinds, kind)(*((operand, self) if swap else (self, operand)))
        return lump

    return method


@dataclass(frozen=True)
class Transposed:
    """`lump.T`, which can stand on the right of `@`."""

    lump: Lump


@dataclass(frozen=True)
class Domain:
    """The values of `lump` must lie from `low` to `high`. `hint` ends the error's message."""

    lump: Lump
    low: int
    high: float
    whole: bool
    hint: str = ""


class Lump:
    """A node of a network's graph. A subclass says how it is lowered to a plan.

    Calling a lump gives another like it, with the same weights, on another first argument.

    Attributes:
        inputs: The lumps that it is computed from.
        shape: Rows and columns. The rows are negative where there is one per instance or step.
        name: Its name, if it was given one.
    """

    __array_ufunc__ = __iter__ = None  # NumPy defers to our operators, and slicing is no iterating
    keeps_scale: ClassVar[bool] = False  # then initialisation looks past it, for an activation
    rows_together: int | None = 1  # how many rows training must see at once; None is all
    takes_stripes = True  # whether threads may each take some rows of a batch all the way
    later: Lump | None = None  # for a lag, the lump whose values at other steps it has
    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        lump = super().__new__(cls)
        # The caller may go on to change a list or an array.
        lump._given = tuple(map(_frozen, args)), {k: _frozen(v) for k, v in keywords.items()}
        return lump

    def __init__(self, inputs: Iterable[Lump], shape: Shape, name: str | None = None) -> None:
        if not isinstance(name, str | None):
            raise InputError(f"a lump's name must be text, got {name!r}")
        self.inputs, self.shape, self.name = tuple(inputs), shape, name

    @property
    def size(self) -> int:
        """The number of values per instance."""
        return self.shape[1]

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        """Return the lump's value."""
        raise NotImplementedError

    def backward(
        self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr
    ) -> Expr | None:
        """Return the cost's derivative by input `index`, given `slope`, that by this lump."""
        raise NotImplementedError

    def follows(self, lump: Lump) -> Self:
        """For a lag: say which lump it reads."""
        raise InputError(f"{self!r} is no lag, so it can't follow another lump")

    def connect(self, plan: Builder, value: Expr, later: Expr, *inputs: Expr) -> None:
        """For a lag: now that `later` is known, fill the buffer that `forward` returned."""
        raise NotImplementedError

    def connect_back(self, plan: Builder, returned: Expr, slope: Expr) -> None:
        """For a lag: fill the buffer `returned` with what `later` gets of this lump's `slope`."""
        raise NotImplementedError

    def uses(self, plan: Builder, index: int, *inputs: Expr) -> Expr | None:
        """Return how often each row of the weight at `index` is used, unless all always are."""
        return None

    def units(self) -> Mapping[Lump, tuple[Hashable, int]]:
        """Return, for each weight that feeds this lump's units, what `Segment.units` holds."""
        return {}

    def domain(self) -> Domain | None:
        """Return what the data for one of its inputs must be."""
        return None

    def arguments(self) -> dict[str, Any]:
        """Return, by name, the arguments that make this lump again, with these very weights."""
        bound = _signature(type(self).__init__).bind(*self._given[0], **self._given[1])
        bound.apply_defaults()  # so that neither their order nor a later default changes anything
        return dict(bound.arguments)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Undo `arguments`."""
        bound = _signature(cls.__init__).bind_partial()
        bound.arguments.update(arguments)
        return cls(*bound.args, **bound.kwargs)

    def to_saved(self) -> dict[str, Any]:
        raise InputError("a lump is saved only as a part of its Network")

    def __call__(self, x: Any, *, name: str | None = None) -> Self:
        first = next(iter(_signature(type(self).__init__).parameters))
        if first not in ("x", "indices"):
            raise InputError(f"{self!r} has no single input, so it can't be applied to another")
        return self.of(self.arguments() | {first: x, "name": name})

    __add__, __radd__ = _operator("Add"), _operator("Add", swap=True)
    __sub__, __rsub__ = _operator("Subtract"), _operator("Subtract", swap=True)
    __mul__, __rmul__ = _operator("Multiply"), _operator("Multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("Divide"), _operator("Divide", swap=True)

    def __neg__(self) -> Lump:
        return kinds.Elementwise(lambda x: -x, self)

    def __pow__(self, exponent: Lump | float) -> Lump:
        if isinstance(exponent, Lump):
            return kinds.Elementwise(pow, self, exponent)
        return kinds.Elementwise(lambda x: x**exponent, self)

    def __abs__(self) -> Lump:
        return kinds.Abs(self)

    def __matmul__(self, other: Any) -> Lump:
        if isinstance(other, Transposed):
            return kinds.MatMul(self, other.lump, transposed=True)
        return kinds.MatMul(self, other if isinstance(other, Lump) else Constant(other))

    @property
    def T(self) -> Transposed:
        """The transpose, for the right side of `@`."""
        return Transposed(self)

    def __getitem__(self, key: Any) -> Lump:
        match key:
            case (slice(start=None, stop=None, step=None), slice(step=None) as columns):
                return kinds.Slice(self, columns.start, columns.stop)
            case (slice(start=None, stop=None, step=None), int() | np.integer() as column):
                return kinds.Slice(self, int(column), int(column) + 1 or None)
        raise InputError(f"{self!r} can be sliced only by its columns, as in x[:, 2:5] or x[:, 0]")

    def __repr__(self) -> str:
        name = "" if self.name is None or self.name.startswith(".") else f" {self.name!r}"
        return f"{type(self).__name__}{name} {shape_text(self.shape)}"


@cache
def _signature(constructor: Callable[..., None]) -> inspect.Signature:
    signature = inspect.signature(constructor)
    return signature.replace(parameters=list(signature.parameters.values())[1:])


def _frozen(argument: Any) -> Any:
    if isinstance(argument, list):
        return tuple(map(_frozen, argument))
    argument = to_host(argument)
    return np.array(argument) if hasattr(argument, "__array__") and np.ndim(argument) else argument


def time_axis(name: str) -> int:
    """Return what stands in a shape for the steps of the axis of this name."""
    if not isinstance(name, str) or name == "batch":
        raise InputError(f"a time axis is named by any text but 'batch', got {name!r}")
    return _ROW_NAMES.setdefault(name, next(_AXIS_NUMBERS))


def rows_text(rows: int) -> str:
    """Return a number of rows, or the name of what there is a row for."""
    return next((name for name, number in [*_ROW_NAMES.items()] if number == rows), str(rows))


def shape_text(shape: Shape) -> str:
    return f"({rows_text(shape[0])}, {shape[1]})"


def shapes(*lumps: Lump) -> list[Shape]:
    """Return the shapes of what must be lumps."""
    for lump in lumps:
        if not isinstance(lump, Lump):
            raise InputError(f"expected a lump, such as an Input, got a {type(lump).__name__}")
    return [lump.shape for lump in lumps]


def ancestry(
    roots: Iterable[Lump], sources: Callable[[Lump], Iterable[Lump]] = lambda lump: lump.inputs
) -> list[Lump]:
    """Return `roots` and all that they are computed from, inputs first. Lags count as inputs."""
    order: dict[Lump, None] = {}
    stack = deque((root, False) for root in reversed(list(roots)))
    while stack:
        lump, expanded = stack.pop()
        if expanded:
            order[lump] = None
            stack.extendleft([] if lump.later is None else [(lump.later, False)])
        elif lump not in order:
            stack += [(lump, True), *((each, False) for each in reversed(list(sources(lump))))]
    return list(order)


class Composite(Lump):
    """A name for an expression of simpler lumps."""

    def __init__(self, body: Lump, name: str | None) -> None:
        super().__init__((body,), body.shape, name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return inputs[0]

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        return slope


class Input(Lump):
    """`size` numbers per instance, which the caller supplies under `name`.

    Args:
        columns: The names by which a data frame's columns are taken. The first frame that a network
            is trained on sets them.
    """

    name: str

    def __init__(self, size: int, name: str = "x", columns: Sequence[str] | None = None) -> None:
        if name is None:
            raise InputError("an Input needs a name")
        super().__init__((), (BATCH, whole(size, "size", 1, MAX_SIZE)), name)
        self.columns = None if columns is None else tuple(map(str, columns))
        if self.columns is not None and len(self.columns) != size:
            raise InputError(f"{self!r} can't have {len(self.columns)} column names")

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"columns": self.columns}

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.feed(self.name, self.shape)


class Constant(Lump):
    """A fixed number, row or matrix. Operators make one of any operand that is no lump."""

    def __init__(self, values: Any, *, name: str | None = None) -> None:
        array = np.atleast_2d(as_array(values, "a constant"))
        self.values = saved_array(array, "what is combined with a lump", (None, None)).copy()
        super().__init__((), (len(array), array.shape[1]), name)

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.constant(self.values, self.shape)


class Weight(Lump):
    """A matrix that training changes. All networks that hold it share its values.

    Args:
        rows: 1 for a bias or any other row that all instances share.
        columns: The number of columns.
        initial: A number, an array of this shape, or a function of a NumPy generator and the shape.
            By default the values are normal, with a variance to suit the activation they feed.
        penalised: Whether decay, norm bounds and mixins apply to it by default.
        trainable: If not, it has no gradient.
        name: Its key in `Network.weights`.

    Attributes:
        values: The live array, once a network holds it.
    """

    def __init__(
        self,
        rows: int,
        columns: int,
        *,
        initial: Initializer = None,
        penalised: bool = True,
        trainable: bool = True,
        name: str | None = None,
    ) -> None:
        shape = whole(rows, "rows", 1, MAX_SIZE), whole(columns, "columns", 1, MAX_SIZE)
        super().__init__((), shape, name)
        self.initial, self._values = self._given[1].get("initial", initial), None
        self.penalised, self.trainable = flag(penalised, "penalised"), flag(trainable, "trainable")

    _values: NDArray[Any] | None

    @property
    def values(self) -> NDArray[Any] | None:
        return self._values

    def settle(self, values: NDArray[Any], name: str) -> None:
        """Note where in a network's memory the values lie from now on, and their name there."""
        self._values, self.initial, self.name = values, None, name
        self._given[1].pop("initial", None)  # it may be a large array

    def arguments(self) -> dict[str, Any]:
        flags = {"penalised": self.penalised, "trainable": self.trainable, "name": self.name}
        return super().arguments() | flags | {"initial": self._latest()}

    def __getstate__(self) -> dict[str, Any]:
        # A copy lies in no network's memory, and so is not fit for kernels to read.
        return vars(self) | {"initial": self._latest(), "_values": None}

    def _latest(self) -> Any:
        return self.initial if self._values is None else self._values


def owned(given: Any, shape: Shape, owner: str | None, role: str, **options: Any) -> Lump:
    """Return the weight that a lump was given, checked, or else a new one named after the lump."""
    if given is None:
        return Weight(*shape, name=f"{owner or ''}.{role}", **options)
    if shapes(given) != [shape]:
        raise InputError(f"the {role} must have shape {shape_text(shape)}, got {given!r}")
    return given  # type: ignore[no-any-return]
