"""How much NMF's clusters depend on where it starts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, generator, whole
from pyml_array.progress import progress
from pyml_cluster._hierarchy.cophenetic import cophenetic_correlation
from pyml_cluster._hierarchy.linkage import linkage
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._nmf.estimator import NMF

_RUN: dict[str, Any] = {"init": "random", "solver": "mu", "max_iter": 100, "tol": 0}


def rho_k(
    X: Any,
    n_components: int,
    *,
    of: str = "rows",
    repeats: int = 100,
    random_state: Any = None,
    **options: Any,
) -> float:
    """Return the stability of NMF's clusters `of` "rows" or "columns". The most stable is 1.

    It is the cophenetic correlation, under average linkage, of how often two of them are parted
    in `repeats` runs (Brunet and others, 2004). A run is 100 multiplicative updates from a random
    start, unless `options` for `NMF` say otherwise. Runs go through joblib.
    """
    from joblib import Parallel, delayed

    table = nonnegative_table(Features(X))
    items = table.shape[choice(of, "of", ("rows", "columns")) == "columns"]
    if items < 3:
        raise InputError(f"X must have at least 3 {of} to cluster, got {items}")
    job = f"Comparing all pairs of {items:,} {of}"
    require_memory(4 * items**2 + 32 * items * whole(repeats, "repeats", 2), job, "Take a sample.")
    seeds = generator(random_state).integers(2**62, size=repeats)
    models = (
        NMF(whole(n_components, "n_components", 2), random_state=seed, **_RUN | options)
        for seed in seeds
    )
    labels = np.empty((items, repeats))
    with progress(repeats, "rho-k", "run") as advance:
        runs = Parallel(return_as="generator")(
            delayed(_labels)(model, table, of) for model in models
        )
        for index, run in enumerate(runs):
            labels[:, index] = run
            advance(1)
    tree = linkage(labels, "average", "hamming")
    if np.isin(tree[:, 2], (0, 1)).all():  # all runs agree, perhaps on a single cluster
        return 1.0
    return cophenetic_correlation(tree, labels, "hamming")


def _labels(model: NMF, table: Any, of: str) -> NDArray[np.intp]:
    return model.fit(table).row_labels_ if of == "rows" else model.fit(table).column_labels_
