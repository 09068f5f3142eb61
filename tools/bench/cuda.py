"""MLPs and LSTMs through `fit` on a GPU, against PyTorch and JAX at the same precision."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bench import bp, networks, recurrent, rnn
from bench.harness import Comparison, Job
from pyml_array.cuda.blas import WORKSPACE_BYTES, Factor, Workspace
from pyml_array.cuda.device import find_gpu, require_gpu

MLPS = [
    bp.Workload(networks.Recipe((20, 64, 64, 2), 32, 10, "cuda"), 16_000),
    bp.Workload(networks.Recipe((50, 200, 100, 7), 64, 10, "cuda"), 19_200),
    bp.Workload(networks.Recipe((784, 256, 256, 10), 128, 20, "cuda"), 25_600),
    *(
        bp.Workload(networks.Recipe(sizes, batch, epochs, "cuda", precision), rows)
        for sizes, batch, epochs, rows, precision in [
            ((1024, 2048, 2048, 10), 512, 40, 25_600, "exact"),
            ((1024, 2048, 2048, 10), 512, 80, 25_600, "tf32"),
            ((4096, 4096, 4096, 16), 4096, 30, 32_768, "exact"),
            ((4096, 4096, 4096, 16), 4096, 120, 32_768, "tf32"),
        ]
    ),
]
RNNS = [
    rnn.Workload(recurrent.Recipe("lstm", 8, 32, 32, 10, "cuda"), 50, 3200),
    rnn.Workload(recurrent.Recipe("peephole", 8, 32, 32, 2, "cuda"), 50, 3200),
    rnn.Workload(recurrent.Recipe("lstm", 32, 128, 64, 10, "cuda"), 50, 3200, is_ragged=True),
    rnn.Workload(recurrent.Recipe("lstm", 64, 256, 64, 10, "cuda"), 50, 3200),
    rnn.Workload(recurrent.Recipe("lstm", 256, 1024, 128, 8, "cuda"), 100, 1280),
]


@lru_cache(maxsize=1)
def _data(workload: Any) -> Any:
    return workload.data("float32") if isinstance(workload, bp.Workload) else workload.data()


def fitting(workload: Any, library: Callable[[Any], Any], is_eager: bool = False) -> Job:
    """An eager library compiles nothing, so a single epoch warms it up."""
    X, y, X_test, y_test = _data(workload)
    fit, briefly = library(workload.recipe), library(replace(workload.recipe, epochs=1))
    return Job(
        lambda: fit(X, y),
        lambda predict: np.mean(predict(X_test) == y_test),
        partial(briefly, X, y) if is_eager else None,
    )


def products_alone(recipe: networks.Recipe, steps: int) -> float:
    """Return how long cuBLAS takes for the products of so many steps."""
    gpu, batch, rng = require_gpu(), recipe.batch, np.random.default_rng(0)
    layers, widest = list(itertools.pairwise(recipe.layers)), max(batch, *recipe.layers)
    rooms = [gpu.array(rng.standard_normal(widest**2, np.float32)) for _ in range(3)]
    memory, (c, a, b) = (
        gpu.zeros(WORKSPACE_BYTES + 4 * widest**2, np.uint8),
        map(gpu.address, rooms),
    )

    def step(spare: int) -> None:
        details = (
            np.dtype("float32"),
            Workspace(gpu.address(memory), spare),
            recipe.precision == "tf32",
        )
        for number, (m, n) in enumerate(layers):
            gpu.multiply((Factor(c, n), Factor(a, m), Factor(b, n)), (batch, n, m), *details)
            gpu.multiply((Factor(c, n), Factor(a, m, True), Factor(b, n)), (m, n, batch), *details)
            if number:
                back = Factor(c, m), Factor(a, n), Factor(b, n, True)
                gpu.multiply(back, (batch, m, n), *details)

    def seconds(spare: int) -> float:
        step(spare)
        replay, repeats = gpu.recorded(partial(step, spare)), 50
        gpu.wait()
        start = time.perf_counter()
        for _ in range(repeats):
            replay()
        gpu.wait()
        return (time.perf_counter() - start) / repeats

    return steps * min(seconds(0), seconds(4 * widest**2))  # with a transposed copy, if that pays


def _contenders(workload: Any, peers: Any, ours: dict[str, Any]) -> dict[str, Callable[[], Job]]:
    found = {name: partial(fitting, workload, library) for name, library in ours.items()}
    found["PyTorch"] = partial(fitting, workload, peers.with_pytorch, True)
    if getattr(workload, "is_ragged", False):
        found["PyTorch, packed"] = partial(
            fitting, workload, partial(peers.with_pytorch, packs=True), True
        )
    else:
        found["PyTorch, captured"] = partial(
            fitting, workload, partial(peers.with_pytorch, captures=True), True
        )
    return found | {"JAX": partial(fitting, workload, peers.with_jax)}


def comparisons() -> Iterator[Comparison]:
    if isinstance(gpu := find_gpu(), str):
        print(f"\nThe GPU is left out: {gpu}")
        return
    print(f"\nOn {gpu.name}. The limit is cuBLAS alone.")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX would take most of the memory
    workload: Any
    for workload in (*MLPS, *RNNS):
        recipe, limit = workload.recipe, None
        steps = recipe.epochs * workload.rows // recipe.batch
        if isinstance(recipe, networks.Recipe):
            contenders = _contenders(workload, networks, {"pyml": networks.with_pyml})
            limit = partial(products_alone, recipe, steps)
        else:
            ours: dict[str, Any] = {"pyml": recurrent.with_estimator}
            if recipe.cell == "lstm":
                ours["pyml, a user's cell"] = partial(recurrent.with_graph, is_own=True)
            contenders = _contenders(workload, recurrent, ours)
        title = f"fit {workload}, {recipe.precision}: {steps:,} steps of {recipe.batch}, per step"
        yield Comparison(title, "test accuracy", contenders, steps, limit, together=True)
