"""Validation splits that don't flatter a model.

Rows are shuffled, and three optional arrays of one value per row shape the split:

- `strata`: each class gets its share of the test rows, and always keeps a row in training.
- `groups`: no group has rows on both sides.
- `times`: every test row is later than every training row, and `strata` plays no part. With
  `groups` too, the late rows of a group that began during training are on neither side.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyml_array.errors import InputError
from pyml_array.targets import coded

Indices = NDArray[np.int64]
Split = tuple[Indices, Indices]


def holdout(
    n_rows: int,
    fraction: float,
    rng: np.random.Generator,
    *,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Split:
    """Return ascending training and test indices, with about `fraction` of the rows for testing.

    >>> holdout(5, 0.4, np.random.default_rng(0), times=[3, 9, 1, 7, 2])
    (array([0, 2, 4]), array([1, 3]))
    """
    if not 0 < fraction < 1:
        raise InputError(f"the share of rows to hold out must be between 0 and 1, got {fraction}")
    if n_rows < 2:
        raise InputError(f"can't hold out rows: that takes at least 2, and there are {n_rows}")
    if times is not None:
        return next(_forward_splits(n_rows, np.array([1 - fraction]), groups, times))
    if groups is None:
        return _holdout_rows(n_rows, fraction, rng, strata)
    group, label = _shuffled_groups(n_rows, groups, rng), _classes(n_rows, strata)
    sizes, stratum = np.bincount(group), _rarest_class(group, label)
    free = np.ones(len(sizes), dtype=bool)
    free[_largest(group, by=label)] = False
    if not free.any():
        raise _too_few(1, strata, groups)
    quota = _quotas(np.bincount(stratum, weights=sizes), fraction, rng)[stratum]
    candidates = np.flatnonzero(free & (sizes < 2 * quota))
    before = _running_totals(sizes[candidates], stratum[candidates])
    chosen = candidates[before + sizes[candidates] / 2 < quota[candidates]]
    held = np.zeros(len(sizes), dtype=bool)
    held[chosen if len(chosen) else np.argmin(np.where(free, sizes, n_rows))] = True
    return _split(~held[group], held[group])


def k_folds(
    n_rows: int,
    k: int,
    rng: np.random.Generator,
    *,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Iterator[Split]:
    """Return `k` pairs of training and test indices. No row is tested twice.

    Every row is tested, except those that a class needs in training. With `times`, the rows are
    cut into `k + 1` periods, and each but the first is tested after training on those before it.
    """
    if not 2 <= k <= n_rows:
        raise InputError(f"the number of folds must be from 2 to the {n_rows} rows, got {k}")
    if times is not None:
        return _forward_splits(n_rows, np.arange(1, k + 1) / (k + 1), groups, times)
    group, label = _shuffled_groups(n_rows, groups, rng), _classes(n_rows, strata)
    sizes = np.bincount(group)
    order = np.lexsort((-sizes, _rarest_class(group, label)))
    order = order[~np.isin(order, _confined(group, label, place=group))]
    fold = np.full(len(sizes), -1)
    fold[order] = np.arange(len(order)) % k
    if sizes.max() > sizes.min():  # the order by size leaves little to chance, so deal at random
        hands = rng.permuted(np.tile(np.arange(k), (len(order) // k, 1)), axis=1).ravel()
        fold[order[: len(hands)]] = hands
    fold[_confined(group, label, place=fold[group])] = -1
    if len(np.unique(fold[fold >= 0])) < k:
        raise _too_few(k, strata, groups)
    row_fold = fold[group]
    return (_split(row_fold != index, row_fold == index) for index in range(k))


def _holdout_rows(
    n_rows: int, fraction: float, rng: np.random.Generator, strata: ArrayLike | None
) -> Split:
    """Without groups, a few bytes per row suffice, which matters beside a narrow table."""
    if strata is None:
        order, sizes = np.arange(n_rows), np.array([n_rows])
    else:
        label = _codes(n_rows, strata, "strata")
        sizes = np.bincount(label)
        # NumPy sorts small integers by counting.
        order = np.argsort(label.astype(np.min_scalar_type(len(sizes))), kind="stable")
    if sizes.max() == 1:
        raise _too_few(1, strata, None)
    quotas = np.minimum(_quotas(sizes, fraction, rng), sizes - 1)
    if not quotas.any():
        quotas[sizes.argmax()] = 1
    held, ends = np.zeros(n_rows, dtype=bool), np.cumsum(sizes)
    for stratum in np.flatnonzero(quotas):
        rows = order[ends[stratum] - sizes[stratum] : ends[stratum]]
        rng.shuffle(rows)
        held[rows[: quotas[stratum]]] = True
    return _split(~held, held)


def _quotas(sizes: NDArray[Any], fraction: float, rng: np.random.Generator) -> Indices:
    # Rounding the running total gives many small classes their share between them.
    totals = np.floor(np.cumsum(sizes * fraction) + rng.random()).astype(np.int64)
    return np.asarray(np.diff(totals, prepend=0))


def _forward_splits(
    n_rows: int, shares: NDArray[Any], groups: ArrayLike | None, times: ArrayLike
) -> Iterator[Split]:
    """Cut the rows in time where about each of the ascending `shares` of them has begun."""
    values = np.asarray(times)
    if values.dtype.kind in "fMm" and np.isnan(values).any():
        raise InputError(f"times has no value at row {np.flatnonzero(np.isnan(values))[0]}")
    if groups is None and values.shape == (n_rows,) and _only_rises(values):
        starts = _nearest_cuts(np.arange(n_rows), shares * n_rows, "different times")
        ends = [*starts[1:], n_rows]
        return ((np.arange(a), np.arange(a, b)) for a, b in zip(starts, ends, strict=True))
    time = began = _codes(n_rows, values, "times")
    if groups is not None:
        group = _codes(n_rows, groups, "groups")
        began = time.max() - _largest(time.max() - time, by=group)[group]
    moments, counts = np.unique(began, return_counts=True)
    what = "different times" if groups is None else "different times at which a group begins"
    cuts = moments[_nearest_cuts(np.cumsum(counts) - counts, shares * n_rows, what)]
    periods = zip(cuts, [*cuts[1:], n_rows], strict=True)
    return (_split(time < start, (began >= start) & (time < end)) for start, end in periods)


def _only_rises(times: NDArray[Any]) -> bool:
    return times.dtype.kind in "iufMm" and bool((times[1:] > times[:-1]).all())


def _nearest_cuts(earlier: Indices, wanted: NDArray[Any], what: str) -> list[int]:
    """Return a moment for each wanted number of rows. `earlier` counts those before each moment."""
    if len(earlier) <= len(wanted):
        raise InputError(
            f"can't split forward in time: that takes {len(wanted) + 1} {what}, "
            f"and there are {len(earlier)}"
        )
    cuts = [0]
    for index, rows in enumerate(wanted.tolist()):
        above = min(max(1, int(earlier.searchsorted(math.ceil(rows)))), len(earlier) - 1)
        nearest = above - int(rows - earlier[above - 1] <= earlier[above] - rows)
        last = len(earlier) - (len(wanted) - index)  # leaves a moment for each later cut
        cuts.append(min(max(nearest, cuts[-1] + 1), last))
    return cuts[1:]


def _split(train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Split:
    return np.flatnonzero(train), np.flatnonzero(test)


def _codes(n_rows: int, values: ArrayLike, name: str) -> Indices:
    """Number the distinct values from 0, in ascending order."""
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise InputError(f"{name} needs one value for each of {n_rows} rows, got {array.shape}")
    if array.dtype.kind in "bi" and n_rows and int(array.max()) - int(array.min()) < 2**12:
        return coded(array)[1]
    try:
        # A search takes a third of the inverse's memory, but is slow once it leaves the cache.
        if array.dtype.kind in "biuf" and len(distinct := np.unique(array)) < 2**12:
            return np.searchsorted(distinct, array)
        return np.unique(array, return_inverse=True)[1]
    except TypeError as error:
        raise InputError(f"{name} mixes values that can't be compared: {error}") from None


def _classes(n_rows: int, strata: ArrayLike | None) -> Indices:
    return np.zeros(n_rows, np.int64) if strata is None else _codes(n_rows, strata, "strata")


def _shuffled_groups(n_rows: int, groups: ArrayLike | None, rng: np.random.Generator) -> Indices:
    """Number the groups in a random order. Without groups, each row is its own."""
    group = np.arange(n_rows) if groups is None else _codes(n_rows, groups, "groups")
    return rng.permutation(int(group.max()) + 1)[group]


def _largest(values: Indices, by: Indices) -> Indices:
    """Return the largest of the non-negative `values` for each code in `by`."""
    largest = np.zeros(by.max() + 1, np.int64)
    np.maximum.at(largest, by, values)
    return largest


def _rarest_class(group: Indices, label: Indices) -> Indices:
    """Return, for each group, a number that stands for the rarest class among its rows."""
    rarity = np.argsort(np.argsort(-np.bincount(label), kind="stable"))
    return _largest(rarity[label], by=group)


def _confined(group: Indices, label: Indices, place: Indices) -> Indices:
    """Return one group of each class whose rows are all in the same `place`."""
    last = _largest(group, by=label)
    home = np.empty(group.max() + 1, np.int64)
    home[group] = place
    elsewhere = np.bincount(label, weights=place != home[last][label])
    return last[np.flatnonzero(elsewhere == 0)]


def _running_totals(sizes: Indices, stratum: Indices) -> Indices:
    """Return the total size of the earlier groups in the same stratum."""
    order = np.argsort(stratum, kind="stable")
    before = np.cumsum(sizes[order]) - sizes[order]
    totals = np.empty_like(before)
    totals[order] = before - before[np.searchsorted(stratum[order], stratum[order])]
    return totals


def _too_few(parts: int, strata: ArrayLike | None, groups: ArrayLike | None) -> InputError:
    return InputError(
        f"can't {'hold out rows' if parts == 1 else f'make {parts} folds'}: there are too few "
        + ("rows" if groups is None else "groups")
        + ("" if strata is None else " to keep one of each class in training")
    )
