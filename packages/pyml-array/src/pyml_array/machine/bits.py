"""Counting the bits of a 64-bit word, each in one instruction."""

from typing import Any

from numba import types
from numba.core import cgutils

from pyml_array.machine.pointers import instruction


@instruction
def count_ones(typing: Any, word: Any) -> Any:
    """Return how many bits of `word` are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), generate


@instruction
def lowest_one(typing: Any, word: Any) -> Any:
    """Return the position of the lowest bit that is set, or 64 if none is."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.uint64), generate
