"""The depth-first walk that Eclat, LCM and FP-growth share. It can stop and resume at any set.

An algorithm is a subroutine `expand(space, frame, length, child, needs)`. The current set has
`length` items, the last from entry `frame[SIZE]`. `expand` enters the set's frequent extensions in
the empty frame `child`, and returns the work done. If it lacks room, it only sets `child[END]`.
"""

from typing import Any, NamedTuple

from pyml_array.jit import subroutine
from pyml_array.machine.control import atomic_claim, atomic_read
from pyml_array.machine.pointers import Pointer, advance
from pyml_trees._itemsets.baskets import Ints, Longs
from pyml_trees._itemsets.frames import (
    COUNT,
    END,
    ENTRY,
    FLOOR,
    HEADER,
    ITEM,
    PLACE,
    PREVIOUS,
    SIZE,
    WORDS,
    Space,
    entry_at,
)
from pyml_trees._itemsets.slices import SLICE

# What `expand` is asked for: counts alone, their baskets too, or also the test for closedness.
COUNTS, FRAME, CLOSURE = range(3)
PRUNED = -1  # the SIZE of the frame of a set that fails that test
# A walker's state. LENGTH is 0 between two roots; NEEDED is the stack size that it asks for.
PLACE_OF_FRAME, LENGTH, RECORDED, NEEDED, STATE = range(5)


class Task(NamedTuple):
    """What all walkers share. `claimed[0]` is how many items they have taken as roots."""

    starts: Longs
    items: Ints
    holder_starts: Longs
    holders: Ints
    origins: Longs
    claimed: Longs
    min_count: int
    max_length: int
    closed: bool


class Walker(NamedTuple):
    """One thread's memory.

    Attributes:
        records: Length, last item and count of each set visited. A negative count marks one that
            only leads to closed sets.
    """

    state: Longs
    stack: Longs
    tally: Longs
    path: Longs
    records: Ints


@subroutine
def walk(expand: Any, task: Task, walker: Walker) -> bool:
    """Visit sets until a slice of work is done or an array is full. Return whether any are left."""
    state, stack = advance(walker.state, 0), advance(walker.stack, 0)
    records, capacity = advance(walker.records, 0), len(walker.records)
    margin = HEADER + ENTRY * len(task.origins)
    space = Space(
        advance(task.starts, 0),
        advance(task.items, 0),
        stack,
        len(walker.stack) - margin,
        advance(walker.tally, 0),
        advance(walker.path, 0),
        task.min_count,
    )
    work = 0
    while work < SLICE and state[RECORDED] < capacity:
        if state[LENGTH] == 0:
            if not _claim_root(task, stack):
                return False
            state[LENGTH] = 1
        length, frame = state[LENGTH], advance(stack, state[PLACE_OF_FRAME])
        if frame[SIZE] <= frame[FLOOR]:
            state[PLACE_OF_FRAME], state[LENGTH] = frame[PREVIOUS], length - 1
            continue
        frame[SIZE] -= 1
        entry, child = entry_at(frame, frame[SIZE]), advance(stack, frame[END])
        child[PREVIOUS], child[END] = state[PLACE_OF_FRAME], frame[END] + HEADER
        child[SIZE] = child[FLOOR] = child[WORDS] = 0
        space.path[length - 1] = entry[ITEM]
        work += 8
        if task.closed or (length < task.max_length and (frame[SIZE] > 0 or length == 1)):
            needs = CLOSURE if task.closed else FRAME if length + 1 < task.max_length else COUNTS
            work += expand(space, frame, length, child, needs)
            if child[END] > space.room:
                frame[SIZE] += 1
                state[NEEDED] = child[END] + margin
                break
        if child[SIZE] == PRUNED:
            continue
        leads_on = task.closed and _narrow_to_closure(child, entry[COUNT])
        record = advance(records, 3 * state[RECORDED])
        record[0], record[1] = length, entry[ITEM]
        record[2] = -entry[COUNT] if leads_on else entry[COUNT]
        state[RECORDED] += 1
        if child[SIZE] > 0 and length < task.max_length:
            state[PLACE_OF_FRAME], state[LENGTH] = frame[END], length + 1
    return True


@subroutine
def _claim_root(task: Task, frame: Pointer) -> bool:
    """Make a frame of the rarest item that no walker has had, with the list of its baskets."""
    claimed = atomic_read(task.claimed, 0)
    while not atomic_claim(task.claimed, 0, claimed):
        claimed = atomic_read(task.claimed, 0)
    item = len(task.origins) - 1 - claimed
    if item < 0:
        return False
    first = task.holder_starts[task.origins[item]]
    count = task.holder_starts[task.origins[item] + 1] - first
    entry, holders = advance(frame, HEADER), advance(task.holders, first)
    entry[ITEM], entry[COUNT], entry[PLACE] = item, count, HEADER + ENTRY
    for index in range(count):
        entry[ENTRY + index] = holders[index]
    frame[PREVIOUS] = frame[FLOOR] = frame[WORDS] = 0
    frame[SIZE], frame[END] = 1, HEADER + ENTRY + count
    return True


@subroutine
def _narrow_to_closure(frame: Pointer, count: int) -> bool:
    """If an item is in all `count` baskets, skip the extensions that would pass over it."""
    for index in range(frame[SIZE] - 1, -1, -1):
        if entry_at(frame, index)[COUNT] == count:
            frame[FLOOR] = index
            return True
    return False
