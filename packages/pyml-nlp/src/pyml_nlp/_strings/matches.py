"""The most similar choices for each query, without a matrix of all pairs."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import inlined, kernel
from pyml_array.memory import require_memory
from pyml_array.parameters import real, whole
from pyml_nlp._strings.distances import farthest, similarity
from pyml_nlp._strings.packing import as_list, is_lcs, pack, require_texts
from pyml_nlp._strings.tiles import SIDE, Tile, each_tile

_KEPT = np.dtype([("similarity", np.float64), ("distance", np.int64), ("position", np.int64)])
_NOBODY = 2**62  # a position that loses every tie
_BYTES_PER_MATCH = 300


class StringMatch(NamedTuple):
    """A choice, how near it is to the query, and its position among the choices."""

    choice: str
    similarity: float
    distance: int
    position: int


@overload
def best_matches(
    queries: str, choices: Iterable[str], limit: int = ..., **options: Any
) -> list[StringMatch]: ...
@overload
def best_matches(
    queries: Iterable[str], choices: Iterable[str], limit: int = ..., **options: Any
) -> list[list[StringMatch]]: ...
def best_matches(  # type: ignore[misc]
    queries: str | Iterable[str],
    choices: Iterable[str],
    limit: int = 5,
    *,
    metric: str = "levenshtein",
    min_similarity: float = 0.0,
    max_distance: int | None = None,
    processor: Callable[[str], str] | None = None,
) -> list[StringMatch] | list[list[StringMatch]]:
    """Return up to `limit` choices for a query, most similar first; or a list for each of many.

    Of equally similar choices, the earlier comes first. Both thresholds are inclusive.
    `processor`, such as `str.casefold`, is applied to all strings before they are compared.

    >>> best_matches("appel", ["maple", "apple", "appeal"], limit=1)
    [StringMatch(choice='appeal', similarity=0.8333333333333334, distance=1, position=2)]
    """
    lcs, floor = is_lcs(metric), real(min_similarity, "min_similarity", 0, 1, "[]")
    reach = _NOBODY if max_distance is None else whole(max_distance, "max_distance", 0)
    asked = [queries] if isinstance(queries, str) else as_list(queries, "queries")
    choices = as_list(choices, "choices")
    shape = len(asked), min(whole(limit, "limit", 1), len(choices))
    require_memory(shape[0] * shape[1] * _BYTES_PER_MATCH, "keeping the matches", "Lower limit.")
    rows = pack(_processed(asked, "queries", processor), "queries")
    columns = pack(_processed(choices, "choices", processor), "choices")
    heaps = np.full(shape, np.array((floor, 0, _NOBODY), _KEPT))
    locks = [threading.Lock() for _ in range(0, len(asked), SIDE)]

    def keep(tile: Tile) -> None:
        lengths = rows.lengths[tile.rows], columns.lengths[tile.columns]
        with locks[tile.rows.start // SIDE]:
            _keep_best(tile.distances, tile.columns, *lengths, lcs, reach, heaps[tile.rows])

    each_tile(rows, columns, lcs, keep)
    order = np.lexsort((heaps["position"], -heaps["similarity"]))
    found = [
        [StringMatch(choices[kept[2]], *kept) for kept in row if kept[2] != _NOBODY]
        for row in np.take_along_axis(heaps, order, 1).tolist()
    ]
    return found[0] if isinstance(queries, str) else found


def _processed(strings: list[Any], name: str, processor: Any) -> list[Any]:
    if processor is None:
        return strings
    if not callable(processor):
        raise InputError(f"processor must be a function of a string, got {processor!r}")
    require_texts(strings, name)
    results = list(map(processor, strings))
    require_texts(results, f"what processor returns for {name}")
    return results


@kernel
def _keep_best(
    tile: NDArray[np.int32],
    columns: NDArray[np.int64],
    row_lengths: NDArray[np.int32],
    column_lengths: NDArray[np.int32],
    lcs: bool,
    reach: int,
    heaps: NDArray[Any],
) -> None:
    """Offer a tile to each row's heap, which has the worst of its matches on top."""
    for i in range(len(tile)):
        heap, length = heaps[i], row_lengths[i]
        for start in range(0, len(columns), 64):
            distances, lengths = tile[i, start:], column_lengths[start : start + 64]
            # A vectorised test, generous enough for float32, rules out nearly all blocks.
            share, hopeful = np.float32(1.00001 - heap[0].similarity), False
            for j in range(len(lengths)):
                most = np.float32(np.int32(farthest(length, lengths[j], lcs)))
                hopeful |= bool(np.float32(distances[j]) <= share * most)
            for j in range(len(lengths) if hopeful else 0):
                value = similarity(distances[j], length, lengths[j], lcs)
                if _is_worse(heap[0], value, columns[start + j]) and distances[j] <= reach:
                    _replace_worst(heap, value, distances[j], columns[start + j])


@inlined
def _is_worse(kept: Any, value: float, position: int) -> Any:
    return kept.similarity < value or (kept.similarity == value and kept.position > position)


@inlined
def _replace_worst(heap: NDArray[Any], value: float, distance: int, position: int) -> None:
    hole = 0
    while 2 * hole + 1 < len(heap):
        child = 2 * hole + 1
        left = heap[child]
        if child + 1 < len(heap) and _is_worse(heap[child + 1], left.similarity, left.position):
            child += 1
        if not _is_worse(heap[child], value, position):
            break
        heap[hole], hole = heap[child], child
    heap[hole].similarity, heap[hole].distance, heap[hole].position = value, distance, position
