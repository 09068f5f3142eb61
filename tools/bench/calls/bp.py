"""MLPRegressor, `partial_fit`, a `Network`'s other methods, and the general Boltzmann machines.

Lumps, chunks, `Cloud`, `CD`, `PCD` and `Sparsity` only describe. Their work is in these rows, and
in those of the parts `bp` and `boltzmann`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import neural_network

from bench.calls import at_two_sizes
from bench.harness import Comparison
from pyml_bp import CD, DBM, DBN, RBM, BoltzmannMachine, MLPRegressor, Network, lumps
from pyml_opt import SGD


def _numbers(rows: int) -> tuple[Any, Any]:
    X = np.random.default_rng(0).standard_normal((rows, 20), np.float32)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


def _fitted(kind: Any, X: Any, y: Any) -> Any:
    return kind(hidden_layer_sizes=(100,), max_iter=10, random_state=0).fit(X, y)


def _fitted_in_parts(kind: Any, X: Any, y: Any) -> Any:
    model = kind(hidden_layer_sizes=(100,), random_state=0)
    for start in range(0, len(X), 200):
        model.partial_fit(X[start : start + 200], y[start : start + 200])
    return model


def _network(rows: int) -> tuple[Any, ...]:
    guess = lumps.Dense(lumps.Tanh(lumps.Dense(lumps.Input(20), 64)), 1)
    net = Network(guess, lumps.SquaredDifference(guess, lumps.Input(1, "y")), random_state=0)
    return net, *_numbers(rows)


def _cost_by_pytorch(differentiates: bool, net: Network, X: Any, y: Any) -> float:
    import torch

    arrays = (net.weights[f"dense{i}.{role}"] for i in (1, 2) for role in ("weights", "bias"))
    w, b, v, c = (torch.from_numpy(each).requires_grad_(differentiates) for each in arrays)
    guess = torch.addmm(c, torch.addmm(b, torch.from_numpy(X), w).tanh_(), v)
    cost = torch.nn.functional.mse_loss(guess[:, 0], torch.from_numpy(y))
    if differentiates:
        cost.backward()
    return float(cost.detach())


def _bits(rows: int) -> tuple[Any]:
    rng = np.random.default_rng(0)
    patterns = (rng.random((10, 200)) < 0.3)[rng.integers(10, size=rows)]
    return ((patterns ^ (rng.random(patterns.shape) < 0.05)).astype(np.float32),)


def _with_rbm(rows: int) -> tuple[Any, ...]:
    (X,) = _bits(rows)
    theirs = neural_network.BernoulliRBM(100, n_iter=1, random_state=0).fit(X[:200])
    ours = RBM(100, n_iter=0).fit(X)
    for name in "components_", "intercept_visible_", "intercept_hidden_":
        setattr(ours, name, getattr(theirs, name))
    return ours, theirs, X


_MACHINES: dict[str, Any] = {
    "BoltzmannMachine.fit by CD": lambda X: BoltzmannMachine(200, 100, random_state=0).fit(
        X, SGD(0.1), method=CD()
    ),
    "DBN.fit": lambda X: DBN([200, 100, 50], random_state=0).fit(X, SGD(0.1)),
    "DBM.pretrain and fit": lambda X: (
        DBM([200, 100, 50], random_state=0).pretrain(X, SGD(0.1)).fit(X)
    ),
}


def comparisons() -> Iterator[Comparison]:
    kinds = {"pyml": MLPRegressor, "scikit-learn": neural_network.MLPRegressor}
    for title, fit in ("fit, 10 epochs", _fitted), ("partial_fit by 200", _fitted_in_parts):
        yield from at_two_sizes(
            f"MLPRegressor.{title}, {{:,}} x 20",
            5000,
            _numbers,
            {name: partial(fit, kind) for name, kind in kinds.items()},
            ("R²", lambda model, X, y: model.score(X, y)),
        )
    for method, ours in {
        "evaluate": lambda net, X, y: net.evaluate({"x": X, "y": y}),  # predict does no more
        "gradients": lambda net, X, y: net.gradients({"x": X, "y": y})[0],
    }.items():
        yield from at_two_sizes(
            f"Network.{method}, 20-64-1, {{:,}} rows",
            10_000,
            _network,
            {"pyml": ours, "PyTorch": partial(_cost_by_pytorch, method == "gradients")},
            ("cost", lambda cost, *_: cost),
        )
    yield from at_two_sizes(  # infer, reconstruct and free_energy take the same way
        "RBM.transform, {:,} x 200",
        2000,
        _with_rbm,
        {
            "pyml": lambda ours, _, X: ours.transform(X),
            "scikit-learn": lambda _, theirs, X: theirs.transform(X),
        },
        ("mean", lambda means, *_: means.mean()),
    )
    for title, fit in _MACHINES.items():
        yield from at_two_sizes(
            f"{title}, an epoch of {{:,}} x 200",
            2000,
            _bits,
            {"pyml": fit},
            ("RMSE", lambda machine, X: machine.evaluate(X[:500])["visible rmse"]),
        )
