"""Sets of 512 bits inside kernels. LLVM splits them into whatever registers the host has."""

from typing import Any

from llvmlite import ir
from numba import types

from pyml_array.machine.emitter import I64
from pyml_array.machine.pointers import call_llvm, element_pointer, instruction
from pyml_array.machine.vector import Vector

WORDS = 8
_SET = Vector(types.uint64, WORDS)
_MACHINE_SET = ir.VectorType(I64, WORDS)


def _address(context: Any, builder: Any, kind: Any, words: Any, row: Any) -> Any:
    first = element_pointer(context, builder, kind, words, builder.mul(row, I64(WORDS)))
    return builder.bitcast(first, _MACHINE_SET.as_pointer())


@instruction
def read(typing: Any, words: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, words, *args), align=8)

    return _SET(words, types.int64), generate


@instruction
def write(typing: Any, words: Any, row: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, words, *args[:2]), align=8)

    return types.void(words, types.int64, _SET), generate


@instruction
def nothing(typing: Any) -> Any:
    return _SET(), lambda *_: ir.Constant(_MACHINE_SET, None)


@instruction
def union(typing: Any, some: Any, others: Any) -> Any:
    return _SET(_SET, _SET), lambda context, builder, signature, args: builder.or_(*args)


@instruction
def without(typing: Any, some: Any, others: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(args[0], builder.not_(args[1]))

    return _SET(_SET, _SET), generate


@instruction
def size(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counts = call_llvm(builder, f"llvm.ctpop.v{WORDS}i64", *args, returns=_MACHINE_SET)
        return call_llvm(builder, f"llvm.vector.reduce.add.v{WORDS}i64", counts, returns=I64)

    return types.int64(_SET), generate
