"""pyml-opt's rules, mixins, gradient check and counters."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pyml_opt as opt
from bench.calls import at_two_sizes
from bench.harness import Comparison
from bench.opt import bowl

STEPS = 50
# AdaBelief and Padam are Adam with another formula. NormalizedBatch, PerWeight and Segmented add
# terms to the same pass, and schedules, Hook and Monitor one call to each step.
RULES: dict[str, tuple[Any, str, dict[str, Any]]] = {
    "SGD with momentum": (opt.SGD(0.005, 0.9), "SGD", {"momentum": 0.9, "fused": True}),
    "RMSProp": (opt.RMSProp(), "RMSprop", {}),
    "Adagrad": (opt.Adagrad(), "Adagrad", {"fused": True}),
    "Adadelta": (opt.Adadelta(), "Adadelta", {"rho": 0.95}),
    "Adamax": (opt.Adamax(), "Adamax", {}),
    "RProp": (opt.RProp(backtrack=False), "Rprop", {"step_sizes": (1e-6, 0.0075)}),
}


def _ours(rule: Any, function: Any, start: Any, **options: Any) -> Any:
    objective = opt.DiffFunction(function, gradient=True)
    return opt.minimize(objective, start, rule, steps=STEPS, **options).x


def _pytorch(rule: Any, name: str, settings: dict[str, Any], function: Any, start: Any) -> Any:
    import torch

    weights = torch.from_numpy(x := start.copy())
    optimizer = getattr(torch.optim, name)([weights], rule.learning_rate, **settings)
    for _ in range(STEPS):
        weights.grad = torch.from_numpy(function(x)[1])
        optimizer.step()
    return x


def _factors(terms: int) -> tuple[Any, Any]:
    def function(x: Any) -> tuple[float, Any]:
        return float(np.einsum("ij,ij->", x, x)) / 2, x

    return function, np.random.default_rng(0).random((10, terms))


def _by_hand(mixin: opt.Mixin, function: Any, start: Any) -> Any:
    """The same steps with the mixin's formula on NumPy arrays."""
    x = start.copy()
    for _ in range(STEPS):
        x -= 0.01 * (function(x)[1] + mixin.strength * mixin.compute(x))
    return x


def _checked(function: Any, start: Any) -> float:
    return opt.check_gradient(opt.DiffFunction(function, gradient=True), start)


def _checked_by_scipy(function: Any, start: Any) -> float:
    from scipy.optimize import check_grad

    def part(index: int, x: Any) -> Any:
        return function(x)[index]

    return float(check_grad(partial(part, 0), partial(part, 1), start))


def _predictions(rows: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.integers(5, size=rows), rng.dirichlet(np.ones(5), rows)


def _counted(kind: Any, labels: Any, chances: Any) -> float:
    counter = kind()
    counter.add(
        *((chances[:, 0], chances[:, 1]) if kind is opt.counters.RMSE else (labels, chances))
    )
    return float(counter.value)


# Mean is the last step of each of these, and Concatenation is a copy.
_COUNTERS: dict[Any, Any] = {
    opt.counters.Accuracy: lambda y, p: np.mean(p.argmax(axis=1) == y),
    opt.counters.CrossEntropy: lambda y, p: -np.log(p[np.arange(len(y)), y].clip(1e-15)).mean(),
    opt.counters.RMSE: lambda _, p: np.sqrt(np.mean((p[:, 0] - p[:, 1]) ** 2)),
}


def comparisons() -> Iterator[Comparison]:
    cost = "cost", lambda x, function, _: function(x)[0]
    for title, (rule, name, own) in RULES.items():
        yield from at_two_sizes(
            f"{title}: {STEPS} steps on {{:,}} weights",
            10_000,
            partial(bowl, dtype="float32"),
            {"pyml": partial(_ours, rule), "PyTorch": partial(_pytorch, rule, name, own)},
            cost,
        )
    for kind in opt.L1, opt.CosineSim, opt.Perplexity, opt.Top:  # L2 is like L1
        mixin = kind(0.01)
        yield from at_two_sizes(
            f"{kind.__name__}: {STEPS} steps on 10 factors of {{:,}} terms",
            1000,
            _factors,
            {"pyml": partial(_ours, opt.SGD(), mixins=[mixin]), "NumPy": partial(_by_hand, mixin)},
            cost,
        )
    checks = {"pyml": _checked, "SciPy, one-sided": _checked_by_scipy}
    error = "error", lambda found, *_: found
    yield from at_two_sizes("check_gradient of {:,} weights", 100, bowl, checks, error, power=2)
    for counter, by_hand in _COUNTERS.items():
        yield from at_two_sizes(
            f"counters.{counter.__name__} of {{:,}} rows",
            100_000,
            _predictions,
            {"pyml": partial(_counted, counter), "NumPy": by_hand},
            ("value", lambda found, *_: found),
        )
