"""Random samples of rows."""

import math
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.memory import require_memory
from pyml_array.parameters import flag, generator, real, whole
from pyml_data._sampling.dataset import Dataset, Indices, PerRow, require_function
from pyml_data._sampling.jobs import resampled


def sample_from(
    ratio: float,
    data: Any,
    *,
    weight: PerRow = None,
    replacement: bool = False,
    random_state: Any = None,
) -> Any:
    """Return a random share of the rows, in random order; at least one unless `ratio` is 0.

    Args:
        ratio: The sample's size beside the data's. Above 1 needs `replacement`.
        data: A list, array, frame or sparse matrix, or a tuple or dict of them such as `(X, y)`.
        weight: Measures both sizes by weight: values, a function of the row, or a column's name.
            All rows stay equally likely.
        replacement: Whether a row may be drawn again.
        random_state: The seed.
    """
    rows = Dataset(data)
    return rows.take(next(_samples(rows, None, ratio, weight, replacement, random_state)))


def sample_stratified(
    ratio: float,
    data: Any,
    key: PerRow = None,
    *,
    weight: PerRow = None,
    replacement: bool = False,
    random_state: Any = None,
) -> Any:
    """Apply `sample_from` to each class, so that the sample has the same mix as the data.

    Each class gets at least one row, unless there are more classes than the sample has rows.
    """
    rows = Dataset(data)
    samples = _samples(rows, rows.strata(key), ratio, weight, replacement, random_state)
    return rows.take(next(samples))


def bootstrap(data: Any, n: int = 10, *, random_state: Any = None) -> list[Any]:
    """Return `n` samples, each of as many rows as the data, drawn with replacement."""
    rows, rng = Dataset(data), generator(random_state)
    return [rows.take(rng.integers(rows.size, size=rows.size)) for _ in range(whole(n, "n", 0))]


def bag(
    data: Any,
    function: Callable[[Any], Any],
    n: int | None = None,
    *,
    ratio: float = 1.0,
    key: PerRow = None,
    weight: PerRow = None,
    replacement: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Return `function(sample)` for each of `n` random samples; without `n`, an endless iterator.

    Samples are `sample_from`'s, or with `key` `sample_stratified`'s. `n_jobs` is as in
    `cross_validate`, and does not change them.
    """
    require_function(function, "function")
    rows = Dataset(data)
    strata = None if key is None else rows.strata(key)
    samples = _samples(rows, strata, ratio, weight, replacement, random_state)

    def on_sample(rows: Dataset, sample: Indices) -> Any:
        return function(rows.take(sample))

    if n is None:
        return map(on_sample, repeat(rows), samples)
    return resampled(on_sample, rows, zip(islice(samples, whole(n, "n", 0))), n, n_jobs)


def _samples(
    rows: Dataset,
    strata: list[Indices] | None,
    ratio: float,
    weight: PerRow,
    replacement: bool,
    random_state: Any,
) -> Iterator[Indices]:
    if flag(replacement, "replacement"):
        ratio = real(ratio, "ratio", 0, 2**32)
    else:
        ratio = real(ratio, "without replacement, ratio", 0, 1, "[]")
    job = f"a sample of {ratio * rows.size:,.0f} rows"
    require_memory(int(48 * ratio * rows.size), job, "Lower ratio.")
    weights, rng = rows.weights(weight), generator(random_state)
    groups = strata or [np.arange(rows.size)]
    sizes = np.array([len(group) for group in groups])
    least = int(ratio > 0 and len(groups) <= max(1, ratio * rows.size))

    def sample(_: None) -> Indices:
        drawn, owed = [], 0.0
        for index in np.lexsort((rng.random(len(groups)), sizes)) if len(groups) > 1 else [0]:
            own = weights[groups[index]]
            fair = ratio * own.sum()
            # Small classes go first, and what rounding gave them too much the later ones get less.
            target = fair + owed if abs(owed) * len(own) >= own.sum() > 0 else fair
            picks = _drawn(own, target / own.sum() if fair else ratio, replacement, least, rng)
            drawn.append(groups[index][picks])
            owed += fair - own[picks].sum()
        return drawn[0] if len(drawn) == 1 else rng.permutation(np.concatenate(drawn))

    return map(sample, repeat(None))


def _drawn(
    weights: NDArray[np.float64],
    ratio: float,
    replacement: bool,
    least: int,
    rng: np.random.Generator,
) -> Indices:
    """Draw positions until their weight is as near to the target as it gets."""
    size = len(weights)
    if not (size and (ratio > 0 or least)):
        return np.arange(0)
    weights = weights if weights.any() else np.ones(size)
    target = ratio * weights.sum()
    if replacement:
        order = rng.integers(size, size=max(1, math.ceil(ratio * size)))
        while weights[order].sum() < target:
            order = np.append(order, rng.integers(size, size=len(order)))
    else:
        order = rng.permutation(size)
    drawn = weights[order]
    middles = np.cumsum(drawn) - drawn / 2
    return order[: max(least, np.searchsorted(middles, target * (1 + 1e-14), side="right"))]
