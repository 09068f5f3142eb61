"""Cutting data into parts, and mixing parts evenly. No row is lost or repeated."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, is_sparse
from pyml_array.parameters import flag, generator, whole
from pyml_data._sampling.dataset import Dataset, Indices, PerRow, grouped

_MOST_PARTS = 10_000_000


def fracture(
    fractions: int | Sequence[float],
    data: Any,
    *,
    weight: PerRow = None,
    shuffle: bool = False,
    random_state: Any = None,
) -> list[Any]:
    """Split data by a ratio. Each part keeps the order of its rows.

    Args:
        fractions: A number of equal parts, or each part's relative size, such as `[4, 1]`.
        data: A list, array, frame or sparse matrix, or a tuple or dict of them such as `(X, y)`.
        weight: Makes the parts' weights, not their lengths, follow the ratio. A value for each
            row, a function of the row, or a column's name.
        shuffle: Choose each part's rows at random, not as a stretch.
        random_state: The seed for that.

    >>> fracture([2, 3], range(10))
    [[0, 1, 2, 3], [4, 5, 6, 7, 8, 9]]
    """
    shares, rows = as_shares(fractions), Dataset(data)
    stratum = ordered(np.arange(rows.size), shuffler(shuffle, random_state))
    parts = part_numbers(shares, [stratum], rows.weights(weight))
    return [rows.take(own) for own in grouped(parts, len(shares))]


def stratify(data: Any, key: PerRow = None) -> list[Any]:
    """Return the rows of each class, in the order in which the classes first occur.

    `key` gives the class: a value for each row, a function of the row, or a column's name.

    >>> stratify(range(6), lambda n: n % 2)
    [[0, 2, 4], [1, 3, 5]]
    """
    rows = Dataset(data)
    return [rows.take(stratum) for stratum in rows.strata(key)]


def fracture_stratified(
    fractions: int | Sequence[float],
    data: Any,
    key: PerRow = None,
    *,
    weight: PerRow = None,
    shuffle: bool = False,
    random_state: Any = None,
) -> list[Any]:
    """Split each class by the ratio, as `fracture` does, so that all parts have the same mix.

    A part lists its rows class by class, or with `shuffle` in their original order.

    >>> fracture_stratified(2, range(10), lambda n: n % 2)
    [[0, 2, 1, 3], [4, 6, 8, 5, 7, 9]]
    """
    shares, rows, rng = as_shares(fractions), Dataset(data), shuffler(shuffle, random_state)
    strata = [ordered(stratum, rng) for stratum in rows.strata(key)]
    order = np.concatenate(strata) if strata and rng is None else np.arange(rows.size)
    parts = part_numbers(shares, strata, rows.weights(weight))
    return [rows.take(order[own]) for own in grouped(parts[order], len(shares))]


def spread_strata(data: Any, key: PerRow = None) -> Any:
    """Reorder the rows so that each class is spread evenly, and keeps its own order.

    >>> spread_strata([0, 2, 4, 1, 3, 5], lambda n: n % 2)
    [0, 1, 2, 3, 4, 5]
    """
    rows = Dataset(data)
    strata = rows.strata(key) or [np.arange(0)]
    return rows.take(np.concatenate(strata)[_interleaving([len(each) for each in strata])])


def zip_evenly(sequences: Sequence[Any]) -> Any:
    """Merge lists, arrays or frames into one, over which each of them is spread evenly.

    >>> zip_evenly([[0, 2, 4], [1, 3]])
    [0, 1, 2, 3, 4]
    """
    parts = [Dataset(each, "each of sequences") for each in sequences]
    return Dataset(_concatenated(parts)).take(_interleaving([part.size for part in parts]))


def as_shares(fractions: Any) -> NDArray[np.float64]:
    """Return the relative size of each part."""
    if isinstance(fractions, Integral):
        return np.ones(whole(fractions, "fractions", 1, _MOST_PARTS))
    if (listed := as_array(fractions, "fractions")).ndim == 1:
        shares = as_floats(listed, "fractions").astype(np.float64)
        if shares.any() and shares.min() >= 0:
            return shares
    raise InputError(
        "fractions comes first, and must be a number of parts or their relative sizes such as "
        f"[4, 1], none negative and not all 0; got {fractions!r:.60}"
    )


def part_numbers(
    shares: NDArray[np.float64], strata: Sequence[Indices], weights: NDArray[np.float64]
) -> NDArray[Any]:
    """Lay each stratum's rows end to end, and give a row to the part in which its middle lies.

    Once rounding has left a part a whole row short or over, the next strata's cuts make up for it.
    """
    numbers = np.arange(len(shares), dtype=np.min_scalar_type(len(shares)))
    parts, shares = np.zeros(len(weights), numbers.dtype), shares / shares.max()
    last, owed = np.flatnonzero(shares)[-1], np.zeros(len(shares))
    for rows in filter(len, strata):
        given = weights[rows]
        own = given if given.any() else np.ones(len(rows))
        total = own.sum()
        unit, fair = total / len(own), shares * (total / shares.sum())
        wanted = fair
        if np.abs(owed).max() >= unit:
            wanted = np.floor(fair / unit)
            neediest = np.argsort(wanted - (fair + owed) / unit, kind="stable")
            wanted[neediest[shares[neediest] > 0][: len(rows) - int(wanted.sum())]] += 1
        ends, middles = np.cumsum(wanted), np.cumsum(own) - own / 2
        # The margin keeps rounding from deciding about a row that lies exactly on a cut.
        cuts = np.searchsorted(middles, ends / ends[-1] * total * (1 - 1e-14))
        cuts[last:] = len(rows)
        parts[rows] = places = np.repeat(numbers, np.diff(cuts, prepend=0))
        if own is given and len(strata) > 1:
            owed += fair - np.bincount(places, own, len(shares))
    return parts


def shuffler(shuffle: bool, random_state: Any) -> np.random.Generator | None:
    if flag(shuffle, "shuffle"):
        return generator(random_state)
    if random_state is not None:
        raise InputError("random_state has no effect without shuffle=True")
    return None


def ordered(rows: Indices, rng: np.random.Generator | None) -> Indices:
    return rows if rng is None else rng.permutation(rows)


def _interleaving(lengths: list[int]) -> Indices:
    """Return the order that spreads stretches of these lengths; the shorter wins a tie."""
    sizes = np.array(lengths, np.int64)
    size = np.repeat(sizes, sizes)
    rank = np.arange(len(size)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.lexsort((size, (rank + 1) / (size + 1)))


def _concatenated(parts: list[Dataset]) -> Any:
    first = parts[0].data if parts else []
    try:
        if hasattr(first, "iloc"):
            import pandas as pd

            if len({frozenset(getattr(part.data, "columns", ())) for part in parts}) > 1:
                raise ValueError("their columns differ")
            return pd.concat([part.data for part in parts])
        if hasattr(first, "columns"):
            import narwhals

            return narwhals.concat([narwhals.from_native(part.data) for part in parts]).to_native()
        if isinstance(first, np.ndarray):
            return np.concatenate([part.data for part in parts])
        if is_sparse(first):
            from scipy.sparse import vstack

            return vstack([part.data for part in parts])
    except Exception as error:  # each library of frames has its own class for a mismatch
        raise InputError(f"the sequences can't be joined: {error}") from None
    joined = [row for part in parts for row in part]
    return tuple(joined) if isinstance(first, tuple) and not parts[0].parts else joined
