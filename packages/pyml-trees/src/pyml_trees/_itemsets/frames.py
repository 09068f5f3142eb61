"""The stack of a depth-first search, in one array of integers.

A frame lists the items that extend one itemset to a frequent one. It is a header, then an entry
for each item in ascending order, then whatever the algorithm keeps of each entry's baskets.
"""

from typing import NamedTuple

from pyml_array.jit import subroutine
from pyml_array.machine.pointers import Pointer, advance, prefetch
from pyml_trees._itemsets.trie import find

# The header. Entries from FLOOR up to SIZE are still to be visited, the last one first. WORDS and
# BASKETS describe bitsets: their length, and the place of the list of baskets that they refer to.
PREVIOUS, END, SIZE, FLOOR, WORDS, BASKETS, HEADER = range(7)
# An entry. PLACE is where in the stack its baskets are described.
ITEM, COUNT, PLACE, ENTRY = range(4)


class Space(NamedTuple):
    """What a search works with.

    Attributes:
        starts, items: The contents of the baskets.
        room: The highest END of a frame. Behind it there is always space for a frame's entries.
        tally: A number for each item, all zero between steps.
        path: The items of the current set, rarest first.
    """

    starts: Pointer
    items: Pointer
    stack: Pointer
    room: int
    tally: Pointer
    path: Pointer
    min_count: int


@subroutine
def entry_at(frame: Pointer, index: int) -> Pointer:
    return advance(frame, HEADER + ENTRY * index)


@subroutine
def add_entry(frame: Pointer, item: int, count: int) -> None:
    entry = entry_at(frame, frame[SIZE])
    entry[ITEM], entry[COUNT] = item, count
    frame[SIZE] += 1
    frame[END] += ENTRY


@subroutine
def take_tally(space: Space, frame: Pointer, item: int) -> None:
    """Clear an item's tally, and give it an entry if it is frequent."""
    if space.tally[item] >= space.min_count:
        add_entry(frame, item, space.tally[item])
    space.tally[item] = 0


@subroutine
def clear_tally(space: Space, frame: Pointer) -> None:
    for index in range(frame[SIZE]):
        space.tally[entry_at(frame, index)[ITEM]] = 0


@subroutine
def count_extensions(space: Space, baskets: Pointer, count: int, item: int, frame: Pointer) -> int:
    """Enter the items below `item` that are frequent in `baskets`, and return how many were read.

    All of the baskets hold `item`, so it ends each scan.
    """
    starts, items, tally, read = space.starts, space.items, space.tally, 0
    for index in range(count):
        if index + 16 < count:
            prefetch(starts, baskets[index + 16])
            prefetch(items, starts[baskets[index + 8]])
        first = place = starts[baskets[index]]
        while items[place] < item:
            tally[items[place]] += 1
            place += 1
        read += place - first
    if item <= 8 * read:
        for other in range(item):
            take_tally(space, frame, other)
        return read
    for index in range(count):  # a sweep over all items would cost more than the count did
        place = starts[baskets[index]]
        while items[place] < item:
            take_tally(space, frame, items[place] + 0)  # as int64, to compile it only once
            place += 1
    _sort_entries(frame)
    return read


@subroutine
def _sort_entries(frame: Pointer) -> None:
    """Shell's sort."""
    gap = frame[SIZE]
    while gap > 1:
        gap = gap // 3 + 1
        for last in range(gap, frame[SIZE]):
            for index in range(last, gap - 1, -gap):
                low, high = entry_at(frame, index - gap), entry_at(frame, index)
                if low[ITEM] < high[ITEM]:
                    break
                low[ITEM], high[ITEM] = high[ITEM], low[ITEM]
                low[COUNT], high[COUNT] = high[COUNT], low[COUNT]


@subroutine
def deliver(space: Space, baskets: Pointer, count: int, item: int, frame: Pointer) -> None:
    """Give each entry the list of those `baskets` that hold its item, all in one pass."""
    items, cursors = space.items, space.tally
    for index in range(frame[SIZE]):
        entry = entry_at(frame, index)
        entry[PLACE] = cursors[entry[ITEM]] = frame[END]
        frame[END] += entry[COUNT]
    for index in range(count if frame[END] <= space.room else 0):
        place = space.starts[baskets[index]]
        while items[place] < item:
            if cursors[items[place]]:
                space.stack[cursors[items[place]]] = baskets[index]
                cursors[items[place]] += 1
            place += 1
    clear_tally(space, frame)


@subroutine
def skips_an_item(space: Space, baskets: Pointer, count: int, length: int) -> bool:
    """Return whether all `baskets` hold an item that the current set has passed over.

    Only commoner items are ever added, so then no closed set begins with this one.
    """
    starts, items = space.starts, space.items
    place, matched = starts[baskets[0] + 1], 0
    while matched < length:
        place -= 1
        if items[place] == space.path[matched]:
            matched += 1
            continue
        for index in range(1, count):
            if find(items, starts[baskets[index]], starts[baskets[index] + 1], items[place]) < 0:
                break
        else:
            return True
    return False
