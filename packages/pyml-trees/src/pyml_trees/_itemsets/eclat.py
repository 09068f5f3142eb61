"""Eclat (Zaki): the baskets of a set are the intersection of those of two sibling sets.

They are bitsets, packed anew over the baskets of a prefix so that they stay short. Where nearly
all bits would be zero they are lists instead, and one pass finds all intersections.
"""

import numpy as np

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.bits import count_ones, lowest_one
from pyml_array.machine.pointers import Pointer, advance
from pyml_trees._itemsets.frames import (
    BASKETS,
    COUNT,
    END,
    ENTRY,
    ITEM,
    PLACE,
    SIZE,
    WORDS,
    Space,
    add_entry,
    clear_tally,
    count_extensions,
    deliver,
    entry_at,
    skips_an_item,
)
from pyml_trees._itemsets.walk import CLOSURE, COUNTS, PRUNED, Task, Walker, walk

_WORDS_PER_BASKET = 128  # so many words are intersected in the time that one basket is scanned


@kernel
def eclat(task: Task, walker: Walker) -> bool:
    return walk(_expand_by_intersection, task, walker)


@subroutine
def _expand_by_intersection(
    space: Space, frame: Pointer, length: int, child: Pointer, needs: int
) -> int:
    entry = entry_at(frame, frame[SIZE])
    place, item = entry[PLACE], entry[ITEM]
    count: int = entry[COUNT]
    words: int = frame[WORDS]
    work: int = 0
    intersects = words > 0 and frame[SIZE] * words < _WORDS_PER_BASKET * count
    if words > 0 and (needs == CLOSURE or not intersects):
        place = child[END] + ENTRY * frame[SIZE]  # behind the most entries that there can be
        if place + count > space.room:
            child[END] = place + count
            return work
        _unpack(space, frame, entry, advance(space.stack, place))
        work += words
    baskets = advance(space.stack, place)
    if needs == CLOSURE:
        work += count + length
        if skips_an_item(space, baskets, count, length):
            child[SIZE] = PRUNED
            return work
    if intersects:
        return work + _intersect(space, frame, entry, child)
    work += count + count_extensions(space, baskets, count, item, child)
    if needs != COUNTS and child[SIZE] > 0:
        child[END], child[BASKETS] = max(child[END], place + count), place
        if _suits_bitsets(child, count):
            _pack(space, baskets, count, item, child)
        else:
            deliver(space, baskets, count, item, child)
    return work


@subroutine
def _suits_bitsets(frame: Pointer, count: int) -> bool:
    """Compare the cost of intersecting all pairs of entries with that of scanning their lists."""
    listed = 0
    for index in range(frame[SIZE]):
        listed += entry_at(frame, index)[COUNT]
    pairs: float = frame[SIZE] * frame[SIZE] / 2
    return pairs * (count / 64 + 16) < _WORDS_PER_BASKET * listed


@subroutine
def _pack(space: Space, baskets: Pointer, count: int, item: int, frame: Pointer) -> None:
    """Give each entry a bit for each of `baskets`. Infrequent items share a spare first row."""
    items, offsets = space.items, space.tally
    words = frame[WORDS] = (count + 63) // 64
    first, size = frame[END], (frame[SIZE] + 1) * words
    frame[END] += size
    if frame[END] > space.room:
        return
    rows = advance(space.stack, first)
    for index in range(size):
        rows[index] = 0
    for index in range(frame[SIZE]):
        entry = entry_at(frame, index)
        offsets[entry[ITEM]] = (index + 1) * words
        entry[PLACE] = first + (index + 1) * words
    for index in range(count):
        column, bit = advance(rows, index >> 6), 1 << (index & 63)
        place = space.starts[baskets[index]]
        while items[place] < item:
            column[offsets[items[place]]] |= bit
            place += 1
    clear_tally(space, frame)


@subroutine
def _unpack(space: Space, frame: Pointer, entry: Pointer, baskets: Pointer) -> None:
    listed = 0
    for index in range(frame[WORDS]):
        word = space.stack[entry[PLACE] + index]
        while word:
            baskets[listed] = space.stack[frame[BASKETS] + 64 * index + lowest_one(np.uint64(word))]
            word &= word - 1
            listed += 1


@subroutine
def _intersect(space: Space, frame: Pointer, entry: Pointer, child: Pointer) -> int:
    """Enter the earlier siblings that have enough baskets in common with `entry`."""
    words, siblings = frame[WORDS], frame[SIZE]
    own, place = advance(space.stack, entry[PLACE]), child[END] + ENTRY * siblings
    child[WORDS], child[BASKETS] = words, frame[BASKETS]
    if place + siblings * words > space.room:
        child[END] = place + siblings * words
        return 0
    for index in range(siblings):
        sibling, count = entry_at(frame, index), 0
        other, common = advance(space.stack, sibling[PLACE]), advance(space.stack, place)
        for word in range(words):
            count += count_ones(np.uint64(own[word] & other[word]))
        if count >= space.min_count:
            for word in range(words):
                common[word] = own[word] & other[word]
            entry_at(child, child[SIZE])[PLACE] = place
            add_entry(child, sibling[ITEM], count)
            place += words
    child[END] = place
    work: int = siblings * (words // 4 + 2)
    return work
