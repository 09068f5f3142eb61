"""Running folds and bags through joblib."""

from collections.abc import Callable, Iterable
from typing import Any

from pyml_array import InputError
from pyml_array.parameters import whole
from pyml_array.progress import progress


def run_all(
    function: Callable[..., Any],
    arguments: Iterable[tuple[Any, ...]],
    count: int | None,
    n_jobs: int | None,
    prefer: str | None = None,
) -> list[Any]:
    """Return `function`'s result for each tuple of arguments, which are made only as needed."""
    from joblib import Parallel, delayed

    if n_jobs is not None and whole(n_jobs, "n_jobs", -1024, 1024) == 0:
        raise InputError("n_jobs must not be 0. -1 stands for all cores")
    results = []
    with progress(count, "resampling", "run") as advance:
        parallel = Parallel(n_jobs, prefer=prefer, return_as="generator")
        for result in parallel(delayed(function)(*each) for each in arguments):
            results.append(result)
            advance(1)
    return results
