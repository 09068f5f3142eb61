"""Timing contenders side by side, each in a process of its own.

Separate processes keep one library's spinning threads from slowing the next, and give each its
own peak memory. They take turns, so that a busy spell on the machine hits all alike, and are
suspended in between.
"""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
ROUNDS = 3
_SHORTEST_ROUND = 0.12  # seconds
_ENOUGH_SECONDS, _SECONDS_TOGETHER = 2, 1  # after which a contender begins no further round
Round = tuple[float, float, float]  # seconds, quality and peak memory
_SETTLING_SECONDS = 0.15  # idle pools of BLAS and OpenMP spin for a while before they sleep
# Contenders are forked from a process that has these, which saves a second for each.
_PRELOADED = "numba pandas scipy.stats sklearn.cluster sklearn.ensemble sklearn.neural_network"


@dataclass(frozen=True)
class Job:
    """`run` is timed. `quality` judges what it returned. `warm_up` may replace a first run."""

    run: Callable[[], Any]
    quality: Callable[[Any], float]
    warm_up: Callable[[], Any] | None = None


@dataclass(frozen=True)
class Comparison:
    """Each contender is a picklable function that sets up a `Job`. The first is pyml.

    Attributes:
        units: How many steps, rows or calls one run stands for; times are shown per unit.
        limit: Returns the seconds that the hardware needs for one run, measured now.
        together: All contenders then share this process, and need not be picklable.
        own_packages: For a contender whose pins clash with ours, by its name, what to install.
        growth: If the comparison before this one is the same job on less data, how many times
            longer the algorithm must take now.
    """

    title: str
    quality: str
    contenders: Mapping[str, Callable[[], Job]] = field(default_factory=dict)
    units: int = 1
    limit: Callable[[], float] | None = None
    together: bool = False
    rounds: int = ROUNDS
    own_packages: dict[str, str] = field(default_factory=dict)
    growth: float | None = None


@dataclass(frozen=True)
class Result:
    """Each contender's best round, by name, and the hardware's limit. Times are per unit."""

    title: str
    quality: str
    best: dict[str, Round]
    limit: float | None
    growth: float | None

    @property
    def seconds(self) -> float:
        return next(iter(self.best.values()))[0]


def describe_machine() -> str:
    import numpy  # noqa: F401 - loads the BLAS that is described
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    from pyml_array.threads import thread_count

    blas = ", ".join(
        f"{each['internal_api']} for {each.get('architecture')}" for each in threadpool_info()
    )
    load = psutil.cpu_percent(interval=1)
    return (
        f"{get_host_cpu_name()}, {thread_count()} threads, {blas}, {load:.0f}% outside load. "
        f"Best of up to {ROUNDS} rounds after a warm-up; memory is what a job and its data add."
    )


def measure(comparison: Comparison) -> Result:
    """Run one comparison."""
    runs, limits = (_together if comparison.together else _apart)(comparison)
    best = {
        name: (min(own)[0] / comparison.units, float(min(own)[1]), own[-1][2])
        for name, own in runs.items()
    }
    limit = min(limits) / comparison.units if limits else None
    return Result(comparison.title, comparison.quality, best, limit, comparison.growth)


def show(result: Result, before: Result | None) -> None:
    """Print a comparison's table. `before` is the one that ran just before it."""
    print(f"\n{result.title}")
    for name, (seconds, quality, peak) in result.best.items():
        print(
            f"  {name:24}{duration(seconds):>11}{seconds / result.seconds:8.2f}x"
            + f"{peak / 2**20:7.0f} MiB" * bool(peak)
            + f"   {result.quality} {quality:.4g}"
        )
    if limit := result.limit:
        print(f"  {'limit':24}{duration(limit):>11}   pyml takes {result.seconds / limit:.2f}x")
    if result.growth and before:
        print(f"  grew {result.seconds / before.seconds:.1f}x; the algorithm {result.growth:.0f}x")
    sys.stdout.flush()


def _apart(comparison: Comparison) -> tuple[dict[str, list[Round]], list[float]]:
    multiprocessing.set_forkserver_preload(_PRELOADED.split())
    with ExitStack() as stack:
        contenders = {
            name: stack.enter_context(_contender(set_up, comparison.own_packages.get(name)))
            for name, set_up in comparison.contenders.items()
        }
        runs: dict[str, list[Round]] = {name: [] for name in contenders}
        limits = []
        for _ in range(comparison.rounds):
            for name, take_turn in contenders.items():
                if sum(seconds for seconds, *_ in runs[name]) <= _ENOUGH_SECONDS:
                    runs[name].append(take_turn())
            if comparison.limit is not None:
                limits.append(comparison.limit())
                time.sleep(_SETTLING_SECONDS)
    return runs, limits


@contextmanager
def _contender(set_up: Callable[[], Job], package: str | None) -> Iterator[Callable[[], Round]]:
    """Start a process that has warmed up, and yield what makes it run a round."""
    context: Any = multiprocessing.get_context("spawn" if package else "forkserver")
    pipe, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(set_up, theirs))
    with _first_on_path(package):
        process.start()
    theirs.close()
    handle = psutil.Process(process.pid)

    def take_turn() -> Round:
        handle.resume()
        pipe.send(None)
        outcome: Round = pipe.recv()
        handle.suspend()
        return outcome

    try:
        pipe.recv()
        handle.suspend()
        yield take_turn
    finally:
        with suppress(psutil.NoSuchProcess):
            for worker in handle.children():  # joblib's would wait five minutes for more
                worker.terminate()
        process.kill()
        process.join()


def installed_apart(package: str) -> Path:
    """Return a folder with a package and all that it needs, in the versions that it pins."""
    folder = CACHE / "peers" / package
    if not (folder / package).exists():
        uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-config"]
        subprocess.run([*uv, "--python", sys.executable, "--target", folder, package], check=True)
    return folder


@contextmanager
def _first_on_path(package: str | None) -> Iterator[None]:
    """A process that starts meanwhile inherits the path, and so the package's own versions."""
    previous = sys.path[:]
    if package is not None:
        sys.path.insert(0, str(installed_apart(package)))
    try:
        yield
    finally:
        sys.path[:] = previous


def _together(comparison: Comparison) -> tuple[dict[str, list[Round]], list[float]]:
    runs: dict[str, list[Round]] = {}
    for name, set_up in comparison.contenders.items():
        job, runs[name] = _warmed_up(set_up), []
        deadline = time.perf_counter() + _SECONDS_TOGETHER
        while len(runs[name]) < comparison.rounds and time.perf_counter() < deadline:
            runs[name].append((*_round(job), 0))
        time.sleep(_SETTLING_SECONDS)
    return runs, [comparison.limit()] if comparison.limit else []


def _serve(set_up: Callable[[], Job], pipe: Any) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # JAX and pyml would take a GPU by themselves
    at_start = _own_peak()
    job = _warmed_up(set_up)
    pipe.send(None)
    while True:
        pipe.recv()
        outcome = _round(job)
        commands = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        pipe.send((*outcome, 1024 * max(commands, _own_peak() - at_start)))


def _warmed_up(set_up: Callable[[], Job]) -> Job:
    warnings.simplefilter("ignore")
    job = set_up()
    (job.warm_up or job.run)()
    return job


def _round(job: Job) -> tuple[float, float]:
    # Short jobs repeat, so that waking the processor is not what gets measured.
    times: list[float] = []
    spent = 0.0
    while spent < _SHORTEST_ROUND:
        result = None
        start = time.perf_counter()
        result = job.run()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return statistics.median(times), job.quality(result)


def _own_peak() -> int:
    """In KiB. getrusage would count the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
