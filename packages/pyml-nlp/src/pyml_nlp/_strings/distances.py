"""Levenshtein and LCS distance and similarity: for a pair, pairs in order, and all pairs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance
from pyml_array.memory import require_memory
from pyml_nlp._strings.packing import Packed, as_lists, code_points, is_lcs, pack, require_text
from pyml_nlp._strings.pairs import PADDING, long_distance, short_distance
from pyml_nlp._strings.panels import LANES
from pyml_nlp._strings.small import encoded, small_pairs, small_tile
from pyml_nlp._strings.tiles import Tile, each_tile, paired

_SHORT = 2**16  # characters in a pair that one call of a kernel may take
_WORTH_MIRRORING = 48  # mean length from which copying a distance is cheaper than measuring it


def levenshtein(a: str, b: str) -> int:
    """Return the fewest insertions, deletions and substitutions that turn `a` into `b`.

    >>> levenshtein("kitten", "sitting")
    3
    """
    return _distance(a, b, False)


def lcs_distance(a: str, b: str) -> int:
    """Return the fewest insertions and deletions that turn `a` into `b`.

    >>> lcs_distance("kitten", "sitting")
    5
    """
    return _distance(a, b, True)


def lcs_length(a: str, b: str) -> int:
    """Return the length of the longest common subsequence.

    >>> lcs_length("kitten", "sitting")
    4
    """
    distance = _distance(a, b, True)
    return (len(a) + len(b) - distance) // 2


def string_similarity(a: str, b: str, metric: str = "levenshtein") -> float:
    """Return 1 less the distance's share of the most that it could be; two empty strings give 1.

    That most is the longer length for "levenshtein", and the sum of the lengths for "lcs".

    >>> round(string_similarity("kitten", "sitting"), 4)
    0.5714
    """
    lcs = is_lcs(metric)
    return similarity(_distance(a, b, lcs), len(a), len(b), lcs)


def paired_distances(
    strings: Iterable[str], others: Iterable[str], metric: str = "levenshtein"
) -> NDArray[np.int32]:
    """Return the distance from each string to the one in the same place of `others`.

    >>> paired_distances(["flaw", "same"], ["lawn", "same"]).tolist()
    [2, 0]
    """
    lcs, (first, second) = is_lcs(metric), as_lists(strings, others)
    if len(first) != len(second):
        raise InputError(
            f"strings and others must be equally many, got {len(first):,} and {len(second):,}"
        )
    if data := encoded(first, second, len(first)):
        distances = np.empty(len(first), np.int32)
        if small_pairs(data, lcs, distances):
            return distances
    return paired(pack(first, "strings"), pack(second, "others"), lcs)


def distance_matrix(
    strings: Iterable[str], others: Iterable[str] | None = None, metric: str = "levenshtein"
) -> NDArray[np.int32]:
    """Return the distance from each of `strings` to each of `others`, or else to each other.

    `metric` is "levenshtein" or "lcs".

    >>> distance_matrix(["cat", "cart"], ["cat", "dog", ""]).tolist()
    [[0, 3, 3], [1, 4, 4]]
    """
    return _matrix(strings, others, is_lcs(metric), np.int32)


def similarity_matrix(
    strings: Iterable[str], others: Iterable[str] | None = None, metric: str = "levenshtein"
) -> NDArray[np.float64]:
    """Like `distance_matrix`, with the values of `string_similarity`."""
    return _matrix(strings, others, is_lcs(metric), np.float64)


@inlined
def farthest(length: int, other_length: int, lcs: bool) -> int:
    """Return the most that the distance of two such strings can be, but at least 1."""
    return max(length + other_length if lcs else max(length, other_length), 1)


@inlined
def similarity(distance: int, length: int, other_length: int, lcs: bool) -> float:
    """It is rounded only once, so that four fifths equals a threshold of 0.8."""
    most = farthest(length, other_length, lcs)
    return (most - distance) / most


def _distance(a: str, b: str, lcs: bool) -> int:
    if isinstance(a, str) and isinstance(b, str) and len(a) + len(b) < _SHORT:
        data = "".join((a, b, PADDING)).encode("utf-32", "surrogatepass")
        return short_distance(data, len(a), lcs)
    require_text(a, "a")
    require_text(b, "b")
    return long_distance(code_points(a), code_points(b), lcs)


def _matrix(strings: Any, others: Any, lcs: bool, dtype: Any) -> NDArray[Any]:
    first, second = as_lists(strings, strings if others is None else others)
    shape = len(first), len(second)
    # A few columns would leave most lanes of a panel empty.
    is_turned = 2 * shape[1] < min(LANES, shape[0])
    sides = (second, first) if is_turned else (first, second)
    if data := encoded(*sides, shape[0] * shape[1]):
        matrix = np.empty(shape, dtype)
        if _small_matrix(data, lcs, is_turned, dtype is not np.int32, matrix):
            return matrix
    require_memory(
        shape[0] * shape[1] * np.dtype(dtype).itemsize * (1 + is_turned),
        f"a matrix of {shape[0]:,} by {shape[1]:,} strings",
        "best_matches keeps only the nearest of each.",
    )
    rows = pack(first, "strings")
    columns = rows if second is first else pack(second, "others")
    if is_turned:
        return np.ascontiguousarray(_tiled_matrix(columns, rows, lcs, dtype).T)
    return _tiled_matrix(rows, columns, lcs, dtype)


@kernel
def _small_matrix(
    data: bytes, lcs: bool, is_turned: bool, scales: bool, matrix: NDArray[Any]
) -> bool:
    """Return False if the strings don't suit `small_tile`."""
    height, width = matrix.shape
    rows, columns = (width, height) if is_turned else (height, width)
    tile, row_lengths, lengths = small_tile(data, rows, columns, lcs)
    for i in range(len(tile)):
        target, stride = advance(matrix, i if is_turned else i * width), width if is_turned else 1
        if scales:
            for j in range(columns):
                target[j * stride] = similarity(tile[i, j], row_lengths[i], lengths[j], lcs)
        else:
            for j in range(columns):
                target[j * stride] = tile[i, j]
    return len(tile) > 0


def _tiled_matrix(rows: Packed, columns: Packed, lcs: bool, dtype: Any) -> NDArray[Any]:
    shape = len(rows.lengths), len(columns.lengths)
    matrix = np.empty(shape, dtype)
    mirrors = columns is rows and len(rows.codes) > _WORTH_MIRRORING * shape[0]

    def enter(tile: Tile) -> None:
        if dtype is np.int32:
            _enter_distances(tile.distances, tile.columns, matrix[tile.rows])
        else:
            lengths = rows.lengths[tile.rows], columns.lengths[tile.columns]
            _enter_similarities(tile.distances, tile.columns, *lengths, lcs, matrix[tile.rows])

    each_tile(rows, columns, lcs, enter, upper=mirrors)
    for start in range(0, shape[0], 256) if mirrors else ():
        block = slice(start, start + 256)
        matrix[block, :start] = matrix[:start, block].T
        corner = matrix[block, block]
        np.copyto(corner, corner.T, where=np.tri(len(corner), dtype=bool))
    return matrix


@kernel
def _enter_distances(
    tile: NDArray[np.int32], columns: NDArray[np.int64], matrix: NDArray[np.int32]
) -> None:
    is_in_order = True
    for j in range(len(columns)):
        is_in_order &= columns[j] == columns[0] + j
    for i in range(len(tile)):
        source, target = advance(tile, i * tile.shape[1]), advance(matrix, i * matrix.shape[1])
        if is_in_order:
            target = advance(target, columns[0])
            for j in range(len(columns)):
                target[j] = source[j]
        else:
            for j in range(len(columns)):
                target[columns[j]] = source[j]


@kernel
def _enter_similarities(
    tile: NDArray[np.int32],
    columns: NDArray[np.int64],
    row_lengths: NDArray[np.int32],
    column_lengths: NDArray[np.int32],
    lcs: bool,
    matrix: NDArray[np.float64],
) -> None:
    values = np.empty(len(columns))
    for i in range(len(tile)):
        for j in range(len(columns)):
            values[j] = similarity(tile[i, j], row_lengths[i], column_lengths[j], lcs)
        target = advance(matrix, i * matrix.shape[1])
        for j in range(len(columns)):
            target[columns[j]] = values[j]
