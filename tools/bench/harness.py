"""Timing contenders side by side, each in a process of its own.

Separate processes keep one library's spinning threads from slowing the next, and give each its
own peak memory. They take turns, so that a busy spell on the machine hits all alike.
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
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
ROUNDS = 5
_SHORTEST_ROUND = 0.2  # seconds
_ENOUGH_SECONDS, _SECONDS_ON_GPU = 5, 1  # after which a contender begins no further round
Round = tuple[float, float, float]  # seconds, quality and peak memory
_SETTLING_SECONDS = 0.3  # idle pools of BLAS and OpenMP spin for a while before they sleep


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
        on_gpu: All contenders then share this process.
        own_packages: For a contender whose pins clash with ours, by its name, what to install.
    """

    title: str
    quality: str
    contenders: Mapping[str, Callable[[], Job]] = field(default_factory=dict)
    units: int = 1
    limit: Callable[[], float] | None = None
    on_gpu: bool = False
    rounds: int = ROUNDS
    own_packages: dict[str, str] = field(default_factory=dict)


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
        f"Best of up to {ROUNDS} rounds after a warm-up; memory is the whole process's peak."
    )


def report(comparison: Comparison) -> None:
    """Run one comparison and print its table."""
    print(f"\n{comparison.title}", flush=True)
    runs, limits = (_together if comparison.on_gpu else _apart)(comparison)
    ours = min(next(iter(runs.values())))[0]
    for name, own in runs.items():
        (seconds, quality, _), peak = min(own), own[-1][2]
        print(
            f"  {name:24}{_duration(seconds / comparison.units)}{seconds / ours:8.2f}x"
            + f"{peak / 2**20:7.0f} MiB" * (not comparison.on_gpu)
            + f"   {comparison.quality} {quality:.4g}"
        )
    if limits:
        limit = min(limits)
        print(
            f"  {'limit':24}{_duration(limit / comparison.units)}   pyml takes {ours / limit:.2f}x"
        )


def _apart(comparison: Comparison) -> tuple[dict[str, list[Round]], list[float]]:
    context = multiprocessing.get_context("spawn")
    pipes = {}
    for name, set_up in comparison.contenders.items():
        pipes[name], theirs = context.Pipe()
        with _first_on_path(comparison.own_packages.get(name)):
            context.Process(target=_serve, args=(set_up, theirs), daemon=True).start()
        theirs.close()
        pipes[name].recv()
    runs: dict[str, list[Round]] = {name: [] for name in pipes}
    limits = []
    for _ in range(comparison.rounds):
        for name, pipe in pipes.items():
            if sum(seconds for seconds, *_ in runs[name]) > _ENOUGH_SECONDS:
                continue
            time.sleep(_SETTLING_SECONDS)
            pipe.send(True)
            runs[name].append(pipe.recv())
        if comparison.limit is not None:
            time.sleep(_SETTLING_SECONDS)
            limits.append(comparison.limit())
    for pipe in pipes.values():
        pipe.send(False)
        pipe.recv()
    return runs, limits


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
        deadline = time.perf_counter() + _SECONDS_ON_GPU
        while len(runs[name]) < ROUNDS and time.perf_counter() < deadline:
            runs[name].append(_round(job))
    return runs, [comparison.limit()] if comparison.limit else []


def _serve(set_up: Callable[[], Job], pipe: Any) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # JAX and pyml would take a GPU by themselves
    multiprocessing.current_process().daemon = False  # or joblib would give a peer only one core
    job = _warmed_up(set_up)
    pipe.send(None)
    while pipe.recv():
        pipe.send(_round(job))
    for worker in psutil.Process().children():  # joblib's would wait five minutes for more
        worker.terminate()
    pipe.send(None)


def _warmed_up(set_up: Callable[[], Job]) -> Job:
    warnings.simplefilter("ignore")
    job = set_up()
    (job.warm_up or job.run)()
    return job


def _round(job: Job) -> Round:
    # Short jobs repeat, so that waking the processor is not what gets measured.
    times: list[float] = []
    spent = 0.0
    while spent < _SHORTEST_ROUND:
        result = None
        start = time.perf_counter()
        result = job.run()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return statistics.median(times), job.quality(result), _peak_bytes()


def _peak_bytes() -> int:
    commands = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    if sys.platform != "linux":
        return max(commands, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    # On Linux, getrusage would count the peak of the process that started this one.
    own = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return 1024 * max(commands, int(own))


def _duration(seconds: float) -> str:
    scale, unit = (1, "s ") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:8.2f} {unit}"
