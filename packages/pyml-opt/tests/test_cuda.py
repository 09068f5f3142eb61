"""`minimize` on a GPU, against itself on the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyml_opt as O
from pyml_array import load, save
from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_opt import SGD, Adam, DiffFunction, Hook, Monitor, check_gradient, counters, minimize

RNG = np.random.default_rng(0)
X, Y, START = RNG.normal(size=(40, 5)), RNG.normal(size=(40, 3)), RNG.normal(size=(5, 3))


def least_squares(seen):
    def cost_and_gradient(w, x, y):
        seen.update(map(on_gpu, (w, x, y)))
        residual = x @ w - y
        return (residual**2).sum(axis=1), 2 * x.T @ residual / len(x)

    return DiffFunction(cost_and_gradient, True)


@pytest.mark.parametrize(
    ("optimizer", "mixins"),
    [
        (Adam(O.schedules.Cosine(0.1, 9), amsgrad=True), []),
        (SGD(0.1, 0.9, clip_norm=0.5, max_norm=1), [O.L1(0.01, every=2), O.L2(0.01)]),
        (O.PerWeight(O.RMSProp()), [O.Top(0.1, keep=2), O.CosineSim(0.1), O.Perplexity(0.1)]),
        (O.ConjugateGradient(), [O.L2(0.01)]),
    ],
)
def test_the_objective_gets_arrays_on_the_gpu_and_steps_agree(gpu, optimizer, mixins):
    outcomes = []
    for device in ("cpu", "cuda"):
        seen, costs = set(), Monitor(counters.Mean(), "cost")
        options = {"mixins": mixins, "batch_size": 16, "steps": 7, "random_state": 0}
        options |= {"monitors": [costs], "hooks": [Hook(lambda run: run.x.__imul__(0.9), steps=3)]}
        run = minimize(least_squares(seen), START, optimizer, (X, Y), device=device, **options)
        assert seen == {device == "cuda"}
        outcomes.append([*run.x.ravel(), run.cost, costs.counter.value])
    assert_allclose(*outcomes, rtol=1e-8)


def test_a_start_on_the_gpu_ends_there_and_can_be_saved(gpu, tmp_path):
    objective, data = least_squares(seen := set()), (gpu.array(X), Y)
    run = minimize(objective, gpu.array(START), SGD(0.1, 0.5), data)
    assert (run.reason, on_gpu(run.x), seen) == ("converged", True, {True})
    assert_allclose(to_host(run.x), np.linalg.lstsq(X, Y)[0], atol=1e-7)
    assert check_gradient(objective, gpu.array(START), data) < 1e-6
    save(run, tmp_path / "run")
    assert minimize(objective, load(tmp_path / "run"), SGD(0.1, 0.5), data).reason == "converged"


def test_a_numerical_gradient_and_float32_weights(gpu):
    start = {"a": np.float32([3, -1]), "b": np.float32(2)}
    run = minimize(
        lambda w: (w["a"] ** 2).sum() + w["b"] ** 2, start, SGD(0.25), steps=2, device="cuda"
    )
    assert_allclose([*run.x["a"], run.x["b"]], [0.75, -0.25, 0.5], rtol=1e-4)
