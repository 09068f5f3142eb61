"""Small runs that reach every kernel, for `pyml warm`."""

from typing import Any

import numpy as np

import pyml_trees as trees
from pyml_trees._itemsets.search import ALGORITHMS


def _examples(rows: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.random((rows, 1)), rng.random(rows)


def single_trees() -> None:
    X, y = _examples(50)
    tree = trees.DecisionTreeRegressor(max_leaf_nodes=4, ccp_alpha=1e-9)
    for table in X, X.astype(np.float32):
        tree.fit(table, y).predict(table)
    tree.decision_path(X)
    trees.RandomForestClassifier(2, criterion="entropy").fit(X, y > 0.5)  # it grows in float64 too


def forests() -> None:
    trees.RandomForestRegressor(3).fit(*_examples(50))


def boosting() -> None:
    trees.HistGradientBoostingRegressor(max_iter=2, early_stopping=True).fit(*_examples(100))


def itemsets() -> None:
    algorithm: Any
    for algorithm in ALGORITHMS:
        trees.association_rules(np.ones((2, 3)), 0.5, algorithm=algorithm)


JOBS = single_trees, forests, boosting, itemsets
