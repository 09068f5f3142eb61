"""RNNRegressor, with a target at each step.

The part `rnn` has `RNN`, `Stream` and the cells, which are made of `lag` and `steps`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.calls import at_two_sizes
from bench.harness import Comparison
from pyml_rnn import RNNRegressor

UNITS, BATCH, RATE = 32, 32, 0.01
CELLS = {"lstm": "LSTM", "plain": "RNN"}  # ours, and PyTorch's


def _sequences(count: int) -> tuple[Any, Any]:
    X = np.random.default_rng(0).standard_normal((count, 30, 4), np.float32)
    return X, (X[..., 0] + np.roll(X[..., 1], 1, axis=1)) / np.float32(2**0.5)


def _ours(cell: str, X: Any, y: Any) -> Any:
    model = RNNRegressor(cell, UNITS, per_step=True, max_iter=1, random_state=0)
    return model.set_params(batch_size=BATCH, learning_rate_init=RATE).fit(X, y).predict


def _pytorch(cell: str, X: Any, y: Any) -> Any:
    import torch

    torch.manual_seed(0)
    layer = getattr(torch.nn, CELLS[cell])(X.shape[-1], UNITS, batch_first=True)
    head = torch.nn.Linear(UNITS, 1)
    optimizer = torch.optim.Adam([*layer.parameters(), *head.parameters()], RATE, fused=True)

    def forward(steps: Any) -> Any:
        return head(layer(torch.from_numpy(steps))[0])[..., 0]

    for rows in torch.randperm(len(X)).numpy().reshape(-1, BATCH):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(forward(X[rows]), torch.from_numpy(y[rows])).backward()
        optimizer.step()
    return lambda steps: forward(steps).detach().numpy()


def comparisons() -> Iterator[Comparison]:
    for cell in CELLS:
        yield from at_two_sizes(
            f"RNNRegressor, {cell} 4-{UNITS}: an epoch of {{:,}} sequences of 30 steps",
            1024,
            _sequences,
            {"pyml": partial(_ours, cell), "PyTorch": partial(_pytorch, cell)},
            ("MSE", lambda predict, X, y: np.mean((predict(X[:200]) - y[:200]) ** 2)),
        )
