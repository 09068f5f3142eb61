"""Small runs that reach each kernel, for `pyml warm`."""

import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import pyml_data


def _reading() -> None:
    import pyml_array.jit  # noqa: F401 - unless numba is loaded, only a large file gets kernels
    from pyml_data._reading.delimited import WORTH_A_KERNEL

    row = "1,2.5,word\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_text("a,b,c\n" + row * (WORTH_A_KERNEL // len(row) + 1))
        pyml_data.read_table(path)


def _ranking() -> None:
    labels, scores = np.arange(4) % 2, np.arange(4)
    kinds = product([bool, np.uint8, np.int32, np.int64], [np.float32, np.float64, np.int64])
    for (label_kind, score_kind), weights in product(kinds, [None, np.ones(4)]):
        for metric in pyml_data.roc_auc, pyml_data.average_precision:
            metric(labels.astype(label_kind), scores.astype(score_kind), weights)


def _errors() -> None:
    vectors = [np.arange(4, dtype=kind) for kind in (np.float64, np.float32)]
    for truth, predicted in product(vectors, vectors):
        pyml_data.r2(truth, predicted)


def _linear(X: Any) -> None:
    for rows in X, X[:3]:  # tall and wide
        y = np.arange(rows.shape[0]) % 3
        pyml_data.Ridge().fit(rows, y)
        pyml_data.LogisticRegression().fit(rows, y)


def _table(columns: int) -> Any:
    return np.random.default_rng(0).normal(size=(12, columns))


def _dense_doubles() -> None:
    _linear(_table(4))


def _dense_singles() -> None:
    _linear(_table(4).astype(np.float32))


def _sparse() -> None:
    for columns, kind in product([4, 500], [np.int32, np.int64]):
        X = csr_array(_table(columns).clip(1) - 1)
        X.indices, X.indptr = X.indices.astype(kind), X.indptr.astype(kind)
        _linear(X)


JOBS = _reading, _ranking, _errors, _dense_doubles, _dense_singles, _sparse
