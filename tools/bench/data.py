"""`read_table` against pandas, on clean files."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bench.harness import CACHE, Comparison, Job
from pyml_data import read_table


def _mixed(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "day": np.datetime64("2020-01-01") + rng.integers(2000, size=rows),
            "km": rng.integers(300_000, size=rows),
            "fuel": rng.choice(["Diesel", "Petrol", "Electric", ""], rows),
            "town": np.char.add("Town, number ", rng.integers(5000, size=rows).astype(str)),
            "price": rng.gamma(2, 5000, rows).round(2),
        }
    )


TABLES: dict[str, Callable[[np.random.Generator], pd.DataFrame]] = {
    "numbers": lambda rng: pd.DataFrame(rng.normal(size=(265_000, 20)).round(6)).add_prefix("x"),
    "mixed": lambda rng: _mixed(rng, 960_000),
    "wide": lambda rng: pd.DataFrame(rng.integers(256, size=(17_900, 785))).add_prefix("x"),
    "small": lambda rng: _mixed(rng, 1000),
}


def _with_pyarrow(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow")


def reading(reader: Callable[[Path], pd.DataFrame], path: Path) -> Job:
    return Job(lambda: reader(path), lambda frame: frame.select_dtypes("number").sum().sum())


def comparisons() -> Iterator[Comparison]:
    CACHE.mkdir(exist_ok=True)
    for name, make in TABLES.items():
        path = CACHE / f"bench-{name}.csv"
        if not path.exists():
            make(np.random.default_rng(0)).to_csv(path, index=False)
        yield Comparison(
            f"read {name}: {path.stat().st_size / 1e6:.2f} MB",
            "sum of numbers",
            {
                "pyml": partial(reading, read_table, path),
                "pandas": partial(reading, pd.read_csv, path),
                "pandas, pyarrow engine": partial(reading, _with_pyarrow, path),
            },
        )
