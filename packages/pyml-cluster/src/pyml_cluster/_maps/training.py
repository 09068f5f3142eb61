"""Kohonen's two ways to train a map: row by row, and from all rows at once."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import exp, maximum, where
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import load, native, splat, store
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.progress import progress
from pyml_array.slices import in_turns
from pyml_cluster._centres.assignment import Assignment
from pyml_cluster._distances.lanes import first_least
from pyml_cluster._distances.tiles import LANES, PANEL, Floats
from pyml_cluster._maps.grid import SLACK, Grid

_NEGLIGIBLE = -300.0  # as an exponent; it keeps the products clear of denormals


class Schedule(NamedTuple):
    """The rate falls to 0 in a straight line, and the radius to `last_radius`."""

    steps: int
    rate: float
    first_radius: float
    last_radius: float
    is_bubble: bool


def train_batch(
    rows: NDArray[Any], weights: Floats, codebook: Floats, grid: Grid, schedule: Schedule
) -> Assignment:
    """In each step, every unit becomes the mean of the rows won in its neighbourhood."""
    assignment = Assignment(rows, weights / weights.max(), codebook)
    with progress(schedule.steps, "map", "epoch") as advanced:
        for step in range(schedule.steps):
            left = 1 - step / (schedule.steps - 1) if schedule.steps > 1 else 0
            radius = schedule.last_radius + (schedule.first_radius - schedule.last_radius) * left
            assignment.assign()
            means, masses, _ = assignment.means()
            origin = means[masses.argmax()]
            sums = np.column_stack([(means - origin) * masses[:, np.newaxis], masses])
            sums = grid.blurred(sums, radius, schedule.is_bubble)
            reached = sums[:, -1] > 0
            means[reached] = origin + sums[reached, :-1] / sums[reached, -1:]
            assignment.move(means)
            advanced(1)
    assignment.assign()
    return assignment


def train_online(
    rows: Floats,
    weights: Floats,
    codebook: Floats,
    grid: Grid,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Floats:
    """Cycle through the rows, shuffled once. Each pulls its winner's neighbourhood towards it."""
    order = rng.permutation(np.flatnonzero(weights))
    pulls, padded = weights / weights[order].mean(), round_up(grid.units, PANEL)
    # A unit in each lane. The spare lanes start infinitely far away, so they never win.
    units, places = (aligned_zeros((size, padded), float) for size in (rows.shape[1], 3))
    units[:, : grid.units], places[:2, : grid.units] = codebook.T, grid.positions.T
    places[2, grid.units :] = np.inf
    take_steps = partial(_take_steps, units, places, read_only(rows), pulls, order, schedule)
    in_turns(schedule.steps, padded * (rows.shape[1] + 8), take_steps, "map")
    return np.ascontiguousarray(units[:, : grid.units].T)


@kernel
def _take_steps(
    units: Floats,
    places: Floats,
    rows: Floats,
    pulls: Floats,
    order: NDArray[np.int64],
    schedule: Schedule,
    start: int,
    stop: int,
) -> None:
    """One pass over the units both moves them and measures them against the next row."""
    kind, (columns, padded) = native(units), units.shape
    costs, winner = np.empty(padded), 0
    for step in range(start - 1, stop):
        left, i = 1 - step / schedule.steps, order[step % len(order)]
        rate = min(1.0, schedule.rate * left * pulls[i]) if step >= start else 0.0
        radius = schedule.last_radius + (schedule.first_radius - schedule.last_radius) * left
        row = advance(rows, i * columns)
        following = advance(rows, order[(step + 1) % len(order)] * columns)
        x, y = places[0, winner], places[1, winner]
        for unit in range(0, padded, LANES):
            across = load(kind, places, unit, LANES) - x
            down = load(kind, places, padded + unit, LANES) - y
            apart = (across * across + down * down) * (1 / (radius * radius))
            if schedule.is_bubble:
                share = where(apart <= SLACK, splat(kind, rate), 0.0)
            else:
                share = exp(maximum(apart * -0.5, _NEGLIGIBLE)) * rate
            store(costs, unit, share, LANES)
        for unit in range(0, padded, 2 * LANES):
            other = unit + LANES
            share, other_share = load(kind, costs, unit, LANES), load(kind, costs, other, LANES)
            cost = load(kind, places, 2 * padded + unit, LANES)
            other_cost = load(kind, places, 2 * padded + other, LANES)
            for column in range(columns):
                line, now, then = advance(units, column * padded), row[column], following[column]
                a, b = load(kind, line, unit, LANES), load(kind, line, other, LANES)
                a, b = a + share * (now - a), b + other_share * (now - b)
                store(line, unit, a, LANES)
                store(line, other, b, LANES)
                a, b = a - then, b - then
                cost, other_cost = cost + a * a, other_cost + b * b
            store(costs, unit, cost, LANES)
            store(costs, other, other_cost, LANES)
        winner = first_least(advance(costs, 0), padded)
    costs[0] = 0  # keeps it alive while a pointer leads into it
