"""Sixteen whole numbers at once, beside pyml-array's vectors of floats.

The width is the same on every processor, because it decides which cuts a forest tries. LLVM
spreads it over as many registers as it takes. Buffers need `LANES` spare cells at their end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import call_llvm, instruction
from pyml_array.machine.vector import Vector

LANES = 16
_WHOLE = ir.VectorType(I32, LANES)


class _Wholes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Wholes")


@register_model(_Wholes)
class _WholesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Wholes) -> None:
        super().__init__(manager, kind, _WHOLE)


_WHOLES, _MASK = _Wholes(), Vector(types.boolean, LANES)


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    return Emitter(builder, 32, LANES).splat(builder.trunc(value, I32))


def _kind_of(source: Any) -> Any:
    return Vector(source.dtype, LANES) if isinstance(source.dtype, types.Float) else _WHOLES


def _vector_at(builder: Any, source: Any, index: Any) -> Any:
    kind = ir.VectorType(source.type.pointee, LANES)
    return builder.bitcast(builder.gep(source, [index]), kind.as_pointer())


@instruction
def read(typing: Any, source: Any, start: Any) -> Any:
    """Return `source[start : start + LANES]`, from a pointer to floats or to int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_at(builder, *args), align=4)

    return _kind_of(source)(source, types.int64), generate


@instruction
def write(typing: Any, target: Any, start: Any, value: Any) -> Any:
    """Set `target[start : start + LANES]` to a vector or a number."""
    is_vector = value == _kind_of(target)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[2] if is_vector else Emitter(builder, 32, LANES).splat(args[2])
        builder.store(vector, _vector_at(builder, *args[:2]), align=4)

    return types.void(target, types.int64, value if is_vector else target.dtype), generate


@instruction
def filled(typing: Any, like: Any, value: Any) -> Any:
    """Return the kind of vector that `read(like, ...)` does, with `value` in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return Emitter(builder, 32, LANES).splat(args[1])

    return _kind_of(like)(like, like.dtype), generate


@instruction
def ramp(typing: Any) -> Any:
    """Return 0, 1, 2 and so on."""
    return _WHOLES(), lambda *_: ir.Constant(_WHOLE, list(range(LANES)))


@instruction
def gather(typing: Any, source: Any, indices: Any, start: Any) -> Any:
    """Return `source[indices[start : start + LANES]]`, from a pointer to unsigned numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Single loads: the processors' own gather instructions are no faster, and often slower.
        result = ir.Constant(ir.VectorType(args[0].type.pointee, LANES), ir.Undefined)
        for lane in range(LANES):
            index = builder.load(builder.gep(args[1], [builder.add(args[2], I64(lane))]))
            value = builder.load(builder.gep(args[0], [builder.zext(index, I64)]))
            result = builder.insert_element(result, value, I32(lane))
        return builder.zext(result, _WHOLE)

    return _WHOLES(source, indices, types.int64), generate


@instruction
def rearranged(typing: Any, source: Any, indices: Any) -> Any:
    """Like `gather`, for a vector of indices below `LANES`. With AVX-512 it is one shuffle."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.zext(builder.load(_vector_at(builder, args[0], I64(0)), align=1), _WHOLE)
        if VECTOR_BYTES == 64:
            name = "llvm.x86.avx512.permvar.si.512"
            return call_llvm(builder, name, values, args[1], returns=_WHOLE)
        result = ir.Constant(_WHOLE, ir.Undefined)
        for lane in map(I32, range(LANES)):
            value = builder.extract_element(values, builder.extract_element(args[1], lane))
            result = builder.insert_element(result, value, lane)
        return result

    return _WHOLES(source, _WHOLES), generate


@instruction
def pick(typing: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    """`where` for whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*(_spread(builder, arg) for arg in args))

    return _WHOLES(mask, *map(_operand, (then, otherwise))), generate


@instruction
def lane_of(typing: Any, value: Any, lane: Any) -> Any:
    """Return one of the numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(builder.extract_element(*args), I64)

    return types.int64(_WHOLES, types.int64), generate


@instruction
def as_bits(typing: Any, mask: Any) -> Any:
    """Return a condition as one bit per lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), I64)

    return types.uint64(mask), generate


@instruction
def running_total(typing: Any, value: Any) -> Any:
    """Return the cumulative sums of a vector of floats, and their last in every lane."""
    pair = types.UniTuple(value, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (sums,) = args
        zero = ir.Constant(sums.type, None)
        for step in (1 << level for level in range(LANES.bit_length() - 1)):
            earlier = _WHOLE([LANES + lane - step for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(zero, sums, earlier))
        last = builder.shuffle_vector(sums, sums, _WHOLE([LANES - 1] * LANES))
        return context.make_tuple(builder, pair, [sums, last])

    return pair(value), generate


@instruction
def deal(typing: Any, target: Any, ends: Any, source: Any, goes_left: Any, count: Any) -> Any:
    """Append each of the first `count` values at `source` to `target[ends[0]:]` or `[ends[1]:]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        into, places, values, mask, number = args
        places = cgutils.unpack_tuple(builder, places)
        if VECTOR_BYTES == 64 and source.dtype.bitwidth == 32:
            _deal_by_compressing(builder, into, places, values, mask, number)
        else:
            _deal_one_by_one(builder, into, places, values, mask, number)

    return types.void(target, ends, source, goes_left, types.int64), generate


def _deal_by_compressing(
    builder: Any, target: Any, ends: list[Any], source: Any, mask: Any, count: Any
) -> None:
    floats = Emitter(builder, 32, LANES)
    values, wanted = floats.load(source), floats.first_lanes(count)
    for end, side in zip(ends, (mask, builder.not_(mask)), strict=True):
        chosen = builder.and_(side, wanted)
        packed = floats.call("x86.avx512.mask.compress", values, floats.zero, chosen)
        size = builder.ctpop(builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), I64))
        floats.store(builder.gep(target, [end]), packed, floats.first_lanes(size))


def _deal_one_by_one(
    builder: Any, target: Any, ends: list[Any], source: Any, mask: Any, count: Any
) -> None:
    bits = builder.zext(builder.bitcast(mask, ir.IntType(LANES)), I64)
    lefts = cgutils.alloca_once_value(builder, I64(0))
    with cgutils.for_range(builder, count) as loop:
        bit, before = builder.and_(builder.lshr(bits, loop.index), I64(1)), builder.load(lefts)
        right = builder.add(ends[1], builder.sub(loop.index, before))
        # Arithmetic, since LLVM may turn a selection into a branch that is hard to predict.
        shift = builder.mul(bit, builder.sub(builder.add(ends[0], before), right))
        value = builder.load(builder.gep(source, [loop.index]))
        builder.store(value, builder.gep(target, [builder.add(right, shift)]))
        builder.store(builder.add(before, bit), lefts)


def _reduction(name: str, description: str) -> Any:
    def reduce(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = call_llvm(
                builder, f"llvm.vector.reduce.{name}.v{LANES}i32", *args, returns=I32
            )
            return builder.sext(result, I64)

        return types.int64(_WHOLES), generate

    reduce.__doc__ = description
    return instruction(reduce)


lowest = _reduction("smin", "Return the smallest lane.")
highest = _reduction("smax", "Return the largest lane.")


def _operand(kind: Any) -> Any:
    return kind if kind == _WHOLES else types.int64


def _define(function: Callable[..., Any], method: str, *comparison: str) -> None:
    class _Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            if _WHOLES not in args:
                return None
            return (_MASK if comparison else _WHOLES)(*map(_operand, args))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, method)(*comparison, *(_spread(builder, arg) for arg in args))

    infer_global(function, types.Function(_Typing))
    for kinds in (_Wholes, _Wholes), (_Wholes, types.Integer), (types.Integer, _Wholes):
        lower_builtin(function, *kinds)(generate)


for _name, _method in ("add", "add"), ("sub", "sub"), ("mul", "mul"), ("rshift", "ashr"):
    _define(getattr(operator, _name), _method)
for _name, _symbol in ("lt", "<"), ("le", "<="), ("gt", ">"), ("eq", "=="):
    _define(getattr(operator, _name), "icmp_signed", _symbol)
