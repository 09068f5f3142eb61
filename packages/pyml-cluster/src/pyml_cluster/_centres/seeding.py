"""First centres: greedy k-means++, or random rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import minimum
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import load, native, splat, store, total
from pyml_array.slices import SLICE_WORK
from pyml_cluster._centres.assignment import costs_at, nearest, weighted_sum
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import LANES, PANEL, Floats, Norm, as_panels, to_panel

_POOL, _LEAST_POOL = 2048, 512  # rows
_POOL_CELLS = 2**18  # a wider pool would leave the cache, and each seed reads all of it
_ROWS_PER_SEED = 16  # the least that a pool needs, to judge its candidates
_STALE = 0.2  # a pool is drawn anew once its cost has fallen to this share


def random_seeds(
    rows: NDArray[Any], weights: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return different rows, drawn in proportion to their weights."""
    with np.errstate(divide="ignore", over="ignore"):
        arrivals = rng.exponential(size=len(rows)) / (weights / weights.max())
    return np.asarray(rows[np.argpartition(arrivals, count - 1)[:count]], np.float64)


def spread_seeds(
    rows: NDArray[Any], weights: Floats, count: int, manhattan: bool, rng: np.random.Generator
) -> Floats:
    """Return the seeds of greedy k-means++: each is the best of a few rows drawn by their cost.

    Many rows are stood in for by a pool, itself drawn by cost and weighted to make up for that.
    All rows are then measured only a few times, yet a few distant ones are still found.
    """
    norm = Metric.of("manhattan" if manhattan else "sqeuclidean").norm(rows.shape[1])
    trials, weights = 2 + int(math.log(count)), weights / weights.max()
    seeds = np.empty((count, rows.shape[1]))
    seeds[0] = rows[_drawn(weights, rng.random(1))[0]]
    costs = costs_at(rows, np.zeros(len(rows), np.int32), seeds, manhattan)
    measured = chosen = 1
    size = min(_POOL, max(_LEAST_POOL, _POOL_CELLS // rows.shape[1], 2 * _ROWS_PER_SEED * count))
    while chosen < count:
        if measured < chosen:
            np.minimum(costs, nearest(rows, seeds[measured:chosen], manhattan).costs(), out=costs)
            measured = chosen
        if not weighted_sum(costs, weights) > 0:  # every row is a seed already
            seeds[chosen:] = seeds[0]
            break
        if len(rows) <= 2 * size:
            members, shares, stale, last = np.arange(len(rows)), weights, 0.0, count
        else:
            members = _drawn(costs * weights, (np.arange(size) + rng.random(size)) / size)
            shares, stale = costs[members].min() / costs[members], _STALE
            last = min(count, chosen + size // _ROWS_PER_SEED)
        pool = np.asarray(rows[members], np.float64)
        panels = as_panels(pool)
        own = np.zeros((2, len(panels) * PANEL))
        own[0, : len(pool)], own[1, : len(pool)] = costs[members], shares
        floor, step = stale * weighted_sum(*own), 1 + SLICE_WORK // (trials * pool.size)
        while chosen < last:
            draws = rng.random((min(step, last - chosen), trials))
            added = _add_seeds(seeds[chosen:], norm, pool, panels, own[0], own[1], draws, floor)
            chosen += added
            if added < len(draws):
                break
    return seeds


def _drawn(chances: Floats, uniforms: Floats) -> NDArray[np.intp]:
    running = np.cumsum(chances)
    places = np.minimum(uniforms * running[-1], np.nextafter(running[-1], 0))
    return np.asarray(running.searchsorted(places, side="right"))


@kernel
def _add_seeds(
    seeds: Floats,
    norm: Norm,
    pool: Floats,
    panels: Floats,
    costs: Floats,
    weights: Floats,
    draws: Floats,
    floor: float,
) -> int:
    """Add a seed for each row of `draws` while the pool's cost is above `floor`; say how many."""
    kind, trials, columns = native(costs), draws.shape[1], norm.columns
    running, lowered = np.empty(len(pool)), np.empty((trials, len(costs)))
    candidates, outcomes = np.empty(trials, np.int64), np.empty(trials)
    for added in range(len(draws)):
        cost = 0.0
        for i in range(len(pool)):
            cost += costs[i] * weights[i]
            running[i] = cost
        if not cost > floor:
            return added
        for trial in range(trials):
            low, high, place = 0, len(pool) - 1, draws[added, trial] * cost
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if running[middle] > place else (middle + 1, high)
            candidates[trial], outcomes[trial] = low, 0.0
        for start in range(0, len(costs), PANEL):
            for trial in range(trials):
                out, sums = advance(lowered, trial * len(costs)), splat(kind, 0.0)
                row = advance(pool, candidates[trial] * columns)
                to_panel(norm, advance(out, start), row, advance(panels, start * columns))
                for i in range(start, start + PANEL, LANES):
                    least = minimum(load(kind, costs, i, LANES), load(kind, out, i, LANES))
                    store(out, i, least, LANES)
                    sums += least * load(kind, weights, i, LANES)
                outcomes[trial] += total(sums)
        best = 0
        for trial in range(trials):
            best = trial if outcomes[trial] < outcomes[best] else best
        for i in range(len(costs)):
            costs[i] = lowered[best, i]
        for column in range(columns):
            seeds[added, column] = pool[candidates[best], column]
    return len(draws)
