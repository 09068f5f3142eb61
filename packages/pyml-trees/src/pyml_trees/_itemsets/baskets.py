"""The one form of input that all searches take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.memory import require_memory
from pyml_trees._itemsets.slices import SLICE, until_done

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
MOST_INDICES = 2**31 - 1


class Lists(NamedTuple):
    """Lists of numbers, of which list `i` is `values[starts[i]:starts[i + 1]]`."""

    starts: Longs
    values: Ints


@dataclass(frozen=True)
class Purchases:
    """Which of `size` baskets holds which item.

    Attributes:
        names: The items. None stands for a missing value, which is no item.
        lists: Each basket's items, in any order and perhaps repeated. With `by_item`, each
            item's baskets, without repeats.
    """

    size: int
    names: Sequence[Any]
    lists: Lists
    by_item: bool = False


@dataclass(frozen=True)
class Baskets:
    """Baskets with only the frequent items, which are numbered from the commonest on.

    Attributes:
        contents: Each basket's items, in ascending order.
        holders: The baskets that hold item `i` are list `origins[i]` of these.
    """

    size: int
    min_count: int
    names: NDArray[np.object_]
    contents: Lists
    holders: Lists
    origins: Longs


def check_size(baskets: int, items: int) -> None:
    """Refuse input that is empty, or whose indices would not fit."""
    if baskets == 0:
        raise InputError("transactions holds no baskets")
    if max(baskets, items) > MOST_INDICES:
        raise InputError(f"transactions may have at most {MOST_INDICES:,} baskets and items")
    job = f"Indexing {baskets:,} baskets and {items:,} items"
    require_memory(48 * (baskets + items), job, "Leave out those that are empty.")


def frequent_part(purchases: Purchases, min_count: int) -> Baskets:
    """Keep the items that at least `min_count` baskets hold."""
    holders, names = purchases.lists, purchases.names
    if not purchases.by_item:
        holders = transposed(holders, np.arange(purchases.size), len(names))
    counts = np.diff(holders.starts)
    kept = [
        item for item in np.flatnonzero(counts >= min_count).tolist() if names[item] is not None
    ]
    try:  # names break ties, so that the form of the input has no say in the result's order
        kept = sorted(kept, key=names.__getitem__)
    except TypeError:
        kept = sorted(kept, key=lambda item: repr(names[item]))
    origins = np.array(kept, np.int64)[np.argsort(-counts[kept], kind="stable")]
    ranked = np.fromiter(map(names.__getitem__, origins.tolist()), object, len(origins))
    contents = transposed(holders, origins, purchases.size)
    return Baskets(purchases.size, min_count, ranked, contents, holders, origins)


def transposed(lists: Lists, chosen: Longs, width: int) -> Lists:
    """For each value below `width`, list the positions in `chosen` of the lists that hold it."""
    starts = np.zeros(width + 1, np.int64)
    latest = np.full(width, -1, np.int32)
    until_done(_deal, 0, len(chosen), *lists, chosen, latest, starts[1:], latest[:0])
    np.cumsum(starts, out=starts)
    positions = np.empty(starts[-1], np.int32)
    latest.fill(-1)
    until_done(_deal, 0, len(chosen), *lists, chosen, latest, starts[:-1].copy(), positions)
    return Lists(starts, positions)


@kernel
def _deal(
    start: int,
    stop: int,
    starts: Longs,
    values: Ints,
    chosen: Longs,
    latest: Ints,
    cursors: Longs,
    positions: Ints,
) -> int:
    """Advance each value's cursor once per list, and note the list unless `positions` is empty."""
    work = 0
    seen, cursor, noted = advance(latest, 0), advance(cursors, 0), advance(positions, 0)
    while start < stop and work < SLICE:
        first = starts[chosen[start]]
        own, length = advance(values, first), starts[chosen[start] + 1] - first
        for index in range(length):
            value = own[index]
            if seen[value] != start:
                seen[value] = start
                if len(positions):
                    noted[cursor[value]] = start
                cursor[value] += 1
        work += length + 1
        start += 1
    return start
