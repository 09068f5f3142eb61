"""The same layers in each library, with the same initial scale, Adam, batches and epochs.

A model is a function of such a set of layers and of its inputs. It returns the logits for "y",
and may also return a number to compare with "amount".
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench import pytorch
from bench.networks import Array, jax_adam

Data = dict[str, Array]
Model = Callable[..., Any]
Fit = Callable[[], Callable[[Data], Array]]
_FASTEST_GENERATOR = "philox2x32"  # of JAX's six, on small layers; on larger ones as good as any


def features(data: dict[str, Any]) -> list[Any]:
    return [table for name, table in data.items() if name not in ("y", "amount")]


def _heads(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _glorot(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    return rng.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / sum(shape)))


def with_pyml(model: Model, data: Data, batch: int, epochs: int) -> Fit:
    from pyml_bp import Network, lumps

    def dense(x: Any, size: int, bias: bool = True) -> Any:
        return lumps.Dense(x, size, bias=bias, initial=_glorot)

    nn = SimpleNamespace(
        dense=dense,
        embedding=lumps.Embedding,
        batch_norm=lumps.BatchNorm,
        dropout=lumps.Dropout,
        maxout=lumps.Max,
        concat=lumps.Concat,
        relu=lumps.ReLU,
        tanh=lumps.Tanh,
        sigmoid=lumps.Sigmoid,
    )

    def fit() -> Callable[[Data], Array]:
        inputs = {name: lumps.Input(table[0].size, name) for name, table in data.items()}
        logits, *amount = _heads(model(nn, *features(inputs)))
        losses = [lumps.SquaredDifference(each, inputs["amount"]) for each in amount]
        net = Network(
            logits, [lumps.SoftmaxCrossEntropy(logits, inputs["y"]), *losses], random_state=0
        )
        return net.fit(data, batch_size=batch, epochs=epochs).predict

    return fit


class _Functional:
    """Hands out `weights` in the order of their use, and makes those that are not there yet."""

    def __init__(self, weights: list[Any], training: bool) -> None:
        self._weights, self._used, self.training = weights, 0, training

    def weight(self, make: Callable[[np.random.Generator], Array], trained: bool = True) -> Any:
        if self._used == len(self._weights):
            self._weights.append(self.adopt(make(np.random.default_rng(self._used)), trained))
        self._used += 1
        return self._weights[self._used - 1]

    def adopt(self, values: Array, trained: bool) -> Any:
        return values

    def normal(self, rows: int, columns: int, variance: float) -> Any:
        return self.weight(
            lambda rng: rng.standard_normal((rows, columns), np.float32) * variance**0.5
        )

    def filled(self, size: int, value: float, trained: bool = True) -> Any:
        return self.weight(lambda _: np.full(size, value, np.float32), trained)


def with_pytorch(model: Model, data: Data, batch: int, epochs: int) -> Fit:
    import torch

    functional = torch.nn.functional

    class Layers(_Functional):
        relu, tanh, sigmoid = map(staticmethod, (torch.relu_, torch.tanh_, torch.sigmoid_))

        def adopt(self, values: Array, trained: bool) -> Any:
            return torch.from_numpy(values).requires_grad_(trained)

        def dense(self, x: Any, size: int, bias: bool = True) -> Any:
            matrix = self.normal(size, x.shape[1], 2 / (x.shape[1] + size))
            return functional.linear(x, matrix, self.filled(size, 0) if bias else None)

        def embedding(self, ids: Any, rows: int, size: int) -> Any:
            return functional.embedding(ids, self.normal(rows, size, 1 / size)).flatten(1)

        def batch_norm(self, x: Any) -> Any:
            state = [self.filled(x.shape[1], v, i > 1) for i, v in enumerate((0, 1, 1, 0))]
            return functional.batch_norm(x, *state, self.training, 0.01, 1e-4)

        def dropout(self, x: Any, rate: float) -> Any:
            return functional.dropout(x, rate, self.training)

        def maxout(self, x: Any, pieces: int) -> Any:
            return x.view(len(x), pieces, -1).max(1).values

        def concat(self, *parts: Any) -> Any:
            return torch.cat(parts, 1)

    def fit() -> Callable[[Data], Array]:
        def predict(data: Data) -> Array:
            with torch.no_grad():
                inputs = map(torch.from_numpy, features(data))
                return np.asarray(_heads(model(Layers(weights, False), *inputs))[0].numpy())

        weights: list[Any] = []
        torch.manual_seed(0)
        predict({name: table[:1] for name, table in data.items()})
        tensors = {name: torch.from_numpy(table) for name, table in data.items()}

        def cost(rows: Any) -> Any:
            taken = {name: table.index_select(0, rows) for name, table in tensors.items()}
            logits, *amount = _heads(model(Layers(weights, True), *features(taken)))
            errors = (functional.mse_loss(each, taken["amount"]) for each in amount)
            return sum(errors, functional.cross_entropy(logits, taken["y"]))

        trained = [each for each in weights if each.requires_grad]
        pytorch.train(trained, cost, len(data["y"]), batch, epochs)
        return predict

    return fit


def with_jax(model: Model, data: Data, batch: int, epochs: int) -> Fit:
    import jax
    import jax.numpy as jnp

    class Layers(_Functional):
        relu, tanh, sigmoid = map(staticmethod, (jax.nn.relu, jnp.tanh, jax.nn.sigmoid))

        def __init__(self, weights: list[Any], statistics: list[Any], key: Any = None) -> None:
            super().__init__(weights, key is not None)
            self._key, self._statistics, self.revised = (
                key,
                _Functional(statistics, False),
                list[Any](),
            )

        def dense(self, x: Any, size: int, bias: bool = True) -> Any:
            product = x @ self.normal(x.shape[1], size, 2 / (x.shape[1] + size))
            return product + self.filled(size, 0) if bias else product

        def embedding(self, ids: Any, rows: int, size: int) -> Any:
            return jnp.take(self.normal(rows, size, 1 / size), ids, 0, mode="clip").reshape(
                len(ids), -1
            )

        def batch_norm(self, x: Any) -> Any:
            mean, variance = old = [self._statistics.filled(x.shape[1], value) for value in (0, 1)]
            if self.training:
                mean, variance = x.mean(0), x.var(0)
                self.revised += [
                    0.99 * a + 0.01 * b for a, b in zip(old, (mean, variance), strict=True)
                ]
            gain = self.filled(x.shape[1], 1) * jax.lax.rsqrt(variance + 1e-4)
            return (x - mean) * gain + self.filled(x.shape[1], 0)

        def dropout(self, x: Any, rate: float) -> Any:
            if not self.training:
                return x
            kept = jax.random.bernoulli(
                jax.random.fold_in(self._key, self._used), 1 - rate, x.shape
            )
            return jnp.where(kept, x / (1 - rate), 0)

        def maxout(self, x: Any, pieces: int) -> Any:
            return functools.reduce(jnp.maximum, jnp.split(x, pieces, axis=1))

        def concat(self, *parts: Any) -> Any:
            return jnp.concatenate(parts, 1)

    def loss(weights: Any, statistics: Any, taken: Any, key: Any) -> Any:
        nn = Layers(weights, statistics, key)
        logits, *amount = _heads(model(nn, *features(taken)))
        cost = -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(logits), taken["y"][:, None], 1))
        return cost + sum(jnp.mean((each - taken["amount"]) ** 2) for each in amount), nn.revised

    def epoch(state: Any, tables: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            adam, statistics = state
            key = jax.random.fold_in(
                jax.random.key(0, impl=_FASTEST_GENERATOR),
                adam[-1].astype(jnp.uint32),
            )
            taken = {name: tables[name][rows] for name in data}
            gradient, revised = jax.grad(loss, has_aux=True)(adam[0], statistics, taken, key)
            return (jax_adam(adam, gradient), revised), None

        return jax.lax.scan(step, state, batches)[0]

    run_epoch = jax.jit(epoch, donate_argnums=0)  # compiled once, by the warm-up run

    def fit() -> Callable[[Data], Array]:
        rng, start, statistics = np.random.default_rng(0), list[Any](), list[Any]()
        jax.eval_shape(lambda *x: model(Layers(start, statistics), *x), *features(data))
        zeros = [jax.tree.map(np.zeros_like, start) for _ in range(2)]
        state, tables = jax.device_put((((start, *zeros, np.float32(1)), statistics), data))
        for _ in range(epochs):
            batches = rng.permutation(len(data["y"])).astype(np.int32).reshape(-1, batch)
            state = run_epoch(state, tables, batches)
        (weights, *_), statistics = jax.block_until_ready(state)
        return lambda data: np.asarray(
            _heads(model(Layers(weights, statistics), *features(data)))[0]
        )

    return fit


class Counter:
    """Layers that only count a row's multiply-adds, forward and back, and the weights."""

    def __init__(self) -> None:
        self.multiply_adds = self.weights = 0

    def dense(self, x: Array, size: int, bias: bool = True) -> Array:
        is_input = x.dtype == np.float32  # nobody needs its gradient
        self.multiply_adds += (2 if is_input else 3) * x.shape[1] * size
        self.weights += (x.shape[1] + bias) * size
        return np.zeros((1, size))

    def embedding(self, ids: Array, rows: int, size: int) -> Array:
        self.weights += rows * size
        return np.zeros((1, ids.shape[1] * size))

    def maxout(self, x: Array, pieces: int) -> Array:
        return x[:, ::pieces]

    def concat(self, *parts: Array) -> Array:
        return np.hstack(parts)

    def _unchanged(self, x: Array, *_: object) -> Array:
        return x

    relu = tanh = sigmoid = batch_norm = dropout = _unchanged
