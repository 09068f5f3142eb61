"""One MLP in each library: the same layers, initial scale, Adam, batches and epochs."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import pytorch

Array = NDArray[Any]
Predict = Callable[[Array], Array]
Fit = Callable[[Array, Array], Predict]


@dataclass(frozen=True)
class Recipe:
    """`sizes` run from inputs to classes. As in scikit-learn, two classes share one output."""

    sizes: tuple[int, ...]
    batch: int
    epochs: int
    device: str = "cpu"
    precision: str = "exact"

    @property
    def layers(self) -> tuple[int, ...]:
        return (*self.sizes[:-1], 1) if self.sizes[-1] == 2 else self.sizes

    def estimator(self, kind: Any, **options: Any) -> Fit:
        options |= {"batch_size": self.batch, "max_iter": self.epochs, "random_state": 0}
        model = kind(self.sizes[1:-1], n_iter_no_change=self.epochs, **options)
        return lambda X, y: model.fit(X, y).predict


def with_pyml(recipe: Recipe) -> Fit:
    from pyml_bp import MLPClassifier

    return recipe.estimator(MLPClassifier, device=recipe.device, precision=recipe.precision)


def with_scikit_learn(recipe: Recipe) -> Fit:
    from sklearn.neural_network import MLPClassifier

    return recipe.estimator(MLPClassifier)


def with_pytorch(recipe: Recipe, captures: bool = False) -> Fit:
    import torch

    binary, functional = recipe.layers[-1] == 1, torch.nn.functional
    loss = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy

    def fit(X: Array, y: Array) -> Predict:
        torch.manual_seed(0)
        pytorch.set_precision(recipe.precision)
        device = recipe.device
        dense = [
            torch.nn.Linear(*shape, device=device) for shape in itertools.pairwise(recipe.layers)
        ]
        for layer in dense:
            torch.nn.init.xavier_uniform_(layer.weight)
        chain = [each for layer in dense for each in (layer, torch.nn.ReLU(inplace=True))]
        model = torch.nn.Sequential(*chain[:-1])
        inputs, targets = torch.from_numpy(X).to(device), torch.from_numpy(y).to(device)
        targets = targets.float()[:, None] if binary else targets

        def cost(rows: Any) -> Any:
            return loss(model(inputs.index_select(0, rows)), targets[rows])

        pytorch.train(model.parameters(), cost, len(X), recipe.batch, recipe.epochs, captures)

        def predict(X: Array) -> Array:
            with torch.inference_mode():
                logits = model(torch.from_numpy(X).to(device))
                return np.asarray((logits[:, 0] > 0 if binary else logits.argmax(1)).cpu().numpy())

        return predict

    return fit


def jax_adam(state: Any, gradient: Any) -> Any:
    """Return the weights, both moments and the step's number after one more step."""
    import jax
    import jax.numpy as jnp

    weights, mean, square, t = state
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
    rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    moved = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), weights, mean, square)
    return moved, mean, square, t + 1


def jax_jit(function: Any, precision: str, **options: Any) -> Any:
    """Compile a function, with products of the given precision."""
    import jax

    jitted, level = jax.jit(function, **options), "highest" if precision == "exact" else "high"
    return jax.default_matmul_precision(level)(jitted)


def with_jax(recipe: Recipe) -> Fit:
    import jax
    import jax.numpy as jnp

    binary = recipe.layers[-1] == 1

    def forward(weights: Any, x: Any) -> Any:
        for matrix, bias in weights[:-1]:
            x = jax.nn.relu(x @ matrix + bias)
        return x @ weights[-1][0] + weights[-1][1]

    def loss(weights: Any, x: Any, y: Any) -> Any:
        logits = forward(weights, x)
        if binary:
            return jnp.mean(jax.nn.softplus(logits[:, 0]) - logits[:, 0] * y)
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], axis=1))

    def epoch(state: Any, X: Any, y: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            return jax_adam(state, jax.grad(loss)(state[0], X[rows], y[rows])), None

        return jax.lax.scan(step, state, batches)[0]

    def classes(weights: Any, x: Any) -> Any:
        logits = forward(weights, x)
        return logits[:, 0] > 0 if binary else logits.argmax(1)

    # Compiled once, by the warm-up run.
    run_epoch, decide = jax_jit(epoch, recipe.precision, donate_argnums=0), jax.jit(classes)

    def fit(X: Array, y: Array) -> Predict:
        rng = np.random.default_rng(0)
        start = [
            (
                (rng.random(shape, np.float32) - 0.5) * np.float32(np.sqrt(24 / sum(shape))),
                np.zeros(shape[1], np.float32),
            )
            for shape in itertools.pairwise(recipe.layers)
        ]
        zeros = [jax.tree.map(jnp.zeros_like, start) for _ in range(2)]
        state = jax.tree.map(jnp.asarray, start), *zeros, jnp.float32(1)
        inputs, targets = jnp.asarray(X), jnp.asarray(y)
        for _ in range(recipe.epochs):
            batches = rng.permutation(len(X)).astype(np.int32).reshape(-1, recipe.batch)
            state = run_epoch(state, inputs, targets, batches)
        weights = jax.block_until_ready(state[0])
        return lambda X: np.asarray(decide(weights, X))

    return fit
