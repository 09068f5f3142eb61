"""Rounded values, repeated rows and far gaps, none of which Gaussians can describe as they are."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml_cluster._distances.scaling import ROUNDING
from pyml_cluster._distances.tiles import Floats

Ints = NDArray[np.intp]
_CANCELLED = 1e-11  # of a column's quartile range; what a subtraction leaves of rounding
_FEWEST_LEVELS = 5
_OFF_GRID = 4  # times as many rows may lie between two neighbouring levels as on either
_FEWEST_DISTINCT = 10
_FEWEST_ISOLATED = 5
_SPIKE_SHARE, _SPIKE_TIMES = 0.05, 10  # of all rows, and of the usual number of copies
_FAR, _CLOSED = 1000, 100  # times the summed widths of the pieces that such gaps part
_CORE, _WIDEST = 0.8, 1e6  # the share of gaps that make the core, and a range in such cores


class _Levels(NamedTuple):
    """A column's values, rising, and how often each occurs. Those equal but for rounding are one.

    Attributes:
        values: The least of each level.
    """

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, column: Floats) -> Self:
        ordered = np.sort(column)
        low, high, quarter = ordered[:-1], ordered[1:], len(ordered) // 4
        slack = ROUNDING * np.abs(high) + _CANCELLED * (ordered[-1 - quarter] - ordered[quarter])
        with np.errstate(over="ignore"):
            is_cast = (low.astype(np.float32) == high) | (high.astype(np.float32) == low)
        starts = np.flatnonzero(np.r_[True, (high - low > slack) & ~is_cast])
        return cls(ordered[starts], np.diff(np.r_[starts, len(ordered)]))

    def codes(self, column: Floats) -> Ints:
        return self.values.searchsorted(column, side="right") - 1

    def step(self) -> float:
        """Return what most values were rounded to; 0 for none, or for as few values as a flag's."""
        repeated = np.flatnonzero(self.counts > 1)
        values, counts = self.values[repeated], self.counts[repeated]
        votes = np.minimum(counts[:-1], counts[1:]) - 1
        votes *= np.diff(repeated) - 1 <= _OFF_GRID * votes
        if not votes.any():
            return 0.0
        gaps = np.diff(values)
        order = np.argsort(gaps)
        step = gaps[order[votes[order].cumsum().searchsorted(votes.sum() / 2)]]
        places = (self.values - values[counts.argmax()]) / step
        on_grid = (self.counts > 1) | (np.abs(places - places.round()) < 1e-5)
        return float(step) if np.count_nonzero(on_grid) >= _FEWEST_LEVELS else 0.0


def unrounded(rows: Floats, rng: np.random.Generator) -> Floats:
    """Spread the repeated values of each rounded column evenly over one step.

    Otherwise each value could become a flat cluster of its own. Columns with very few values, such
    as flags, stay as they are.
    """
    spread = rows.copy()
    for column in spread.T:
        levels = _Levels.of(column)
        if step := levels.step():
            repeats = levels.counts[levels.codes(column)] > 1
            column += step * rng.uniform(-0.5, 0.5, len(column)) * repeats
    return spread


def without_copies(rows: Floats) -> tuple[Ints, Ints]:
    """Return the rows that count as evidence, and for every row the place of its stand-in there.

    A copy says nothing new, and would make its row look like a tight cluster. But equal rows are
    no copies where rounding explains them, which shows in rows one step away along each column.
    """
    everyone, described = np.arange(len(rows)), []
    for column in rows.T:
        described.append(_Levels.of(column))
        if len(described[-1].values) == len(rows):
            return everyone, everyone
    keys = np.zeros(len(rows), np.int64)
    for levels, column, stride in zip(described, rows.T, _strides(rows), strict=True):
        keys += levels.codes(column) * stride
    _, firsts, owners, counts = np.unique(keys, True, True, True)
    has_only_flags = all(len(levels.values) < _FEWEST_LEVELS for levels in described)
    if has_only_flags or not _FEWEST_DISTINCT <= len(counts) < len(rows):
        return everyone, everyone
    is_spike = counts >= max(_SPIKE_SHARE * len(rows), _SPIKE_TIMES * float(np.median(counts)))
    is_copied = ~(_surrounded(rows[firsts], described) | is_spike)
    copies = np.gcd.reduce(counts)
    if np.count_nonzero(is_copied) >= _FEWEST_ISOLATED:
        copies = np.median(counts[is_copied])
    allowed = np.where(is_copied, 1, np.maximum(np.round(counts / copies), 1))
    ranks = np.empty_like(everyone)
    ranks[np.argsort(owners, kind="stable")] = everyone - np.repeat(
        counts.cumsum() - counts, counts
    )
    is_kept = ranks < allowed[owners]
    places = is_kept.cumsum() - 1
    return everyone[is_kept], np.where(is_kept, places, places[firsts[owners]])


def _strides(rows: Floats) -> NDArray[np.int64]:
    """Return a factor for each column, with which a row of whole numbers sums to its hash."""
    return np.asarray(np.random.default_rng(0).integers(2**62, size=rows.shape[1]) * 2 + 1)


def _surrounded(rows: Floats, described: list[_Levels]) -> NDArray[np.bool_]:
    """Return whether each row has another one step away along every rounded column."""
    keys, strides = np.zeros(len(rows), np.int64), []
    for levels, column, stride in zip(described, rows.T, _strides(rows), strict=True):
        cells = levels.codes(column)
        if step := levels.step():
            steps = (column - levels.values[levels.counts.argmax()]) / step
            cells = steps.round().clip(-(2**62), 2**62).astype(np.int64)
            strides.append(stride)
        keys += cells * stride
    found = np.full(len(rows), bool(strides))
    for stride in strides:
        if found.any():
            found[found] = np.isin(keys[found] + [[stride], [-stride]], keys).any(axis=0)
    return found


def closed_up(rows: Floats) -> tuple[Floats, Ints]:
    """Shorten the gaps that dwarf all else in a column, and number the pieces that they part.

    Beside such a gap, as to a code like 999999999, the clusters' widths would be lost in rounding.
    Each piece moves as a whole, and stays far from the others.
    """
    closed, pieces = rows, np.zeros(len(rows), np.intp)
    for place, column in enumerate(rows.T):
        values = _Levels.of(column).values
        gaps = np.diff(values)
        if not (longest := _longest_gap(gaps)):
            continue
        ends = np.flatnonzero(gaps > longest)
        lows = values[np.r_[0, ends + 1]]
        spans = values[np.r_[ends, -1]] - lows
        starts = np.r_[0, np.cumsum(spans[:-1] + longest)]
        starts = starts - starts[spans.argmax()] + lows[spans.argmax()]
        own = lows.searchsorted(column, side="right") - 1
        closed = rows.copy() if closed is rows else closed
        closed[:, place] = column - lows[own] + starts[own]
        pieces = np.unique(pieces * len(lows) + own, return_inverse=True)[1]
    return closed, pieces


def _longest_gap(gaps: Floats) -> float:
    """Return the length to which a column's longer gaps are cut, or 0 to leave it as it is."""
    rising = np.sort(gaps)
    widths = rising.cumsum()
    far = np.flatnonzero(rising[1:] > _FAR * widths[:-1])
    far = far[2 * (far + 1) >= len(gaps)]  # the least few gaps may be small by chance
    if not len(gaps):
        return 0.0
    width, core = widths[far[0] if len(far) else -1], widths[int(_CORE * len(gaps))]
    if width > _WIDEST * core:  # far values at many distances, so that no one gap stands out
        return float(_CLOSED * core)
    return float(_CLOSED * width) if len(far) else 0.0
