"""MLPs through `fit` and `predict`, against scikit-learn, PyTorch and JAX."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bench import fashion, limits, networks
from bench.harness import Comparison, Job
from bench.networks import Array, Fit, Recipe

CONTENDERS = {
    "pyml": (networks.with_pyml, "float32"),
    "pyml, float64 input": (networks.with_pyml, "float64"),
    "scikit-learn": (networks.with_scikit_learn, "float32"),
    "scikit-learn, float64": (networks.with_scikit_learn, "float64"),
    "PyTorch": (networks.with_pytorch, "float32"),
    "JAX": (networks.with_jax, "float32"),
}
TEST_ROWS, SINGLE_ROWS = 10_000, 500


def clusters(inputs: int, classes: int, rows: int) -> tuple[Array, Array]:
    """Return rows from four overlapping clusters per class, and their classes."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 4 / np.sqrt(inputs), (4 * classes, inputs)).astype(np.float32)
    cluster = rng.integers(len(centres), size=rows)
    return centres[cluster] + rng.standard_normal((rows, inputs), np.float32), cluster % classes


@dataclass(frozen=True)
class Workload:
    recipe: Recipe
    rows: int  # a multiple of the batch, which JAX's scan needs
    is_fashion: bool = False

    def __str__(self) -> str:
        source = "Fashion-MNIST" if self.is_fashion else "generated"
        return f"{'-'.join(map(str, self.recipe.sizes))}, {source}"

    def data(self, dtype: str) -> tuple[Array, Array, Array, Array]:
        if self.is_fashion:
            (X, y), (X_test, y_test) = fashion.read("train"), fashion.read("t10k")
            pixel = np.array(1 / 255, dtype)
            return X[: self.rows] * pixel, y[: self.rows], X_test * pixel, y_test
        X, y = clusters(self.recipe.sizes[0], self.recipe.sizes[-1], self.rows + TEST_ROWS)
        X = X.astype(dtype)
        return X[: self.rows], y[: self.rows], X[self.rows :], y[self.rows :]


WORKLOADS = [
    Workload(Recipe((20, 64, 64, 2), 32, 20), 16_000),
    Workload(Recipe((8, 16, 3), 16, 100), 800),
    Workload(Recipe((30, 100, 2), 200, 50), 20_000),
    Workload(Recipe((50, 200, 100, 7), 64, 5), 19_200),
    Workload(Recipe((784, 256, 256, 10), 128, 5), 25_600),
    Workload(Recipe((784, 256, 256, 10), 128, 5), 59_904, is_fashion=True),
    Workload(Recipe((1024, 2048, 2048, 10), 512, 1), 12_800),
]


def fitting(workload: Workload, library: Callable[[Recipe], Fit], dtype: str) -> Job:
    X, y, X_test, y_test = workload.data(dtype)
    fit = library(workload.recipe)
    return Job(lambda: fit(X, y), lambda predict: np.mean(predict(X_test) == y_test))


def predicting(
    workload: Workload, library: Callable[[Recipe], Fit], dtype: str, singly: bool = False
) -> Job:
    X, y, X_test, y_test = workload.data(dtype)
    predict = library(replace(workload.recipe, epochs=1))(X, y)
    parts = np.split(X_test[:SINGLE_ROWS], SINGLE_ROWS) if singly else [X_test]
    expected = y_test[:SINGLE_ROWS] if singly else y_test
    return Job(
        lambda: [predict(part) for part in parts],
        lambda answers: np.mean(np.concatenate(answers) == expected),
    )


SEARCHES = [
    Workload(Recipe((4, 10, 5), 150, 100), 150),
    Workload(Recipe((50, 64, 64, 10), 5000, 50), 5000),
    Workload(Recipe((784, 256, 10), 10_000, 20), 10_000),
]


def searching(workload: Workload, library: str, solver: str, dtype: str) -> Job:
    X, y, _, _ = workload.data(dtype)
    kind, sizes = importlib.import_module(library).MLPClassifier, workload.recipe.sizes
    options = {"solver": solver, "max_iter": workload.recipe.epochs, "random_state": 0}
    model = kind(sizes[1:-1], **options, **({"standardize": False} if "pyml" in library else {}))
    return Job(lambda: model.fit(X, y), lambda model: model.loss_)


def _contenders(job: Callable[..., Job], workload: Workload) -> dict[str, Callable[[], Job]]:
    return {name: partial(job, workload, *how) for name, how in CONTENDERS.items()}


def _limit(recipe: Recipe, steps: int) -> float:
    return steps * limits.step_seconds(recipe.layers, recipe.batch)


def comparisons() -> Iterator[Comparison]:
    for workload in WORKLOADS:
        if workload.is_fashion and not fashion.FOLDER.exists():
            print(f"\nFashion-MNIST is left out. To fetch it: {fashion.HOW_TO_FETCH}")
            continue
        recipe = workload.recipe
        steps = recipe.epochs * workload.rows // recipe.batch
        yield Comparison(
            f"fit {workload}: {recipe.epochs} epochs of {workload.rows:,} rows, per step of "
            f"{recipe.batch}",
            "test accuracy",
            _contenders(fitting, workload),
            steps,
            partial(_limit, recipe, steps),
        )
        if not workload.is_fashion:
            title = f"predict {workload}: {TEST_ROWS:,} rows"
            yield Comparison(title, "accuracy", _contenders(predicting, workload))
            singly = _contenders(partial(predicting, singly=True), workload)
            yield Comparison(f"predict one row {workload}", "accuracy", singly, SINGLE_ROWS)
    for workload in SEARCHES:
        ours, theirs = "pyml_bp", "sklearn.neural_network"
        contenders = {
            "pyml, lbfgs": (ours, "lbfgs", "float32"),
            "pyml, cg": (ours, "cg", "float32"),
            "scikit-learn": (theirs, "lbfgs", "float32"),
            "scikit-learn, float64": (theirs, "lbfgs", "float64"),
        }
        yield Comparison(
            f"lbfgs {workload}: {workload.recipe.epochs} iterations on {workload.rows:,} rows",
            "training loss",
            {name: partial(searching, workload, *how) for name, how in contenders.items()},
        )
