"""Compiling ahead of time. Each package lists, in `warming.JOBS`, runs that reach its kernels."""

import importlib
import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec

from pyml_array.parameters import choice
from pyml_array.progress import progress
from pyml_array.registry import PACKAGES
from pyml_array.threads import set_threads, thread_count


def warm(*packages: str) -> None:
    """Compile now what first uses would, for packages such as "trees", or for all installed.

    The code is kept on disk for this kind of processor, until pyml or numba is upgraded.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    installed = [name for name in sorted(PACKAGES - {"array"}) if find_spec(f"pyml_{name}")]
    chosen = [choice(name, "packages", installed) for name in packages] or installed
    jobs = [job for name in chosen for job in importlib.import_module(f"pyml_{name}.warming").JOBS]
    # Processes that compile the same kernel at once can lose each other's entries. So at the end
    # one of them goes through all jobs again, which is quick.
    rounds = [[[job] for job in jobs], [jobs]]
    workers = ProcessPoolExecutor(max(1, min(thread_count(), len(jobs))))
    try:
        with progress(len(jobs) + 1, "compiling", "job") as advance:
            for tasks in rounds:
                for _ in workers.map(_run, tasks):
                    advance(1)
    finally:
        workers.shutdown(kill_workers=True)


def _run(jobs: list[Callable[[], object]]) -> None:
    set_threads(2)  # some kernels serve only teams
    logging.getLogger("pyml").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")  # the jobs are too short to converge
    for job in jobs:
        job()
