"""Recurrent networks through `fit`, `predict` and streams, against PyTorch and JAX."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench import limits, recurrent
from bench.harness import Comparison, Job
from bench.networks import Array
from bench.recurrent import CLASSES, Fit, Recipe

TEST_ROWS, STREAMED_STEPS = 1000, 2000


@dataclass(frozen=True)
class Workload:
    """Ragged sequences have from a fifth of `length` to 1.8 times that."""

    recipe: Recipe
    length: int
    rows: int  # a multiple of the batch, which JAX's scan needs
    is_ragged: bool = False

    def __str__(self) -> str:
        recipe, spread = self.recipe, " on average" * self.is_ragged
        return f"{recipe.cell} {recipe.inputs}-{recipe.hidden}, {self.length} steps{spread}"

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.rows // self.recipe.batch

    def data(self) -> tuple[Any, Array, Any, Array]:
        """The class is the largest of four sums over the last steps."""
        rng, count, inputs = np.random.default_rng(0), self.rows + TEST_ROWS, self.recipe.inputs
        spread = self.is_ragged * self.length * 4 // 5
        X: Any = rng.standard_normal((count, self.length + spread, inputs), np.float32)
        if self.is_ragged:
            lengths = self.length + rng.integers(-spread, spread + 1, count)
            X = [sample[:length] for sample, length in zip(X, lengths, strict=True)]
        sums = np.array([sample[-5:].sum(axis=0) for sample in X])
        y = (sums @ rng.normal(size=(inputs, CLASSES))).argmax(axis=1)
        return X[: self.rows], y[: self.rows], X[self.rows :], y[self.rows :]

    def multiply_adds(self) -> int:
        """Return those of a step. Nobody needs the input's gradient."""
        recipe = self.recipe
        return recipe.batch * self.length * recipe.width * (2 * recipe.inputs + 3 * recipe.hidden)

    def limit(self) -> float:
        weights = self.recipe.width * (self.recipe.inputs + self.recipe.hidden + 1)
        return self.steps * limits.seconds(self.multiply_adds(), weights)


WORKLOADS = [
    Workload(Recipe("lstm", 3, 8, 16, 20), 20, 1600),
    Workload(Recipe("lstm", 8, 32, 32, 4), 50, 3200),
    Workload(Recipe("gru", 8, 32, 32, 4), 50, 3200),
    Workload(Recipe("peephole", 8, 32, 32, 2), 50, 3200),
    Workload(Recipe("lstm", 16, 64, 32, 2), 50, 3200, is_ragged=True),
    Workload(Recipe("gru", 20, 100, 50, 2), 30, 3000),
    Workload(Recipe("lstm", 32, 128, 64, 2), 50, 3200),
    Workload(Recipe("lstm", 32, 128, 64, 2), 50, 3200, is_ragged=True),
    Workload(Recipe("lstm", 64, 256, 64, 2), 50, 1920),
    Workload(Recipe("lstm", 128, 512, 64, 1), 50, 1920),
]


def libraries(workload: Workload) -> dict[str, Callable[[Recipe], Fit]]:
    found: dict[str, Callable[[Recipe], Fit]] = {
        "pyml, RNNClassifier": recurrent.with_estimator,
        "pyml, RNN": recurrent.with_graph,
    }
    if workload.recipe.cell == "lstm":
        found["pyml, a user's cell"] = partial(recurrent.with_graph, is_own=True)
    found["PyTorch"] = recurrent.with_pytorch
    if workload.is_ragged:
        found["PyTorch, packed"] = partial(recurrent.with_pytorch, packs=True)
    return found | {"JAX": recurrent.with_jax}


def fitting(workload: Workload, library: Callable[[Recipe], Fit]) -> Job:
    X, y, X_test, y_test = workload.data()
    fit = library(workload.recipe)
    return Job(lambda: fit(X, y), lambda predict: np.mean(predict(X_test) == y_test))


def predicting(workload: Workload, library: Callable[[Recipe], Fit]) -> Job:
    X, y, X_test, y_test = workload.data()
    predict = library(replace(workload.recipe, epochs=1))(X, y)
    return Job(lambda: predict(X_test), lambda answers: np.mean(answers == y_test))


def streaming(recipe: Recipe, library: str) -> Job:
    """Both have the same weights, take a NumPy array for each step and give one back."""
    import torch

    xs = np.random.default_rng(0).standard_normal((STREAMED_STEPS, recipe.inputs), np.float32)
    start, net = recipe.start(), recurrent.graph(recipe, per_step=True)
    names = "lstm1.weights", "lstm1.recurrent", "lstm1.bias", "dense1.weights", "dense1.bias"
    for ours, name in zip(
        names, ("incoming", "recurrent", "bias", "output", "offset"), strict=True
    ):
        net.weights[ours][:] = start[name]
    cell = torch.nn.LSTMCell(recipe.inputs, recipe.hidden)
    theirs = recurrent.pytorch_layers(recipe)[1].state_dict().values()
    cell.load_state_dict(dict(zip(cell.state_dict(), theirs, strict=True)))
    output, offset = torch.from_numpy(start["output"].T.copy()), torch.from_numpy(start["offset"])

    def with_pyml() -> list[Array]:
        stream = net.stream()
        return [stream.step(x) for x in xs]

    def with_pytorch() -> list[Array]:
        state, results = None, []
        with torch.inference_mode():
            for x in xs[:, np.newaxis]:
                state = cell(torch.from_numpy(x), state)
                results.append(torch.nn.functional.linear(state[0], output, offset).numpy())
        return results

    return Job(with_pyml if library == "pyml" else with_pytorch, lambda outputs: np.std(outputs))


def comparisons() -> Iterator[Comparison]:
    for workload in WORKLOADS:
        recipe, chosen = workload.recipe, libraries(workload).items()
        yield Comparison(
            f"fit {workload}: {recipe.epochs} epochs of {workload.rows:,} sequences, per step of "
            f"{recipe.batch}",
            "test accuracy",
            {name: partial(fitting, workload, library) for name, library in chosen},
            workload.steps,
            workload.limit,
        )
    for workload in WORKLOADS[1], WORKLOADS[7], WORKLOADS[8]:
        chosen = libraries(workload).items()
        yield Comparison(
            f"predict {workload}: {TEST_ROWS:,} sequences",
            "accuracy",
            {name: partial(predicting, workload, library) for name, library in chosen},
        )
        recipe = workload.recipe
        yield Comparison(
            f"stream lstm {recipe.inputs}-{recipe.hidden}: one step",
            "deviation of the outputs",
            {name: partial(streaming, recipe, name) for name in ("pyml", "PyTorch")},
            STREAMED_STEPS,
        )
