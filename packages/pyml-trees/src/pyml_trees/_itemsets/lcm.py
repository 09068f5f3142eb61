"""LCM (Uno, Kiyomi and Arimura): occurrence deliver, and prefix-preserving closure extension.

One pass over a set's baskets counts all its extensions, and another hands each its baskets. A set
whose closure has another prefix is dropped, so each closed set is reached once, with no look-up.
"""

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance
from pyml_trees._itemsets.frames import (
    COUNT,
    ITEM,
    PLACE,
    SIZE,
    Space,
    count_extensions,
    deliver,
    entry_at,
    skips_an_item,
)
from pyml_trees._itemsets.walk import CLOSURE, COUNTS, PRUNED, Task, Walker, walk


@kernel
def lcm(task: Task, walker: Walker) -> bool:
    return walk(_expand_by_delivery, task, walker)


@subroutine
def _expand_by_delivery(
    space: Space, frame: Pointer, length: int, child: Pointer, needs: int
) -> int:
    entry = entry_at(frame, frame[SIZE])
    baskets, count, item = advance(space.stack, entry[PLACE]), entry[COUNT], entry[ITEM]
    work: int = count + length
    if needs == CLOSURE and skips_an_item(space, baskets, count, length):
        child[SIZE] = PRUNED
        return work
    work += count_extensions(space, baskets, count, item, child)
    if needs != COUNTS and child[SIZE] > 0:
        deliver(space, baskets, count, item, child)
    return work
