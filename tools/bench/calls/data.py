"""pyml-data, but for the metrics and the linear models that have parts of their own."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import scipy.stats
from sklearn import datasets, linear_model, metrics, model_selection, utils
from sklearn.impute import SimpleImputer

import pyml_data as ours
from bench.calls import at_two_sizes
from bench.harness import CACHE, Comparison
from pyml_data import stats

Rows = Iterator[Comparison]
_VALUE = "value", lambda result, *_: float(np.ravel(result)[-1])
_ROWS = "rows", lambda result, *_: float(len(result))


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _mixed(rows: int) -> pd.DataFrame:
    rng = _rng()
    columns = {
        "id": np.arange(rows),
        "x": rng.normal(size=rows).round(4),
        "price": rng.lognormal(4, 1, rows).round(2),
        "age": rng.integers(99, size=rows),
        "city": rng.choice(["Oslo", "New York", "Paris", "Lima", "Tokyo"], rows),
        "day": rng.integers(10_000, 20_000, rows).astype("M8[D]").astype(str),
    }
    return pd.DataFrame(columns)


_TABLES: dict[str, tuple[int, Callable[[int], Any]]] = {
    "numbers, text and dates": (100_000, _mixed),
    "20 decimals": (25_000, lambda rows: _rng().normal(0, 10, (rows, 20)).round(6)),
    "20 floats in full": (12_000, lambda rows: _rng().normal(size=(rows, 20))),
    "785 whole numbers": (2_000, lambda rows: _rng().integers(-255, 256, (rows, 785)).clip(0)),
}


def _file() -> Path:
    CACHE.mkdir(exist_ok=True)
    return CACHE / "bench-table"


def _csv(table: Callable[[int], Any], rows: int) -> tuple[Path]:
    pl.DataFrame(table(rows)).write_csv(_file())
    return (_file(),)


def _libsvm(rows: int) -> tuple[str]:
    X = _rng().normal(size=(rows, 100)).round(4)
    datasets.dump_svmlight_file(X * (X > 1.3), X[:, 0] > 0, str(_file()), zero_based=False)
    return (str(_file()),)


def _ragged(rows: int) -> tuple[Path]:
    rng = _rng()
    lines = (map(str, rng.normal(size=n).round(4).tolist()) for n in rng.integers(20, 80, rows))
    _file().write_text("\n".join(map(",".join, lines)))
    return (_file(),)


def _reading() -> Rows:
    whole = {"pyml": ours.read_table, "pandas": pd.read_csv, "polars": pl.read_csv}
    for name, (rows, table) in [("numbers, text and dates", (1000, _mixed)), *_TABLES.items()]:
        title = f"read_table, {{:,}} rows of {name}"
        yield from at_two_sizes(title, rows, partial(_csv, table), whole, _ROWS)
    yield from at_two_sizes(
        "read_chunks, {:,} rows of numbers, text and dates",
        100_000,
        partial(_csv, _mixed),
        {
            "pyml": lambda path: sum(map(len, ours.read_chunks(path))),
            "pandas": lambda path: sum(map(len, pd.read_csv(path, chunksize=100_000))),
        },
        _VALUE,
    )
    yield from at_two_sizes(  # also read_libsvm_chunks
        "read_libsvm, {:,} rows",
        5000,
        _libsvm,
        {"pyml": ours.read_libsvm, "scikit-learn": datasets.load_svmlight_file},
        ("sum", lambda result, _: result[0].sum()),
    )
    yield from at_two_sizes(
        "read_ragged, {:,} rows",
        1000,
        _ragged,
        {
            "pyml": lambda path: ours.read_ragged(path).sequences(),
            "NumPy": lambda path: [np.fromstring(x, sep=",") for x in path.read_text().split()],
        },
        _ROWS,
    )


def _dirty(rows: int) -> tuple[pd.DataFrame]:
    cells = _rng().standard_t(3, (rows, 10))
    cells[_rng().random(cells.shape) < 0.05] = np.nan
    return (pd.DataFrame(cells).add_prefix("x"),)


def _is_far(table: pd.DataFrame) -> Any:
    return (table - table.mean()).abs() > 3 * table.std()


def _cleaning() -> Rows:
    cases: dict[str, dict[str, Callable[..., Any]]] = {
        "find_outliers": {"pyml": ours.find_outliers, "pandas": _is_far},
        "impute": {
            "pyml": ours.impute,
            "pandas": lambda table: table.fillna(table.median()),
            "scikit-learn": SimpleImputer(strategy="median").fit_transform,
        },
        "Cleaner": {
            "pyml": ours.Cleaner("std").fit_transform,
            "pandas": lambda table: (kept := table.mask(_is_far(table))).fillna(kept.median()),
        },
    }
    total = "sum", lambda result, _: float(np.asarray(result).sum())
    for name, contenders in cases.items():
        yield from at_two_sizes(f"{name}, {{:,}} x 10", 20_000, _dirty, contenders, total)


def _labelled(rows: int, columns: int = 20) -> tuple[Any, Any]:
    X = _rng().normal(size=(rows, columns))
    return X, (X[:, :5] + _rng().gumbel(size=(rows, 5))).argmax(axis=1)


def _folds(splitter: Any, is_grouped: bool = False) -> Callable[..., Any]:
    return lambda X, y: list(splitter.split(X, y, np.arange(len(y)) // 10 if is_grouped else None))


def _sampling() -> Rows:
    split = partial(model_selection.train_test_split, test_size=0.2, random_state=0)
    shuffled: dict[str, Any] = {"shuffle": True, "random_state": 0}
    cases: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
        "fracture": (
            lambda X, y: ours.fracture([4, 1], (X, y), **shuffled)[0][0],
            lambda X, y: split(X, y)[0],
        ),
        "fracture_stratified": (  # also stratify, spread_strata and zip_evenly
            lambda X, y: ours.fracture_stratified([4, 1], (X, y), y, **shuffled)[0][0],
            lambda X, y: split(X, y, stratify=y)[0],
        ),
        "bootstrap": (  # also bag
            lambda X, _: ours.bootstrap(X, 5),
            lambda X, _: [utils.resample(X) for _ in range(5)],
        ),
        "sample_stratified": (  # also sample_from
            lambda X, y: ours.sample_stratified(0.5, X, y),
            lambda X, y: utils.resample(X, n_samples=len(y) // 2, replace=False, stratify=y),
        ),
        "batches of a RandomSampler": (  # also the other samplers, and map_datasets
            lambda X, _: list(ours.batches(ours.RandomSampler(X, epochs=1), 256)),
            lambda X, y: [*map(utils.shuffle(X).__getitem__, utils.gen_batches(len(y), 256))],
        ),
        # also ModuloFolds and ContiguousFolds
        "StratifiedFolds": (
            _folds(ours.StratifiedFolds()),
            _folds(model_selection.StratifiedKFold()),
        ),
        "GroupedFolds": (
            _folds(ours.GroupedFolds(), True),
            _folds(model_selection.GroupKFold(), True),
        ),
        "ForwardFolds": (_folds(ours.ForwardFolds()), _folds(model_selection.TimeSeriesSplit())),
    }
    for name, (call, peer) in cases.items():
        contenders = {"pyml": call, "scikit-learn": peer}
        yield from at_two_sizes(f"{name}, {{:,}} x 20", 20_000, _labelled, contenders, _ROWS)
    for name in "cross_val_score", "cross_val_predict":  # also cross_validate and bag_cv
        contenders = {
            "pyml": partial(getattr(ours, name), ours.Ridge()),
            "scikit-learn": partial(getattr(model_selection, name), linear_model.Ridge()),
        }
        title = f"{name} of Ridge, {{:,}} x 20"
        yield from at_two_sizes(title, 10_000, _labelled, contenders, _VALUE)


def _linear() -> Rows:
    size = "length of coef_", lambda model, *_: float(np.linalg.norm(model.coef_))
    cases: list[tuple[str, str, int, Callable[[int], Any]]] = [
        ("RidgeClassifier", "{:,} x 20", 10_000, _labelled),
        ("RidgeClassifierCV", "{:,} x 20", 10_000, _labelled),
        ("Ridge", "1,000 x {:,}", 1500, partial(_labelled, 1000)),
        ("RidgeCV", "200 x {:,}", 2000, partial(_labelled, 200)),
    ]
    for name, shape, count, data in cases:
        homes = {"pyml": ours, "scikit-learn": linear_model}
        contenders = {key: getattr(home, name)().fit for key, home in homes.items()}
        yield from at_two_sizes(f"{name}, {shape}", count, data, contenders, size)


def _chances(rows: int) -> tuple[Any, Any]:
    return _rng().integers(5, size=rows), _rng().dirichlet(np.ones(5), rows)


def _guesses(rows: int) -> tuple[Any, Any]:
    return _rng().integers(2, size=rows), np.random.default_rng(1).random(rows)


def _metrics() -> Rows:
    def loss_and_accuracy(y: Any, chances: Any) -> Any:
        decided = chances.argmax(axis=1) if chances.ndim == 2 else chances >= 0.5
        return metrics.log_loss(y, chances), metrics.accuracy_score(y, decided)

    cases: dict[str, tuple[Any, Any, Any]] = {
        "mse": (_guesses, ours.mse, metrics.mean_squared_error),
        "balanced_accuracy": (
            lambda rows: tuple(_rng().integers(10, size=(2, rows))),
            ours.balanced_accuracy,
            metrics.balanced_accuracy_score,
        ),
        "roc_curve": (
            _guesses,
            ours.roc_curve,
            partial(metrics.roc_curve, drop_intermediate=False),
        ),
        "RegressionErrors": (
            _guesses,
            lambda *pair: ours.RegressionErrors(*pair).r2,
            lambda *pair: [
                metric(*pair)
                for metric in (
                    metrics.max_error,
                    metrics.mean_absolute_error,
                    metrics.mean_squared_error,
                    metrics.r2_score,
                )
            ],
        ),
        "BinaryErrors": (_guesses, lambda *pair: ours.BinaryErrors(*pair).value, loss_and_accuracy),
        "CategoricalErrors": (
            _chances,
            lambda *pair: ours.CategoricalErrors(*pair).value,
            loss_and_accuracy,
        ),
    }
    for name, (data, call, peer) in cases.items():
        contenders = {"pyml": call, "scikit-learn": peer}
        yield from at_two_sizes(f"{name}, {{:,}} rows", 20_000, data, contenders, _VALUE)


def _documents(count: int) -> tuple[Any, Any]:
    words = (5000 ** _rng().random((count, 30))).astype(int).astype(str)
    return words.tolist(), _rng().integers(2, size=count)


def _features() -> Rows:
    cases: dict[str, dict[str, Callable[..., Any]]] = {
        "count_features and Indexer": {
            "pyml": lambda texts, _: ours.Indexer(ours.count_features(texts)),
            "Counter": lambda texts, _: {
                word: at for at, (word, _) in enumerate(Counter(chain(*texts)).most_common())
            },
        },
        "feature_llrs": {"pyml": ours.feature_llrs},  # also feature_disambiguities
    }
    for name, contenders in cases.items():
        yield from at_two_sizes(f"{name}, {{:,}} documents", 2000, _documents, contenders, _ROWS)


def _pair(count: int) -> tuple[Any, Any]:
    x, noise = _rng().weibull(2, (2, count))
    return x, x + noise


def _single(count: int) -> tuple[Any]:
    return _pair(count)[:1]


def _fitted(name: str, **fixed: Any) -> Callable[..., Any]:
    family = getattr(scipy.stats, name)
    return lambda x: family(*family.fit(x, **fixed))


def _statistics() -> Rows:
    summaries: dict[str, tuple[Any, Any]] = {
        "mean": (_single, np.mean),  # also value_range
        "variance": (_single, partial(np.var, ddof=1)),  # also the two deviations
        "median": (_single, np.median),
        # also quantile and interquartile_range
        "five_number_summary": (_single, partial(np.quantile, q=np.arange(5) / 4)),
        "covariance": (_pair, lambda x, y: np.cov(x, y)[0, 1]),
        "correlation": (_pair, lambda x, y: np.corrcoef(x, y)[0, 1]),
        "linear_regression": (_pair, lambda x, y: scipy.stats.linregress(x, y).slope),
        "spearman": (_pair, lambda x, y: scipy.stats.spearmanr(x, y).statistic),
        "kendall": (_pair, lambda x, y: scipy.stats.kendalltau(x, y).statistic),
    }
    for name, (data, peer) in summaries.items():
        contenders = {"pyml": getattr(stats, name), "NumPy or SciPy": peer}
        yield from at_two_sizes(f"stats.{name}, {{:,}} values", 20_000, data, contenders, _VALUE)

    # fit_normal stands for all estimators with a formula, and for making a distribution.
    peers = {
        "fit_normal": _fitted("norm"),
        "fit_weibull": _fitted("weibull_min", floc=0),
        "fit_logistic": _fitted("logistic"),
        "fit_cauchy": _fitted("cauchy"),
    }
    fit = "mean log-likelihood", lambda found, x: float(found.logpdf(x).mean())
    for name, peer in peers.items():
        contenders = {"pyml": getattr(stats, name), "SciPy": peer}
        yield from at_two_sizes(f"stats.{name}, {{:,}} values", 5000, _single, contenders, fit)

    statistic = "statistic", lambda test, _: test.statistic
    grubbs = {"pyml": partial(stats.smirnov_grubbs, recursive=True)}
    yield from at_two_sizes("stats.smirnov_grubbs, {:,} values", 20_000, _single, grubbs, statistic)
    yield from at_two_sizes(  # also poisson_test and binomial_test
        "stats.normal_test, {:,} classes",
        20,
        lambda classes: (np.histogram(_rng().normal(size=10_000), classes)[0],),
        {"pyml": lambda counts: stats.normal_test(counts, 0, 1)},
        statistic,
    )


def comparisons() -> Rows:
    for part in _reading, _cleaning, _sampling, _linear, _metrics, _features, _statistics:
        yield from part()
