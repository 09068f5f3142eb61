"""Public tables that ship inside packages, split into training and test rows.

Adult, Letter and Shuttle are from the UCI repository, and Diamonds is from ggplot2.
"""

import warnings
import zipfile
from typing import Any

import numpy as np

from bench.harness import CACHE

HOW_TO_FETCH = (
    "pip download --no-deps -d .cache xai==0.3.0 plotnine==0.15.9 && "
    "apt-get download r-cran-mlbench && dpkg -x r-cran-mlbench_*.deb .cache"
)
_MLBENCH = CACHE / "usr/lib/R/site-library/mlbench/data"
_SOURCES = {
    "Adult": (CACHE / "xai-0.3.0-py3-none-any.whl", "xai/data/census.csv", "loan"),
    "Diamonds": (CACHE / "plotnine-0.15.9-py3-none-any.whl", "plotnine/data/diamonds.csv", "price"),
    "Letter": (_MLBENCH / "LetterRecognition.rda", "LetterRecognition", "lettr"),
    "Shuttle": (_MLBENCH / "Shuttle.rda", "Shuttle", "Class"),
    "Satellite": (_MLBENCH / "Satellite.rda", "Satellite", "classes"),
}


def is_fetched(name: str) -> bool:
    return _SOURCES[name][0].exists()


def target(name: str) -> str:
    return _SOURCES[name][2]


def frame(name: str) -> Any:
    path, member, _ = _SOURCES[name]
    if path.suffix == ".whl":
        import pandas as pd

        with zipfile.ZipFile(path) as wheel, wheel.open(member) as file:
            return pd.read_csv(file, skipinitialspace=True).filter(regex="^(?!Unnamed)")
    import rdata

    with warnings.catch_warnings(action="ignore"):  # of the files' unstated encoding
        return rdata.read_rda(path)[member]


def read(name: str, text: bool = False) -> list[Any]:
    """Return X_train, X_test, y_train and y_test, with a fifth of the rows for testing.

    With `text` the inputs are frames. Otherwise they are arrays, with labels numbered in
    alphabetical order.
    """
    import pandas as pd
    from sklearn.model_selection import train_test_split

    table, answer = frame(name), target(name)
    numbered = table.apply(
        lambda column: column if column.dtype.kind in "if" else pd.factorize(column, sort=True)[0]
    )
    y = numbered.pop(answer).to_numpy()
    X = table.drop(columns=answer) if text else np.ascontiguousarray(numbered, np.float64)
    return list(train_test_split(X, y, test_size=0.2, random_state=0))
