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
from pyml_nlp._strings.packing import Packed, as_list, is_lcs, pack, require_texts
from pyml_nlp._strings.panels import UNBOUNDED
from pyml_nlp._strings.small import encoded, small_tile
from pyml_nlp._strings.tiles import SIDE, Tile, each_tile

_KEPT = np.dtype([("similarity", "f8"), ("distance", "i8"), ("position", "i8"), ("query", "i8")])
_NOBODY = 2**62  # a position that loses every tie
_BYTES_PER_MATCH = 300
_new = tuple.__new__  # twice as quick as a named tuple's own


class StringMatch(NamedTuple):
    """A choice, how near it is to the query, and its position among the choices."""

    choice: str
    similarity: float
    distance: int
    position: int


@overload
def best_matches(
    queries: str, choices: Iterable[str], limit: int | None = ..., **options: Any
) -> list[StringMatch]: ...
@overload
def best_matches(
    queries: Iterable[str], choices: Iterable[str], limit: int | None = ..., **options: Any
) -> list[list[StringMatch]]: ...
def best_matches(  # type: ignore[misc]
    queries: str | Iterable[str],
    choices: Iterable[str],
    limit: int | None = 5,
    *,
    metric: str = "levenshtein",
    min_similarity: float = 0.0,
    max_distance: int | None = None,
    processor: Callable[[str], str] | None = None,
) -> list[StringMatch] | list[list[StringMatch]]:
    """Return up to `limit` choices for a query, most similar first; or a list for each of many.

    Of equally similar choices, the earlier comes first. Both thresholds are inclusive, and
    `limit=None` keeps all that pass them.
    `processor`, such as `str.casefold`, is applied to all strings before they are compared.

    >>> best_matches("appel", ["maple", "apple", "appeal"], limit=1)
    [StringMatch(choice='appeal', similarity=0.8333333333333334, distance=1, position=2)]
    """
    lcs, floor = is_lcs(metric), min_similarity
    if floor.__class__ is not float or not 0 <= floor <= 1:  # the full checks take microseconds
        floor = real(floor, "min_similarity", 0, 1, "[]")
    if limit.__class__ is not int or limit < 1:
        limit = _NOBODY if limit is None else whole(limit, "limit", 1)
    reach = _NOBODY if max_distance is None else whole(max_distance, "max_distance", 0)
    is_one = isinstance(queries, str)
    asked: list[Any] = (
        [queries] if is_one else as_list(queries, "queries", "a string or a list of strings")
    )
    offered = asked if choices is queries and not is_one else as_list(choices, "choices")
    rows, columns = asked, offered
    if processor is not None:
        rows = _processed(asked, "queries", processor)
        columns = _processed(offered, "choices", processor)
    found: list[list[StringMatch]] = [[] for _ in asked]
    kept: Any = None
    limit = min(limit, len(offered))
    if data := encoded(rows, columns, len(rows) * len(columns)):
        kept = np.empty((len(rows), limit), _KEPT)
        count = _small_search(data, len(columns), lcs, floor, reach, kept)
        kept = kept.ravel()[:count] if count >= 0 else None
    if kept is None:
        kept = _search(pack(rows, "queries"), pack(columns, "choices"), lcs, floor, reach, limit)
    for value, distance, position, query in kept.tolist():
        found[query].append(_new(StringMatch, (offered[position], value, distance, position)))
    return found[0] if is_one else found


def _search(
    rows: Packed, columns: Packed, lcs: bool, floor: float, reach: int, limit: int
) -> NDArray[Any]:
    """Return the matches, in which each query's are in order."""
    count, keeps_all = len(rows.lengths), limit == len(columns.lengths)
    bounds, places = (reach, floor / (2 - floor) if lcs else floor), None
    if bounds == UNBOUNDED:
        _require_room(count * limit * _BYTES_PER_MATCH)
    elif count:
        places = _within(rows.lengths, columns.lengths, *bounds)
        columns = columns.part(places)
    shape = count, 0 if keeps_all else limit
    _require_room(shape[0] * shape[1] * 2 * _KEPT.itemsize)
    heaps = np.full(shape, np.array((floor, 0, _NOBODY, 0), _KEPT))
    locks = [threading.Lock() for _ in range(0, count, SIDE)]
    parts, total, adding = [np.empty(0, _KEPT)], 0, threading.Lock()

    def use(tile: Tile) -> None:
        nonlocal total
        positions = tile.columns if places is None else places[tile.columns]
        lengths = rows.lengths[tile.rows], columns.lengths[tile.columns]
        if not keeps_all:
            with locks[tile.rows.start // SIDE]:
                _keep_best(tile.distances, positions, *lengths, lcs, reach, heaps[tile.rows])
            return
        part = _passing(tile.distances, positions, *lengths, lcs, floor, reach)
        part["query"] += tile.rows.start
        with adding:
            parts.append(part)
            total += len(part)
        _require_room(total * _BYTES_PER_MATCH)

    each_tile(rows, columns, lcs, use, bounds=bounds)
    if keeps_all:
        kept = np.concatenate(parts)
        return kept[np.lexsort((kept["position"], -kept["similarity"], kept["query"]))]
    kept = heaps.ravel()[: _sort_heaps(heaps)]
    _require_room(len(kept) * _BYTES_PER_MATCH)
    return kept


def _require_room(size: int) -> None:
    way_out = "Use a small limit, or limit=None and a strict threshold."
    require_memory(size, "keeping the matches", way_out)


def _within(
    queries: NDArray[np.int32], lengths: NDArray[np.int32], reach: int, ratio: float
) -> NDArray[np.int64]:
    """Return the choices whose lengths may suit a query, shortest first, so panels are alike."""
    shortest, longest = int(queries.min()), int(queries.max())
    is_near = (lengths >= max(shortest - reach, shortest * ratio - 1)) & (
        lengths <= min(longest + reach, longest / max(ratio, 1e-12) + 1)
    )
    places = np.flatnonzero(is_near)
    return places[np.minimum(lengths[places], 2**16 - 1).astype(np.uint16).argsort(kind="stable")]


def _processed(strings: list[Any], name: str, processor: Any) -> list[Any]:
    if not callable(processor):
        raise InputError(f"processor must be a function of a string, got {processor!r}")
    require_texts(strings, name)
    results = list(map(processor, strings))
    require_texts(results, f"what processor returns for {name}")
    return results


@kernel
def _small_search(
    data: bytes, columns: int, lcs: bool, floor: float, reach: int, heaps: NDArray[Any]
) -> int:
    """Return what `_sort_heaps` does, or -1 if the strings don't suit `small_tile`."""
    rows = len(heaps)
    tile, row_lengths, lengths = small_tile(data, rows, columns, lcs)
    if not len(tile):
        return -1
    for row in range(rows):
        for kept in heaps[row]:
            kept.similarity, kept.position = floor, _NOBODY
    _keep_best(tile, np.arange(columns), row_lengths, lengths, lcs, reach, heaps)
    return _sort_heaps(heaps)


@kernel
def _sort_heaps(heaps: NDArray[Any]) -> int:
    """Move all matches to the front, by query and then best first. Returns how many there are."""
    flat, count = heaps.reshape(heaps.size), 0
    for row in range(len(heaps)):
        heap = heaps[row]
        for last in range(len(heap) - 1, 0, -1):
            value, distance, position = (
                heap[last].similarity,
                heap[last].distance,
                heap[last].position,
            )
            heap[last] = heap[0]
            _replace_worst(heap[:last], value, distance, position)
        for kept in heap:
            if kept.position != _NOBODY:
                flat[count] = kept
                flat[count].query = row
                count += 1
    return count


@kernel
def _passing(
    tile: NDArray[np.int32],
    columns: NDArray[np.int64],
    row_lengths: NDArray[np.int32],
    column_lengths: NDArray[np.int32],
    lcs: bool,
    floor: float,
    reach: int,
) -> NDArray[Any]:
    """Return every pair of a tile that passes both thresholds."""
    found, count = np.empty(len(tile) * len(columns), _KEPT), 0
    for i in range(len(tile)):
        for start in range(0, len(columns), 64):
            distances, lengths = tile[i, start:], column_lengths[start : start + 64]
            if not _is_hopeful(distances, row_lengths[i], lengths, lcs, floor, reach):
                continue
            for j in range(len(lengths)):
                value = similarity(distances[j], row_lengths[i], lengths[j], lcs)
                if value >= floor and distances[j] <= reach:
                    kept, count = found[count], count + 1
                    kept.similarity, kept.distance = value, distances[j]
                    kept.position, kept.query = columns[start + j], i
    return found[:count].copy()


@inlined
def _is_hopeful(
    distances: Any, length: Any, lengths: Any, lcs: bool, floor: float, reach: int
) -> bool:
    """A vectorised test, generous enough for float32, which rules out nearly all blocks."""
    share, far, hopeful = np.float32(1.00001 - floor), np.float32(reach), False
    for j in range(len(lengths)):
        most, distance = (
            np.float32(np.int32(farthest(length, lengths[j], lcs))),
            np.float32(distances[j]),
        )
        hopeful |= bool(distance <= share * most) & bool(distance <= far)
    return hopeful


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
            hopeful = _is_hopeful(distances, length, lengths, lcs, heap[0].similarity, reach)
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
