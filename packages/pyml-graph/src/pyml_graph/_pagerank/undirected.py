"""PageRank of an undirected graph, by conjugate gradients.

With strengths D and weights A, the ranks are proportional to D y, where (D - damping A) y is the
restart vector. That matrix is symmetric and positive definite, and D preconditions it.
"""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.control import atomic_increment, atomic_read
from pyml_array.machine.pointers import unpacked
from pyml_array.machine.teams import PATIENCE, next_part
from pyml_graph._adjacency import Adjacency, Floats, row_sum
from pyml_graph._pagerank.team import CONVERGED, converges, part_count, total

_ENERGY, _ERROR, _CURVATURE = range(3)


class _Work(NamedTuple):
    damping: float
    goal: float
    cuts: Any
    sums: Floats  # for even and odd steps, for each part
    strengths: Floats
    solution: Floats
    residual: Floats
    direction: Floats
    product: Floats


def solve(
    rows: Adjacency, strengths: Floats, restart: Floats, damping: float, goal: float, max_iter: int
) -> tuple[Floats, bool]:
    """Return unscaled ranks, and whether their relative residual is below `goal`."""
    parts = part_count(rows)
    lone = float(restart[strengths == 0].sum())
    strengths = np.where(strengths > 0, strengths, 1.0)  # a lone node keeps what it is given
    solution, direction, product = np.zeros((3, rows.n_nodes))
    # The sum of the unscaled ranks is known beforehand.
    goal *= lone + (1 - lone) / (1 - damping)
    work = _Work(
        damping,
        goal,
        rows.cuts(parts),
        np.zeros((2, parts, 8)),
        strengths,
        solution,
        restart.copy(),
        direction,
        product,
    )
    converged = converges(_take_turns, rows, work, 3, max_iter + 1)
    return np.maximum(solution * strengths, 0), converged


@kernel
def _take_turns(
    adjacency: Adjacency, arrays: _Work, board: Any, team: Any, first: int, last: int
) -> None:
    rows, weighted, work, sums = (
        unpacked(adjacency),
        len(adjacency.weights) > 0,
        unpacked(arrays),
        arrays.sums,
    )
    for turn in range(first, last):
        step, stage = divmod(turn, 3)
        now, before = step & 1, 1 - (step & 1)
        part, tried = next_part(board, turn, team, 0, PATIENCE)
        while part >= 0:
            nodes = range(work.cuts[part], work.cuts[part + 1])
            if stage == 0:
                length = total(sums, before, _ENERGY) / total(sums, before, _CURVATURE)
                length = length if step else 0.0
                energy = error = 0.0
                for node in nodes:
                    work.solution[node] += length * work.direction[node]
                    left = work.residual[node] = work.residual[node] - length * work.product[node]
                    energy += left * left / work.strengths[node]
                    error += abs(left)
                sums[now, part, _ENERGY], sums[now, part, _ERROR] = energy, error
            elif stage == 1 and total(sums, now, _ERROR) <= work.goal:
                atomic_increment(board, CONVERGED)
            elif stage == 1:
                kept = total(sums, now, _ENERGY) / total(sums, before, _ENERGY) if step else 0.0
                for node in nodes:
                    descent = work.residual[node] / work.strengths[node]
                    work.direction[node] = descent + kept * work.direction[node]
            else:
                curvature = 0.0
                for node in nodes:
                    own, others = (
                        work.direction[node],
                        row_sum(rows, weighted, node, work.direction),
                    )
                    product = work.product[node] = (
                        work.strengths[node] * own - work.damping * others
                    )
                    curvature += own * product
                sums[now, part, _CURVATURE] = curvature
            atomic_increment(board, 0)
            part, tried = next_part(board, turn, team, tried, PATIENCE)
        if atomic_read(board, CONVERGED):
            return
