"""Collapsed Gibbs sampling (Neal, 2000, algorithm 3).

With means and covariances integrated out, a cluster predicts a row by a t distribution. Each lane
of a vector holds a cluster. A row's chance in its own cluster has a closed form, so a cluster's
matrix changes only when a row really comes or goes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pyml_array.formula import equal, exp, log, maximum, softplus, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, unpacked, widened
from pyml_array.machine.vector import largest, load, native, splat, store, total
from pyml_array.memory import read_only, require_memory, round_up
from pyml_array.slices import SLICE_WORK
from pyml_cluster._centres.assignment import Labels
from pyml_cluster._distances.tiles import LANES, Floats
from pyml_cluster._mixture.moments import Moments, compacted
from pyml_cluster._mixture.prior import Prior, log_determinants

# A slot's log chance for a row is LEVEL - POWER * log(1 + SHRINK * q), for the row's quadratic
# form q. The next three facts stand in for those where the row is the slot's own.
_LEVEL, _POWER, _SHRINK, _OWN, _SIZE, _LOG_SCALE, _NUMBER, _FACTS = 0, 1, 2, 3, 6, 7, 8, 9
_NEVER = -1e300
_NEGLIGIBLE = -100.0
_LEAST_RATIO = 1e-13  # of determinants; below it, only rounding is left
_WORN = 1e-4  # after a change of determinant by this ratio, the slots are computed anew


class _Slots(NamedTuple):
    """Clusters in groups of `LANES`. An empty slot holds the prior; the first can be chosen.

    Attributes:
        cells: For each group: the facts, the posterior mean, then the lower triangle of the
            inverse scale matrix with all but its diagonal doubled.
        blank: The cells of an empty slot.
        levels: The constant in the log density of a cluster of each size.
    """

    cells: Floats
    blank: Floats
    levels: Floats
    size: int
    depth: int
    columns: int
    precision: float
    freedom: float
    log_opening: float


class Chain:
    """A Markov chain over the partitions of rows. If it `is_closed`, no cluster is opened."""

    def __init__(self, rows: Floats, labels: Labels, prior: Prior, is_closed: bool = False) -> None:
        from scipy.special import gammaln

        self.rows, self.labels, self.prior = read_only(rows), labels, prior
        self._log_opening = _NEVER if is_closed else math.log(prior.concentration)
        sizes, columns = np.arange(len(rows) + 1.0), rows.shape[1]
        halves = (prior.freedom + sizes + 1) / 2
        self._levels = gammaln(halves) - gammaln(halves - columns / 2)
        self._levels -= columns / 2 * np.log1p(1 / (prior.precision + sizes))
        self._levels[1:] += np.log(sizes[1:])
        self.renew()

    def renew(self) -> None:
        """Number the clusters without gaps, and compute their slots from the rows."""
        self.labels, clusters = compacted(self.labels)
        prior, columns = self.prior, self.rows.shape[1]
        count = round_up(clusters + clusters // 4 + 4, LANES)
        moments = Moments.of(self.rows, self.labels, count)
        means, scales = prior.updated(moments)
        down, across = np.nonzero(np.tri(columns))
        facts = np.zeros((count, _FACTS))
        facts[:, _SIZE], facts[:, _NUMBER] = moments.sizes, np.arange(count)
        some = np.minimum(np.arange(count), clusters)  # the empty ones are all alike
        scales = scales[: clusters + 1]
        facts[:, _LOG_SCALE] = log_determinants(scales)[some]
        triangles = np.linalg.inv(scales)[:, down, across] * np.where(down == across, 1, 2)
        table = np.hstack([facts, means, triangles[some]])
        cells = np.ascontiguousarray(table.reshape(-1, LANES, table.shape[1]).swapaxes(1, 2))
        sizes = count, int(table.shape[1]), int(columns)
        numbers = prior.precision, prior.freedom, self._log_opening
        self._slots = _Slots(cells, table[-1].copy(), self._levels, *sizes, *numbers)

    def sweep(self, rng: np.random.Generator) -> None:
        """Draw each row's cluster in turn, given all the others'."""
        self._visit(rng.random(len(self.rows)), np.empty((0, 0)))

    def overlaps(self) -> Floats:
        """Return for each two clusters the log chance that a sweep would part them as they are.

        It numbers the clusters anew.
        """
        self.renew()
        count, clusters = self._slots.size, int(self.labels.max()) + 1
        require_memory(
            40 * count**2, f"comparing {clusters:,} clusters", "Lower the concentration."
        )
        sums = np.zeros((count, count))
        self._visit(np.empty(0), sums)
        return (sums + sums.T)[:clusters, :clusters]

    def standing(self) -> tuple[float, int]:
        """Return the log probability of rows and partition up to a constant, and its clusters."""
        sizes, log_scales = self._slots.cells[:, _SIZE], self._slots.cells[:, _LOG_SCALE]
        used = sizes > 0
        terms = self.prior.evidence_from(sizes[used], log_scales[used])
        return float(terms.sum()), len(terms)

    def _visit(self, draws: Floats, overlaps: Floats) -> None:
        start = 0
        while start < len(self.rows):
            stop = min(len(self.rows), start + 1 + SLICE_WORK // self._slots.cells.size)
            start, is_sound = _visit(
                self._slots, self.rows, self.labels, draws, overlaps, start, stop
            )
            if not is_sound:
                self.renew()


@kernel
def _visit(
    shared: _Slots,
    rows: Floats,
    labels: Labels,
    draws: Floats,
    overlaps: Floats,
    start: int,
    stop: int,
) -> tuple[int, bool]:
    """Sample some rows, or with no `draws` add to `overlaps`.

    Returns the next row, and False if the slots are full or have lost precision.
    """
    slots, kind = unpacked(shared), native(draws)
    room = np.empty(slots.size + slots.columns * (LANES + 2))
    chances, scratch = advance(room, 0), advance(room, slots.size)
    spare, reach = _describe(slots)
    for i in range(start, stop):
        row, own = advance(rows, i * slots.columns), widened(labels[i])
        top = _log_chances(chances, scratch, slots, row, own, reach)
        is_alone = _cells(slots, own)[_SIZE * LANES] == 1
        if len(draws) == 0:
            mine = chances[spare if is_alone else own]
            for j in range(0, reach, LANES):
                loss = softplus(maximum(load(kind, chances, j, LANES) - mine, _NEGLIGIBLE))
                cell = own * slots.size + j
                store(overlaps, cell, load(kind, overlaps, cell, LANES) - loss, LANES)
            continue
        sums = splat(kind, 0.0)
        for j in range(0, reach, LANES):
            gap = load(kind, chances, j, LANES) - top
            chance = where(gap > _NEGLIGIBLE, exp(maximum(gap, _NEGLIGIBLE)), 0.0)
            store(chances, j, chance, LANES)
            sums += chance
        left, chosen = draws[i] * total(sums) - chances[own], own
        for j in range(reach if left >= 0 else 0):
            if left >= 0 and j != own and chances[j] > 0:
                left, chosen = left - chances[j], j
        if chosen == own or (is_alone and chosen == spare):
            continue
        labels[i] = chosen
        wear = min(_shift(slots, own, row, -1.0, scratch), _shift(slots, chosen, row, 1.0, scratch))
        if is_alone or chosen == spare:
            spare, reach = _describe(slots)
        if spare < 0 or not wear > _WORN:
            return i + 1, False
    room[0] = 0  # keeps it alive while pointers lead into it
    return stop, True


@inlined
def _cells(slots: Any, slot: int) -> Pointer:
    """Return a slot's first cell. The others follow `LANES` apart."""
    return advance(slots.cells, slot // LANES * LANES * slots.depth + slot % LANES)


@inlined
def _log_chances(
    chances: Pointer, gaps: Pointer, slots: Any, row: Pointer, own: int, reach: int
) -> float:
    """Write each slot's log chance for a row, up to a constant, and return the greatest."""
    kind = native(chances)
    top = splat(kind, _NEVER)
    for first in range(0, reach, LANES):
        cells, form = advance(slots.cells, first * slots.depth), splat(kind, 0.0)
        line = advance(cells, (_FACTS + slots.columns) * LANES)
        for a in range(slots.columns):
            gap = row[a] - load(kind, cells, (_FACTS + a) * LANES, LANES)
            store(gaps, a * LANES, gap, LANES)
            inner = load(kind, line, a * LANES, LANES) * gap
            for b in range(a):
                inner += load(kind, line, b * LANES, LANES) * load(kind, gaps, b * LANES, LANES)
            form, line = form + inner * gap, advance(line, (a + 1) * LANES)
        is_own = equal(load(kind, cells, _NUMBER * LANES, LANES), splat(kind, own))
        ratio = maximum(1.0 + _fact(cells, _SHRINK, is_own) * form, _LEAST_RATIO)
        chance = _fact(cells, _LEVEL, is_own) - _fact(cells, _POWER, is_own) * log(ratio)
        store(chances, first, chance, LANES)
        top = maximum(top, chance)
    return float(largest(top))


@inlined
def _fact(cells: Pointer, fact: int, is_own: Any) -> Any:
    kind = native(cells)
    own = load(kind, cells, (_OWN + fact) * LANES, LANES)
    return where(is_own, own, load(kind, cells, fact * LANES, LANES))


@subroutine
def _describe(slots: Any) -> tuple[int, int]:
    """Work out all slots' facts. Returns the first empty slot or -1, and how many are in play."""
    spare, reach = -1, 0
    for slot in range(slots.size):
        cells = _cells(slots, slot)
        _describe_one(slots, cells)
        if cells[_SIZE * LANES] > 0:
            reach = slot + 1
        elif spare < 0:
            spare, reach = slot, slot + 1
            cells[_LEVEL * LANES] += slots.log_opening
        else:
            cells[_LEVEL * LANES] = _NEVER
    return spare, reach


@subroutine
def _describe_one(slots: Any, cells: Pointer) -> None:
    size, half_log = int(cells[_SIZE * LANES]), cells[_LOG_SCALE * LANES] / 2
    precision, freedom = slots.precision + size, slots.freedom + size
    cells[_LEVEL * LANES] = slots.levels[size] - half_log
    cells[_POWER * LANES] = (freedom + 1) / 2
    cells[_SHRINK * LANES] = precision / (precision + 1)
    cells[(_OWN + _LEVEL) * LANES] = slots.levels[size - 1] - half_log if size > 1 else _NEVER
    cells[(_OWN + _POWER) * LANES] = (1 - freedom) / 2
    cells[(_OWN + _SHRINK) * LANES] = precision / (1 - precision) if size > 1 else 0.0


@subroutine
def _shift(slots: Any, slot: int, row: Pointer, sign: float, scratch: Pointer) -> float:
    """Add a row to a slot or take it out. Returns the share of precision that this leaves."""
    cells, columns = _cells(slots, slot), slots.columns
    before = cells[_SIZE * LANES]
    if before + sign == 0:
        for cell in range(slots.depth):
            cells[cell * LANES] = slots.blank[cell]
        cells[_NUMBER * LANES] = slot
        return 1.0
    gaps, image, after = scratch, advance(scratch, columns), slots.precision + (before + sign)
    triangle, cell, form = advance(cells, (_FACTS + columns) * LANES), 0, 0.0
    for a in range(columns):
        gaps[a] = gap = row[a] - cells[(_FACTS + a) * LANES]
        cells[(_FACTS + a) * LANES] += sign * gap / after
        inner = 0.0
        for b in range(a):
            half = triangle[cell + b * LANES] / 2
            inner += half * gaps[b]
            image[b] += half * gap
        image[a] = inner + triangle[cell + a * LANES] * gap
        form += gap * (image[a] + inner)
        cell += (a + 1) * LANES
    weight = sign * (slots.precision + before) / after
    ratio = max(1 + weight * form, _LEAST_RATIO)
    cell = 0
    for a in range(columns):  # Sherman and Morrison's formula
        factor = image[a] * weight / ratio
        for b in range(a):
            triangle[cell + b * LANES] -= 2 * factor * image[b]
        triangle[cell + a * LANES] -= factor * image[a]
        cell += (a + 1) * LANES
    cells[_SIZE * LANES] += sign
    cells[_LOG_SCALE * LANES] += np.log(ratio)
    _describe_one(slots, cells)
    return float(min(ratio, 1 / ratio))
