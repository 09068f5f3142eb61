"""Instructions for threads that share work inside a kernel, and the floating-point mode."""

import os
from typing import Any

from numba import types
from numba.core import cgutils

from pyml_array.machine.emitter import I32
from pyml_array.machine.host import IS_X86
from pyml_array.machine.pointers import call_llvm, element_pointer, instruction

FLUSH_DENORMALS = 0x9FC0  # x86's default mode, with denormal operands and results taken as zero


@instruction
def atomic_read(typing: Any, cells: Any, index: Any) -> Any:
    """Return `cells[index]`, and see all that its last writer had written before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(element_pointer(context, builder, cells, *args), "acquire", 8)

    return types.int64(cells, types.int64), generate


@instruction
def atomic_increment(typing: Any, cells: Any, index: Any) -> Any:
    """Add 1 to `cells[index]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = element_pointer(context, builder, cells, *args)
        builder.atomic_rmw("add", cell, args[1].type(1), "acq_rel")

    return types.void(cells, types.int64), generate


@instruction
def atomic_claim(typing: Any, cells: Any, index: Any, ticket: Any) -> Any:
    """Add 1 to `cells[index]` if it equals `ticket`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = element_pointer(context, builder, cells, *args[:2])
        following = builder.add(args[2], args[2].type(1))
        outcome = builder.cmpxchg(cell, args[2], following, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(cells, types.int64, types.int64), generate


@instruction
def pause(typing: Any) -> Any:
    """Tell the processor that this thread is waiting in a loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse2.pause")

    return types.void(), generate


@instruction
def yield_core(typing: Any) -> Any:
    """Let another thread have this core."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call_llvm(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", returns=I32)

    return types.void(), generate


@instruction
def swap_float_mode(typing: Any, mode: Any) -> Any:
    """Set this thread's floating-point mode and return the old one. Only x86 has need of it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old, new = (cgutils.alloca_once_value(builder, args[0]) for _ in range(2))
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse.stmxcsr", builder.bitcast(old, cgutils.voidptr_t))
            call_llvm(builder, "llvm.x86.sse.ldmxcsr", builder.bitcast(new, cgutils.voidptr_t))
        return builder.load(old)

    return types.uint32(types.uint32), generate
