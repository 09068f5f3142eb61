"""Setting up a team's memory, and asking it for one round of trees after another."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.machine.teams import SPACING
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.threads import parallel_for, threads_for
from pyml_trees._boosting import work as at
from pyml_trees._boosting.losses import quantile_of
from pyml_trees._boosting.team import DISBANDED, take_part
from pyml_trees._boosting.work import CHUNK, Data, Problem, Rules, Work
from pyml_trees._coding import Coded, encode
from pyml_trees._lanes import LANES
from pyml_trees._nodes import NODE
from pyml_trees._table import Table
from pyml_trees._tree import Tree

_CELLS_WORTH_A_THREAD = 100_000


class Booster:
    """Fits trees to the gradients of `problem`, and adds them to its scores."""

    def __init__(
        self, table: Table, problem: Problem, rules: Rules, max_bins: int, scale: float
    ) -> None:
        self._columns = None
        if table.is_sparse:  # most words of a text are too rare to fill a leaf
            stored = np.bincount(table.matrix.indices, minlength=table.shape[1])
            self._columns = np.flatnonzero(stored >= min(rules.min_leaf, stored.max()))
            table = Table(table.matrix[:, self._columns], table.is_category[self._columns])
        coded = encode(table, None, max_bins, problem.weights if problem.is_weighted else None)
        data = _data(coded, problem.rows)
        threads = threads_for(len(coded.codes), _CELLS_WORTH_A_THREAD)
        parts = min(threads, -(-problem.rows // CHUNK))
        self._problem, self._rules, self._scale = problem, rules, scale
        self._work = _allocate(data, rules, parts)
        self._shared = data, problem, rules, self._work
        self._board = aligned_zeros((parts + 2) * SPACING, np.int64)
        self.differentiate()

    def with_helpers(self, lead: Callable[[], None]) -> None:
        """Call `lead` on this thread, while others stand by to help with what it asks for."""
        leader, members = threading.get_ident(), iter(range(1, self._work.parts))

        def join(_: int) -> None:
            if threading.get_ident() != leader:
                take_part(self._shared, self._board, next(members), 0)
            elif not self._board[DISBANDED]:
                try:
                    lead()
                finally:
                    self._board[DISBANDED] = 1

        parallel_for(self._work.parts, join)

    def differentiate(self) -> None:
        """Bring the gradients and the losses up to date with the scores."""
        self._run(at.GRADIENTS)

    def grow(self, output: int, seed: int) -> Tree:
        """Grow a tree for one output, and add it to the scores."""
        work = self._work
        work.orders[at.OUTPUT] = output
        self._run(at.ROOT, seed)
        count = work.orders[at.NODE_COUNT]
        if not self._rules.sets_leaves:
            self._set_leaves_to_quantiles(count)
            self._run(at.UPDATE)
        nodes, pool = work.nodes[: 2 * count].copy(), work.pool[: work.orders[at.POOL_SIZE]].copy()
        stats = work.stats[:count].astype(np.float32)
        tree = Tree(nodes.view(NODE), pool, stats, self._problem.outputs, self._scale, 1.0, output)
        return tree if self._columns is None else tree.with_columns(self._columns)

    def _run(self, task: int, seed: int = 0) -> None:
        self._work.orders[at.TASK] = task
        take_part(self._shared, self._board, 0, seed)

    def _set_leaves_to_quantiles(self, count: int) -> None:
        """This loss has no curvature, so a Newton step would say nothing of how far to go."""
        work, problem = self._work, self._problem
        nodes, errors = work.nodes.view(NODE)[:count], problem.targets - problem.scores[0]
        for leaf in np.flatnonzero(nodes["test"] < 0):
            rows = np.concatenate([work.rows[a:b] for a, b in work.ranges[:, leaf].tolist()])
            weights = problem.weights[rows] if problem.is_weighted else None
            step = quantile_of(errors.take(rows), weights, problem.quantile)
            work.nodes[2 * leaf] = self._rules.learning_rate * step


def new_problem(
    targets: NDArray[Any],
    weights: NDArray[Any] | None,
    loss: tuple[int, float, int],
    wants_loss: bool,
) -> Problem:
    """`loss` is its kind, its quantile and the number of outputs. Scores start at 0."""
    rows, chunks, outputs = len(targets), -(-len(targets) // CHUNK), loss[2]
    job = f"boosting {outputs:,} classes on {rows:,} rows"
    require_memory(16 * rows * outputs, job, "If y holds amounts, use a regressor.")
    return Problem(
        targets=targets.astype(np.float64),
        weights=np.empty(0) if weights is None else weights / weights.mean(),
        scores=np.zeros((outputs, rows)),
        gradients=np.empty((outputs, 2, rows), np.float32),
        peaks=np.zeros((chunks, outputs, 2)),
        losses=np.zeros(chunks),
        loss=loss[0],
        quantile=loss[1],
        outputs=outputs,
        rows=rows,
        is_weighted=weights is not None,
        wants_loss=wants_loss,
    )


def _data(coded: Coded, rows: int) -> Data:
    columns = len(coded.is_category)
    cell_starts = coded.level_starts + np.arange(columns + 1)
    cells, row_starts = np.empty(0, np.int32), np.empty(0, np.int64)
    if coded.is_sparse:
        from scipy.sparse import csc_array

        own = np.repeat(cell_starts[:-1], np.diff(coded.column_starts)) + coded.codes
        by_row = csc_array((own, coded.entry_rows, coded.column_starts), (rows, columns)).tocsr()
        cells, row_starts = by_row.data.astype(np.int32), by_row.indptr.astype(np.int64)
    return Data(
        codes=coded.codes,
        column_starts=coded.column_starts,
        entry_rows=coded.entry_rows,
        zero_codes=coded.zero_codes,
        by_row=coded.codes[:0] if coded.is_sparse else coded.by_row(),
        cells=cells,
        row_starts=row_starts,
        cell_starts=np.pad(cell_starts, (0, 8), "edge"),
        lows=coded.lows,
        highs=coded.highs,
        is_category=coded.is_category.astype(np.uint8),
        is_sparse=coded.is_sparse,
        rows=rows,
        columns=columns,
    )


def _allocate(data: Data, rules: Rules, parts: int) -> Work:
    cells = round_up(int(data.cell_starts[-1]) + 1, 16)
    slots = 2 + (rules.max_leaves if rules.is_capped else data.rows.bit_length())
    job = f"a tree of {rules.max_leaves:,} leaves on {data.columns:,} columns"
    require_memory(16 * cells * (slots + parts), job, "Lower max_leaf_nodes or max_bins.")
    nodes, chunks = 2 * rules.max_leaves + 8, -(-data.rows // CHUNK)
    shares = np.searchsorted(data.cell_starts, np.linspace(0, data.cell_starts[-1], parts + 1))
    return Work(
        orders=aligned_zeros(at.ORDERS_SIZE, np.int64),
        units=np.zeros(2),
        stripe_starts=np.minimum(np.arange(parts + 1) * chunks // parts * CHUNK, data.rows),
        column_shares=shares,
        rows=aligned_zeros(2 * data.rows + 4 * LANES, np.int32),
        ranges=np.zeros((parts, nodes, 2), np.int64),
        partial=aligned_zeros(2 * parts * cells, np.int64),
        histograms=aligned_zeros(2 * slots * cells, np.int64),
        free_slots=np.zeros(slots, np.int64),
        scratch=aligned_zeros(parts * at.SCRATCH, np.int64),
        expanded=np.zeros(data.rows * data.is_sparse, np.uint8),
        goes_left=aligned_zeros(256, np.uint8),
        records=np.zeros(nodes * at.RECORD_SIZE, np.int64),
        gains=np.zeros(nodes),
        found=aligned_zeros(parts * at.FOUND_SIZE, np.int64),
        found_gains=aligned_zeros(parts * at.FOUND_SIZE, np.float64),
        waiting=np.zeros(nodes, np.int64),
        allowed=aligned_zeros(2 * data.columns, np.uint8),
        nodes=np.zeros(2 * nodes),
        stats=np.zeros((nodes, 3)),
        pool=np.zeros(257 * rules.max_leaves if data.is_category.any() else 0),
        parts=parts,
        slots=slots,
        cells=cells,
        most_nodes=nodes,
    )
