"""Putting shuffled windows back in order, by finding where each one's start lies in another."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyml_array.sequences import Sequences
from pyml_reservoir._wiring import Floats, Indices

_PROBES, _FEWEST_WINDOWS = 8, 12
_SHORTEST_START, _LONGEST_START = 4, 32
_LONGEST_SHIFT, _SHIFTS_PER_WINDOW = 2048, 4  # so the search stays cheap beside a fit
_EXACT, _ROUNDED = 1e-6, 0.01  # distances between shapes of length 1
_CELLS_AT_ONCE = 2**17


def unshuffled(sequences: Sequences, rows: Indices) -> tuple[Indices, int] | None:
    """Return the order in time of the rising `rows` and their usual shift, if they overlap."""
    length = int(np.median(sequences.lengths[rows]))
    sizes = sorted({min(length * quarters // 4, _LONGEST_START) for quarters in (2, 3)})
    sizes = [size for size in sizes if size >= _SHORTEST_START]
    if len(rows) < _FEWEST_WINDOWS or not sizes:
        return None
    probes = np.linspace(0, len(rows) - 1, _PROBES).astype(np.int64)
    variable = liveliest(steps_of(sequences, rows[probes], slice(length // 2, length // 2 + 64)))
    loosest = _Starts(sequences, rows, variable, sizes[0])
    if 2 * np.count_nonzero(loosest.found_in(probes, _ROUNDED)[1]) < _PROBES:
        return None
    longer = [_Starts(sequences, rows, variable, size) for size in sizes[1:]]
    probes = np.unique(np.linspace(0, len(rows) - 1, 4 * _PROBES).astype(np.int64))
    options = list(product([loosest, *longer], (_EXACT, _ROUNDED)))
    scores = [starts.evidence(probes, radius) for starts, radius in options]
    if not max(scores):
        return None
    starts, radius = options[int(np.argmax(scores))]
    followers, shifts = starts.found_in(np.arange(len(rows)), radius)
    return _chained(followers), round(shifts[shifts > 0].mean())


def liveliest(steps: Floats) -> int:
    """Return the variable that changes most often."""
    return int(np.count_nonzero(np.diff(steps, axis=0), axis=0).argmax())


@dataclass
class _Starts:
    """The shape of one variable in the first `size` steps of each window."""

    sequences: Sequences
    rows: Indices
    variable: int
    size: int

    def __post_init__(self) -> None:
        from scipy.spatial import KDTree

        shapes = self._shapes(np.arange(len(self.rows)), 0, 1)[:, 0]
        usable = np.flatnonzero(shapes.any(axis=1))
        # A tree of many equal points would be searched one by one.
        shapes, firsts = np.unique(shapes[usable], axis=0, return_index=True)
        self._tree = KDTree(shapes, balanced_tree=False)
        self._owners = np.append(usable[firsts], -1)

    def found_in(self, windows: Indices, radius: float, direction: int = 1) -> Indices:
        """Return the window that starts soonest within each of these, or -1, and its shift."""
        result = np.array([np.full(len(windows), -1), np.zeros(len(windows))], np.int64)
        spare = self.sequences.lengths[self.rows[windows]] - self.size
        spare = spare.clip(max=min(_LONGEST_SHIFT, _SHIFTS_PER_WINDOW * len(self.rows)))
        shift = 1
        while len(pending := np.flatnonzero((result[0] < 0) & (spare >= shift))):
            count = min(_CELLS_AT_ONCE // (self.size * len(pending)), spare.max() - shift) + 1
            shapes = self._shapes(windows[pending], shift, count)[..., ::direction]
            owners = self._owners[self._tree.query(shapes, distance_upper_bound=radius)[1]]
            is_found = (owners >= 0) & (owners != windows[pending, np.newaxis])
            done = np.flatnonzero(is_found.any(axis=1))
            first = is_found[done].argmax(axis=1)
            result[:, pending[done]] = owners[done, first], shift + first
            shift += count
        return result

    def evidence(self, probes: Indices, radius: float) -> int:
        """Return how many more `probes` have a follower than chance gives; 0 unless most do."""
        found = sum(map(self._goes_on, probes, *self.found_in(probes, radius)))
        if 2 * found <= len(probes):
            return 0
        # Among few distinct values or smooth curves, a shape is found as often in reverse.
        return max(0, found - 2 * int(np.count_nonzero(self.found_in(probes, radius, -1)[1])))

    def _goes_on(self, window: int, follower: int, shift: int) -> bool:
        """Whether all of the overlap agrees, and not just its start."""
        if follower < 0:
            return False
        early, late = (
            steps_of(self.sequences, self.rows[[row]], slice(at, at + _LONGEST_SHIFT))
            for row, at in ((window, shift), (follower, 0))
        )
        count = min(len(early), len(late))
        a, b = (np.diff(each[:count, self.variable]) for each in (early, late))
        return bool(np.linalg.norm(a / np.linalg.norm(a) - b / np.linalg.norm(b)) < _ROUNDED)

    def _shapes(self, windows: Indices, shift: int, count: int) -> Floats:
        """Return the changes from each of `count` shifts on, free of the window's own scale."""
        rows, width = self.rows[windows], count + self.size - 1
        table = np.full((len(rows), width), np.nan)
        is_inside = shift + np.arange(width) < self.sequences.lengths[rows, np.newaxis]
        table[is_inside] = steps_of(self.sequences, rows, slice(shift, shift + width))[
            :, self.variable
        ]
        changes = sliding_window_view(np.diff(table), self.size - 1, axis=1)
        norms = np.sqrt(np.einsum("wst,wst->ws", changes, changes))[..., np.newaxis]
        # A lone spike has the same shape wherever it stands.
        is_telling = np.count_nonzero(changes, axis=2, keepdims=True) >= _SHORTEST_START - 1
        shapes = np.zeros(changes.shape)
        return np.asarray(np.divide(changes, norms, out=shapes, where=is_telling & (norms > 0)))


def steps_of(sequences: Sequences, rows: Indices, times: slice) -> Floats:
    """Return the steps at `times` of some rising `rows`, one after the other."""
    if sequences.lengths[rows].max() <= times.start:
        return np.zeros((0, sequences.variables))
    return sequences.steps(lambda steps: steps.dense(np.float64), rows, times)


def _chained(followers: Indices) -> Indices:
    """Follow each run of windows from its first. A series that repeats itself has none."""
    order: dict[int, None] = {}
    following = followers.tolist()
    has_leader = np.isin(np.arange(len(followers)), followers)
    for window in np.argsort(has_leader, kind="stable").tolist():
        while window >= 0 and window not in order:
            order[window] = None
            window = following[window]
    return np.array(list(order))
