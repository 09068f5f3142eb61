"""PageRank of any graph, by Gauss-Seidel sweeps.

A large graph is swept in phases. The parts of a phase see the new ranks of all earlier phases, but
not each other's, so they can run side by side in any order.
"""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.control import atomic_increment, atomic_read
from pyml_array.machine.pointers import unpacked
from pyml_array.machine.teams import PATIENCE, next_part
from pyml_graph._adjacency import Adjacency, Floats, row_sum
from pyml_graph._pagerank.team import CONVERGED, converges, part_count, total

_PHASES = 16
_RANK, _RESTARTING, _CHANGE = range(3)


class _Work(NamedTuple):
    goal: float
    backwards: bool
    phases: int
    cuts: Any
    sums: Floats  # for even and odd sweeps, for each part
    restart: Floats
    spreads: Floats  # the share of a node's rank that an edge of weight 1 carries
    ranks: Floats
    shares: Floats  # the product of those two
    leaks: Floats  # the share of a node's rank that no edge carries


def solve(
    rows: Adjacency, spreads: Floats, leaks: Floats, restart: Floats, goal: float, max_iter: int
) -> tuple[Floats, bool]:
    """Return unscaled ranks from the `rows` that come in, and whether they have converged."""
    parts = part_count(rows)
    phases = _PHASES if parts > 1 else 1
    sums = np.zeros((2, parts, 8))
    sums[1, 0, :3] = 1, (restart * leaks).sum(), np.inf
    work = _Work(
        goal,
        _mostly_backwards(rows),
        phases,
        rows.cuts(phases * parts),
        sums,
        restart,
        spreads,
        restart.copy(),
        restart * spreads,
        leaks,
    )
    return work.ranks, converges(_take_turns, rows, work, 2 * phases, max_iter)


@kernel
def _mostly_backwards(rows: Adjacency) -> bool:
    """A sweep that follows most edges carries rank farther, as in a graph of citations."""
    balance = 0
    for node in range(0, len(rows.starts) - 1, 1 + len(rows.starts) // 1000):
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            balance += 1 if rows.ends[edge] > node else -1
    return balance > 0


@kernel
def _take_turns(
    adjacency: Adjacency, arrays: _Work, board: Any, team: Any, first: int, last: int
) -> None:
    rows, weighted, work = unpacked(adjacency), len(adjacency.weights) > 0, unpacked(arrays)
    sums, parts = arrays.sums, team[2]
    for turn in range(first, last):
        sweep, phase = divmod(turn // 2, work.phases)
        now, before = sweep & 1, 1 - (sweep & 1)
        part, tried = next_part(board, turn, team, 0, PATIENCE)
        while part >= 0:
            piece = (work.phases - 1 - phase if work.backwards else phase) * parts + part
            start, stop = work.cuts[piece], work.cuts[piece + 1]
            if turn & 1:
                for node in range(start, stop if parts > 1 else start):
                    work.shares[node] = work.ranks[node] * work.spreads[node]
            elif total(sums, before, _CHANGE) <= work.goal * total(sums, before, _RANK):
                atomic_increment(board, CONVERGED)
            else:
                restarting = total(sums, before, _RESTARTING)
                ranks = leaving = change = 0.0
                for index in range(stop - start):
                    node = stop - 1 - index if work.backwards else start + index
                    rank = restarting * work.restart[node]
                    rank += row_sum(rows, weighted, node, work.shares)
                    change += abs(rank - work.ranks[node])
                    ranks += rank
                    leaving += rank * work.leaks[node]
                    work.ranks[node] = rank
                    if parts == 1:
                        work.shares[node] = rank * work.spreads[node]
                for column, value in enumerate((ranks, leaving, change)):
                    sums[now, part, column] = value + (sums[now, part, column] if phase else 0.0)
            atomic_increment(board, 0)
            part, tried = next_part(board, turn, team, tried, PATIENCE)
        if atomic_read(board, CONVERGED):
            return
