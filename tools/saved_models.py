"""Write the missing files of tests-integration/saved/: tiny models, with their answers.

Run it after adding a class that can be saved. A file that is there is never written again, since
it shows what an earlier release saved. The inputs of the questions below must not change either.
"""

import inspect
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import timedelta, timezone
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import pyml
from every_estimator import Case, cases
from pyml import chunks, kernels, lumps, steps
from pyml_array._model_file import FORMAT_VERSION
from pyml_array.formula import tanh
from pyml_easy.cli import main

SAVED = Path(__file__).resolve().parents[1] / "tests-integration" / "saved"
X, NUMBERS = Case("Ridge").data()
CLASSES = Case("SVC").data()[1]
SEQUENCES = Case("RNNClassifier").data()[0][:6] / 10
ROWS = {"x": X[:6] / 10, "index": CLASSES[:6], "y": NUMBERS[:6] / 20}
BITS = {"bits": X > 3, "label": CLASSES}
DATED = pd.DataFrame({"units": Case("HoltWinters").data()[0]}, pd.date_range("2020", periods=120))
FRAME = pd.DataFrame(
    {
        "size": np.where(X[:, 3] == 0, np.nan, X[:, 0]),
        "colour": np.array(["red", "green", "blue"])[(X[:, 1] // 5).astype(int)],
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 2] * 37 + X[:, 3], "D"),
        "note": Case("BagOfWords").data()[0],
        "price": NUMBERS,
        "weight": 3 * X[:, 1] // 5 + NUMBERS / 9,
        "kind": np.array(["a", "b", "c"])[CLASSES],
    }
)


@dataclass(frozen=True)
class Sample:
    """`ask` takes what `make` returned, or the same from a file, and returns an array."""

    make: Callable[[], Any]
    ask: Callable[[Any], Any]


def _of_case(case: Case, **settings: Any) -> Sample:
    def make() -> Any:
        inputs, targets = case.data()
        model = case.make().set_params(**settings)
        return model.fit(inputs) if targets is None else model.fit(inputs, targets)

    return Sample(make, lambda model: case.ask(model, case.data()[0][:6]))


def _every_lump() -> Any:
    x, index, y = lumps.Input(4, "x"), lumps.Input(1, "index"), lumps.Input(1, "y")
    dense, weight = lumps.Dense(x, 4), lumps.Weight(4, 4)
    kinds: list[Any] = [
        kind for name in lumps.__all__ if inspect.isclass(kind := getattr(lumps, name))
    ]
    outputs = [
        kind(dense) for kind in kinds if _required(kind) == ["x"] and kind is not lumps.Dense
    ]
    covariances = lumps.RoughExponential(lumps.Periodic(lumps.Distances(x), 3.0))
    outputs += [
        (dense + x) * dense / (x - 3) @ weight,
        lumps.Concat(lumps.Rep(x[:, 1:3], 2), lumps.Stretch(y, 2), lumps.Ref(dense, index)),
        lumps.Elementwise(lambda value: value * tanh(value), dense),
        lumps.Embedding(index, 3, 2) + lumps.GaussianRandom(2, variance_for_prediction=0),
        lumps.GaussianProcess(0.0, covariances, x, 0.5),
        lumps.SoftmaxCrossEntropy(dense, index),
        lumps.BinaryCrossEntropy(dense[:, :1], lumps.Sigmoid(y)),
    ]
    loss = lumps.SquaredDifference(lumps.Dense(lumps.BatchNorm(dense), 1), y)
    return pyml.Network(lumps.Concat(*outputs, loss), loss, random_state=0).fit(ROWS, epochs=2)


def _required(kind: type) -> list[str]:
    parameters = inspect.signature(kind).parameters.values()
    return [each.name for each in parameters if each.default is each.empty]


def _every_step() -> Any:
    x = steps.Input(2, "x")
    lstm = pyml.LSTM(x, 2, peepholes=True)
    top = pyml.PlainCell(pyml.GRU(lstm, 2, reverse=True), 2)
    mixed = steps.Switch([top, lstm.state]) + pyml.lag(x) + steps.Time() * steps.Repeat(lstm.final)
    ends = [kind(mixed) for kind in (steps.First, steps.Last, steps.Sum, steps.Mean)]
    return pyml.RNN(lumps.Concat(*ends), random_state=0)


def _every_chunk() -> Any:
    visible = [chunks.Sigmoid(4, "bits"), chunks.Label(3, "label"), chunks.Conditioning(4, "side")]
    visible += [chunks.Poisson(4, "counts"), chunks.Normalized(4, "shares")]
    visible += [chunks.Gaussian(4, "sizes"), chunks.Temporal(2, "earlier", source="code")]
    hidden = [chunks.Sigmoid(2, "code"), chunks.ReLU(2, "amount"), chunks.Softmax(2, "choice")]
    hidden += [chunks.Constant("one")]
    clouds = [pyml.Cloud("bits", "code", rank=1)]
    machine = pyml.BoltzmannMachine(visible, hidden, clouds=clouds, random_state=0)
    return machine.fit(_chunk_data(), pyml.SGD(0.01), epochs=1)


def _chunk_data() -> dict[str, Any]:
    return BITS | {"side": X / 10, "counts": X, "shares": X, "sizes": X / 10}


def _stack(kind: Any) -> Any:
    return kind([4, 3, 2], random_state=0).fit(BITS["bits"], pyml.SGD(0.1), epochs=2)


def _machine_run(method: Any) -> Any:
    machine = pyml.DBM([4, 2], random_state=0)
    sparsity = pyml.Sparsity(0.2, 0.1, 0.9, chunk="hidden1")
    return machine.fit(BITS["bits"], pyml.SGD(0.1), method=method, sparsity=sparsity, epochs=1).run_


@pyml.register_function("saved.dot")
def _dot(left: Any, right: Any) -> Any:
    return left @ right.T


def _every_kernel() -> Any:
    k = kernels
    smooth = 2.0 * k.RBF(5.0) + k.Matern(5.0) ** 2 + k.RationalQuadratic(5.0)
    rough = k.RoughExponential(5.0) + k.ExpSineSquared(9.0, 900.0) + k.DotProduct() + k.Custom(_dot)
    return smooth + rough + k.WhiteKernel()


def _table_model(target: Any, **settings: Any) -> Sample:
    def ask(model: Any) -> Any:
        if target in ("price", "weight"):
            return np.asarray(model.predict_interval(FRAME[:6]))
        return np.asarray((model.predict_proba if target == "kind" else model.predict)(FRAME[:6]))

    make = partial(pyml.build, FRAME, target, test=0.2, text=["note"], time=False, **settings)
    return Sample(make, ask)


def _sequence_model() -> Any:
    rows = np.column_stack([Case("RNNClassifier").data()[0][:, :, 0], CLASSES])
    with TemporaryDirectory() as folder:
        table, model = Path(folder, "samples.csv"), Path(folder, "model.pyml")
        pd.DataFrame(rows, columns=[*(f"t{i}" for i in range(12)), "kind"]).to_csv(
            table, index=False
        )
        with suppress(SystemExit):
            main(["fit", str(table), "--target", "kind", "--model", "reservoir", "-o", str(model)])
        return pyml.load(model)


def _timelines() -> dict[str, Any]:
    """Return each saved form of times. The clocks of both named zones change within 40 steps."""
    dates = partial(pd.date_range, "2024-03-01", periods=6)
    hours = pd.date_range("2024-03-21", "2024-03-30", freq="h", tz="Europe/Berlin")
    return {
        "a named zone": dates(tz="Pacific/Auckland"),
        "a fixed offset": dates(freq="15min", tz=timezone(timedelta(hours=-3.5))),
        "UTC": dates(freq="ME", tz="UTC"),
        "opening hours": hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 17)],
        "holidays": dates(freq=pd.offsets.CDay(holidays=["2024-03-29"])),
        "a day of the month": pd.to_datetime(["2023-02-28", "2023-03-30", "2023-04-30"]),
        "periods": pd.period_range("2024Q1", periods=6, freq="Q-JUN"),
        "durations": pd.timedelta_range("3s", periods=6, freq="1500ms"),
        "years": pd.Index(range(1990, 2020, 5), name="year"),
        "fractions": pd.Index(2024 + np.arange(6) / 12, name="time"),
        "stamps": pyml.time_series(range(6), 4, (1960, 3)).index,
    }


def _next_times(model: Any) -> Any:
    """Return the numbers in the text of the next times, which has their clock and their offset."""
    text = " ".join(map(str, model.forecast(40).index.tolist()))
    return [int(number) for number in re.findall(r"-?\d+", text)]


def _first_test_rows(folds: Any) -> Any:
    groups = X[:, 3] if isinstance(folds, pyml.GroupedFolds) else None
    return next(folds.split(X, CLASSES, groups))[1]


def samples() -> dict[str, Sample]:
    """Return a sample for each class that users save. All other classes are parts of those."""
    found = {case.name: _of_case(case) for case in cases()}
    bowl = pyml.DiffFunction(lambda x: x @ x, lambda x: 2 * x)
    mixins = [pyml.L1(0.1), pyml.L2(0.1), pyml.CosineSim(0.1), pyml.Perplexity(0.1), pyml.Top(0.1)]
    found |= {
        "Network": Sample(_every_lump, lambda net: net.predict(ROWS, seed=0)),
        "RNN": Sample(_every_step, lambda net: net.predict(SEQUENCES)),
        "BoltzmannMachine": Sample(
            _every_chunk, lambda each: each.infer(_chunk_data())["code"][:6]
        ),
        "DBN level": Sample(
            lambda: _stack(pyml.DBN).rbms[0], lambda level: level.infer(BITS["bits"][:6])["hidden1"]
        ),
        "Run": Sample(
            lambda: pyml.minimize(bowl, np.ones(3), pyml.Adam(0.1), steps=3),
            lambda run: pyml.minimize(bowl, run, pyml.Adam(0.1), steps=2).x,
        ),
        "NMF with mixins": _of_case(Case("NMF"), mixins=mixins),
        "PCA with pandas output": Sample(
            lambda: pyml.PCA(2).set_output(transform="pandas").fit(X),
            lambda model: model.transform(X[:6]).iloc[:, 1],
        ),
        "kernels": Sample(_every_kernel, lambda kernel: kernel(X[:3])),
        "Graph": Sample(
            lambda: pyml.Graph.from_edges([("a", "b"), ("b", "c"), ("a", "c")], [1, 2, 4], True),
            pyml.pagerank,
        ),
        "Indexer": Sample(
            lambda: pyml.Indexer({"sun": 1.0, "rain": 3.0}),
            lambda indexer: [indexer.encode("sun"), indexer.encode("rain")],
        ),
        "ReservoirClassifier with a readout": _of_case(
            Case("ReservoirClassifier"), readout=pyml.LogisticRegression()
        ),
        "ReservoirForecaster with dates": Sample(
            lambda: Case("ReservoirForecaster").fit(DATED, None), lambda model: model.forecast(3)
        ),
        "HoltWinters with dates": Sample(
            lambda: Case("HoltWinters").fit(DATED, None),
            lambda model: np.array(model.forecast_interval(3)),
        ),
        "TableModel of numbers": _table_model("price", model="mlp", hidden=[3]),
        "TableModel of classes": _table_model("kind", model="mlp", hidden=[3]),
        "TableModel chosen": _table_model("weight"),
        "MultiModel": _table_model(["price", "weight"], model="linear"),
        "SequenceModel": Sample(
            _sequence_model, lambda model: model.predict_proba(SEQUENCES[:, :, 0] * 10)
        ),
    }
    for name, times in _timelines().items():
        fit = partial(pyml.SeasonalNaive(1).fit, pd.Series(np.arange(len(times)), times))
        found[f"SeasonalNaive with {name}"] = Sample(fit, _next_times)
    for method in pyml.CD(2), pyml.PCD(4):
        found[f"Run with {type(method).__name__}"] = Sample(
            partial(_machine_run, method), lambda run: run.x["visible-hidden1"]
        )
    for kind in pyml.DBN, pyml.DBM:
        found[kind.__name__] = Sample(
            partial(_stack, kind), lambda stack: stack.up(BITS["bits"][:6])["hidden2"]
        )
    for folds in (
        pyml.ModuloFolds(3),
        pyml.ContiguousFolds(3),
        pyml.StratifiedFolds(3, shuffle=False),
        pyml.GroupedFolds(3, random_state=0),
        pyml.ForwardFolds(3, gap=2),
    ):
        found[type(folds).__name__] = Sample(partial(copy, folds), _first_test_rows)
    return {name.replace(" ", "-"): sample for name, sample in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, sample in samples().items():
        if not (path := folder / f"{name}.pyml").exists():
            model = sample.make()
            path.with_suffix(".json").write_text(
                f"{json.dumps(np.asarray(sample.ask(model)).tolist())}\n"
            )
            pyml.save(model, path)
            print(path.name, path.stat().st_size)
