"""Small runs that reach every kernel, for `pyml warm`. Gaussian processes have none."""

from typing import Any

import numpy as np

from pyml_svm import SVC, SVR


def _examples(rows: int, columns: int, classes: int = 2) -> tuple[Any, Any]:
    labels = np.arange(rows) % classes
    return np.random.default_rng(0).normal(size=(rows, columns)) + labels[:, None] / 8, labels


def dense_rows() -> None:
    """Wide rows go through the cache. A tight `tol` keeps the kernel's values in float64."""
    X, y = _examples(1600, 110)
    for rows in X, X.astype(np.float32):
        for tol in 1e-3, 1e-11:
            SVC(tol=tol, cache_size=4, max_iter=2000).fit(rows, y).predict(rows[:2])
    SVR(kernel="linear").fit(X[:, :2], y).predict(X[:2, :2])
    SVC(probability=True).fit(*_examples(40, 2, classes=8))


def sparse_rows() -> None:
    from scipy.sparse import csr_array

    X, y = _examples(20, 600)
    SVC(kernel="linear").fit(csr_array(X), y)
    for offset in 0, 1e9:
        SVC().fit(csr_array(X + offset), y)


JOBS = dense_rows, sparse_rows
