"""Raw pointers inside kernels: making them, moving them, and calling through them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pyml_array.machine.emitter import I32

Pointer = Any  # numba's CPointer, which kernels index like an array
widened: Any = np.int64  # in a kernel, `int` would leave a 32-bit number as it is


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`: kernels call the result without the first argument."""
    return cast(Callable[..., Any], intrinsic(definition))


def element_pointer(context: Any, builder: Any, kind: Any, source: Any, index: Any) -> Any:
    """Emit the address of an element of a pointer or a contiguous array."""
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError(f"a kernel needs a contiguous array here, got {kind}")
        source = context.make_array(kind)(context, builder, source).data
    return builder.gep(source, [index])


def call_llvm(builder: Any, name: str, *args: Any, returns: Any = None) -> Any:
    """Emit a call of an LLVM intrinsic or a C library function."""
    signature = ir.FunctionType(returns or ir.VoidType(), [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def emit_prefetch(builder: Any, address: Any) -> None:
    """Emit a hint to fetch memory for reading. Any address is safe."""
    address = builder.bitcast(address, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", address, I32(0), I32(3), I32(1))


@instruction
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    """Return the integer `address` as a pointer to `dtype`."""
    kind = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(types.int64, dtype), generate


@instruction
def advance(typing: Any, source: Any, count: Any) -> Any:
    """Return a pointer to element `count` of a pointer or a contiguous array.

    It keeps no array alive: numba frees one that a kernel made as soon as its name is last used.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return element_pointer(context, builder, source, *args)

    return types.CPointer(source.dtype)(source, types.int64), generate


@instruction
def unpacked(typing: Any, record: Any) -> Any:
    """Return a named tuple with a pointer in place of each array, which is cheaper to hand on."""
    fields = [
        types.CPointer(field.dtype) if isinstance(field, types.Array) else field for field in record
    ]
    kind = types.BaseTuple.from_types(fields, record.instance_class)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            element_pointer(context, builder, field, value, I32(0))
            if isinstance(field, types.Array)
            else value
            for field, value in zip(record, cgutils.unpack_tuple(builder, args[0]), strict=True)
        ]
        return context.make_tuple(builder, kind, values)

    return kind(record), generate


@instruction
def recast(typing: Any, source: Any, dtype: Any) -> Any:
    """Return a pointer that reads the memory of a pointer or a contiguous array as `dtype`."""
    kind = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = element_pointer(context, builder, source, args[0], I32(0))
        return builder.bitcast(start, context.get_value_type(kind))

    return kind(source, dtype), generate


@instruction
def prefetch(typing: Any, source: Any, index: Any) -> Any:
    """Start to fetch `source[index]` into the cache. The index may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit_prefetch(builder, element_pointer(context, builder, source, *args))

    return types.void(source, types.int64), generate


@instruction
def invoke(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the C function at `address`, which takes two pointers and returns nothing."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args[1:]])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.void(types.int64, first, second), generate
