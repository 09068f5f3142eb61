"""Reservoirs, against aeon's MiniRocket and reservoirpy.

Classifiers keep their defaults, and are timed over fit plus predict as the mean of three seeds.
No setting of pyml's was chosen on the sets that ship inside aeon.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import ROOT, Comparison, Job, installed_apart
from pyml_array.threads import thread_count

Split = tuple[Any, Any, Any, Any]  # training sequences and labels, then those for the test
SEEDS = range(3)
EASYML = ROOT.parent / "shared" / "data" / "easyml"
LAYOUTS: dict[str, dict[str, Any]] = {
    "CricketX": {},
    "LibrasMovement": {"variables": 2, "schema": "var_sequence"},
    "ProximalPhalanxOutlineAgeGroup": {"target": "first"},
    "Earthquakes": {},
    "BeetleFly": {},
}
# All of aeon's own classification sets. MiniRocket needs the copies that have one length.
IN_AEON = (
    "ACSF1",
    "ArrowHead",
    "BasicMotions",
    "Covid3Month_disc",
    "GunPoint",
    "ItalyPowerDemand",
    "JapaneseVowels_eq",
    "OSULeaf",
    "PickupGestureWiimoteZ_eq",
    "UnitTest",
)
_TRAINING_STEPS, _TEST_STEPS, _WARM_UP = 20_000, 2000, 200


def easyml_set(name: str) -> Split:
    from pyml_easy import load_samples

    test, train = (load_samples(path, **LAYOUTS[name]) for path in sorted(EASYML.glob(f"{name}_*")))
    return train.X, train.y, test.X, test.y


def aeon_set(name: str) -> Split:
    folder = installed_apart("aeon") / "aeon" / "datasets" / "data" / name.removesuffix("_eq")
    return *_read_ts(folder / f"{name}_TRAIN.ts"), *_read_ts(folder / f"{name}_TEST.ts")


def _read_ts(path: Path) -> tuple[Any, Any]:
    rows = [line.split(":") for line in path.read_text().partition("@data")[2].split()]
    X = np.array([[variable.split(",") for variable in row[:-1]] for row in rows], float)
    return X.swapaxes(1, 2).copy(), np.array([row[-1] for row in rows])


def bursts(samples: int, steps: int, variables: int) -> Split:
    """Noise, with a short wave somewhere in one variable. Its period is the class."""
    rng, width = np.random.default_rng(0), min(steps // 2, 100)
    X, y = rng.normal(size=(2 * samples, steps, variables)), rng.integers(4, size=2 * samples)
    for sample, label in zip(X, y, strict=True):
        start = rng.integers(steps - width)
        sample[start : start + width, 0] += np.sin(np.arange(width) / (1 + label))
    return X[:samples], y[:samples], X[samples:], y[samples:]


def classifying(who: str, splits: list[Split], seeds: range) -> Job:
    make: Any
    if who == "pyml":
        from pyml_reservoir import ReservoirClassifier as make
    else:
        from aeon.classification.convolution_based import MiniRocketClassifier

        make = partial(MiniRocketClassifier, n_jobs=thread_count())
        splits = [(X.swapaxes(1, 2).copy(), y, Z.swapaxes(1, 2).copy(), z) for X, y, Z, z in splits]

    def run(rows: slice = slice(None)) -> list[float]:
        return [
            np.mean(make(random_state=seed).fit(X[rows], y[rows]).predict(Z[rows]) == z[rows])
            for (X, y, Z, z), seed in product(splits, seeds)
        ]

    few = slice(None, None, max(1, min(len(split[1]) for split in splits) // 20))
    return Job(run, lambda scores: float(np.mean(scores)), partial(run, few))


def mackey_glass() -> Any:
    from reservoirpy.datasets import mackey_glass

    series = mackey_glass(_TRAINING_STEPS + _TEST_STEPS + 100, seed=0)
    return 2 * (series - series.min()) / np.ptp(series) - 1


def forecasting(who: str, ahead: int, settings: dict[str, Any]) -> Job:
    y, end = mackey_glass(), _TRAINING_STEPS
    later, truth = y[end : end + _TEST_STEPS], y[end + ahead : end + ahead + _TEST_STEPS]

    def ours() -> Any:
        from pyml_reservoir import ReservoirForecaster

        model = ReservoirForecaster(horizon=ahead, random_state=0, **settings)
        return model.fit(y[:end]).predict(later, ahead)

    def theirs() -> Any:
        from reservoirpy.nodes import Reservoir, Ridge

        model = Reservoir(500, lr=0.3, sr=0.9, seed=0) >> Ridge(**settings)
        return model.fit(y[:end], y[ahead : end + ahead], warmup=_WARM_UP).run(later)

    return Job(ours if who == "pyml" else theirs, lambda result: _nrmse(result, truth))


def _nrmse(predicted: Any, truth: Any) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def recalling(who: str, task: str, neurons: int) -> Job:
    """Both get the same grid of radius and input strength, a validation part, and one readout."""
    u = np.random.default_rng(0).uniform(0, 0.5, (5000, 1))
    if task == "NARMA-10":
        targets = np.zeros((len(u) + 1, 1))
        for t in range(9, len(u)):
            feedback = targets[t] * (0.3 + 0.05 * targets[t - 9 : t + 1].sum())
            targets[t + 1] = feedback + 1.5 * u[t - 9] * u[t] + 0.1
        targets = targets[1:]
    else:
        targets = np.hstack([np.roll(u, lag) for lag in range(1, neurons + 1)])

    def states(radius: float, strength: float, seed: int) -> Any:
        if who == "pyml":
            from pyml_reservoir import Reservoir

            options: dict[str, Any] = {"feeding": "time_point", "sections": "activations"}
            options |= {"spectral_radius": radius, "input_strength": strength}
            return Reservoir(neurons, random_state=seed, **options).fit_transform(u)
        from reservoirpy import nodes

        # Its default has no bias, without which it could not learn NARMA's products.
        bias = np.random.default_rng(seed).uniform(-0.1, 0.1, neurons)
        model = nodes.Reservoir(neurons, sr=radius, input_scaling=strength, bias=bias, seed=seed)
        return model.run((u - u.mean()) / u.std())

    def quality(predicted: Any, truth: Any) -> float:
        if task == "NARMA-10":
            return _nrmse(predicted, truth)
        a, b = ((each - each.mean(axis=0)) / each.std(axis=0) for each in (predicted, truth))
        return float(np.sum(np.mean(a * b, axis=0) ** 2))

    def judged(tables: list[list[Any]]) -> float:
        from pyml_data import Ridge

        def scores(table: Any) -> list[float]:
            ridge = Ridge(1e-10).fit(table[500:3000], targets[500:3000])
            parts = slice(3000, 4000), slice(4000, None)
            return [
                quality(ridge.predict(table[part]).reshape(1000, -1), targets[part])
                for part in parts
            ]

        best = min if task == "NARMA-10" else max
        return float(np.mean([best(map(scores, of_seed))[1] for of_seed in tables]))

    grid = list(product((0.8, 0.9, 0.999), (0.003, 0.03, 0.1, 0.3)))
    return Job(
        lambda: [[states(*point, seed) for point in grid] for seed in SEEDS],
        judged,
        partial(states, 0.9, 0.1, 0),
    )


def comparisons() -> Iterator[Comparison]:
    def compare(title: str, splits: list[Split], seeds: range = SEEDS) -> Comparison:
        jobs: dict[str, Callable[[], Job]] = {
            who: partial(classifying, who, splits, seeds) for who in ("pyml", "MiniRocket")
        }
        apart = {"MiniRocket": "aeon"}
        return Comparison(
            f"classify: {title}", "accuracy", jobs, len(seeds), rounds=2, own_packages=apart
        )

    if EASYML.is_dir():
        yield compare("the five EasyML sets", [easyml_set(name) for name in LAYOUTS])
        for name in "BeetleFly", "Earthquakes":
            yield compare(name, [easyml_set(name)])
    yield compare("the ten sets in aeon", [aeon_set(name) for name in IN_AEON])
    for shape in (3000, 200, 1), (100, 5000, 1), (300, 300, 20):
        yield compare("{:,} bursts of {:,} steps by {}".format(*shape), [bursts(*shape)], range(1))

    jobs: dict[str, Callable[[], Job]]
    for ahead in 1, 10, 84:
        jobs = {
            "pyml, defaults": partial(forecasting, "pyml", ahead, {}),
            "pyml, 400 neurons": partial(forecasting, "pyml", ahead, {"n_neurons": 400}),
            "reservoirpy, ridge 1e-6": partial(forecasting, "reservoirpy", ahead, {"ridge": 1e-6}),
            "reservoirpy, ridge 1e-11": partial(
                forecasting, "reservoirpy", ahead, {"ridge": 1e-11}
            ),
        }
        yield Comparison(f"forecast: Mackey-Glass, {ahead} ahead", "NRMSE", jobs, rounds=2)
    for (task, measure), neurons in product(
        [("NARMA-10", "NRMSE"), ("memory", "capacity")], (100, 400)
    ):
        jobs = {who: partial(recalling, who, task, neurons) for who in ("pyml", "reservoirpy")}
        yield Comparison(f"recurrence: {task}, {neurons} neurons", measure, jobs, 36, rounds=1)
