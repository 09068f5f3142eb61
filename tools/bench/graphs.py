"""Networks beyond the MLP, each described once and trained with pyml, PyTorch and JAX."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench import layers, limits
from bench.bp import TEST_ROWS, clusters
from bench.harness import Comparison, Job
from bench.layers import Data, Model

LIBRARIES = {"pyml": layers.with_pyml, "PyTorch": layers.with_pytorch, "JAX": layers.with_jax}
CLASSES = 10


def embedding(words: int, size: int, hidden: int) -> Model:
    def model(nn: Any, ids: Any) -> Any:
        return nn.dense(nn.relu(nn.dense(nn.embedding(ids, words, size), hidden)), CLASSES)

    return model


def normalised(hidden: int) -> Model:
    def model(nn: Any, x: Any) -> Any:
        for _ in range(2):
            x = nn.dropout(nn.relu(nn.batch_norm(nn.dense(x, hidden, bias=False))), 0.2)
        return nn.dense(x, CLASSES)

    return model


def maxout(hidden: int, pieces: int) -> Model:
    def model(nn: Any, x: Any) -> Any:
        for _ in range(2):
            x = nn.maxout(nn.dense(x, hidden * pieces), pieces)
        return nn.dense(x, CLASSES)

    return model


def branching(hidden: int) -> Model:
    """Two towers, joined, with a gated residual block, and a second head for a second loss."""

    def model(nn: Any, left: Any, right: Any) -> Any:
        both = nn.concat(
            nn.relu(nn.dense(left, hidden // 2)), nn.tanh(nn.dense(right, hidden // 2))
        )
        top = both + nn.relu(nn.dense(both, hidden)) * nn.sigmoid(nn.dense(both, hidden))
        return nn.dense(top, CLASSES), nn.dense(top, 1)

    return model


def dense_rows(inputs: int, rows: int) -> Data:
    x, y = clusters(inputs, CLASSES, rows)
    return {"x": x, "y": y}


def two_inputs(inputs: int, rows: int) -> Data:
    x, y = clusters(inputs, CLASSES, rows)
    left, right = map(np.ascontiguousarray, np.hsplit(x, 2))
    return {"left": left, "right": right, "y": y, "amount": x[:, :1] * x[:, -1:] / 2}


def sentences(words: int, length: int, rows: int) -> Data:
    """Words are as skewed as in a language, and each votes for some classes."""
    rng, frequency = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    ids = rng.choice(words, (rows, length), p=frequency / frequency.sum())
    return {"ids": ids, "y": rng.normal(size=(words, CLASSES))[ids].sum(axis=1).argmax(axis=1)}


@dataclass(frozen=True)
class Workload:
    title: str
    model: Callable[[], Model]
    data: Callable[[int], Data]
    batch: int
    rows: int  # a multiple of the batch, which JAX's scan needs
    epochs: int

    @property
    def steps(self) -> int:
        return self.epochs * self.rows // self.batch


def _workloads() -> Iterator[Workload]:
    for words, size, length, hidden, *course in [
        (500, 16, 4, 32, 32, 16_000, 10),
        (20_000, 64, 8, 256, 256, 51_200, 2),
    ]:
        title = f"embedding, {length} of {words:,} x {size}, {hidden} units"
        model, data = partial(embedding, words, size, hidden), partial(sentences, words, length)
        yield Workload(title, model, data, *course)
    for inputs, hidden, pieces, *course in [
        (20, 64, 2, 32, 16_000, 10),
        (784, 256, 3, 128, 25_600, 3),
        (1000, 1500, 2, 500, 10_000, 2),
    ]:
        sizes, rows = f"{inputs}-{hidden}-{hidden}-{CLASSES}", partial(dense_rows, inputs)
        yield Workload(
            f"batch norm and dropout, {sizes}", partial(normalised, hidden), rows, *course
        )
        if hidden > 1000:  # the products are nearly all of it, whatever the graph
            continue
        yield Workload(
            f"maxout of {pieces}, {sizes}", partial(maxout, hidden, pieces), rows, *course
        )
        yield Workload(
            f"branching, {sizes}", partial(branching, hidden), partial(two_inputs, inputs), *course
        )


def fitting(workload: Workload, library: Callable[..., Any]) -> Job:
    data = workload.data(workload.rows + TEST_ROWS)
    training = {name: table[: workload.rows] for name, table in data.items()}
    test = {name: table[workload.rows :] for name, table in data.items()}
    fit = library(workload.model(), training, workload.batch, workload.epochs)
    return Job(fit, lambda predict: np.mean(predict(test).argmax(axis=1) == test["y"]))


def _limit(workload: Workload) -> float:
    counter = layers.Counter()
    workload.model()(counter, *layers.features(workload.data(1)))
    return workload.steps * limits.seconds(workload.batch * counter.multiply_adds, counter.weights)


def comparisons() -> Iterator[Comparison]:
    for workload in _workloads():
        yield Comparison(
            f"fit {workload.title}: {workload.epochs} epochs of {workload.rows:,} rows, per step "
            f"of {workload.batch}",
            "test accuracy",
            {name: partial(fitting, workload, library) for name, library in LIBRARIES.items()},
            workload.steps,
            partial(_limit, workload),
        )
