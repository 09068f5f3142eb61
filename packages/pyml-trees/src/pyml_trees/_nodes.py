"""How a tree lies in memory, and how kernels write one.

A node is 16 bytes: `value`, `test` and `link`. A split's children are `link` and `link + 1`, and
its `test` is the column, shifted left to make room for three flags:

- Without `BY_CATEGORY`, numbers above `value` go right.
- With it, the listed categories go to the side that missing values don't. They are the bits of
  `value` or, with `IN_POOL`, a sorted list that starts at `pool[value]`.

A leaf links to itself and has the column -1, where walks keep -inf, so a row that has arrived
stays. It adds `value` to the tree's output. With `IN_POOL`, it adds to several outputs, which are
listed at `pool[value]` and followed by their values. Each list in the pool starts with its length.
"""

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import Pointer, advance, recast

NODE = np.dtype([("value", "f8"), ("test", "i4"), ("link", "i4")])
MISSING_RIGHT, BY_CATEGORY, IN_POOL = 1, 2, 4
FLAG_BITS = 3
LEAF = -1 << FLAG_BITS
MOST_ROWS, MOST_COLUMNS, MOST_TREES = 2**28, 2**27, 10**7
INLINE_CATEGORIES = 64
TEST, LINK = 2, 3  # in 32-bit words from a node's start


@inlined
def write_node(nodes: Pointer, node: int, value: float, test: int, link: int) -> None:
    nodes[2 * node] = value
    words = recast(nodes, np.int32)
    words[4 * node + TEST], words[4 * node + LINK] = test, link


@inlined
def between(low: float, high: float) -> float:
    """Return the threshold that parts two values: midway, unless no float lies between them."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@subroutine
def write_category_split(
    nodes: Pointer, node: int, test: int, link: int, pool: Pointer, at: int
) -> int:
    """Split by the categories that were just listed at `pool[at]`, and return the pool's size."""
    count = int(pool[at])
    listed = advance(pool, at + 1)
    sort_along(listed, listed, count)
    if count and listed[count - 1] >= INLINE_CATEGORIES:
        write_node(nodes, node, float(at), test | BY_CATEGORY | IN_POOL, link)
        return at + 1 + count
    write_node(nodes, node, 0.0, test | BY_CATEGORY, link)
    for index in range(count):
        recast(nodes, np.int64)[2 * node] |= 1 << int(listed[index])
    return at


@subroutine
def sort_along(keys: Pointer, items: Pointer, count: int) -> None:
    """Sort `items` by `keys` in place, and equal keys by item. Both may be the same memory."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:  # Shell's sort: short, and with no memory of its own
        for start in range(gap, count):
            key, item, at = keys[start], items[start], start
            while at >= gap and (
                keys[at - gap] > key or (keys[at - gap] == key and items[at - gap] > item)
            ):
                keys[at], items[at] = keys[at - gap], items[at - gap]
                at -= gap
            keys[at], items[at] = key, item
        gap //= 3
