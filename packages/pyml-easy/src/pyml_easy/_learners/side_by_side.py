"""Running small fits at the same time, since none of them can keep all threads busy."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pyml_array.jobs import cluster_threads
from pyml_array.schema import Columns
from pyml_array.threads import free_threads, parallel_for
from pyml_easy._ensembles.halt import Halt

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_FEWEST_ROWS = 400  # below which a fit is mostly Python, which threads take in turns
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000  # larger fits would multiply the memory for less gain


def side_by_side(fit: Callable[[_Item], _Result], items: Iterable[_Item], X: Any) -> list[_Result]:
    """Return `fit` of each item, on several threads if the inputs `X` are of middling size."""
    rows = len(X[0].values) if isinstance(X, Columns) else X.shape[0]
    cells = rows * len(X) if isinstance(X, Columns) else X.size
    is_worth_it = _FEWEST_ROWS <= rows <= _MOST_ROWS and cells <= _MOST_CELLS
    if not is_worth_it or cluster_threads():  # other threads would not know of the cluster
        return list(map(fit, items))
    results: list[Any] = list(items)
    halt = Halt()

    def run(index: int) -> None:
        with halt.passing_on(), halt.interruptible():
            results[index] = fit(results[index])

    # A last fit that would run alone stays in this thread, the only one that all others can help.
    shared = len(results) - (len(results) % free_threads() == 1)
    with halt.passing_on():
        parallel_for(shared, run)
    results[shared:] = map(fit, results[shared:])
    return results
