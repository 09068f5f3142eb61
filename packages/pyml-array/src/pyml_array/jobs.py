"""The one loop over folds, members and batches. It runs wherever joblib has been told to.

joblib's own way to Dask sends data again with each task, or scatters it so that it is lost with
a worker, and it keeps a cluster of one thread idle. So there the loop uses the client itself.
Its threads are asked for results only every 10 ms, so there the loop starts threads of its own.
"""

import pickle
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext
from functools import partial
from importlib import import_module
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast
from uuid import uuid4

from pyml_array.errors import InputError
from pyml_array.parameters import whole

_Result = TypeVar("_Result")
Job = tuple[Any, ...]
_WAITING_PER_THREAD = 4  # jobs that a cluster is given ahead
_LONGEST_WAIT = 0.1  # seconds; on Windows, Ctrl-C is heard only between waits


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
        done: It is called in this thread with each result, in any order.
    """
    if n_jobs is not None and whole(n_jobs, "n_jobs", -1024, 1024) == 0:
        raise InputError("n_jobs must not be 0. -1 stands for all cores")
    task, results = partial(_with_settings, _sklearn_settings(), work, shared), {}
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


def _sklearn() -> Any:
    """Return scikit-learn if it is in use, once any thread that is importing it has finished."""
    return sys.modules.get("sklearn") and import_module("sklearn")


def _sklearn_settings() -> dict[str, Any]:
    return sklearn.get_config() if (sklearn := _sklearn()) else {}


def _with_settings(settings: dict[str, Any], work: Callable[..., Any], *arguments: Any) -> Any:
    """scikit-learn keeps its settings, such as `transform_output`, apart for each thread."""
    sklearn = _sklearn()
    with sklearn.config_context(**settings) if sklearn else nullcontext():
        return work(*arguments)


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
    from joblib.parallel import ThreadingBackend, get_active_backend

    with parallel_config("sequential") if _dask_backend() else nullcontext():
        backend, configured = get_active_backend(prefer)
        if type(backend) is ThreadingBackend:
            threads = backend.effective_n_jobs(n_jobs or configured)
            if threads > 1:
                yield from _on_threads(task, jobs, threads, backend.get_nested_backend()[0])
                return
        # The "multiprocessing" backend can hand over results only once it has them all.
        streams = backend.supports_return_generator
        parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if streams else "list")
        yield from enumerate(parallel(delayed(task)(*job) for job in jobs))


def _on_threads(
    task: Callable[..., Any], jobs: Iterable[Job], threads: int, nested_backend: Any
) -> Generator[tuple[int, Any], None, None]:
    """Unlike `parallel_for`, it waits for no job after an error or a Ctrl-C: any may take hours."""
    from joblib import parallel_config

    def run(index: int, job: Job) -> None:
        try:
            with parallel_config(nested_backend):
                finished.put((index, task(*job), None))
        except BaseException as error:
            finished.put((index, None, error))

    numbered, running = enumerate(jobs), 0
    finished = SimpleQueue[tuple[int, Any, BaseException | None]]()
    while True:
        for arguments in islice(numbered, threads - running):
            Thread(target=run, args=arguments, daemon=True).start()
            running += 1
        if not running:
            return
        try:
            index, result, error = finished.get(timeout=_LONGEST_WAIT)
        except Empty:
            continue
        if error is not None:
            raise error
        running -= 1
        yield index, result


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
