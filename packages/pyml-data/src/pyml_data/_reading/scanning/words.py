"""Instructions that treat many bytes of text at once. None of them checks bounds."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from pyml_array.jit import inlined
from pyml_array.machine.emitter import I32, I64
from pyml_array.machine.pointers import element_pointer, instruction

STRETCH = 64  # bytes; one for each bit of a word


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    start = element_pointer(context, builder, signature.args[0], *args[:2])
    return builder.bitcast(start, kind.as_pointer())


@inlined
def first_bits(count: int) -> Any:
    """Return a word whose lowest bits are set, so many or all."""
    one = np.uint64(1)
    return ~np.uint64(0) if count >= STRETCH else (one << np.uint64(count)) - one


@instruction
def word_at(typing: Any, text: Any, index: Any) -> Any:
    """Return the eight bytes from `index` on, with the first as the lowest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, I64), align=1)

    return types.uint64(text, types.int64), generate


@instruction
def put_word(typing: Any, text: Any, index: Any, word: Any) -> Any:
    """Write eight bytes from `index` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, I64), align=1)

    return types.void(text, types.int64, types.uint64), generate


@instruction
def places_of(typing: Any, text: Any, index: Any, byte: Any) -> Any:
    """Return a bit for each of the `STRETCH` bytes from `index` on, set if it equals `byte`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(args[2].type, STRETCH)
        found = builder.load(_address(context, builder, signature, args, kind), align=1)
        wanted = builder.insert_element(kind(None), args[2], I32(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(I32, STRETCH)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), I64)

    return types.uint64(text, types.int64, types.uint8), generate


@instruction
def high_product(typing: Any, first: Any, second: Any) -> Any:
    """Return the upper half of the 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in args))
        return builder.trunc(builder.lshr(product, wide(64)), I64)

    return types.uint64(types.uint64, types.uint64), generate


@instruction
def leading_zeros(typing: Any, word: Any) -> Any:
    """Return how many bits stand above the highest that is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate
