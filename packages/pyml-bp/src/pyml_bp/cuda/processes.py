"""The code for a Gaussian's negative log likelihood, with a covariance matrix in each row."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from pyml_array.cuda.code import Term, call, choose
from pyml_bp.cuda.block import Block
from pyml_bp.plan.operations import GaussianCost


def gaussian_cost(block: Block, operation: GaussianCost) -> None:
    code, n = block.code, operation.reads[0].shape[1]
    errors, given, cost, solved, work, pivots = map(
        block.matrix, (*operation.reads, *operation.writes)
    )
    unit = operation.unit(block.scope.places.dtype.itemsize)

    @contextmanager
    def unfinished(columns: int) -> Iterator[tuple[Term, Term]]:
        """All threads keep step through each attempt, but only rows that need it are worked on."""
        code.barrier()
        with block.elements(columns) as (r, cell), code.when(pivots.row(r)[n + 1] > 0.0):
            yield r, cell

    with code.loop(0, 3) as attempt:
        code.barrier()
        with block.elements(1) as (r, _):
            has_failed = cost.row(r)[0].differs(cost.row(r)[0])
            code.set(pivots.row(r)[n + 1], choose(attempt.equals(0) | has_failed, 1.0, 0.0))
        jitter = choose(attempt > 1, 4.0 * n, choose(attempt > 0, math.sqrt(4 * n), 0.0)) * unit
        with unfinished(n * n) as (r, cell):
            i, j = cell // n, cell % n
            mean = (given.row(r)[cell] + given.row(r)[j * n + i]) / 2.0
            code.set(work.row(r)[cell], mean * choose(i.equals(j), 1.0 + jitter, 1.0))
            with code.when(j.equals(0)):
                code.set(solved.row(r)[i], errors.row(r)[i])
        with code.loop(0, n) as k:
            with unfinished(n) as (r, j):
                code.set(pivots.row(r)[j], value := code.let(work.row(r)[j * n + k]))
                with code.when(j.equals(k)):
                    code.set(pivots.row(r)[n], error := code.let(solved.row(r)[k]))
                    term = call("log", 2 * math.pi * value) + error * error / value
                    term = choose(value > unit * given.row(r)[k * n + k], term / 2.0, math.nan)
                    code.set(cost.row(r)[0], choose(k > 0, cost.row(r)[0], 0.0) + term)
            with unfinished(n * n) as (r, cell):
                i, j, own = code.let(cell // n), code.let(cell % n), pivots.row(r)
                factor = code.let(choose(i.equals(k), -1.0, own[i]) / own[k])
                before = choose(i.equals(k) | j.equals(k), 0.0, work.row(r)[cell])
                code.set(work.row(r)[cell], before - factor * choose(j.equals(k), -1.0, own[j]))
                with code.when(j.equals(0)):
                    before = choose(i.equals(k), 0.0, solved.row(r)[i])
                    code.set(solved.row(r)[i], before - factor * own[n])
    code.barrier()
    with block.elements(n * n) as (r, cell):
        outer = solved.row(r)[cell // n] * solved.row(r)[cell % n]
        code.set(work.row(r)[cell], (work.row(r)[cell] + outer) / -2.0)
