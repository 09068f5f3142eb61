"""`minimize` on functions written with NumPy, against SciPy's and PyTorch's optimizers."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bench.harness import Comparison, Job
from bench.networks import Array

Function = Callable[[Array], tuple[float, Array]]
TOLERANCE, STEPS = 1e-6, 200


def rosenbrock(size: int) -> tuple[Function, Array]:
    def function(x: Array) -> tuple[float, Array]:
        valley, gap, gradient = x[1:] - x[:-1] ** 2, 1 - x[:-1], np.zeros_like(x)
        gradient[:-1] = -400 * x[:-1] * valley - 2 * gap
        gradient[1:] += 200 * valley
        return float((100 * valley**2 + gap**2).sum()), gradient

    return function, np.zeros(size)


def bowl(size: int, dtype: str = "float64") -> tuple[Function, Array]:
    """The cheapest function of many weights, so that the optimizer's own time shows."""
    curvature = np.geomspace(1, 100, size, dtype=dtype)

    def function(x: Array) -> tuple[float, Array]:
        gradient = curvature * x
        return float(np.einsum("i,i->", gradient, x)) / 2, gradient

    return function, np.ones(size, dtype)


def with_pyml(problem: Callable[[], tuple[Function, Array]], searches: bool) -> Job:
    from pyml_opt import Adam, ConjugateGradient, DiffFunction, minimize

    function, start = problem()
    objective = DiffFunction(function, gradient=True)

    def run() -> Array:
        if searches:
            return np.asarray(
                minimize(objective, start, ConjugateGradient(), tolerance=TOLERANCE).x
            )
        return np.asarray(minimize(objective, start, Adam(), steps=STEPS).x)

    return Job(run, lambda x: function(x)[0])


def with_scipy(problem: Callable[[], tuple[Function, Array]]) -> Job:
    from scipy.optimize import minimize

    function, start = problem()
    return Job(
        lambda: minimize(function, start, jac=True, method="CG", tol=TOLERANCE).x,
        lambda x: function(x)[0],
    )


def with_pytorch(problem: Callable[[], tuple[Function, Array]]) -> Job:
    import torch

    function, start = problem()

    def run() -> Array:
        x = start.copy()
        optimizer = torch.optim.Adam([weights := torch.from_numpy(x)], fused=True)
        for _ in range(STEPS):
            weights.grad = torch.from_numpy(function(x)[1])
            optimizer.step()
        return x

    return Job(run, lambda x: function(x)[0])


def comparisons() -> Iterator[Comparison]:
    for make, size in [(rosenbrock, 2), (rosenbrock, 100), (bowl, 1000), (bowl, 300_000)]:
        problem = partial(make, size)
        contenders = {
            "pyml": partial(with_pyml, problem, True),
            "SciPy": partial(with_scipy, problem),
        }
        yield Comparison(f"conjugate gradient, {make.__name__} of {size:,}", "cost", {**contenders})
    for size in (100, 10_000, 100_000, 3_000_000):
        problem = partial(bowl, size, "float32")
        contenders = {
            "pyml": partial(with_pyml, problem, False),
            "PyTorch": partial(with_pytorch, problem),
        }
        yield Comparison(f"Adam on {size:,} weights, per step", "cost", {**contenders}, STEPS)
