"""All pairs of two lists of strings, cut into tiles that fit the cache and take little time."""

import threading
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import aligned_zeros, round_up
from pyml_array.progress import progress
from pyml_array.threads import parallel_for, threads_for
from pyml_nlp._strings import panels
from pyml_nlp._strings.packing import Packed
from pyml_nlp._strings.pairs import CELLS_PER_CALL, long_distance, short_distances
from pyml_nlp._text.spans import offsets_of

SIDE = 512  # no tile's rows cross a multiple of this
_CELLS_PER_TILE = 2**33  # of the dynamic program; some hundredths of a second
_CELLS_PER_THREAD = 2**25
_MOST_TABLE_BYTES = 2**26
_FEW_FROM = 512  # characters, from which a lone pair uses vectors well


class Tile(NamedTuple):
    """`distances[i, j]` is from row `rows.start + i` to column `columns[j]`; it may be wider."""

    rows: slice
    columns: NDArray[np.int64]
    distances: NDArray[np.int32]


def each_tile(
    rows: Packed,
    columns: Packed,
    lcs: bool,
    use: Callable[[Tile], None],
    upper: bool = False,
    bounds: tuple[int, float] = panels.UNBOUNDED,
) -> None:
    """Call `use` for each tile, from several threads and in any order.

    With `upper`, tiles that lie wholly below the diagonal are left out. For `bounds`, see
    `panels.measure`.
    """
    if not len(rows.lengths) or not len(columns.lengths):
        return
    codes = 1 + int(max(rows.codes.max(initial=0), columns.codes.max(initial=0)))
    alphabet = _alphabet_size(columns, codes, int(columns.lengths.max()))
    longest = _longest_in_panels(columns.lengths, alphabet, int(rows.lengths.max()))
    height = min(SIDE, len(rows.lengths))
    width = min(SIDE * min(SIDE // height, 32), len(columns.lengths))
    work = offsets_of(rows.lengths.astype(np.int64) + panels.BITS)
    jobs, cells = [], 0
    for group in _groups(columns.lengths, width, longest, int(rows.lengths.max())):
        count = int(group.max()) + 1 if upper else len(rows.lengths)
        weight = int(columns.lengths[group].max(initial=1)) * round_up(len(group), panels.LANES)
        cuts = _cut_points(work[: count + 1], _CELLS_PER_TILE // weight, height)
        jobs += [(slice(*ends), group) for ends in pairwise(cuts)]
        cells += weight * int(work[count])
    mine = threading.local()

    def run(index: int) -> None:
        block, group = jobs[index]
        if not hasattr(mine, "tile"):
            mine.scratch = panels.new_scratch(codes, alphabet, longest)
            # The spare columns keep the rows from competing for the same few sets of the cache.
            mine.tile = aligned_zeros((height, round_up(width, panels.LANES) + 16), np.int32)
        texts, patterns = rows.part(block), columns.part(group)
        distances = mine.tile[: len(texts.lengths)]
        if patterns.lengths[0] <= longest:
            panels.measure(texts, patterns, lcs, bounds, mine.scratch, distances)
        else:
            distances[:, 0] = paired(texts, patterns.part([0] * len(distances)), lcs)
        use(Tile(block, group, distances))
        advance(1)

    # A pair that is too long for one call must stay on the thread that hears Ctrl-C.
    is_brief = int(rows.lengths.max()) * int(columns.lengths.max()) < 8 * CELLS_PER_CALL
    with progress(len(jobs), "comparing", "tiles") as advance:
        parallel_for(len(jobs), run, threads_for(cells, _CELLS_PER_THREAD) if is_brief else 1)


def paired(a: Packed, b: Packed, lcs: bool) -> NDArray[np.int32]:
    """Return the distance between the strings in each place of two lists."""
    distances = np.empty(len(a.lengths), np.int32)
    cells = (a.lengths.astype(np.int64) + 64) * (b.lengths + 64)
    is_long = cells > CELLS_PER_CALL
    for index in np.flatnonzero(is_long).tolist():
        distances[index] = long_distance(a.string(index), b.string(index), lcs)
    if is_long.any():
        distances[~is_long] = paired(a.part(~is_long), b.part(~is_long), lcs)
        return distances
    work = offsets_of(cells)
    total = int(work[-1])
    pieces = round_up(1 + total // 2**28, threads_for(total, _CELLS_PER_THREAD))
    blocks = [slice(*ends) for ends in pairwise(_cut_points(work, total // pieces, len(cells)))]

    def run(index: int) -> None:
        block = blocks[index]
        short_distances(a.part(block), b.part(block), lcs, distances[block])

    parallel_for(len(blocks), run)
    return distances


def _cut_points(work: NDArray[np.int64], budget: int, most: int) -> list[int]:
    """Cut items at each multiple of `most` and to suit `budget`, given the work before each."""
    cuts = [0]
    while (start := cuts[-1]) < len(work) - 1:
        affordable = int(work.searchsorted(work[start] + budget, "right")) - 1
        cuts.append(max(start + 1, min(affordable, start + most - start % most)))
    return cuts


def _alphabet_size(columns: Packed, codes: int, longest: int) -> int:
    """Return a bound on the number of distinct characters, and count them only if it matters."""
    if panels.table_bytes(codes, longest) < 2**22:
        return codes
    present = np.zeros(codes, np.bool_)
    present[columns.codes] = True
    return int(np.count_nonzero(present))


def _longest_in_panels(lengths: NDArray[np.int32], alphabet: int, longest_text: int) -> int:
    """Return the length beyond which a panel is too empty, too large, or too slow for one text."""
    longest = int(lengths.max())
    if np.count_nonzero(lengths > _FEW_FROM) < panels.LANES // 4:
        longest = min(longest, _FEW_FROM)
    longest = min(longest, 4 * _CELLS_PER_TILE // (panels.LANES * max(longest_text, 1)))
    while panels.table_bytes(alphabet, longest) > _MOST_TABLE_BYTES:
        longest = longest * 3 // 4
    return longest


def _groups(
    lengths: NDArray[np.int32], width: int, longest: int, longest_text: int
) -> list[NDArray[np.int64]]:
    """Return the columns of each tile: neighbours, in order of their number of words.

    A column that is too long for a panel is a group of its own.
    """
    groups: list[NDArray[np.int64]] = []
    most = max(1, 4 * _CELLS_PER_TILE // (panels.LANES * max(longest * longest_text, 1)))
    step = most * panels.LANES
    for start in range(0, len(lengths), width):
        own = lengths[start : start + width]
        words = np.minimum((own + (panels.BITS - 1)) // panels.BITS, 2**15).astype(np.uint16)
        (alone,) = (own > longest).nonzero()
        words[alone] = 2**15 + 1
        order = start + words.argsort(kind="stable")[: len(own) - len(alone)]
        groups += [order[first : first + step] for first in range(0, len(order), step)]
        groups += list(start + alone[:, None])
    return groups
