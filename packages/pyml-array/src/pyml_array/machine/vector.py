"""The vector type: as many floats as one register holds, with the ordinary operators.

Inside a kernel, `kind = native(array)` names the type, and `load`, `splat` and `store` move
values in and out. Operators and the functions of `pyml_array.formula` take vectors and numbers
alike. Arrays must be contiguous; they are indexed as if flat.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pyml_array import formula
from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import element_pointer, instruction

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Vector(types.Type):  # type: ignore[misc]
    """The numba type of `lanes` floats, or of the booleans that comparing them gives."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def native_vector(dtype: Any) -> Vector:
    """Return the vector type that fills one register with a numba float type."""
    return Vector(dtype, VECTOR_BYTES * 8 // dtype.bitwidth)


def emitter_for(builder: Any, kind: Vector) -> Emitter:
    """Return the writer of instructions on `kind`."""
    return Emitter(builder, kind.dtype.bitwidth, kind.lanes)


@instruction
def native(typing: Any, source: Any) -> Any:
    """Return the vector type for the elements of an array or pointer."""
    kind = types.TypeRef(native_vector(source.dtype))
    return kind(source), lambda context, *_: context.get_dummy_value()


@instruction
def lanes(typing: Any, kind: Any) -> Any:
    """Return the number of values in a vector of `kind`."""
    return types.int64(kind), lambda *_: I64(kind.instance_type.lanes)


@instruction
def splat(typing: Any, kind: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    vector = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emitter_for(builder, vector).splat(args[1])

    return vector(kind, vector.dtype), generate


@instruction
def load(typing: Any, kind: Any, source: Any, start: Any, count: Any) -> Any:
    """Return up to `count` values from `source[start:]`, converted to `kind`; the rest are 0."""
    vector = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = emitter_for(builder, Vector(source.dtype, vector.lanes))
        pointer = element_pointer(context, builder, source, args[1], args[2])
        loaded = []
        _whole_or_masked(
            stored, args[3], lambda mask: loaded.append((stored.load(pointer, mask), builder.block))
        )
        value = builder.phi(stored.real)
        for incoming in loaded:
            value.add_incoming(*incoming)
        return _converted(emitter_for(builder, vector), value, stored.bits)

    return vector(kind, source, types.int64, types.int64), generate


@instruction
def store(typing: Any, target: Any, start: Any, value: Any, count: Any) -> Any:
    """Write up to `count` lanes of `value` to `target[start:]`, converted to its type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = emitter_for(builder, Vector(target.dtype, value.lanes))
        pointer = element_pointer(context, builder, target, args[0], args[1])
        converted = _converted(stored, args[2], value.dtype.bitwidth)
        _whole_or_masked(stored, args[3], lambda mask: stored.store(pointer, converted, mask))

    return types.void(target, types.int64, value, types.int64), generate


@instruction
def first(typing: Any, kind: Any, count: Any) -> Any:
    """Return the condition that holds in the first `count` lanes, for `where`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emitter_for(builder, kind.instance_type).first_lanes(args[1])

    return Vector(types.boolean, kind.instance_type.lanes)(kind, types.int64), generate


def _reduction(combine: Callable[..., Any], description: str) -> Any:
    def reduce(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            emitter, (vector,) = emitter_for(builder, value), args
            a, b = formula.leaf("a"), formula.leaf("b")
            for level in reversed(range(value.lanes.bit_length() - 1)):
                partners = [lane ^ (1 << level) for lane in range(value.lanes)]
                other = builder.shuffle_vector(vector, vector, emitter.vector(I32)(partners))
                (vector,) = emitter.formula([combine(a, b)], {a: vector, b: other})
            return builder.extract_element(vector, I32(0))

        return value.dtype(value), generate

    reduce.__doc__ = description
    return instruction(reduce)


total = _reduction(operator.add, "Return the sum of a vector's lanes.")
largest = _reduction(formula.maximum, "Return the largest of a vector's lanes.")


def _whole_or_masked(emitter: Emitter, count: Any, access: Callable[[Any], None]) -> None:
    """Mask only a partial vector, since some processors are slow at masked moves."""
    whole = emitter.builder.icmp_signed(">=", count, I64(emitter.lanes))
    with emitter.builder.if_else(whole, likely=True) as (then, otherwise):
        with then:
            access(None)
        with otherwise:
            access(emitter.first_lanes(count))


def _converted(target: Emitter, value: Any, bits: int) -> Any:
    convert = target.builder.fpext if bits < target.bits else target.builder.fptrunc
    return convert(value, target.real)


def traced(function: _Function, scalars: bool = True) -> _Function:
    """Let kernels call a formula on vectors or numbers, at the precision of its arguments."""

    def trace(args: Any) -> tuple[Vector, list[formula.Expr], formula.Expr]:
        vectors = [arg for arg in args if isinstance(arg, Vector)]
        elements = [arg.dtype for arg in vectors], args, [types.float64]
        dtype = next(kind for some in elements for kind in some if isinstance(kind, types.Float))
        inputs = [
            formula.leaf(index, "truth" if getattr(arg, "dtype", arg) == types.boolean else "real")
            for index, arg in enumerate(args)
        ]
        return Vector(dtype, vectors[0].lanes if vectors else 1), inputs, function(*inputs)

    class _Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            vectors = {arg for arg in args if isinstance(arg, Vector)}
            numbers = all(isinstance(arg, Vector | types.Number | types.Boolean) for arg in args)
            if not numbers or not (vectors or scalars):
                return None
            kind, _, result = trace(args)
            if not vectors <= {kind, Vector(types.boolean, kind.lanes)}:
                return None
            element = types.boolean if result.kind == "truth" else kind.dtype
            cast = [kind.dtype if isinstance(arg, types.Number) else arg for arg in args]
            return (Vector(element, kind.lanes) if vectors else element)(*cast)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, inputs, result = trace(signature.args)
        emitter = emitter_for(builder, kind)
        values = [
            arg if isinstance(arg.type, ir.VectorType) else emitter.splat(arg) for arg in args
        ]
        (value,) = emitter.formula([result], dict(zip(inputs, values, strict=True)))
        is_vector = isinstance(signature.return_type, Vector)
        return value if is_vector else builder.extract_element(value, I32(0))

    infer_global(function, types.Function(_Typing))
    overloads = [(Vector,), (Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for kinds in [(types.VarArg(types.Any),)] if scalars else overloads:
        lower_builtin(function, *kinds)(generate)
    return function


for _name in ("add", "sub", "mul", "truediv", "iadd", "isub", "imul", "itruediv", "neg"):
    traced(getattr(operator, _name), scalars=False)
for _name in ("lt", "le", "gt", "ge", "and_", "or_"):
    traced(getattr(operator, _name), scalars=False)
traced(abs, scalars=False)
for _name in ("where", "equal", "maximum", "minimum", "sqrt", "exp", "log"):
    traced(getattr(formula, _name))
for _name in ("power", "tanh", "sigmoid", "softplus", "sin", "cos", "floor"):
    traced(getattr(formula, _name))
