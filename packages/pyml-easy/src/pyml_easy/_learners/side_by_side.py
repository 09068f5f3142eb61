"""Running small fits at the same time, since none of them can keep all threads busy."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pyml_array.jobs import cluster_threads
from pyml_array.schema import Columns
from pyml_array.threads import parallel_for
from pyml_easy._ensembles.halt import Halt

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000  # larger fits would multiply the memory for less gain


def side_by_side(fit: Callable[[_Item], _Result], items: Iterable[_Item], X: Any) -> list[_Result]:
    """Return `fit` of each item, on several threads if the coded inputs `X` are small."""
    rows = len(X[0].values) if isinstance(X, Columns) else X.shape[0]
    cells = rows * len(X) if isinstance(X, Columns) else X.size
    if rows > _MOST_ROWS or cells > _MOST_CELLS or cluster_threads():  # only this thread knows it
        return list(map(fit, items))
    results: list[Any] = list(items)
    halt = Halt()

    def run(index: int) -> None:
        with halt.passing_on(), halt.interruptible():
            results[index] = fit(results[index])

    with halt.passing_on():
        parallel_for(len(results), run)
    return results
