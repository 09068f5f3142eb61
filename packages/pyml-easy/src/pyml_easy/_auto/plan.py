"""Sharing the time budget among the candidates, from the table's size alone.

No clock and no count of cores enters, so the same seed gives the same model on any machine.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import partial

from pyml_easy._learners.members import VALIDATION_ROWS
from pyml_easy._learners.penalty_search import fold_count
from pyml_easy._learners.recipes import Cost, Size

_PLANNED = 0.8  # of the budget; the rest is for slower machines and for estimates that are off
_FEWEST_ROWS = 500  # of a larger table, for a model to be worth trying
_SHARES = {"boosting": 4}  # it gains most from all rows of a large table
_FINAL_FITS = 2  # before the test, and after it
Estimate = tuple[Callable[[Size], Cost], Size]


def planned_rows(candidates: Mapping[str, Estimate], seconds: float) -> dict[str, int | None]:
    """Return the most rows that each may be fitted on, or None for all. Some may be left out.

    Those that need less than their share leave the rest to the others. The first always runs.
    """
    left, plan = seconds * _PLANNED, dict[str, int | None]()
    shares = {name: _SHARES.get(name, 1) for name in candidates}
    needs = {name: _total(cost, size, size.rows) for name, (cost, size) in candidates.items()}
    for name in sorted(candidates, key=lambda name: needs[name] / shares[name]):
        cost, size = candidates[name]
        total, fewest = partial(_total, cost, size), min(size.rows, _FEWEST_ROWS)
        allowed = left / sum(shares.values()) * shares.pop(name)
        rows = bisect_right(range(1, size.rows + 1), allowed, key=total)
        if rows >= fewest or name == next(iter(candidates)):
            rows = max(rows, fewest)
            plan[name] = None if rows == size.rows else rows - rows % 10 ** (len(str(rows)) - 2)
            left -= total(rows)
    return {name: plan[name] for name in candidates if name in plan}


def _total(cost: Callable[[Size], Cost], size: Size, rows: int) -> float:
    def of(count: float) -> Cost:
        return cost(size._replace(rows=max(2, int(count))))

    judging = fold_count(size.rows, VALIDATION_ROWS) * of(min(rows, 0.8 * size.rows)).fitting
    return fold_count(rows) * of(0.8 * rows).choosing + judging + _FINAL_FITS * of(rows).fitting
