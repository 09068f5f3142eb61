"""FP-growth (Han, Pei and Yin): a set's baskets are merged into a tree of their common prefixes.

An entry's PLACE heads the chain of its item's nodes. The paths above them, weighted by their
counts, make the next tree. Each item's first tree comes straight from its baskets, so that no tree
of all baskets is ever held.
"""

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance
from pyml_trees._itemsets.frames import (
    COUNT,
    END,
    ITEM,
    PLACE,
    SIZE,
    Space,
    clear_tally,
    count_extensions,
    entry_at,
    take_tally,
)
from pyml_trees._itemsets.walk import COUNTS, Task, Walker, walk

_PARENT, _NEXT, _NODE = 2, 3, 4  # a node starts with ITEM and COUNT; 0 is the root, and no node
_MIX = 0x2545F4914F6CDD1D


@kernel
def fp_growth(task: Task, walker: Walker) -> bool:
    return walk(_expand_by_tree, task, walker)


@subroutine
def _expand_by_tree(space: Space, frame: Pointer, length: int, child: Pointer, needs: int) -> int:
    stack, entry = space.stack, entry_at(frame, frame[SIZE])
    baskets = advance(stack, entry[PLACE])
    if length == 1:
        read = count_extensions(space, baskets, entry[COUNT], entry[ITEM], child)
    else:
        read = _count_above(space, frame, child)
    work: int = 4 * read + entry[COUNT] + frame[SIZE]
    if needs == COUNTS or child[SIZE] == 0:
        return work
    # While the tree grows, a hash table behind it finds a node by its parent and item.
    slots = 2
    while slots < 2 * read:
        slots *= 2
    first_slot = child[END] + _NODE * read
    if first_slot + slots > space.room:
        child[END] = first_slot + slots
        return work
    table = advance(stack, first_slot)
    for slot in range(slots):
        table[slot] = 0
    for index in range(child[SIZE]):
        entry_at(child, index)[PLACE] = 0
        space.tally[entry_at(child, index)[ITEM]] = index + 1
    path = advance(space.path, length)
    if length == 1:
        for index in range(entry[COUNT]):
            items, size = advance(space.items, space.starts[baskets[index]]), 0
            while items[size] < entry[ITEM]:
                size += 1
            for position in range(size):
                path[position] = items[size - 1 - position]
            _insert(space, child, table, slots, path, size, 1)
    else:
        node = entry[PLACE]
        while node:
            above, size = stack[node + _PARENT], 0
            while above:
                path[size], above = stack[above + ITEM], stack[above + _PARENT]
                size += 1
            _insert(space, child, table, slots, path, size, stack[node + COUNT])
            node = stack[node + _NEXT]
    clear_tally(space, child)
    return work


@subroutine
def _count_above(space: Space, frame: Pointer, child: Pointer) -> int:
    """Enter the items that are frequent above the current item's nodes; return the nodes read."""
    stack, node, read = space.stack, entry_at(frame, frame[SIZE])[PLACE], 0
    while node:
        above = stack[node + _PARENT]
        while above:
            space.tally[stack[above + ITEM]] += stack[node + COUNT]
            above = stack[above + _PARENT]
            read += 1
        node = stack[node + _NEXT]
    for index in range(frame[SIZE]):
        take_tally(space, child, entry_at(frame, index)[ITEM])
    return read


@subroutine
def _insert(
    space: Space, tree: Pointer, table: Pointer, slots: int, path: Pointer, size: int, weight: int
) -> None:
    """Add the frequent items of `path`, the last one nearest to the root."""
    stack, parent = space.stack, 0
    for position in range(size - 1, -1, -1):
        item = path[position]
        if not space.tally[item]:
            continue
        slot = (((parent * _MIX + item) * _MIX) >> 32) & (slots - 1)
        node = table[slot]
        while node != 0 and (stack[node + _PARENT] != parent or stack[node + ITEM] != item):
            slot = (slot + 1) & (slots - 1)
            node = table[slot]
        if not node:
            node = table[slot] = tree[END]
            tree[END] += _NODE
            entry = entry_at(tree, space.tally[item] - 1)
            stack[node + ITEM], stack[node + COUNT], stack[node + _PARENT] = item, 0, parent
            stack[node + _NEXT], entry[PLACE] = entry[PLACE], node
        stack[node + COUNT] += weight
        parent = node
