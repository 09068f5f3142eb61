"""Compiling ahead of time. Each package lists, in `warming.JOBS`, runs that reach its kernels."""

import importlib
import warnings
from collections.abc import Callable
from concurrent.futures import as_completed
from functools import partial
from importlib.util import find_spec

from pyml_array.errors import InputError
from pyml_array.parameters import choice
from pyml_array.progress import progress
from pyml_array.registry import PACKAGES
from pyml_array.threads import set_threads, thread_count


def warm(*packages: str) -> None:
    """Compile now what first uses would, for packages such as "trees", or for all installed.

    The code is kept on disk for this kind of processor, until pyml or numba is upgraded.
    """
    from pyml_array.helpers import Helpers, can_keep_code, can_start_helpers

    installed = [name for name in sorted(PACKAGES - {"array"}) if find_spec(f"pyml_{name}")]
    chosen = [choice(name, "packages", installed) for name in packages] or installed
    jobs = [job for name in chosen for job in importlib.import_module(f"pyml_{name}.warming").JOBS]
    if not can_keep_code():
        raise InputError(
            "there is nowhere to keep compiled code. Set NUMBA_CACHE_DIR to a folder that can be "
            "written, here and in later runs"
        )
    if not can_start_helpers():
        raise InputError("warm starts Python processes, which this program can't. Run it in Python")
    # Processes that compile the same kernel at once can lose each other's entries. So at the end a
    # new one, which has none of them in memory, goes through all jobs again. That is quick.
    rounds = [[[job] for job in jobs], [jobs]]
    with progress(len(jobs) + 1, "compiling", "job") as advance:
        for tasks in rounds:
            with Helpers(min(thread_count(), len(tasks))) as helpers:
                for future in as_completed([helpers.submit(partial(_task, t)) for t in tasks]):
                    future.result()
                    advance(1)


def _task(jobs: list[Callable[[], object]]) -> Callable[[], None]:
    return partial(_run, jobs)


def _run(jobs: list[Callable[[], object]]) -> None:
    set_threads(2)  # some kernels serve only teams
    warnings.simplefilter("ignore")  # the jobs are too short to converge
    for job in jobs:
        job()
