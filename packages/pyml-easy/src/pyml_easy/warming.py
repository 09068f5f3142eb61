"""Small runs for `pyml warm`. This package has no kernels, but its networks have formulas."""

import numpy as np

from pyml_easy import CompositeModel, NetworkModel, RVFLModel, build
from pyml_easy._learners.networks import Design

_X = np.arange(24.0)
_TARGETS = {"number": np.sqrt(_X), "two": _X % 2 > 0, "three": np.array(list("abc") * 8)}


def tables() -> None:
    import pandas as pd

    words = ["red apple", "green apple", "red pear"] * 8
    frame = pd.DataFrame({"x": np.sin(_X), "note": words, **_TARGETS})
    for model, text in ("linear", []), ("linear", ["note"]), ("tree", []):
        build(frame, list(_TARGETS), model, test=0.25, text=text).predict(frame)


def networks() -> None:
    """One of each that `build` would train dozens of. Larger batches are taken in stripes."""
    from scipy.sparse import csr_array

    for rows in 60, 4000:
        X = np.random.default_rng(0).normal(size=(rows, 4)).astype(np.float32)
        for y in X[:, 0].astype(float), np.arange(rows) % 2, np.arange(rows) % 3:
            design = Design(y.dtype.kind == "i", (64, 64), "relu")
            for inputs in X, csr_array(X):
                design.answers(design.fit(inputs, y, 1.0, 0), inputs, y)


def ensembles() -> None:
    model = CompositeModel([NetworkModel(4, epochs=2), RVFLModel([4])], n_jobs=1)
    for y in _TARGETS.values():
        for dtype in np.float32, np.float64:
            X = np.column_stack([_X, np.sin(_X)]).astype(dtype)
            model.fit(X, y).predict(X)


JOBS = tables, networks, ensembles
