"""A kernel type for vectors of whole numbers that are used as bits, with `& | ^ + - ~`."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from pyml_array.machine.emitter import I32, I64, Emitter
from pyml_array.machine.pointers import call_llvm, element_pointer, instruction


class Words(types.Type):  # type: ignore[misc]
    """`lanes` unsigned integers of `bits` bits, in as many registers as they need.

    If they are `joined`, `plus` and `shifted` treat them as one long word, lowest lane first.
    """

    def __init__(self, bits: int, lanes: int, joined: bool = False) -> None:
        self.bits, self.lanes, self.joined = bits, lanes, joined and lanes > 1
        super().__init__(f"Words({bits}, {lanes}, {self.joined})")

    def machine_type(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), self.lanes)

    def constant(self, value: int) -> Any:
        return ir.Constant(self.machine_type(), [value] * self.lanes)

    def call(self, builder: Any, name: str, *args: Any) -> Any:
        full_name = f"llvm.{name}.v{self.lanes}i{self.bits}"
        return call_llvm(builder, full_name, *args, returns=self.machine_type())

    def last_bit(self, builder: Any, value: Any, kind: Any) -> Any:
        last = builder.extract_element(value, I32(self.lanes - 1))
        return builder.zext(builder.icmp_signed("<", last, last.type(0)), kind)


@register_model(Words)
class _WordsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Words) -> None:
        super().__init__(manager, kind, kind.machine_type())


@instruction
def filled(typing: Any, kind: Any, value: Any) -> Any:
    """Return `value` in every lane of `kind`; -1 sets all bits."""
    words = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.trunc(args[1], ir.IntType(words.bits))
        return Emitter(builder, words.bits, words.lanes).splat(word)

    return words(kind, types.int64), generate


@instruction
def read(typing: Any, kind: Any, source: Any, start: Any) -> Any:
    """Return the words that begin at element `start` of a contiguous array."""
    words = kind.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = element_pointer(context, builder, source, args[1], args[2])
        return builder.load(builder.bitcast(place, words.machine_type().as_pointer()), align=4)

    return words(kind, source, types.int64), generate


@instruction
def write(typing: Any, target: Any, start: Any, value: Any) -> Any:
    """Undo `read`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = element_pointer(context, builder, target, args[0], args[1])
        builder.store(args[2], builder.bitcast(place, args[2].type.as_pointer()), align=4)

    return types.void(target, types.int64, value), generate


@instruction
def plus(typing: Any, a: Any, b: Any, carry: Any) -> Any:
    """Return the sum of `a`, `b` and the top bit of `carry`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = builder.add(args[0], args[1])
        if not a.joined:
            return builder.add(total, builder.lshr(args[2], a.constant(a.bits - 1)))
        # With a bit for each lane, one more addition shows how far the carries run.
        mask = ir.IntType(a.lanes)
        overflows = builder.icmp_unsigned("<", total, args[0])
        full = builder.bitcast(builder.icmp_unsigned("==", total, a.constant(-1)), mask)
        moved = builder.shl(builder.bitcast(overflows, mask), mask(1))
        carried = builder.add(moved, builder.add(full, a.last_bit(builder, args[2], mask)))
        gains = builder.bitcast(builder.xor(carried, full), overflows.type)
        return builder.select(gains, builder.add(total, a.constant(1)), total)

    return a(a, b, carry), generate


@instruction
def shifted(typing: Any, value: Any, carry: Any) -> Any:
    """Return `value` shifted up by one bit, with the top bit of `carry` as its lowest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, below = args
        if value.joined:
            lanes = list(range(value.lanes - 1, 2 * value.lanes - 1))
            below = builder.shuffle_vector(below, words, ir.VectorType(I32, value.lanes)(lanes))
        return value.call(builder, "fshl", words, below, value.constant(1))

    return value(value, carry), generate


@instruction
def top_bit(typing: Any, value: Any) -> Any:
    """Return the highest bit of the last lane, as 0 or 1."""
    return types.int64(value), lambda _, builder, __, args: value.last_bit(builder, args[0], I64)


@instruction
def ones(typing: Any, value: Any) -> Any:
    """Return how many bits are set in each lane."""
    return value(value), lambda _, builder, __, args: value.call(builder, "ctpop", *args)


@instruction
def equal_lanes(typing: Any, a: Any, b: Any) -> Any:
    """Return a number with a bit for each of up to 64 lanes, set where `a` and `b` are equal."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_unsigned("==", *args), ir.IntType(a.lanes))
        return builder.zext(bits, I64)

    return types.int64(a, b), generate


@instruction
def lane_sum(typing: Any, value: Any) -> Any:
    """Return the sum of lanes of 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.vector.reduce.add.v{value.lanes}i64", *args, returns=I64)

    return types.int64(value), generate


def _define(function: Any, operation: str, operands: int) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return args[0](*args) if isinstance(args[0], Words) and len(set(args)) == 1 else None

    infer_global(function, types.Function(Typing))
    lower_builtin(function, *[Words] * operands)(
        lambda context, builder, signature, args: getattr(builder, operation)(*args)
    )


for _name in ("and_", "or_", "xor", "add", "sub"):
    _define(getattr(operator, _name), _name, 2)
_define(operator.invert, "not_", 1)
