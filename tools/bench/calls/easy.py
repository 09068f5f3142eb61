"""Evaluating, reports and configuration files, and the ensembles that `ensembles` leaves out."""

import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, inspection, linear_model, metrics, model_selection, neural_network
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import pyml
from bench.calls import at_two_sizes
from bench.harness import Comparison

_EPOCHS = 10
_FOLDER = tempfile.TemporaryDirectory()


@cache
def _table(rows: int, seed: int = 0) -> tuple[Any, Any]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 10))
    return X, X[:, :5].sum(axis=1) + X[:, 0] * X[:, 1] + rng.normal(size=rows)


def _fitted(rows: int) -> tuple[Any, ...]:
    """Return the same average of three linear models from both libraries, and test rows."""
    ours = pyml.CompositeModel([pyml.Ridge(alpha) for alpha in (1, 10, 100)], random_state=0)
    theirs = ensemble.VotingRegressor([(str(a), linear_model.Ridge(a)) for a in (1, 10, 100)])
    return ours.fit(*_table(2000, 1)), theirs.fit(*_table(2000, 1)), *_table(rows)


def _their_figures(model: Any, X: Any, y: Any) -> float:
    for answers in np.full(len(y), y.mean()), model.predict(X):
        metrics.mean_absolute_error(y, answers), metrics.root_mean_squared_error(y, answers)
        score = metrics.r2_score(y, answers)
    return float(score)


def _as_it_is(result: float, *_: Any) -> float:
    return result


def _assessing() -> Iterator[Comparison]:
    yield from at_two_sizes(
        "evaluate, {:,} rows",
        50_000,
        _fitted,
        {
            "pyml": lambda ours, _, X, y: pyml.evaluate(ours, X, y).metrics["r2"],
            "scikit-learn": lambda _, theirs, X, y: _their_figures(theirs, X, y),
        },
        ("R²", _as_it_is),
    )
    yield from at_two_sizes(
        "diagnose, {:,} rows",
        20_000,
        _fitted,
        {
            "pyml": lambda ours, _, X, y: pyml.diagnose(ours, X, y).metrics["r2"],
            "scikit-learn": lambda _, theirs, X, y: [
                _their_figures(each, X, y) for each in (*theirs.estimators_, theirs)
            ][-1],
        },
        ("R²", _as_it_is),
    )
    yield from at_two_sizes(
        "column_importances, {:,} rows",
        2000,
        _fitted,
        {
            "pyml": lambda ours, _, X, y: max(
                pyml.column_importances(ours, X, y, max_rows=len(y)).mean.values()
            ),
            "scikit-learn": lambda _, theirs, X, y: inspection.permutation_importance(
                theirs, X, y, scoring="neg_root_mean_squared_error", random_state=0
            ).importances_mean.max(),
        },
        ("largest harm", _as_it_is),
    )
    splits = model_selection.ShuffleSplit(10, test_size=0.2, random_state=0)
    scoring = "r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"
    yield from at_two_sizes(
        "deep_test of a ridge, {:,} rows",
        10_000,
        _table,
        {
            "pyml": lambda X, y: pyml.deep_test(X, y, pyml.Ridge()).mean["r2"],
            "scikit-learn": lambda X, y: model_selection.cross_validate(
                linear_model.Ridge(), X, y, cv=splits, scoring=scoring
            )["test_r2"].mean(),
        },
        ("R²", _as_it_is),
    )
    page = Path(_FOLDER.name, "report.html")
    yield from at_two_sizes(
        "write_report, {:,} rows",
        5000,
        _fitted,
        {"pyml": lambda ours, _, X, y: pyml.write_report(ours, page, X, y)},
        ("kB", lambda *_: page.stat().st_size / 1000),
    )


def _built(rows: int) -> tuple[Any, ...]:
    X, y = _table(rows)
    frame = pd.DataFrame(X, columns=list("abcdefghij"))
    frame["j"] = np.array(list("pqrstuvw"))[np.arange(rows) % 8]
    columns = make_column_transformer((OneHotEncoder(), ["j"]), remainder=StandardScaler())
    theirs = make_pipeline(columns, linear_model.Ridge()).fit(frame[:2000], y[:2000])
    return pyml.build(frame[:2000].assign(y=y[:2000]), "y", "linear"), theirs, frame, y


def _configuration(members: int) -> tuple[Any]:
    return (pyml.StackingModel([pyml.NetworkModel(size + 1) for size in range(members)]),)


def _written_and_read(model: Any) -> Any:
    path = Path(_FOLDER.name, "model.toml")
    pyml.write_config(model, path)
    return pyml.read_config(path)


def _network(size: int, is_ours: bool) -> Any:
    if is_ours:
        return pyml.NetworkModel(size, epochs=_EPOCHS, batch_size=64, random_state=0)
    settings = {"early_stopping": True, "validation_fraction": 0.15, "random_state": 0}
    network = neural_network.MLPRegressor(hidden_layer_sizes=size, batch_size=64, **settings)
    return make_pipeline(StandardScaler(), network.set_params(max_iter=_EPOCHS))


def _ensembles() -> Iterator[Comparison]:
    ours = [_network(size, True) for size in (32, 64)]
    theirs = [(str(size), _network(size, False)) for size in (32, 64)]
    weights = np.random.default_rng(0).uniform(-1, 1, (11, 200))

    def neurons(X: Any) -> Any:
        sums = X @ weights[1:] / np.sqrt(10) + weights[0]
        return np.where(sums > 0, sums, np.expm1(sums))

    random_layer = StandardScaler(), FunctionTransformer(neurons), StandardScaler()
    pairs = {
        "NetworkModel": (ours[1], theirs[1][1]),
        "CompositeModel": (pyml.CompositeModel(ours), ensemble.VotingRegressor(theirs)),
        # It stands for HalfStackModel too, of which it trains two. scikit-learn has no such model.
        "BHSModel": (pyml.BHSModel(ours, random_state=0), None),
        "RVFLModel": (
            pyml.RVFLModel(random_state=0),
            make_pipeline(*random_layer, linear_model.RidgeCV()),
        ),
    }
    for name, pair in pairs.items():
        named = zip(("pyml", "scikit-learn"), pair, strict=True)
        yield from at_two_sizes(
            name + ".fit, {:,} rows",
            1500,
            _table,
            {who: model.fit for who, model in named if model is not None},
            ("test R²", lambda model, *_: model.score(*_table(2000, 1))),
        )


def comparisons() -> Iterator[Comparison]:
    yield from _assessing()
    yield from at_two_sizes(  # a MultiModel does that for each of its targets
        "TableModel.predict, {:,} rows",
        30_000,
        _built,
        {
            "pyml": lambda ours, _, frame, y: ours.predict(frame),
            "scikit-learn": lambda _, theirs, frame, y: theirs.predict(frame),
        },
        ("R²", lambda answers, *data: metrics.r2_score(data[-1], answers)),
    )
    yield from at_two_sizes(
        "write_config and read_config, {:,} members",
        5,
        _configuration,
        {"pyml": _written_and_read},
        ("share alike", lambda read, model: float(repr(read) == repr(model))),
    )
    yield from _ensembles()
