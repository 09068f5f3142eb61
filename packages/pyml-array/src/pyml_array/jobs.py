"""The one loop over folds, members and batches. It runs wherever joblib has been told to.

joblib's own way to Dask sends data again with each task, or scatters it so that it is lost with
a worker, and it keeps a cluster of one thread idle. So there the loop uses the client itself.
"""

import pickle
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext
from functools import partial
from itertools import islice
from typing import Any, TypeVar, cast
from uuid import uuid4

from pyml_array.errors import InputError
from pyml_array.parameters import whole

_Result = TypeVar("_Result")
Job = tuple[Any, ...]
_WAITING_PER_THREAD = 4  # jobs that a cluster is given ahead


def run_all(
    work: Callable[..., _Result],
    shared: Any,
    jobs: Iterable[Job],
    n_jobs: int | None = None,
    *,
    prefer: str | None = None,
    done: Callable[[_Result], object] = lambda result: None,
) -> list[_Result]:
    """Return `work(shared, *job)` for each job, in order. Jobs are made only as they are needed.

    Args:
        shared: What is large and the same for all jobs. A cluster is sent it once.
        n_jobs: joblib's, as is `prefer`. Neither matters to a cluster.
        done: It is called in this thread with each result, on a cluster in any order.
    """
    if n_jobs is not None and whole(n_jobs, "n_jobs", -1024, 1024) == 0:
        raise InputError("n_jobs must not be 0. -1 stands for all cores")
    task, results = partial(work, shared), {}
    if threads := cluster_threads():
        numbered = _on_cluster(task, getattr(work, "__name__", "job"), jobs, threads)
    else:
        numbered = _through_joblib(task, jobs, n_jobs, prefer)
    with closing(numbered):
        for index, result in numbered:
            results[index] = result
            done(result)
    return [results[index] for index in range(len(results))]


def cluster_threads() -> int:
    """Return how many jobs a Dask cluster would run at once, or 0 if they would not go to one."""
    backend = _dask_backend()
    return 0 if backend is None or _is_in_worker() else max(1, backend.effective_n_jobs(-1))


def _dask_backend() -> Any:
    if "distributed" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    backend = get_active_backend()[0]
    return backend if type(backend).__name__ == "DaskDistributedBackend" else None


def _is_in_worker() -> bool:
    """A job that waited for jobs of its own could leave no thread to run them."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def _through_joblib(
    task: Callable[..., Any], jobs: Iterable[Job], n_jobs: int | None, prefer: str | None
) -> Generator[tuple[int, Any], None, None]:
    from joblib import Parallel, delayed, parallel_config
    from joblib.parallel import get_active_backend

    with parallel_config("sequential") if _dask_backend() else nullcontext():
        # The "multiprocessing" backend can hand over results only once it has them all.
        streams = get_active_backend()[0].supports_return_generator
        parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if streams else "list")
        yield from enumerate(parallel(delayed(task)(*job) for job in jobs))


def _on_cluster(
    task: Callable[..., Any], name: str, jobs: Iterable[Job], threads: int
) -> Generator[tuple[int, Any], None, None]:
    """All travels as bytes, so Dask looks into nothing, and the scheduler need not have pyml."""
    import dask.config
    from cloudpickle import dumps  # type: ignore[import-untyped, unused-ignore]
    from distributed import as_completed

    def run(task: bytes, job: bytes) -> Any:  # as a local function, it is sent whole
        return dumps(pickle.loads(task)(*pickle.loads(job)))

    backend, call = _dask_backend(), uuid4().hex
    client, numbered, places = backend.client, enumerate(jobs), dict[Any, int]()
    submit = partial(client.submit, **backend.submit_kwargs)
    finished = cast(Any, as_completed)(loop=client.loop)
    # As a task's result, unlike scattered data, the scheduler can restore it after any loss.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        sent = submit(bytes, dumps(task), key=f"pyml-data-{call}")
    try:
        while True:
            for index, job in islice(numbered, _WAITING_PER_THREAD * threads - len(places)):
                future = submit(run, sent, dumps(job), key=(f"pyml-{name}-{call}", index))
                places[future] = index
                finished.add(future)
            if not places:
                return
            future = next(finished)
            result = pickle.loads(future.result())
            yield places.pop(future), result
    finally:
        for future in (*places, sent):  # a traceback would keep them, and their work going
            future.release()
