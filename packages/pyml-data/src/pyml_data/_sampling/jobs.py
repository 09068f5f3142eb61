"""Running folds and bags, behind a progress bar."""

from collections.abc import Callable, Iterable
from typing import Any

from pyml_array.jobs import Job, run_all
from pyml_array.progress import progress


def resampled(
    work: Callable[..., Any],
    shared: Any,
    jobs: Iterable[Job],
    count: int,
    n_jobs: int | None,
    prefer: str | None = None,
) -> list[Any]:
    """Return `work(shared, *job)` for each job, which names its rows by their indices."""
    with progress(count, "resampling", "run") as advance:
        return run_all(work, shared, jobs, n_jobs, prefer=prefer, done=lambda _: advance(1))
