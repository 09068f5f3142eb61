"""Whole commands, start-up included, against the same job as a pandas + scikit-learn script."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import CACHE, ROOT, Comparison, Job

CARS = ROOT.parent / "shared/data/cars/car_features.csv"
SCRIPT = """
import json, sys
import joblib, pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.metrics import mean_absolute_error
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

train, test = map(pd.read_csv, sys.argv[1:3])
columns = make_column_transformer(
    (StandardScaler(), ["km", "age"]), (OneHotEncoder(handle_unknown="ignore"), ["fuel"])
)
network = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
model = make_pipeline(columns, network).fit(train.drop(columns="price"), train["price"])
print(json.dumps({"metrics": {"mae": mean_absolute_error(test["price"], model.predict(test))}}))
if sys.argv[3:]:
    model.fit(pd.concat([train, test]).drop(columns="price"), pd.concat([train, test])["price"])
joblib.dump(model, "cars.joblib")
"""


def command(*arguments: str | Path, cold: bool = False) -> Job:
    def run() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            variables = os.environ | ({"NUMBA_CACHE_DIR": folder} if cold else {})
            return subprocess.run(
                arguments, cwd=folder, env=variables, check=True, capture_output=True
            ).stdout

    return Job(
        run, lambda output: json.loads(output)["metrics"]["mae"], (lambda: None) if cold else None
    )


def importing(module: str) -> Job:
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    run = partial(subprocess.check_output, [sys.executable, "-c", code])
    return Job(run, lambda output: float(output) * 1000)


def _split_cars() -> tuple[Path, Path]:
    import pandas as pd

    cars = pd.read_csv(CARS).query("fuel in ['Diesel', 'Essence'] and price > 1000")
    is_test = cars.reset_index().index % 5 == 4
    train, test = CACHE / "bench-cars-train.csv", CACHE / "bench-cars-test.csv"
    CACHE.mkdir(exist_ok=True)
    cars[~is_test].to_csv(train, index=False)
    cars[is_test].to_csv(test, index=False)
    return train, test


def comparisons() -> Iterator[Comparison]:
    imports = {"pyml": partial(importing, "pyml"), "scikit-learn": partial(importing, "sklearn")}
    yield Comparison("import, with Python's own start", "ms in the import alone", dict(imports))
    if not CARS.exists():
        print(f"\nThe cars commands are left out, because {CARS} is missing.")
        return
    train, test = _split_cars()
    fit = [
        str(Path(sys.executable).with_name("pyml")),
        "fit",
        "--target",
        "price",
        "-o",
        "m",
        "--json",
    ]
    script = [sys.executable, "-c", SCRIPT, str(train), str(test)]
    yield Comparison(
        "command: fit cars, evaluate on a test file, save",
        "test MAE",
        {
            "pyml": partial(command, *fit, train, "--test", test),
            "pyml --model mlp": partial(command, *fit, train, "--test", test, "--model", "mlp"),
            "pyml, first run ever": partial(command, *fit, train, "--test", test, cold=True),
            "scikit-learn script": partial(command, *script),
        },
    )
    yield Comparison(
        "command: fit cars, evaluate, refit on all rows, save",
        "MAE, each on its own split",
        {
            "pyml": partial(command, *fit, CARS),
            "scikit-learn script": partial(command, *script, "refit"),
        },
    )
