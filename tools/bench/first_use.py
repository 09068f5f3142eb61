"""Each estimator's first fit and answer in a new process, with an empty cache and a full one."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from bench.harness import ROOT, Comparison, Job
from every_estimator import cases

# An ensemble's small members in the contract test would hide those that it has by default.
FIRST_USE = """
import sys, pyml
from every_estimator import Case
from pyml_array.jit import compiling_seconds
case = Case(sys.argv[1])
X, y = case.data()
kind = getattr(pyml, case.name)
model = kind().fit(X, y) if kind.__module__.startswith("pyml_easy") else case.fit(X, y)
case.ask(model, X)
print(compiling_seconds())
"""


def comparisons() -> Iterator[Comparison]:
    for case in cases():
        with TemporaryDirectory() as cache:
            use = partial(_use, case.name, cache)
            job = partial(Job, use, float, warm_up=lambda: None)
            contenders = {"pyml": job, "pyml, the second time": job}
            yield Comparison(case.name, "s compiling", contenders, together=True, rounds=1)


def _use(name: str, cache: str) -> bytes:
    variables = os.environ | {"NUMBA_CACHE_DIR": cache}
    command = [sys.executable, "-c", FIRST_USE, name]
    return subprocess.check_output(
        command, env=variables, cwd=ROOT / "tools", stderr=subprocess.DEVNULL
    )
